//! The Domains page, a team's settings, and the dashboard on an added domain.

use linkstone_tests::{ADMIN_TOKEN, Deployment, eventually, eventually_eq};
use serde_json::json;

use super::{FORM, Session, assert_has, path, value_of};

#[test]
fn an_admin_adds_a_domain_for_a_team_and_changes_it() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let admin = Session::of(&server, ADMIN_TOKEN);
    let sales = Session::of(&server, &deployment.token("sales", "write"));
    let press = Session::of(&server, &deployment.token("press", "write"));
    let domain = || server.admin.get("/v1/domains/go.example").json();

    let refused =
        admin.post("domains", &[("host", "https://go.example/"), ("owners", "sales")]).expect(422).text();
    assert_has(&refused, "without scheme, port or path");
    assert_eq!(value_of(&refused, "owners"), "sales");
    let page = admin.submit(
        "domains",
        &[("host", "Go.Example"), ("owners", "sales, salse"), ("alias_case", "sensitive")],
    );
    assert_has(&page, "salse is a new team, and not the same as sales");
    assert_has(&page, "--https-listen");
    assert_has(&admin.page("domains"), "sales, salse");
    assert_has(
        &admin.post("domains", &[("host", "go.example"), ("owners", "press")]).expect(409).text(),
        "there already",
    );
    assert_has(&sales.page(""), "go.example");
    assert!(!press.page("").contains("go.example"));
    assert_has(
        &press
            .post("", &[("destination", "https://example.com/"), ("domain", "go.example")])
            .expect(403)
            .text(),
        "other teams",
    );

    // The form changes only what was edited in it.
    server.admin.put("/v1/domains/go.example", json!({"owners": ["sales"]})).expect(200);
    let edited =
        [("owners", "sales, salse"), ("also", "a.example b.example"), ("root_url", "https://example.com/")];
    admin.answer("domains/go.example", &page, &edited).expect(303);
    assert_eq!(
        json!([domain()["owners"], domain()["also"], domain()["root_url"], domain()["alias_case"]]),
        json!([["sales"], ["a.example", "b.example"], "https://example.com/", "sensitive"])
    );
    admin
        .confirm("domains/go.example", &[("owners", ""), ("also", "a.example"), ("root_url", "")])
        .expect(303);
    assert_eq!(
        json!([domain()["owners"], domain()["also"], domain()["root_url"]]),
        json!([[], ["a.example"], null])
    );

    admin.confirm("domains/go.example/remove", &[]).expect(303);
    admin.answer("domains/go.example", &page, &edited).expect(404);
}

#[test]
fn a_host_that_may_have_links_needs_the_admins_word() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    server.admin.link("first");
    server.admin.put("/v1/domains/default", json!({"also": ["*"]})).expect(200);
    let admin = Session::of(&server, ADMIN_TOKEN);
    assert!(!admin.page("domains").contains("name=\"unused\""));
    let asked = admin.post("domains", &[("host", "go.example")]).expect(409).text();
    assert_has(&asked, "name=\"unused\"");
    assert_has(&asked, "tick this box");
    admin.post("domains", &[("host", "go.example"), ("unused", "on")]).expect(303);
}

#[test]
fn locked_aliases_are_shown_and_unlocked() {
    let deployment = Deployment::embedded();
    deployment.serve(&[]).terminate();
    deployment.sql("links.db", "INSERT INTO settings VALUES ('aliases_locked', '')");
    let server = deployment.serve(&[]);
    let admin = Session::of(&server, ADMIN_TOKEN);
    assert_has(&admin.page("domains"), "Aliases locked");
    admin
        .confirm("domains/default", &[("unlock_aliases", "on"), ("not_found_url", "https://example.com/404")])
        .expect(303);
    assert!(!admin.page("domains").contains("Aliases locked"));
    assert_eq!(server.visitor.visit("nothing").header("location"), Some("https://example.com/404"));
}

#[test]
fn an_added_domain_sends_the_pages_on_to_the_base_url() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--base-url", "https://s.example/go"]);
    server.admin.put("/v1/domains/go.example", json!({"also": ["old.example"]})).expect(201);
    let on = |method: &str, host: &str, path: &str| server.admin.request(method, path).header("Host", host);
    for host in ["go.example", "www.go.example:443", "old.example"] {
        let answer = on("GET", host, "/-/@sales/tokens?skip=1").send().expect(303);
        assert_eq!(answer.header("location"), Some("https://s.example/go/-/@sales/tokens?skip=1"));
    }
    let sign_in = on("POST", "go.example", "/-/sign-in").body(FORM, format!("token={ADMIN_TOKEN}")).send();
    assert_eq!(sign_in.header("location"), Some("https://s.example/go/-/"));
    assert_eq!(sign_in.header("set-cookie"), None);
    on("GET", "s.example", "/go/-/sign-in").send().expect(200);
    on("GET", "go.example", "/v1/domains").send().expect(200);
}

#[test]
fn a_team_that_may_erase_does_so_in_the_dashboard() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let admin = Session::of(&server, ADMIN_TOKEN);
    let mia =
        Session::invited(&deployment, &server, &["mia@example.com", "--owner", "shop", "--role", "manager"]);
    let shop = server.visitor.with_token(&deployment.token("shop", "write"));
    let one = shop.link("one");
    shop.link("two");
    assert!(!mia.page(&path(&one, "")).contains("Erase this link"));
    mia.get("bulk?do=erase&all=yes").expect(403);

    let settings = "team/erasure?owner=shop";
    assert_has(
        &admin.post(settings, &[("may_erase", "on"), ("erase_expired_after", "6m")]).expect(422).text(),
        "6months",
    );
    let page = admin.submit(settings, &[("may_erase", "on"), ("erase_expired_after", "90d")]);
    assert_eq!(value_of(&page, "erase_expired_after"), "90d");
    assert_has(&mia.page("team"), "erased 90d after they expire");

    assert_has(&mia.page(&path(&one, "")), "Erase this link");
    mia.confirm(&path(&one, "/erase"), &[]).expect(303);
    eventually_eq(|| shop.list(""), ["two"]);
    assert_has(&mia.confirm("bulk?do=erase&all=yes", &[]).expect(200).text(), "rased");
    eventually_eq(|| shop.list("state=erased"), ["two", "one"]);
}

#[test]
fn a_domains_page_lists_its_missing_aliases_as_text() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let admin = Session::of(&server, ADMIN_TOKEN);
    assert_has(&admin.page("domains/default"), "nobody has asked for an alias");
    server.visitor.visit("%3Cblink%3Esale").expect(404);
    eventually("the alias is listed", || admin.page("domains/default").contains("/&#60;blink&#62;sale"));
}
