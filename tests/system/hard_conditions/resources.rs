//! The machine runs out of something. Linux lets a test lower and raise the limits of a running process.

use std::net::TcpStream;

use linkstone_tests::{Client, Deployment, Link, Server, eventually, eventually_eq, once_available};
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
use serde_json::json;

#[test]
fn on_a_full_disk_commands_fail_cleanly_and_redirects_go_on() {
    let deployment = Deployment::embedded();
    // With its signal ignored, a limit on file size makes writes fail as a full disk does, also those to the log.
    let mut server =
        deployment.linkstone(&["serve"]).under("sh", &["-c", "trap '' XFSZ; exec \"$@\"", "sh"]).start();
    let [warm, cold] = ["warm", "cold"].map(|alias| server.admin.link(alias));
    server.visitor.visit("warm").expect_redirect(&warm);
    eventually_eq(|| server.admin.clicks(&warm), 1);

    set_limit(&server, Resource::Fsize, Some(0));
    let create = || {
        server.admin.create_under_key("key", json!({"alias": "new", "destination": "https://example.com/"}))
    };
    assert!(create().expect(503).header("retry-after").is_some());
    server.admin.command(&warm, "disable").expect(503);
    for _ in 0..20 {
        server.visitor.visit("warm").expect_redirect(&warm);
    }
    server.visitor.visit("cold").expect_redirect(&cold);
    server.visitor.visit("new").expect(404);
    server.admin.get(&warm.route("")).expect(200);

    set_limit(&server, Resource::Fsize, None);
    let new = Link::from_json(once_available(create).expect(201).json());
    eventually_eq(|| server.admin.list(""), ["new", "cold", "warm"]);
    // Neither the click log nor the spool could take clicks meanwhile, so some may have been dropped.
    let dropped = || server.metric("linkstone_clicks_dropped_total") as u64;
    eventually_eq(|| server.admin.clicks(&warm) + server.admin.clicks(&cold) + dropped(), 22);
    server.admin.enforce(&warm, "disable");

    server.restart();
    server.visitor.visit("new").expect_redirect(&new);
    for file in ["links.db", "projection.db"] {
        assert_eq!(deployment.sql(file, "PRAGMA integrity_check"), "ok");
    }
}

#[test]
fn a_start_on_a_full_disk_redirects_and_takes_commands_once_there_is_room() {
    let deployment = Deployment::embedded();
    let earlier = deployment.serve(&[]);
    let [live, stopped] = ["live", "stopped"].map(|alias| earlier.admin.link(alias));
    // After a crash the disable is only in the write-ahead log. After a stop that log and its index are gone.
    earlier.admin.enforce(&stopped, "disable");
    earlier.kill();

    for round in 0..2 {
        // The limit leaves room for the process's own output, and for none of SQLite's files to grow.
        let limited = "trap '' XFSZ; ulimit -S -f 16; exec \"$@\"";
        let server = deployment.linkstone(&["serve"]).under("sh", &["-c", limited, "sh"]).start();
        server.visitor.visit("live").expect_redirect(&live);
        server.visitor.visit("stopped").expect(404);
        server.admin.command(&live, "disable").expect(503);
        assert!(server.log().contains("is full"), "{}", server.log());

        set_limit(&server, Resource::Fsize, None);
        once_available(|| server.admin.get("/v1/links")).expect(200);
        let new = server.admin.link(&format!("new-{round}"));
        server.visitor.visit(&new.alias).expect_redirect(&new);
        deployment.linkstone(&["token", "list"]).run();
        assert!(server.terminate().success());
    }
    assert_eq!(deployment.sql("links.db", "PRAGMA integrity_check"), "ok");
}

#[test]
fn out_of_file_descriptors_it_serves_the_connections_it_has_and_recovers() {
    const DESCRIPTORS: u64 = 100;
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link = server.admin.link("promo");
    server.visitor.visit("promo").expect_redirect(&link);

    set_limit(&server, Resource::Nofile, Some(DESCRIPTORS));
    let crowd: Vec<_> = (0..DESCRIPTORS).map(|_| TcpStream::connect(server.address()).unwrap()).collect();
    eventually("the log names the cause", || server.log().contains("Too many open files"));
    server.visitor.visit("promo").expect_redirect(&link);

    drop(crowd);
    Client::new(server.address()).visit("promo").expect_redirect(&link);
    server.admin.enforce(&link, "disable");
    eventually_eq(|| server.admin.clicks(&link), 3);
    assert!(server.log().lines().count() < 1000, "a failing accept must not flood the log");
}

/// `None` lifts the limit again.
fn set_limit(server: &Server, resource: Resource, limit: Option<u64>) {
    let maximum = getrlimit(resource).maximum;
    prlimit(Pid::from_raw(server.id() as i32), resource, Rlimit { current: limit.or(maximum), maximum })
        .unwrap();
}
