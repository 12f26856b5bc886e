//! The clicks projection as a library, fed with batches of any time and shape.

use std::{ops::Range as Sequences, time::Duration};

use linkstone_analytics_projector::{
    Analytics, Bucket, ClickProjector, ClicksStatus, Range, Report, Retention, Tz,
};
use linkstone_domain::{
    Time,
    click::{Click, Country, Device, Referrer, Visitor},
};
use linkstone_event_store::click_log::{ClickBatch, ClickLog};
use linkstone_migrations::Schema;
use linkstone_sql::{Db, sql};
use serde_json::json;
use tokio_util::sync::{CancellationToken, DropGuard};
use uuid::Uuid;

use super::{
    Stores,
    click_log::{self, batch, click},
    in_time, now, until,
};

mod upkeep;
mod wrong_clocks;

on_both_databases!(
    a_report_splits_the_clicks_of_its_range,
    an_hour_belongs_to_the_local_day_in_which_it_starts,
    clicks_delivered_twice_overlapping_and_out_of_order_count_once,
    a_heavy_flush_reads_the_same_before_and_after_it_settles,
    projectors_that_all_think_they_lead_count_once,
);

const LINK: Uuid = Uuid::from_u128(7);
const DAY: Duration = Duration::from_secs(24 * 3600);
const FOR_EVER: Retention = Retention { raw: Duration::MAX, hourly: Duration::MAX };

/// One process's view of the stores.
struct Clicks {
    log: ClickLog,
    analytics: Analytics,
    db: Db,
}

impl Clicks {
    async fn open(stores: &Stores) -> Self {
        let db = stores.db_of(Schema::Analytics).await;
        Self { log: click_log::open(stores).await, analytics: Analytics::new(db.clone()), db }
    }

    /// Appends clicks as a new producer.
    async fn append(&self, clicks: impl IntoIterator<Item = Click>) {
        self.log.append(&[batch(Uuid::new_v4(), 0, clicks.into_iter().collect())], None).await.unwrap();
    }

    async fn count(&self, clicks: impl IntoIterator<Item = Click>) {
        self.append(clicks).await;
        self.catch_up().await;
    }

    async fn catch_up(&self) {
        in_time(self.analytics.catch_up(&self.log)).await.unwrap();
    }

    /// Runs a projector until the result is dropped.
    fn project(&self, retention: Retention) -> DropGuard {
        let stop = CancellationToken::new();
        tokio::spawn(
            ClickProjector::new(self.log.clone(), self.analytics.clone(), retention).run(stop.clone()),
        );
        stop.drop_guard()
    }

    /// Without `fresh_as_of`, so that two can be compared.
    async fn report(&self, from: &str, to: &str, bucket: Bucket, tz: Tz) -> Report {
        let range = Range { from: from.parse().ok(), to: to.parse().ok() };
        Report { fresh_as_of: None, ..self.analytics.report(LINK, range, bucket, tz).await.unwrap() }
    }

    async fn total(&self) -> u64 {
        self.analytics.totals(&[LINK]).await.unwrap().get(&LINK).copied().unwrap_or(0)
    }

    async fn status(&self) -> ClicksStatus {
        self.analytics.status(&self.log).await.unwrap()
    }

    async fn number(&self, select: &'static str) -> u64 {
        self.db.fetch_one(sql(select)).await.unwrap().count(0).unwrap()
    }
}

fn at(time: &str) -> Click {
    click(LINK, time.parse::<Time>().unwrap().timestamp_millis())
}

fn ago(age: Duration) -> Click {
    click(LINK, (now() - age).timestamp_millis())
}

async fn a_report_splits_the_clicks_of_its_range(stores: &Stores) {
    let clicks = Clicks::open(stores).await;
    let desktop = Visitor::Person(Device::Desktop);
    clicks
        .count([at("2025-01-05T09:59:59.999Z"), at("2025-01-05T10:00:00Z"), at("2025-01-05T13:00:00Z")])
        .await;
    let more = [
        Click { visitor: desktop, country: Country::UNKNOWN, referrer: 1, ..at("2025-01-05T10:30:00Z") },
        Click { visitor: Visitor::Bot, referrer: 1, ..at("2025-01-05T11:30:00Z") },
        Click { link: Uuid::max(), ..at("2025-01-05T11:30:00Z") },
        at("2025-01-05T12:59:59.999Z"),
    ];
    clicks.count(more).await;

    let report = clicks.report("2025-01-05T10:45:00Z", "2025-01-05T12:15:00Z", Bucket::Hour, Tz::UTC).await;
    let expected = json!({
        "total": 3, "bots": 1, "fresh_as_of": null,
        "buckets": [
            {"start": "2025-01-05T10:00:00Z", "clicks": 2},
            {"start": "2025-01-05T11:00:00Z", "clicks": 0},
            {"start": "2025-01-05T12:00:00Z", "clicks": 1},
        ],
        "countries": {"DE": 2, "ZZ": 1}, "devices": {"mobile": 2, "desktop": 1},
        "referrers": {"direct": 2, "a.example": 1},
    });
    assert_eq!(json!(report), expected);
    assert_eq!(clicks.total().await, 5);
    let in_sql = "SELECT CAST(sum(clicks) AS BIGINT) FROM click_hourly
        WHERE link_id = '00000000-0000-0000-0000-000000000007' AND hour = '2025-01-05T10:00:00Z'
          AND country = 'DE' AND device_class = 'mobile'";
    assert_eq!(clicks.number(in_sql).await, 1);
}

