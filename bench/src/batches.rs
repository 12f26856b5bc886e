//! A back end that makes 100,000 links in batches, one after the other, under the default rate limit.

use std::time::Instant;

use linkstone_tests::Client;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{
    Options,
    links::{self, LINKS},
    machine::{self, BOTH_CORES},
    pgbench::Pgbench,
    report::{self, median, percentile},
};

const BATCH_LINKS: usize = 1000;
const TAGS: usize = 20;

pub struct Batches {
    pub ids: Vec<Uuid>,
    /// For each batch, from its request to the end of its answer.
    took_ms: Vec<f64>,
}

/// pgbench runs before and after each store, and the mean of the two counts.
pub fn run(options: &Options) {
    machine::pin_self(BOTH_CORES);
    let baseline = Pgbench::start();
    report::table(
        "Store | A batch of 1,000, ms: median | 95th percentile | Slowest | 100,000 links, s | Creates/s | Of pgbench",
    );
    for (name, deployment) in links::empty_stores() {
        let server = deployment.serve(&["--rate-limit", "100"]);
        let before = baseline.inserts_per_second(options.seconds);
        machine::wait_until_quiet();
        let began = Instant::now();
        let Batches { took_ms, .. } = create(&server.admin, LINKS);
        let seconds = began.elapsed().as_secs_f64();
        let inserts = before.midpoint(baseline.inserts_per_second(options.seconds));
        // The time between two batches is the client's.
        let rate = LINKS as f64 * 1e3 / took_ms.iter().sum::<f64>();
        let (p95, slowest) = (percentile(took_ms.clone(), 95), percentile(took_ms.clone(), 100));
        println!(
            "| {name} | {:.0} | {p95:.0} | {slowest:.0} | {seconds:.1} | {rate:.0} | {:.1} |",
            median(took_ms),
            rate / inserts
        );
    }
}

/// Each link has a generated alias, an idempotency key, an external id and one of [`TAGS`] tags.
pub fn create(owner: &Client, count: usize) -> Batches {
    let link = |n: usize| {
        let (key, tag) = (format!("sms-{n}"), format!("tag-{}", n % TAGS));
        json!({"destination": links::destination(n), "idempotency_key": key, "external_id": key, "tags": [tag]})
    };
    let mut batches = Batches { ids: Vec::new(), took_ms: Vec::new() };
    for start in (0..count).step_by(BATCH_LINKS) {
        let links = Value::from_iter((start..count.min(start + BATCH_LINKS)).map(link));
        let request = owner.request("POST", "/v1/links/batch").json(json!({"links": links}));
        let began = Instant::now();
        let answer = request.send();
        batches.took_ms.push(began.elapsed().as_secs_f64() * 1e3);
        for result in answer.expect(200).json()["results"].as_array().unwrap() {
            assert_eq!(result["status"], 201, "the run does not count: {result}");
            batches.ids.push(result["link"]["id"].as_str().unwrap().parse().unwrap());
        }
    }
    batches
}
