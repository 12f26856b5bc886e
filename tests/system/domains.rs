//! Several short domains, and the hosts and paths under which each answers.

mod captures;
mod promise;

use linkstone_tests::{
    Caddy, Deployment, Link, Pebble, Response, Server, TlsClient, eventually_eq, on_every_deployment,
};
use serde_json::json;

on_every_deployment!(
    one_alias_on_two_domains_is_two_links,
    each_domain_has_its_own_case_rule,
    only_a_domain_without_links_is_removed
);

pub fn visit(server: &Server, host: &str, alias: &str) -> Response {
    server.visitor.visit_request(alias).header("Host", host).send()
}

fn create(server: &Server, domain: &str, alias: &str) -> Link {
    server.admin.create(
        json!({"domain": domain, "alias": alias, "destination": format!("https://example.org/{alias}")}),
    )
}

fn one_alias_on_two_domains_is_two_links(deployment: &Deployment) {
    let server = deployment.serve(&["--base-url", "https://s.example"]);
    deployment.linkstone(&["domain", "add", "go.example"]).run();
    let (default, other) = (server.admin.link("promo"), create(&server, "go.example", "promo"));
    assert_eq!([&other.json["domain"], &other.json["short_url"]], ["go.example", "https://go.example/promo"]);

    visit(&server, "s.example", "promo").expect_redirect(&default);
    for host in ["go.example", "GO.example.:8443"] {
        visit(&server, host, "promo").expect_redirect(&other);
    }
    eventually_eq(|| [server.admin.clicks(&default), server.admin.clicks(&other)], [1, 2]);
    let ids = || {
        server.admin.get("/v1/links?domain=go.example").json()["links"]
            .as_array()
            .unwrap()
            .iter()
            .map(|link| link["id"].clone())
            .collect::<Vec<_>>()
    };
    eventually_eq(ids, [json!(other.id)]);

    server.admin.enforce(&other, "disable");
    visit(&server, "go.example", "promo").expect(404);
    visit(&server, "s.example", "promo").expect_redirect(&default);
}

fn each_domain_has_its_own_case_rule(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    deployment.linkstone(&["domain", "add", "exact.example", "--alias-case", "sensitive"]).run();
    deployment.linkstone(&["domain", "add", "loose.example", "--alias-case", "insensitive"]).run();
    for link in ["aB", "Ab"].map(|alias| create(&server, "exact.example", alias)) {
        visit(&server, "exact.example", &link.alias).expect_redirect(&link);
    }
    visit(&server, "exact.example", "ab").expect(404);

    let loose = create(&server, "loose.example", "aB");
    visit(&server, "loose.example", "AB").expect_redirect(&loose);
    let twin = json!({"domain": "loose.example", "alias": "Ab", "destination": "https://example.com/"});
    server.admin.post("/v1/links", twin).expect_problem(409, "alias_taken");
}

#[test]
fn a_host_that_is_not_set_up_serves_no_link_and_says_so() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--base-url", "https://s.example"]);
    let domain = |arguments: &[&str]| deployment.linkstone(&["domain"]).args(arguments);
    let link = server.admin.link("promo");
    for host in ["s.example", "www.s.example", "192.0.2.7:8080", "[::1]", "intranet"] {
        visit(&server, host, "promo").expect_redirect(&link);
    }
    domain(&["set", "default", "--not-found-url", "https://example.com/lost"]).run();
    assert!(visit(&server, "old.example", "promo").expect(404).text().contains("not set up"));

    domain(&["set", "default", "--also", "old.example, older.example"]).run();
    assert_eq!(domain(&["list"]).json()[0]["also"], json!(["old.example", "older.example"]));
    visit(&server, "www.old.example", "promo").expect_redirect(&link);
    domain(&["set", "default", "--also", ""]).run();
    visit(&server, "old.example", "promo").expect(404);
    assert!(domain(&["add", "old.example"]).fails_with(1).contains("has served the default domain"));
}

#[test]
fn a_host_that_only_the_wildcard_covers_is_added_on_the_word_that_it_is_unused() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let domain = |arguments: &[&str]| deployment.linkstone(&["domain"]).args(arguments);
    let link = server.admin.link("promo");
    domain(&["set", "default", "--also", "*,named.example"]).run();
    visit(&server, "go.example", "promo").expect_redirect(&link);

    assert!(domain(&["add", "go.example"]).fails_with(1).contains("--unused"));
    domain(&["add", "named.example", "--unused"]).fails_with(1);
    domain(&["add", "go.example", "--unused"]).run();
    visit(&server, "go.example", "promo").expect(404);
    visit(&server, "other.example", "promo").expect_redirect(&link);
    assert!(domain(&["set", "go.example", "--also", "other.example"]).fails_with(1).contains("--unused"));
    assert!(domain(&["set", "go.example", "--also", "*"]).fails_with(1).contains("only the default domain"));
}

