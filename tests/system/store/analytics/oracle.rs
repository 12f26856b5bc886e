//! Random clicks, filters and zones, against plain counting. The answer must not depend on how the facts are laid out.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Days, NaiveDate};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::*;

on_both_databases!(reports_equal_plain_counting_through_flushes_merges_a_rebuild_and_a_rollup);

const ZONES: [&str; 5] = ["UTC", "Europe/Berlin", "Asia/Kathmandu", "America/St_Johns", "Pacific/Kiritimati"];
const WORDS: [&str; 4] = ["DE", "mobile", "other", "unknown"];
/// Both Berlin and St John's change their clocks in these 40 days.
const FIRST_DAY: NaiveDate = NaiveDate::from_ymd_opt(2025, 3, 1).unwrap();
const DAYS: u64 = 40;
const LINKS: u128 = 3000;
const DETAILED_LAYERS: &str = "SELECT count(*) FROM click_layers WHERE detailed_from < 9000000000000";
const DAY_MS: i64 = DAY.as_millis() as i64;

/// A third go to one link, which then fills several segments.
fn random_click(random: &mut StdRng) -> Click {
    let first_ms = FIRST_DAY.and_time(Default::default()).and_utc().timestamp_millis();
    let link = if random.random_ratio(1, 3) { 1500 } else { random.random_range(0..LINKS) };
    let is_bot = random.random_ratio(1, 10);
    Click {
        link: Uuid::from_u128(link),
        at_ms: first_ms + random.random_range(0..DAYS as i64 * DAY_MS),
        is_bot,
        visitor: if is_bot { 0 } else { random.random_range(0..60) },
        texts: ByDimension::from_fn(|_| *WORDS.choose(random).unwrap()),
    }
}

/// Asks some questions. After a rollup a click is known by its UTC day, and a visitor by each link.
async fn check(clicks: &Clicks, all: &[Click], random: &mut StdRng, is_rolled_up: bool) {
    for round in 0..6 {
        let zone: Zone = ZONES.choose(random).unwrap().parse().unwrap();
        let days = random.random_range(1..20);
        let from = FIRST_DAY + Days::new(random.random_range(0..DAYS - 5));
        let every = [1, 2, 500][round % 3];
        let links: Vec<Uuid> = (0..LINKS).step_by(every).map(Uuid::from_u128).collect();
        let mut wanted = Vec::new();
        // A rollup counts a visitor under the values of their first visit.
        for &dimension in Dimension::ALL.sample(random, if is_rolled_up { 0 } else { round / 2 }) {
            wanted.push((dimension, *WORDS.choose(random).unwrap()));
        }

        let mut expected = Report::default();
        let mut by_day = vec![(0, BTreeSet::new()); 2 * days as usize];
        let mut by_link = BTreeMap::from_iter(links.iter().map(|link| (*link, 0)));
        for click in all {
            let at = DateTime::from_timestamp_millis(click.at_ms).unwrap();
            let date = if is_rolled_up { at.date_naive() } else { at.with_timezone(&zone).date_naive() };
            let day = (date - from).num_days() + days;
            let passes = wanted.iter().all(|&(dimension, text)| text == click.texts[dimension]);
            if !passes || !(0..2 * days).contains(&day) || !by_link.contains_key(&click.link) {
                continue;
            }
            if click.is_bot {
                expected.bots += u64::from(day >= days);
                continue;
            }
            by_day[day as usize].0 += 1;
            if click.visitor != 0 {
                let person = (at.date_naive(), click.visitor, is_rolled_up.then_some(click.link));
                by_day[day as usize].1.insert(person);
            }
            if day >= days {
                expected.clicks_without_visitors += u64::from(click.visitor == 0);
                by_link.entry(click.link).and_modify(|clicks| *clicks += 1);
                for (dimension, text) in click.texts.iter() {
                    *expected.breakdowns[dimension].entry((*text).to_owned()).or_default() += 1;
                }
            }
        }

        let to = from + Days::new(days as u64);
        let asked = question(&from.to_string(), &to.to_string(), Bucket::Day, zone);
        let filter =
            Filter(wanted.iter().map(|&(it, text)| (it, Condition::OneOf(vec![text.into()]))).collect());
        let asked = Question { filter, with_previous: true, ..asked };
        let (report, of_links) = clicks.ask(&links, asked.clone()).await;
        let buckets = report.previous.iter().chain(&report.buckets).map(|it| (it.clicks, it.visitors));
        let counted = by_day.iter().map(|(clicks, people)| (*clicks, people.len() as u64));
        assert_eq!(Vec::from_iter(buckets), Vec::from_iter(counted), "{asked:?}");
        assert!(of_links.iter().eq(by_link.values()), "{asked:?}");
        assert_eq!(report.breakdowns, expected.breakdowns, "{asked:?}");
        assert_eq!(
            (report.bots, report.clicks_without_visitors),
            (expected.bots, expected.clicks_without_visitors)
        );
        let people = BTreeSet::from_iter(by_day[days as usize..].iter().flat_map(|day| &day.1)).len() as u64;
        assert!(
            report.visitors.abs_diff(people) <= if people <= 1000 { 0 } else { people / 50 },
            "{asked:?}"
        );

        let reporting = clicks.analytics.start_report(asked).await.unwrap();
        let mut facts = reporting.read_facts(&links).await.unwrap();
        let mut exported = 0;
        while let Some(page) = facts.next_page().await.unwrap() {
            assert!(page.list.iter().all(|fact| fact.visitor.is_none()));
            exported += page.list.iter().map(|fact| fact.clicks).sum::<u64>();
        }
        assert_eq!(exported, report.total);
    }
}

