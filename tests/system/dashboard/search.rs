//! What people type into a search, and into a destination.

use linkstone_tests::{ADMIN_TOKEN, Deployment, Linkstone, eventually_eq, on_both_deployments};
use serde_json::json;

use super::{Session, assert_has, encode};

on_both_deployments!(a_search_finds_what_was_meant, several_tags_must_all_hold);

fn a_search_finds_what_was_meant(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let titles = [
        ("fr", "Crème"),
        ("ru", "Отчёт"),
        ("el", "Αθήνα"),
        ("q3", "Quarterly Budget"),
        ("s137", "Budget, quarterly"),
    ];
    for (alias, title) in titles {
        server.admin.link_with(alias, json!({"title": title}));
    }
    eventually_eq(|| server.admin.list("").len(), 5);
    let short_url = format!("{}/fr", server.url());
    for (typed, alias) in [
        ("creme", "fr"),
        ("CRÈME", "fr"),
        ("отчет", "ru"),
        ("αθηνα", "el"),
        ("\"Quarterly Budget\"", "q3"),
        ("/s137", "s137"),
        (&short_url, "fr"),
    ] {
        assert_eq!(server.admin.list(&encode(&[("q", typed)])), [alias], "{typed}");
    }

    let admin = Session::of(&server, ADMIN_TOKEN);
    let in_state = |state| encode(&[("q", &short_url), ("state", state)]);
    assert_has(&admin.page(&format!("?{}", in_state("active"))), "/fr<");
    assert_has(&admin.page(&format!("?{}", in_state("disabled"))), "No links match");
    assert_has(
        &admin.page(&format!("bulk?do=expire&all=yes&{}", in_state("disabled"))),
        "No links are selected",
    );
}

fn several_tags_must_all_hold(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    for (alias, tags) in
        [("both", json!(["Spring", "news"])), ("one", json!(["spring"])), ("other", json!(["news"]))]
    {
        let link = server.admin.link_with(alias, json!({"tags": tags}));
        server.visitor.visit(alias).expect_redirect(&link);
    }
    let both = "tag=spring&tag=NEWS";
    eventually_eq(|| server.admin.get("/v1/analytics").json()["total"].clone(), 3);
    assert_eq!(server.admin.list(both), ["both"]);
    assert_eq!(server.admin.get(&format!("/v1/analytics?{both}")).json()["total"], 1);
    assert_eq!(server.admin.get(&format!("/v1/exports?format=jsonl&{both}")).text().lines().count(), 1);
    let twice =
        server.admin.get("/v1/links?state=active&state=expired").expect_problem(422, "invalid_parameter");
    assert_eq!(twice, "state may be given only once");
    let many = String::from_iter((0..11).map(|n| format!("tag={n}&")));
    server.admin.get(&format!("/v1/links?{many}")).expect_problem(422, "invalid_tag");
    let list =
        ["link", "list", "--tag", "spring", "--tag", "news", "--url", &server.url(), "--token", ADMIN_TOKEN];
    let listed = Linkstone::new(&list).run();
    assert!(listed.contains("/both") && !listed.contains("/one"), "{listed}");

    let admin = Session::of(&server, ADMIN_TOKEN);
    let page = admin.page(&format!("?{both}"));
    assert_eq!(page.matches("class=\"name").count(), 1);
    assert_eq!(page.matches("name=\"tag\" value=").count(), 4, "the search and the bulk form have both");
    assert_has(&admin.page(&format!("bulk?do=expire&all=yes&{both}")), "Expire 1 link?");
    assert_has(&admin.page(&format!("overview?{both}")), "id=\"total\">1");
}

#[test]
fn two_urls_are_no_destination() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let create = |url: &str| server.admin.post("/v1/links", json!({"destination": url}));
    for two in [
        "https://example.com/a https://example.com/b",
        "https://example.com/a?x=1, HTTP://example.com/b",
        "https://example.com/ahttps://example.com/a",
        "https://example.comhttps://example.com",
        "https://example.com/?u=http://b/https://example.com/?u=http://b/",
    ] {
        assert_has(&create(two).expect_problem(422, "invalid_destination"), "is two URLs");
    }
    for one in [
        "https://example.com/web/2020/https://example.com/",
        "https://example.com/?next=https://example.com/",
        "https://example.com/a b",
    ] {
        create(one).expect(201);
    }
}
