//! One round of shipping: all that the store has committed goes into the next segments.
//!
//! Any number of processes may ship at once. Only one can write a number, and the others then read what it wrote.

mod attach;
mod check;

use std::time::{Duration, SystemTime};

pub(crate) use attach::leave;
use linkstone_event_store::{Error as LogError, Page, backup::BackupState};
use linkstone_operations::{
    archive::RowPage,
    tables::{self, ArchivedTable, CLICK_BATCHES, EVENTS, IDEMPOTENCY_RECORDS},
};
use linkstone_sql::{Dialect, Value, row};
use tokio::{
    task::spawn_blocking,
    time::{Instant, timeout},
};
use uuid::Uuid;

use crate::{
    Bucket, Error, Result, Store,
    chain::{self, segment_name},
    journal::{self, Changed},
    replay,
    segment::{Base, Header, Segment, Tip},
    state,
};

const SEGMENT_EVENTS: usize = 4096;
/// About 1.5 MB, which a write that shares their segment has to wait for.
const SEGMENT_CLICKS: u64 = 60_000;
const CLICKS_EVERY: Duration = Duration::from_secs(30);
/// Under load, the feeds' journal is looked at no more often than this.
const FEEDS_EVERY: Duration = Duration::from_millis(100);
/// A click database that is slower than this is left alone for a while, so that it holds up no write.
const CLICK_SIDE_TIMEOUT: Duration = Duration::from_secs(2);
const CLICK_SIDE_REST: Duration = Duration::from_secs(5);
/// A segment with events alone is safe to replay, so the store hears of those only now and then.
const RECORD_EVERY: Duration = Duration::from_millis(400);
/// No segment is packed or pruned within this time of being written. Later, a free number may be one that was taken.
const NUMBERS_STAY_TAKEN_FOR: Duration = Duration::from_secs(2);
/// How often a round starts again because another process was quicker.
const ATTEMPTS: usize = 16;

pub(crate) struct Shipper {
    store: Store,
    bucket: Bucket,
    wait: Duration,
    /// The newest segment. It is `None` whenever that is in doubt, and is then read from the bucket.
    tip: Option<Tip>,
    /// A moment at which the tip was the newest.
    was_newest_at: Moment,
    record_due: Instant,
    clicks_due: Instant,
    feeds_due: Instant,
    has_feed_journal: bool,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Occasion {
    Routine,
    /// A write waits for the round.
    Awaited,
    /// Clicks and feeds go along, whether or not they are due.
    Everything,
    /// The same, and the round names a base copy that was begun under this writer.
    BaseFinished(Base, Uuid),
}

/// What a round has come to.
pub(crate) struct Shipped {
    pub header: Header,
    /// Clicks or feeds' rows are left for another round.
    pub has_more: bool,
}

/// On both clocks, since the monotonic one stands still while a machine is suspended.
#[derive(Clone, Copy)]
struct Moment(Instant, SystemTime);

/// What a round takes from the click database.
#[derive(Default)]
struct ClickSide {
    feeds: Changed,
    batches: Vec<Vec<Value>>,
    through: Option<u64>,
    has_more: bool,
}

impl Shipper {
    pub fn new(store: Store, bucket: Bucket, wait: Duration) -> Self {
        let now = Instant::now();
        Self {
            store,
            bucket,
            wait,
            tip: None,
            was_newest_at: Moment::now(),
            record_due: now,
            clicks_due: now,
            feeds_due: now,
            has_feed_journal: false,
        }
    }

    /// When this returns, the backup has all that the primary had committed when it was called, and no other store has
    /// taken the backup over before that.
    pub async fn round(&mut self, occasion: Occasion) -> Result<Shipped> {
        let mut attempts = 0;
        while attempts < ATTEMPTS {
            let (state, tip) = self.open().await?;
            let rows = journal::PRIMARY.read(self.store.primary()).await?;
            let is_last_page = !rows.is_full;
            match self.ship(&state, tip, rows, &occasion).await {
                Ok(Some(shipped)) if is_last_page => return Ok(shipped),
                Ok(Some(_)) => {}
                Ok(None) => attempts += 1,
                Err(error) => return Err(self.failed(&state, error).await),
            }
        }
        Err(Error::Contended)
    }

    /// Makes sure that the chain awaits a base copy, which may begin once this returns.
    pub async fn begin_base(&mut self) -> Result<Header> {
        for _ in 0..ATTEMPTS {
            let (state, tip) = self.open().await?;
            if tip.header.awaits_base() {
                return Ok(tip.header);
            }
            let mut header = tip.next(self.store.events.clock.now().await?);
            header.begin_base();
            self.append(&state, header, Vec::new()).await?;
        }
        Err(Error::Contended)
    }

