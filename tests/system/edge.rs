//! The nginx configuration in `compose/`, in front of real nodes.

use std::fs;

use linkstone_tests::{
    ADMIN_TOKEN, Deployment, Load, Nginx, Postgres, Server, at_once, eventually, eventually_eq, repository,
    sleep_until, time_of,
};
use serde_json::json;

use crate::fleet::redirect_node;

/// Runs the shipped file, with only its addresses and paths replaced, and `rate` as the limit for one address.
fn edge(api: &Server, nodes: [&Server; 2], rate: &str) -> Nginx {
    edge_of_fleet(&[api], nodes, rate)
}

fn edge_of_fleet(apis: &[&Server], nodes: [&Server; 2], rate: &str) -> Nginx {
    let command_line = "server command:8080 max_fails=0;";
    let command_lines =
        apis.iter().map(|api| command_line.replace("command:8080", &api.address().to_string()));
    let shipped = fs::read_to_string(repository().join("compose/nginx.conf")).unwrap();
    Nginx::start(|listen, dir| {
        let replacements = [
            ("listen 8080", format!("listen {listen}")),
            (command_line, command_lines.collect()),
            ("redirect-1:8080", nodes[0].address().to_string()),
            ("redirect-2:8080", nodes[1].address().to_string()),
            ("/var/cache/nginx", dir.display().to_string()),
            (SHIPPED_RATE, rate.to_owned()),
        ];
        replacements.iter().fold(shipped, |text, (from, to)| {
            assert!(text.contains(from), "{from} is no longer in the file");
            text.replace(from, to)
        })
    })
}

const SHIPPED_RATE: &str = "100r/s";

#[test]
#[ignore = "needs nginx, PostgreSQL and Redis"]
fn the_edge_routes_to_the_roles_and_survives_a_node() {
    let deployment = Deployment::cluster();
    let api = deployment.serve(&["--roles", "command,projector,analytics"]);
    let nodes = [(); 2].map(|()| redirect_node(&deployment, &[]));
    let nginx = edge(&api, nodes.each_ref(), SHIPPED_RATE);
    let (visitor, admin) = (nginx.client(), nginx.client().with_token(ADMIN_TOKEN));

    let destination = format!("{:x<16384}", "https://example.com/?state=");
    let longest =
        admin.create(json!({"alias": "longest", "destination": destination, "forward_query": true}));
    let query = format!("{:y<8000}", "visitor=");
    let answer = visitor.visit(&format!("longest?{query}")).expect(302);
    assert_eq!(answer.header("location").unwrap(), format!("{}&{query}", longest.destination));

    // An alias that only starts like a route of the API is an alias.
    let link = admin.link("v1-launch");
    visitor
        .request("HEAD", "/v1-launch")
        .header("User-Agent", linkstone_tests::BROWSER)
        .send()
        .expect_redirect(&link);
    for _ in 0..4 {
        visitor.visit("v1-launch").expect_redirect(&link);
    }
    assert!(nodes.iter().all(|node| node.metric("linkstone_lookups_total") > 0.0));
    nodes[0].terminate();
    for _ in 0..4 {
        visitor.visit("v1-launch?session=private").expect_redirect(&link);
    }
    let counts = || {
        let analytics = admin.get(&link.route("/analytics")).json();
        json!([analytics["total"], analytics["bots"]])
    };
    eventually_eq(counts, json!([8, 1]));

    admin.enforce(&link, "disable");
    visitor.visit("v1-launch").expect(404);
    assert!(!nginx.process.log().contains("private"), "{}", nginx.process.log());
}

#[test]
#[ignore = "needs nginx"]
fn the_edge_caches_for_no_longer_than_a_disable_says() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--edge-max-age", "3s"]);
    let nginx = edge(&server, [&server; 2], SHIPPED_RATE);
    let (visitor, link) = (nginx.client(), server.admin.link("promo"));

    eventually("the edge answers from its cache", || {
        let before = server.metric("linkstone_lookups_total");
        visitor.visit("promo").expect_redirect(&link);
        server.metric("linkstone_lookups_total") == before
    });
    let cached_until = time_of(&server.admin.enforce(&link, "disable")["enforcement"]["cached_until"]);
    // nginx counts in whole seconds, and keeps an answer through the last one.
    sleep_until(cached_until + std::time::Duration::from_secs(1));
    visitor.visit("promo").expect(404);
}

#[test]
#[ignore = "needs nginx"]
fn the_edge_limits_each_address_whatever_it_claims_to_be() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--trusted-proxies", "127.0.0.0/8", "--rate-limit", "1"]);
    // The burst is the shipped one. At the shipped rate a busy machine might never use it up.
    let nginx = edge(&server, [&server; 2], "1r/m");
    let visitor = nginx.client();
    server.admin.link("promo");

    let guess =
        |n| visitor.request("GET", "/v1/links").header("X-Forwarded-For", &format!("192.0.2.{n}")).send();
    (0..200).map(guess).find(|answer| answer.status != 401).unwrap().expect_problem(429, "rate_limited");

    let statuses = at_once(6, |_| [(); 100].map(|()| visitor.visit("promo").status)).concat();
    assert!(statuses.contains(&302) && statuses.contains(&429), "{statuses:?}");
}

#[test]
#[ignore = "needs nginx and PostgreSQL"]
fn a_rolling_restart_fails_no_request() {
    let deployment = Deployment::on(Some(Postgres::start()), None);
    let mut servers = [(); 2].map(|()| deployment.serve(&[]));
    let nginx = edge_of_fleet(&servers.each_ref(), servers.each_ref(), "100000r/s");
    let (visitor, admin) = (nginx.client(), nginx.client().with_token(ADMIN_TOKEN));
    admin.link("promo");
    let visits = Load::start(4, move |_| Some(visitor.visit("promo").status));
    let creates = Load::start(4, move |_| {
        Some(admin.post("/v1/links", json!({"destination": "https://example.com/"})).status)
    });

    for n in [0, 1, 0, 1] {
        visits.wait_for(50);
        creates.wait_for(20);
        assert!(servers[n].terminate().success());
        visits.wait_for(20);
        servers[n].restart();
    }
    let others = |load: Load<u16>, usual| {
        load.stop().into_iter().filter(|&status| status != usual).collect::<Vec<_>>()
    };
    assert_eq!((others(visits, 302), others(creates, 201)), (vec![], vec![]));
}

#[test]
#[ignore = "needs nginx"]
fn without_a_node_the_edge_asks_for_a_retry() {
    let deployment = Deployment::embedded();
    let mut server = deployment.serve(&[]);
    let nginx = edge(&server, [&server; 2], SHIPPED_RATE);
    let (visitor, link) = (nginx.client(), server.admin.link("promo"));
    server.terminate();
    for answer in [visitor.visit("promo"), visitor.visit("page.html"), visitor.post("/v1/links", json!({}))] {
        assert_eq!(answer.header("retry-after"), Some("1"));
        assert_eq!(answer.header("cache-control"), Some("private, no-store"));
        answer.expect_problem(503, "unavailable");
    }
    server.restart();
    visitor.visit("promo").expect_redirect(&link);
}
