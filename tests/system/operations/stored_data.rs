//! Stores and archives of each released format, as `scripts/make-stored-data` left them, must open whole for ever.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    path::{Path, PathBuf},
};

use linkstone_tests::{Deployment, Server, eventually, eventually_eq, program, repository, run, scratch_dir};
use serde_json::{Value, json};

use super::{rebuild, verify};
use crate::dashboard::{FORM, Session};

macro_rules! for_each_set {
    ($($name:ident: $set:literal),+) => {$(
        mod $name {
            use super::*;

            linkstone_tests::on_both_deployments!(the_archive_restores_whole);

            fn the_archive_restores_whole(deployment: &Deployment) {
                deployment.restore(stored($set, "backup.zst").to_str().unwrap());
                assert_whole($set, deployment);
            }

            #[test]
            #[ignore = "needs tar"]
            fn the_sqlite_files_open_whole() {
                assert_whole($set, &unpack_sqlite_files($set));
            }

            #[test]
            #[ignore = "needs PostgreSQL and Redis"]
            fn the_postgres_dump_opens_whole() {
                assert_whole($set, &load_postgres_dump($set));
            }
        }
    )+};
}

// Format 2 has two sets: one from the commit that introduced it, and one from its release.
for_each_set!(v1: "v1", v2: "v2", v2_as_released: "4ade08a");

/// Earlier releases stored a key as it was sent, and left it so when its link was erased.
#[test]
fn a_retry_under_a_key_of_an_earlier_release_makes_no_second_link() {
    let deployment = Deployment::embedded();
    let body = json!({"destination": "https://example.com/"});
    let mut server = deployment.serve(&[]);
    let id = server.admin.create_under_key("for-mia", body.clone()).expect(201).json()["id"].take();
    server.admin.post(&format!("/v1/links/{}/erase", id.as_str().unwrap()), json!({})).expect(200);
    eventually_eq(|| deployment.sql("links.db", "SELECT progress FROM erasures"), "2");
    server.terminate();
    deployment.sql("links.db", "UPDATE idempotency_records SET key = 'for-mia'");

    server.restart();

    assert_eq!(server.admin.create_under_key("for-mia", body).expect(200).json()["id"], id);
    assert!(!deployment.sql("links.db", "SELECT key FROM idempotency_records").contains("mia"));
}

#[test]
#[ignore = "needs tar"]
fn an_upgraded_store_gives_no_host_or_path_away_by_a_detour() {
    let deployment = unpack_sqlite_files("v1");
    deployment.serve(&[]).terminate();
    let refusal = deployment.linkstone(&["serve", "--base-url", "https://s.example/old"]).try_spawn().err();
    assert!(refusal.unwrap().contains("would take URLs from a link"));

    deployment.linkstone(&["domain", "set", "default", "--also", ""]).run();
    assert!(deployment.linkstone(&["domain", "add", "old.example"]).fails_with(1).contains("--unused"));
}

/// An import of its result would open any protected link that it let through.
#[test]
#[ignore = "needs tar"]
fn the_manuals_rescue_query_finds_only_plain_links() {
    let manual = fs::read_to_string(repository().join("docs/operations.md")).unwrap();
    let query = manual.split("projection.db \"").nth(1).unwrap().split('"').next().unwrap();
    let deployment = unpack_sqlite_files("4ade08a");
    rebuild(&deployment, "links");
    let aliases = deployment
        .sql("projection.db", &format!("SELECT group_concat(alias, ' ') FROM ({query} ORDER BY seq)"));
    assert_eq!(aliases, "plain Plain old/one.html");
}

fn unpack_sqlite_files(set: &str) -> Deployment {
    let deployment = Deployment::embedded();
    fs::create_dir(deployment.data_dir()).unwrap();
    run(program("tar").arg("-xzf").arg(stored(set, "sqlite.tar.gz")).arg("-C").arg(deployment.data_dir()));
    deployment
}

fn load_postgres_dump(set: &str) -> Deployment {
    let (deployment, dir) = (Deployment::cluster(), scratch_dir());
    let dump = dir.path().join("dump.sql");
    fs::write(&dump, run(program("gzip").arg("-dc").arg(stored(set, "postgres.sql.gz")))).unwrap();
    run(deployment.postgres().psql().args(["--command", "SET ROLE linkstone", "--file"]).arg(dump));
    deployment
}

