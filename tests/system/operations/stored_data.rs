//! Stores and archives of format version 1, as `scripts/make-stored-data` left them, must open whole for ever.

use std::{fs, path::PathBuf};

use linkstone_tests::{
    Deployment, eventually, eventually_eq, on_both_deployments, program, repository, run, scratch_dir,
};
use serde_json::{Value, json};

use super::{rebuild, verify};

on_both_deployments!(the_archive_restores_whole);

fn the_archive_restores_whole(deployment: &Deployment) {
    deployment.linkstone(&["restore", stored("backup.zst").to_str().unwrap()]).run();
    assert_whole(deployment);
}

#[test]
#[ignore = "needs tar"]
fn the_sqlite_files_open_whole() {
    let deployment = Deployment::embedded();
    fs::create_dir(deployment.data_dir()).unwrap();
    run(program("tar").arg("-xzf").arg(stored("sqlite.tar.gz")).arg("-C").arg(deployment.data_dir()));
    assert_whole(&deployment);
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn the_postgres_dump_opens_whole() {
    let (deployment, dir) = (Deployment::cluster(), scratch_dir());
    let dump = dir.path().join("dump.sql");
    fs::write(&dump, run(program("gzip").arg("-dc").arg(stored("postgres.sql.gz")))).unwrap();
    run(deployment.postgres().psql().args(["--command", "SET ROLE linkstone", "--file"]).arg(dump));
    assert_whole(&deployment);
}

/// The server gives the answers that were recorded, from the stored read models and from rebuilt ones.
fn assert_whole(deployment: &Deployment) {
    let report = verify(deployment);
    assert_eq!(
        (&report["links"], &report["links_pending"], &report["raw_clicks"]),
        (&json!(7), &json!(0), &json!(6))
    );
    let tokens = deployment.linkstone(&["token", "list"]).json();
    assert_eq!(tokens.as_array().unwrap().iter().filter(|token| token["owner"] == "alice").count(), 1);
    assert_eq!(deployment.sql("links.db", "SELECT key FROM idempotency_records"), "once");

    let server = deployment.serve(&["--base-url", "https://s.example"]);
    let admin = server.visitor.with_token("admin-token-of-the-stored-data");
    let answers = fs::read_to_string(stored("answers.tsv")).unwrap();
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
    // The projector replaces a table of the first layout by itself.
    eventually_eq(|| deployment.sql("projection.db", "SELECT layout FROM links_layout"), "2");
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
    server.visitor.visit_request("Plain").header("Host", "go.example").send().expect(302);
    admin.link("new");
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

fn stored(name: &str) -> PathBuf {
    repository().join("tests/stored-data/v1").join(name)
}
