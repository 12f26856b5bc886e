//! `POST /v1/imports` and `linkstone import`. How files are read is tested beside the readers.

use std::{
    io::{BufReader, Write},
    net::TcpStream,
    thread,
};

use linkstone_tests::{ADMIN_TOKEN, Deployment, Link, Response, at_once, eventually, on_both_deployments};
use serde_json::{Value, json};

use super::{counts, exported, import, listed, location, many_links, post, run_import};

on_both_deployments!(
    a_link_arrives_with_all_that_it_had,
    a_dry_run_reports_what_the_import_then_does,
    two_imports_of_one_file_make_each_link_once,
    an_import_that_crashed_is_finished_by_running_it_again,
    a_list_without_aliases_brings_no_link_back_and_doubles_none,
);

fn problems(report: &Value) -> Vec<String> {
    let describe = |problem: &Value| format!("{} {}", problem["line"], problem["code"].as_str().unwrap());
    report["problems"].as_array().unwrap().iter().map(describe).collect()
}

fn a_link_arrives_with_all_that_it_had(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let file = "Alias;URL;Title;Tags;Created;Expires;Clicks;Status\n\
                tides;https://example.com/a%20b?x=1;Tides 🌊;sea|maps;2023-05-06 08:15;2090-01-01;1.408;active\n\
                gone;https://example.com/gone;;;;2020-01-01;;\n\
                off;https://example.com/off;;;;;;disabled\n\
                karten/süd;https://example.com/south;;;;;;\n";
    assert_eq!(counts(&import(&server.admin, "", file)), [4, 0, 0]);

    let target = |alias| location(&server, "localhost", alias);
    assert_eq!(target("tides").as_deref(), Some("https://example.com/a%20b?x=1"));
    assert_eq!(target("karten/s%C3%BCd").as_deref(), Some("https://example.com/south"));
    assert_eq!([target("gone"), target("off")], [None, None]);

    let tides = listed(&server.admin, "tides");
    let kept = json!([tides["title"], tides["tags"], tides["created_at"], tides["expires_at"]]);
    assert_eq!(kept, json!(["Tides 🌊", ["sea", "maps"], "2023-05-06T08:15:00Z", "2090-01-01T00:00:00Z"]));
    eventually("the visit is added to the imported clicks", || {
        listed(&server.admin, "tides")["clicks"] == 1409
    });

    assert_eq!(listed(&server.admin, "gone")["state"], "expired");
    let again = json!({"alias": "gone", "destination": "https://example.org/"});
    server.admin.post("/v1/links", again).expect_problem(409, "alias_taken");

    let off = Link::from_json(listed(&server.admin, "off"));
    let events = &server.admin.get(&off.route("/history")).json()["events"];
    assert_eq!([&events[0]["type"], &events[1]["type"]], ["created", "disabled"]);
    server.admin.enforce(&off, "enable");
    server.visitor.visit("off").expect_redirect(&off);
}

fn a_dry_run_reports_what_the_import_then_does(deployment: &Deployment) {
    let server = deployment.serve(&["--deny-hosts", "denied.example"]);
    let (_, taken) = (server.admin.link("same"), server.admin.link("taken"));
    let file = "alias,url\n\
                new,https://example.com/new\n\
                same,https://example.com/same\n\
                taken,https://example.com/elsewhere\n\
                new,https://example.com/new\n\
                new,https://example.com/other\n\
                denied,https://denied.example/\n\
                v1,https://example.com/\n\
                ,https://example.com/twice\n\
                ,https://example.com/twice\n";
    let dry = import(&server.admin, "dry_run=true", file);
    assert_eq!(exported(&server.admin).len(), 2);
    assert_eq!(counts(&dry), [3, 2, 4]);
    assert_eq!(
        problems(&dry),
        ["4 alias_taken", "6 alias_taken", "7 invalid_destination", "8 invalid_alias"]
    );

    assert_eq!(import(&server.admin, "", file), dry);
    assert_eq!(counts(&import(&server.admin, "", file)), [0, 5, 4]);
    assert_eq!(exported(&server.admin).len(), 5);
    server.visitor.visit("taken").expect_redirect(&taken);
}

