//! Each way in which another owner once got a link's visitors.

use linkstone_tests::{Client, Deployment, Response, at_once, from_now, on_both_deployments};
use serde_json::json;

use super::visit;
use crate::transfer::import;

on_both_deployments!(
    a_base_path_outlives_its_flag,
    no_link_is_made_at_another_links_url,
    the_longest_alias_wins_in_any_state,
    a_file_with_a_link_and_one_beneath_it_comes_in_whole,
    a_crowd_finds_the_first_link
);

fn create(client: &Client, alias: &str, forward_path: bool) -> Response {
    client.post(
        "/v1/links",
        json!({"alias": alias, "destination": "https://example.org/x", "forward_path": forward_path}),
    )
}

fn a_base_path_outlives_its_flag(deployment: &Deployment) {
    let server = deployment.serve(&["--base-url", "https://old.example/go"]);
    let pay = server.admin.link("pay");
    server.terminate();

    let server = deployment.serve(&["--base-url", "https://s.example"]);
    let other = server.visitor.with_token(&deployment.token("other", "write"));
    create(&other, "go", true).expect_problem(409, "alias_shadows");
    create(&server.admin, "GO/pay", false).expect_problem(409, "alias_shadows");
    visit(&server, "old.example", "go/pay").expect_redirect(&pay);
    let to = |url: &str| other.post("/v1/links", json!({"destination": url}));
    to("https://old.example/go/pay").expect_problem(422, "invalid_destination");
    to("https://old.example/blog").expect(201);

    create(&other, "docs", true).expect(201);
    server.admin.link("blog/first");
    server.terminate();
    for path in ["docs", "docs/v2", "blog", "pay"] {
        let refusal = deployment
            .linkstone(&["serve", "--base-url", &format!("https://s.example/{path}")])
            .fails_with(1);
        assert!(refusal.contains("would take URLs from a link"), "{refusal}");
    }
    let server = deployment.serve(&["--base-url", "https://s.example/l"]);
    for path in ["l/pay", "go/pay", "pay"] {
        visit(&server, "s.example", path).expect_redirect(&pay);
    }
}

fn no_link_is_made_at_another_links_url(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let other = server.visitor.with_token(&deployment.token("other", "write"));
    let docs = other.link_with("docs", json!({"forward_path": true}));
    other.link("promo");
    server.admin.link("own");

    for alias in ["docs/intro", "DOCS/a/b/c/d", "promo+", "own+", "promo!", "promo).", "promo/!"] {
        let detail = create(&server.admin, alias, false).expect_problem(409, "alias_shadows");
        assert!(detail.contains("would take a URL"), "{detail}");
        let report = import(&server.admin, "", format!("alias,destination\n{alias},https://example.org/\n"));
        assert_eq!(report["problems"][0]["code"], "alias_shadows", "{alias}");
    }
    for alias in ["own!", "promo/terms", "promo.pdf"] {
        create(&server.admin, alias, false).expect(201);
        create(&server.admin, alias, false).expect_problem(409, "alias_taken");
    }
    server.admin.enforce(&docs, "erase");
    create(&server.admin, "docs/intro", false).expect_problem(409, "alias_shadows");

    // These are decided together, and so before the first exists.
    let link = |alias| json!({"alias": alias, "destination": "https://example.org/", "forward_path": true});
    let batch =
        server.admin.post("/v1/links/batch", json!({"links": [link("help"), link("help/faq")]})).json();
    assert_eq!(
        [&batch["results"][0]["status"], &batch["results"][1]["problem"]["code"]],
        [&json!(201), &json!("alias_shadows")]
    );
}

fn the_longest_alias_wins_in_any_state(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let other = server.visitor.with_token(&deployment.token("other", "write"));
    let excited = server.admin.link("sale!");
    server.admin.link_with("news/launch", json!({"starts_at": from_now(3600)}));
    let archive = server.admin.link_with("news/archive", json!({"forward_path": true}));
    let sale = other.link("sale");
    other.link_with("news", json!({"forward_path": true}));

    server.visitor.visit("sale!.").expect_redirect(&excited);
    server.visitor.visit("sale.").expect_redirect(&sale);
    server.visitor.visit("news/today").expect(302);
    server.admin.enforce(&excited, "disable");
    server.admin.enforce(&archive, "erase");
    for path in ["sale!.", "sale!)%20", "news/launch", "news/launch.", "news/archive/2020"] {
        server.visitor.visit(path).expect(404);
    }
}

fn a_file_with_a_link_and_one_beneath_it_comes_in_whole(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let rows = [
        ("docs", true),
        ("docs/v1", true),
        ("docs/v1/intro", false),
        ("c", false),
        ("c+", false),
        ("c++", false),
    ];
    let mut file = "alias,destination,status_code,forward_query,editable,forward_path\n".to_owned();
    for (n, (alias, forwards)) in rows.iter().enumerate() {
        file += &format!("{alias},https://example.org/{n},302,false,false,{forwards}\n");
    }
    let counts = |query| {
        let report = import(&server.admin, query, file.clone());
        ["created", "unchanged", "failed"].map(|name| report[name].as_u64().unwrap())
    };
    assert_eq!([counts("dry_run"), counts(""), counts("")], [[6, 0, 0], [6, 0, 0], [0, 6, 0]]);
    for (n, (alias, _)) in rows.iter().enumerate() {
        assert_eq!(
            server.visitor.visit(alias).header("location"),
            Some(&*format!("https://example.org/{n}"))
        );
    }
}

/// The node hears of the default domain only after its first link exists. Until then, visitors share their reads.
fn a_crowd_finds_the_first_link(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    assert_eq!(at_once(100, |_| server.visitor.visit("first").status), [404; 100]);
    assert_eq!(server.metric("linkstone_lookups_total"), 0.0, "no alias was looked for");
    server.admin.link("first");
    assert_eq!(at_once(100, |_| server.visitor.visit("first").status), [302; 100]);
}
