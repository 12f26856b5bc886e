//! Links that do more than lead to one URL, as their owners see them.

use linkstone_tests::{
    Client, Deployment, Link, Response, eventually_eq, eventually_some, on_every_deployment,
};
use serde_json::{Value, json};

const FAR: &str = "2130-01-01T00:00:00Z";
const PASSWORD: &str = "open sesame";

on_every_deployment!(
    a_link_shows_each_property_everywhere,
    an_editable_link_changes_until_it_is_frozen,
    a_limited_link_counts_down_and_expires,
    a_password_is_never_shown_and_a_replay_must_know_it,
);

fn rule(url: &str) -> Value {
    json!([{"if": {"os": ["ios"]}, "destination": url}])
}

/// The answer to a change that concerns visitors. On a busy machine it may still be pending.
#[track_caller]
fn committed(answer: Response) -> Value {
    let link = answer.json();
    let expected = if link["enforcement"]["state"] == "pending" { 202 } else { 200 };
    assert!(answer.status == expected && link["enforcement"].is_object(), "{answer:?}");
    link
}

fn events(client: &Client, link: &Link) -> Vec<Value> {
    let history = client.get(&link.route("/history")).expect(200).json();
    history["events"].as_array().unwrap().iter().map(|event| json!([event["type"], event["data"]])).collect()
}

fn a_link_shows_each_property_everywhere(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let plain = server.admin.link("plain");
    let given = json!({
        "editable": true, "rules": rule("https://apps.example/"), "starts_at": FAR, "max_visits": 5,
        "forward_path": true, "external_id": "order 7",
    });
    let defaults = json!({
        "editable": false, "rules": [], "starts_at": null, "max_visits": null, "forward_path": false, "external_id": null,
    });
    let link = server.admin.link_with("full", given.clone());
    let created = events(&server.admin, &link).remove(0);
    let audit = deployment.linkstone(&["audit", "full"]).json();
    for (name, value) in given.as_object().unwrap() {
        assert_eq!([&link.json[name], &created[1][name], &audit["link"][name]], [value; 3], "{name}");
        assert_eq!(plain.json.get(name), Some(&defaults[name]));
    }
    assert_eq!(
        json!([link.json["state"], link.json["visits_left"], link.json["has_password"]]),
        json!(["scheduled", 5, false])
    );
    assert_eq!(server.admin.get(&link.route("")).json(), link.json);
    eventually_eq(|| server.admin.get("/v1/links").json()["links"].clone(), json!([link.json, plain.json]));
    for filter in
        ["state=scheduled", "external_id=order+7", "destination_host=apps.example", "q=apps.example"]
    {
        assert_eq!(server.admin.list(filter), ["full"], "{filter}");
    }
    assert_eq!(server.admin.list("state=active"), ["plain"]);
    assert!(server.admin.list("external_id=order").is_empty());

    let started = committed(server.admin.patch(&link.route(""), json!({"starts_at": null})));
    assert_eq!(started["state"], "active");
    server.admin.patch(&link.route(""), json!({"starts_at": FAR})).expect_problem(409, "link_started");
}

fn an_editable_link_changes_until_it_is_frozen(deployment: &Deployment) {
    let server = deployment.serve(&["--deny-hosts", "bad.example"]);
    let ines = server.visitor.with_token(&deployment.token("ines", "write"));
    let link = ines.link_with("menu", json!({"editable": true}));
    let patch = |body| ines.patch(&link.route(""), body);
    let edit = json!({"destination": "https://example.org/", "rules": rule("https://apps.example/")});
    for _repeat in 0..2 {
        let edited = committed(patch(edit.clone()));
        assert_eq!(
            [&edited["destination"], &edited["rules"], &edited["version"]],
            [&edit["destination"], &edit["rules"], &json!(3)]
        );
    }
    patch(json!({"destination": "https://bad.example/"})).expect_problem(422, "invalid_destination");
    patch(json!({"destination": null})).expect_problem(422, "invalid_destination");
    patch(json!({"rules": rule("http://127.0.0.1/")})).expect_problem(422, "invalid_rules");
    for field in ["editable", "max_visits", "forward_path", "external_id"] {
        patch(json!({field: null})).expect_problem(422, "unknown_field");
    }
    committed(patch(json!({"rules": null})));

    for (owner, scope, status) in [("ines", "read", 403), ("bob", "write", 404)] {
        server.visitor.with_token(&deployment.token(owner, scope)).command(&link, "freeze").expect(status);
    }
    for _repeat in 0..2 {
        assert_eq!(ines.enforce(&link, "freeze")["editable"], false);
    }
    assert_eq!(server.visitor.visit("menu").header("location"), Some("https://example.org/"));
    for (field, code) in [("destination", "invalid_destination"), ("rules", "invalid_rules")] {
        let detail =
            server.admin.patch(&link.route(""), json!({field: edit[field]})).expect_problem(422, code);
        assert!(detail.contains("fixed"), "{detail}");
    }
    assert_eq!(
        json!(events(&ines, &link)[1..]),
        json!([
            ["destination_changed", {"destination": edit["destination"]}],
            ["rules_changed", {"rules": edit["rules"]}],
            ["rules_changed", {"rules": []}],
            ["frozen", {}],
        ])
    );
}