fn a_list_without_aliases_brings_no_link_back_and_doubles_none(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let ada = server.visitor.with_token(&deployment.token("ada", "write"));
    deployment.token("bob", "write");
    let file = "https://example.com/erased\nhttps://example.com/given\nhttps://example.com/edited\n";
    assert_eq!(counts(&import(&ada, "editable=true", file)), [3, 0, 0]);
    let [erased, given, edited] = <[Value; 3]>::try_from(exported(&ada)).unwrap().map(Link::from_json);
    server.admin.enforce(&erased, "erase");
    server.admin.post(&given.route("/transfer"), json!({"owner": "bob"})).expect(200);
    server.admin.patch(&given.route(""), json!({"title": "Bob's own"})).expect(200);
    ada.patch(&edited.route(""), json!({"destination": "https://example.org/", "title": "Moved"}))
        .expect(200);

    for query in ["dry_run=true", ""] {
        let report = import(&ada, query, file);
        assert_eq!(counts(&report), [0, 3, 0]);
        let shown =
            |n: usize| [&report["preview"][n]["state"], &report["preview"][n]["title"]].map(Value::clone);
        assert_eq!(
            json!([shown(0), shown(1), shown(2)]),
            json!([["erased", null], ["active", null], ["active", "Moved"]])
        );
    }
}

fn two_imports_of_one_file_make_each_link_once(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let reports = at_once(2, |_| counts(&import(&server.admin, "", many_links(1200))));
    assert_eq!([0, 1, 2].map(|kind| reports[0][kind] + reports[1][kind]), [1200, 1200, 0]);
    assert_eq!(exported(&server.admin).len(), 1200);
}

/// Also shows that a disable does not wait for the import: it is in force while links are still missing.
fn an_import_that_crashed_is_finished_by_running_it_again(deployment: &Deployment) {
    const LINKS: u64 = 20_000;
    let mut server = deployment.serve(&[]);
    let victim = server.admin.link("victim");
    let other_admin = server.visitor.with_token(&deployment.token("other", "admin"));
    let file = many_links(LINKS as usize);
    thread::scope(|scope| {
        scope.spawn(|| server.admin.request("POST", "/v1/imports").body("text/csv", &*file).try_send());
        // Asked of the log, since a redirect node may remember a miss for longer than the import takes.
        let first_row = || counts(&import(&other_admin, "dry_run=true", many_links(1)));
        eventually("the import has begun", || first_row() == [0, 1, 0]);
        assert_eq!(server.admin.command(&victim, "disable").json()["state"], "disabled");
        server.kill();
    });
    server.restart();
    let [created, unchanged, failed] = counts(&import(&server.admin, "", file));
    assert!(created > 0 && unchanged > 0, "the crash was not halfway: {created} links were missing");
    assert_eq!((created + unchanged, failed), (LINKS, 0));
    assert_eq!(exported(&server.admin).len() as u64, LINKS + 1);
}

#[test]
fn a_row_goes_to_its_own_domain_or_else_to_the_one_asked_for() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    for host in ["own.example", "spare.example"] {
        deployment.linkstone(&["domain", "add", host]).run();
    }
    let file = "short url,url\nhttps://own.example/a,https://example.com/own\nold.example/a,https://example.com/old\n";
    let placed = |to| json!([{"from": "own.example", "to": "own.example", "links": 1}, {"from": "old.example", "to": to, "links": 1}]);
    assert_eq!(import(&server.admin, "dry_run=true&domain=default", file)["domains"], placed(None));
    let detail = post(&server.admin, "domain=default", file.replace("own.example", "new.example"))
        .expect_problem(422, "domain_conflict");
    assert!(detail.contains(r#""a" of new.example (line 2) and "a" of old.example (line 3)"#), "{detail}");
    assert_eq!(import(&server.admin, "domain=spare.example", file)["domains"], placed(Some("spare.example")));
    assert_eq!(location(&server, "own.example", "a").as_deref(), Some("https://example.com/own"));
    assert_eq!(location(&server, "spare.example", "a").as_deref(), Some("https://example.com/old"));
    assert_eq!(location(&server, "old.example", "a"), None);
    post(&server.admin, "domain=never.example", file).expect_problem(422, "invalid_domain");
}

#[test]
fn an_owner_imports_only_what_they_could_create() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    server.admin.link("admins");
    let ines = server.visitor.with_token(&deployment.token("ines", "write"));
    let file = "alias,destination,status_code,forward_query,owner\n\
                mine,https://example.com/,302,false,admin\n\
                a/b,https://example.com/,302,false,ines\n\
                admins,https://example.com/admins,302,false,ines\n";
    assert_eq!(problems(&import(&ines, "", file)), ["3 invalid_alias", "4 alias_taken"]);
    assert_eq!(listed(&ines, "mine")["owner"], "ines");

    post(&server.visitor.with_token(&deployment.token("ines", "read")), "", "").expect(403);
    post(&server.visitor, "", "").expect(401);
}

