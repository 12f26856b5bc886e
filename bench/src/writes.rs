//! Creates, and what heavy writing does to redirects.

use std::{
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    thread::{self, sleep},
    time::{Duration, Instant},
};

use linkstone_tests::{ADMIN_TOKEN, Deployment, Postgres, Server};
use serde_json::json;
use uuid::Uuid;

use crate::{
    Options,
    links::{self, LINKS},
    machine::{self, BOTH_CORES},
    pgbench::Pgbench,
    redirects,
    report::{self, median},
    visits::{self, Pattern},
    wrk::{CONNECTIONS, Requests, Run},
};

/// More than any run can send, so that no key is used twice.
const CREATES_PREPARED_PER_SECOND: u64 = 40_000;
const PEAK_CREATES_PER_SECOND: u32 = 1160;
const PACED_CLIENTS: u32 = 58;

/// Everything shares both cores. Linkstone runs all its roles, so the projector is paid for too. pgbench, the empty
/// stores and the full ones all take their turn in each round, so that both ratios compare like moments.
pub fn creates(options: &Options) {
    machine::pin_self(BOTH_CORES);
    let baseline = Pgbench::start();
    let on_postgres = || Deployment::on(Some(Postgres::start_durable()), None);
    let stores = [
        ("SQLite", 0, Deployment::embedded()),
        ("SQLite", options.links, Deployment::embedded()),
        ("PostgreSQL", 0, on_postgres()),
        ("PostgreSQL", options.links, on_postgres()),
    ];
    let servers = stores.each_ref().map(|(_, links_before, deployment)| {
        let server = deployment.serve(&[]);
        links::import_with_generated_aliases(&server, *links_before);
        server
    });

    let round = |_| {
        (
            baseline.inserts_per_second(options.seconds),
            servers.each_ref().map(|server| create_flat_out(server, options.seconds)),
        )
    };
    let rounds: Vec<(f64, [Run; 4])> = (0..options.rounds).map(round).collect();
    let inserts = median(rounds.iter().map(|round| round.0));
    let of = |n: usize, figure: fn(Run) -> f64| median(rounds.iter().map(|round| figure(round.1[n])));
    report::table(
        "Store | Links before | Creates/s | pgbench/s | Of pgbench | Of the empty store | p50 ms | p99 ms",
    );
    for (n, (name, links_before, _)) in stores.iter().enumerate() {
        let empty = stores.iter().position(|store| (store.0, store.1) == (*name, 0)).unwrap();
        let (rate, p50, p99) =
            (of(n, |run| run.per_second), of(n, |run| run.p50_ms), of(n, |run| run.p99_ms));
        println!(
            "| {name} | {links_before} | {rate:.0} | {inserts:.0} | {:.2} | {:.2} | {p50:.1} | {p99:.1} |",
            rate / inserts,
            rate / of(empty, |run| run.per_second)
        );
    }
}

/// One embedded server, flat out with redirects on both cores, while each kind of work goes on beside.
pub fn busy(options: &Options) {
    machine::pin_self(BOTH_CORES);
    let deployment = Deployment::embedded();
    drop(redirects::loaded(&deployment));
    let (server, requests) =
        (redirects::pinned(&deployment, &[], BOTH_CORES), visits::requests(LINKS, Pattern::Zipf));
    let (created, imported) = (AtomicU64::new(0), AtomicU64::new(LINKS as u64));

    let rebuild = |stop: &AtomicBool| {
        while !stop.load(Relaxed) {
            deployment.linkstone(&["projection", "rebuild", "links"]).measure();
        }
    };
    let import = |stop: &AtomicBool| {
        while !stop.load(Relaxed) {
            let first = imported.fetch_add(LINKS as u64, Relaxed) as usize;
            links::import(&server, first..first + LINKS);
        }
    };
    let create = |stop: &AtomicBool| create_at_peak_rate(&server, &created, stop);

    type Work<'a> = &'a (dyn Fn(&AtomicBool) + Sync);
    let cases: [(&str, &[Work]); 4] = [
        ("A rebuild", &[&rebuild]),
        ("Creates", &[&create]),
        ("An import", &[&import]),
        ("All three", &[&rebuild, &import, &create]),
    ];
    report::table("Meanwhile | Redirects/s | p50 ms | p99 ms | Creates/s");
    for (name, works) in cases {
        let (stop, began) = (AtomicBool::new(false), Instant::now());
        let (run, creates_per_second) = thread::scope(|scope| {
            works.iter().for_each(|work| _ = scope.spawn(|| work(&stop)));
            let run = requests.send(server.address(), 2 * options.seconds);
            stop.store(true, Relaxed);
            (run, created.load(Relaxed) as f64 / began.elapsed().as_secs_f64())
        });
        println!(
            "| {name} | {:.0} | {:.2} | {:.2} | {creates_per_second:.0} |",
            run.per_second, run.p50_ms, run.p99_ms
        );
        created.store(0, Relaxed);
        machine::wait_until_idle(server.id());
    }
}

fn create_flat_out(server: &Server, seconds: u64) -> Run {
    let creates = Creates::prepare(seconds);
    machine::wait_until_quiet();
    creates.send(server)
}

/// The requests of one run, each under a key of its own.
pub struct Creates {
    requests: Requests,
    seconds: u64,
}

impl Creates {
    pub fn prepare(seconds: u64) -> Self {
        let requests = Requests::new((0..(CREATES_PREPARED_PER_SECOND * seconds) as usize).map(|n| {
            let body = format!(r#"{{"destination": "{}"}}"#, links::destination(n));
            format!(
                "POST /v1/links HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\nIdempotency-Key: {}\r\n\
                 Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
                Uuid::new_v4(),
                body.len()
            )
        }));
        Self { requests, seconds }
    }

    pub fn send(self, server: &Server) -> Run {
        let run = self.requests.send(server.address(), self.seconds);
        assert!(
            run.answers + CONNECTIONS < CREATES_PREPARED_PER_SECOND * self.seconds,
            "some creates were replays"
        );
        run
    }
}

fn create_at_peak_rate(server: &Server, created: &AtomicU64, stop: &AtomicBool) {
    let (began, gap) = (Instant::now(), Duration::from_secs(1) / PEAK_CREATES_PER_SECOND);
    linkstone_tests::at_once(PACED_CLIENTS as usize, |client| {
        let admin = server.visitor.with_token(ADMIN_TOKEN);
        for turn in (client as u32..).step_by(PACED_CLIENTS as usize).take_while(|_| !stop.load(Relaxed)) {
            sleep((began + gap * turn).saturating_duration_since(Instant::now()));
            let body = json!({ "destination": links::destination(turn as usize) });
            admin.create_under_key(&Uuid::new_v4().to_string(), body).expect(201);
            created.fetch_add(1, Relaxed);
        }
    });
}
