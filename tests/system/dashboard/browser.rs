//! What a person does, in Chromium. The browser never opens a short link: visits come from the plain client.

use linkstone_tests::{ADMIN_TOKEN, BROWSER, Browser, Deployment, Link, Port, eventually, eventually_eq};
use serde_json::json;

const MARKUP: &str = "\"><img src=x onerror=alert(1)><i id=injected>";

#[test]
#[ignore = "needs Chromium"]
fn from_signing_in_to_the_history() {
    walk("");
}

#[test]
#[ignore = "needs Chromium"]
fn the_same_under_a_base_url_with_a_path() {
    walk("/go/s");
}

fn walk(base_path: &str) {
    let (deployment, port) = (Deployment::embedded(), Port::reserve());
    let base = format!("http://{}{base_path}", port.address());
    let server = deployment.serve(&["--listen", &port.address().to_string(), "--base-url", &base]);
    let browser = Browser::start("Asia/Tokyo");
    sign_in(&browser, &base);
    assert_eq!(browser.url(), format!("{base}/-/"));
    assert_eq!(browser.script("return document.cookie"), "linkstone_zone=Asia/Tokyo");

    browser.fill("#destination", "https://example.com/spring");
    browser.click(".create summary");
    browser.fill("#alias", "spring");
    browser.fill("#title", MARKUP);
    browser.fill("#tags", MARKUP);
    browser.script("document.querySelector('#expires_at').value = '2090-01-01T09:00'");
    browser.follow(".create .primary");
    let short_url = format!("{base}/spring");
    assert_eq!(browser.text("#short-url"), short_url);
    browser.allow("clipboard-read");
    browser.click(".reveal [data-copy]");
    eventually_eq(|| browser.script("return navigator.clipboard.readText()"), json!(short_url));

    eventually_eq(|| server.admin.list(""), ["spring"]);
    let link = Link::from_json(server.admin.get("/v1/links").json()["links"][0].take());
    assert_eq!(link.json["expires_at"], "2090-01-01T00:00:00Z");
    let visit = |agent, referrer: &str| {
        let request = server.visitor.request("GET", &format!("{base_path}/spring"));
        request.header("User-Agent", agent).header("Referer", referrer).send()
    };
    for (agent, referrer) in
        [("curl/8", ""), (BROWSER, &format!("https://news.example/{MARKUP}")), (BROWSER, MARKUP)]
    {
        visit(agent, referrer).expect_redirect(&link);
    }
    eventually_eq(|| server.admin.clicks(&link), 2);

    browser.open(&format!("{base}/-/"));
    assert_eq!([browser.text(".links .ink"), browser.texts(".links .tag").concat()], [MARKUP; 2]);
    browser.follow(".links .name");
    browser.follow("[href$='range=24h']");
    assert_eq!([browser.text("#total"), browser.text("#bots")], ["2", "1"]);
    assert_eq!(browser.texts(".chart .slot").len(), 24);
    assert_eq!(browser.script("return document.querySelector('.chart .bar').getBBox().height > 50"), true);
    assert_eq!(
        browser.texts(":is(#countries, #referrers, #devices) .cut"),
        ["Unknown", "news.example", "Other", "Desktop"]
    );
    assert_eq!(browser.script("return document.querySelector('.qr img').naturalWidth > 0"), true);

    browser.fill("#reason", MARKUP);
    browser.follow("[value=disable]");
    eventually("the page says that the disable is in force", || {
        browser.open(&browser.url());
        browser.text("#enforcement") == "This link is disabled. That is in force on every redirect node."
    });
    visit(BROWSER, "").expect(404);
    assert_eq!(browser.texts(".timeline strong"), ["Disabled by an admin", "Created"]);
    assert_eq!([browser.text(".timeline bdi"), browser.text(".heading bdi")], [MARKUP; 2]);
    assert!(browser.texts("#injected").is_empty());

    let pages = browser
        .script("return [location.href, ...[...document.querySelectorAll('.top nav a')].map(a => a.href)]");
    for page in pages.as_array().unwrap() {
        browser.open(page.as_str().unwrap());
        check_page(&browser, &base);
    }
    browser.follow(".account button");
    browser.open(&format!("{base}/-/"));
    assert_eq!(browser.text("h1"), "Sign in");
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
#[ignore = "needs Chromium"]
fn pages_work_without_scripts() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let browser = Browser::without_scripts();
    sign_in(&browser, &server.url());
    browser.fill("#destination", "https://example.com/");
    browser.follow(".create .primary");
    assert_eq!(browser.text("[data-copy]"), "", "a button that cannot work is hidden");

    browser.follow(".reveal a");
    browser.fill("#title", "Spring");
    browser.follow(".fields button");
    browser.follow("[value=expire]");
    assert!(server.admin.list("state=expired").is_empty(), "it only asks");
    browser.follow(".destructive");
    assert_eq!(browser.texts(".timeline strong"), ["Expired", "Title set", "Created"]);

    let file = server.working_dir().join("old.csv");
    std::fs::write(&file, "alias,url\nmoved,https://example.com/moved\n").unwrap();
    browser.follow("nav [href$=import]");
    browser.choose_file("#file", &file);
    browser.follow("main .primary");
    assert_eq!(browser.text("main .primary"), "Import 1 link");
    browser.follow("main .primary");
    eventually_eq(|| server.admin.list("state=active"), ["moved"]);
}

