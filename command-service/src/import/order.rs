//! The order in which rows are written, so that a file with `docs` and `docs/intro` comes in whole.
//!
//! `docs/intro` is refused once `docs` forwards paths, and not the other way round. So a row whose alias another row's URL
//! could mean waits for a later pass over the file. Most files need only the first.

use std::{
    collections::{BTreeSet, HashSet},
    hash::{BuildHasher, RandomState},
};

use linkstone_domain::Purpose;

use super::plan::{Plan, Planned};

/// Keyed hashes stand in for the keys. One that collides only makes a row wait.
#[derive(Default)]
pub(super) struct Order {
    hasher: RandomState,
    /// Aliases that some row's URL would mean with its last characters cut.
    stems: HashSet<u64>,
    /// Aliases that some row lies beneath.
    parents: HashSet<u64>,
    later_passes: BTreeSet<usize>,
    /// `None` in the first pass. Later ones go by [`linkstone_domain::Alias::special_characters`], the most first.
    pass: Option<usize>,
}

impl Order {
    /// Call it for every row before the first pass.
    pub fn note(&mut self, plan: &Plan, planned: &Planned) {
        for reading in planned.link.alias.other_readings() {
            let key = self.hasher.hash_one(plan.key(planned.link.domain.as_ref(), &reading.alias));
            match reading.purpose {
                Purpose::Forward(_) => self.parents.insert(key),
                Purpose::Visit | Purpose::About => self.stems.insert(key),
            };
        }
    }

    /// Whether a row belongs to the present pass. One that has failed, which is `None`, is reported in the first.
    pub fn is_due(&mut self, planned: Option<&Planned>) -> bool {
        let pass = planned.and_then(|planned| self.pass_of(planned));
        if self.pass.is_none() {
            self.later_passes.extend(pass);
        }
        pass == self.pass
    }

    /// Says whether there is another pass.
    pub fn next_pass(&mut self) -> bool {
        self.pass = self.later_passes.pop_last();
        self.pass.is_some()
    }

    pub fn may_need_several_passes(&self) -> bool {
        !self.stems.is_empty() || !self.parents.is_empty()
    }

    fn pass_of(&self, planned: &Planned) -> Option<usize> {
        if !self.may_need_several_passes() {
            return None;
        }
        let key = self.hasher.hash_one(&planned.key);
        let waits =
            self.stems.contains(&key) || planned.link.properties.forward_path && self.parents.contains(&key);
        waits.then(|| planned.link.alias.special_characters())
    }
}