#[test]
fn a_domain_is_added_once_and_its_case_rule_never_changes() {
    let deployment = Deployment::embedded();
    let _server = deployment.serve(&[]);
    let add = |host, case| deployment.linkstone(&["domain", "add", host, "--alias-case", case]);
    add("go.example", "sensitive").run();
    add("go.example", "sensitive").run();
    add("go.example", "insensitive").fails_with(1);
    add("https://go.example/", "sensitive").fails_with(2);

    let list = deployment.linkstone(&["domain", "list"]).run();
    let rows: Vec<_> = list.lines().filter(|row| row.contains("go.example")).collect();
    assert!(rows.len() == 1 && rows[0].split_whitespace().any(|word| word == "sensitive"), "{list}");
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn every_node_knows_a_domain_that_was_added_while_it_ran() {
    let deployment = Deployment::cluster();
    let (writer, node) = (deployment.serve(&[]), deployment.serve(&["--roles", "redirect"]));
    writer.admin.link("promo");
    visit(&node, "go.example", "promo").expect(404);
    deployment.linkstone(&["domain", "add", "go.example"]).run();
    let link = create(&writer, "go.example", "promo");
    eventually_eq(
        || visit(&node, "go.example", "promo").header("location").map(str::to_owned),
        Some(link.destination),
    );
}

fn only_a_domain_without_links_is_removed(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    server.admin.link("promo");
    let domain = |arguments: &[&str]| deployment.linkstone(&["domain"]).args(arguments);
    assert!(domain(&["remove", "go.example"]).fails_with(1).contains("not an added domain"));
    domain(&["add", "go.example"]).run();
    domain(&["add", "go.example.org"]).run();
    create(&server, "go.example.org", "neighbour");

    assert_eq!(domain(&["remove", "GO.example"]).json()["removed"], true);
    visit(&server, "go.example", "promo").expect(404);
    let body = json!({"domain": "go.example", "destination": "https://example.com/"});
    server.admin.post("/v1/links", body).expect_problem(422, "invalid_domain");

    domain(&["add", "go.example", "--alias-case", "sensitive"]).run();
    let link = create(&server, "go.example", "Promo");
    visit(&server, "go.example", "promo").expect(404);
    server.admin.enforce(&link, "expire");
    assert!(domain(&["remove", "go.example"]).fails_with(1).contains("has links"));
}

#[test]
fn a_host_that_links_were_published_on_never_becomes_another_domain() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--base-url", "https://bücher.example:8443/s"]);
    let link = server.admin.link("promo");
    let assert_refused = |host| {
        let refusal = deployment.linkstone(&["domain", "add", host]).fails_with(1);
        assert!(refusal.contains("--base-url"), "{refusal}");
    };
    for host in ["bücher.example", "BÜCHER.example.", "xn--bcher-kva.example", "www.bücher.example"] {
        assert_refused(host);
    }
    deployment.linkstone(&["domain", "add", "go.example"]).run();
    server.terminate();

    for taken in ["https://go.example", "https://www.go.example"] {
        let refusal = deployment.linkstone(&["serve", "--base-url", taken]).fails_with(1);
        assert!(refusal.contains("domain remove go.example"), "{refusal}");
    }
    let server = deployment.serve(&["--base-url", "https://new.example"]);
    assert_refused("new.example");
    assert_refused("bücher.example");
    visit(&server, "xn--bcher-kva.example", "promo").expect_redirect(&link);
}

