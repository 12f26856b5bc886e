//! Retention, rebuilds and dead letters. None of them may change a total.

use linkstone_analytics_projector::Error;

use super::*;

on_every_back_end!(
    pruning_rollup_and_a_rebuild_keep_every_total,
    a_rebuild_mends_damage_while_clicks_arrive,
    a_damaged_old_segment_holds_up_nothing_else_and_a_rebuild_removes_it,
    a_second_rebuild_is_refused_and_an_interrupted_one_changes_nothing,
    an_unreadable_batch_is_set_aside_and_a_retry_counts_nothing_twice,
    a_rebuild_stops_before_it_loses_counted_clicks,
    a_retry_brings_back_exactly_what_rebuilds_left_out,
    a_retry_that_cannot_tell_what_was_left_out_fails,
);

async fn pruning_rollup_and_a_rebuild_keep_every_total(stores: &Stores) {
    let clicks = Clicks::open(stores).await;
    clicks
        .append([
            at("2025-01-05T01:00:00Z"),
            at("2025-01-05T23:00:00Z").with(Dimension::Referrer, "a.example"),
        ])
        .await;
    clicks.append([ago(5 * DAY), Click { is_bot: true, ..ago(5 * DAY) }]).await;
    // This batch is kept for its second click; its first lies before the horizon.
    clicks.count([ago(5 * DAY), ago(DAY)]).await;
    let everything = async || Report {
        visitors_summed_before: None,
        ..clicks.report("2025-01-01", "", Bucket::Day, Zone::UTC).await
    };
    let before = everything().await;
    assert_eq!((before.total, before.bots), (5, 1));

    let _projector = clicks.project(Retention { raw: 2 * DAY, hourly: 10 * DAY });
    until(async || clicks.number("SELECT count(*) FROM click_days").await == 1).await;
    until(async || {
        clicks.report("2025-01-01", "", Bucket::Day, Zone::UTC).await.visitors_summed_before.is_some()
    })
    .await;
    assert_eq!(clicks.log.backlog(0).await.unwrap().batches, 1);
    assert_eq!(
        clicks.number("SELECT CAST(sum(clicks) AS BIGINT) FROM click_daily WHERE day = '2025-01-05'").await,
        2
    );
    assert_eq!(everything().await, before);
    for tz in ["America/Los_Angeles", "Pacific/Auckland"].map(|name| name.parse::<Zone>().unwrap()) {
        assert_eq!(clicks.report("2025-01-05", "2025-01-06", Bucket::Day, tz).await.total, 2, "{tz}");
    }

    clicks.count([Click { visitor: 2, ..at("2025-01-05T12:00:00Z") }]).await;
    let with_late_click = everything().await;
    assert_eq!(clicks.analytics.rebuild(&clicks.log, drop).await.unwrap(), 2);
    assert_eq!((everything().await, clicks.total().await), (with_late_click, 6));
}

async fn a_rebuild_mends_damage_while_clicks_arrive(stores: &Stores) {
    let (clicks, operator) = (Clicks::open(stores).await, Clicks::open(stores).await);
    let visit = ago(Duration::ZERO);
    clicks.count([visit; 10]).await;
    clicks.db.execute(sql("UPDATE click_hours SET clicks = 99, cells = 'nonsense'")).await.unwrap();
    clicks.db.execute(sql("DELETE FROM click_totals")).await.unwrap();
    clicks.db.execute(sql("UPDATE click_segments SET checksum = checksum + 1")).await.unwrap();
    let mut damaged = clicks.analytics.start_report(question("", "", Bucket::Day, Zone::UTC)).await.unwrap();
    assert!(matches!(damaged.add_links(&[LINK]).await, Err(Error::DamagedSegment(_))));
    let _projector = clicks.project(FOR_EVER);
    // Enough links to leave an unsettled layer for the switch.
    clicks.count((0..3000).map(|n| Click { link: Uuid::from_u128(n), ..visit })).await;

    let visitors = async {
        for sent in 1..=40 {
            clicks.append([visit]).await;
            // Spreads the clicks over several flushes.
            if sent % 10 == 0 {
                until(async || clicks.status().await.lag_batches == 0).await;
            }
        }
    };
    let mut last_progress = None;
    let rebuild = operator.analytics.rebuild(&operator.log, |progress| last_progress = Some(progress));
    tokio::join!(rebuild, visitors).0.unwrap();
    clicks.catch_up().await;

    let report = clicks.report("", "", Bucket::Day, Zone::UTC).await;
    assert_eq!((report.total, report.breakdowns[Dimension::Country]["DE"]), (51, 51));
    until(async || clicks.total().await == 51).await;
    assert!(last_progress.unwrap().done >= 3010);
}

