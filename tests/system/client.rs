//! `linkstone link`, `health`, `completions` and `man`, through the real binary.

use std::{
    io::{BufRead, BufReader, Write},
    net::{SocketAddr, TcpListener},
    process::Command,
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use chrono::Utc;
use linkstone_tests::{
    ADMIN_TOKEN, Deployment, Fault, Link, Linkstone, Port, Proxy, Server, binary, eventually, eventually_eq,
    time_of,
};
use serde_json::json;

/// `linkstone link …` as the admin of the server at `address`.
fn link_at(address: SocketAddr, arguments: &[&str]) -> Linkstone {
    Linkstone::new(&["link"])
        .args(arguments)
        .env("LINKSTONE_URL", format!("http://{address}"))
        .env("LINKSTONE_TOKEN", ADMIN_TOKEN)
        .env("TZ", "UTC")
}

fn link(server: &Server, arguments: &[&str]) -> Linkstone {
    link_at(server.address(), arguments)
}

/// Waits until the list holds the alias, and with it every link made before. Returns how many it holds.
fn listed_up_to(server: &Server, alias: &str) -> usize {
    let list = || server.admin.get("/v1/links").expect(200).json();
    eventually("the link is listed", || list()["links"][0]["alias"] == alias);
    list()["links"].as_array().unwrap().len()
}

/// A server that gives these answers in turn, and passes on when each request came.
fn canned(answers: Vec<(&'static str, String)>) -> (SocketAddr, mpsc::Receiver<Instant>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (sender, requests)) = (listener.local_addr().unwrap(), mpsc::channel());
    thread::spawn(move || {
        for (head, body) in answers {
            let (mut stream, _) = listener.accept().unwrap();
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            sender.send(Instant::now()).ok();
            write!(
                stream,
                "HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            )
            .unwrap();
        }
    });
    (address, requests)
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[test]
fn beside_a_server_a_link_lives_and_ends_without_flags() {
    let server = Linkstone::new(&["serve"]).start();
    let link = |arguments: &[&str]| {
        Linkstone::new(&["link"]).args(arguments).env("LINKSTONE_DATA_DIR", server.default_data_dir())
    };
    let short_url = link(&["create", "https://example.com/sale", "--alias", "Sale", "--tag", "spring"]).run();
    assert_eq!(short_url, format!("{}/Sale", server.url()));
    assert_has(&link(&["show", "sale"]).run(), &[&short_url, "https://example.com/sale", "spring", "active"]);

    server.visitor.visit("Sale").expect(302);
    eventually("the click is charted", || link(&["stats", "Sale"]).run().starts_with("1 click,"));
    assert_has(&link(&["stats", "Sale"]).run(), &["1  ████", "desktop", "100%", "direct", "Counted up to"]);

    assert_eq!(
        link(&["disable", &short_url, "--reason", "sold out"]).run(),
        format!("{short_url} is disabled")
    );
    eventually_eq(|| server.visitor.visit("Sale").status, 404);
    assert_eq!(link(&["enable", "Sale"]).json()["state"], "active");
    assert_eq!(link(&["expire", "Sale"]).run(), format!("{short_url} is expired"));
    assert_has(&link(&["enable", "Sale"]).fails_with(1), &["expired"]);

    let history = link(&["history", "Sale"]).run();
    assert_eq!(history.lines().count(), 5, "{history}");
    assert_has(&history, &["destination: https://example.com/sale", "reason: sold out", "admin"]);
}

#[test]
fn edit_changes_only_what_it_names() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let flags = ["--alias", "a", "--title", "Old", "--tag", "x", "--expires", "7d", "--permanent"];
    let created = link(&server, &["create", "https://example.com/"]).args(&flags).json();
    assert_eq!((time_of(&created["expires_at"]) - Utc::now()).num_days(), 6);
    assert_eq!(created["status_code"], 301);

    let edited = link(&server, &["edit", "a", "--expires", "2099-01-31"]).env("TZ", "IST-5:30").json();
    assert_eq!(
        json!([edited["title"], edited["tags"], edited["expires_at"]]),
        json!(["Old", ["x"], "2099-01-30T18:30:00Z"])
    );
    let cleared = link(&server, &["edit", "a", "--title", "", "--no-tags", "--no-expiry"]).json();
    assert_eq!(json!([cleared["title"], cleared["tags"], cleared["expires_at"]]), json!([null, [], null]));
}

#[test]
fn the_list_is_filtered_and_paged() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    assert_has(&link(&server, &["list"]).output().stderr, &["linkstone link create"]);
    for alias in ["apple", "banana", "cherry"] {
        server.admin.link(alias);
    }
    listed_up_to(&server, "cherry");

    let first = link(&server, &["list", "--limit", "2"]).output();
    assert_eq!(first.stdout.lines().count(), 3, "{first:?}");
    assert_has(&first.stdout, &["SHORT URL", "/cherry", "/banana"]);
    let cursor = first.stderr.split_whitespace().last().unwrap();
    for rest in [&["list", "--cursor", cursor][..], &["list", "appl"]] {
        let links = link(&server, rest).json()["links"].take();
        assert_eq!((links.as_array().unwrap().len(), &links[0]["alias"]), (1, &json!("apple")));
    }
}

#[test]
fn a_name_never_picks_a_link_on_another_domain() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--base-url", "https://s.example/go"]);
    deployment.linkstone(&["domain", "add", "brand.example"]).run();
    let create = |alias| {
        let flags = ["create", "https://example.com/", "--domain", "brand.example", "--alias", alias];
        eventually("the server knows the domain", || link(&server, &flags).output().code == Some(0));
    };
    let default = server.admin.link("promo");
    create("promo");
    create("only");
    listed_up_to(&server, "only");

    let show = |name: &[&str]| Link::from_json(link(&server, &["show"]).args(name).json());
    for name in [&["promo"][..], &["https://s.example/go/PROMO/?x=1"], &["--id", &default.id]] {
        assert_eq!(show(name).id, default.id, "{name:?}");
    }
    let branded = show(&["promo", "--domain", "brand.example"]);
    assert_ne!(branded.id, default.id);
    assert_eq!(show(&[branded.json["short_url"].as_str().unwrap()]).id, branded.id);
    for name in ["only", "https://other.example/go/promo", "https://s.example/promo", ""] {
        link(&server, &["expire", name]).fails_with(1);
    }
    assert_has(&link(&server, &["show", "only", "--domain", ""]).fails_with(1), &["--domain is empty"]);
}

#[test]
fn a_create_whose_reply_is_lost_makes_one_link() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let proxy = Proxy::to(server.address());
    proxy.lose_reply_to(b"example.com/once");

    let output = link_at(proxy.address(), &["create", "https://example.com/once"]).output();
    assert_eq!(output.code, Some(0), "{output:?}");
    assert_has(&output.stderr, &["trying again"]);
    server.visitor.visit(output.stdout.trim_end().rsplit('/').next().unwrap()).expect(302);
    server.admin.link("last");
    assert_eq!(listed_up_to(&server, "last"), 2);
}

