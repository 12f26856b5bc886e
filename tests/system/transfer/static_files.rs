//! The exports that redirect without Linkstone.

use linkstone_tests::{Client, Deployment, Nginx, Server, eventually, from_now};
use serde_json::json;

use super::client;

/// Returns what an export must say of them.
fn links_that_cannot_last(server: &Server) -> [&'static str; 7] {
    let rules = json!([{"if": {"os": ["ios"]}, "destination": "https://example.com/secret"}]);
    let secret = |alias, field: &str, value| {
        server
            .admin
            .create(json!({"alias": alias, "destination": "https://example.com/secret", field: value}))
    };
    secret("locked", "password", json!("open sesame"));
    secret("limited", "max_visits", json!(5));
    secret("ending", "expires_at", json!(from_now(3600)));
    secret("later", "starts_at", json!(from_now(3600)));
    secret("ruled", "rules", rules);
    server.admin.enforce(&secret("paused", "title", json!("")), "disable");
    server.admin.enforce(&secret("ended", "title", json!("")), "expire");
    [
        "/locked has a password",
        "/limited has a limit on visits",
        "/ending has an expiry",
        "/later has not started",
        "/ruled has rules",
        "/paused is disabled",
        "/ended has ended",
    ]
}

fn left_out(file: &str) -> Vec<&str> {
    assert!(!file.contains("secret"), "{file}");
    file.lines().filter_map(|line| line.strip_prefix("# left out: https://s.example/s")).collect()
}

#[test]
#[ignore = "needs nginx"]
fn nginx_answers_as_linkstone_does() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--base-url", "https://s.example/s", "--allow-schemes", "mailto"]);
    deployment.linkstone(&["domain", "add", "go.example", "--alias-case", "sensitive"]).run();
    deployment.linkstone(&["domain", "set", "go.example", "--also", "old.example,gone.example"]).run();
    let mut expected = links_that_cannot_last(&server).to_vec();
    let odd = [
        ("Menu", "https://example.com/a%20b/?u=%2520&x+1#top"),
        ("default", "https://example.com/$uri/${host}?price=$1$"),
        ("a$b;c{d}", r#"https://example.com/?a=\n\"'b';#{c} }\"#),
        ("q\"uote'", "https://bücher.example/größe"),
        ("~a.*+(b)[c]^|", "mailto:\"a\"@example.com"),
        ("größe/🍕", "https://example.com/?"),
        (&"long".repeat(63), &format!("https://example.com/{}", "x".repeat(3900))),
    ];
    let mut visits = Vec::new();
    for (domain, status) in [(None, 302), (Some("go.example"), 301)] {
        for (alias, destination) in odd {
            let link =
                json!({"alias": alias, "destination": destination, "domain": domain, "status_code": status});
            let short_url = server.admin.create(link).json["short_url"].as_str().unwrap().to_owned();
            let (host, path) = short_url.strip_prefix("https://").unwrap().split_once('/').unwrap();
            visits.extend(
                [format!("/{path}"), format!("/{path}/?x=1")].map(|path| (host.to_owned(), path, status)),
            );
        }
    }
    server
        .admin
        .create(json!({"alias": "menu", "domain": "go.example", "destination": "https://example.org/"}));
    server
        .admin
        .create(json!({"alias": "huge", "destination": format!("https://example.com/{}", "$".repeat(300))}));
    deployment.linkstone(&["domain", "set", "go.example", "--also", "old.example"]).run();
    eventually("the node has heard", || crate::domains::visit(&server, "gone.example", "menu").status == 404);
    expected.push("/huge is too long for nginx's configuration");
    let more = [
        ("s.example", "/s/MENU", 302),
        ("www.s.example", "/menu", 302),
        ("old.example", "/menu", 302),
        ("gone.example", "/menu", 404),
        ("www.go.example", "/menu", 302),
        ("go.example", "/MENU", 404),
        ("go.example", "/menu%0Ax", 404),
        ("go.example", "/~aXX+(b)%5Bc%5D%5E%7C", 404),
        ("s.example", "/s/paused", 404),
        ("s.example", "/s/nothing", 404),
    ];
    visits.extend(more.map(|(host, path, status)| (host.to_owned(), path.to_owned(), status)));

    let file = client(&server, &["export", "--format", "nginx"]).run();
    assert_eq!(left_out(&file), expected);
    // The `location` block is the one that the file's own comment gives.
    let location = String::from_iter(file.lines().filter_map(|line| line.strip_prefix("#     ")));
    let nginx = Nginx::start(|address, _| format!("{file}\nserver {{ listen {address}; {location} }}"));
    for (host, path, status) in visits {
        let answer = |client: &Client| {
            let answer = client.request("GET", &path).header("Host", &host).send();
            (answer.status, answer.header("location").map(str::to_owned))
        };
        let own = answer(&server.visitor);
        assert_eq!((own.0, answer(&nginx.client())), (status, own.clone()), "{host}{path}");
    }
    assert_eq!(nginx.process.log(), "");
}

#[test]
fn a_netlify_file_has_a_line_for_each_link_and_keeps_domains_apart() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--base-url", "https://s.example/s"]);
    let mut expected = links_that_cannot_last(&server).to_vec();
    server
        .admin
        .create(json!({"alias": "größe", "destination": "https://example.com/a b#c", "status_code": 301}));
    server.admin.create(json!({"alias": "all*", "destination": "https://example.com/secret"}));
    expected.push("/all* has text that Netlify would take for a pattern");
    let rules = |query: &str| {
        let file = server.admin.get(&format!("/v1/exports?format=netlify&{query}")).expect(200).text();
        assert_eq!(left_out(&file), expected);
        Vec::from_iter(file.lines().filter(|line| !line.starts_with('#')).map(str::to_owned))
    };
    let bare = "/s/gr%C3%B6%C3%9Fe https://example.com/a%20b#c 301";
    assert_eq!(rules(""), [bare]);

    deployment.linkstone(&["domain", "add", "go.example"]).run();
    server.admin.link_with("menu", json!({"domain": "go.example"}));
    assert_eq!(
        rules(""),
        [&format!("https://s.example{bare}"), "https://go.example/menu https://example.com/menu 302"]
    );
    assert_eq!(rules("domain=s.example"), [bare]);
}
