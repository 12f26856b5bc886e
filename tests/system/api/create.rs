//! `POST /v1/links`.

use chrono::Utc;
use linkstone_tests::{Deployment, eventually_eq, on_every_deployment, race, time_of};
use serde_json::{Value, json};

on_every_deployment!(
    a_new_link_has_every_field,
    a_link_works_race_without_a_projector,
    destinations_are_sent_on_byte_for_byte,
    of_200_creates_of_one_alias_one_wins,
);

fn a_new_link_has_every_field(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let before = Utc::now().timestamp();
    let plain = server.admin.create(json!({"destination": " https://example.com/a \n"}));
    assert!(plain.alias.len() >= 8, "{}", plain.alias);
    assert!(
        plain.alias.chars().all(|c| c.is_ascii_alphanumeric() && !c.is_uppercase() && !"0o1l".contains(c))
    );
    assert_eq!(plain.id.len(), 36);
    assert!((before..=Utc::now().timestamp()).contains(&time_of(&plain.json["created_at"]).timestamp()));
    assert_fields(
        &plain.json,
        json!({
            "domain": null, "short_url": format!("{}/{}", server.url(), plain.alias),
            "destination": "https://example.com/a", "status_code": 302, "state": "active", "expires_at": null,
            "version": 1, "owner": "admin", "title": null, "tags": [], "forward_query": false, "clicks": 0,
        }),
    );

    let mut fields = json!({
        "alias": "SpringSale", "destination": "https://example.com/", "status_code": 301, "forward_query": true,
        "title": "Spring 🌷 <b>'; --", "tags": ["sale", "früh"], "expires_at": "2130-01-01T10:00:00+03:00",
    });
    let full = server.admin.create(fields.clone());
    fields["expires_at"] = json!("2130-01-01T07:00:00Z");
    assert_fields(&full.json, fields);
    assert_eq!(server.admin.get(&full.route("")).expect(200).json(), full.json);
    eventually_eq(|| server.admin.get("/v1/links").json()["links"].clone(), json!([full.json, plain.json]));
}

#[track_caller]
fn assert_fields(link: &Value, expected: Value) {
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(link.get(name), Some(value), "{name} of {link}");
    }
}

fn a_link_works_race_without_a_projector(deployment: &Deployment) {
    let server = deployment.serve(&["--roles", "command,redirect"]);
    if deployment.is_embedded() {
        server.visitor.visit("promo").expect(404);
    }
    let link = server.admin.link("promo");
    server.visitor.visit("promo").expect_redirect(&link);
    for route in ["", "/history", "/analytics"] {
        server.admin.get(&link.route(route)).expect(200);
    }
    server.admin.patch(&link.route(""), json!({"title": "Promo"})).expect(200);
    assert_eq!(server.admin.get(&link.route("")).json()["title"], "Promo");
    server.admin.enforce(&link, "disable");
    server.visitor.visit("promo").expect(404);
}

fn destinations_are_sent_on_byte_for_byte(deployment: &Deployment) {
    let of_length = |bytes| format!("{:x<bytes$}", "https://example.com/dashboard?state=");
    let (long, longest) = (of_length(5000), of_length(16 * 1024));
    let kept = [
        "https://example.com/a%20b/",
        "https://example.com/r?u=https%3A%2F%2Fb.example%2F%3Fq%3Dx%2520y%26z%23f",
        "https://example.com/?a+1",
        "https://example.com/?flag#top",
        "https://example.com/play?#code/AbC",
        &long,
        &longest,
    ];
    let serialised = [("https://bücher.example/größe", "https://xn--bcher-kva.example/gr%C3%B6%C3%9Fe")];

    let mut server = deployment.serve(&[]);
    let create = |(given, stored): (&str, &str)| {
        let link = server.admin.create(json!({"destination": given}));
        assert_eq!(link.destination, stored);
        server.visitor.visit(&link.alias).expect_redirect(&link);
        link
    };
    let links: Vec<_> = kept.map(|url| (url, url)).into_iter().chain(serialised).map(create).collect();

    // After a restart they come from the read model.
    eventually_eq(|| server.admin.list("").len(), links.len());
    server.restart();
    for link in &links {
        server.visitor.visit(&link.alias).expect_redirect(link);
    }
}

fn of_200_creates_of_one_alias_one_wins(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let answers = race(200, 409, |n| {
        let alias = if n % 2 == 0 { "promo" } else { "PROMO" };
        server
            .admin
            .post("/v1/links", json!({"alias": alias, "destination": format!("https://example.com/{n}")}))
    });
    let location = server.visitor.visit("promo").expect(302).header("location").unwrap().to_owned();
    for answer in answers {
        match answer.status {
            201 => assert_eq!(answer.json()["destination"], location),
            _ => drop(answer.expect_problem(409, "alias_taken")),
        }
    }
}

#[test]
fn a_refusal_names_the_field_and_stores_nothing() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--base-url", "https://s.example", "--deny-hosts", "bad.example"]);
    let too_long = format!("https://example.com/{}", "x".repeat(16 * 1024));
    let destinations = [
        "",
        "example.com/a",
        "javascript:alert(1)",
        "ftp://example.com/",
        "https://example.com/a\r\nSet-Cookie: a=b",
        "https://user:secret@example.com/",
        "https://S.example./a",
        "https://www.bad.example/",
        "http://0x7f.1/",
        "http://[::1]/",
        &too_long,
    ];
    let aliases = ["", "a?env=x", "a//b", "a b", "v1", "HEALTHZ", "-", &"x".repeat(256)];
    let with_code = [
        ("destination", "invalid_destination", destinations.as_slice()),
        ("alias", "invalid_alias", &aliases),
        ("expires_at", "invalid_expiry", &["2001-01-01T00:00:00Z", "tomorrow", "2130-01-01T00:00:00"]),
    ];
    let create = |field: &str, value: Value| {
        let mut body = json!({"destination": "https://example.com/"});
        body[field] = value;
        server.admin.post("/v1/links", body)
    };
    for (field, code, values) in with_code {
        for value in values {
            let detail = create(field, json!(value)).expect_problem(422, code);
            assert!(detail.contains(field), "{value:?}: {detail}");
        }
    }
    for (field, value) in [
        ("destination", json!(null)),
        ("status_code", json!(307)),
        ("status_code", json!("301")),
        ("title", json!("a\0b")),
        ("tags", json!("sale")),
        ("domain", json!("never-added.example")),
        ("owner", json!("someone-else")),
        ("colour", json!("red")),
    ] {
        let problem = create(field, value).expect(422).json();
        assert!(problem["detail"].as_str().unwrap().contains(field), "{problem}");
    }
    for unreadable in ["", "{", "{\"destination\": \"https://example.com/\"} more"] {
        server.admin.request("POST", "/v1/links").body("application/json", unreadable).send().expect(400);
    }

    server.admin.link("only");
    eventually_eq(|| server.admin.list(""), ["only"]);
}

#[test]
fn the_operator_chooses_which_hosts_are_accepted() {
    let deployment = Deployment::embedded();
    let server =
        deployment.serve(&["--allow-hosts", "example.com,localhost", "--allow-private-destinations"]);
    for (destination, status) in [
        ("https://example.com/", 201),
        ("https://www.example.com/", 201),
        ("http://localhost:3000/", 201),
        ("https://notexample.com/", 422),
    ] {
        server.admin.post("/v1/links", json!({"destination": destination})).expect(status);
    }
}
