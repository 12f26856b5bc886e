//! Stores that a process must leave alone.

use std::fs;

use linkstone_tests::{Deployment, on_both_deployments, program, run};

on_both_deployments!(a_store_from_a_newer_release_is_refused_untouched);

const SERVE: [&str; 3] = ["serve", "--listen", "127.0.0.1:0"];

fn a_store_from_a_newer_release_is_refused_untouched(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    server.admin.link("promo");
    server.terminate();
    deployment.sql("links.db", "UPDATE schema_versions SET version = version + 1");

    let before = contents(deployment);
    for command in [SERVE.as_slice(), &["token", "create", "--owner", "alice"]] {
        let refusal = deployment.linkstone(command).fails_with(1);
        assert!(refusal.contains("newer"), "{refusal}");
    }
    assert!(contents(deployment) == before, "the store has changed");
}

fn contents(deployment: &Deployment) -> Vec<u8> {
    if deployment.is_embedded() {
        return fs::read(deployment.data_dir().join("links.db")).unwrap();
    }
    let dump = run(program("pg_dump").arg(deployment.postgres().url()));
    // Newer releases of `pg_dump` put a random key into lines that start with a backslash.
    dump.lines().filter(|line| !line.starts_with('\\')).flat_map(str::bytes).collect()
}

#[test]
fn a_second_server_on_one_data_directory_is_refused() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link = server.admin.link("promo");
    let nodes = crate::fleet::node_ids(&deployment);

    let refusal = deployment.linkstone(&SERVE).fails_with(1);
    assert!(refusal.contains(deployment.data_dir().to_str().unwrap()), "{refusal}");
    assert_eq!(crate::fleet::node_ids(&deployment), nodes);
    server.visitor.visit("promo").expect_redirect(&link);
}

#[test]
fn a_file_that_is_no_database_is_named_and_kept() {
    let deployment = Deployment::embedded();
    let (file, text) = (deployment.data_dir().join("links.db"), "Not a database. ".repeat(1000));
    fs::create_dir(deployment.data_dir()).unwrap();
    fs::write(&file, &text).unwrap();

    let refusal = deployment.linkstone(&SERVE).fails_with(1);
    assert!(refusal.contains("links.db"), "{refusal}");
    assert_eq!(fs::read_to_string(file).unwrap(), text);
}