#[test]
fn a_delete_whose_reply_is_lost_succeeds() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let proxy = Proxy::to(server.address());
    let url = format!("http://{}", proxy.address());
    let block = |verb| Linkstone::new(&["block", verb, "bad.example", "--url", &url, "--token", ADMIN_TOKEN]);
    block("add").run();

    proxy.lose_reply_to(b"DELETE /v1/blocks");
    let output = block("remove").output();
    assert_eq!(output.code, Some(0), "{output:?}");
    assert_has(&output.stderr, &["trying again", "Removed the block"]);
    assert_has(&block("remove").fails_with(1), &["no block"]);
}

#[test]
fn a_create_that_never_hears_back_says_how_to_finish_it() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let proxy = Proxy::to(server.address());
    proxy.inject(Fault::LoseReplies);
    let create = || link_at(proxy.address(), &["create", "https://example.com/", "--expires", "7d"]);

    let error = create().fails_with(1);
    let advised: Vec<_> = error.split_once("again with ").expect(&error).1.split_whitespace().collect();
    proxy.heal();
    create().args(&advised).run();
    server.admin.link("last");
    assert_eq!(listed_up_to(&server, "last"), 2);
}

fn problem(code: &str, detail: &str) -> serde_json::Value {
    json!({"type": "about:blank", "title": "Refused", "status": 400, "code": code, "detail": detail})
}

#[test]
fn retry_after_is_honoured_unless_it_is_very_long() {
    let busy = || problem("rate_limited", "too many requests").to_string();
    let empty = json!({"links": [], "next_cursor": null}).to_string();
    let (address, requests) = canned(vec![("429 Slow\r\nRetry-After: 1", busy()), ("200 OK", empty)]);
    link_at(address, &["list"]).run();
    let (first, second) = (requests.recv().unwrap(), requests.recv().unwrap());
    assert!(second - first >= Duration::from_secs(1));

    let (address, _) = canned(vec![("429 Slow\r\nRetry-After: 3600", busy())]);
    assert_has(&link_at(address, &["list"]).fails_with(1), &["error: too many requests"]);
}