    /// `None` if the round has to start again.
    async fn ship(
        &mut self,
        state: &BackupState,
        mut tip: Tip,
        rows: Changed,
        occasion: &Occasion,
    ) -> Result<Option<Shipped>> {
        let is_asked = state.asked > state.answered;
        let is_awaited = is_asked || *occasion != Occasion::Routine;
        let click_side = self.click_side(&tip.header, occasion, is_awaited || !rows.pages.is_empty()).await;

        // The events are read last and the rows are written last, so no row in the backup refers to a link that it lacks.
        let log = self.store.events.log.clone();
        let mut head = None;
        let (mut header, mut pages) = loop {
            let page = match log.read(tip.header.mark(), SEGMENT_EVENTS).await {
                Err(LogError::Rewound(_)) => {
                    state::begin_check(self.store.primary(), state, &self.bucket.url()).await?;
                    return Ok(None);
                }
                page => page?,
            };
            if page.is_full && head.is_none() {
                head = Some(log.head().await?.position);
            }
            let is_last = !page.is_full || Some(page.through.position) >= head;
            let (header, pages) = self.with_events(&tip, page).await?;
            if is_last {
                break (header, pages);
            }
            let Some(appended) = self.append(state, header, pages).await? else { return Ok(None) };
            tip = appended;
        };
        let has_rows = !rows.entries.is_empty() || !click_side.feeds.entries.is_empty();
        pages.extend(rows.pages);
        pages.extend(click_side.feeds.pages);
        pages.extend(page_of(&CLICK_BATCHES, click_side.batches));
        header.click_position = click_side.through.unwrap_or(header.click_position);
        if !rows.is_full {
            header.wait_ms = state::milliseconds(self.wait);
            if let Occasion::BaseFinished(base, writer) = occasion
                && *writer == state.writer
                && header.base_begun == base.after
                && header.awaits_base()
            {
                header.base = Some(Base { at: header.at, ..base.clone() });
            }
        }

        let has_news = header.wait_ms != tip.header.wait_ms || header.base != tip.header.base;
        if has_news || !pages.is_empty() {
            let Some(appended) = self.append(state, header, pages).await? else { return Ok(None) };
            tip = appended;
        } else if is_awaited && !self.is_still_newest(state, tip.header.number).await? {
            self.tip = None;
            return Ok(None);
        }
        if click_side.through.is_some() && !click_side.has_more {
            self.clicks_due = Instant::now() + CLICKS_EVERY;
        }

        let is_behind = tip.header.number > state.number
            && (occasion.takes_everything() || Instant::now() >= self.record_due);
        // Only a request to the bucket shows that an error is over.
        let has_recovered = state.error.is_some() && (is_awaited || tip.header.number > state.number);
        if has_rows || has_news || is_asked || is_behind || has_recovered || state.wait != tip.header.wait() {
            let mut tx = self.store.primary().begin().await?;
            let wait = if rows.is_full { state.wait } else { tip.header.wait() };
            state::record(&mut tx, state, &tip, wait).await?;
            journal::PRIMARY.forget(&mut tx, rows.entries).await?;
            if is_asked && !rows.is_full {
                state::answer(&mut tx, state).await?;
            }
            tx.commit().await?;
            self.record_due = Instant::now() + RECORD_EVERY;
            self.forget_feeds(click_side.feeds.entries).await;
        }
        Ok(Some(Shipped { header: tip.header, has_more: click_side.has_more || click_side.feeds.is_full }))
    }

    async fn with_events(&self, tip: &Tip, page: Page) -> Result<(Header, Vec<RowPage>)> {
        let mut header = tip.next(self.store.events.clock.now().await?);
        header.set_mark(page.through);
        let claims = self.store.events.log.claims_of(&page.events).await?;
        let events = page_of(&EVENTS, page.events.into_iter().map(tables::event_row).collect());
        let claims = page_of(&IDEMPOTENCY_RECORDS, claims.into_iter().map(tables::claim_row).collect());
        Ok((header, events.into_iter().chain(claims).collect()))
    }

    async fn click_side(&mut self, tip: &Header, occasion: &Occasion, wants_feeds: bool) -> ClickSide {
        let now = Instant::now();
        let are_clicks_due = occasion.takes_everything() || now >= self.clicks_due;
        if !are_clicks_due && (!wants_feeds || now < self.feeds_due) {
            return ClickSide::default();
        }
        let clicks = &self.store.clicks;
        let read = async {
            if !self.has_feed_journal {
                journal::FEEDS.start(clicks.db()).await?;
            }
            let mut side =
                ClickSide { feeds: journal::FEEDS.read(clicks.db()).await?, ..ClickSide::default() };
            if are_clicks_due {
                let head = clicks.head().await?.position;
                let batches = clicks.read(tip.click_position, head, SEGMENT_CLICKS).await?;
                side.has_more = batches.last().is_some_and(|last| last.position < head);
                side.through = Some(batches.last().map_or(tip.click_position, |last| last.position));
                for batch in batches {
                    side.batches.push(
                        row![batch.position, batch.clicks, batch.stored_ms, batch.latest_ms, batch.bytes]
                            .into(),
                    );
                }
            }
            Ok::<_, Error>(side)
        };
        let cause = match timeout(CLICK_SIDE_TIMEOUT, read).await {
            Ok(Ok(side)) => {
                self.has_feed_journal = true;
                self.feeds_due = now + FEEDS_EVERY;
                return side;
            }
            Ok(Err(error)) => error.to_string(),
            Err(_) => "the click database is slow".to_owned(),
        };
        tracing::warn!(cause, "clicks and feeds have to wait for their backup");
        self.feeds_due = Instant::now() + CLICK_SIDE_REST;
        self.clicks_due = self.clicks_due.max(self.feeds_due);
        ClickSide::default()
    }

