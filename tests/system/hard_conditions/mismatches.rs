//! Files and databases that do not belong together are refused, and left as they are.

use std::{collections::BTreeMap, fs, path::Path};

use linkstone_tests::{Deployment, Linkstone, Postgres, eventually_eq, scratch_dir};

/// A stopped store with a link that has been projected and clicked.
fn with_a_link(deployment: Deployment, alias: &str) -> Deployment {
    let server = deployment.serve(&[]);
    let link = server.admin.link(alias);
    server.visitor.visit(alias).expect_redirect(&link);
    eventually_eq(|| (server.admin.list("limit=1"), server.admin.clicks(&link)), (vec![alias.to_owned()], 1));
    server.terminate();
    deployment
}

fn databases(dir: &Path) -> BTreeMap<String, Vec<u8>> {
    let names = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names
        .filter(|name| name.ends_with(".db"))
        .map(|name| (name.clone(), fs::read(dir.join(name)).unwrap()))
        .collect()
}

#[track_caller]
fn assert_refused(deployment: &Deployment, words: &[&str]) {
    let before = databases(&deployment.data_dir());
    for command in [["serve"].as_slice(), &["projection", "rebuild", "links"]] {
        let refusal = deployment.linkstone(command).fails_with(1);
        assert!(words.iter().all(|word| refusal.contains(word)), "{refusal}");
    }
    assert!(databases(&deployment.data_dir()) == before, "the files have changed");
}

#[test]
fn a_missing_empty_older_or_foreign_log_is_refused() {
    let deployment = with_a_link(Deployment::embedded(), "first");
    let log = deployment.data_dir().join("links.db");
    let older = fs::read(&log).unwrap();
    let deployment = with_a_link(deployment, "second");
    let (own, other) = (fs::read(&log).unwrap(), with_a_link(Deployment::embedded(), "other"));

    fs::remove_file(&log).unwrap();
    assert_refused(&deployment, &["links.db", "missing", "projection.db", "linkstone restore"]);
    for (contents, cause) in [
        (Vec::new(), "empty"),
        (older, "older copy"),
        (fs::read(other.data_dir().join("links.db")).unwrap(), "another store"),
    ] {
        fs::write(&log, contents).unwrap();
        assert_refused(&deployment, &["links.db", cause]);
    }

    fs::write(&log, own).unwrap();
    assert_eq!(deployment.serve(&[]).admin.list(""), ["second", "first"]);
}

#[test]
fn another_stores_file_is_refused() {
    let [deployment, other] = ["promo", "other"].map(|alias| with_a_link(Deployment::embedded(), alias));
    for name in ["projection.db", "clicks.db", "analytics.db"] {
        let file = deployment.data_dir().join(name);
        let own = fs::read(&file).unwrap();
        fs::copy(other.data_dir().join(name), &file).unwrap();
        assert_refused(&deployment, &[name, "another store"]);
        fs::write(file, own).unwrap();
    }
}

#[test]
fn a_lost_click_log_is_refused_until_it_is_given_up_and_costs_no_counts() {
    let deployment = with_a_link(Deployment::embedded(), "promo");
    fs::remove_file(deployment.data_dir().join("clicks.db")).unwrap();
    assert_refused(&deployment, &["clicks.db", "--new-click-log"]);

    deployment.serve(&["--new-click-log"]).terminate();
    deployment.linkstone(&["projection", "rebuild", "clicks"]).run();
    assert_eq!(deployment.serve(&[]).admin.get("/v1/links").json()["links"][0]["clicks"], 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_without_its_events_is_refused() {
    let deployment = with_a_link(Deployment::on(Some(Postgres::start()), None), "promo");
    let postgres = deployment.postgres();
    for damage in ["ALTER TABLE events DISABLE TRIGGER ALL; TRUNCATE events", "DROP TABLE events"] {
        postgres.sql(damage);
        let refusal = deployment.linkstone(&["serve"]).fails_with(1);
        assert!(refusal.contains("Nothing was changed"), "{refusal}");
        assert_eq!(postgres.sql("SELECT alias FROM links"), "promo");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_forgotten_or_wrong_database_flag_is_refused() {
    let (deployment, clicks, dir) =
        (Deployment::on(Some(Postgres::start()), None), Postgres::start(), scratch_dir());
    let dir = dir.path().to_str().unwrap();
    deployment.serve(&["--analytics-url", &clicks.url(), "--data-dir", dir]).terminate();

    for command in [["serve"].as_slice(), &["backup", "archive.zst"]] {
        let refusal = deployment.linkstone(command).fails_with(1);
        assert!(refusal.contains("--analytics-url"), "{refusal}");
    }
    deployment.token("alice", "write");
    let refusal = Linkstone::new(&["serve", "--data-dir", dir]).fails_with(1);
    assert!(refusal.contains("--database-url is not set"), "{refusal}");

    let other = Deployment::on(Some(Postgres::start()), None);
    other.serve(&[]).terminate();
    let refusal = other.linkstone(&["serve", "--analytics-url", &clicks.url()]).fails_with(1);
    assert!(refusal.contains("another store"), "{refusal}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_mark_that_cannot_be_written_is_named() {
    let (deployment, dir) = (Deployment::on(Some(Postgres::start()), None), scratch_dir());
    let mark = dir.path().join("store-is-in-postgresql");
    std::fs::create_dir(&mark).unwrap();
    let refusal = deployment.linkstone(&["serve", "--data-dir", dir.path().to_str().unwrap()]).fails_with(1);
    assert!(refusal.contains(mark.to_str().unwrap()), "{refusal}");
}