#[test]
fn a_redirect_is_reported_and_not_followed() {
    let (address, requests) = canned(vec![("307 Moved\r\nLocation: /elsewhere", String::new()); 2]);
    assert_has(&link_at(address, &["list"]).fails_with(1), &["redirect to /elsewhere", "--url"]);
    assert_eq!(requests.try_iter().count(), 1);
}

/// The service itself refuses control characters, so these come from a stand-in.
#[test]
fn control_characters_never_reach_the_terminal() {
    const ID: &str = "00000000-0000-4000-8000-000000000000";
    const BAD: &str = "a\x1b[2J\u{9b}\u{202e}\r\nz";
    const TIME: &str = "2030-01-01T00:00:00Z";
    let one = json!({
        "id": ID, "short_url": BAD, "destination": BAD, "status_code": 302, "state": BAD, "created_at": TIME,
        "owner": BAD, "title": BAD, "tags": [BAD], "forward_query": false, "clicks": 1,
        "alias": BAD, "version": 1, "editable": false, "rules": [], "has_password": false, "forward_path": false,
    });
    let event = json!({"version": 1, "type": BAD, "at": TIME, "actor": {"owner": BAD}, "data": {BAD: [BAD]}});
    let counts = json!({BAD: 1});
    let stats = json!({"total": 1, "visitors": 1, "clicks_without_visitors": 0, "bots": 0, "buckets": [], "countries": counts, "devices": counts, "referrers": counts});
    for (arguments, status, answer) in [
        (&["show", "--id", ID][..], "200 OK", one.clone()),
        (&["show", "--id", ID, "--json"], "200 OK", one.clone()),
        (&["list"], "200 OK", json!({"links": [one], "next_cursor": BAD})),
        (&["history", "--id", ID], "200 OK", json!({"events": [event]})),
        (&["stats", "--id", ID], "200 OK", stats),
        (&["list"], "422 No", problem(BAD, BAD)),
    ] {
        let output = link_at(canned(vec![(status, answer.to_string())]).0, arguments).output();
        let shown = output.stdout + &output.stderr;
        assert_has(&shown, &["[2J"]);
        assert!(!shown.contains(['\x1b', '\u{9b}', '\u{202e}', '\r']), "{arguments:?}: {shown:?}");
    }
}

#[test]
fn errors_say_what_to_do_next() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    server.admin.link("taken");
    let create = |destination| link(&server, &["create", destination]);
    let (valid, reader, closed) = ("https://example.com/", deployment.token("ann", "read"), Port::reserve());
    for (command, advice) in [
        (create(valid).args(&["--alias", "taken"]), "Choose another --alias"),
        (create("ftp://example.com/"), "invalid_destination"),
        (create(valid).without_env("LINKSTONE_TOKEN"), "linkstone token create"),
        (create(valid).args(&["--token", "wrong"]), "Check --token"),
        (create(valid).args(&["--token", &reader]), "wider scope"),
        (link(&server, &["show", "missing"]), "linkstone link list"),
        (link_at(closed.address(), &["list"]), "linkstone serve"),
    ] {
        let output = command.output();
        assert_eq!((output.code, output.stdout.as_str()), (Some(1), ""), "{output:?}");
        assert_has(&output.stderr, &["error: ", advice]);
    }
}

#[test]
fn wrong_usage_exits_with_2() {
    let closed = Port::reserve();
    for (arguments, cause) in [
        (&["create"][..], "<URL>"),
        (&["create", "https://example.com/", "--expires", "soon"], "a duration (7d)"),
        (&["show"], "<LINK>"),
        (&["edit", "a"], "--title"),
        (&["list", "--url", "localhost:1"], "http or https"),
    ] {
        assert_has(&link_at(closed.address(), arguments).fails_with(2), &[cause]);
    }
}

#[test]
fn help_hides_the_token() {
    let help = Linkstone::new(&["link", "list", "--help"]).env("LINKSTONE_TOKEN", "sesame").run();
    assert!(help.contains("LINKSTONE_TOKEN") && !help.contains("sesame"), "{help}");
}

#[test]
fn health_follows_readiness() {
    let health = |address| Linkstone::new(&["health", "--url", &format!("http://{address}")]);
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    assert_eq!(health(server.address()).run(), "ready");
    server.terminate();
    health(server.address()).fails_with(1);
    assert_has(&health(canned(vec![("503 Later", String::new())]).0).fails_with(1), &["not ready"]);
}