/// The first release noted no base host, and let that host be added.
fn hide_the_default_domain(deployment: &Deployment) -> (Server, Link) {
    deployment.serve(&[]).terminate();
    for (n, host) in [(1, "null"), (2, "\"s.example\"")] {
        let data = format!(r#"{{"host":{host},"alias_case":"insensitive"}}"#);
        let event = format!(
            "{n}, randomblob(16), 'domains', {n}, 'domain_added', 1, 0, '(operator)', NULL, '{data}', 1"
        );
        deployment.sql("links.db", &format!("INSERT INTO events VALUES ({event})"));
    }
    let server = deployment.serve(&[]);
    let link = server.admin.link("promo");
    server.terminate();

    let server = deployment.serve(&["--base-url", "https://s.example"]);
    assert!(server.log().contains("domain remove s.example"), "{}", server.log());
    visit(&server, "s.example", "promo").expect(404);
    (server, link)
}

#[test]
fn a_domain_that_hides_the_default_one_is_removed_to_bring_its_links_back() {
    let deployment = Deployment::embedded();
    let (server, link) = hide_the_default_domain(&deployment);
    deployment.linkstone(&["domain", "remove", "s.example"]).run();
    visit(&server, "s.example", "promo").expect_redirect(&link);
}

#[test]
fn hidden_links_keep_their_meaning_and_can_be_copied_to_the_domain_that_hides_them() {
    let deployment = Deployment::embedded();
    let (server, link) = hide_the_default_domain(&deployment);
    let other =
        |domain| json!({"domain": domain, "alias": "promo", "destination": "https://example.org/other"});
    server.admin.post("/v1/links", other(Some("s.example"))).expect_problem(409, "alias_taken");
    server.admin.post("/v1/links", other(None)).expect_problem(422, "invalid_domain");
    let import = |file: Vec<u8>| crate::transfer::import(&server.admin, "domain=s.example", file);
    assert_eq!(
        import(b"alias,destination\npromo,https://example.org/other".into())["problems"][0]["code"],
        "alias_taken"
    );

    assert_eq!(import(server.admin.get("/v1/exports").text().into())["created"], 1);
    visit(&server, "s.example", "promo").expect_redirect(&link);
}

#[test]
fn www_before_a_host_of_the_service_means_that_host() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--base-url", "https://s.example"]);
    deployment.linkstone(&["domain", "add", "go.example"]).run();
    let (default, other) = (server.admin.link("menu"), create(&server, "go.example", "menu"));
    visit(&server, "www.go.example", "menu").expect_redirect(&other);
    visit(&server, "www.s.example", "menu").expect_redirect(&default);
    for destination in ["https://www.s.example/loop", "https://www.go.example/loop"] {
        server
            .admin
            .post("/v1/links", json!({"destination": destination}))
            .expect_problem(422, "invalid_destination");
    }

    let refusal = deployment.linkstone(&["domain", "add", "www.go.example"]).fails_with(1);
    assert!(refusal.contains("go.example, which has links"), "{refusal}");
}

#[test]
fn a_proxy_is_told_which_hosts_deserve_a_certificate() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--base-url", "https://s.example"]);
    let check = |host: &str| server.visitor.get(&format!("/-/tls-check?domain={host}")).status;
    assert_eq!(["s.example", "www.s.example", "go.example"].map(check), [200, 200, 404]);

    deployment.linkstone(&["domain", "add", "go.example"]).run();
    assert_eq!(["go.example", "WWW.Go.Example."].map(check), [200; 2]);
    assert_eq!(["a.go.example", "www.www.go.example", "example", "127.0.0.1"].map(check), [404; 4]);
    assert_eq!(["", "go.example/x", "%00"].map(check), [400; 3]);

    deployment.linkstone(&["domain", "remove", "go.example"]).run();
    assert_eq!(check("go.example"), 404);
}

#[test]
#[ignore = "needs Caddy and Pebble"]
fn behind_caddy_adding_a_domain_is_enough_for_its_certificate() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--base-url", "https://s.example"]);
    let pebble = Pebble::start();
    for host in ["s.example", "go.example", "stranger.example"] {
        pebble.point(host, std::net::Ipv4Addr::LOCALHOST);
    }
    let _caddy = Caddy::in_front_of(server.address(), &pebble);
    let visitor = TlsClient::new(pebble.https.address(), pebble.root());
    visitor.visit("s.example", "promo").unwrap().expect(404);
    assert_eq!(visitor.certificate("go.example"), None);

    deployment.linkstone(&["domain", "add", "go.example"]).run();
    create(&server, "go.example", "menu");
    assert_eq!(
        visitor.visit("go.example", "menu").unwrap().header("location"),
        Some("https://example.org/menu")
    );

    assert_eq!(visitor.certificate("stranger.example"), None);
    let orders = pebble.process.stdout();
    assert!(orders.contains("go.example") && !orders.contains("stranger.example"), "{orders}");
}
