//! The node's memory of recent changes, by which it tells a stale answer from a good one.

use std::collections::VecDeque;

use linkstone_domain::LinkKey;
use linkstone_event_store::Position;

/// Every event that affects redirects after `floor`, up to what the node has applied.
#[derive(Debug)]
pub(crate) struct ChangeMemory {
    floor: Position,
    capacity: usize,
    oldest_first: VecDeque<(Position, LinkKey)>,
    latest: foldhash::HashMap<LinkKey, Position>,
}

impl ChangeMemory {
    pub(crate) fn new(floor: Position, capacity: usize) -> Self {
        Self { floor, capacity, oldest_first: VecDeque::new(), latest: Default::default() }
    }

    /// Whether an answer that reflects the log at `as_of` still holds. From below the floor it may or may not, which
    /// counts as no.
    pub(crate) fn accepts(&self, key: &LinkKey, as_of: Position) -> bool {
        as_of >= self.floor && self.latest.get(key).is_none_or(|&changed| changed <= as_of)
    }

    /// The floor, and the remembered changes after a position.
    pub(crate) fn after(&self, position: Position) -> (Position, Vec<(Position, LinkKey)>) {
        let first = self.oldest_first.partition_point(|(changed, _)| *changed <= position);
        (self.floor, self.oldest_first.range(first..).cloned().collect())
    }

    pub(crate) fn remember(&mut self, key: LinkKey, position: Position) {
        self.latest.insert(key.clone(), position);
        self.oldest_first.push_back((position, key));
        if self.oldest_first.len() > self.capacity
            && let Some((forgotten, key)) = self.oldest_first.pop_front()
        {
            self.floor = forgotten;
            if self.latest.get(&key) == Some(&forgotten) {
                self.latest.remove(&key);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn however_small_it_accepts_no_stale_answer_and_every_current_one(
            changed in proptest::collection::vec("[a-c]", 0..12),
            capacity in 0..6_usize,
        ) {
            let mut memory = ChangeMemory::new(0, capacity);
            for (key, position) in changed.iter().zip(1..) {
                memory.remember(LinkKey::from_stored(key.as_str()), position);
            }
            prop_assert!(memory.latest.len() <= capacity);
            for (key, as_of) in ["a", "b", "c"].into_iter().flat_map(|key| (0..=changed.len()).map(move |at| (key, at))) {
                let stale = changed[as_of..].iter().any(|later| later == key);
                let remembered = changed.len() - as_of <= capacity;
                prop_assert_eq!(memory.accepts(&LinkKey::from_stored(key), as_of as u64), !stale && remembered);
            }
        }
    }
}
