//! Nothing that was typed is lost, and every page can be reloaded and returned to.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use linkstone_tests::{ADMIN_TOKEN, Browser, Deployment, Server, eventually, eventually_eq, once_available};
use serde_json::json;

use super::{Session, assert_has, enter, path, value_of};

const URL: &str = "https://example.com/half";

fn tokens(deployment: &Deployment) -> usize {
    deployment.linkstone(&["token", "list"]).json().as_array().unwrap().len()
}

fn signed_in(server: &Server, path: &str) -> Browser {
    let browser = Browser::start("UTC");
    enter(&browser, server, path);
    browser
}

#[test]
#[ignore = "needs Chromium"]
fn a_half_filled_link_outlasts_a_search_a_filter_and_the_end_of_the_sign_in() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    server.admin.link_with("old", json!({"tags": ["sale"]}));
    eventually_eq(|| server.admin.list(""), ["old"]);
    let browser = signed_in(&server, "");
    browser.fill("#destination", URL);
    browser.click(".create summary");
    browser.fill("#alias", "half");
    browser.fill("#password", "open sesame");
    browser.click("[name=forward_query]");
    browser.click("#rules summary");
    browser.click("[data-rule=add]");
    browser.click(".rules li:last-child [value=ios]");
    browser.fill(".rules li:last-child [name=rule_destination]", "https://apps.example/");

    browser.fill("[name=q]", "old");
    browser.follow("[role=search] button");
    browser.follow(".links .tag");
    assert_eq!([browser.value("#destination"), browser.value("#alias")], [URL, "half"]);
    assert_has(&browser.text(".draft"), "has not been saved yet");
    assert!(!browser.script("return JSON.stringify(sessionStorage)").to_string().contains("sesame"));

    browser.clear_cookies();
    browser.follow(".create .primary");
    assert_has(&browser.text("#news"), "Your sign-in had ended, so nothing was saved");
    browser.fill("#token", ADMIN_TOKEN);
    browser.follow("main button");
    assert_eq!(browser.value("[name=q]"), "old");
    browser.follow(".create .primary");
    assert_eq!(browser.text("[role=alert]"), "Password must be typed again.");
    browser.fill("#password", "open sesame");
    browser.follow(".create .primary");
    eventually_eq(|| server.admin.list(""), ["half", "old"]);
    let made = server.admin.get("/v1/links").json()["links"][0].take();
    assert_eq!(
        json!([made["has_password"], made["forward_query"], made["rules"][0]["if"]["os"]]),
        json!([true, true, ["ios"]])
    );

    // What was accepted, discarded or left at a sign-out does not come back.
    assert_eq!(browser.value("#destination"), "");
    browser.back();
    assert_eq!(browser.value("#destination"), "");
    browser.fill("#destination", URL);
    browser.open(&format!("{}/-/", server.url()));
    browser.assert_focus("#destination");
    browser.press("https://example.org/");
    assert_eq!(browser.value("#destination"), "https://example.org/");
    browser.follow(".draft button");
    assert_eq!(browser.value("#destination"), "");
    browser.fill("#destination", URL);
    browser.follow(".account button");
    enter(&browser, &server, "");
    assert_eq!(browser.value("#destination"), "");
}

#[test]
#[ignore = "needs Chromium"]
fn an_edit_outlasts_another_period_and_another_form_and_overwrites_nobodys_change() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link = server.admin.link_with("promo", json!({"title": "Old"}));
    let browser = signed_in(&server, &path(&link, ""));
    browser.fill("#title", "Mine");
    browser.fill("#reason", "Sold out");
    browser.follow("[href$='range=7d']");
    assert_eq!(browser.value("#reason"), "Sold out");
    browser.follow("[value=disable]");
    assert_eq!([browser.value("#title"), browser.value("#reason")], ["Mine", ""]);
    browser.fill("#reason", "Back in stock");
    browser.follow(".fields .whole > .button");
    assert_has(&browser.text("#news"), "Saved the title. Another form on this page has changes");

    browser.fill("#title", "Mine again");
    server.admin.patch(&link.route(""), json!({"title": "Theirs", "tags": ["theirs"]})).expect(200);
    browser.reload();
    browser.reload();
    assert_eq!([browser.value("#title"), browser.value("#tags")], ["Mine again", "theirs"]);
    browser.follow(".fields .whole > .button");
    assert_has(&browser.text("[role=alert]"), "changed while this page was open");
}

