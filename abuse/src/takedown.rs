//! The job that takes the links of every block down, and keeps them down.
//!
//! A block's job notes the checkpoint of the links table, and then reads the table for its links. Whatever the table does
//! not show comes after that checkpoint in the log, which is followed from there for as long as any block stands. So
//! neither a lagging projector nor a command that commits late gets a link past a block.
//!
//! Each link is judged by its own stream, and the disables are conditional appends. So any step may be repeated.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use linkstone_domain::{Command, Event, Link, LinkKey, State, Time, decide};
use linkstone_event_store::{
    Append, Enforcement, Error as LogError, History, Page, Recorded, StoredEvent,
    consumer::{self, Consumer, Lead, Next},
};
use linkstone_projector::{Error, Result};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::{
    Abuse,
    blocks::{Advance, Block, Blocked, Job, Stage},
};

/// One batch is in the log's queue at a time, so this is the most that another command waits for.
const BATCH_LINKS: usize = 500;
const COUNTED_LINKS: usize = 10_000;
const PAGE_EVENTS: usize = 2048;
/// How often a link is read again because another command got in between.
const ATTEMPTS: usize = 32;
const POLL: Duration = Duration::from_millis(500);

struct Takedowns<'a>(&'a Abuse);

impl Abuse {
    /// Runs the takedowns of all blocks. Any number of processes may.
    pub async fn run_takedowns(&self, shutdown: CancellationToken) {
        shutdown.run_until_cancelled(Box::pin(consumer::follow(&mut Takedowns(self), None))).await;
    }
}

impl Consumer for Takedowns<'_> {
    const NAME: &'static str = "the takedown of blocked links";
    type Error = Error;

    async fn step(&mut self) -> Result<Next> {
        let blocks = &self.0.blocks;
        let stores = &self.0.core.stores;
        if blocks.reread().await?.is_empty() {
            return Ok(self.rest().await);
        }
        let from = blocks.checkpoint().await?;
        let (mut step, mut reached_head) = (Advance { mark: from.mark, ..Advance::default() }, true);
        if let Some(mark) = from.mark {
            let page = match stores.store.log.read(mark, PAGE_EVENTS).await {
                Err(LogError::Rewound(_)) => {
                    blocks.restart_jobs().await?;
                    return Ok(Next::Pause(POLL));
                }
                page => page?,
            };
            (step.mark, reached_head) = (Some(page.through), !page.is_full);
            self.check(&page, &mut step).await?;
        }
        if reached_head && from.has_job_catching_up {
            step.caught_up = Some(self.await_nodes().await?);
        }
        if let Some(job) = blocks.next_job().await? {
            step.job = Some(self.go_on_with(job, &mut step).await?);
        }

        let is_busy = step.job.is_some() || !reached_head;
        let has_news = is_busy || step.mark != from.mark || step.caught_up.is_some();
        if has_news && !blocks.advance(&from, step).await? {
            return Ok(Next::StandBy);
        }
        Ok(if is_busy { Next::Continue } else { self.rest().await })
    }

    async fn lead(&mut self) -> Result<Lead> {
        Ok(Lead { progress: self.0.blocks.checkpoint().await?.revision, is_vacant: false })
    }
}

