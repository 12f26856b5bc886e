//! Stores that a fast clock has written to.

use linkstone_event_store::click_log::Watermark;

use super::*;

on_both_databases!(a_lead_a_freshness_and_a_horizon_in_the_future_are_taken_back);

/// It renumbers batches, which Citus does not allow.
mod counting_goes_on_in_a_new_log_after_positions_in_the_future {
    one_test!(sqlite: counting_goes_on_in_a_new_log_after_positions_in_the_future(sqlite()));
    one_test!(#[ignore = "needs PostgreSQL"] postgres: counting_goes_on_in_a_new_log_after_positions_in_the_future(plain_postgres()));
}

const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

async fn a_lead_a_freshness_and_a_horizon_in_the_future_are_taken_back(stores: &Stores) {
    let clicks = Clicks::open(stores).await;
    clicks.count([ago(3 * DAY); 2]).await;
    clicks.count([ago(2 * DAY)]).await;
    let ahead_ms = (now() + YEAR).timestamp_millis();
    let update =
        "UPDATE click_checkpoint SET leader_until = $1, fresh_as_of = $1, horizon = $1, rolled_up_to = $1";
    clicks.db.execute(sql(update).bind(ahead_ms)).await.unwrap();
    assert_eq!(clicks.log.prune(u64::MAX, ahead_ms).await.unwrap(), 1);

    let _projector = clicks.project(Retention { raw: 30 * DAY, hourly: 90 * DAY });
    until(async || clicks.status().await.horizon < now()).await;
    clicks.count([ago(Duration::ZERO); 4]).await;
    assert!(clicks.status().await.fresh_as_of.unwrap() <= now());
    clicks.db.execute(sql("UPDATE click_hours SET clicks = 99 WHERE clicks = 4")).await.unwrap();
    clicks.analytics.rebuild(&clicks.log, drop).await.unwrap();
    assert_eq!(clicks.total().await, 7);
}

async fn counting_goes_on_in_a_new_log_after_positions_in_the_future(stores: &Stores) {
    let (clicks, log) = (Clicks::open(stores).await, stores.db_of(Schema::Clicks).await);
    clicks.count([ago(DAY); 2]).await;
    let backed_up = clicks.status().await.position;
    clicks.append([ago(DAY)]).await;
    let renumber = sql("UPDATE click_batches SET position = position + $1 WHERE position > $2");
    log.execute(renumber.bind(YEAR.as_micros() as u64).bind(backed_up)).await.unwrap();
    clicks.count([ago(DAY); 4]).await;
    assert_eq!(clicks.total().await, 7);

    log.execute(sql("DELETE FROM click_batches WHERE position > $1").bind(backed_up)).await.unwrap();
    clicks.count([ago(DAY); 8]).await;
    assert_eq!((clicks.total().await, clicks.status().await.lag_batches), (15, 0));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn clicks_that_a_node_dates_a_year_ahead_count_for_today() {
    let stores = Stores::postgres();
    let clicks = Clicks::open(&stores).await;
    let ahead_ms = (now() + YEAR).timestamp_millis();
    let producer = Uuid::new_v4();
    let watermark = Watermark { producer, watermark_ms: ahead_ms, dropped: 0, open_for: DAY };
    clicks.log.append(&[batch(producer, 0, vec![click(LINK, ahead_ms); 3])], Some(watermark)).await.unwrap();
    clicks.catch_up().await;
    assert!(clicks.status().await.fresh_as_of.unwrap() < now());
    for _ in ["counted", "rebuilt"] {
        assert_eq!(clicks.report("", "", Bucket::Day, Zone::UTC).await.total, 3);
        clicks.analytics.rebuild(&clicks.log, drop).await.unwrap();
    }
}
