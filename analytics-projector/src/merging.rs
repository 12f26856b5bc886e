//! The merges that a leader has under way, and when the next is due.

use std::time::{Duration, Instant};

use linkstone_domain::Time;
use linkstone_sql::{Db, Tx};

use crate::{
    Error, Result,
    facts::{
        fact::period_of,
        layers::{self, State},
        merge::{MAX_INPUTS, Merge, Purpose},
        plan,
    },
};

/// Layers are settled once there are enough for a full merge, or the oldest or the newest has this age.
const SETTLE_OLDEST: Duration = Duration::from_secs(60);
const SETTLE_NEWEST: Duration = Duration::from_secs(4);
/// Reports probe every layer, so with this many unsettled ones the log waits.
const MAX_UNSETTLED: usize = 2 * MAX_INPUTS;
/// The layers of a merge that has met a damaged segment are left alone for this long. Others go on being merged.
const DAMAGE_PAUSE: Duration = Duration::from_secs(60);

pub struct Merging {
    /// Each unsettled layer, and since when this leader has known it. Oldest first.
    unsettled: Vec<(u64, Instant)>,
    settling: Option<Merge>,
    /// The last goes first. So small layers are merged as they come, however long a large merge takes.
    running: Vec<Merge>,
    /// Whether another merge may have become worthwhile since the layers were last looked at.
    has_news: bool,
    roll_up_before_ms: i64,
    failed: Vec<(Merge, Instant)>,
}

impl Merging {
    pub fn new(unsettled: Vec<u64>) -> Self {
        let mut merging = Self {
            unsettled: Vec::new(),
            settling: None,
            running: Vec::new(),
            has_news: true,
            roll_up_before_ms: 0,
            failed: Vec::new(),
        };
        merging.note_flush(State::Unsettled, unsettled);
        merging
    }

    pub fn note_flush(&mut self, state: State, layers: Vec<u64>) {
        self.has_news |= !layers.is_empty();
        if state == State::Unsettled {
            self.unsettled.extend(layers.into_iter().map(|layer| (layer, Instant::now())));
        }
    }

    pub fn roll_up_before(&mut self, before_ms: i64) {
        self.roll_up_before_ms = before_ms;
        self.has_news = true;
    }

    pub fn has_unsettled(&self) -> bool {
        !self.unsettled.is_empty()
    }

    pub fn is_far_behind(&self) -> bool {
        self.unsettled.len() >= MAX_UNSETTLED
    }

    pub fn is_settling_due(&self) -> bool {
        let is_older = |layer: Option<&(u64, Instant)>, age| layer.is_some_and(|it| it.1.elapsed() >= age);
        self.settling.is_some()
            || self.unsettled.len() >= MAX_INPUTS
            || is_older(self.unsettled.first(), SETTLE_OLDEST)
            || is_older(self.unsettled.last(), SETTLE_NEWEST)
    }

    pub async fn settle_some(&mut self, tx: &mut Tx) -> Result<()> {
        let begin = || Merge::new(self.unsettled.iter().map(|(layer, _)| *layer).collect(), Purpose::Settle);
        let mut merge = self.settling.take().unwrap_or_else(begin);
        if merge.step(tx).await? {
            self.unsettled.retain(|(layer, _)| !merge.uses(*layer));
            self.has_news = true;
        } else {
            self.settling = Some(merge);
        }
        Ok(())
    }

    /// Begins a merge of settled layers if one is due. Returns whether any is under way.
    pub async fn plan(&mut self, db: &Db, now: Time) -> Result<bool> {
        if std::mem::take(&mut self.has_news) {
            let mut tx = db.snapshot().await?;
            let mut free = layers::live(&mut tx).await?;
            tx.commit().await?;
            self.failed.retain(|(_, at)| at.elapsed() < DAMAGE_PAUSE);
            let merges =
                || self.running.iter().chain(&self.settling).chain(self.failed.iter().map(|it| &it.0));
            free.retain(|layer| layer.state == State::Settled && !merges().any(|merge| merge.uses(layer.id)));
            // A rollup wants all layers of its period, so it waits for the merges that have some.
            let roll_up =
                if self.running.is_empty() { plan::roll_up(&free, self.roll_up_before_ms) } else { None };
            let compaction = || plan::compaction(&free, period_of(now.timestamp_millis()));
            self.running.extend(roll_up.or_else(|| Some(Merge::new(compaction()?, Purpose::Compact))));
        }
        Ok(!self.running.is_empty())
    }

    pub async fn merge_some(&mut self, tx: &mut Tx) -> Result<()> {
        let Some(merge) = self.running.last_mut() else { return Ok(()) };
        match merge.step(tx).await {
            Ok(false) => {}
            Ok(true) => {
                self.running.pop();
                self.has_news = true;
            }
            // A step reads before it writes, so nothing has changed. New clicks must go on being counted.
            Err(error @ Error::DamagedSegment(_)) => {
                tracing::error!(%error, "cannot merge the segments of clicks");
                self.failed.extend(self.running.pop().map(|merge| (merge, Instant::now())));
                self.has_news = true;
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
