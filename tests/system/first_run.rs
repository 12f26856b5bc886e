//! What someone meets who has just installed the binary.

use std::{fs, os::unix::fs::PermissionsExt};

use linkstone_tests::{ADMIN_TOKEN, Deployment, Link, Linkstone, eventually_eq, program, run, scratch_dir};
use serde_json::Value;

#[test]
fn the_first_start_makes_an_admin_whose_token_only_its_user_can_read() {
    let mut server = Linkstone::new(&["serve"]).start();
    let file = server.default_data_dir().join("admin-token");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    let token = fs::read_to_string(&file).unwrap();
    let admin = server.visitor.with_token(token.trim());
    let link = admin.link("promo");
    assert_eq!(link.json["owner"], "admin");
    assert!(!(server.stdout() + &server.log()).contains(token.trim()));

    server.restart();
    assert_eq!(fs::read_to_string(&file).unwrap(), token);
    admin.get(&link.route("")).expect(200);
}

#[test]
#[ignore = "needs curl"]
fn the_curl_line_in_the_greeting_makes_a_link_that_redirects() {
    let server = Linkstone::new(&["serve", "--listen", "127.0.0.1:0"]).start();
    let greeting = server.stdout();
    let from_curl = greeting.lines().skip_while(|line| !line.trim_start().starts_with("curl "));
    let line = from_curl.take_while(|line| !line.trim().is_empty()).collect::<Vec<_>>().join("\n");
    let answer =
        run(program("sh").args(["-c", &line]).env("no_proxy", "*").current_dir(server.working_dir()));

    let link = Link::from_json(serde_json::from_str(&answer).expect(&greeting));
    assert_eq!(link.json["short_url"], format!("{}/{}", server.url(), link.alias));
    server.visitor.visit(&link.alias).expect_redirect(&link);
}

#[test]
fn health_is_public_and_metrics_are_not() {
    let server = Linkstone::new(&["serve"]).start();
    server.visitor.get("/healthz").expect(200);
    server.visitor.get("/metrics").expect(404);
    assert!(server.metrics().contains("linkstone_lookups"));
    Linkstone::new(&["health", "--url", &server.url()]).run();
    server.kill();
    Linkstone::new(&["health", "--url", &server.url()]).fails_with(1);
}

#[test]
fn wrong_usage_exits_with_2_and_names_the_flag() {
    for (flag, value) in [
        ("--roles", "janitor"),
        ("--max-stale", "soon"),
        ("--listen", "nowhere"),
        ("--cache-size", "big"),
        ("--base-url", "s.example"),
        ("--trusted-proxies", "everyone"),
        ("--colour", "red"),
    ] {
        let complaint = Linkstone::new(&["serve", flag, value]).fails_with(2);
        assert!(complaint.contains(flag), "{complaint}");
    }
}

#[test]
fn a_taken_port_is_named() {
    let first = Linkstone::new(&["serve"]).start();
    let address = first.address().to_string();
    assert!(Linkstone::new(&["serve", "--listen", &address]).fails_with(1).contains(&address));
}

#[test]
fn a_short_admin_token_earns_a_warning() {
    let server = Linkstone::new(&["serve"]).env("LINKSTONE_ADMIN_TOKEN", "hunter2").start();
    let log = server.log();
    assert!(log.contains("LINKSTONE_ADMIN_TOKEN") && !(log + &server.stdout()).contains("hunter2"));
}

#[test]
fn operator_commands_make_no_store() {
    let dir = scratch_dir();
    let missing = dir.path().join("mistyped");
    for command in [["token", "list"], ["node", "list"]] {
        let complaint = Linkstone::new(&command).env("LINKSTONE_DATA_DIR", &missing).fails_with(1);
        assert!(complaint.contains("mistyped"), "{complaint}");
    }
    assert!(!missing.exists());
}

#[test]
fn logs_can_be_json_and_hold_nothing_private() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[
        "--log-format",
        "json",
        "--log-level",
        "debug",
        "--trusted-proxies",
        "127.0.0.0/8",
    ]);
    let link = server.admin.link("promo");
    for alias in ["promo?session=private-query", "unknown?session=private-query"] {
        server.visitor.visit_request(alias).header("X-Forwarded-For", "192.0.2.77").send();
    }
    server.visitor.with_token("a-mistyped-token").get("/v1/links").expect(401);
    eventually_eq(|| server.admin.clicks(&link), 1);
    assert!(server.terminate().success());

    let log = server.log();
    assert!(!log.is_empty());
    for line in log.lines() {
        assert!(serde_json::from_str::<Value>(line).is_ok(), "{line}");
    }
    let files =
        fs::read_dir(deployment.data_dir()).unwrap().filter_map(|entry| fs::read(entry.unwrap().path()).ok());
    for text in files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).chain([log]) {
        for private in ["private-query", "192.0.2.77", "a-mistyped-token", ADMIN_TOKEN] {
            assert!(!text.contains(private), "{private} was kept");
        }
    }
}

#[test]
fn a_port_that_is_taken_leaves_no_store_behind() {
    let (deployment, other) = (Deployment::embedded(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let taken = other.local_addr().unwrap().to_string();
    let refusal = deployment.linkstone(&["serve", "--listen", &taken]).fails_with(1);
    assert!(refusal.contains(&format!("cannot listen on {taken}")), "{refusal}");
    assert!(!deployment.data_dir().exists());
}
