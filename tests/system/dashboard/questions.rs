//! An answer acts on what its question showed, and what follows says what was done.

use linkstone_tests::{
    ADMIN_TOKEN, Browser, Deployment, Linkstone, eventually_eq, eventually_some, on_both_deployments,
};
use serde_json::json;

use super::{Session, assert_has, between, enter, path};
use crate::reports::{append_clicks, past_click};

on_both_deployments!(a_bulk_change_touches_only_what_it_counted_and_says_what_it_did);

fn a_bulk_change_touches_only_what_it_counted_and_says_what_it_did(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let api = &server.admin;
    let older = api.link("older");
    let [_, edited, untagged] =
        ["kept", "edited", "untagged"].map(|alias| api.link_with(alias, json!({"tags": ["sale"]})));
    let admin = Session::of(&server, ADMIN_TOKEN);
    let expire = "bulk?do=expire&all=yes&tag=sale";
    let question = admin.page(expire);
    assert_has(&question, "<h1>Expire 3 links?</h1>");
    assert_has(&question, "The links of every team with");

    api.patch(&older.route(""), json!({"tags": ["sale"]})).expect(200);
    api.patch(&edited.route(""), json!({"title": "Still needed"})).expect(200);
    api.patch(&untagged.route(""), json!({"tags": []})).expect(200);
    eventually_eq(|| api.list("tag=sale"), ["edited", "kept", "older"]);
    let outcome = admin.answer(expire, &question, &[]).expect(200).text();
    for text in
        ["<h1>1 link expired</h1>", "/older</a>: It was changed after", "/edited</a>: It was changed after"]
    {
        assert_has(&outcome, text);
    }
    eventually_eq(|| api.list("state=expired"), ["kept"]);

    api.command(&older, "disable").expect(200);
    eventually_eq(|| api.list("state=disabled"), ["older"]);
    let outcome = admin.confirm("bulk?do=disable&all=yes&tag=sale", &[]).expect(200).text();
    assert_has(&outcome, "<h1>2 links disabled</h1>");
    assert_has(&outcome, "1 link needed no change");
    let outcome = admin.confirm("bulk?do=tag&all=yes", &[("remove", "sale")]).expect(200).text();
    assert_has(&outcome, "<h1>3 links untagged</h1>");
}

#[test]
#[ignore = "needs Chromium"]
fn ticks_stay_on_their_links_through_back_and_cancel() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let links = ["a", "b", "c"].map(|alias| server.admin.link(alias));
    eventually_eq(|| server.admin.list("").len(), 3);
    let browser = Browser::start("UTC");
    enter(&browser, &server, "");
    let ticked = || {
        browser.script("return [...document.querySelectorAll('[form=bulk]:checked')].map(box => box.value)")
    };
    let expected = json!([links[2].id, links[1].id]);
    for link in &links[1..] {
        browser.click(&format!("[form=bulk][value='{}']", link.id));
    }
    browser.follow("nav [href$=overview]");
    server.admin.link("new");
    eventually_eq(|| server.admin.list("").len(), 4);
    browser.back();
    eventually_eq(|| browser.texts(".links .name").len(), 4);
    eventually_eq(ticked, expected.clone());

    let ask = || {
        browser.click("#bulk [value=expire]");
        browser.follow("#bulk button");
    };
    ask();
    browser.follow("main a.button");
    assert_eq!(ticked(), expected);
    ask();
    assert_eq!(browser.texts("#shown .alias"), ["/c", "/b"]);
    browser.follow(".destructive");
    eventually_eq(|| server.admin.list("state=expired"), ["c", "b"]);
}

#[test]
#[ignore = "needs Chromium"]
fn only_the_destination_that_was_shown_is_frozen() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link = server.admin.link_with("promo", json!({"editable": true}));
    let browser = Browser::start("UTC");
    enter(&browser, &server, &path(&link, ""));
    browser.fill("#destination", "https://example.com/typed");
    browser.click("[href$='/freeze']");
    assert_has(&browser.text("#unsaved"), "before you freeze");
    browser.follow(".fields button");
    assert_eq!(browser.text("#news"), "Saved the destination.");

    let editor = browser.tab();
    let page = browser.url();
    browser.fill("#destination", "https://example.com/too-late");
    browser.new_tab();
    browser.open(&page);
    browser.follow("[href$='/freeze']");
    assert_has(&browser.text("#shown"), "https://example.com/typed");
    server.admin.patch(&link.route(""), json!({"destination": "https://example.com/theirs"}));
    browser.follow(".destructive");
    assert_has(&browser.text("[role=alert]"), "nothing was done");
    assert_has(&browser.text("#shown"), "https://example.com/theirs");
    assert_eq!(server.admin.get(&link.route("")).json()["editable"], true);
    browser.follow(".destructive");
    assert_eq!(
        browser.text("#news"),
        "This link is fixed for good, and leads to https://example.com/theirs."
    );

    browser.switch_to(&editor);
    browser.follow(".fields button");
    assert_has(&browser.text("#overtaken"), "Destination: https://example.com/theirs");
    browser.follow(".fields button");
    assert_has(&browser.text("[role=alert]"), "Destination cannot change");

    browser.fill("#reason", "Sold out");
    browser.follow("[value=expire]");
    assert_eq!(browser.value("#reason"), "Sold out");
    browser.follow(".destructive");
    assert_eq!(browser.text(".timeline bdi"), "Sold out");
}

