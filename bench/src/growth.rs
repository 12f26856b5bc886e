//! One embedded store, measured again at each size.

use std::{thread::sleep, time::Duration};

use chrono::Utc;
use linkstone_domain::click::Click;
use linkstone_event_store::click_log::{ClickBatch, ClickLog};
use linkstone_sql::{Db, Durability};
use linkstone_tests::{Deployment, Server, eventually_eq};
use uuid::Uuid;

use crate::{
    Options,
    audience::Audience,
    bulk, links,
    machine::{self, BOTH_CORES},
    report::{self, median},
    visits,
};

const IDLE_FOR: Duration = Duration::from_secs(10);
/// More than twice what the default cache holds.
const SWEPT_LINKS: usize = 2_000_000;
const HOURS: i64 = 364 * 24;
const CLICKS_PER_HOUR: i64 = 20;

pub fn run(options: &Options) {
    machine::pin_self(BOTH_CORES);
    let deployment = Deployment::embedded();
    let mut server = deployment.serve(&[]);
    sleep(Duration::from_secs(1));
    let cpu_before = machine::cpu_time(server.id());
    sleep(IDLE_FOR);
    let idle = (machine::cpu_time(server.id()) - cpu_before).div_duration_f64(IDLE_FOR);
    report::table("Idle and empty: CPU % | MB");
    println!("| {:.1} | {:.0} |", idle * 100.0, machine::memory_mb(server.id(), "VmRSS"));

    report::table(
        "Links | Ready ms | Cache MB | Peak MB | List ms | Search ms: common, rare, absent | Two words: common, rare, never together | A year's analytics ms | Disk bytes a link",
    );
    let mut stored = 0;
    for &size in &options.sizes {
        links::fill(&server, stored..size);
        bulk::wait_for_search_index(&deployment, size);
        let year = a_year_of_clicks(&deployment, &server, stored);
        stored = size;
        server.terminate();
        let bytes = links::bytes_on_disk(&deployment);

        let ready = report::milliseconds(|| server.restart());
        machine::wait_until_idle(server.id());
        visits::sweep(size, SWEPT_LINKS).send(server.address(), 6 * options.seconds);
        machine::wait_until_idle(server.id());
        let ask = |route: &str| {
            median((0..options.rounds).map(|_| report::milliseconds(|| server.admin.get(route).expect(200))))
        };
        let search = |text: &str| ask(&format!("/v1/links?q={text}"));
        println!(
            "| {size} | {ready:.0} | {:.0} | {:.0} | {:.1} | {:.1}, {:.1}, {:.1} | {:.1}, {:.1}, {:.1} | {:.1} | {} |",
            server.metric("linkstone_cache_bytes") / 1e6,
            machine::memory_mb(server.id(), "VmHWM"),
            ask("/v1/links"),
            search("webinar"),
            search(&links::alias(size / 3)),
            search("marmalade"),
            search("newsletter+webinar"),
            search(&format!("newsletter+{}", links::alias(size / 3))),
            search("webinar+podcast"),
            ask(&year),
            bytes / size as u64
        );
    }
}

/// Gives a link clicks in every hour of the past year, and returns the route that reports them by day.
fn a_year_of_clicks(deployment: &Deployment, server: &Server, n: usize) -> String {
    let (id, now) = (links::id(&server.admin, n), Utc::now());
    let link = id.parse().unwrap();
    let batch = |hours: &[i64]| {
        let mut batch = ClickBatch { producer: Uuid::new_v4(), ..ClickBatch::default() };
        let mut audience = Audience::new(hours[0] as u64);
        for hours_ago in hours {
            let click =
                Click { link, at_ms: now.timestamp_millis() - hours_ago * 3_600_000, ..Click::default() };
            (0..CLICKS_PER_HOUR).for_each(|_| audience.visit(&mut batch, click));
        }
        batch.encode()
    };
    let batches: Vec<_> = Vec::from_iter(1..=HOURS).chunks(24 * 7).map(batch).collect();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let db = Db::sqlite(&deployment.data_dir().join("clicks.db"), Durability::Full).await.unwrap();
        ClickLog::new(db.clone()).append(&batches, None).await.unwrap();
        db.close().await;
    });
    let route =
        format!("/v1/links/{id}/analytics?bucket=day&from={}", (now - chrono::Days::new(365)).date_naive());
    eventually_eq(|| server.admin.get(&route).json()["total"].as_i64(), Some(HOURS * CLICKS_PER_HOUR));
    route
}
