//! `--listen` beside HTTPS. A unit test in `server/` has peers that are not on loopback.

use linkstone_tests::eventually_eq;
use serde_json::json;

use super::Site;

#[test]
#[ignore = "needs OpenSSL"]
fn visitors_take_one_hop_and_pages_with_forms_move_to_https() {
    let site = Site::start(&[]);
    let admin = &site.server.admin;
    let link = admin.link("promo");
    admin.link_with("secret", json!({"password": "correct horse"}));
    admin.link_with("once", json!({"max_visits": 1}));
    site.deployment.linkstone(&["domain", "add", "go.example"]).run();
    admin.link_with("once", json!({"max_visits": 1, "domain": "go.example"}));
    let get = |host, target| site.server.visitor.request("GET", target).header("Host", host).send();

    // The second of each comes from memory.
    for _ in 0..2 {
        get("S.example:80", "/promo").expect_redirect(&link);
        get("s.example", "/promo+").expect(200);
        for target in ["/secret?a=b", "/once", "/-/sign-in?next=x"] {
            assert_eq!(get("S.example:80", target).expect(308).header("location"), Some(&*site.url(target)));
        }
    }
    // On the base URL's host this path would be another link.
    let own_host = site.url("/once").replace("s.example", "go.example");
    eventually_eq(|| get("go.example", "/once").header("location").map(str::to_owned), Some(own_host));
    assert_eq!(get("stranger.example", "/-/").header("location"), Some(&*site.url("/-/")));

    get("s.example", "/.well-known/acme-challenge/unknown").expect(404);
    get("s.example", "/healthz").expect(200);
    site.server.visitor.get("/-/sign-in").expect(200);
    site.visitor.visit("s.example", "secret").unwrap().expect(200);
}

#[test]
#[ignore = "needs OpenSSL"]
fn a_trusted_proxy_goes_on_working() {
    let site = Site::start(&["--trusted-proxies", "127.0.0.1"]);
    site.server.admin.link_with("once", json!({"max_visits": 1}));
    for target in ["/once", "/-/sign-in"] {
        site.server.visitor.request("GET", target).header("Host", "s.example").send().expect(200);
    }
}
