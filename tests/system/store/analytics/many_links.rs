//! Reports on many links. The index, the rows and unsettled runs must all give the same figures.

use std::collections::BTreeMap;

use linkstone_analytics_projector::Error;

use super::*;

on_both_databases!(a_large_report_is_the_sum_of_its_clicks_whatever_it_is_read_from);

/// More than are read from their own rows. Most have had no visit.
const LINKS: u128 = 21_000;
const FROM: &str = "2025-01-20T00:00:00+05:45";
const TO: &str = "2025-01-30T00:00:00+05:45";

/// Every third id, and none of a long stretch, so that the report has to jump.
fn reported_links() -> Vec<Uuid> {
    (0..LINKS).map(|n| Uuid::from_u128(if n < 300 { 3 * n } else { 3000 + 3 * n })).collect()
}

/// Scattered over five weeks and 5,000 links, of which one gets enough clicks to fill several pages.
fn scattered(numbers: Sequences<u64>) -> Vec<Click> {
    let first = at("2025-01-01T00:00:00Z");
    let visitors = [Device::Desktop, Device::Mobile, Device::Tablet].map(Visitor::Person);
    let click = |n: u64| Click {
        link: Uuid::from_u128(if n.is_multiple_of(2) { 300 } else { u128::from(n * 7919 % 5003) }),
        at_ms: first.at_ms + (n * n % 50_021 * 60_000) as i64,
        visitor: visitors.get(n as usize % 7 % 4).copied().unwrap_or(Visitor::Bot),
        country: if n.is_multiple_of(5) { Country::UNKNOWN } else { first.country },
        referrer: n.is_multiple_of(3).into(),
    };
    numbers.map(click).collect()
}

/// Compares the report with the raw clicks, and returns it.
async fn check(clicks: &Clicks, all: &[Click]) -> Summary {
    let links = reported_links();
    let (summary, by_link) = clicks.summary(&links, FROM, TO, Bucket::Day, "Asia/Kathmandu").await;
    let (mut by_day, mut of_link, mut bots) = (vec![0; 20], vec![0; links.len()], 0);
    let mut splits = BTreeMap::<String, u64>::new();
    for click in all {
        let day = (click.at_ms - at(FROM).at_ms).div_euclid(DAY.as_millis() as i64) + 10;
        let (Ok(link), 0..20) = (links.binary_search(&click.link), day) else { continue };
        let Visitor::Person(device) = click.visitor else {
            bots += u64::from(day >= 10);
            continue;
        };
        by_day[day as usize] += 1;
        if day >= 10 {
            of_link[link] += 1;
            let country = String::from_utf8_lossy(&click.country.code()).into_owned();
            let referrer = ["direct", "a.example"][usize::from(click.referrer)].to_owned();
            for key in [country, format!("{device:?}").to_lowercase(), referrer] {
                *splits.entry(key).or_default() += 1;
            }
        }
    }
    let report = summary.report.clone();
    assert_eq!(Vec::from_iter(summary.previous.iter().chain(&report.buckets).map(|it| it.clicks)), by_day);
    assert!(by_link == of_link && report.total > 0);
    assert_eq!(report.bots, bots);
    assert_eq!(
        BTreeMap::from_iter([report.countries, report.devices, report.referrers].into_iter().flatten()),
        splits
    );
    summary
}

async fn a_large_report_is_the_sum_of_its_clicks_whatever_it_is_read_from(stores: &Stores) {
    let (clicks, links) = (Clicks::open(stores).await, reported_links());
    let run = async |statement| clicks.db.execute(sql(statement)).await.unwrap();
    let is_indexed = async || {
        let complete = "SELECT count(*) FROM click_checkpoint WHERE indexed_revision = revision AND indexed_below IS NULL";
        clicks.number(complete).await == 1
    };
    // The second half rewrites rows and splits pages.
    for part in [0..5000, 5000..8000] {
        clicks.count(scattered(part)).await;
    }
    assert!(is_indexed().await && clicks.number("SELECT count(*) FROM click_index_pages").await > 20);
    check(&clicks, &scattered(0..8000)).await;

    // A running projector leaves a large flush in a run for some seconds.
    let projector = clicks.project(FOR_EVER);
    clicks.append(scattered(8000..12_000)).await;
    until(async || clicks.status().await.lag_batches == 0).await;
    let all = scattered(0..12_000);
    check(&clicks, &all).await;
    drop(projector);
    clicks.catch_up().await;

    run("UPDATE click_index_pages SET data = last_key").await;
    let range = Range { from: FROM.parse().ok(), to: TO.parse().ok() };
    let mut damaged = clicks.analytics.start_report(range, Bucket::Day, Zone::UTC, false).await.unwrap();
    assert!(matches!(damaged.add_links(&links).await, Err(Error::DamagedIndex)));
    // The first release has written, which leaves the index behind. Reports read the rows until it is made anew.
    run("UPDATE click_checkpoint SET revision = revision + 1").await;
    check(&clicks, &all).await;
    let projector = clicks.project(FOR_EVER);
    until(is_indexed).await;
    check(&clicks, &all).await;
    drop(projector);

    clicks.analytics.rebuild(&clicks.log, drop).await.unwrap();
    until(is_indexed).await;
    check(&clicks, &all).await;

    let _projector = clicks.project(Retention { raw: DAY, hourly: DAY });
    until(async || clicks.number("SELECT count(*) FROM click_hours").await == 0).await;
    let rolled_up = async |links| clicks.summary(links, FROM, TO, Bucket::Day, "Asia/Kathmandu").await.0;
    let (from_index, from_rows) = (rolled_up(&links).await, rolled_up(&links[..2000]).await);
    assert!(from_index.approximate_before.is_some());
    assert_eq!(from_index, from_rows);
}
