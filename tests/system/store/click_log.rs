//! What the click log promises its writers and its reader.

use std::{ops::Range, time::Duration};

use linkstone_domain::click::{self as domain, ByDimension, Dimension, VisitorHash};
use linkstone_event_store::click_log::{ClickBatch, ClickLog, EncodedBatch, StoredBatch, Watermark};
use linkstone_migrations::Schema;
use uuid::Uuid;

use super::{Stores, in_time, now};

on_both_databases!(
    a_reader_skips_nothing_while_processes_append,
    a_read_is_bounded_by_clicks_and_never_empty_before_the_end,
    the_slowest_open_producer_sets_the_freshness,
    pruning_takes_only_what_is_old_and_counted,
    positions_rise_even_after_the_log_was_lost,
);

pub async fn open(stores: &Stores) -> ClickLog {
    ClickLog::new(stores.db_of(Schema::Clicks).await)
}

/// A click with its values as texts.
#[derive(Clone, Copy, Debug)]
pub struct Click {
    pub link: Uuid,
    pub at_ms: i64,
    pub is_bot: bool,
    /// 0 for none.
    pub visitor: u32,
    pub texts: ByDimension<&'static str>,
}

impl Click {
    pub fn with(mut self, dimension: Dimension, text: &'static str) -> Self {
        self.texts[dimension] = text;
        self
    }
}

/// A direct visit from a German phone.
pub fn click(link: Uuid, at_ms: i64) -> Click {
    let texts = ByDimension::from_fn(|dimension| dimension.described().unstated);
    let click = Click { link, at_ms, is_bot: false, visitor: 1, texts };
    click.with(Dimension::Country, "DE").with(Dimension::Device, "mobile")
}

pub fn batch(producer: Uuid, first_sequence: u64, clicks: Vec<Click>) -> EncodedBatch {
    let mut batch = ClickBatch { producer, first_sequence, ..ClickBatch::default() };
    for Click { link, at_ms, is_bot, visitor, texts } in clicks {
        let visitor = VisitorHash::new(visitor);
        batch.push(domain::Click { link, at_ms, is_bot, visitor, ..Default::default() }, texts);
    }
    batch.encode()
}

fn numbered(sequences: Range<u64>, at_ms: i64) -> EncodedBatch {
    batch(Uuid::nil(), sequences.start, sequences.map(|_| click(Uuid::nil(), at_ms)).collect())
}

fn first_sequences(stored: &[StoredBatch]) -> Vec<u64> {
    stored.iter().map(|stored| ClickBatch::decode(&stored.bytes).unwrap().first_sequence).collect()
}

async fn a_reader_skips_nothing_while_processes_append(stores: &Stores) {
    let reader = open(stores).await;
    for writer in 0..4 {
        let log = open(stores).await;
        tokio::spawn(async move {
            for n in (writer * 100..).step_by(2).take(50) {
                log.append(&[numbered(n..n + 1, 1), numbered(n + 1..n + 2, 1)], None).await.unwrap();
            }
        });
    }
    let (mut seen, mut position) = (Vec::new(), 0);
    in_time(async {
        while seen.len() < 400 {
            let page = reader.read(position, u64::MAX, 7).await.unwrap();
            position = page.last().map_or(position, |stored| stored.position);
            seen.extend(first_sequences(&page));
        }
    })
    .await;
    seen.sort_unstable();
    assert!(seen.into_iter().eq(0..400));
}

async fn a_read_is_bounded_by_clicks_and_never_empty_before_the_end(stores: &Stores) {
    let log = open(stores).await;
    assert_eq!(log.read(0, u64::MAX, 10).await.unwrap(), []);
    log.append(&[0..50, 50..55, 55..60, 60..65].map(|range| numbered(range, 1)), None).await.unwrap();
    let first = log.read(0, u64::MAX, 10).await.unwrap();
    assert_eq!(first_sequences(&first), [0]);
    let position = first[0].position;
    assert_eq!(first_sequences(&log.read(position, u64::MAX, 9).await.unwrap()), [50, 55]);
    assert_eq!(first_sequences(&log.read(0, position + 1, 1000).await.unwrap()), [0, 50]);
    let backlog = log.backlog(position).await.unwrap();
    assert_eq!((backlog.batches, backlog.clicks), (3, 15));
}

async fn the_slowest_open_producer_sets_the_freshness(stores: &Stores) {
    let (log, start_ms) = (open(stores).await, now().timestamp_millis());
    let report = async |producer, seconds_ago: i64, open_seconds| {
        let (watermark_ms, open_for) = (start_ms - seconds_ago * 1000, Duration::from_secs(open_seconds));
        let watermark = Watermark { producer: Uuid::from_u128(producer), watermark_ms, dropped: 2, open_for };
        log.append(&[], Some(watermark)).await.unwrap();
    };
    let seconds_ago = async || (start_ms - log.head().await.unwrap().complete_before_ms) / 1000;

    report(1, 10, 3600).await;
    report(2, 20, 3600).await;
    report(3, 30, 3600).await;
    report(4, 4000, 3600).await;
    assert_eq!(seconds_ago().await, 30, "the fourth has been silent for too long");
    log.close_producer(Uuid::from_u128(3)).await.unwrap();
    assert_eq!(seconds_ago().await, 20);
    report(2, 15, 0).await;
    assert_eq!(seconds_ago().await, 10);
    report(1, 10, 0).await;
    assert!(seconds_ago().await <= 2, "with no producer it follows the clock");
    assert_eq!(log.dropped().await.unwrap(), 8);
}

async fn pruning_takes_only_what_is_old_and_counted(stores: &Stores) {
    let log = open(stores).await;
    let batches: Vec<_> =
        (0..).zip([10, 30, 10, 10, 30]).map(|(n, at_ms)| numbered(n..n + 1, at_ms)).collect();
    log.append(&batches, None).await.unwrap();
    let third = log.read(0, u64::MAX, 100).await.unwrap()[2].position;
    assert_eq!(log.prune(third, 20).await.unwrap(), 2);
    assert_eq!(first_sequences(&log.read(0, u64::MAX, 100).await.unwrap()), [1, 3, 4]);
}

async fn positions_rise_even_after_the_log_was_lost(stores: &Stores) {
    let log = open(stores).await;
    log.append(&[numbered(0..1, 1), numbered(1..2, 1)], None).await.unwrap();
    let passed = log.head().await.unwrap().position;
    stores.change_batches("DELETE FROM click_batches", |query| query).await;
    log.append(&[numbered(2..3, 1)], None).await.unwrap();
    assert_eq!(first_sequences(&log.read(passed, u64::MAX, 10).await.unwrap()), [2]);
}
