//! Delivers batches to the click log at least once, by way of the spool while the log is away.

use std::{
    io,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use linkstone_event_store::click_log::{ClickLog, EncodedBatch, Watermark};
use tokio::{
    sync::mpsc,
    time::{Instant, timeout},
};

use super::{ClickStats, spool::Spool};

const APPEND_TIMEOUT: Duration = Duration::from_secs(3);
/// After a failed append, batches go straight to the spool for this long.
const RETRY_AFTER: Duration = Duration::from_secs(1);
/// How often the spool directory is searched for what dead processes have left.
const ADOPT_EVERY: Duration = Duration::from_secs(10);
/// How long a shutdown goes on sending spooled batches. The next run sends the rest.
const LAST_DELIVERY: Duration = Duration::from_secs(5);
/// Parcels that have queued up share a commit.
const PARCELS_PER_APPEND: usize = 16;

/// What one sealing gave.
pub(super) struct Parcel {
    pub batches: Vec<EncodedBatch>,
    pub watermark_ms: i64,
    pub is_last: bool,
}

pub(super) struct Shipper {
    log: ClickLog,
    spool: Spool,
    /// The spool of a dead process, while it is being sent.
    adopted: Option<Spool>,
    max_stale: Duration,
    stats: Arc<ClickStats>,
    /// Set while the log is away.
    retry_at: Option<Instant>,
    adopt_at: Instant,
    is_dropping: bool,
}

impl Shipper {
    pub fn new(log: ClickLog, spool: Spool, max_stale: Duration, stats: Arc<ClickStats>) -> Self {
        let adopt_at = Instant::now();
        Self { log, spool, adopted: None, max_stale, stats, retry_at: None, adopt_at, is_dropping: false }
    }

    pub async fn run(mut self, mut queue: mpsc::Receiver<Parcel>) {
        let mut parcels = Vec::new();
        while queue.recv_many(&mut parcels, PARCELS_PER_APPEND).await > 0 {
            let Some(&Parcel { watermark_ms, is_last, .. }) = parcels.last() else { continue };
            let batches: Vec<_> = parcels.drain(..).flat_map(|parcel| parcel.batches).collect();
            if is_last {
                return self.finish(&batches, watermark_ms).await;
            }
            self.ship(&batches, watermark_ms, self.max_stale).await;
            // One file at least, so that the spool empties under any load; more while nothing else waits.
            while self.send_spooled().await && queue.is_empty() {}
        }
    }

    async fn finish(mut self, batches: &[EncodedBatch], watermark_ms: i64) {
        let deadline = Instant::now() + LAST_DELIVERY;
        self.retry_at = self.retry_at.map(|_| Instant::now());
        while !self.spool.is_empty() && Instant::now() < deadline && self.send_spooled().await {}
        if self.ship(batches, watermark_ms, Duration::ZERO).await && self.spool.is_empty() {
            report(self.spool.remove().await);
        } else if !self.spool.is_empty() {
            tracing::warn!(bytes = self.spool.bytes(), "clicks stay in the spool; the next run sends them");
        }
    }

    /// Returns whether the log took the batches. If not, they are spooled or dropped.
    async fn ship(&mut self, batches: &[EncodedBatch], watermark_ms: i64, open_for: Duration) -> bool {
        let (producer, dropped) = (self.spool.producer(), self.stats.dropped.load(Relaxed));
        // A watermark must not pass clicks that are still on disk.
        let is_behind = !self.spool.is_empty();
        let watermark = (!is_behind).then_some(Watermark { producer, watermark_ms, dropped, open_for });
        if self.append(batches, watermark).await {
            self.is_dropping = false;
            return true;
        }
        for batch in batches {
            if let Err(error) = self.spool.push(batch).await {
                self.stats.dropped.fetch_add(batch.clicks, Relaxed);
                if !std::mem::replace(&mut self.is_dropping, true) {
                    tracing::error!(%error, "dropping clicks: the click log is away and the spool takes no more");
                }
            }
        }
        self.stats.spooled_bytes.store(self.spool.bytes(), Relaxed);
        false
    }

    /// Sends the oldest file of this run's spool, or else of a dead run's. Returns whether there may be more to send.
    async fn send_spooled(&mut self) -> bool {
        if self.is_waiting() {
            return false;
        }
        if self.adopted.is_none() && Instant::now() >= self.adopt_at {
            self.adopted = report(self.spool.adopt_another().await).flatten();
            self.adopt_at = Instant::now() + ADOPT_EVERY;
        }
        if let Some(emptied) = self.adopted.take_if(|adopted| adopted.is_empty()) {
            // Its process is dead and its clicks are in, so nothing need wait for its watermark any more.
            let closed = timeout(APPEND_TIMEOUT, self.log.close_producer(emptied.producer())).await;
            let is_gone = matches!(closed, Ok(Ok(()))) && report(emptied.remove().await).is_some();
            if is_gone {
                self.adopt_at = Instant::now();
            }
            return is_gone;
        }

        let Some(file) = report(self.next_spool().oldest().await).flatten() else { return false };
        if !self.append(&file.batches, None).await {
            return false;
        }
        if file.damaged_bytes > 0 {
            self.stats.dropped.fetch_add(file.lost_clicks, Relaxed);
            tracing::error!(
                bytes = file.damaged_bytes,
                clicks = file.lost_clicks,
                "skipped damage in the click spool"
            );
        }
        report(self.next_spool().remove_oldest().await);
        self.stats.spooled_bytes.store(self.spool.bytes(), Relaxed);
        true
    }

    fn next_spool(&mut self) -> &mut Spool {
        match &mut self.adopted {
            Some(adopted) if self.spool.is_empty() => adopted,
            _ => &mut self.spool,
        }
    }

    fn is_waiting(&self) -> bool {
        self.retry_at.is_some_and(|at| Instant::now() < at)
    }

    /// An append that fails may have committed. Sending its batches again is safe: a click's id counts once.
    async fn append(&mut self, batches: &[EncodedBatch], watermark: Option<Watermark>) -> bool {
        if self.is_waiting() {
            return false;
        }
        let error = match timeout(APPEND_TIMEOUT, self.log.append(batches, watermark)).await {
            Ok(Ok(())) => {
                self.stats.delivered.fetch_add(batches.iter().map(|batch| batch.clicks).sum(), Relaxed);
                if self.retry_at.take().is_some() {
                    tracing::info!("the click log is back");
                }
                return true;
            }
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("no answer within {APPEND_TIMEOUT:?}"),
        };
        self.stats.failed_appends.fetch_add(1, Relaxed);
        if self.retry_at.replace(Instant::now() + RETRY_AFTER).is_none() {
            tracing::warn!(error, "the click log is away; spooling clicks to disk");
        }
        false
    }
}

/// Trouble with the spool's files must not stop the clicks that can be delivered.
fn report<T>(result: io::Result<T>) -> Option<T> {
    result.inspect_err(|error| tracing::warn!(%error, "cannot use the click spool")).ok()
}
