//! Base copies, pruning, and a server with nothing to do.

use std::{thread::sleep, time::Duration};

use linkstone_tests::{Deployment, Vault, eventually};
use serde_json::json;

use super::{await_whole, plain_text};

#[test]
#[ignore = "needs age and zstd"]
fn an_erased_text_leaves_the_backup_with_the_retention_even_if_nothing_else_happens() {
    let (vault, deployment) = (Vault::directory(), Deployment::embedded());
    let server = vault.serve(&deployment, &["--backup-retention", "3s"]);
    server.admin.link("kept");
    let link = server.admin.link_with("invoice", json!({"title": "Mrs Example"}));
    assert!(plain_text(&vault).contains("Mrs Example"));
    server.admin.enforce(&link, "erase");

    eventually("the text is gone", || {
        sleep(Duration::from_millis(500));
        !plain_text(&vault).contains("Mrs Example")
    });
    server.terminate();
    vault.linkstone(&deployment, &["verify-backup"]).run();
    assert_eq!(vault.restore(&Deployment::embedded()).json()["links"], 2);
}

#[test]
fn an_idle_server_makes_no_requests() {
    let (vault, deployment) = (Vault::directory(), Deployment::embedded());
    let server = vault.serve(&deployment, &[]);
    server.admin.link("only");
    await_whole(&server);
    eventually("four seconds pass without a request", || {
        let before = server.metric("linkstone_backup_requests_total");
        sleep(Duration::from_secs(4));
        before > 0.0 && server.metric("linkstone_backup_requests_total") == before
    });
}
