//! Every control of every form is used by some test, and those that no other test needs are used here.

use std::{collections::BTreeSet, fs, path::Path};

use linkstone_tests::{Browser, Deployment, eventually_eq, repository};
use serde_json::json;

use super::{assert_has, enter};

/// What comes just before a control's name in a template.
const CONTROLS: [&str; 6] = ["field(", "check(", "control(", "<input ", "<select ", "<textarea "];

fn text_of(dir: &Path) -> String {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| if path.is_dir() { text_of(&path) } else { fs::read_to_string(path).unwrap() }).collect()
}

#[test]
fn each_control_is_named_by_a_test() {
    let templates = text_of(&repository().join("dashboard/templates"));
    let mut names = BTreeSet::new();
    for start in CONTROLS {
        for rest in templates.split(start).skip(1) {
            let tag = rest.split(['>', ')']).next().unwrap();
            let before_name = if start.starts_with('<') { "name=\"" } else { ", \"" };
            let name = tag.split_once(before_name).and_then(|(_, name)| name.split('"').next());
            let is_plain = |name: &&str| name.chars().all(|c| c.is_ascii_lowercase() || c == '_');
            names.extend(name.filter(is_plain).filter(|_| !tag.contains("type=\"hidden\"")));
        }
    }
    assert!(names.len() > 30, "{names:?}");
    let tests = text_of(&repository().join("tests/system/dashboard"));
    let is_used = |name: &str| {
        [format!("(\"{name}\","), format!("#{name}"), format!("[name={name}]")]
            .iter()
            .any(|usage| tests.contains(usage))
    };
    assert_eq!(Vec::from_iter(names.into_iter().filter(|name| !is_used(name))), [""; 0]);
}

#[test]
#[ignore = "needs Chromium"]
fn the_remaining_controls_do_what_they_say() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--allow-private-webhooks"]);
    deployment.linkstone(&["domain", "add", "go.example"]).run();
    let browser = Browser::start("UTC");
    enter(&browser, &server, "");
    browser.fill("#destination", "https://example.com/docs");
    browser.click(".create summary");
    browser.click("#domain [value='go.example']");
    browser.click("#status_code [value='301']");
    browser.click("[name=forward_path]");
    browser.fill("#external_id", "order-7");
    browser.follow(".create .primary");
    eventually_eq(|| server.admin.list("").len(), 1);
    let link = server.admin.get("/v1/links").json()["links"][0].take();
    assert_eq!(
        json!([link["domain"], link["status_code"], link["forward_path"], link["external_id"]]),
        json!(["go.example", 301, true, "order-7"])
    );

    let rule = json!({"if": {"os": ["android"], "language": ["fr"]}, "destination": "https://example.fr/"});
    server.admin.link_with("app", json!({"rules": [rule]}));
    eventually_eq(|| server.admin.list("").len(), 2);
    browser.click("[role=search] [name=domain] [value='go.example']");
    browser.click("[name=state] [value=active]");
    browser.follow("[role=search] button");
    assert_eq!(browser.texts(".links li").len(), 1);
    browser.click("[name=do] [value=disable]");
    browser.click("[name=link]");
    browser.follow("#bulk button");
    assert_eq!(browser.text("h1"), "Disable 1 link?");

    browser.follow(".brand");
    browser.follow(".links .name");
    browser.click("#visitor [value='An Android phone']");
    browser.fill("[name=language]", "fr-CA");
    browser.follow("#try button");
    assert_has(&browser.text("#trial"), "https://example.fr/");
    browser.click(".more summary");
    browser.script("document.querySelector('#from').value = '2024-03-01'; document.querySelector('#to').value = '2024-03-09'");
    browser.follow(".more button");
    assert_has(&browser.text("#days"), "1 Mar 2024 to 9 Mar 2024");

    browser.follow("nav [href$=feeds]");
    browser.click("#owner [value='*']");
    browser.follow("main .primary");
    browser.follow(".actions a:not(.danger)");
    browser.click("[name=types][value='link.created']");
    browser.fill("#url", &format!("{}/healthz", server.url()));
    browser.follow("main .primary");
    assert!(browser.text("#secret").starts_with("whsec_"));
    browser.follow("[value=pause]");
    let feed = server.admin.get("/v1/feeds").json()["feeds"][0].take();
    assert_eq!(
        json!([feed["owner"], feed["types"], feed["paused"]]),
        json!(["*", ["link.clicked", "link.created"], true])
    );
    assert_eq!(browser.errors(), [""; 0]);
}
