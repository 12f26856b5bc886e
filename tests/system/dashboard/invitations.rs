//! An invitation is an offer: the newest counts, and one that ends leaves nothing behind.

use linkstone_tests::{ADMIN_TOKEN, Deployment, Linkstone, eventually_eq, on_both_deployments};
use serde_json::json;

use super::{PASSWORD, Session, accept, assert_has, between, id_of, inside};

const ADA: &str = "ada@example.com";

on_both_deployments!(
    the_newest_offer_counts,
    rights_that_an_earlier_release_gave_before_joining_become_offers
);

#[track_caller]
fn url_from(session: &Session, path: &str, fields: &[(&str, &str)]) -> String {
    between(&session.post(path, fields).expect(200).text(), "id=\"invitation\">", "<")
}

fn the_newest_offer_counts(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let admin = Session::of(&server, ADMIN_TOKEN);
    let mia =
        Session::invited(deployment, &server, &["mia@example.com", "--owner", "sales", "--role", "manager"]);
    let invite =
        |owner, role| url_from(&admin, "people", &[("email", ADA), ("owner", owner), ("role", role)]);
    let replaced = invite("sales", "manager");
    invite("legal", "viewer");
    let url = invite("sales", "editor");
    accept(&server, &replaced, PASSWORD).expect(404);
    let ada = Session::from(&server, accept(&server, &url, PASSWORD));
    let account = ada.page("account");
    assert!(account.contains("(editor)") && account.contains("(viewer)"), "{account}");
    let again = admin.post("people", &[("email", ADA), ("owner", "sales"), ("role", "viewer")]);
    assert_has(&again.expect(409).text(), "is in sales already, as editor");

    // A row that is pending has a role to change, under an id that says nothing of an account.
    let url = url_from(&mia, "team", &[("email", "bob@example.com"), ("role", "manager")]);
    let row = between(&mia.page("team"), "data-email=\"bob@example.com\"", "</tr>");
    assert!(!row.contains("user-"), "{row}");
    mia.submit(&between(&row, "action=\"/-/", "\""), &[("role", "viewer")]);
    let bob = Session::from(&server, accept(&server, &url, PASSWORD));
    assert_has(&bob.page("account"), "(viewer)");

    // His sign-in could be hers, so an admin's URL asks him for a password, and says so.
    let url =
        url_from(&admin, &format!("people/{}/confirm?to=promote", id_of(deployment, "bob@example.com")), &[]);
    assert_has(&bob.page(inside(&url)), "At least 10 characters.");
    bob.after(bob.post(inside(&url), &[("password", PASSWORD)])).page("people");

    for email in ["withdrawn@example.com", "lapsed@example.com"] {
        url_from(&mia, "team", &[("email", email)]);
    }
    let people = || deployment.linkstone(&["user", "list"]).json().as_array().unwrap().len();
    mia.submit(&format!("team/{}/remove", id_of(deployment, "withdrawn@example.com")), &[]);
    assert_eq!(people(), 4);
    deployment.sql("links.db", "UPDATE invitations SET expires_at = expires_at - 8 * 86400000");
    server.terminate();
    let _server = deployment.serve(&[]);
    eventually_eq(people, 3);
}

fn rights_that_an_earlier_release_gave_before_joining_become_offers(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let url = deployment.linkstone(&["user", "invite", ADA, "--owner", "sales"]).run();
    server.terminate();
    deployment.sql(
        "links.db",
        "UPDATE invitations SET role = NULL; UPDATE people SET admin = 1;
         INSERT INTO memberships SELECT id, 'sales', 'manager', NULL, 1 FROM people;
         INSERT INTO memberships SELECT id, 'legal', 'viewer', NULL, 2 FROM people",
    );
    let server = deployment.serve(&[]);
    eventually_eq(|| deployment.sql("links.db", "SELECT count(*) FROM memberships"), "0");
    accept(&server, &url, PASSWORD).expect(303);
    let ada = deployment.linkstone(&["user", "list"]).json()[0].take();
    let teams = json!([{"owner": "legal", "role": "viewer", "group": null}, {"owner": "sales", "role": "manager", "group": null}]);
    assert_eq!(json!([ada["admin"], ada["teams"]]), json!([true, teams]));
}

#[test]
fn no_team_is_made_without_a_word() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    deployment.linkstone(&["group", "map", "all", "--owner", "legal"]).run();
    let admin = Session::of(&server, ADMIN_TOKEN);
    let made = admin.post("people", &[("email", ADA), ("owner", "marketing"), ("admin", "on")]);
    assert_has(&made.expect(200).text(), "This has made the new team marketing.");
    let transfer = super::path(&server.admin.link("promo"), "/transfer");
    for slip in ["Marketing", "marketng"] {
        for (path, fields) in [
            ("people", [("owner", slip), ("email", ADA), ("role", "viewer")]),
            ("people/groups", [("group_owner", slip), ("group", "staff"), ("group_role", "viewer")]),
            ("tokens", [("owner", slip), ("scope", "read"), ("name", "CRM")]),
            (&transfer, [("owner", slip), ("", ""), ("", "")]),
        ] {
            let page = admin.post(path, &fields).expect(409).text();
            assert_has(&page, &format!("There is no team {slip}, but there is marketing"));
            assert_has(&page, &format!("name=\"new_team\" value=\"{slip}\""));
        }
    }
    let confirmed =
        admin.post("tokens", &[("owner", "Marketing"), ("scope", "read"), ("new_team", "Marketing")]);
    assert_has(&confirmed.expect(200).text(), "Marketing is a new team.");
    let by_operator = deployment.linkstone(&["token", "create", "--owner", "marketng"]).output();
    assert_has(&by_operator.stderr, "marketng is a new team, and not the same as");

    server.admin.link("sale");
    let client_commands: [&[&str]; 3] = [
        &["owner", "suspend", "markting"],
        &["owner", "set", "marketin"],
        &["link", "transfer", "sale", "--owner", "arketing"],
    ];
    for command in client_commands {
        let output = Linkstone::new(command).args(&["--url", &server.url(), "--token", ADMIN_TOKEN]).output();
        assert_has(&output.stderr, "is a new team, and not the same as");
    }
}
