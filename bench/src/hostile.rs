//! Traffic that is meant to hurt: a million aliases that do not exist, and a million user agents and referrers.

use std::thread;

use linkstone_tests::{Deployment, Server};

use crate::{
    Options,
    links::{self, LINKS},
    machine::{self, LOAD_CORE, SERVER_CORE},
    redirects, report,
    visits::{self, Pattern},
    wrk::Requests,
};

const DISTINCT: usize = 1_000_000;

/// Each kind shares one core of an embedded server with real visitors.
pub fn run(options: &Options) {
    machine::pin_self(LOAD_CORE);
    let deployment = Deployment::embedded();
    drop(redirects::loaded(&deployment));
    let scan = |n| format!("GET /{} HTTP/1.1\r\nHost: localhost\r\n\r\n", links::alias(LINKS + n));
    let strangers = |n| {
        format!(
            "GET /{} HTTP/1.1\r\nHost: localhost\r\nUser-Agent: Mozilla/5.0 (Linux; Android 10; M{n}) Mobile\r\n\
             Referer: https://h{n}.example/\r\n\r\n",
            links::alias(n % 100)
        )
    };
    let visitors = visits::requests(LINKS, Pattern::Zipf);
    report::table(
        "Traffic | Its requests | Store reads | 503s | Visitors' redirects/s | Their p99 ms | Peak MB | Dropped clicks",
    );
    let cases: [(&str, &dyn Fn(usize) -> String); 2] =
        [("Unknown aliases", &scan), ("Distinct user agents and referrers", &strangers)];
    for (name, request) in cases {
        let (hostile, server) =
            (Requests::new((0..DISTINCT).map(request)), redirects::pinned(&deployment, &[], SERVER_CORE));
        beside_visitors(name, &server, &hostile, &visitors, 14 * options.seconds);
        server.terminate();
    }
}

fn beside_visitors(name: &str, server: &Server, hostile: &Requests, visitors: &Requests, seconds: u64) {
    let address = server.address();
    let (hostile, visitors) = thread::scope(|scope| {
        let hostile = scope.spawn(|| hostile.send_unwelcome(address, seconds));
        let visitors = visitors.send(address, seconds);
        (hostile.join().unwrap(), visitors)
    });
    assert!(
        hostile.answers >= DISTINCT as u64,
        "only {} requests were sent; raise --seconds",
        hostile.answers
    );
    machine::wait_until_idle(server.id());
    println!(
        "| {name} | {} | {} | {} | {:.0} | {:.1} | {:.0} | {} |",
        hostile.answers,
        server.metric("linkstone_store_read_seconds_count"),
        server.metric("linkstone_redirects_total{outcome=\"unavailable\"}"),
        visitors.per_second,
        visitors.p99_ms,
        machine::memory_mb(server.id(), "VmHWM"),
        server.metric("linkstone_clicks_dropped_total"),
    );
}
