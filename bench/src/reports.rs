//! Reports over 30 days, for a large owner and for a small one beside it.

use std::{thread::sleep, time::Duration};

use chrono::{Days, Utc};
use linkstone_domain::click::Click;
use linkstone_event_store::click_log::{ClickBatch, ClickLog};
use linkstone_sql::{Db, Durability};
use linkstone_tests::{Client, Deployment, Postgres};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use uuid::Uuid;

use crate::{
    Options,
    audience::Audience,
    batches,
    links::LINKS,
    machine::{self, BOTH_CORES},
    report::{self, median, milliseconds},
};

const DAYS: u64 = 30;
const CLICKS_PER_LINK: usize = 100;
const SMALL_OWNER_LINKS: usize = 100;

pub fn run(options: &Options) {
    machine::pin_self(BOTH_CORES);
    let count = options.links.min(LINKS);
    let from = (Utc::now() - Days::new(DAYS)).date_naive();
    let route = format!("/v1/analytics?bucket=day&from={from}");
    report::table(
        "Store | Links | Clicks | Report ms | In Kathmandu | One tag | A small owner's: alone | Beside them",
    );
    for name in ["SQLite", "PostgreSQL, clicks apart"] {
        let clicks_server = (name != "SQLite").then(Postgres::start_durable);
        let clicks_url = clicks_server.as_ref().map(Postgres::url);
        let deployment = Deployment::on(clicks_url.as_ref().map(|_| Postgres::start_durable()), None);
        let flags = Vec::from_iter(clicks_url.iter().flat_map(|url| ["--analytics-url", url]));
        let server = deployment.serve(&flags);
        let owner_with = |name: &str, link_count: usize| {
            let create = deployment.linkstone(&["token", "create", "--owner", name]).args(&flags);
            let owner = server.visitor.with_token(&create.run());
            let ids = batches::create(&owner, link_count).ids;
            append_clicks(&deployment, clicks_url.as_deref(), &ids, ids.len() * CLICKS_PER_LINK);
            machine::wait_until_idle(server.id());
            let is_counted = || {
                sleep(Duration::from_secs(1));
                owner.get(&route).json()["total"] == link_count * CLICKS_PER_LINK
            };
            assert!((0..600).any(|_| is_counted()), "the report never has every click");
            machine::wait_until_quiet();
            owner
        };
        let ask = |owner: &Client, more: &str| {
            let route = format!("{route}{more}");
            median((0..options.rounds).map(|_| milliseconds(|| owner.get(&route).expect(200))))
        };

        let small = owner_with("small", SMALL_OWNER_LINKS);
        let alone = ask(&small, "");
        let large = owner_with("large", count);
        println!(
            "| {name} | {count} | {} | {:.0} | {:.0} | {:.0} | {alone:.0} | {:.0} |",
            count * CLICKS_PER_LINK,
            ask(&large, ""),
            ask(&large, "&tz=Asia/Kathmandu"),
            ask(&large, "&tag=tag-7"),
            ask(&small, "")
        );
    }
}

/// The clicks fall evenly on the links and on the last 29 days. That is the worst case: hardly two share a row.
pub fn append_clicks(deployment: &Deployment, url: Option<&str>, links: &[Uuid], count: usize) {
    let span_ms = (DAYS as i64 - 1) * 86_400_000;
    let (first_ms, mut random) = (Utc::now().timestamp_millis() - span_ms, StdRng::seed_from_u64(1));
    let mut audience = Audience::new(1);
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let db = match url {
            Some(url) => Db::postgres(url, 1).unwrap(),
            None => Db::sqlite(&deployment.data_dir().join("clicks.db"), Durability::Full).await.unwrap(),
        };
        let (log, producer) = (ClickLog::new(db.clone()), Uuid::new_v4());
        for first in (0..count).step_by(ClickBatch::MAX_CLICKS) {
            let mut batch = ClickBatch { producer, first_sequence: first as u64, ..ClickBatch::default() };
            for n in first..count.min(first + ClickBatch::MAX_CLICKS) {
                let link = links[random.random_range(0..links.len())];
                let at_ms = first_ms + span_ms * n as i64 / count as i64;
                audience.visit(&mut batch, Click { link, at_ms, ..Click::default() });
            }
            log.append(&[batch.encode()], None).await.unwrap();
        }
        db.close().await;
    });
}
