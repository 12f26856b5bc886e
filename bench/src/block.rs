//! Blocking a host that many links lead to.

use std::{
    fs,
    thread::sleep,
    time::{Duration, Instant},
};

use linkstone_tests::scratch_dir;
use serde_json::json;

use crate::{
    Options, bulk, links,
    machine::{self, BOTH_CORES},
    report::{self, milliseconds},
};

const BLOCKED_LINKS: usize = 100_000;

/// The store has as many innocent links again. Each blocked link is on a subdomain of its own.
pub fn run(options: &Options) {
    machine::pin_self(BOTH_CORES);
    let (dir, count) = (scratch_dir(), options.links.min(BLOCKED_LINKS));
    let file = dir.path().join("bad.csv");
    let rows = (count..2 * count).map(|n| format!("{},https://{n}.bad.example/login\n", links::alias(n)));
    fs::write(&file, format!("alias,destination\n{}", String::from_iter(rows))).unwrap();
    report::table("Store | Links taken down | Until all are in force, s | Slowest create meanwhile, ms");
    for (name, deployment) in links::empty_stores() {
        let server = deployment.serve(&[]);
        links::fill(&server, 0..count);
        links::import_command(&server, &file).measure();
        bulk::wait_for_search_index(&deployment, 2 * count);
        machine::wait_until_quiet();

        let (began, mut slowest_ms) = (Instant::now(), 0.0_f64);
        let mut block = server.admin.post("/v1/blocks", json!({"host": "bad.example"})).expect(201).json();
        while block["remaining"] != 0 {
            let create = || server.admin.create(json!({"destination": "https://example.com/"}));
            slowest_ms = slowest_ms.max(milliseconds(create));
            sleep(Duration::from_millis(50));
            block = server.admin.get("/v1/blocks").json()["blocks"][0].take();
        }
        let seconds = began.elapsed().as_secs_f64();
        assert!(
            block["taken_down"] == count && block["enforced_by"].is_null(),
            "the run does not count: {block}"
        );
        for n in (0..2 * count).step_by(97) {
            server.visitor.visit(&links::alias(n)).expect(if n < count { 302 } else { 404 });
        }
        println!("| {name} | {count} | {seconds:.1} | {slowest_ms:.0} |");
    }
}