/// The server gives the answers that were recorded, from the stored read models and from rebuilt ones.
fn assert_whole(set: &str, deployment: &Deployment) {
    let (report, (links, raw_clicks)) = (verify(deployment), if set == "v1" { (7, 6) } else { (12, 7) });
    assert_eq!(
        (&report["links"], &report["links_pending"], &report["raw_clicks"]),
        (&json!(links), &json!(0), &json!(raw_clicks))
    );
    // Before a server runs, which drops the records that have grown old.
    assert_no_record_is_lost(set, deployment);

    let server = deployment.serve(&["--base-url", "https://s.example"]);
    let admin = server.visitor.with_token("admin-token-of-the-stored-data");
    let answers = fs::read_to_string(stored(set, "answers.tsv")).unwrap();
    let check_answers = || {
        for (route, recorded) in answers.lines().map(|line| line.split_once('\t').unwrap()) {
            let (answer, recorded) =
                (admin.get(route).expect(200).json(), serde_json::from_str(recorded).unwrap());
            assert!(
                includes(&answer, &recorded),
                "{route} answers {answer:#}, and once answered {recorded:#}"
            );
        }
    };
    check_answers();
    // The projector replaces a table of an earlier layout by itself.
    eventually_eq(|| deployment.sql("projection.db", "SELECT layout FROM links_layout"), "4");
    check_answers();
    eventually("no other rebuild runs", || {
        deployment.linkstone(&["projection", "rebuild", "links"]).output().code == Some(0)
    });
    rebuild(deployment, "clicks");
    check_answers();
    for (alias, status) in
        [("plain", 302), ("RICH", 301), ("disabled", 404), ("expired", 404), ("lapsed", 404)]
    {
        server.visitor.visit(alias).expect(status);
    }
    // Those releases answered on any host, and a link may have been published on one.
    server.visitor.visit_request("plain").header("Host", "never-added.example").send().expect(302);
    server.visitor.visit_request("Plain").header("Host", "go.example").send().expect(302);
    if set != "v1" {
        assert_properties_and_people_work(&server);
    }
    admin.link("new");
}

/// A new backup has every row of the stored one.
fn assert_no_record_is_lost(set: &str, deployment: &Deployment) {
    let dir = scratch_dir();
    let archive = dir.path().join("backup.zst");
    deployment.linkstone(&["backup", archive.to_str().unwrap()]).run();
    let (then, now) = (rows(&stored(set, "backup.zst")), rows(&archive));
    assert_eq!(Vec::from_iter(then.difference(&now)), [""; 0]);
}

fn rows(archive: &Path) -> BTreeSet<String> {
    let body = String::from_utf8(zstd::decode_all(File::open(archive).unwrap()).unwrap()).unwrap();
    body.lines().filter(|line| line.starts_with('[')).map(str::to_owned).collect()
}

fn assert_properties_and_people_work(server: &Server) {
    let visit = |path| server.visitor.visit_request(path);
    let password = server.visitor.request("POST", "/locked").body(FORM, "password=open+sesame");
    for (request, status, location) in [
        (visit("edited/a"), 302, Some("https://example.com/new/a")),
        (visit("edited").header("Accept-Language", "de-AT"), 302, Some("https://example.com/neu")),
        (visit("locked"), 200, None),
        (password, 303, Some("https://example.com/locked")),
        (visit("limited"), 200, None),
        (server.visitor.form_request("limited", ""), 303, Some("https://example.com/limited")),
        (visit("limited"), 404, None),
        (visit("erased"), 404, None),
        (visit("blocked"), 404, None),
        (visit("unknown").header("Host", "go.example"), 302, Some("https://example.org/lost")),
    ] {
        assert_eq!(request.send().expect(status).header("location"), location);
    }
    assert!(Session::of_person(server, "mia@example.com").page("").contains("edited"));
}

/// Later releases may add fields.
fn includes(answer: &Value, recorded: &Value) -> bool {
    match (answer, recorded) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().all(|(name, field)| name == "fresh_as_of" || includes(&answer[name], field))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| includes(now, then))
        }
        _ => answer == recorded,
    }
}

fn stored(set: &str, name: &str) -> PathBuf {
    repository().join(format!("tests/stored-data/{set}/{name}"))
}