#[test]
fn a_row_whose_derived_alias_is_taken_gets_another_and_keeps_it() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let file = "https://example.com/listed\n";
    let short_url =
        |query| import(&server.admin, query, file)["preview"][0]["short_url"].as_str().unwrap().to_owned();
    let wanted = short_url("dry_run=true");
    server.admin.link(wanted.rsplit('/').next().unwrap());
    let given = short_url("");
    assert_ne!(given, wanted);
    assert_eq!(short_url(""), given);
    assert_eq!(exported(&server.admin).len(), 2);
}

#[test]
fn a_derived_alias_differs_between_stores_and_one_of_the_first_release_is_found() {
    let deployments = [(); 2].map(|()| Deployment::embedded());
    let servers = deployments.each_ref().map(|deployment| deployment.serve(&[]));
    let aliases = [0, 1].map(|n| {
        let ada = servers[n].visitor.with_token(&deployments[n].token("ada", "write"));
        ada.create(json!({"alias": "x2bmchhfm", "destination": "https://example.com/"}));
        assert_eq!(counts(&import(&ada, "", "https://example.com/\nhttps://example.com/\n")), [1, 1, 0]);
        exported(&ada)[1]["alias"].clone()
    });
    assert_ne!(aliases[0], aliases[1]);
}

#[test]
fn a_rows_clicks_go_to_the_first_of_its_aliases_that_is_free() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    server.admin.link("taken");
    let file = "Bitlink,Custom Bitlink,Long URL,Clicks\nbit.ly/a,go.example/taken,https://example.com/a,7\n\
                bit.ly/b,go.example/free,https://example.com/b,5\n";
    assert_eq!(counts(&import(&server.admin, "domain=default", file)), [3, 0, 1]);
    assert_eq!(["a", "free", "b"].map(|alias| listed(&server.admin, alias)["clicks"].clone()), [7, 5, 0]);
}

#[test]
fn a_password_and_a_named_encoding_reach_the_link() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let file = b"alias;url;password\ncity;https://example.com/\xa3\xf3d\x9f;never\n";
    post(&server.admin, "encoding=klingon", file).expect_problem(422, "invalid_parameter");
    assert_eq!(run_import(&server, "", &["--encoding", "klingon"]).code, Some(2));
    assert_eq!(counts(&import(&server.admin, "encoding=windows-1250", file)), [1, 0, 0]);
    server.visitor.visit("city").expect(200);
    let answer =
        server.visitor.request("POST", "/city").body(crate::dashboard::FORM, "password=never").send();
    assert_eq!(answer.expect(303).header("location"), Some("https://example.com/%C5%81%C3%B3d%C5%BA"));
}

#[test]
fn a_request_that_is_wrong_as_a_whole_writes_nothing() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let cut_short = format!("[{}", r#"{"url": "https://example.com/"},"#.repeat(1000));
    post(&server.admin, "", cut_short).expect_problem(422, "invalid_file");
    for query in ["dryrun=true", "dry_run=maybe"] {
        post(&server.admin, query, "").expect_problem(422, "invalid_parameter");
    }
    assert_eq!(exported(&server.admin).len(), 0);

    let mut connection = TcpStream::connect(server.address()).unwrap();
    let head =
        format!("POST /v1/imports HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\n");
    write!(connection, "{head}Content-Length: {}\r\n\r\n", 513 << 20).unwrap();
    Response::read(&mut BufReader::new(connection)).unwrap().expect_problem(413, "file_too_large");
}

#[test]
fn the_command_names_bad_rows_and_exits_with_1() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let file = "alias,url\ngood,https://example.com/\nbad,ftp://example.com/\n";
    let dry = run_import(&server, file, &["--dry-run", "--json"]);
    assert_eq!((dry.code, counts(&serde_json::from_str(&dry.stdout).unwrap())), (Some(1), [1, 0, 1]));

    let real = run_import(&server, file, &[]);
    assert_eq!(real.code, Some(1));
    assert_eq!(
        real.stdout.lines().collect::<Vec<_>>(),
        [
            r#"failed: line 3: destination "ftp://example.com/" must start with http:// or https:// (invalid_destination)"#,
            "1 link on the default domain",
            "table: 1 created, 0 unchanged, 1 failed",
        ]
    );
    assert_eq!(run_import(&server, &file.replace("ftp", "https"), &[]).code, Some(0));

    let refused = run_import(&server, "no links here", &[]);
    assert!(refused.code == Some(1) && refused.stderr.contains("header row"), "{}", refused.stderr);
}
