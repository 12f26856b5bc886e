//! A back end that makes 100,000 links in batches, one after the other under the default rate limit, and then flat out.

use std::time::Instant;

use linkstone_tests::{ADMIN_TOKEN, Client, Response, Server, at_once};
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
const CLIENTS: usize = 4;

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
        "Store | A batch of 1,000, ms: median | 95th percentile | Slowest | 100,000 links, s | Creates/s | Of pgbench \
         | From 4 clients | Of pgbench",
    );
    for ((name, deployment), (_, second)) in links::empty_stores().into_iter().zip(links::empty_stores()) {
        let server = deployment.serve(&["--rate-limit", "100"]);
        let before = baseline.inserts_per_second(options.seconds);
        machine::wait_until_quiet();
        let began = Instant::now();
        let Batches { took_ms, .. } = create(&server.admin, LINKS);
        let seconds = began.elapsed().as_secs_f64();
        let together = creates_per_second(&second.serve(&[]));
        let inserts = before.midpoint(baseline.inserts_per_second(options.seconds));
        // The time between two batches is the client's.
        let rate = LINKS as f64 * 1e3 / took_ms.iter().sum::<f64>();
        let (p95, slowest) = (percentile(took_ms.clone(), 95), percentile(took_ms.clone(), 100));
        println!(
            "| {name} | {:.0} | {p95:.0} | {slowest:.0} | {seconds:.1} | {rate:.0} | {:.1} | {together:.0} | {:.1} |",
            median(took_ms),
            rate / inserts,
            together / inserts
        );
    }
}

pub fn create(owner: &Client, count: usize) -> Batches {
    let mut batches = Batches { ids: Vec::new(), took_ms: Vec::new() };
    for body in bodies(count) {
        let began = Instant::now();
        let answer = send(owner, &body);
        batches.took_ms.push(began.elapsed().as_secs_f64() * 1e3);
        batches.ids.extend(ids(answer));
    }
    batches
}

/// Requests are made before and answers are read after, so that the clients take little of the cores.
fn creates_per_second(server: &Server) -> f64 {
    let bodies = Vec::from_iter(bodies(LINKS));
    machine::wait_until_quiet();
    let began = Instant::now();
    let answers = at_once(CLIENTS, |client| {
        let owner = server.visitor.with_token(ADMIN_TOKEN);
        Vec::from_iter(bodies.iter().skip(client).step_by(CLIENTS).map(|body| send(&owner, body)))
    });
    let seconds = began.elapsed().as_secs_f64();
    answers.into_iter().flatten().flat_map(ids).count() as f64 / seconds
}

/// Each link has a generated alias, an idempotency key, an external id and one of [`TAGS`] tags.
fn bodies(count: usize) -> impl Iterator<Item = String> {
    let link = |n: usize| {
        let (key, tag) = (format!("sms-{n}"), format!("tag-{}", n % TAGS));
        json!({"destination": links::destination(n), "idempotency_key": key, "external_id": key, "tags": [tag]})
    };
    (0..count).step_by(BATCH_LINKS).map(move |start| {
        json!({"links": Value::from_iter((start..count.min(start + BATCH_LINKS)).map(link))}).to_string()
    })
}

fn send(owner: &Client, body: &str) -> Response {
    owner.request("POST", "/v1/links/batch").body("application/json", body).send()
}

fn ids(answer: Response) -> Vec<Uuid> {
    let id = |result: &Value| {
        assert_eq!(result["status"], 201, "the run does not count: {result}");
        result["link"]["id"].as_str().unwrap().parse().unwrap()
    };
    answer.expect(200).json()["results"].as_array().unwrap().iter().map(id).collect()
}
