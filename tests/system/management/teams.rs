//! Owners, members, people and tokens.

use linkstone_tests::{Deployment, from_now, on_both_deployments};
use serde_json::json;

use super::{audit_log, every, writer};
use crate::dashboard::{FORM, Session};

on_both_deployments!(
    owners_keep_their_settings,
    a_member_is_invited_once_and_leaves,
    people_are_disabled_and_forgotten,
    tokens_are_made_listed_and_revoked,
);

fn owners_keep_their_settings(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let admin = &server.admin;
    let body = json!({"may_erase": true, "erase_expired_after": "90d"});
    let expected = json!({"owner": "web shop", "suspended": false, "takedown": null, "may_erase": true, "erase_expired_after": "90d", "check_destinations": false});
    assert_eq!(admin.put("/v1/owners/web%20shop", body.clone()).expect(201).json(), expected);
    assert_eq!(admin.put("/v1/owners/web%20shop", body).expect(200).json(), expected);
    assert_eq!(admin.get("/v1/owners/web%20shop").json(), expected);
    assert_eq!(audit_log(&server), ["owner_set", "token_created"]);

    for time in [json!("6m"), json!("0s"), json!("soon"), json!(90)] {
        admin
            .put("/v1/owners/web%20shop", json!({"erase_expired_after": time}))
            .expect_problem(422, "invalid_erase_expired_after");
    }
    admin.put("/v1/owners/a%2Fb", json!({})).expect_problem(422, "invalid_owner");
    let cleared = admin.put("/v1/owners/web%20shop", json!({"erase_expired_after": null})).json();
    assert_eq!(json!([cleared["may_erase"], cleared["erase_expired_after"]]), json!([true, null]));

    writer(&server, "press");
    admin.put("/v1/owners/empty", json!({})).expect(201);
    admin.post("/v1/owners/spam/suspend", json!({})).expect(200);
    assert_eq!(
        every(admin, "owners", "owners", "owner"),
        json!(["admin", "empty", "press", "spam", "web shop"])
    );
    assert_eq!(every(admin, "owners", "owners", "suspended"), json!([false, false, false, true, false]));
}

fn a_member_is_invited_once_and_leaves(deployment: &Deployment) {
    const MIA: &str = "/v1/owners/sales/members/Mia+x@example.com";
    let server = deployment.serve(&[]);
    let admin = &server.admin;
    let invited = admin.put(MIA, json!({"role": "viewer"})).expect(201).json();
    assert_eq!(
        json!([invited["email"], invited["role"], invited["state"]]),
        json!(["mia+x@example.com", "viewer", "invited"])
    );
    let entries = audit_log(&server);
    for body in [json!({"role": "viewer"}), json!({})] {
        assert_eq!(admin.put(MIA, body).expect(200).json().get("invitation_url"), None);
    }
    assert_eq!(audit_log(&server), entries);
    admin.put(MIA, json!({"role": "boss"})).expect_problem(422, "invalid_role");
    admin.put("/v1/owners/sales/members/mia", json!({})).expect_problem(422, "invalid_email");

    // The first URL still works, and gives the role that was set last.
    admin.put(MIA, json!({"role": "manager"})).expect(200);
    let path = invited["invitation_url"].as_str().unwrap().strip_prefix(&server.url()).unwrap();
    server.visitor.request("POST", path).body(FORM, "password=correct+horse+battery").send().expect(303);
    let mia = Session::of_person(&server, "mia+x@example.com");
    mia.page("team");
    assert_eq!(admin.put(MIA, json!({"role": "editor"})).expect(200).json()["state"], "active");
    mia.request("GET", "team").send().expect(403);

    let joined = admin.put("/v1/owners/press/members/mia+x@example.com", json!({})).expect(201).json();
    assert_eq!(
        json!([joined["role"], joined["state"], joined["invitation_url"]]),
        json!(["editor", "active", null])
    );
    for name in ["zoe", "al"] {
        admin.put(&format!("/v1/owners/sales/members/{name}@example.com"), json!({})).expect(201);
    }
    let members = || every(admin, "owners/sales/members", "members", "email");
    assert_eq!(members(), json!(["al@example.com", "mia+x@example.com", "zoe@example.com"]));
    assert_eq!(every(admin, "people", "people", "email"), members());

    admin.delete(MIA).expect(204);
    admin.delete("/v1/owners/sales/members/zoe@example.com").expect(204);
    admin.delete(MIA).expect_problem(404, "not_found");
    assert_eq!(members(), json!(["al@example.com"]));
    mia.request("GET", "@sales/").send().expect(404);
}