fn a_limited_link_counts_down_and_expires(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let link = server.admin.link_with("twice", json!({"max_visits": 2}));
    for (left, state) in [(1, "active"), (0, "expired")] {
        server.visitor.visit_and_continue("twice").expect_see_other(&link);
        let shown = server.admin.get(&link.route("")).json();
        assert_eq!(
            json!([shown["visits_left"], shown["state"], shown["max_visits"]]),
            json!([left, state, 2])
        );
    }
    assert!(server.admin.list("state=active").is_empty());
    server.admin.command(&link, "enable").expect_problem(409, "link_expired");
    let at_first = format!("/history?at={}", link.json["created_at"].as_str().unwrap());
    assert_eq!(server.admin.get(&link.route(&at_first)).json()["link"]["state"], "active");
}

fn a_password_is_never_shown_and_a_replay_must_know_it(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let create = |password: Value| {
        server.admin.create_under_key(
            "k",
            json!({"alias": "door", "destination": "https://example.com/", "password": password}),
        )
    };
    let link = Link::from_json(create(json!(PASSWORD)).expect(201).json());
    assert_eq!(link.json["has_password"], true);
    let patch =
        |password: Value| committed(server.admin.patch(&link.route(""), json!({"password": password})));
    assert_eq!(patch(json!(PASSWORD))["version"], 1, "the same password again is a repeat");
    assert_eq!(patch(json!("open barley"))["version"], 2);

    assert_eq!(create(json!(PASSWORD)).expect(200).json(), link.json);
    for other in [json!("open barley"), Value::Null] {
        create(other).expect_problem(422, "idempotency_key_reused");
    }
    let mut seen = vec![
        deployment.linkstone(&["audit", "door"]).run(),
        deployment.linkstone(&["audit", "door", "--json"]).run(),
    ];
    for bad in [json!(90_817_263), json!("open\nsesame"), json!("")] {
        seen.push(
            server
                .admin
                .patch(&link.route(""), json!({"password": bad}))
                .expect_problem(422, "invalid_password"),
        );
    }
    for route in
        [&link.route(""), &link.route("/history"), "/v1/links", "/v1/exports", "/v1/exports?format=jsonl"]
    {
        seen.push(server.admin.get(route).expect(200).text());
    }
    seen.push(server.log());
    for text in seen {
        assert!(
            ["sesame", "barley", "argon2", "90817263"].iter().all(|secret| !text.contains(secret)),
            "{text}"
        );
    }
    assert_eq!(patch(Value::Null)["has_password"], false);
    let changes = [true, false].map(|has| json!(["password_changed", {"has_password": has}]));
    assert_eq!(events(&server.admin, &link)[1..], changes);
}

#[test]
fn what_makes_no_sense_is_refused_with_its_reason() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let with_if = |conditions| json!({"rules": [{"if": conditions, "destination": "https://example.org/"}]});
    for (mut body, code, mentions) in [
        (json!({"editable": true, "status_code": 301}), "invalid_editable", "301"),
        (json!({"password": PASSWORD, "status_code": 301}), "invalid_password", "301"),
        (json!({"max_visits": 1, "status_code": 301}), "invalid_max_visits", "301"),
        (json!({"max_visits": 0}), "invalid_max_visits", "at least 1"),
        (json!({"max_visits": -1}), "invalid_max_visits", "-1"),
        (json!({"starts_at": "soon"}), "invalid_starts_at", "RFC 3339"),
        (json!({"starts_at": FAR, "expires_at": FAR}), "invalid_starts_at", "before expires_at"),
        (json!({"external_id": "x".repeat(256)}), "invalid_external_id", "255"),
        (json!({"forward_path": true, "alias": "a/b/c/d"}), "invalid_forward_path", "segments"),
        (json!({"rules": rule("javascript:alert(1)")}), "invalid_rules", "rule 1"),
        (json!({"rules": vec![rule("https://example.org/")[0].take(); 33]}), "invalid_rules", "32"),
        (with_if(json!({})), "invalid_rules", "no condition"),
        (with_if(json!({"country": ["UK"]})), "invalid_rules", "GB"),
        (with_if(json!({"browser": ["edge"]})), "invalid_rules", "browser"),
    ] {
        body["destination"] = json!("https://example.com/");
        let detail = server.admin.post("/v1/links", body).expect_problem(422, code);
        assert!(detail.contains(mentions), "{detail}");
    }
    assert!(server.admin.list("").is_empty());
}