    /// Entries that stay are shipped again, which does no harm.
    async fn forget_feeds(&self, entries: linkstone_sql::Rows) {
        let forget = async {
            let mut tx = self.store.clicks.db().begin().await?;
            journal::FEEDS.forget(&mut tx, entries.clone()).await?;
            Ok::<_, Error>(tx.commit().await?)
        };
        if !entries.is_empty() {
            timeout(CLICK_SIDE_TIMEOUT, forget).await.ok();
        }
    }

    /// Writes the next segment. `None` if its number is taken, or if the store has changed hands since it was read.
    async fn append(
        &mut self,
        state: &BackupState,
        mut header: Header,
        pages: Vec<RowPage>,
    ) -> Result<Option<Tip>> {
        // If this future is dropped or fails, the segment may be there or not.
        self.tip = None;
        if !self.is_same_store(state).await? {
            return Ok(None);
        }
        if !pages.is_empty() {
            header.changed_at.get_or_insert(header.at);
        }
        let has_rows = replay::has_rows(&pages);
        let bucket = self.bucket.clone();
        let encode = move || {
            let (tip, plain) = Segment::encode(header, &pages)?;
            Ok::<_, Error>((tip, bucket.seal(&plain)?))
        };
        let (tip, sealed) = spawn_blocking(encode).await??;
        if has_rows {
            state::intend(self.store.primary(), state, &tip).await?;
        }
        let asked_at = Moment::now();
        let number = tip.header.number;
        if !self.bucket.create(&segment_name(number), sealed).await? || !self.was_never_taken(number).await? {
            return Ok(None);
        }
        self.was_newest_at = asked_at;
        self.tip = Some(tip.clone());
        Ok(Some(tip))
    }

    /// For a round with nothing to write. A store that has been taken over must not confirm even a repeat.
    async fn is_still_newest(&mut self, state: &BackupState, number: u64) -> Result<bool> {
        let asked_at = Moment::now();
        let is_newest = self.is_same_store(state).await?
            && !self.bucket.has(&segment_name(number + 1)).await?
            && self.was_never_taken(number + 1).await?;
        if is_newest {
            self.was_newest_at = asked_at;
        }
        Ok(is_newest)
    }

    /// Call it after a number was found free. If its segment has been pruned, so has the one before. If it has been packed,
    /// the mark of the chain's end is beyond it.
    async fn was_never_taken(&self, number: u64) -> Result<bool> {
        if number == 1 || self.was_newest_at.is_within(NUMBERS_STAY_TAKEN_FOR) {
            return Ok(true);
        }
        let previous = segment_name(number - 1);
        let (has_previous, reaches) =
            tokio::try_join!(self.bucket.has(&previous), chain::known_end(&self.bucket))?;
        Ok(has_previous && reaches < number)
    }

    /// Whether all that was read since `state` came from the same server. After a failover, a row may be an old one.
    async fn is_same_store(&self, state: &BackupState) -> Result<bool> {
        if self.store.primary().dialect() == Dialect::Sqlite {
            return Ok(true);
        }
        let now = state::read(self.store.primary()).await?;
        Ok(now.is_some_and(|now| {
            now.writer == state.writer && now.phase == state.phase && !now.is_on_new_server
        }))
    }

    /// Leaves the error where every process can show it.
    async fn failed(&self, state: &BackupState, error: Error) -> Error {
        state::record_error(self.store.primary(), state, &error).await.ok();
        error
    }
}

impl Moment {
    fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    fn is_within(self, span: Duration) -> bool {
        self.0.elapsed() < span && self.1.elapsed().is_ok_and(|elapsed| elapsed < span)
    }
}

impl Occasion {
    fn takes_everything(&self) -> bool {
        matches!(self, Self::Everything | Self::BaseFinished(..))
    }
}

fn page_of(table: &'static ArchivedTable, rows: Vec<Vec<Value>>) -> Option<RowPage> {
    (!rows.is_empty()).then_some(RowPage { table, are_deleted: false, rows })
}
