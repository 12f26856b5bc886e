//! Processes start while their store is away, and are replaced under load.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
};

use linkstone_tests::{Deployment, Fault, Load, Postgres, Proxy, eventually, eventually_eq};
use rustix::process::Signal;
use serde_json::json;

use super::outages::assert_try_later;

#[test]
#[ignore = "needs PostgreSQL"]
fn every_role_waits_for_its_store_live_and_not_ready() {
    let mut deployment = Deployment::on(Some(Postgres::start()), None);
    deployment.postgres().crash();
    let start = |role| deployment.linkstone(&["serve", "--roles", role]).spawn();
    let servers = ["command", "redirect", "projector", "analytics"].map(start);
    for server in &servers {
        server.visitor.get("/healthz").expect(200);
        server.visitor.get("/readyz").expect(503);
        assert_try_later(server.visitor.visit("promo"));
        server.admin.get("/v1/links").expect_problem(503, "unavailable");
        assert!(server.metrics().contains("linkstone_store_up{store=\"links\"} 0"));
        assert!(server.log().contains("waiting for the store"), "{}", server.log());
    }
    assert!(start("command").terminate().success(), "SIGTERM ends the wait");

    deployment.postgres_mut().restart();
    servers.iter().for_each(|server| server.wait_until_ready());
    let [api, node, ..] = &servers;
    let link = api.admin.link("promo");
    node.visitor.visit("promo").expect_redirect(&link);
    eventually_eq(|| (api.admin.list(""), api.admin.clicks(&link)), (vec!["promo".to_owned()], 1));
    eventually("the greeting goes on", || api.stdout().contains("Make a link"));
    assert_eq!(api.stdout().matches("is listening on").count(), 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_wrong_setting_ends_the_start_also_after_a_wait() {
    let deployment = Deployment::on(Some(Postgres::start()), None);
    let (url, path) = (deployment.postgres().url(), Proxy::to(deployment.postgres().address()));
    for (url, cause) in [
        (url.replace("linkstone@", "stranger@"), "stranger"),
        (format!("{url}-mistyped"), "mistyped"),
        (format!("{url}?sslmode=require"), "TLS"),
    ] {
        let refusal = deployment.linkstone(&["serve", "--database-url", &url]).fails_with(1);
        assert!(refusal.contains(cause) && !refusal.contains("waiting"), "{refusal}");
    }

    deployment.serve(&[]).admin.link("promo");
    path.inject(Fault::Cut);
    let url = Postgres::url_at(path.address());
    let server =
        deployment.linkstone(&["serve", "--database-url", &url, "--alias-case", "sensitive"]).spawn();
    server.visitor.get("/healthz").expect(200);
    path.heal();
    assert_eq!(server.wait().code(), Some(1));
    assert!(server.log().contains("first link fixed it"), "{}", server.log());
}

#[test]
fn a_draining_server_is_not_ready_and_answers_everything_else() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--drain-delay", "1h"]);
    let link = server.admin.link("promo");
    server.signal(Signal::TERM);
    eventually_eq(|| server.visitor.get("/readyz").status, 503);
    server.visitor.get("/healthz").expect(200);
    assert_eq!(server.visitor.visit("promo").expect_redirect(&link).header("connection"), Some("close"));
    server.admin.enforce(&link, "disable");
    server.visitor.visit("promo").expect(404);
}

/// The clients act as a load balancer that goes by `/readyz`, keeps its connections alive, and repeats no request.
#[test]
#[ignore = "needs PostgreSQL"]
fn a_rolling_restart_with_a_drain_delay_loses_no_request() {
    let deployment = Deployment::on(Some(Postgres::start()), None);
    let mut servers = [(); 2].map(|()| deployment.serve(&["--drain-delay", "5s"]));
    let link = servers[0].admin.link("promo");
    let is_in_use = Arc::new([true, true].map(AtomicBool::new));
    let visits = Arc::new(AtomicUsize::new(0));
    let load = Load::start(4, {
        let (is_in_use, visits) = (is_in_use.clone(), visits.clone());
        let clients = servers.each_ref().map(|server| server.admin.clone());
        move |n| {
            let client = &clients[if is_in_use[n % 2].load(SeqCst) { n % 2 } else { 1 - n % 2 }];
            if n % 5 == 0 {
                client.create(json!({"destination": "https://example.com/"}));
            } else {
                client.visit("promo").expect(302);
                visits.fetch_add(1, SeqCst);
            }
            Some(())
        }
    });

    for (server, is_in_use) in servers.iter_mut().zip(&*is_in_use) {
        load.wait_for(50);
        server.signal(Signal::TERM);
        eventually_eq(|| server.visitor.get("/readyz").status, 503);
        load.wait_for(8);
        is_in_use.store(false, SeqCst);
        assert!(server.wait().success());
        server.restart();
        is_in_use.store(true, SeqCst);
    }
    load.wait_for(50);
    load.stop();
    eventually_eq(|| servers[0].admin.clicks(&link), visits.load(SeqCst) as u64);
}
