//! Reports over 30 days: a large owner's beside DuckDB, and a small owner's and single links' in that store.

use std::{thread::sleep, time::Duration};

use chrono::{Days, Utc};
use linkstone_tests::{Client, Deployment, Postgres};
use rand::RngExt;
use uuid::Uuid;

use crate::{
    Options,
    audience::{self, Clicks, DAYS},
    batches,
    duckdb::DuckDb,
    links::LINKS,
    machine::{self, BOTH_CORES},
    report::{self, median, milliseconds},
};

const SMALL_OWNER_LINKS: usize = 100;
const SMALL_OWNER_CLICKS: usize = 10_000;
const QUIET_LINK_CLICKS: usize = 1000;
const FILTER: [(&str, &str); 2] = [("device", "mobile"), ("source", "newsletter")];

pub fn run(options: &Options) {
    machine::pin_self(BOTH_CORES);
    report::table(
        "Store | Spread | Clicks | Report ms | DuckDB ms | Filtered | DuckDB | Bytes a click | DuckDB | Peak MB \
         | A small owner's: alone | Beside them | A link with 1,000 clicks | With as many as all",
    );
    for (store, is_zipf) in [("SQLite", false), ("SQLite", true), ("PostgreSQL", false), ("PostgreSQL", true)]
    {
        if options.only.as_ref().is_none_or(|only| store.eq_ignore_ascii_case(only)) {
            measure(options, store, is_zipf);
        }
    }
}

fn measure(options: &Options, store: &str, is_zipf: bool) {
    let postgres = (store != "SQLite").then(Postgres::start_durable);
    let database_url = postgres.as_ref().map(Postgres::url);
    let deployment = Deployment::on(postgres, None);
    let server = deployment.serve(&[]);
    let range = format!("bucket=day&from={}", (Utc::now() - Days::new(DAYS)).date_naive());
    let all_links = format!("/v1/analytics?{range}");
    let owner_with = |name: &str, link_count: usize| {
        let owner =
            server.visitor.with_token(&deployment.linkstone(&["token", "create", "--owner", name]).run());
        let links = batches::create(&owner, link_count).ids;
        (owner, links)
    };
    let add = |owner: &Client, clicks: Clicks| {
        let expected = owner.get(&all_links).json()["total"].as_u64().unwrap() + clicks.count as u64;
        clicks.append(&deployment, database_url.as_deref());
        let is_counted = || {
            sleep(Duration::from_secs(1));
            deployment.sql("analytics.db", "SELECT coalesce(sum(clicks), 0) FROM click_totals")
                == deployment.sql("clicks.db", "SELECT sum(clicks) FROM click_batches")
        };
        machine::wait_until_idle(server.id());
        assert!((0..3600).any(|_| is_counted()), "the clicks are never counted");
        machine::wait_until_idle(server.id());
        assert_eq!(owner.get(&all_links).json()["total"], expected);
        machine::wait_until_quiet();
    };
    let ask = |owner: &Client, route: &str| {
        median((0..options.rounds).map(|_| milliseconds(|| owner.get(route).expect(200))))
    };

    let (small, small_links) = owner_with("small", SMALL_OWNER_LINKS);
    add(&small, Clicks::evenly(&small_links[1..], SMALL_OWNER_CLICKS));
    add(&small, Clicks::evenly(&small_links[..1], QUIET_LINK_CLICKS));
    let alone = ask(&small, &all_links);

    let (large, links) = owner_with("large", options.links.min(LINKS));
    let pick = |random: &mut _| -> Uuid {
        // The popular links lie scattered among the others.
        let zipf = |random| audience::zipf(random, links.len()) * 7919 % links.len();
        links[if is_zipf { zipf(random) } else { RngExt::random_range(random, 0..links.len()) }]
    };
    let clicks = || Clicks { count: options.clicks, pick: Box::new(pick) };
    let duckdb = DuckDb::load(clicks());
    add(&large, clicks());
    let bytes: f64 =
        deployment.sql("analytics.db", "SELECT sum(length(data)) FROM click_segments").parse().unwrap();

    let query: String = FILTER.iter().map(|(name, value)| format!("&{name}={value}")).collect();
    let whole = [ask(&large, &all_links), duckdb.report_ms(&[], options.rounds)];
    let filtered = [ask(&large, &format!("{all_links}{query}")), duckdb.report_ms(&FILTER, options.rounds)];
    let beside = ask(&small, &all_links);
    let quiet_link = ask(&small, &format!("/v1/links/{}/analytics?{range}", small_links[0]));
    let peak_mb = machine::memory_mb(server.id(), "VmHWM");
    let (famous, famous_links) = owner_with("famous", 1);
    add(&famous, Clicks::evenly(&famous_links, options.clicks));
    println!(
        "| {store} | {} | {} | {:.0} | {:.0} | {:.0} | {:.0} | {:.1} | {:.1} | {peak_mb:.0} | {alone:.0} | {beside:.0} \
         | {quiet_link:.0} | {:.0} |",
        if is_zipf { "Zipf" } else { "Even" },
        options.clicks,
        whole[0],
        whole[1],
        filtered[0],
        filtered[1],
        bytes / options.clicks as f64,
        duckdb.file_bytes() as f64 / options.clicks as f64,
        ask(&famous, &format!("/v1/links/{}/analytics?{range}", famous_links[0])),
    );
}
