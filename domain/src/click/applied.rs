use std::ops::Range;

/// The sequence numbers of one producer that have been counted, as sorted ranges that neither touch nor overlap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Applied(Vec<Range<u64>>);

impl Applied {
    /// Marks `range` as counted, and returns the parts of it that were not counted before.
    pub fn claim(&mut self, range: Range<u64>) -> Vec<Range<u64>> {
        if range.is_empty() {
            return Vec::new();
        }
        let first = self.0.partition_point(|known| known.end < range.start);
        let last = self.0.partition_point(|known| known.start <= range.end);
        let (mut new, mut next, mut merged) = (Vec::new(), range.start, range.clone());
        for known in &self.0[first..last] {
            if next < known.start {
                new.push(next..known.start);
            }
            next = known.end;
            merged = merged.start.min(known.start)..merged.end.max(known.end);
        }
        if next < range.end {
            new.push(next..range.end);
        }
        self.0.splice(first..last, [merged]);
        new
    }

    pub fn ranges(&self) -> &[Range<u64>] {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn each_number_is_claimed_once_in_any_order(claims in prop::collection::vec((0..60u64, 0..12u64), 0..30)) {
            let (mut applied, mut model) = (Applied::default(), BTreeSet::new());
            for (start, count) in claims {
                let expected: Vec<u64> = (start..start + count).filter(|&number| model.insert(number)).collect();
                let claimed: Vec<u64> = applied.claim(start..start + count).into_iter().flatten().collect();
                prop_assert_eq!(claimed, expected);
                prop_assert!(applied.ranges().windows(2).all(|pair| pair[0].end < pair[1].start));
            }
        }
    }
}
