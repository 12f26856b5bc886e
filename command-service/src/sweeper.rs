//! Housekeeping. No promise waits for it: redirects and commands check expiry against the clock themselves.
//!
//! Nothing that it does can be undone, so it goes by the settled time, which ignores a clock that has just jumped.

use std::time::{Duration, Instant};

use linkstone_domain::{Actor, Command, Link, LinkKey, Reason, Time, decide};
use linkstone_event_store::{
    Append, Position,
    consumer::{self, Consumer, Next},
};
use linkstone_projector::{Due, Error, Result};
use tokio_util::sync::CancellationToken;

use crate::{Commands, retention::Retainer};

const SWEEP_EVERY: Duration = Duration::from_secs(1);
const SWEEP_LINKS: usize = 500;
const PRUNE_EVERY: Duration = Duration::from_secs(60);

/// How far the sweeper has come through the links that are due. It does not wait for the table to show what it has
/// recorded, so neither a stopped projector nor a link that cannot be read holds up the others.
#[derive(Default)]
struct Pass {
    after: Option<Due>,
    /// The projector's position when the pass began.
    began_at: Position,
}

struct Sweeper<'a> {
    commands: &'a Commands,
    pass: Pass,
    prune_due: Instant,
}

impl Consumer for Sweeper<'_> {
    const NAME: &'static str = "the sweeper";
    type Error = Error;

    /// Each job runs even if another fails.
    async fn step(&mut self) -> Result<Next> {
        let pruned = self.commands.prune(&mut self.prune_due).await;
        let noted =
            self.commands.core.directory.note_uses(self.commands.core.authenticator.take_uses()).await;
        noted.unwrap_or_else(|error| tracing::warn!(%error, "cannot store when tokens were last used"));
        let used_up = self.commands.record_used_up_links().await;
        let more_is_due = self.commands.record_expiries(&mut self.pass).await?;
        pruned.and(used_up)?;
        Ok(if more_is_due { Next::Continue } else { Next::Pause(SWEEP_EVERY) })
    }
}

impl Commands {
    /// Records expiries in the log, erases links by age, and drops old idempotency records, leases and sign-ins. Any number
    /// of processes may run it: the appends are conditional.
    pub async fn sweep(&self, shutdown: CancellationToken) {
        let mut sweeper = Sweeper { commands: self, pass: Pass::default(), prune_due: Instant::now() };
        let mut retainer = Retainer::new(&self.core);
        let both = async {
            tokio::join!(consumer::follow(&mut sweeper, None), consumer::follow(&mut retainer, None))
        };
        shutdown.run_until_cancelled(Box::pin(both)).await;
    }

    /// Says whether more may be due.
    async fn record_expiries(&self, pass: &mut Pass) -> Result<bool> {
        let (store, links) = (&self.core.stores.store, &self.core.stores.links);
        let settled = store.settled_time().await?;
        let due = links.due_after(pass.after.as_ref(), settled, SWEEP_LINKS).await?;
        if !due.is_empty() {
            let (mut histories, mut appends) =
                (store.log.histories(due.iter().map(|due| &due.key)).await?, Vec::new());
            for Due { key, .. } in &due {
                if let Some((link, _)) = histories.take_readable(key).await? {
                    appends.extend(lapse(key, &link, settled));
                }
            }
            if !appends.is_empty() {
                store.log.append_all(appends).await?;
            }
        }
        let is_full = due.len() == SWEEP_LINKS;
        pass.after = due.into_iter().next_back().or(pass.after.take());
        if !is_full && pass.after.is_some() {
            // Rows that are new since the pass began may lie behind it.
            let position = links.checkpoint().await?.mark.position;
            if position != pass.began_at {
                *pass = Pass { after: None, began_at: position };
            }
        }
        Ok(is_full)
    }

    /// Ends the links that have given out all their visits. Nodes stop at the count, and do not wait for this.
    async fn record_used_up_links(&self) -> Result<()> {
        let store = &self.core.stores.store;
        let (keys, mut recorded) = (store.log.used_up(SWEEP_LINKS).await?, Vec::new());
        if keys.is_empty() {
            return Ok(());
        }
        let mut histories = store.log.histories(&keys).await?;
        for key in keys {
            // A link that cannot be read is passed by, as it answers no visitor anyway.
            let Some((link, _)) = histories.take_readable(&key).await? else { continue };
            let expire =
                Command::Expire { reason: Some(Reason::from_stored("all its visits were used".into())) };
            let events = decide(Some(&link), expire, store.settled_time().await?).unwrap_or_default();
            let append =
                Append::new(&key, link.version, &events, store.clock.now().await?, &Actor::system("sweeper"));
            if events.is_empty() || store.log.append(append).await?.position().is_some() {
                recorded.push(key);
            }
        }
        if !recorded.is_empty() {
            store.log.mark_used_up_as_recorded(&recorded).await?;
        }
        Ok(())
    }

    async fn prune(&self, due: &mut Instant) -> Result<()> {
        let store = &self.core.stores.store;
        store.leases.prune_ended().await?;
        if Instant::now() >= *due {
            *due = Instant::now() + PRUNE_EVERY;
            let settled = store.settled_time().await?;
            store.settings.set_settled_time(settled).await?;
            store.log.prune_claims(settled).await?;
            store.log.prune_reservations(settled).await?;
            let pruned = self.core.directory.prune(settled).await;
            pruned
                .unwrap_or_else(|error| tracing::warn!(%error, "cannot drop ended sign-ins and invitations"));
        }
        Ok(())
    }
}

/// The append that records a link's expiry, if its time has passed and the log does not say so yet.
pub(crate) fn lapse(key: &LinkKey, link: &Link, settled: Time) -> Option<Append> {
    let events = decide(Some(link), Command::Sweep, settled).ok().filter(|events| !events.is_empty())?;
    Some(Append::new(key, link.version, &events, settled, &Actor::system("sweeper")))
}