async fn a_damaged_old_segment_holds_up_nothing_else_and_a_rebuild_removes_it(stores: &Stores) {
    let clicks = Clicks::open(stores).await;
    clicks.count([at("2025-01-05T12:00:00Z")]).await;
    clicks.db.execute(sql("UPDATE click_segments SET checksum = checksum + 1")).await.unwrap();
    clicks.count([at("2025-03-05T12:00:00Z"); 2]).await;
    let _projector = clicks.project(Retention { raw: DAY, hourly: DAY });
    let since = async |from| clicks.report(from, "", Bucket::Day, Zone::UTC).await;
    until(async || since("2025-03-01").await.visitors_summed_before.is_some()).await;

    clicks.count([ago(Duration::ZERO); 4]).await;
    clicks.analytics.rebuild(&clicks.log, drop).await.unwrap();
    assert_eq!((since("2025-01-01").await.total, clicks.total().await), (6, 7));
}

async fn a_second_rebuild_is_refused_and_an_interrupted_one_changes_nothing(stores: &Stores) {
    let (clicks, operator) = (Clicks::open(stores).await, Clicks::open(stores).await);
    clicks.count([ago(DAY); 3]).await;
    let has_begun = CancellationToken::new();
    let mut first = Box::pin(operator.analytics.rebuild(&operator.log, |_| has_begun.cancel()));
    tokio::select! {
        biased;
        () = has_begun.cancelled() => {}
        ended = &mut first => panic!("{ended:?} before any progress"),
    }
    assert!(clicks.status().await.rebuilding);
    assert!(matches!(clicks.analytics.rebuild(&clicks.log, drop).await, Err(Error::Rebuilding)));

    drop(first);
    until(async || !clicks.status().await.rebuilding).await;
    assert_eq!((clicks.total().await, clicks.status().await.generation), (3, 1));
    assert_eq!(clicks.analytics.rebuild(&clicks.log, drop).await.unwrap(), 2);
    assert_eq!(clicks.total().await, 3);
}

async fn an_unreadable_batch_is_set_aside_and_a_retry_counts_nothing_twice(stores: &Stores) {
    let clicks = Clicks::open(stores).await;
    let part = |first_sequence, count| batch(Uuid::nil(), first_sequence, vec![ago(DAY); count]);
    let [mut mendable, mut lost] = [part(0, 10), part(20, 1)];
    (mendable.bytes[50], lost.bytes) = (!mendable.bytes[50], Vec::new());
    clicks.log.append(&[mendable, lost, part(6, 6)], None).await.unwrap();
    clicks.catch_up().await;

    let letters = clicks.analytics.dead_letters(0).await.unwrap();
    let [mendable, lost] = &letters[..] else { panic!("{letters:?}") };
    assert_eq!((mendable.clicks, mendable.attempts, clicks.total().await), (10, 3, 6));
    let retry = async |position| clicks.analytics.retry_dead_letter(&clicks.log, position).await;
    assert!(retry(mendable.position).await.unwrap_err().to_string().contains("checksum"));

    overwrite(stores, mendable.position, part(0, 10).bytes).await;
    clicks.analytics.rebuild(&clicks.log, drop).await.unwrap();
    assert_eq!(retry(mendable.position).await.unwrap(), 6);
    assert!(matches!(retry(mendable.position).await, Err(Error::NoDeadLetter(_))));
    clicks.analytics.discard_dead_letter(lost.position).await.unwrap();
    assert_eq!((clicks.total().await, clicks.status().await.dead_letters), (12, 0));
    clicks.analytics.rebuild(&clicks.log, drop).await.unwrap();
    assert_eq!(clicks.total().await, 12);
}

