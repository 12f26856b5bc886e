//! Clicks wait on disk while the click log refuses them.

use std::{fs, path::PathBuf};

use linkstone_tests::{Deployment, Server, eventually, eventually_eq, on_both_deployments};

use super::{fresh_report, visit};

on_both_deployments!(
    the_spool_is_sent_when_the_log_is_back,
    the_next_run_sends_what_is_whole_of_a_dead_runs_spool
);

fn take_log_away(deployment: &Deployment) {
    deployment.sql("clicks.db", "ALTER TABLE click_batches RENAME TO away");
}

fn bring_log_back(deployment: &Deployment) {
    deployment.sql("clicks.db", "ALTER TABLE away RENAME TO click_batches");
}

fn spool_files(deployment: &Deployment, server: &Server) -> Vec<PathBuf> {
    let data_dir = if deployment.is_embedded() { deployment.data_dir() } else { server.default_data_dir() };
    let files = fs::read_dir(data_dir.join("spool")).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "spool")).collect()
}

fn spooled_bytes(deployment: &Deployment, server: &Server) -> usize {
    spool_files(deployment, server).iter().map(|path| fs::read(path).map_or(0, |bytes| bytes.len())).sum()
}

fn the_spool_is_sent_when_the_log_is_back(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let link = server.admin.link("promo");
    take_log_away(deployment);
    visit(&server.visitor, &link, 100);
    eventually("clicks are spooled", || spooled_bytes(deployment, &server) > 0);

    bring_log_back(deployment);
    assert_eq!(fresh_report(&server.admin, &link)["total"], 100);
    assert_eq!(spooled_bytes(deployment, &server), 0);
}

fn the_next_run_sends_what_is_whole_of_a_dead_runs_spool(deployment: &Deployment) {
    let mut server = deployment.serve(&[]);
    let link = server.admin.link("promo");
    fresh_report(&server.admin, &link);
    take_log_away(deployment);
    for _ in 0..4 {
        let before = spooled_bytes(deployment, &server);
        visit(&server.visitor, &link, 1);
        eventually("the click is spooled", || spooled_bytes(deployment, &server) > before);
    }
    server.kill();

    // Four frames of one size. The second is altered and the last is cut.
    let [file] = &spool_files(deployment, &server)[..] else { panic!("expected one spool file") };
    let mut bytes = fs::read(file).unwrap();
    let middle_of_second = bytes.len() * 3 / 8;
    bytes[middle_of_second] ^= 1;
    fs::write(file, &bytes[..bytes.len() - 5]).unwrap();
    bring_log_back(deployment);
    server.restart();

    assert_eq!(fresh_report(&server.admin, &link)["total"], 2);
    eventually_eq(|| deployment.sql("clicks.db", "SELECT sum(dropped) FROM click_producers"), "2");
    assert!(spool_files(deployment, &server).is_empty());
}
