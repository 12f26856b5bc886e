//! Finding the end of the chain, and catching up with it where the store is behind.

use linkstone_event_store::{
    Mark,
    backup::{BackupPhase, BackupState},
};
use linkstone_migrations::Schema;

use super::{ATTEMPTS, Moment, Shipper};
use crate::{
    Error, Result,
    chain::Reader,
    journal, replay,
    segment::{Header, Segment, Tip},
    state,
};

impl Shipper {
    /// Returns once the store is open and the newest segment is known.
    pub async fn open(&mut self) -> Result<(BackupState, Tip)> {
        let url = self.bucket.url();
        for _ in 0..ATTEMPTS {
            let state = state::read(self.store.primary()).await?;
            let state = state.filter(|state| state.url.as_ref() == Some(&url)).ok_or(Error::Detached)?;
            let step = match (state.phase, &self.tip) {
                (BackupPhase::Off | BackupPhase::Recovery, _) => return Err(Error::Detached),
                (BackupPhase::Stopped, _) => return Err(Error::Stopped(state.error.unwrap_or_default())),
                _ if state.is_on_new_server => state::begin_check(self.store.primary(), &state, &url).await,
                (BackupPhase::Checking, _) => Box::pin(self.check(&state)).await,
                (BackupPhase::Shipping, Some(tip))
                    if tip.header.writer == state.writer && tip.header.number >= state.number =>
                {
                    let tip = tip.clone();
                    return Ok((state, tip));
                }
                (BackupPhase::Shipping, _) => Box::pin(self.follow(&state)).await,
            };
            if let Err(error) = step {
                return Err(self.failed(&state, error).await);
            }
        }
        Err(Error::Contended)
    }

    /// Reads what this store's other processes have shipped, or this one without hearing of it.
    async fn follow(&mut self, state: &BackupState) -> Result<()> {
        let began = Moment::now();
        let bucket = self.bucket.clone();
        let (mut reader, mut tip) = Reader::after_recorded(&bucket, state).await?;
        while let Some(segment) = reader.next().await? {
            self.check_term(state, segment.header())?;
            // This stops the store only if it still has the writer that was read.
            if segment.header().writer != state.writer {
                return Err(Error::Rival);
            }
            if !self.has_all_of(&segment).await? {
                return state::begin_check(self.store.primary(), state, &bucket.url()).await;
            }
            tip = Some(segment.tip);
        }
        self.was_newest_at = began;
        self.tip = tip;
        if self.tip.is_none() {
            let header = self.claim(state, &Tip::default(), state.mark).await?;
            self.append(state, header, Vec::new()).await?;
        }
        Ok(())
    }

    /// Replays what the store lacks. It then writes an empty segment under its new writer, so that no segment which an
    /// earlier one had on its way can still arrive, and opens the store.
    async fn check(&mut self, state: &BackupState) -> Result<()> {
        let began = Moment::now();
        let bucket = self.bucket.clone();
        let store = self.store.clone();
        let log = &store.events.log;
        let (mut reader, recorded) = Reader::after_recorded(&bucket, state).await?;
        let mut tip = recorded.unwrap_or_default();
        let mut mark =
            if log.holds(&[state.mark]).await? { state.mark } else { self.refill_log(state).await? };
        let mut replayed = 0;
        while let Some(mut segment) = reader.next().await? {
            self.check_term(state, segment.header())?;
            // A server of their own has lost nothing with the primary, and its rows may be newer.
            if store.has_click_server {
                segment.pages.retain(|page| page.table.schema == Schema::Log);
            }
            let is_new = !self.has_all_of(&segment).await?;
            if is_new && state.has_gap {
                return Err(Error::Diverged("what happened while the backup was off".to_owned()));
            }
            if is_new {
                replay::events(&store, &segment.pages).await?;
                replayed += 1;
            }
            if let Err(error) = replay::clicks_anew(&store, &segment.pages).await {
                tracing::warn!(%error, "cannot take clicks from the backup");
            }
            // Where replayed events have got other positions, they are shipped once more.
            if log.holds(&[segment.header().mark()]).await? {
                mark = segment.header().mark();
            }
            let mut tx = store.primary().begin().await?;
            if !state::advance(&mut tx, state, &segment.tip, mark, state.has_gap).await? {
                return Ok(());
            }
            if is_new {
                replay::rows(&store, &mut tx, &segment.pages).await?;
            }
            tx.commit().await?;
            tip = segment.tip;
        }
        if replayed > 0 {
            tracing::warn!(segments = replayed, "the store was behind its backup, and has caught up");
        }

        self.was_newest_at = began;
        if tip.header.writer != state.writer {
            let header = self.claim(state, &tip, mark).await?;
            let Some(claim) = self.append(state, header, Vec::new()).await? else { return Ok(()) };
            tip = claim;
        }
        let mut tx = store.primary().begin().await?;
        state::record(&mut tx, state, &tip, state.wait).await?;
        tx.commit().await?;
        self.tip = Some(tip);
        Ok(())
    }

    /// The header of a writer's first segment.
    async fn claim(&self, state: &BackupState, tip: &Tip, mark: Mark) -> Result<Header> {
        let mut header = tip.next(self.store.events.clock.now().await?);
        header.backup = state.backup;
        header.term = state.term;
        header.writer = state.writer;
        header.set_mark(mark);
        if state.has_gap || header.number == 1 {
            // A process that was turning the backup off may have dropped some triggers. It drops none from now on.
            journal::PRIMARY.start(self.store.primary()).await?;
            journal::FEEDS.start(self.store.clicks.db()).await?;
            header.wait_ms = state::milliseconds(self.wait);
            header.start_over(&self.store).await?;
        }
        Ok(header)
    }

    /// For a log that has lost more than the primary's tables have, as EventStoreDB can. Returns a mark that it has kept.
    async fn refill_log(&self, state: &BackupState) -> Result<Mark> {
        let diverged = || Error::Diverged("the link log's last events".to_owned());
        if state.has_gap {
            return Err(diverged());
        }
        let mut back = 1;
        loop {
            let from = state.number.saturating_sub(back).max(1);
            let mut reader = Reader::open(&self.bucket, from).await?;
            let mark = reader.expect_next().await?.header().mark();
            if self.store.events.log.holds(&[mark]).await? {
                for _ in from..state.number {
                    replay::events(&self.store, &reader.expect_next().await?.pages).await?;
                }
                return Ok(mark);
            }
            if from == 1 {
                return Err(diverged());
            }
            back *= 2;
        }
    }

    fn check_term(&self, state: &BackupState, header: &Header) -> Result<()> {
        if header.backup != state.backup {
            return Err(Error::Foreign(self.bucket.url()));
        }
        if header.term == state.term { Ok(()) } else { Err(Error::TakenOver) }
    }

    async fn has_all_of(&self, segment: &Segment) -> Result<bool> {
        let has_rows = !replay::has_rows(&segment.pages)
            || state::was_intended(self.store.primary(), &segment.tip).await?;
        Ok(has_rows && self.store.events.log.holds(&[segment.header().mark()]).await?)
    }
}
