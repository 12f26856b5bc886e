//! The clicks projection as a library, fed with batches of any time and shape.

use std::{ops::Range as Sequences, time::Duration};

use linkstone_analytics_projector::{
    Analytics, Bucket, ClickProjector, ClicksStatus, Range, Report, Retention, Summary, Zone,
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

mod many_links;
mod upkeep;
mod wrong_clocks;

on_both_databases!(
    a_report_splits_the_clicks_of_its_range,
    a_click_belongs_to_its_own_local_day_in_every_view,
    old_aggregates_are_said_to_be_approximate,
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
    async fn report(&self, from: &str, to: &str, bucket: Bucket, tz: Zone) -> Report {
        let range = Range { from: from.parse().ok(), to: to.parse().ok() };
        let mut reporting = self.analytics.start_report(range, bucket, tz, false).await.unwrap();
        reporting.add_links(&[LINK]).await.unwrap();
        Report { fresh_as_of: None, ..reporting.finish().report }
    }

    /// With the range before, and the clicks of each link.
    async fn summary(
        &self,
        links: &[Uuid],
        from: &str,
        to: &str,
        bucket: Bucket,
        zone: &str,
    ) -> (Summary, Vec<u64>) {
        let range = Range { from: from.parse().ok(), to: to.parse().ok() };
        let mut reporting =
            self.analytics.start_report(range, bucket, zone.parse().unwrap(), true).await.unwrap();
        let by_link = reporting.add_links(links).await.unwrap();
        let mut summary = reporting.finish();
        summary.report.fresh_as_of = None;
        (summary, by_link)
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

    let report = clicks.report("2025-01-05T10:45:00Z", "2025-01-05T12:15:00Z", Bucket::Hour, Zone::UTC).await;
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

async fn a_click_belongs_to_its_own_local_day_in_every_view(stores: &Stores) {
    let clicks = Clicks::open(stores).await;
    // The last moment of the day in Kathmandu, 23:40 and 00:15 in Kolkata, and 01:30 in Istanbul.
    clicks
        .count(
            ["18:14:59.999", "18:10:00", "18:15:00", "18:45:00", "22:30:00"]
                .map(|time| at(&format!("2025-01-05T{time}Z"))),
        )
        .await;
    for (zone, expected) in
        [("UTC", [5, 0]), ("Europe/Istanbul", [4, 1]), ("Asia/Kolkata", [3, 2]), ("Asia/Kathmandu", [2, 3])]
    {
        for (bucket, per_day) in [(Bucket::Day, 1), (Bucket::Hour, 24)] {
            let (summary, _) = clicks.summary(&[LINK], "2025-01-05", "2025-01-07", bucket, zone).await;
            let days =
                summary.report.buckets.chunks(per_day).map(|day| day.iter().map(|it| it.clicks).sum::<u64>());
            assert_eq!((Vec::from_iter(days), summary.approximate_before), (expected.into(), None), "{zone}");
        }
    }
    let in_sql = "SELECT clicks FROM click_hourly WHERE hour = '2025-01-05T18:00:00Z'";
    assert_eq!(clicks.number(in_sql).await, 4);
}

async fn old_aggregates_are_said_to_be_approximate(stores: &Stores) {
    let clicks = Clicks::open(stores).await;
    clicks.count([at("2025-01-02T12:00:00Z"), at("2025-01-05T18:45:00Z")]).await;
    // A rolled-up day, and a whole hour as the first release keeps it.
    for age in [
        "UPDATE click_hours SET starts_at = starts_at / 3600000 * 3600000",
        "INSERT INTO click_days SELECT link_id, starts_at - 43200000, clicks, bots, cells, referrers FROM click_hours
         ORDER BY starts_at LIMIT 1",
        "DELETE FROM click_hours WHERE starts_at = (SELECT min(starts_at) FROM click_hours)",
    ] {
        clicks.db.execute(sql(age)).await.unwrap();
    }
    for (bucket, zone, expected) in [
        (Bucket::Day, "UTC", None),
        (Bucket::Month, "Asia/Kolkata", None),
        (Bucket::Hour, "UTC", Some("2025-01-03T00:00:00Z")),
        (Bucket::Day, "Europe/Berlin", Some("2025-01-03T00:00:00Z")),
        (Bucket::Day, "Asia/Kolkata", Some("2025-01-05T19:00:00Z")),
    ] {
        let (summary, _) = clicks.summary(&[LINK], "2025-01-01", "2025-01-08", bucket, zone).await;
        let expected = expected.map(|time| time.parse().unwrap());
        assert_eq!((summary.report.total, summary.approximate_before), (2, expected), "{bucket:?} {zone}");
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
        let report = clicks.report("2025-01-05", "2025-01-06", Bucket::Hour, Zone::UTC).await;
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
        assert_eq!(clicks.report("", "", Bucket::Day, Zone::UTC).await.total, rounds);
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

    let report = clicks.report("", "", Bucket::Day, Zone::UTC).await;
    assert_eq!((report.total, report.referrers.len(), report.referrers["other"]), (1_000_000, 101, 999_900));
    assert!(clicks.number("SELECT sum(length(referrers)) FROM click_hours").await < 2000);
}
