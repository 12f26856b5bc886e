//! Abuse reports, as they are pasted into Takedown.

use linkstone_tests::{ADMIN_TOKEN, Browser, Deployment, eventually_eq};
use serde_json::json;

use super::{Session, assert_has, encode, enter};

#[test]
fn a_short_url_is_found_however_a_report_quotes_it() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--base-url", "https://s.example"]);
    let docs = server.admin.link_with("docs", json!({"forward_path": true}));
    server.admin.link("plain");
    server.admin.create(json!({"destination": "https://shop.co.uk/"}));
    eventually_eq(|| server.admin.list("").len(), 3);
    deployment.linkstone(&["domain", "set", "default", "--also", "old.example"]).run();
    eventually_eq(|| server.admin.list("q=https://old.example/docs"), ["docs"]);
    let admin = Session::of(&server, ADMIN_TOKEN);
    let find = |text: &str| admin.submit("takedown/find", &[("find", text)]);
    for quoted in [
        "https://s.example/docs/login",
        "`https://s.example/docs`",
        "https://s.example/docs。",
        "https://s.example/docs+",
        "https://www.old.example/docs",
    ] {
        assert_has(&find(&format!("Please see {quoted}")), &docs.id);
        assert_eq!(server.admin.list(&encode(&[("q", quoted)])), ["docs"], "{quoted}");
        assert_eq!(deployment.linkstone(&["audit", quoted]).json()["link"]["id"], docs.id, "{quoted}");
    }
    assert_has(&find("https://s.example/plain/login"), "Nothing matches");
    assert_has(&find("See report.pdf, e.g. for co.uk and setup.zip"), "Nothing matches");
    server.admin.post("/v1/blocks", json!({"host": "co.uk"})).expect_problem(422, "invalid_host");
}

#[test]
fn a_takedown_does_all_or_nothing_of_what_can_be_checked_and_counts_every_link() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let spammer = server.visitor.with_token(&deployment.token("spammer", "write"));
    let links = Vec::from_iter(
        (0..7).map(|n| spammer.create(json!({"destination": format!("https://bad.example/{n}")}))),
    );
    eventually_eq(|| server.admin.list("").len(), 7);
    let admin = Session::of(&server, ADMIN_TOKEN);
    let form = [("id", links[0].id.as_str()), ("host", "bad.example"), ("reason", "Phishing")];
    let refused = admin.post("takedown", &[&form[..], &[("owner", "admin")]].concat());
    assert_has(&refused.expect(422).text(), "cannot suspend yourself");
    assert_eq!(server.admin.get(&links[0].route("")).json()["state"], "active");
    assert_eq!(server.admin.get("/v1/blocks").json()["blocks"], json!([]));

    let news = admin.submit("takedown", &form);
    assert!(
        news.contains("Blocked 1 host. Took down 7 links.") || news.contains("the work goes on"),
        "{news}"
    );
    eventually_eq(|| server.admin.list("state=disabled").len(), 7);
    assert_has(&admin.page("takedown?find=spammer"), "name=\"owner\" value=\"spammer\"");
    assert_has(&admin.page("takedown?find=admin"), "value=\"admin\" disabled");
}

#[test]
#[ignore = "needs Chromium"]
fn a_long_report_is_read_and_acted_on() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link = server.admin.link("promo");
    let browser = Browser::start("UTC");
    enter(&browser, &server, "takedown");
    let report = format!("{}\n{}/promo", "Жалоба на ссылку. ".repeat(900), server.url());
    browser.script(&format!("document.querySelector('#find').value = {}", json!(report)));
    browser.follow("[role=search] button");
    browser.fill("#reason", "Phishing");
    browser.follow(".destructive");
    assert_has(&browser.text("#news"), "Took down 1 link.");
    assert_eq!(server.admin.get(&link.route("")).json()["state"], "disabled");
}
