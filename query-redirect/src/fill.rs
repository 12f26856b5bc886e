//! The way into the cache: misses wait here together, and answers are checked here against the changes.

use std::collections::hash_map;

use linkstone_domain::{LinkKey, Target};
use linkstone_event_store::{Change, Changes, Epoch, Mark, Position};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::{
    cache::{Caches, Miss},
    changes::ChangeMemory,
};

/// How the wait for a key has ended.
#[derive(Clone, Debug)]
pub(crate) enum Fill {
    Link(Target),
    Nothing(Miss),
    /// No store could say.
    Unknown,
}

pub(crate) struct Fills {
    pub(crate) caches: Caches,
    pub(crate) remembered_changes: usize,
    /// Checking an answer, caching it and closing its fill to joiners are one step under this lock, and applying a
    /// change is another. Otherwise a disable could be applied and confirmed between the check and the insert. Hits
    /// do not take it, and it is never held across I/O.
    state: Mutex<FillState>,
}

struct FillState {
    /// `None` while the node does not follow the log.
    epoch: Option<Epoch>,
    changes: ChangeMemory,
    waiting: foldhash::HashMap<LinkKey, Vec<oneshot::Sender<Fill>>>,
    /// The newest event that a cached answer may reflect, until the follower has checked that the log holds it.
    furthest: Option<Mark>,
}

impl Fills {
    pub(crate) fn new(cache_bytes: u64, remembered_changes: usize) -> Self {
        let state = FillState {
            epoch: None,
            changes: ChangeMemory::new(0, 0),
            waiting: Default::default(),
            furthest: None,
        };
        Self { caches: Caches::new(cache_bytes), remembered_changes, state: Mutex::new(state) }
    }

    /// Waits for a key. The flag is true for the one caller who must start the read.
    pub(crate) fn join(&self, key: &LinkKey) -> (oneshot::Receiver<Fill>, bool) {
        let (reply, fill) = oneshot::channel();
        let mut state = self.state.lock();
        // A fill may have ended since the caller looked.
        if let Some(target) = self.caches.links.peek(key) {
            reply.send(Fill::Link(target)).ok();
            return (fill, false);
        }
        let waiters = state.waiting.entry(key.clone());
        let first = matches!(waiters, hash_map::Entry::Vacant(_));
        waiters.or_default().push(reply);
        (fill, first)
    }

    /// Caches an answer and gives it to whoever waits, unless it is stale. Says whether it was taken.
    pub(crate) fn offer(&self, key: &LinkKey, target: Target, epoch: Epoch, as_of: Position) -> bool {
        let mut state = self.state.lock();
        let current = state.epoch == Some(epoch) && state.changes.accepts(key, as_of);
        if current {
            self.caches.links.insert(key.clone(), target.clone());
            state.close(key, Fill::Link(target));
        }
        current
    }

    pub(crate) fn close_as_missing(&self, key: &LinkKey, miss: Miss) {
        self.caches.misses.insert(key.clone(), miss);
        self.state.lock().close(key, Fill::Nothing(miss));
    }

    pub(crate) fn close_as_unknown(&self, key: &LinkKey) {
        self.state.lock().close(key, Fill::Unknown);
    }

    /// Applies changes from the log. From here on, no request gets an answer from before them.
    pub(crate) fn apply(&self, changes: Vec<Change>) {
        let mut state = self.state.lock();
        for Change { key, position } in changes {
            if let Some(key) = key {
                self.caches.links.remove(&key);
                state.changes.remember(key, position);
            }
        }
    }

    /// Begins an epoch with an empty cache, and with these changes in memory.
    pub(crate) fn start(&self, epoch: Epoch, recent: Changes) {
        let mut changes = ChangeMemory::new(recent.after, self.remembered_changes);
        for Change { key, position } in recent.changes {
            key.into_iter().for_each(|key| changes.remember(key, position));
        }
        let mut state = self.state.lock();
        (state.epoch, state.changes, state.furthest) = (Some(epoch), changes, None);
        self.caches.links.clear();
    }

    /// See [`ChangeMemory::after`].
    pub(crate) fn changes_after(&self, position: Position) -> (Position, Vec<(Position, LinkKey)>) {
        self.state.lock().changes.after(position)
    }

    /// Takes no more answers until the next start.
    pub(crate) fn stop(&self) {
        self.state.lock().epoch = None;
    }

    pub(crate) fn epoch(&self) -> Option<Epoch> {
        self.state.lock().epoch
    }

    /// Notes that answers as of this mark are about to be offered. They may be ahead of the follower, so its own mark
    /// would not show it if the log lost them.
    pub(crate) fn witness(&self, epoch: Epoch, mark: Mark) {
        let mut state = self.state.lock();
        if state.epoch == Some(epoch) {
            state.furthest = state.furthest.max(Some(mark));
        }
    }

    pub(crate) fn unchecked_witness(&self) -> Option<Mark> {
        self.state.lock().furthest
    }

    pub(crate) fn witness_checked(&self, mark: Mark) {
        self.state.lock().furthest.take_if(|furthest| *furthest == mark);
    }
}

impl FillState {
    fn close(&mut self, key: &LinkKey, fill: Fill) {
        for waiter in self.waiting.remove(key).unwrap_or_default() {
            waiter.send(fill.clone()).ok();
        }
    }
}