async fn reports_equal_plain_counting_through_flushes_merges_a_rebuild_and_a_rollup(stores: &Stores) {
    let clicks = Clicks::open(stores).await;
    let mut random = StdRng::seed_from_u64(1);
    let mut all = Vec::new();
    // Each flush adds a layer to each of four periods. Settling the large ones takes several steps.
    for count in [1, 40, 16_000, 16_000, 16_000] {
        let more: Vec<Click> = (0..count).map(|_| random_click(&mut random)).collect();
        all.extend(&more);
        clicks.count(more).await;
    }
    check(&clicks, &all, &mut random, false).await;

    let projector = clicks.project(FOR_EVER);
    let more: Vec<Click> = (0..5000).map(|_| random_click(&mut random)).collect();
    all.extend(&more);
    clicks.append(more).await;
    until(async || clicks.status().await.lag_batches == 0).await;
    check(&clicks, &all, &mut random, false).await;
    until(async || clicks.status().await.unsettled_flushes == 0).await;
    until(async || clicks.number("SELECT count(*) FROM click_layers").await <= 8).await;
    drop(projector);
    let people = all.iter().filter(|click| !click.is_bot).count() as u64;
    assert_eq!(clicks.number("SELECT CAST(sum(clicks) AS BIGINT) FROM click_hourly").await, people);

    // The horizon cuts through segments.
    clicks.analytics.keep_hours_before("2025-03-20T07:00:00Z".parse().unwrap()).await.unwrap();
    clicks.analytics.rebuild(&clicks.log, drop).await.unwrap();
    check(&clicks, &all, &mut random, false).await;

    let _projector = clicks.project(Retention { raw: DAY, hourly: DAY });
    until(async || clicks.number(DETAILED_LAYERS).await == 0).await;
    check(&clicks, &all, &mut random, true).await;
}

/// More segments than one step of a merge reads, most of them of one link in one quarter of an hour.
#[tokio::test]
async fn a_merge_of_many_steps_keeps_every_click_and_every_visitor() {
    let stores = Stores::sqlite();
    let clicks = Clicks::open(&stores).await;
    let visit = at("2025-01-05T10:00:00Z");
    let links = Vec::from_iter((0..20).map(Uuid::from_u128));
    for source in &WORDS[..3] {
        for part in 0..4 {
            let visit = |n: u32| Click {
                link: if n.is_multiple_of(4) { links[n as usize / 4 % 20] } else { LINK },
                visitor: n + 1,
                ..visit.with(Dimension::Source, source)
            };
            clicks.append((part * 16_000..).take(16_000).map(visit)).await;
        }
        clicks.catch_up().await;
    }
    let ask = async || clicks.ask(&links, question("2025-01-05", "2025-01-06", Bucket::Day, Zone::UTC)).await;
    let (before, by_link) = ask().await;
    assert!(before.total == 192_000 && before.visitors.abs_diff(64_000) < 1280, "{before:?}");

    let _projector = clicks.project(Retention { raw: DAY, hourly: DAY });
    until(async || {
        assert_eq!(ask().await.1, by_link);
        clicks.number(DETAILED_LAYERS).await == 0
    })
    .await;
    let (after, _) = ask().await;
    assert_eq!((after.breakdowns, after.visitors), (before.breakdowns, 64_000));
    assert_eq!(clicks.report("2025-01-05", "2025-01-06", Bucket::Day, Zone::UTC).await.total, by_link[7]);
}