fn people_are_disabled_and_forgotten(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let admin = &server.admin;
    let tom = Session::invited(deployment, &server, &["tom@example.com", "--owner", "sales"]);
    let change = |verb: &str| admin.post(&format!("/v1/people/tom@example.com/{verb}"), json!({}));

    assert_eq!(change("disable").expect(200).json()["state"], "disabled");
    tom.request("GET", "account").send().expect(303);
    admin.put("/v1/owners/press/members/tom@example.com", json!({})).expect_problem(409, "conflict");
    assert_eq!(
        change("enable").expect(200).json()["teams"],
        json!([{"owner": "sales", "role": "editor", "group": null}])
    );
    assert_eq!(change("invite").expect(201).json()["in_force"], true);
    assert_eq!(change("forget").expect(200).json()["email"], json!(null));
    admin.get("/v1/people/tom@example.com").expect_problem(404, "not_found");
    assert_eq!(every(admin, "people", "people", "email"), json!([]));
    assert!(!admin.get("/v1/audit-log").expect(200).text().contains("tom@"));
    assert!(audit_log(&server).contains(&"person_forgotten".to_owned()));

    admin.post("/v1/people/root@example.com/invite", json!({"admin": true})).expect(201);
    assert_eq!(admin.get("/v1/people/root@example.com").json()["admin"], true);
}

fn tokens_are_made_listed_and_revoked(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let admin = &server.admin;
    let first = format!("/v1/tokens/{}", admin.get("/v1/tokens").json()["tokens"][0]["id"].as_str().unwrap());
    admin.delete(&first).expect_problem(409, "conflict");

    let body = json!({"owner": "sales", "scope": "read", "name": "Reports", "expires_at": from_now(3600)});
    let made = admin.post("/v1/tokens", body).expect(201).json();
    let secret = made["token"].as_str().unwrap();
    let reader = server.visitor.with_token(secret);
    reader.get("/v1/links").expect(200);
    reader.post("/v1/links", json!({"destination": "https://example.com/"})).expect(403);
    writer(&server, "press")
        .post("/v1/tokens", json!({"owner": "press"}))
        .expect_problem(403, "insufficient_scope");
    for (body, code) in [
        (json!({}), "invalid_owner"),
        (json!({"owner": "a", "scope": "root"}), "invalid_scope"),
        (json!({"owner": "a", "name": "two\nlines"}), "invalid_name"),
        (json!({"owner": "a", "expires_at": "2001-01-01T00:00:00Z"}), "invalid_expiry"),
    ] {
        admin.post("/v1/tokens", body).expect_problem(422, code);
    }

    assert_eq!(every(admin, "tokens", "tokens", "owner"), json!(["admin", "sales", "press"]));
    let listed = admin.get("/v1/tokens?owner=sales").expect(200);
    assert_eq!(listed.json()["tokens"][0]["name"], "Reports");
    assert!(!listed.text().contains(secret) && !listed.text().contains("press"));

    let route = format!("/v1/tokens/{}", made["id"].as_str().unwrap());
    admin.delete(&route).expect(204);
    reader.get("/v1/links").expect(401);
    admin.delete(&route).expect(204);
    admin.delete("/v1/tokens/%00").expect_problem(404, "not_found");
    assert_eq!(audit_log(&server), ["token_revoked", "token_created", "token_created", "token_created"]);
}
