//! An online rebuild: fill a new generation beside the live one, catch up, switch.

use linkstone_event_store::{Epoch, Mark, Position};
use linkstone_sql::Hold;

use crate::{Error, LinkRow, Projector, RedisModel, Result, fold::fold};

const PAGE_EVENTS: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RebuildProgress {
    pub phase: RebuildPhase,
    pub position: Position,
    pub head: Position,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RebuildPhase {
    Replaying,
    Indexing,
    FillingRedis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rebuilt {
    pub generation: u64,
    pub position: Position,
    pub events: u64,
}

impl Projector {
    /// Rebuilds the links table, then Redis. Until the switch, the live table is untouched, so it is safe to interrupt.
    /// A running projector then fills the search index again; searches are right meanwhile, but slower.
    pub async fn rebuild(&self, progress: impl Fn(RebuildProgress) + Sync) -> Result<Rebuilt> {
        let hold = &mut self.links.db.try_hold("rebuild-links").await?.ok_or(Error::RebuildRunning)?;
        let generation = self.links.checkpoint().await?.generation + 1;
        let (epoch, head) = (self.store.settings.epoch().await?, self.store.log.head().await?.position);
        let report = |phase, position: Position| {
            progress(RebuildProgress { phase, position, head: head.max(position) })
        };

        self.links.start_next(hold).await?;
        let (loaded, events) =
            self.replay(hold, Mark::START, |position| report(RebuildPhase::Replaying, position)).await?;
        report(RebuildPhase::Indexing, loaded.position);
        self.links.index_next(generation).await?;
        let (mark, late_events) = self.replay(hold, loaded, |_| {}).await?;
        self.links.switch_to_next(hold, generation, epoch, mark).await?;

        self.fill_redis(epoch, |left| report(RebuildPhase::FillingRedis, head.saturating_sub(left))).await?;
        Ok(Rebuilt { generation, position: mark.position, events: events + late_events })
    }

    /// Loads the log from a mark to its head, reading each page while the one before is written.
    async fn replay(
        &self,
        hold: &mut Hold,
        mut mark: Mark,
        progress: impl Fn(Position),
    ) -> Result<(Mark, u64)> {
        let (mut events, mut unwritten) = (0, Vec::<LinkRow>::new());
        loop {
            let read = async {
                let page = self.store.log.read(mark, PAGE_EVENTS).await?;
                Ok((fold(&self.store.log, &page).await?, page.through, page.events.len()))
            };
            let ((), (rows, through, count)) = tokio::try_join!(self.links.load(hold, &unwritten), read)?;
            (unwritten, mark, events) = (rows, through, events + count as u64);
            progress(mark.position);
            if count < PAGE_EVENTS {
                self.links.load(hold, &unwritten).await?;
                return Ok((mark, events));
            }
        }
    }

    async fn fill_redis(&self, epoch: Epoch, progress: impl Fn(Position)) -> Result<()> {
        let Some(redis) = &self.redis else { return Ok(()) };
        redis.vouch(&self.store, epoch).await?;
        let mut page = self.links.newest_redirects(Position::MAX, PAGE_EVENTS).await?;
        while let Some(oldest) = page.oldest {
            let write = redis.overwrite(page.epoch, page.as_of, &page.found);
            ((), page) = tokio::try_join!(write, self.links.newest_redirects(oldest, PAGE_EVENTS))?;
            progress(oldest);
        }
        self.remove_strays(redis, epoch).await
    }

    /// Deletes the values of links that the table does not have. One that is merely new is written again.
    async fn remove_strays(&self, redis: &RedisModel, epoch: Epoch) -> Result<()> {
        let mut walk = redis.keys(epoch).await?;
        while let Some(mut keys) = walk.next().await? {
            let found = self.links.redirects(&keys).await?.found;
            let known: foldhash::HashSet<_> = found.into_iter().map(|(key, _)| key).collect();
            keys.retain(|key| !known.contains(key));
            if !keys.is_empty() {
                redis.forget(epoch, &keys).await?;
            }
        }
        Ok(())
    }
}