#[test]
#[ignore = "needs Chromium"]
fn a_form_outlasts_a_429() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--rate-limit", "1"]);
    let browser = signed_in(&server, "");
    browser.fill("#destination", URL);
    browser.click(".create summary");
    browser.fill("#alias", "v1");
    let is_refused = AtomicBool::new(false);
    thread::scope(|scope| {
        // A program with the same token takes each request that the limit allows.
        scope.spawn(|| {
            eventually("the form is refused", || {
                server.admin.get("/v1/tags");
                is_refused.load(Relaxed)
            });
        });
        eventually_eq(|| server.admin.get("/v1/tags").status, 429);
        eventually("the form is refused", || {
            // Should the form win a request all the same, it is refused for its alias and can be sent again.
            browser.follow("main form .primary");
            !browser.texts("[data-again]").is_empty()
        });
        is_refused.store(true, Relaxed);
    });
    assert_has(&browser.text("main"), URL);
    assert_has(&browser.text("[role=alert]"), "Too many requests");
    eventually("the form is back", || {
        browser.follow("main a.button");
        !browser.texts("#destination").is_empty()
    });
    assert_eq!([browser.value("#destination"), browser.value("#alias")], [URL, "v1"]);
}

#[test]
#[ignore = "needs Chromium, PostgreSQL and Redis"]
fn a_form_outlasts_an_outage() {
    let mut deployment = Deployment::cluster();
    let server = deployment.serve(&[]);
    let browser = signed_in(&server, "");
    browser.fill("#destination", URL);
    deployment.postgres().crash();
    browser.follow(".create .primary");
    assert_has(&browser.text("[role=alert]"), "The database does not answer");

    deployment.postgres_mut().restart();
    once_available(|| server.admin.get("/v1/links"));
    eventually("the form goes through", || {
        browser.follow("main form .primary");
        !browser.texts("#short-url").is_empty()
    });
    assert_eq!(browser.value("#destination"), "");
    eventually_eq(|| once_available(|| server.admin.get("/v1/links")).text().matches(URL).count(), 1);
}

#[test]
#[ignore = "needs Chromium"]
fn back_and_reload_send_nothing_again() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link = server.admin.link("promo");
    let browser = signed_in(&server, &path(&link, ""));
    let (page, reason) = (browser.url(), "long ".repeat(300));
    browser.script(&format!("document.querySelector('#reason').value = '{reason}'"));
    browser.follow("[value=disable]");
    assert_eq!(browser.url(), page);
    browser.follow("nav [href$=tokens]");
    browser.back();
    assert_eq!(browser.value("#reason"), reason);
    browser.reload();
    assert_eq!([browser.value("#reason"), browser.texts("[role=alert]").concat()], [&reason, ""]);

    browser.follow("nav [href$=tokens]");
    let before = tokens(&deployment);
    browser.fill("#owner", "crm");
    browser.follow("main .primary");
    let secret = browser.text("#secret");
    browser.reload();
    assert!(!browser.text("main").contains(&secret));
    assert_eq!((tokens(&deployment), browser.value("#owner")), (before + 1, String::new()));
}

#[test]
fn without_the_script_a_reload_makes_no_second_token() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let (admin, before) = (Session::of(&server, ADMIN_TOKEN), tokens(&deployment));
    let once = value_of(&admin.page("tokens"), "once");
    let form = |name| [("once", once.as_str()), ("owner", "crm"), ("scope", "read"), ("name", name)];
    let admin = admin.with_cookies_of(&admin.post("tokens", &form("first")).expect(200));
    assert_has(&admin.submit("tokens", &form("first")), "had been sent already");
    admin.post("tokens", &form("second")).expect(200);
    assert_eq!(tokens(&deployment), before + 2);
}
