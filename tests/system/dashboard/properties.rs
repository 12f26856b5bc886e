//! The forms for what links can do beyond leading to one URL.

use linkstone_tests::{ADMIN_TOKEN, Deployment, eventually};
use serde_json::json;

use super::{Session, assert_has, path, value_of};

#[test]
fn a_refused_form_neither_shows_its_password_nor_loses_it() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let session = Session::of(&server, ADMIN_TOKEN);
    let page =
        session.post("", &[("destination", "nowhere"), ("password", "open sesame")]).expect(422).text();
    assert!(!page.contains("sesame"));
    assert_has(&page, "name=\"had_password\"");

    let again = [("destination", "https://example.com/"), ("had_password", "yes")];
    assert_has(&session.post("", &again).expect(422).text(), "Password must be typed again.");
    let permanent = [again[0], ("status_code", "301"), ("editable", "yes")];
    assert_has(
        &session.post("", &permanent).expect(422).text(),
        "An editable link cannot go with a permanent redirect",
    );
    assert!(server.admin.list("").is_empty());
}

#[test]
fn a_form_that_is_sent_again_with_its_password_makes_no_second_link() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let session = Session::of(&server, ADMIN_TOKEN);
    let send = |nonce: &str, password, had_password: &[_]| {
        let fields = [("nonce", nonce), ("destination", "https://example.com/"), ("password", password)];
        session.post("", &[&fields[..], had_password].concat())
    };
    // A form that comes back after any failure, a lost answer too, has this field more.
    let came_back = [("had_password", "yes")];
    let first = send("one", "open", &[]).expect(303);
    assert_eq!(send("one", "open", &came_back).expect(303).header("set-cookie"), first.header("set-cookie"));

    let refused = send("one", "other", &came_back).expect(422).text();
    assert_has(&refused, "Send it again to make a second one");
    send(&value_of(&refused, "nonce"), "other", &came_back).expect(303);
    assert_eq!(server.admin.list("").len(), 2);
}

#[test]
fn the_start_moves_and_bad_rules_come_back_as_typed() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let session = Session::of(&server, ADMIN_TOKEN);
    let rules = json!([{"if": {"os": ["ios", "macos"]}, "destination": "https://apps.example/"}]);
    let link = server
        .admin
        .link_with("soon", json!({"editable": true, "starts_at": "2130-01-01T00:00:00Z", "rules": rules}));
    let page = session.submit(&path(&link, ""), &[("version", "1"), ("starts_at", "2131-01-01T09:00")]);
    assert_has(&page, "1 Jan 2131, 09:00");
    assert_has(&page, "<option value=\"ios, macos\" selected>iOS or macOS</option>");

    let typed = |version, country| {
        [("version", version), ("rule_country", country), ("rule_destination", "https://example.de/")]
    };
    let page = session.post(&path(&link, "/rules"), &typed("2", "Germany")).expect(422).text();
    assert_has(&page, "value=\"Germany\"");
    assert_has(&page, "two-letter ISO code");
    session.post(&path(&link, "/rules"), &typed("1", "DE")).expect(412);
    assert_eq!(server.admin.get(&link.route("")).json()["rules"], rules);

    eventually("a takedown finds the rule's host", || {
        session.page("takedown?by=host&find=apps.example").contains("By rule: https://apps.example/")
    });
}

#[test]
fn only_an_admin_erases_and_only_a_writer_freezes() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let token = deployment.token("ines", "write");
    let link = server.visitor.with_token(&token).link_with("promo", json!({"editable": true}));
    for (token, command) in [(token, "/erase"), (deployment.token("ines", "read"), "/freeze")] {
        let session = Session::of(&server, &token);
        assert!(!session.page(&path(&link, "")).contains(command));
        session.get(&path(&link, command)).expect(403);
        session.post(&path(&link, command), &[]).expect(403);
    }
    assert_eq!(server.admin.get(&link.route("")).json()["version"], 1);
}