#[test]
fn completions_cover_the_commands_and_survive_a_closed_pipe() {
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&Linkstone::new(&["completions", shell]).run(), &["disable", "forward-query"]);
    }
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Command::new(binary()).args(["completions", "bash"]).stdout(writer).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn man_pages_name_flags_and_variables_but_none_of_their_values() {
    let dir = linkstone_tests::scratch_dir();
    let mut man = Command::new(binary());
    linkstone_tests::run(man.arg("man").arg(dir.path().join("man1")).env("LINKSTONE_BASE_URL", "hunter2"));
    let page = |name: &str| std::fs::read_to_string(dir.path().join("man1").join(name)).unwrap();
    assert_has(&page("linkstone.1"), &[r"linkstone\-serve(1)"]);
    assert_has(&page("linkstone-link-create.1"), &[r"forward\-query"]);
    assert_has(&page("linkstone-serve.1"), &["LINKSTONE_BASE_URL"]);
    assert!(!page("linkstone-serve.1").contains("hunter2"));

    assert_has(&Linkstone::new(&["man", "/dev/null/man1"]).fails_with(1), &["/dev/null/man1"]);
}

#[test]
fn a_link_gets_its_properties_from_flags_and_is_edited_frozen_and_erased() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link = |arguments: &[&str]| link(&server, arguments);
    let rule = "country=DE,AT os=ios https://example.de/";
    let created = link(&[
        "create",
        "https://example.com/",
        "--alias",
        "app",
        "--editable",
        "--rule",
        rule,
        "--password",
    ])
    .args(&["--starts", "2130-01-01", "--max-visits", "3", "--forward-path", "--external-id", "order-7"])
    .env("LINKSTONE_LINK_PASSWORD", "open sesame")
    .output();
    assert_eq!(created.stdout.trim(), format!("{}/app", server.url()), "{created:?}");
    assert_has(&created.stderr, &["warning: a rule names a country"]);
    let facts = [rule, "scheduled", "2130-01-01", "Password", "3 of 3", "forwards longer paths", "order-7"];
    assert_has(&link(&["show", "app"]).run(), &facts);
    assert_has(&link(&["list", "--external-id", "order-7", "--state", "scheduled"]).run(), &["/app"]);

    link(&[
        "edit",
        "app",
        "--destination",
        "https://example.org/",
        "--no-rules",
        "--no-start",
        "--no-password",
    ])
    .run();
    assert_has(&link(&["freeze", "app"]).run(), &["fixed for good"]);
    assert_has(&link(&["edit", "app", "--rule", rule]).fails_with(1), &["the link is fixed"]);
    assert_has(
        &link(&["history", "app"]).run(),
        &[rule, "destination: https://example.org/", "has_password: false", "frozen"],
    );

    assert_has(&link(&["edit", "app", "--password"]).fails_with(1), &["the password is empty"]);
    link(&["edit", "app", "--password"]).under("sh", &["-c", "echo 'piped in' | \"$@\"", "sh"]).run();
    let guess =
        server.visitor.request("POST", "/app").body("application/x-www-form-urlencoded", "password=piped+in");
    assert_eq!(guess.send().expect(303).header("location"), Some("https://example.org/"));

    assert_has(&link(&["erase", "app"]).fails_with(1), &["--yes"]);
    assert_has(&link(&["erase", "app", "--yes"]).run(), &["/app is erased"]);
    let history = link(&["history", "app"]).run();
    assert!(history.contains("erased") && !history.contains("example"), "{history}");
}

#[test]
fn a_campaign_is_run_from_the_command_line() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link = |arguments: &[&str]| link(&server, arguments);
    let create =
        ["create", "https://example.com/a?q=x+y%2f#top", "--utm-source=news", "--utm-campaign=Spring sale"];
    let split = ["--rule", "percent=50 https://example.com/b"];
    let made = link(&create).args(&split).args(&["--alias=test", "--editable"]).json();
    let utm = "utm_source=news&utm_campaign=Spring%20sale";
    let winner = format!("https://example.com/b?{utm}");
    assert_eq!(made["destination"], format!("https://example.com/a?q=x+y%2f&{utm}#top"));
    assert_has(&link(&["show", "test"]).run(), &[&format!("percent=50 {winner}")]);
    assert_has(&link(&["split", "test"]).run(), &["VISITORS", "50%", &winner]);
    eventually("the values are offered", || link(&["utm"]).run().contains("Spring sale"));
    assert_eq!(link(&["winner", "test", "--destination", &winner]).json()["destination"], winner);
    assert_has(&link(&["history", "test"]).run(), &["percent=50", "rules_changed"]);

    assert_has(&link(&create).args(&split).args(&["--alias=fixed"]).output().stderr, &["--editable"]);
    assert_has(&link(&["winner", "fixed", "--destination", &winner]).fails_with(1), &["goes on for good"]);
    link(&create).args(&["--rule", "percent=half https://example.com/b"]).fails_with(2);
    assert_eq!(link(&create).args(&["--reuse"]).run(), link(&create).args(&["--reuse"]).run());
}