#[test]
fn a_link_that_was_ended_before_its_start_can_still_be_renamed() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link = server.admin.link_with("never", json!({"starts_at": FAR}));
    server.admin.enforce(&link, "expire");
    server.admin.patch(&link.route(""), json!({"title": "Called off"})).expect(200);
}

#[test]
fn only_an_admin_creates_wide_aliases() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let ines = server.visitor.with_token(&deployment.token("ines", "write"));
    for alias in ["docs/v1.2", "größe", "🌷", &"x".repeat(65)] {
        let body = json!({"alias": alias, "destination": "https://example.com/"});
        ines.post("/v1/links", body.clone()).expect_problem(422, "invalid_alias");
        let link = server.admin.create(body);
        let path =
            link.json["short_url"].as_str().unwrap().strip_prefix(&format!("{}/", server.url())).unwrap();
        server.visitor.visit(path).expect_redirect(&link);
    }
}

#[test]
fn the_operator_chooses_the_default_and_the_schemes() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--default-editable", "--allow-schemes", "mailto,tel"]);
    let body = json!({"destination": "https://example.com/", "rules": rule("tel:+15550100")});
    let link = Link::from_json(server.admin.create_under_key("k", body).expect(201).json());
    let plain = json!({"destination": "https://example.com/"});
    let first = server.admin.create_under_key("plain", plain.clone()).expect(201).json();
    assert_eq!(first["editable"], true);
    for (alias, fields) in [("asked", json!({"editable": false})), ("permanent", json!({"status_code": 301}))]
    {
        assert_eq!(server.admin.link_with(alias, fields).json["editable"], false);
    }
    let file = "alias,url\nmoved,mailto:ada@example.com\n";
    crate::transfer::import(&server.admin, "", file);
    let moved = eventually_some("it is listed", || {
        server.admin.get("/v1/links?alias=moved").json()["links"].get(0).cloned()
    });
    assert_eq!(json!([moved["editable"], moved["destination"]]), json!([false, "mailto:ada@example.com"]));
    server
        .admin
        .post("/v1/links", json!({"destination": "sms:1"}))
        .expect_problem(422, "invalid_destination");
    server.admin.enforce(&link, "disable");
    server.terminate();

    let server = deployment.serve(&[]);
    assert_eq!(server.admin.create_under_key("plain", plain).expect(200).json()["id"], first["id"]);
    assert!(server.admin.command(&link, "enable").expect_problem(422, "invalid_rules").contains("tel"));
    assert!(
        deployment.linkstone(&["serve", "--allow-schemes", "javascript"]).fails_with(2).contains("script")
    );
}

#[test]
fn a_rule_on_country_gets_a_warning_without_a_source_of_countries() {
    let fields = json!({"rules": [{"if": {"country": ["de"]}, "destination": "https://example.de/"}]});
    let with_source = ["--country-header", "CF-IPCountry", "--trusted-proxies", "127.0.0.1/32"];
    for (flags, code) in [(&[][..], json!("no_country_source")), (&with_source, Value::Null)] {
        let deployment = Deployment::embedded();
        let server = deployment.serve(flags);
        assert_eq!(server.admin.link_with("shop", fields.clone()).json["warnings"][0]["code"], code);
        assert_eq!(
            server
                .admin
                .link_with("app", json!({"rules": rule("https://example.org/")}))
                .json
                .get("warnings"),
            None
        );
    }
}

#[test]
fn while_a_node_of_the_previous_release_holds_a_lease_links_are_made_and_hosts_wait() {
    let deployment = Deployment::embedded();
    let mut server = deployment.serve(&[]);
    server.admin.link("first");
    // A server that has once seen no old node does not look again.
    server.terminate();
    server.restart();
    let old_node = "INSERT INTO leases (id, name, epoch, applied, applied_id, renewed_at, ends_at, understands)
                    VALUES (zeroblob(16), 'veteran', 0, 0, zeroblob(16), unixepoch() * 1000, 4102444800000, 3)";
    deployment.sql("links.db", old_node);
    server.admin.link_with("limited", json!({"max_visits": 1}));
    let add = || deployment.linkstone(&["domain", "add", "go.example"]);
    assert!(add().fails_with(1).contains("veteran"));

    deployment.sql("links.db", "DELETE FROM leases WHERE name = 'veteran'");
    add().run();

    // Only then do creations get the short shape, which that node could not read.
    server.admin.link("later");
    let shapes = "SELECT schema_version FROM events WHERE type = 'created' ORDER BY position";
    assert_eq!(deployment.sql("links.db", shapes), "3\n2\n3");
    let data = deployment.sql("links.db", "SELECT data FROM events WHERE stream = 'link-/later'");
    assert_eq!(data, r#"{"to":"https://example.com/later"}"#);
}
