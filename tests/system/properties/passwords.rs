//! Links behind a password.

use linkstone_tests::{Browser, Deployment, at_once, eventually, eventually_eq, on_every_deployment};
use serde_json::json;

use super::{guess, location};

on_every_deployment!(only_the_password_opens_a_link);

const PASSWORD: &str = "Grüße & 100%";

fn only_the_password_opens_a_link(deployment: &Deployment) {
    let server = deployment.serve(&["--edge-max-age", "1h", "--log-level", "debug"]);
    let (api, visitor) = (&server.admin, &server.visitor);
    let link =
        api.link_with("vault", json!({"password": PASSWORD, "forward_query": true, "forward_path": true}));

    for (answer, status) in [
        (visitor.visit("vault"), 200),
        (visitor.visit("vault/deeper?password=x"), 200),
        (visitor.visit("vault+"), 200),
        (guess(visitor, "/vault", "wrong"), 403),
        (guess(visitor, "/vault", ""), 403),
    ] {
        assert_eq!((answer.status, answer.header("cache-control")), (status, Some("private, no-store")));
        assert!(answer.header("location").is_none() && !answer.text().contains("example.com"));
    }
    let opened = guess(visitor, "/vault/a?x=1", PASSWORD).expect(303);
    assert_eq!(opened.header("cache-control"), Some("private, no-store"));
    assert_eq!(location(opened), "https://example.com/vault/a?x=1");
    eventually_eq(|| api.clicks(&link), 1);

    api.patch(&link.route(""), json!({"password": "another"})).expect(200);
    guess(visitor, "/vault", PASSWORD).expect(403);
    api.patch(&link.route(""), json!({"password": null})).expect(200);
    visitor.visit("vault").expect_redirect(&link);
    guess(visitor, "/vault", "another").expect(405);
    assert!(!["argon2", "Grüße"].iter().any(|secret| server.log().contains(secret)));
}

#[test]
fn guesses_are_limited_by_address_and_hold_up_no_other_visitor() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--trusted-proxies", "127.0.0.1"]);
    let (vault, plain) =
        (server.admin.link_with("vault", json!({"password": PASSWORD})), server.admin.link("plain"));
    server.learn("plain");

    let statuses = at_once(30, |n| {
        server.visitor.visit("plain").expect_redirect(&plain);
        guess(&server.visitor, "/vault", &format!("guess {n}")).status
    });
    let refused = statuses.iter().filter(|&&status| status == 429).count();
    assert!(refused > 0 && statuses.iter().all(|status| [403, 429].contains(status)), "{statuses:?}");
    eventually("the address has no guess left", || {
        guess(&server.visitor, "/vault", "x").header("retry-after").is_some()
    });

    let neighbour = server.visitor.request("POST", "/vault").header("X-Forwarded-For", "192.0.2.7");
    let form = "password=Gr%C3%BC%C3%9Fe+%26+100%25";
    assert_eq!(location(neighbour.body("application/x-www-form-urlencoded", form).send()), vault.destination);
    guess(&server.visitor, "/vault", &"x".repeat(5000)).expect(400);
}

#[test]
fn neither_guessers_nor_another_owners_visitor_keep_a_person_out() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--trusted-proxies", "127.0.0.1"]);
    let vault = server.admin.link_with("vault", json!({"password": "open"}));
    server.admin.link_with("own", json!({"password": "known"}));
    let post = |alias, host: usize, password: &str| {
        let request = server.visitor.form_request(alias, &format!("password={password}"));
        request.header("X-Forwarded-For", &format!("192.0.2.{host}")).send()
    };

    at_once(101, |n| match n {
        0 => (0..5).for_each(|_| drop(post("vault", 200, "open").expect_see_other(&vault))),
        1..=20 => (0..4).for_each(|_| assert!([403, 429].contains(&post("vault", n, "shut").status))),
        _ => assert!([303, 429].contains(&post("own", 100, "known").status)),
    });
}

/// The browser is never given the right password, since it would follow the redirect.
#[test]
#[ignore = "needs Chromium"]
fn the_form_works_without_script() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    server.admin.link_with("vault", json!({"password": PASSWORD}));
    let (browser, url) = (Browser::without_scripts(), format!("{}/vault?from=mail", server.url()));
    browser.open(&url);
    browser.fill("#password", "wrong");
    browser.follow("button");
    assert!(browser.text("[role=alert]").contains("not the password"));
    assert_eq!(browser.url(), url);
}