#[test]
#[ignore = "needs Chromium"]
fn saving_after_someone_elses_change_sends_only_what_was_edited() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link = server.admin.link_with("promo", json!({"title": "Old", "tags": ["old"]}));
    let tabs = [(); 2].map(|()| Browser::start("UTC"));
    for tab in &tabs {
        sign_in(tab, &server.url());
        tab.open(&format!("{}/-/links/{}", server.url(), link.id));
    }
    tabs[0].fill("#tags", "theirs");
    tabs[0].script("document.querySelector('#expires_at').value = '2090-01-01T09:00'");
    tabs[0].follow(".fields button");

    tabs[1].fill("#title", "Mine");
    tabs[1].follow(".fields button");
    assert!(tabs[1].text("[role=alert]").contains("changed while this page was open"));
    let fields = "return ['title', 'tags', 'expires_at'].map(id => document.getElementById(id).value)";
    assert_eq!(tabs[1].script(fields), json!(["Mine", "theirs", "2090-01-01T09:00"]));

    // Yet another change comes before the second attempt.
    server.admin.patch(&link.route(""), json!({"tags": ["a, b"]})).expect(200);
    tabs[1].follow(".fields button");
    tabs[1].follow(".fields button");
    let saved = server.admin.get(&link.route("")).json();
    assert_eq!(
        json!([saved["title"], saved["tags"], saved["expires_at"]]),
        json!(["Mine", ["a, b"], "2090-01-01T09:00:00Z"])
    );
}

#[test]
#[ignore = "needs Chromium"]
fn an_editable_link_with_rules_is_tried_edited_frozen_and_erased() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let browser = Browser::start("UTC");
    sign_in(&browser, &server.url());
    let shown = "return [...document.querySelectorAll('.create :is(input, select)')].filter(node => node.checkVisibility()).length";
    assert_eq!(browser.script(shown), 1, "only the URL is asked for at first");
    browser.fill("#destination", "https://example.com/");
    browser.click(".create summary");
    browser.fill("#alias", "app");
    browser.click("#editable [value=yes]");
    browser.fill("#password", "open sesame");
    browser.fill("#max_visits", "50");
    browser.click("#rules summary");
    browser.click("[data-rule=add]");
    browser.click(".rules li:first-child [value=ios]");
    browser.fill(".rules li:first-child [name=rule_destination]", "https://apps.example/");
    browser.fill(".rules li:last-child [name=rule_country]", "de, at");
    browser.fill(".rules li:last-child [name=rule_destination]", "https://example.de/");
    browser.follow(".create .primary");
    assert!(browser.text(".notice.warning").contains("no source of countries"));

    browser.follow(".reveal a");
    assert_eq!(browser.texts(".listed strong"), ["iOS", "Country DE or AT"]);
    assert_eq!(browser.text("#visits"), "50 of 50");
    let trial = || {
        browser.fill("#try [name=country]", "de");
        browser.follow("#try button");
        browser.text("#trial")
    };
    assert!(
        trial().starts_with("An iPhone in Germany goes to https://apps.example/, by rule 1. They must type")
    );
    browser.click("#edit-rules summary");
    check_page(&browser, &server.url());
    browser.click("#edit-rules li:nth-child(2) [data-rule=up]");
    browser.follow("#save-rules");
    assert!(trial().starts_with("An iPhone in Germany goes to https://example.de/, by rule 1."));
    browser.click("#edit-rules summary");
    browser.click("#edit-rules li:first-child [data-rule=remove]");
    browser.follow("#save-rules");
    assert_eq!(browser.texts(".listed strong"), ["iOS"]);

    browser.fill("#destination", "https://example.org/");
    browser.click("[name=remove_password]");
    browser.follow(".fields button");
    let saved = server.admin.get("/v1/links").json()["links"][0]["id"].take();
    let saved = server.admin.get(&format!("/v1/links/{}", saved.as_str().unwrap())).json();
    assert_eq!(json!([saved["destination"], saved["has_password"]]), json!(["https://example.org/", false]));
    assert_eq!(browser.text("#news"), "Saved the destination. Removed the password.");
    browser.follow("[href$='/freeze']");
    browser.follow(".destructive");
    assert!(
        browser.text("#kind").starts_with("Fixed") && browser.texts("#destination, #edit-rules").is_empty()
    );
    let events = ["Frozen", "Password removed", "Destination changed", "Rules set", "Rules set", "Created"];
    assert_eq!(browser.texts(".timeline strong"), events);

    browser.follow("[href$='/erase']");
    assert!(server.admin.list("state=erased").is_empty(), "it only asks");
    browser.follow(".destructive");
    assert_eq!(
        [browser.text(".heading .badge"), browser.text(".timeline strong")],
        ["Erased", "Erased by an admin"]
    );
    assert!(!browser.text("main").contains("example"));
    assert_eq!(browser.errors(), [""; 0]);
}

fn sign_in(browser: &Browser, base: &str) {
    browser.open(&format!("{base}/"));
    browser.fill("#token", ADMIN_TOKEN);
    browser.follow("main button");
}

/// Every address stays under the base URL, every control has a label, and no id is used twice.
fn check_page(browser: &Browser, base: &str) {
    let faults = browser.script(&format!(
        "const all = selector => [...document.querySelectorAll(selector)];
         const address = node => node.href ?? node.src ?? node.action;
         return [
             ...all('[href]:not([rel=noreferrer]), [src], form').filter(node => !address(node).startsWith('{base}/')),
             ...all('input:not([type=hidden]), select').filter(node => !node.labels.length && !node.ariaLabel),
             ...all('[id]').filter(node => document.getElementById(node.id) !== node),
         ].map(node => node.outerHTML)"
    ));
    assert_eq!(faults, json!([]), "{}", browser.url());
}