async fn an_hour_belongs_to_the_local_day_in_which_it_starts(stores: &Stores) {
    let clicks = Clicks::open(stores).await;
    clicks.count([at("2025-01-05T18:45:00Z"), at("2025-01-05T22:30:00Z")]).await;
    for (tz, expected) in [(Tz::UTC, [2, 0]), (Tz::Europe__Istanbul, [1, 1]), (Tz::Asia__Kolkata, [1, 1])] {
        let report = clicks.report("2025-01-05", "2025-01-07", Bucket::Day, tz).await;
        assert_eq!(report.buckets.iter().map(|bucket| bucket.clicks).collect::<Vec<_>>(), expected, "{tz}");
    }
}

async fn clicks_delivered_twice_overlapping_and_out_of_order_count_once(stores: &Stores) {
    let clicks = Clicks::open(stores).await;
    // Each click has an hour of its own, so one counted twice cannot hide one that is missing.
    let part = |sequences: Sequences<u64>| {
        let hourly = |n| click(LINK, at("2025-01-05T00:00:00Z").at_ms + n as i64 * 3_600_000);
        batch(Uuid::nil(), sequences.start, sequences.map(hourly).collect())
    };
    for deliveries in [[20..24, 5..10, 5..10], [8..15, 0..3, 22..24], [0..24, 0..24, 3..4]] {
        clicks.log.append(&deliveries.map(part), None).await.unwrap();
        clicks.catch_up().await;
    }
    for _ in ["counted", "rebuilt"] {
        let report = clicks.report("2025-01-05", "2025-01-06", Bucket::Hour, Tz::UTC).await;
        assert_eq!(report.buckets.iter().map(|bucket| bucket.clicks).collect::<Vec<_>>(), [1; 24]);
        clicks.analytics.rebuild(&clicks.log, drop).await.unwrap();
    }
}

async fn a_heavy_flush_reads_the_same_before_and_after_it_settles(stores: &Stores) {
    let clicks = Clicks::open(stores).await;
    let links: Vec<Uuid> = (0..6000).map(Uuid::from_u128).collect();
    let mut expected = std::collections::HashMap::new();
    let _projector = clicks.project(FOR_EVER);
    until(async || clicks.status().await.fresh_as_of.is_some()).await;
    // Runs with different links have different page boundaries.
    for (rounds, every) in [(1, 1), (2, 2)] {
        let visited: Vec<Uuid> = links.iter().copied().skip(1).step_by(every).collect();
        visited.iter().for_each(|&link| *expected.entry(link).or_insert(0) += 1);
        let now = ago(Duration::ZERO);
        clicks.append(visited.into_iter().map(|link| Click { link, ..now })).await;
        clicks.catch_up().await;
        assert_eq!(clicks.analytics.totals(&links).await.unwrap(), expected);
        assert_eq!(clicks.report("", "", Bucket::Day, Tz::UTC).await.total, rounds);
    }
    until(async || {
        let is_settled = clicks.status().await.unsettled_flushes == 0;
        assert_eq!(clicks.analytics.totals(&links).await.unwrap(), expected);
        is_settled
    })
    .await;
    assert_eq!(clicks.number("SELECT CAST(sum(clicks) AS BIGINT) FROM click_hourly").await, 8999);
    assert_eq!(clicks.number("SELECT count(*) FROM click_run_pages").await, 0);
}

async fn projectors_that_all_think_they_lead_count_once(stores: &Stores) {
    let processes = [Clicks::open(stores).await, Clicks::open(stores).await, Clicks::open(stores).await];
    let _projectors = processes.each_ref().map(|process| process.project(FOR_EVER));
    let clicks = &processes[0];
    let revision = async || clicks.number("SELECT max(revision) FROM click_checkpoint").await;
    for _ in 0..12 {
        let before = revision().await;
        clicks.append([ago(Duration::ZERO); 25]).await;
        // As if the leader had been paused for too long.
        clicks.db.execute(sql("UPDATE click_checkpoint SET leader_until = 0")).await.unwrap();
        until(async || revision().await > before).await;
    }
    clicks.catch_up().await;
    assert_eq!(clicks.total().await, 300);
}

#[tokio::test]
async fn a_million_distinct_referrers_stay_bounded() {
    let stores = Stores::sqlite();
    let clicks = Clicks::open(&stores).await;
    let visit = ago(Duration::ZERO);
    for first_sequence in (0..1_000_000).step_by(10_000) {
        let host = |n| Referrer::from_name(format!("h{n}").as_bytes()).unwrap();
        let batch = ClickBatch {
            producer: Uuid::nil(),
            first_sequence,
            referrers: (first_sequence..).take(10_000).map(host).collect(),
            clicks: (0..10_000).map(|referrer| Click { referrer, ..visit }).collect(),
        };
        clicks.log.append(&[batch.encode()], None).await.unwrap();
    }
    clicks.analytics.catch_up(&clicks.log).await.unwrap();

    let report = clicks.report("", "", Bucket::Day, Tz::UTC).await;
    assert_eq!((report.total, report.referrers.len(), report.referrers["other"]), (1_000_000, 101, 999_900));
    assert!(clicks.number("SELECT sum(length(referrers)) FROM click_hours").await < 2000);
}
