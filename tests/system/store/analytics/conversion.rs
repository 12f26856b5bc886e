//! The rows of formats 1 and 2 become facts, and reports read the same at every moment of that.

use linkstone_sql::row;

use super::*;

on_both_databases!(
    old_rows_read_the_same_before_while_and_after_they_become_facts,
    old_rows_are_said_to_be_approximate
);

/// A quarter of an hour has the middle of it as its time.
const QUARTER: i64 = 450_000;

/// Each row is a link, a time, clicks, cells and referrers.
async fn store_rows(
    clicks: &Clicks,
    table: &str,
    rows: impl IntoIterator<Item = (Uuid, i64, u64, &str, &str)>,
) {
    let rows =
        rows.into_iter().map(|(link, at, clicks, cells, hosts)| row![link, at, clicks, 1_u64, cells, hosts]);
    let insert = format!("INSERT INTO {table} (link_id, starts_at, clicks, bots, cells, referrers) {{rows}}");
    let mut tx = clicks.db.begin().await.unwrap();
    tx.with_rows(&insert, rows.collect()).await.unwrap();
    tx.commit().await.unwrap();
}

async fn old_rows_read_the_same_before_while_and_after_they_become_facts(stores: &Stores) {
    let clicks = Clicks::open(stores).await;
    let links = Vec::from_iter((0..700).map(Uuid::from_u128));
    let start_ms = at("2025-01-05T00:00:00Z").at_ms;
    let splits = (r#"{"DEm":2,"FRd":1}"#, r#"{"a.example":1,"direct":2}"#);
    // More rows than one step takes, which ends within a link.
    let hours = (0..700 * 31)
        .map(|n| (links[n % 700], start_ms + (n / 700) as i64 * 45_000_000 + QUARTER, 3, splits.0, splits.1));
    store_rows(&clicks, "click_hours", hours).await;
    store_rows(&clicks, "click_days", [(LINK, start_ms - 86_400_000, 3, splits.0, splits.1)]).await;
    let hour = u32::try_from(start_ms / 3_600_000).unwrap().to_le_bytes();
    let page =
        [LINK.as_bytes(), &hour[..], b"\x05\0\0\0\0\0\0\0\x0a\0\x0c\0{\"DEm\":5}0{\"direct\":5}\xff\x01"]
            .concat();
    clicks.db.execute(sql("INSERT INTO click_runs VALUES (4, 0)")).await.unwrap();
    clicks
        .db
        .execute(sql("INSERT INTO click_run_pages VALUES (4, $1, $2)").bind(LINK).bind(page))
        .await
        .unwrap();

    let ask = async || clicks.ask(&links, question("2025-01-01", "2025-02-01", Bucket::Day, Zone::UTC)).await;
    let before = ask().await;
    let rows = 700 * 31 + 1;
    assert_eq!((before.0.total, before.0.bots, before.0.visitors), (3 * rows + 5, rows, 0));
    assert_eq!(before.0.clicks_without_visitors, before.0.total);
    assert_eq!(json!(before.0.breakdowns[Dimension::Country]), json!({"DE": 2 * rows + 5, "FR": rows}));
    assert_eq!(
        json!(before.0.breakdowns[Dimension::Referrer]),
        json!({"direct": 2 * rows + 5, "a.example": rows})
    );
    assert_eq!(json!(before.0.breakdowns[Dimension::Os]), json!({"unknown": before.0.total}));

    let _projectors = [clicks.project(FOR_EVER), clicks.project(FOR_EVER)];
    until(async || {
        let is_done = clicks.status().await.fresh_as_of.is_some();
        assert_eq!(ask().await, before);
        is_done
    })
    .await;
    assert_eq!(clicks.number("SELECT count(*) FROM click_run_pages").await, 0);

    clicks.count([at("2025-01-05T00:01:00Z")]).await;
    assert_eq!(ask().await.0.total, before.0.total + 1);
    let in_sql = "SELECT CAST((SELECT sum(clicks) FROM click_hourly) + (SELECT sum(clicks) FROM click_daily) AS BIGINT)";
    assert_eq!(clicks.number(in_sql).await, before.0.total + 1);
}

async fn old_rows_are_said_to_be_approximate(stores: &Stores) {
    let clicks = Clicks::open(stores).await;
    let ms = |time| at(time).at_ms;
    let hour = (LINK, ms("2025-01-05T18:00:00Z"), 1, r#"{"DEm":1}"#, r#"{"direct":1}"#);
    let day = (LINK, ms("2025-01-02T00:00:00Z"), 2, r#"{"DEm":1,"FRm":1}"#, r#"{"a.example":1,"direct":1}"#);
    store_rows(&clicks, "click_hours", [hour]).await;
    store_rows(&clicks, "click_days", [day]).await;
    for _ in ["rows", "facts"] {
        for (bucket, zone, expected) in [
            (Bucket::Day, "UTC", None),
            (Bucket::Month, "Asia/Kolkata", None),
            (Bucket::Hour, "UTC", Some("2025-01-03T00:00:00Z")),
            (Bucket::Day, "Europe/Berlin", Some("2025-01-03T00:00:00Z")),
            (Bucket::Day, "Asia/Kolkata", Some("2025-01-05T19:00:00Z")),
        ] {
            let report = clicks.report("2025-01-01", "2025-01-08", bucket, zone.parse().unwrap()).await;
            let expected = expected.map(|time| time.parse().unwrap());
            assert_eq!((report.total, report.approximate_before), (3, expected), "{bucket:?} {zone}");
        }
        // The day does not say which of its referrers the German click had.
        let filter = Filter(vec![(Dimension::Country, Condition::OneOf(vec!["DE".into()]))]);
        let asked = Question { filter, ..question("2025-01-01", "2025-01-08", Bucket::Day, Zone::UTC) };
        let (report, _) = clicks.ask(&[LINK], asked).await;
        assert_eq!((report.total, report.approximate_before), (2, "2025-01-03T00:00:00Z".parse().ok()));
        clicks.catch_up().await;
    }
}