async fn a_rebuild_stops_before_it_loses_counted_clicks(stores: &Stores) {
    let clicks = Clicks::open(stores).await;
    clicks.count([ago(DAY); 2]).await;
    clicks.count([ago(DAY); 3]).await;
    overwrite(stores, clicks.status().await.position, b"rotten".into()).await;

    let refused = clicks.analytics.rebuild(&clicks.log, drop).await;
    assert!(matches!(refused, Err(Error::WouldLoseClicks { clicks: 3, .. })), "{refused:?}");
    assert_eq!((clicks.total().await, clicks.status().await.dead_letters), (5, 1));
    until(async || !clicks.status().await.rebuilding).await;
    clicks.analytics.rebuild(&clicks.log, drop).await.unwrap();
    assert_eq!(clicks.total().await, 2);
}

/// Counts three clicks, and makes their batch a dead letter by damaging it for a rebuild. Returns its position.
async fn count_and_damage_for_a_rebuild(stores: &Stores, clicks: &Clicks, age: Duration) -> (u64, Vec<u8>) {
    clicks.count([ago(age); 3]).await;
    let stored = clicks.log.get(clicks.status().await.position).await.unwrap().unwrap();
    clicks.count([ago(DAY); 2]).await;
    overwrite(stores, stored.position, b"rotten".into()).await;
    clicks.analytics.rebuild(&clicks.log, drop).await.unwrap_err();
    until(async || !clicks.status().await.rebuilding).await;
    (stored.position, stored.bytes)
}

async fn a_retry_brings_back_exactly_what_rebuilds_left_out(stores: &Stores) {
    let clicks = Clicks::open(stores).await;
    for (round, (further_rebuilds, left_out)) in (1..).zip([(0, 0), (1, 3), (2, 3), (0, 0)]) {
        let (position, bytes) = count_and_damage_for_a_rebuild(stores, &clicks, DAY).await;
        for _ in 0..further_rebuilds {
            clicks.analytics.rebuild(&clicks.log, drop).await.unwrap();
        }
        assert_eq!(clicks.total().await, 5 * round - left_out);
        overwrite(stores, position, bytes).await;
        assert_eq!(clicks.analytics.retry_dead_letter(&clicks.log, position).await.unwrap(), left_out);
        assert_eq!((clicks.total().await, clicks.status().await.dead_letters), (5 * round, 0));
    }
}

async fn a_retry_that_cannot_tell_what_was_left_out_fails(stores: &Stores) {
    let clicks = Clicks::open(stores).await;
    let (position, bytes) = count_and_damage_for_a_rebuild(stores, &clicks, 5 * DAY).await;
    clicks.analytics.rebuild(&clicks.log, drop).await.unwrap();
    overwrite(stores, position, bytes).await;
    let horizon = sql("UPDATE click_checkpoint SET horizon = $1").bind(ago(2 * DAY).at_ms);
    clicks.db.execute(horizon).await.unwrap();

    let refused = clicks.analytics.retry_dead_letter(&clicks.log, position).await;
    assert!(matches!(refused, Err(Error::TooOldToRecount { clicks: 3, .. })), "{refused:?}");
    assert_eq!((clicks.total().await, clicks.status().await.dead_letters), (2, 1));
}

async fn overwrite(stores: &Stores, position: u64, bytes: Vec<u8>) {
    let update = "UPDATE click_batches SET data = $1 WHERE position = $2";
    assert_ne!(stores.change_batches(update, |query| query.bind(bytes.clone()).bind(position)).await, 0);
}
