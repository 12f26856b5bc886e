//! Pages say what is so, once, where it is seen, and in their own words.

use linkstone_tests::{ADMIN_TOKEN, Browser, Deployment, eventually_eq};
use serde_json::json;

use super::{SILENT_NODE, Session, assert_has, enter, path};

#[test]
#[ignore = "needs Chromium"]
fn news_is_told_once_and_an_error_takes_the_focus() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link = server.admin.link_with("promo", json!({"editable": true}));
    let browser = Browser::start("UTC");
    browser.resize(700, 500);
    enter(&browser, &server, &path(&link, "?done=saved"));
    let has_news = || !browser.texts("#news, .reveal").is_empty();
    assert!(!has_news());
    browser.fill("#title", "Spring");
    browser.follow(".fields button");
    browser.assert_focus("#news");
    browser.follow(".back");
    browser.back();
    assert!(!has_news());

    browser.script("document.querySelector('#expires_at').value = '2001-01-01T09:00'");
    browser.follow(".fields button");
    browser.assert_focus("#expires_at[aria-invalid]");
    assert_eq!(
        browser.text("[role=alert]"),
        "Expiry is in the past. Choose a later time, or leave it empty."
    );
    browser.click("#edit-rules summary");
    browser.fill("[name=rule_destination]", "https://apps.example/");
    browser.follow("#save-rules");
    browser.assert_focus("#rules-note[role=alert]");

    browser.follow(".back");
    browser.fill("#destination", "https://example,com/a");
    browser.follow(".create .primary");
    assert_has(
        &browser.text("[role=alert]"),
        "Destination looks mistyped: no host can be called example,com.",
    );
    browser.fill("#destination", "example.com/a");
    browser.follow(".create .primary");
    assert_eq!(browser.value("#destination"), "https://example.com/a");
    browser.follow(".create .primary");
    browser.assert_focus(".reveal");
    browser.reload();
    assert!(!has_news());
}

#[test]
#[ignore = "needs Chromium"]
fn a_page_shows_the_days_that_it_used() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link = server.admin.link("promo");
    let browser = Browser::start("UTC");
    enter(&browser, &server, "");
    for page in ["overview".to_owned(), path(&link, "")] {
        for (dates, bars, told) in [
            (
                "to=2024-03-30",
                30,
                "1 Mar 2024 to 30 Mar 2024. Without a first day, the period is 30 days long.",
            ),
            (
                "from=2024-03-09&to=2024-03-01",
                9,
                "1 Mar 2024 to 9 Mar 2024. The first day came after the last",
            ),
            ("from=2999-01-01&range=7d", 7, "The days that you chose are still to come"),
        ] {
            browser.open(&format!("{}/-/{page}?{dates}", server.url()));
            assert_has(&browser.text("#days"), told);
            assert_eq!(browser.texts(".chart .slot").len(), bars);
        }
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_system_page_gives_a_verdict() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--roles", "command,projector,analytics"]);
    let browser = Browser::start("UTC");
    enter(&browser, &server, "system");
    assert_eq!(browser.text("#verdict.bad h2"), "No redirect node is running");
    assert_has(&browser.text("#verdict"), "linkstone serve --roles redirect");

    server.terminate();
    let server = deployment.serve(&[]);
    let verdict = || {
        browser.open(&format!("{}/-/system", server.url()));
        browser.texts("#verdict h2")
    };
    eventually_eq(verdict, ["Everything is working"]);
    deployment.sql("links.db", SILENT_NODE);
    eventually_eq(verdict, ["1 redirect node cannot be heard"]);
}

#[test]
fn a_mistyped_destination_is_called_so_everywhere() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    for url in ["https://https://example.com/x", "https://example,com/a", "https://www.example,com/"] {
        let rule = json!({"destination": "https://example.com/", "rules": [{"if": {"os": ["ios"]}, "destination": url}]});
        for body in [json!({"destination": url}), rule] {
            let answer = server.admin.post("/v1/links", body).expect(422).text();
            assert!(answer.contains("looks mistyped") && !answer.contains("private"), "{answer}");
        }
    }
}

#[test]
fn an_international_domain_is_shown_as_it_was_typed() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    assert_has(&deployment.linkstone(&["domain", "add", "zürich.example"]).run(), "zürich.example is");
    assert_has(&deployment.linkstone(&["domain", "list"]).run(), "zürich.example");
    let admin = Session::of(&server, ADMIN_TOKEN);
    assert_has(&admin.page(""), ">zürich.example</option>");
    let form =
        [("destination", "https://bücher.example/Größe"), ("domain", "zürich.example"), ("alias", "see")];
    assert_has(&admin.submit("", &form), "id=\"short-url\">http://zürich.example<span class=\"alias\">/see<");
    eventually_eq(|| server.admin.list(""), ["see"]);
    assert_has(&admin.page("?q=z%C3%BCrich.example/see"), ">bücher.example/Größe<");
    let list = ["link", "list", "größe", "SEE", "--url", &server.url(), "--token", ADMIN_TOKEN];
    assert_has(&linkstone_tests::Linkstone::new(&list).run(), "http://zürich.example/see");
}
