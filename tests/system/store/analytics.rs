//! The clicks projection as a library, fed with batches of any time and shape.

use std::{ops::Range as Sequences, time::Duration};

use linkstone_analytics_projector::{
    Analytics, Bucket, ClickProjector, ClicksStatus, Condition, Filter, Question, Range, Report, Retention,
    Zone,
};
use linkstone_domain::{
    Time,
    click::{self as domain, ByDimension, Dimension},
};
use linkstone_event_store::click_log::{ClickBatch, ClickLog};
use linkstone_migrations::Schema;
use linkstone_sql::{Db, sql};
use serde_json::json;
use tokio_util::sync::{CancellationToken, DropGuard};
use uuid::Uuid;

use super::{
    Stores,
    click_log::{self, Click, batch, click},
    in_time, now, until,
};

mod conversion;
mod oracle;
mod upkeep;
mod wrong_clocks;

on_both_databases!(
    a_report_splits_the_clicks_of_its_range,
    a_click_belongs_to_its_own_local_day_in_every_view,
    clicks_delivered_twice_overlapping_and_out_of_order_count_once,
    a_heavy_flush_is_in_reports_at_once_and_in_the_rows_once_it_settles,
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

    /// Without `fresh_as_of`, so that two can be compared. Also the clicks of each link.
    async fn ask(&self, links: &[Uuid], question: Question) -> (Report, Vec<u64>) {
        let mut reporting = self.analytics.start_report(question).await.unwrap();
        let by_link = reporting.add_links(links).await.unwrap();
        (Report { fresh_as_of: None, ..reporting.finish().await.unwrap() }, by_link)
    }

    async fn report(&self, from: &str, to: &str, bucket: Bucket, zone: Zone) -> Report {
        self.ask(&[LINK], question(from, to, bucket, zone)).await.0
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

fn question(from: &str, to: &str, bucket: Bucket, zone: Zone) -> Question {
    let range = Range { from: from.parse().ok(), to: to.parse().ok() };
    Question { range, bucket, zone, filter: Filter::default(), with_previous: false }
}

fn at(time: &str) -> Click {
    click(LINK, time.parse::<Time>().unwrap().timestamp_millis())
}

fn ago(age: Duration) -> Click {
    click(LINK, (now() - age).timestamp_millis())
}

async fn a_report_splits_the_clicks_of_its_range(stores: &Stores) {
    let clicks = Clicks::open(stores).await;
    clicks
        .count([at("2025-01-05T09:59:59.999Z"), at("2025-01-05T10:00:00Z"), at("2025-01-05T13:00:00Z")])
        .await;
    let more = [
        Click { visitor: 2, ..at("2025-01-05T10:30:00Z") }
            .with(Dimension::Device, "desktop")
            .with(Dimension::Country, "ZZ")
            .with(Dimension::Referrer, "a.example"),
        Click { is_bot: true, ..at("2025-01-05T11:30:00Z") },
        Click { link: Uuid::max(), ..at("2025-01-05T11:30:00Z") },
        at("2025-01-05T12:59:59.999Z"),
    ];
    clicks.count(more).await;

    let report = clicks.report("2025-01-05T10:45:00Z", "2025-01-05T12:15:00Z", Bucket::Hour, Zone::UTC).await;
    assert_eq!((report.total, report.bots, report.visitors), (3, 1, 2));
    let buckets = report.buckets.iter().map(|it| (it.start, it.clicks, it.visitors));
    let expected =
        [("2025-01-05T10:00:00Z", 2, 2), ("2025-01-05T11:00:00Z", 0, 0), ("2025-01-05T12:00:00Z", 1, 1)];
    assert_eq!(json!(Vec::from_iter(buckets)), json!(expected));
    let breakdowns =
        [Dimension::Country, Dimension::Device, Dimension::Referrer].map(|it| &report.breakdowns[it]);
    let expected = json!([{"DE": 2, "ZZ": 1}, {"mobile": 2, "desktop": 1}, {"direct": 2, "a.example": 1}]);
    assert_eq!(json!(breakdowns), expected);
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
            let report = clicks.report("2025-01-05", "2025-01-07", bucket, zone.parse().unwrap()).await;
            let days = report.buckets.chunks(per_day).map(|day| day.iter().map(|it| it.clicks).sum::<u64>());
            assert_eq!((Vec::from_iter(days), report.approximate_before), (expected.into(), None), "{zone}");
        }
    }
    let in_sql = "SELECT clicks FROM click_hourly WHERE hour = '2025-01-05T18:00:00Z'";
    assert_eq!(clicks.number(in_sql).await, 4);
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

async fn a_heavy_flush_is_in_reports_at_once_and_in_the_rows_once_it_settles(stores: &Stores) {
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
        assert_eq!(clicks.report("", "", Bucket::Day, Zone::UTC).await.total, rounds);
    }
    until(async || clicks.status().await.unsettled_flushes == 0).await;
    assert_eq!(clicks.analytics.totals(&links).await.unwrap(), expected);
    assert_eq!(clicks.number("SELECT CAST(sum(clicks) AS BIGINT) FROM click_hourly").await, 8999);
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
async fn values_that_never_repeat_stay_bounded_in_every_dimension() {
    let stores = Stores::sqlite();
    let clicks = Clicks::open(&stores).await;
    let visit = domain::Click { link: LINK, at_ms: now().timestamp_millis(), ..Default::default() };
    for first_sequence in (0..40_000).step_by(2000) {
        let mut batch = ClickBatch { first_sequence, ..ClickBatch::default() };
        for sequence in (first_sequence..).take(2000) {
            let text = format!("{sequence:x<100}");
            batch.push(visit, ByDimension::from_fn(|_| text.as_str()));
        }
        clicks.log.append(&[batch.encode()], None).await.unwrap();
    }
    let _projector = clicks.project(FOR_EVER);
    until(async || clicks.total().await == 40_000).await;
    until(async || clicks.number("SELECT count(*) FROM click_layers").await <= 3).await;

    let report = clicks.report("", "", Bucket::Day, Zone::UTC).await;
    for (dimension, breakdown) in report.breakdowns.iter() {
        assert_eq!(breakdown.len(), dimension.described().max_values + 1);
        assert_eq!(breakdown.values().sum::<u64>(), 40_000);
    }
    // The texts that came in are 4 MB for each dimension.
    assert!(clicks.number("SELECT sum(length(data)) FROM click_segments").await < 1_500_000);
}