#[test]
#[ignore = "needs Chromium"]
fn a_stale_tab_replaces_no_rule_unseen_and_a_password_is_not_dropped_unsaid() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link = server.admin.link_with("promo", json!({"editable": true}));
    let browser = Browser::start("UTC");
    enter(&browser, &server, &path(&link, ""));
    let theirs = json!([{"if": {"os": ["ios"]}, "destination": "https://apps.example/theirs"}]);
    server.admin.patch(&link.route(""), json!({"rules": theirs}));

    browser.fill("#password", "open sesame");
    browser.click("#edit-rules summary");
    browser.click("[name=rule_device] [value=tablet]");
    browser.fill("[name=rule_language]", "de");
    browser.fill("[name=rule_destination]", "example.de/mine");
    browser.follow("#save-rules");
    assert_has(&browser.text("[role=alert]"), "had no https://");
    browser.follow("#save-rules");
    assert_has(&browser.text("#overtaken"), "iOS: https://apps.example/theirs");
    assert_eq!(server.admin.get(&link.route("")).json()["rules"], theirs);
    browser.follow("#save-rules");
    assert_eq!(
        browser.text("#news"),
        "Saved the rules. Another form on this page has changes that are not saved yet."
    );
    assert_eq!(browser.text("#password-note"), "Please type it again.");
    assert_has(&browser.text(".timeline"), "iOS: https://apps.example/theirs");
    assert_eq!(browser.text(".listed strong"), "Tablet · Language de");
}

#[test]
fn a_visitor_is_tried_as_a_node_would_answer() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let rules = json!([
        {"if": {"country": ["GE"]}, "destination": "https://example.ge/"},
        {"if": {"language": ["de"]}, "destination": "https://example.de/"},
    ]);
    let link = server.admin.link_with("promo", json!({"rules": rules}));
    let admin = Session::of(&server, ADMIN_TOKEN);
    let trial = |query: &str| {
        between(&admin.page(&path(&link, &format!("?visitor=A+Mac&{query}"))), "id=\"trial\"", "</p>")
    };
    assert_has(&trial("country=UK"), "GB for the United Kingdom");
    assert_has(&trial("country=Germany"), "two-letter ISO code");
    assert_has(&trial("country=ge"), "no source of countries");
    for language in ["de,en", "en;q=0.5,de-AT", "de_CH"] {
        assert_has(&trial(&format!("language={language}")), "https://example.de/");
    }
    server.admin.enforce(&link, "disable");
    assert_has(&trial("language=de"), "since the link is disabled");
}

#[test]
fn a_running_period_is_compared_with_as_much_of_the_one_before() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link = server.admin.link("promo");
    // In this zone it is about noon, so that two hours later is still the same day.
    let offset = chrono::Timelike::hour(&chrono::Utc::now()) as i32 - 12;
    let zone = format!("Etc/GMT{offset:+}");
    append_clicks(
        &deployment,
        [0, 7 * 24 * 60, 7 * 24 * 60 - 120].map(|minutes| past_click(&link, minutes)).into(),
    );
    eventually_eq(
        || server.admin.get("/v1/analytics?from=2020-01-01&bucket=month").json()["total"].clone(),
        3,
    );

    let admin = Session::of(&server, ADMIN_TOKEN);
    let page =
        Session { cookie: format!("{}; linkstone_zone={zone}", admin.cookie), ..admin }.page("overview");
    let figure = |id: &str| between(&page, &format!("id=\"{id}\">"), "</dd>");
    assert_eq!([figure("previous"), figure("so-far")], ["2", "1"]);
    assert_has(&figure("total"), ">+0%<");

    let today =
        chrono::Utc::now().with_timezone(&chrono::FixedOffset::west_opt(offset * 3600).unwrap()).date_naive();
    let from = (today - chrono::Days::new(6)).to_string();
    let to = (today + chrono::Days::new(1)).to_string();
    let report = Linkstone::new(&["report", "--tz", &zone, "--from", &from, "--to", &to]);
    let printed = report.args(&["--url", &server.url(), "--token", ADMIN_TOKEN]).run();
    assert_has(&printed, "2 clicks in the period before, 1 of them by this point in it");
}

#[test]
#[ignore = "needs Chromium"]
fn the_first_page_reads_times_in_the_zone_that_it_names() {
    let server = Linkstone::new(&["serve"]).start();
    let welcome = eventually_some("the URL is printed", || {
        server.stdout().lines().find(|line| line.contains("/-/welcome/")).map(|line| line.trim().to_owned())
    });
    let browser = Browser::start("Asia/Tokyo");
    browser.open(&welcome);
    eventually_eq(|| browser.texts("[data-shows-times]"), ["Times are in Asia/Tokyo"]);
    assert_has(&browser.text(".notice"), "You are signed in as the admin");

    // Another tab may store another zone meanwhile.
    browser.script("document.cookie = 'linkstone_zone=America/Lima; Path=/-/'");
    browser.fill("#destination", "https://example.com/");
    browser.script("document.querySelector('#starts_at').value = '2090-01-01T09:00'");
    browser.follow(".create .primary");
    browser.follow(".reveal a");
    eventually_eq(|| browser.value("#starts_at"), "2090-01-01T09:00");
}
