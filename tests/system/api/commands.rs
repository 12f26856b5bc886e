//! Disable, enable, expire and `PATCH`.

use linkstone_tests::{
    Client, Deployment, Link, Response, at_once, eventually_eq, from_now, on_every_deployment, sleep_until,
    time_of,
};
use serde_json::{Value, json};

on_every_deployment!(
    a_link_is_disabled_enabled_and_finally_expired,
    only_an_admin_undoes_an_admins_disable,
    patch_replaces_only_what_it_names,
    if_match_guards_against_lost_updates,
    a_link_expires_by_itself,
);

fn a_link_is_disabled_enabled_and_finally_expired(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let link = server.admin.link("promo");
    for (command, state, version, status) in [
        ("enable", "active", 1, 302),
        ("disable", "disabled", 2, 404),
        ("disable", "disabled", 2, 404),
        ("enable", "active", 3, 302),
        ("disable", "disabled", 4, 404),
        ("expire", "expired", 5, 404),
        ("expire", "expired", 5, 404),
    ] {
        let answer = server.admin.enforce(&link, command);
        assert_eq!((&answer["state"], &answer["version"]), (&json!(state), &json!(version)), "{command}");
        assert_eq!(answer["enforcement"], json!({"state": "enforced"}));
        server.visitor.visit("promo").expect(status);
        server
            .admin
            .post("/v1/links", json!({"alias": "promo", "destination": "https://example.org/"}))
            .expect(409);
    }
    server.admin.command(&link, "enable").expect(409);
    server.admin.patch(&link.route(""), json!({"expires_at": from_now(3600)})).expect(409);
    server.admin.patch(&link.route(""), json!({"expires_at": null})).expect(409);
}

fn only_an_admin_undoes_an_admins_disable(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let alice = server.visitor.with_token(&deployment.token("alice", "write"));
    let link = alice.link("promo");
    assert_eq!(alice.enforce(&link, "disable")["version"], 2);
    assert_eq!(server.admin.enforce(&link, "disable")["version"], 3);
    assert_eq!(alice.enforce(&link, "disable")["version"], 3);

    alice.command(&link, "enable").expect(403);
    server.visitor.visit("promo").expect(404);
    server.admin.enforce(&link, "enable");
    server.visitor.visit("promo").expect_redirect(&link);
}

fn patch_replaces_only_what_it_names(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let expiry = "2130-01-01T00:00:00Z";
    let link =
        server.admin.link_with("promo", json!({"title": "Old", "tags": ["a", "b"], "expires_at": expiry}));
    let after = |change: Value| {
        let link = accepted(server.admin.patch(&link.route(""), change));
        json!([link["title"], link["tags"], link["expires_at"]])
    };
    assert_eq!(after(json!({"title": "New"})), json!(["New", ["a", "b"], expiry]));
    assert_eq!(after(json!({"tags": ["c"]})), json!(["New", ["c"], expiry]));
    assert_eq!(after(json!({"expires_at": null})), json!(["New", ["c"], null]));
    assert_eq!(after(json!({"title": null, "tags": []})), json!([null, [], null]));

    let before = server.admin.get(&link.route("")).json();
    for (field, value) in [
        ("destination", json!("https://example.org/")),
        ("status_code", json!(301)),
        ("alias", json!("other")),
        ("forward_query", json!(true)),
        ("expires_at", json!("2001-01-01T00:00:00Z")),
    ] {
        let problem =
            server.admin.patch(&link.route(""), json!({"title": "Refused", field: value})).expect(422);
        assert!(problem.text().contains(field), "{problem:?}");
    }
    assert_eq!(server.admin.get(&link.route("")).json(), before);
}

/// The link in the answer to a command, whether or not the redirect nodes were quick to confirm it.
#[track_caller]
fn accepted(answer: Response) -> Value {
    assert!(matches!(answer.status, 200 | 202), "{answer:?}");
    answer.json()
}

fn if_match_guards_against_lost_updates(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let link = server.admin.link("promo");
    let etag = || server.admin.get(&link.route("")).header("etag").unwrap().to_owned();
    assert_eq!(etag(), "W/\"1\"");

    let retitle = |n: usize| {
        let request = server.admin.request("PATCH", &link.route("")).header("If-Match", "W/\"1\"");
        request.json(json!({"title": n.to_string()})).send().status
    };
    let mut statuses = at_once(8, retitle);
    statuses.sort();
    assert_eq!(statuses, [200, 412, 412, 412, 412, 412, 412, 412]);
    assert_eq!(etag(), "W/\"2\"");

    let send = |command, version| {
        server.admin.request("POST", &link.route(command)).header("If-Match", version).send()
    };
    send("/disable", "W/\"1\"").expect(412);
    assert_eq!(accepted(send("/disable", "\"2\""))["version"], 3);
    // The sender of a repeat may just have missed the first answer.
    assert_eq!(accepted(send("/disable", "\"2\""))["version"], 3);
    send("/enable", "\"2\"").expect(412);
    assert_eq!(accepted(send("/enable", "*"))["version"], 4);
}

fn a_link_expires_by_itself(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let [expiring, reprieved, shortened] = ["expiring", "reprieved", "shortened"].map(|alias| {
        let link = server.admin.link_with(alias, json!({"expires_at": from_now(3600)}));
        server.visitor.visit(alias).expect_redirect(&link);
        link
    });
    let set_expiry =
        |link: &Link, time: Value| accepted(server.admin.patch(&link.route(""), json!({"expires_at": time})));
    set_expiry(&reprieved, json!(from_now(4)));
    set_expiry(&reprieved, json!(null));
    set_expiry(&expiring, json!(from_now(4)));
    server.admin.enforce(&shortened, "disable");
    sleep_until(time_of(&set_expiry(&shortened, json!(from_now(4)))["expires_at"]));

    server.visitor.visit("expiring").expect(404);
    server.visitor.visit("reprieved").expect_redirect(&reprieved);
    assert_eq!(server.admin.get(&shortened.route("")).json()["state"], "expired");
    eventually_eq(|| server.admin.list("state=expired"), ["shortened", "expiring"]);
    // Created, changed, and the sweeper's record of the expiry.
    eventually_eq(|| version(&server.admin, &expiring), 3);
}

fn version(client: &Client, link: &Link) -> Value {
    client.get(&link.route("")).json()["version"].clone()
}

#[test]
fn enable_applies_todays_destination_policy() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link = server.admin.link("promo");
    server.admin.enforce(&link, "disable");
    server.terminate();

    let server = deployment.serve(&["--deny-hosts", "example.com"]);
    server.admin.command(&link, "enable").expect_problem(422, "invalid_destination");
    server.visitor.visit("promo").expect(404);
}