impl Takedowns<'_> {
    async fn rest(&self) -> Next {
        timeout(self.0.core.stores.store.log.poll_pause(POLL), self.0.new_takedown.notified()).await.ok();
        Next::Continue
    }

    /// Reads the next stretch of the links table for a job.
    async fn go_on_with(&self, mut job: Job, step: &mut Advance) -> Result<Job> {
        let links = &self.0.core.stores.links;
        if job.stage == Stage::New {
            let table = links.checkpoint().await?;
            step.mark = Some(step.mark.map_or(table.mark, |mark| mark.min(table.mark)));
            return Ok(Job {
                stage: Stage::Counting,
                generation: table.generation,
                scanned: 0,
                remaining: 0,
                ..job
            });
        }
        let is_counting = job.stage == Stage::Counting;
        let limit = if is_counting { COUNTED_LINKS } else { BATCH_LINKS };
        let (found, next) = links.offending(&job.block.offender, job.scanned, limit).await?;
        if is_counting {
            job.remaining += found.len() as u64;
        } else {
            job.remaining = job.remaining.saturating_sub(found.len() as u64);
            self.take_down(found.into_iter().map(|link| link.key).collect(), &mut step.taken_down).await?;
        }
        job.scanned = next.unwrap_or(0);
        job.stage = match next {
            // A rebuilt table may start out behind the checkpoint that this job has noted.
            _ if links.checkpoint().await?.generation != job.generation => Stage::New,
            Some(_) => job.stage,
            None if is_counting && job.remaining > 0 => Stage::Disabling,
            None => Stage::CatchingUp,
        };
        Ok(job)
    }

    /// Takes down the links that these events have made, or may have made, offend.
    async fn check(&self, page: &Page, step: &mut Advance) -> Result<()> {
        let blocks = self.0.blocks.reread().await?;
        let may_offend = |stored: &&StoredEvent| match stored.event() {
            Ok(Event::Created(link)) => {
                blocks.of_owner(&link.owner).is_some()
                    || link.destinations().any(|url| blocks.of_host(&url.host()).is_some())
            }
            Ok(Event::Enabled { .. } | Event::ExpiryChanged { .. } | Event::Transferred { .. }) => true,
            Ok(Event::DestinationChanged { .. } | Event::RulesChanged { .. }) => true,
            // A link with an event that cannot be read redirects nobody.
            Ok(_) | Err(_) => false,
        };
        let keys: BTreeSet<_> = page.events.iter().filter(may_offend).filter_map(StoredEvent::key).collect();
        for batch in Vec::from_iter(keys).chunks(BATCH_LINKS) {
            self.take_down(batch.to_vec(), &mut step.taken_down).await?;
        }
        Ok(())
    }

    /// Gives an admin's disable to those of these links that a block covers, and counts them by the block's id.
    async fn take_down(&self, mut keys: Vec<LinkKey>, counts: &mut HashMap<u64, u64>) -> Result<()> {
        let store = &self.0.core.stores.store;
        for _ in 0..ATTEMPTS {
            if keys.is_empty() {
                return Ok(());
            }
            let mut histories = store.log.histories(&keys).await?;
            // After the streams, or a block that has been removed could undo the enable that followed.
            let blocks = self.0.blocks.reread().await?;
            let (now, settled) = (store.clock.now().await?, store.settled_time().await?);
            let (mut appends, mut sent) = (Vec::new(), Vec::new());
            for key in keys.drain(..) {
                let Some((link, history)) = histories.take_readable(&key).await? else { continue };
                // A block stops what can still redirect. It must not matter whether the sweeper has been here yet.
                if link.state(settled) == State::Expired {
                    continue;
                }
                let Some(block) = block_against(&blocks, &link, &history) else { continue };
                let disable = Command::Disable { by_admin: true, reason: Some(block.reason.clone()) };
                let events = decide(Some(&link), disable, settled).unwrap_or_default();
                if !events.is_empty() {
                    appends.push(Append::new(&key, link.version, &events, now, &block.actor));
                    sent.push((key, block.id));
                }
            }
            let outcomes =
                if appends.is_empty() { Vec::new() } else { store.log.append_all(appends).await? };
            for ((key, block), outcome) in sent.into_iter().zip(outcomes) {
                match outcome.position() {
                    Some(_) => *counts.entry(block).or_default() += 1,
                    None => keys.push(key),
                }
            }
        }
        Err(LogError::Unavailable(std::sync::Arc::new(std::io::Error::other(
            "a link is changed by too many commands at once",
        )))
        .into())
    }

    /// Waits briefly for the nodes to apply every disable so far. If one does not, says by when it is in force anyway.
    async fn await_nodes(&self) -> Result<Option<Time>> {
        let store = &self.0.core.stores.store;
        let last_change =
            store.log.recent_changes(1).await?.changes.last().map_or(0, |change| change.position);
        Ok(store.enforcement(last_change, Enforcement::WAIT).await?.pending_until())
    }
}

/// An owner's takedown spares a link that an admin has since enabled, or given to that owner.
fn block_against<'b>(blocks: &'b Blocked, link: &Link, history: &History) -> Option<&'b Block> {
    let (mut is_taken_down, mut spared_at) = (false, None);
    for Recorded { event, stored } in &history.events {
        match event {
            Event::Disabled { by_admin, .. } => is_taken_down |= by_admin,
            // Only an admin acts for another owner or lifts a takedown, also one who works in the owner's team.
            Event::Enabled { .. } if is_taken_down || stored.actor.owner != link.owner => {
                (is_taken_down, spared_at) = (false, Some(stored.at));
            }
            Event::Transferred { .. } => spared_at = Some(stored.at),
            _ => {}
        }
    }
    let by_owner = blocks.of_owner(&link.owner).filter(|block| spared_at < Some(block.created_at));
    link.destinations().find_map(|url| blocks.of_host(&url.host())).or(by_owner)
}
