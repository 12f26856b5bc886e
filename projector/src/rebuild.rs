//! An online rebuild: fill a new generation beside the live one, catch up, switch.

use std::{sync::Arc, time::Duration};

use linkstone_event_store::{Epoch, Error as LogError, Mark, Position};
use linkstone_sql::Hold;
use tokio_util::task::AbortOnDropHandle;

use crate::{Error, Projector, RedisModel, Result, fold::next_batch, links::Replacement};

const BATCH_EVENTS: usize = 8192;
const UPGRADE_RETRY_PAUSE: Duration = Duration::from_secs(60);
const REDIS_PAGE_LINKS: usize = 4096;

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

        self.links.start_next(hold, generation).await?;
        let (loaded, events) =
            self.replay(hold, Mark::START, |position| report(RebuildPhase::Replaying, position)).await?;
        report(RebuildPhase::Indexing, loaded.position);
        self.links.index_next(generation).await?;
        let (mark, late_events) = self.replay(hold, loaded, |_| {}).await?;
        self.links.switch_to_next(hold, generation, epoch, mark).await?;

        self.fill_redis(epoch, |left| report(RebuildPhase::FillingRedis, head.saturating_sub(left))).await?;
        Ok(Rebuilt { generation, position: mark.position, events: events + late_events })
    }

    /// Rebuilds a table of an older layout, beside the running projector. It returns once the layout is today's.
    pub async fn upgrade_layout(&self) {
        loop {
            let upgrade = async {
                if self.links.has_old_layout().await? {
                    tracing::info!("rebuilding the links table in this release's layout");
                    self.rebuild(|_| {}).await?;
                }
                Ok(())
            };
            match upgrade.await {
                Ok(()) => return,
                Err(Error::RebuildRunning) => {}
                Err(error) => {
                    tracing::warn!(%error, "cannot rebuild the links table; trying again in a minute")
                }
            }
            tokio::time::sleep(UPGRADE_RETRY_PAUSE).await;
        }
    }

    /// Loads the log from a mark to its head. A task of its own reads each batch while the one before is written.
    async fn replay(&self, hold: &mut Hold, after: Mark, progress: impl Fn(Position)) -> Result<(Mark, u64)> {
        let prepare = |after| {
            let log = self.store.log.clone();
            AbortOnDropHandle::new(tokio::spawn(async move {
                let mut batch = next_batch(&log, after, BATCH_EVENTS).await?;
                let pages = batch.pages.drain(..).map(|rows| Replacement::new(&rows)).collect();
                Ok::<_, Error>((pages, batch))
            }))
        };
        let (mut next, mut mark, mut events) = (Some(prepare(after)), after, 0);
        while let Some(preparing) = next {
            let (pages, batch) =
                preparing.await.map_err(|ended| LogError::Unavailable(Arc::new(ended)))??;
            next = (!batch.reached_head).then(|| prepare(batch.through));
            self.links.load(hold, pages).await?;
            (mark, events) = (batch.through, events + batch.events as u64);
            progress(mark.position);
        }
        Ok((mark, events))
    }

    async fn fill_redis(&self, epoch: Epoch, progress: impl Fn(Position)) -> Result<()> {
        let Some(redis) = &self.redis else { return Ok(()) };
        redis.check_not_rewound(&self.store, epoch).await?;
        let mut page = self.links.newest_redirects(Position::MAX, REDIS_PAGE_LINKS).await?;
        while let Some(oldest) = page.oldest {
            let write = redis.overwrite(page.epoch, page.as_of, &page.found);
            ((), page) = tokio::try_join!(write, self.links.newest_redirects(oldest, REDIS_PAGE_LINKS))?;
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
