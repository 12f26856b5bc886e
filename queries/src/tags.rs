//! The tags of many links, whatever their case.

use std::{cmp::Reverse, collections::HashMap};

use linkstone_domain::Tags;
use linkstone_service_core::{Problem, Result};

/// Beyond this many different tags, a report would take too much memory.
pub(super) const MAX_SPELLINGS: usize = 200_000;
const MAX_SPELLINGS_MIB: usize = 8;

/// Numbers the tags that it is shown, and keeps a count for each.
#[derive(Default)]
pub(super) struct TagCounts {
    by_spelling: HashMap<String, usize>,
    by_folded: HashMap<String, usize>,
    spellings_bytes: usize,
    /// Each as it was last seen. Links come newest first, so that is how the oldest one spells it.
    counts: Vec<(String, u64)>,
}

impl TagCounts {
    /// Appends the numbers of one link's tags. A tag that it has in two spellings is there once.
    pub(super) fn number<'t>(
        &mut self,
        tags: impl Iterator<Item = &'t str>,
        numbers: &mut Vec<usize>,
    ) -> Result<()> {
        let first = numbers.len();
        for tag in tags {
            let number = self.by_spelling.get(tag).copied().map_or_else(|| self.add_spelling(tag), Ok)?;
            if !numbers[first..].contains(&number) {
                numbers.push(number);
                tag.clone_into(&mut self.counts[number].0);
            }
        }
        Ok(())
    }

    pub(super) fn add(&mut self, numbers: &[usize], count: u64) {
        numbers.iter().for_each(|&number| self.counts[number].1 += count);
    }

    /// Up to `limit` of the tags that have a count, the largest first.
    pub(super) fn largest(mut self, limit: usize) -> Vec<(String, u64)> {
        self.counts.retain(|(_, count)| *count > 0);
        self.counts.sort_by_cached_key(|(tag, count)| (Reverse(*count), Tags::fold(tag)));
        self.counts.truncate(limit);
        self.counts
    }

    fn add_spelling(&mut self, tag: &str) -> Result<usize> {
        self.spellings_bytes += tag.len();
        if self.by_spelling.len() == MAX_SPELLINGS || self.spellings_bytes > MAX_SPELLINGS_MIB << 20 {
            let detail = format!(
                "these links have more than {MAX_SPELLINGS} different tags, or {MAX_SPELLINGS_MIB} MiB of them; choose fewer with a filter"
            );
            return Err(Problem::unprocessable("too_many_tags", detail));
        }
        let number = *self.by_folded.entry(Tags::fold(tag)).or_insert(self.counts.len());
        if number == self.counts.len() {
            self.counts.push(Default::default());
        }
        self.by_spelling.insert(tag.to_owned(), number);
        Ok(number)
    }
}
