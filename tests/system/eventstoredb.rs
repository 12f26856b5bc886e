//! The binary with its link streams in EventStoreDB. The tests of the API and of redirects run on it too.

use std::fs;

use linkstone_tests::{
    Certificates, Deployment, EventStoreServer, Fault, Link, Nginx, Proxy, Redis, eventually, eventually_eq,
    once_available, race, scratch_dir,
};
use serde_json::json;

use crate::fleet::outages::assert_try_later;

#[test]
fn a_crash_between_claim_and_append_then_retries_give_one_link() {
    let (deployment, streams) = (Deployment::embedded(), EventStoreServer::start());
    let mut server = deployment.serve(&["--event-store-url", &streams.url()]);
    let first = server.admin.link("first");
    let body = json!({"destination": "https://example.com/order"});

    streams.swallow_appends(true);
    std::thread::scope(|scope| {
        let request = server.admin.request("POST", "/v1/links").header("Idempotency-Key", "order-1");
        let unanswered = scope.spawn(|| request.json(body.clone()).try_send());
        eventually("the append is on its way", || streams.appends_swallowed() > 0);
        server.kill();
        assert!(!unanswered.join().unwrap().is_ok_and(|answer| answer.status < 500));
    });
    let claimed = deployment.sql("links.db", "SELECT alias FROM idempotency_records");
    streams.swallow_appends(false);
    server.restart();
    server.visitor.visit(&claimed).expect(404);

    let retries = race(20, 200, |_| server.admin.create_under_key("order-1", body.clone()));
    let link = Link::from_json(retries[0].json());
    assert_eq!(link.alias, claimed);
    server.visitor.visit(&claimed).expect_redirect(&link);
    eventually_eq(|| server.admin.list(""), [link.alias, first.alias]);
}

