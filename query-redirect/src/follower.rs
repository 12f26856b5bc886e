//! Follows the link log and keeps the lease. The node does this itself, so a stalled projector cannot delay a disable.

mod primary;
#[cfg(test)]
mod simulation;

use std::{convert::Infallible, sync::Arc, time::Duration};

use linkstone_event_store::{Epoch, Error, Mark, Result};
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};

use self::primary::Primary;
use crate::{
    LeaseDir, NodeSettings,
    clock::{Moment, NodeClock},
    files::DomainFiles,
    memory::Memory,
};

/// Hints usually come sooner.
const POLL: Duration = Duration::from_millis(100);
const RENEW_EVERY: Duration = Duration::from_secs(1);
/// A store that catches up from its backup gets events a moment before the files that they name.
const MISSING_FILES_EVERY: Duration = Duration::from_secs(5);
const PAGE_CHANGES: usize = 1024;

pub(crate) struct Follower<'a, P> {
    pub(crate) primary: &'a P,
    pub(crate) settings: &'a NodeSettings,
    pub(crate) memory: &'a Memory,
    pub(crate) clock: &'a NodeClock,
    pub(crate) lease_dir: Option<&'a LeaseDir>,
}

struct Following {
    epoch: Epoch,
    applied: Mark,
    /// The saved lease knows every change up to here, or there is none.
    saved: Option<Mark>,
    renewal_due: Instant,
    /// Whether a command may be waiting to hear of `applied`.
    unreported: bool,
    /// When to ask again for a file that the store did not have.
    files_due: Option<Instant>,
}

impl<P: Primary> Follower<'_, P> {
    pub(crate) async fn run(self, mut hints: watch::Receiver<()>) -> Infallible {
        let (mut following, mut failing) = (None, false);
        loop {
            hints.mark_unchanged();
            let result = self.step(&mut following).await;
            match (&result, failing) {
                (Err(error), false) => {
                    tracing::error!(%error, "lost the link log; known links redirect until the lease ends")
                }
                (Ok(()), true) => tracing::info!("following the link log again"),
                _ => {}
            }
            failing = result.is_err();
            // If this fails, so does the save before the next confirmation, which reports it.
            self.save(failing).await.ok();
            let pause = self.primary.poll_pause(POLL).min(self.renew_every());
            timeout(pause, hints.changed()).await.ok();
        }
    }

    async fn step(&self, state: &mut Option<Following>) -> Result<()> {
        let following = match state {
            Some(following) => following,
            None => state.insert(self.start().await?),
        };
        let result = if Instant::now() >= following.renewal_due {
            self.renew(following).await
        } else {
            self.catch_up(following).await
        };
        if let Err(Error::Rewound(_)) = result {
            // The cache may hold what the log has lost. Until the epoch is ended this fails again, and comes back here.
            self.memory.lease.end();
            self.memory.fills.stop();
            self.primary.end_epoch(following.epoch).await?;
            *state = None;
            return result;
        }
        result?;
        if following.unreported {
            self.record(following).await?;
        }
        if following.files_due.is_some_and(|due| Instant::now() >= due) {
            following.files_due = self.read_domains().await?;
        }
        Ok(())
    }

    async fn start(&self) -> Result<Following> {
        let epoch = self.primary.epoch().await?;
        let recent = self.primary.recent_changes(self.settings.remembered_changes).await?;
        let files_due = self.read_domains().await?;
        let applied = recent.through;
        self.memory.fills.start(epoch, recent);
        self.memory.started.notify_one();
        Ok(Following {
            epoch,
            applied,
            saved: None,
            renewal_due: Instant::now(),
            unreported: false,
            files_due,
        })
    }

    /// The order is the guarantee. A command that commits before the lease is recorded is in the head that is read
    /// after it; one that commits later sees the lease, and waits for this node.
    async fn renew(&self, following: &mut Following) -> Result<()> {
        let noted = Moment::now();
        self.record(following).await?;
        // Side by side, since a change that arrives meanwhile waits, and the primary may be far away.
        let asked = Instant::now();
        let read_time = async { self.primary.time().await.map(|time| (time, Moment::now())) };
        let (caught_up, epoch, time) =
            tokio::join!(self.catch_up(following), self.primary.epoch(), read_time);
        caught_up?;
        if epoch? != following.epoch {
            return Err(Error::Rewound(following.applied.position));
        }
        let (time, read_at) = time?;
        self.clock.set(time, asked, read_at);
        self.memory.lease.extend(noted, self.settings.max_stale);
        following.renewal_due = noted.instant + self.renew_every();
        Ok(())
    }

    async fn catch_up(&self, following: &mut Following) -> Result<()> {
        if let Some(witness) = self.memory.fills.unchecked_witness() {
            if witness != following.applied && !self.primary.holds(witness).await? {
                return Err(Error::Rewound(witness.position));
            }
            self.memory.fills.witness_checked(witness);
        }
        loop {
            let page = self.primary.changes(following.applied, PAGE_CHANGES).await?;
            if page.changes.iter().any(|change| change.key.is_none()) {
                following.files_due = self.read_domains().await?;
            }
            following.unreported |= !page.changes.is_empty();
            self.memory.fills.apply(page.changes);
            following.applied = page.through;
            if page.reached_head {
                return Ok(());
            }
        }
    }

    /// A file never changes, so only new ones are read. Returns when to try again, if one is missing.
    async fn read_domains(&self) -> Result<Option<Instant>> {
        let domains = Arc::new(self.primary.domains().await?);
        let named = domains.files();
        let mut files = DomainFiles::clone(&self.memory.files.load());
        for &file in &named {
            if !files.contains_key(file)
                && let Some(content) = self.primary.file(file).await?
            {
                files.insert(file.clone(), content.into());
            }
        }
        // The old files stay until the new list is in force, since visitors are answered meanwhile.
        self.memory.files.store(Arc::new(files.clone()));
        self.memory.domains.store(domains.clone());
        files.retain(|file, _| named.contains(file));
        let is_complete = files.len() == named.len();
        self.memory.files.store(Arc::new(files));
        Ok((!is_complete).then(|| Instant::now() + MISSING_FILES_EVERY))
    }

    async fn record(&self, following: &mut Following) -> Result<()> {
        // A run that resumes this lease must know of every change that the lease has confirmed.
        if following.saved != Some(following.applied) {
            self.save(false).await?;
            following.saved = Some(following.applied);
        }
        self.primary.record_lease(self.settings, following.epoch, following.applied).await?;
        following.unreported = false;
        Ok(())
    }

    async fn save(&self, is_cut_off: bool) -> Result<()> {
        let Some(dir) = self.lease_dir else { return Ok(()) };
        let saved = dir.save(self.settings.id, self.memory, self.clock, is_cut_off).await;
        saved.map_err(|cause| Error::Unavailable(Arc::new(cause)))
    }

    fn renew_every(&self) -> Duration {
        (self.settings.max_stale / 3).clamp(POLL / 2, RENEW_EVERY)
    }
}
