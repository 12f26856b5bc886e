//! The consumer that follows the log's changes with two cursors, one for each purge.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use linkstone_domain::cache_tag::{UNMATCHED_TAG, link_tag};
use linkstone_event_store::{
    Change, Changes, Enforcement, Mark, Position,
    consumer::{Consumer, Lead, Next},
};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until, timeout, timeout_at},
};

use super::{
    Purges,
    cdn::{Client, Failure},
    checkpoint::{Checkpoint, Cursors},
};
use crate::{Error, Result};

/// A change by this process ends the pause sooner.
const POLL: Duration = Duration::from_millis(250);
const RENEW_CLAIM_EVERY: Duration = Duration::from_secs(2);
/// How often the cursors are moved past events that need no purge.
const SKIP_EVERY: Duration = Duration::from_secs(30);
/// The first start, and one after a rewind, purge so many of the newest changes.
const CHANGES_AT_START: usize = 1000;
/// Beyond so many, batches that await their second purge are merged.
const MAX_SETTLING: usize = 256;
/// The pause after a failure doubles from the first to the longest. Retries never end.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const HAND_OVER_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Purger {
    purges: Arc<Purges>,
    client: Arc<Client>,
    hints: watch::Receiver<()>,
    /// The revision that this process wrote, while the work is its own.
    claim: Option<u64>,
    written_at: Instant,
    /// Oldest first. It is not stored: whoever takes over waits anew.
    settling: VecDeque<Settling>,
    /// When both purges have work they take turns, so that a rate limit starves neither.
    is_second_next: bool,
    next_request_at: Instant,
    failures: u32,
}

/// Changes that have had their first purge.
struct Settling {
    through: Mark,
    last_change: Position,
    /// When the second may go out. `None` while some node lacks the changes.
    due_at: Option<Instant>,
}

impl Consumer for Purger {
    const NAME: &'static str = "the purging of the CDN";
    /// Longer than a step can take.
    const TAKEOVER_AFTER: Duration = Duration::from_secs(10);
    type Error = Error;

    async fn step(&mut self) -> Result<Next> {
        self.hints.mark_unchanged();
        let Checkpoint { revision, is_claimed, cursors } = Checkpoint::read(self.purges.store.db()).await?;
        if self.claim != Some(revision) {
            (self.claim, self.settling) = (None, VecDeque::new());
            if is_claimed {
                return Ok(Next::StandBy);
            }
        }
        let Some(cursors) = cursors else { return self.begin(revision).await };
        match self.advance(revision, cursors).await {
            Err(Error::Log(linkstone_event_store::Error::Rewound(_))) => {
                tracing::warn!(
                    "the link log was rewound, and the CDN may hold redirects that it has lost; purge everything there"
                );
                self.begin(revision).await
            }
            next => next,
        }
    }

    async fn lead(&mut self) -> Result<Lead> {
        let checkpoint = Checkpoint::read(self.purges.store.db()).await?;
        Ok(Lead { progress: checkpoint.revision, is_vacant: !checkpoint.is_claimed })
    }

    async fn take_over(&mut self, seen: Lead) -> Result<()> {
        if !seen.is_vacant {
            self.write(seen.progress, true, None).await?;
        }
        Ok(())
    }
}

impl Purger {
    pub(super) fn new(purges: Arc<Purges>) -> Self {
        Self {
            client: Arc::new(Client::new(purges.settings.clone())),
            hints: purges.store.log.change_hints(),
            purges,
            claim: None,
            written_at: Instant::now(),
            settling: VecDeque::new(),
            is_second_next: false,
            next_request_at: Instant::now(),
            failures: 0,
        }
    }

    /// Spares the next process the wait for a takeover.
    pub(super) async fn hand_over(&mut self) {
        if let Some(revision) = self.claim {
            timeout(HAND_OVER_TIMEOUT, self.write(revision, false, None)).await.ok();
        }
    }

    async fn begin(&mut self, revision: u64) -> Result<Next> {
        let recent = self.purges.store.log.recent_changes(CHANGES_AT_START).await?;
        let start = match recent.after {
            0 => Mark::START,
            _ => self
                .purges
                .first_link_event(&recent.changes)
                .await?
                .map_or(recent.through, |event| event.mark()),
        };
        self.settling.clear();
        self.write(revision, false, Some(Cursors { began_after: start.position, once: start, twice: start }))
            .await
    }

    /// Makes one request, or one write of the checkpoint, or waits.
    async fn advance(&mut self, revision: u64, cursors: Cursors) -> Result<Next> {
        let fresh = self.changes_after(cursors.once).await?;
        let has_fresh = !fresh.changes.is_empty() || !fresh.reached_head;
        if !has_fresh && cursors.once == cursors.twice {
            if self.claim.is_some()
                || fresh.through != cursors.once && self.written_at.elapsed() >= SKIP_EVERY
            {
                let caught_up = Cursors { once: fresh.through, twice: fresh.through, ..cursors };
                return self.write(revision, false, Some(caught_up)).await;
            }
            return self.rest(None).await;
        }
        if self.claim.is_none() || self.written_at.elapsed() >= RENEW_CLAIM_EVERY {
            return self.write(revision, true, None).await;
        }

        let due_at = self.second_purge_due_at(cursors).await?;
        let is_second_due = due_at.is_some_and(|at| at <= Instant::now());
        if Instant::now() < self.next_request_at {
            sleep_until(self.next_request_at.min(Instant::now() + POLL)).await;
            Ok(Next::Continue)
        } else if is_second_due && (self.is_second_next || !has_fresh) {
            self.purge_again(revision, cursors).await
        } else if has_fresh {
            self.purge_first(revision, cursors, fresh).await
        } else {
            self.rest(due_at).await
        }
    }