#[test]
fn an_unreachable_server_gives_503_and_a_log_line_while_known_links_redirect() {
    for fault in [Fault::Cut, Fault::BlackHole] {
        let (deployment, streams) = (Deployment::embedded(), EventStoreServer::start());
        let path = Proxy::to(streams.address());
        let url = EventStoreServer::url_at(path.address()).replace("://", "://ops:hunter2@");
        let server = deployment.serve(&["--event-store-url", &url]);
        let known = server.admin.link("known");
        server.learn("known");
        server.visitor.visit("known").expect_redirect(&known);
        let create = || server.admin.create_under_key("key", json!({"destination": "https://example.com/"}));

        path.inject(fault);
        assert_try_later(create());
        assert_try_later(server.visitor.visit("unknown"));
        let named = format!("EventStoreDB at {}", path.address());
        eventually("the log names the server", || server.log().contains(&named));
        server.visitor.visit("known").expect_redirect(&known);
        server.visitor.get("/readyz").expect(200);

        path.heal();
        let new = Link::from_json(once_available(create).json());
        once_available(|| server.visitor.visit(&new.alias)).expect_redirect(&new);
        server.admin.enforce(&known, "disable");
        server.visitor.visit("known").expect(404);
        eventually_eq(|| server.admin.list(""), [new.alias, known.alias]);
        let log = server.log();
        assert!(log.contains("EventStoreDB answers again") && !log.contains("hunter2"), "{log}");
    }
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_node_whose_subscription_is_ended_misses_no_disable() {
    let (deployment, streams) = (Deployment::cluster(), EventStoreServer::start());
    let serve = |roles| deployment.serve(&["--roles", roles, "--event-store-url", &streams.url()]);
    let (api, node) = (serve("command,projector"), serve("redirect"));
    let link = api.admin.link("promo");
    node.visitor.visit("promo").expect_redirect(&link);
    eventually_eq(|| streams.subscriptions(), 1);

    streams.end_subscriptions(true);
    streams.write_foreign("orders-1", 1000);
    api.admin.enforce(&link, "disable");
    node.visitor.visit("promo").expect(404);

    streams.end_subscriptions(false);
    eventually_eq(|| streams.subscriptions(), 1);
    api.admin.enforce(&link, "enable");
    node.visitor.visit("promo").expect_redirect(&link);
}

#[test]
fn a_backup_moves_links_in_and_out_and_the_operator_commands_work_there() {
    let (mut source, dir) = (Deployment::embedded(), scratch_dir());
    let server = source.serve(&[]);
    let (kept, stopped) = (server.admin.link("kept"), server.admin.link("stopped"));
    server.admin.enforce(&stopped, "disable");
    let body = json!({"alias": "once", "destination": "https://example.com/"});
    let once = server.admin.create_under_key("key", body.clone()).expect(201).json();
    let history = server.admin.get(&stopped.route("/history")).json()["events"].take();
    drop(server);

    let archive = dir.path().join("archive").display().to_string();
    for target in [Deployment::embedded().with_eventstoredb(), Deployment::embedded()] {
        assert_eq!(source.linkstone(&["backup", &archive]).json()["links"], 3);
        target.restore(&archive);
        let server = target.serve(&[]);
        target.linkstone(&["projection", "rebuild", "links"]).run();

        assert_eq!(target.linkstone(&["projection", "verify"]).json()["links"], 3);
        assert_eq!(target.linkstone(&["audit", "stopped"]).json()["events"][1]["type"], "disabled");
        assert_eq!(server.admin.list(""), ["once", "stopped", "kept"]);
        assert_eq!(server.admin.get(&stopped.route("/history")).json()["events"], history);
        assert_eq!(server.admin.create_under_key("key", body.clone()).expect(200).json()["id"], once["id"]);
        server.visitor.visit("kept").expect_redirect(&kept);
        server.visitor.visit("stopped").expect(404);
        source = target;
    }
}

#[test]
fn a_store_is_not_opened_with_the_wrong_back_end() {
    let (in_sql, in_eventstoredb) = (Deployment::embedded(), Deployment::embedded().with_eventstoredb());
    for deployment in [&in_sql, &in_eventstoredb] {
        deployment.serve(&[]).admin.link("promo");
    }
    let other = EventStoreServer::start();
    let with_flag = ["serve", "--listen", "127.0.0.1:0", "--event-store-url", &other.url()];
    let path = Proxy::to(other.address());
    path.inject(Fault::Cut);
    let unreachable = EventStoreServer::url_at(path.address());
    for (invocation, cause) in [
        (in_sql.linkstone(&with_flag), "keeps its link streams in SQL"),
        (in_eventstoredb.linkstone(&with_flag), "are not in that EventStoreDB"),
        (
            in_eventstoredb.linkstone(&with_flag[..3]).without_env("LINKSTONE_EVENT_STORE_URL"),
            "pass --event-store-url",
        ),
    ] {
        let refusal = invocation.fails_with(1);
        assert!(refusal.contains(cause), "{refusal}");
    }

    let waiting = in_eventstoredb.linkstone(&with_flag[..4]).args(&[&unreachable]).spawn();
    waiting.visitor.get("/readyz").expect(503);
    assert!(waiting.log().contains("cannot be reached"), "{}", waiting.log());
    path.heal();
    assert_eq!(waiting.wait().code(), Some(1));
    assert!(waiting.log().contains("are not in that EventStoreDB"), "{}", waiting.log());
}

/// With Redis over TLS too: the two clients need the one default provider that rustls has for a process.
#[test]
#[ignore = "needs nginx, Redis and OpenSSL"]
fn it_is_reached_over_tls_and_its_certificate_is_checked() {
    let (certificates, strangers) = (Certificates::generate(), Certificates::generate());
    let deployment = Deployment::on(None, Some(Redis::start_with_tls(&certificates)));
    let streams = EventStoreServer::start();
    let terminator = Nginx::start(|address, dir| {
        fs::write(dir.join("crt"), fs::read(certificates.certificate()).unwrap()).unwrap();
        fs::write(dir.join("key"), fs::read(certificates.key()).unwrap()).unwrap();
        format!(
            "server {{ listen {address} ssl http2; ssl_certificate crt; ssl_certificate_key key;
                       location / {{ grpc_pass {}; }} }}",
            streams.address()
        )
    });
    let serve = |trusted: &Certificates| {
        let url = format!("esdb://{}?tlsCaFile={}", terminator.address(), trusted.authority());
        let serve = deployment.linkstone(&["serve", "--listen", "127.0.0.1:0", "--event-store-url", &url]);
        serve.env("SSL_CERT_FILE", certificates.authority()).without_env("SSL_CERT_DIR")
    };

    let doubting = serve(&strangers).spawn();
    doubting.visitor.get("/readyz").expect(503);
    assert!(doubting.log().contains("cannot be reached"), "{}", doubting.log());
    assert!(doubting.terminate().success());
    let server = serve(&certificates).start();
    let link = server.admin.link("promo");
    server.visitor.visit("promo").expect_redirect(&link);
    eventually("Redis has the link", || deployment.redis().holds("promo"));
}
