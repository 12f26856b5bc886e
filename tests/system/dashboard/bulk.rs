//! Changing the ticked links, or all results of a search.

use linkstone_tests::{ADMIN_TOKEN, Browser, Deployment, eventually, eventually_eq};

use super::*;
use crate::bulk::many_links;

#[test]
fn a_step_changes_only_links_that_were_counted() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let token = deployment.token("alice", "write");
    let (api, alice) = (server.visitor.with_token(&token), Session::of(&server, &token));
    many_links(&api, 2);
    let foreign = server.admin.link_with("foreign", serde_json::json!({"tags": ["spring"]}));

    let path = "bulk?do=disable&all=yes&tag=spring";
    let question = alice.page(path);
    assert_has(&question, "<h1>Disable 2 links?</h1>");
    api.link_with("later", serde_json::json!({"tags": ["spring"]}));
    eventually_eq(|| api.list("tag=spring").len(), 3);
    assert_has(&alice.answer(path, &question, &[]).expect(200).text(), "2 links disabled");
    assert_has(&alice.confirm(path, &[("reason", "a\nb")]).expect(422).text(), "control character");
    assert_has(&alice.post(path, &[]).expect(412).text(), "<h1>Disable 3 links?</h1>");
    eventually_eq(|| server.admin.list("state=disabled"), ["a1", "a0"]);

    let outcome = alice.answer(&format!("bulk?do=expire&link={}", foreign.id), &question, &[]);
    assert_has(&outcome.expect(200).text(), "1 link not expired");
    assert_has(&alice.page("bulk?do=expire"), "No links are selected");
    assert_has(&alice.page(&format!("bulk?do=tag&all=yes&q={}/a1", server.url())), "Tag 1 link?");
    assert_eq!(alice.page("export?format=jsonl&state=disabled&q=a1").lines().count(), 1);

    let reader = Session::of(&server, &deployment.token("alice", "read"));
    reader.get(path).expect(403);
    reader.post(path, &[]).expect(403);
}

#[test]
fn a_back_end_that_uses_up_its_limit_does_not_stop_a_person() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--rate-limit", "1"]);
    let api = server.visitor.with_token(&deployment.token("marketing", "write"));
    let ada = Session::invited(&deployment, &server, &["ada@example.com", "--owner", "marketing"]);
    many_links(&api, 150);
    let path = "bulk?do=disable&all=yes&tag=spring";
    eventually_eq(|| deployment.sql("projection.db", "SELECT count(*) FROM links"), "151");
    let question = ada.page(path);

    assert!((0..1000).any(|_| api.get("/v1/tags").status == 429));
    assert_has(&ada.answer(path, &question, &[]).expect(200).text(), "150 links disabled");
}

#[test]
#[ignore = "needs Chromium"]
fn a_browser_goes_through_all_steps_by_itself() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    many_links(&server.admin, 210);
    eventually_eq(|| server.admin.list("limit=1"), ["other"]);
    let browser = Browser::start("UTC");
    browser.open(&format!("{}/-/?tag=spring", server.url()));
    browser.fill("#token", ADMIN_TOKEN);
    browser.follow("main button.primary");

    browser.follow("#bulk [name=all]");
    assert_eq!(browser.text("h1"), "Tag 210 links?");
    browser.fill("#tags", "summer");
    browser.click("main button.primary");
    eventually("every link is tagged", || server.admin.list("tag=summer&limit=1000").len() == 210);
    eventually_eq(|| browser.script("return document.querySelector('h1')?.textContent"), "210 links tagged");

    browser.follow("main a.primary");
    browser.click("[form=bulk]");
    browser.click("#bulk option[value=expire]");
    browser.follow("#bulk button");
    browser.follow("main button.destructive");
    assert_eq!(browser.text("h1"), "1 link expired");
    eventually_eq(|| server.admin.list("state=expired"), ["a209"]);
    assert_eq!(browser.errors(), [""; 0]);
}
