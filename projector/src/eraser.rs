//! Finishes erasures in the background: an erased link's texts leave the log, the read models and SQLite's files.

use std::time::Duration;

use linkstone_domain::LinkKey;
use linkstone_event_store::{
    History,
    consumer::{self, Consumer, Next},
};
use tokio_util::sync::CancellationToken;

use crate::{Error, Projector, Result};

const POLL: Duration = Duration::from_secs(1);
/// This many erasures share one rewrite of the files.
const BATCH_LINKS: usize = 5000;
/// A rebuild may have read a link just before its erasure, and writes what it read within this time.
const REBUILD_WRITES_WITHIN: Duration = Duration::from_secs(3);

struct Eraser(Projector);

impl Projector {
    /// Any number of processes may run it. Every step can be repeated, and an erasure is finished only after the last.
    pub async fn finish_erasures(self, shutdown: CancellationToken) {
        shutdown.run_until_cancelled(Box::pin(consumer::follow(&mut Eraser(self), None))).await;
    }
}

impl Consumer for Eraser {
    const NAME: &'static str = "the eraser";
    type Error = Error;

    async fn step(&mut self) -> Result<Next> {
        let Projector { store, links, .. } = &self.0;
        let mut erased = store.log.scrub_erased(BATCH_LINKS).await?;
        if !erased.is_empty() {
            // The projector replaces their rows. Until it has, there is nothing to purge.
            let projected = links.checkpoint().await?.mark.position;
            erased.retain(|(_, history)| history.last_mark().position <= projected);
        }
        if !erased.is_empty() {
            tokio::time::sleep(REBUILD_WRITES_WITHIN).await;
            self.overwrite_in_redis(&erased).await?;
            let rows = erased.iter().map(|(_, history)| history.events[0].stored.position);
            links.purge_erased(rows.collect()).await?;
            let ids = erased.iter().filter_map(|(_, history)| Some(history.link().ok()??.id));
            store.findings.forget(Vec::from_iter(ids)).await?;
            store.log.finish_erasures(&erased).await?;
        }
        Ok(Next::Pause(POLL))
    }
}

impl Eraser {
    /// The projector has tried this too, but it lets a write to Redis fail.
    async fn overwrite_in_redis(&self, erased: &[(LinkKey, History)]) -> Result<()> {
        let Projector { store, redis: Some(redis), .. } = &self.0 else { return Ok(()) };
        let epoch = store.settings.epoch().await?;
        for (key, history) in erased {
            let values = Vec::from_iter(history.link()?.map(|link| (key.clone(), link.redirect())));
            redis.overwrite(epoch, history.last_mark(), &values).await?;
        }
        Ok(())
    }
}
