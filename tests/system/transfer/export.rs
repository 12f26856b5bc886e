//! `GET /v1/exports` and `linkstone export`.

use linkstone_tests::{Client, Deployment, eventually_eq, from_now, on_both_deployments};
use serde_json::{Value, json};

use super::{client, counts, exported, import, run_import};

on_both_deployments!(an_export_imports_into_an_empty_instance_as_the_same_links);

fn an_export_imports_into_an_empty_instance_as_the_same_links(deployment: &Deployment) {
    let start = |deployment: &Deployment| {
        let server = deployment.serve(&["--base-url", "https://s.example"]);
        deployment.linkstone(&["domain", "add", "go.example"]).run();
        server
    };
    let old = start(deployment);
    let ines = old.visitor.with_token(&deployment.token("ines", "write"));
    let visited = ines.create(json!({
        "alias": "007", "destination": "https://example.com/?a=1,2#x", "status_code": 301, "forward_query": true,
        "expires_at": from_now(86_400), "title": "=SUM(A1) \"🌷\"", "tags": ["a|b", "c, d"],
    }));
    old.admin.create(json!({"alias": "007", "domain": "go.example", "destination": "https://example.org/"}));
    ines.command(&ines.link("paused"), "disable");
    old.admin.command(&ines.link("taken-down"), "disable");
    ines.command(&ines.link("ended"), "expire");
    old.visitor.visit("007").expect(301);
    eventually_eq(|| ines.get(&visited.route("")).json()["clicks"].clone(), 1);

    let without_ids = |client: &Client| -> Vec<Value> {
        let mut links = exported(client);
        links.iter_mut().for_each(|link| link["id"] = Value::Null);
        links
    };
    let links = without_ids(&old.admin);
    assert_eq!((links.len(), &links[0]["clicks"], &links[3]["disabled_by"]), (5, &json!(1), &json!("admin")));
    for format in ["csv", "jsonl"] {
        let file = client(&old, &["export", "--format", format]).run();
        let empty = Deployment::embedded();
        let new = start(&empty);
        assert_eq!(run_import(&new, &file, &[]).code, Some(0));
        assert_eq!(without_ids(&new.admin), links, "{format}");
        assert_eq!(counts(&import(&old.admin, "", file)), [0, 5, 0]);
    }
}

#[test]
fn an_owner_exports_their_own_links_and_cells_stay_text() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    server.admin.link("admins");
    let ines = server.visitor.with_token(&deployment.token("ines", "write"));
    ines.create(json!({"alias": "-1", "destination": "https://example.com/", "title": "=1+1"}));

    let reader = server.visitor.with_token(&deployment.token("ines", "read"));
    let answer = reader.get("/v1/exports").expect(200);
    assert_eq!(answer.header("content-type"), Some("text/csv; charset=utf-8"));
    let file = answer.text();
    assert!(file.lines().count() == 2 && file.contains(",'-1,") && file.contains(",'=1+1,"), "{file}");
    reader.get("/v1/exports?format=xml").expect_problem(422, "invalid_parameter");
    server.visitor.get("/v1/exports").expect(401);
}

#[test]
fn an_export_fails_rather_than_miss_links() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--roles", "command"]);
    server.admin.link("unprojected");
    server.admin.get("/v1/exports").expect_problem(503, "projection_behind");
}
