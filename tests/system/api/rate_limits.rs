//! Limits by owner and by address.

use std::time::Instant;

use linkstone_tests::{Deployment, Response, eventually_eq};

/// One request a second, and so a burst of ten.
const LIMIT: [&str; 2] = ["--rate-limit", "1"];
const BURST: u64 = 10;
const MAX_REQUESTS: u64 = 1000;

#[test]
fn each_owner_has_a_limit_that_redirects_do_not_touch() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&LIMIT);
    let link = server.admin.link("promo");
    let alices = ["write", "read"].map(|scope| server.visitor.with_token(&deployment.token("alice", scope)));

    assert_one_burst(|n| alices[n % 2].get("/v1/links"));
    server.admin.get("/v1/links").expect(200);
    for _ in 0..3 * BURST {
        server.visitor.visit("promo").expect_redirect(&link);
    }
    eventually_eq(|| alices[0].get("/v1/links").status, 200);
}

#[test]
fn requests_without_a_valid_token_are_limited_by_address() {
    let deployment = Deployment::embedded();
    let guess = |server: &linkstone_tests::Server, n: usize, address: &str| {
        let guesser = server.visitor.with_token(&format!("guess-{n}"));
        guesser.request("GET", "/v1/links").header("X-Forwarded-For", address).send()
    };

    let direct = deployment.serve(&LIMIT);
    direct.admin.get("/v1/links").expect(200);
    requests_until_limited(|n| guess(&direct, n, &format!("2001:db8:{n}::1")));
    direct.admin.get("/v1/links").expect(200);
    direct.terminate();

    let proxied = deployment.linkstone(&["serve", "--trusted-proxies", "127.0.0.0/8"]).args(&LIMIT).start();
    requests_until_limited(|n| guess(&proxied, n, "192.0.2.1"));
    guess(&proxied, 0, "192.0.2.2").expect(401);
}

#[test]
fn an_address_over_its_limit_causes_no_token_lookups() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&LIMIT);
    let guess = |n: usize| server.visitor.with_token(&format!("guess-{n}")).get("/v1/links");
    let sign_in = |n: usize| {
        let request = server.visitor.request("POST", "/-/sign-in");
        request.body("application/x-www-form-urlencoded", format!("token=guess-{n}")).send()
    };
    // Every lookup now fails with 503, so a 429 shows that none was made.
    deployment.sql("links.db", "ALTER TABLE tokens RENAME TO hidden");
    assert_one_burst(|n| Some(guess(n)).filter(|answer| matches!(answer.status, 429 | 503)).unwrap());
    eventually_eq(|| sign_in(0).status, 429);
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn nodes_share_a_limit_through_redis_and_keep_their_own_without_it() {
    let deployment = Deployment::cluster();
    let nodes = [(); 2].map(|()| deployment.linkstone(&["serve", "--roles", "command"]).args(&LIMIT).start());
    assert_one_burst(|n| nodes[n % 2].admin.get("/v1/links"));

    deployment.redis().process.kill();
    let alice = nodes[0].visitor.with_token(&deployment.token("alice", "write"));
    assert_one_burst(|_| alice.get("/v1/links"));
}

#[track_caller]
fn assert_one_burst(request: impl FnMut(usize) -> Response) {
    let start = Instant::now();
    let allowed = requests_until_limited(request);
    let refilled = start.elapsed().as_secs() + 1;
    assert!((BURST..=BURST + refilled).contains(&allowed), "{allowed} requests were allowed");
}

#[track_caller]
fn requests_until_limited(mut request: impl FnMut(usize) -> Response) -> u64 {
    let mut answers = (0..MAX_REQUESTS).map(|n| (n, request(n as usize)));
    let (allowed, refusal) = answers.find(|(_, answer)| answer.status == 429).expect("a 429");
    assert!(refusal.header("retry-after").unwrap().parse::<u32>().unwrap() > 0);
    refusal.expect_problem(429, "rate_limited");
    allowed
}