    async fn purge_first(&mut self, revision: u64, cursors: Cursors, fresh: Changes) -> Result<Next> {
        // A purge that came before the nodes have the change would only make the CDN fetch the old answer again.
        let last_change = fresh.changes.last().map_or(0, |change| change.position);
        let enforcement = self.purges.store.enforcement(last_change, Enforcement::WAIT).await?;
        if !self.purge(&fresh.changes).await? {
            return Ok(Next::Continue);
        }
        let due_at = (enforcement == Enforcement::Enforced)
            .then(|| Instant::now() + self.purges.settings.repeat_after);
        let next = self.write(revision, true, Some(Cursors { once: fresh.through, ..cursors })).await?;
        let merged = if self.settling.len() >= MAX_SETTLING { self.settling.pop_back() } else { None };
        self.settling.push_back(match merged {
            Some(earlier) => Settling {
                through: fresh.through,
                last_change: last_change.max(earlier.last_change),
                due_at: None,
            },
            None => Settling { through: fresh.through, last_change, due_at },
        });
        self.is_second_next = true;
        Ok(next)
    }

    async fn purge_again(&mut self, revision: u64, cursors: Cursors) -> Result<Next> {
        let now = Instant::now();
        let due = self.settling.iter().take_while(|batch| batch.due_at.is_some_and(|at| at <= now));
        let settled = due.last().map_or(cursors.twice, |batch| batch.through);
        let mut page = self.changes_after(cursors.twice).await?;
        page.changes.retain(|change| change.position <= settled.position);
        if !self.purge(&page.changes).await? {
            return Ok(Next::Continue);
        }
        let twice = page.through.min(settled);
        let next = self.write(revision, true, Some(Cursors { twice, ..cursors })).await?;
        self.settling.retain(|batch| batch.through > twice);
        self.is_second_next = false;
        Ok(next)
    }

    /// Starts the wait of each batch that has reached every node, and returns the end of the first wait.
    async fn second_purge_due_at(&mut self, cursors: Cursors) -> Result<Option<Instant>> {
        if self.settling.is_empty() && cursors.once != cursors.twice {
            // Another process made the first purges.
            self.settling.push_back(Settling {
                through: cursors.once,
                last_change: cursors.once.position,
                due_at: None,
            });
        }
        for batch in self.settling.iter_mut().filter(|batch| batch.due_at.is_none()) {
            if self.purges.store.enforcement(batch.last_change, Duration::ZERO).await?
                != Enforcement::Enforced
            {
                break;
            }
            batch.due_at = Some(Instant::now() + self.purges.settings.repeat_after);
        }
        Ok(self.settling.front().and_then(|batch| batch.due_at))
    }

    /// As many as one request can take, beside the tag for unmatched paths.
    async fn changes_after(&self, mark: Mark) -> Result<Changes> {
        Ok(self.purges.store.log.changes(mark, self.purges.settings.cdn.max_tags() - 1).await?)
    }

    /// Says whether the CDN has accepted it. If not, the next request has to wait.
    async fn purge(&mut self, changes: &[Change]) -> Result<bool> {
        let tags = self.tags_of(changes).await?;
        if tags.is_empty() {
            return Ok(true);
        }
        let outcome = self.client.clone().purge(tags).await;
        let stats = &self.purges.stats;
        let Err(Failure { cause, is_rate_limit, retry_after }) = outcome else {
            stats.accepted.fetch_add(1, Relaxed);
            (self.failures, self.next_request_at) =
                (0, Instant::now() + self.purges.settings.cdn.request_interval());
            return Ok(true);
        };
        if is_rate_limit { &stats.rate_limited } else { &stats.failed }.fetch_add(1, Relaxed);
        let pause =
            FIRST_PAUSE.saturating_mul(1 << self.failures.min(16)).min(LONGEST_PAUSE).max(retry_after);
        tracing::warn!(cause, "a purge of the CDN failed; trying again in {pause:?}");
        (self.failures, self.next_request_at) = (self.failures.saturating_add(1), Instant::now() + pause);
        Ok(false)
    }

    async fn tags_of(&self, changes: &[Change]) -> Result<Vec<String>> {
        let keys = BTreeSet::from_iter(changes.iter().filter_map(|change| change.key.as_ref()));
        let mut histories = self.purges.store.log.histories(keys.iter().copied()).await?;
        // A change of the domains, or of a link that is not stopped, may have outdated a 404.
        let mut tags = Vec::new();
        let mut outdates_unmatched = changes.iter().any(|change| change.key.is_none());
        for key in keys {
            // The commands on a link that cannot be read fail too, so no one is told that it was purged.
            if let Some((link, _)) = histories.take_readable(key).await? {
                tags.push(link_tag(link.id));
                outdates_unmatched |= !link.redirect().stopped;
            }
        }
        tags.extend(outdates_unmatched.then(|| UNMATCHED_TAG.to_owned()));
        Ok(tags)
    }

    async fn write(&mut self, revision: u64, claims: bool, cursors: Option<Cursors>) -> Result<Next> {
        let is_written = Checkpoint::write(self.purges.store.db(), revision, claims, cursors).await?;
        (self.claim, self.written_at) = ((is_written && claims).then_some(revision + 1), Instant::now());
        Ok(Next::Continue)
    }

    /// It waits for changes alone, since [`Next::Idle`] would end with every creation.
    async fn rest(&mut self, due_at: Option<Instant>) -> Result<Next> {
        let next_poll = Instant::now() + POLL;
        timeout_at(due_at.map_or(next_poll, |at| at.min(next_poll)), self.hints.changed()).await.ok();
        Ok(Next::Continue)
    }
}
