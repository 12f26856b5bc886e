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

#[test]
fn properties_move_too_but_never_a_password_or_a_used_visit() {
    let deployment = Deployment::embedded();
    let flags = ["--base-url", "https://s.example", "--allow-schemes", "tel"];
    let old = deployment.serve(&flags);
    let rules = json!([{"if": {"os": ["ios"], "language": ["de", "pt-br"]}, "destination": "tel:+1555"}]);
    old.admin.link_with("app", json!({"editable": true, "rules": rules, "external_id": "007"}));
    old.admin.link_with(
        "docs",
        json!({"forward_path": true, "starts_at": "2130-01-01T00:00:00.250Z", "external_id": "none"}),
    );
    old.admin.link_with("door", json!({"password": "open sesame"}));
    for (alias, limit) in [("thrice", 3), ("once", 1)] {
        let link = old.admin.link_with(alias, json!({"max_visits": limit}));
        old.visitor.visit_and_continue(alias).expect_see_other(&link);
        eventually_eq(|| old.admin.clicks(&link), 1);
    }
    old.admin.command(&old.admin.link_with("called-off", json!({"starts_at": from_now(86_400)})), "expire");
    let links = exported(&old.admin);

    for format in ["csv", "jsonl"] {
        let file = client(&old, &["export", "--format", format]).run();
        let empty = Deployment::embedded();
        let new = empty.serve(&flags);
        let report = import(&new.admin, "", file.clone());
        assert_eq!((counts(&report), &report["warned"]), ([6, 0, 0], &json!(1)), "{report}");
        assert!(report["warnings"][0]["detail"].as_str().unwrap().contains("password"));

        let (moved, mut expected) = (exported(&new.admin), links.clone());
        expected.iter_mut().zip(&moved).for_each(|(link, moved)| link["id"] = moved["id"].clone());
        assert_eq!([&moved[..2], &moved[3..4]], [&expected[..2], &expected[3..4]], "{format}");
        let states = Vec::from_iter(moved.iter().map(|link| &link["state"]));
        assert_eq!(states, ["active", "scheduled", "disabled", "active", "expired", "expired"]);
        assert_eq!([(); 3].map(|()| new.visitor.visit_and_continue("thrice").status), [303, 303, 404]);
        assert_eq!(counts(&import(&old.admin, "", file)), [0, 6, 0]);

        // The link has lost its password, and opens only with a new one or on its owner's word that it has none.
        let door = linkstone_tests::Link::from_json(super::listed(&new.admin, "door"));
        new.admin.command(&door, "enable").expect_problem(409, "password_needed");
        assert!(client(&new, &["link", "enable", "door"]).fails_with(1).contains("--no-password"));
        let (password, status) = if format == "csv" { (json!("anew"), 200) } else { (json!(null), 302) };
        new.admin.patch(&door.route(""), json!({"password": password})).expect(200);
        new.admin.enforce(&door, "enable");
        new.visitor.visit("door").expect(status);
    }
}

#[test]
fn a_bad_property_fails_its_row_and_any_file_can_make_a_link_editable() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let rules = r#""[{""if"":{""os"":[""ios""]},""destination"":""http://localhost/""}]""#;
    let rows =
        ["301,true,,", "302,false,[1],", &format!("302,false,{rules},"), "302,false,,many", "302,true,,2"];
    let rows = rows.iter().enumerate().map(|(n, row)| format!("a{n},https://example.com/,false,{row}\n"));
    let header = "alias,destination,forward_query,status_code,editable,rules,max_visits\n";
    let report = import(&server.admin, "", header.to_owned() + &String::from_iter(rows));
    let codes = Vec::from_iter(report["problems"].as_array().unwrap().iter().map(|problem| &problem["code"]));
    assert_eq!(codes, ["invalid_editable", "invalid_rules", "invalid_rules", "invalid_max_visits"]);
    assert_eq!(report["created"], 1);

    import(
        &server.admin,
        "",
        "alias,url,editable,rules,max_visits\nsheet,https://example.com/,yes,be nice,5\n",
    );
    let sheet = exported(&server.admin).remove(1);
    assert_eq!(json!([sheet["editable"], sheet["max_visits"], sheet["state"]]), json!([true, 5, "active"]));
}
