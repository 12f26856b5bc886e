//! Counts different people: exactly while they are few, and by a sketch beyond that.

use foldhash::{HashSet, quality::FixedState};
use hyperloglockless::HyperLogLog;
use linkstone_domain::click::VisitorHash;

const MAX_EXACT: usize = 1500;

#[derive(Clone)]
pub struct Visitors {
    precision: u8,
    seen: Seen,
    /// From rolled-up facts, whose visitors have no hashes any more.
    pub summed: u64,
}

#[derive(Clone)]
enum Seen {
    Exact(HashSet<u64>),
    Sketch(HyperLogLog<FixedState>),
}

impl Visitors {
    /// A sketch has 2 to the power of `precision` bytes. With 16 its standard error is 0.4%, and with 15 it is 0.6%.
    pub fn new(precision: u8) -> Self {
        Self { precision, seen: Seen::Exact(HashSet::default()), summed: 0 }
    }

    /// Each day has another key. The day is part of who someone is, so that hashes of different days never meet.
    #[inline]
    pub fn add(&mut self, day: u32, visitor: VisitorHash) {
        self.insert(u64::from(day) << 32 | u64::from(visitor.get()));
    }

    #[inline]
    fn insert(&mut self, person: u64) {
        match &mut self.seen {
            Seen::Sketch(sketch) => sketch.insert(&person),
            Seen::Exact(people) => {
                people.insert(person);
                if people.len() > MAX_EXACT {
                    self.sketch();
                }
            }
        }
    }

    #[cold]
    fn sketch(&mut self) {
        if let Seen::Exact(people) = &self.seen {
            let mut sketch = HyperLogLog::with_hasher(self.precision, FixedState::default());
            sketch.insert_all(people.iter().copied());
            self.seen = Seen::Sketch(sketch);
        }
    }

    /// Both have the same precision.
    pub fn absorb(&mut self, other: &Self) {
        self.summed += other.summed;
        match &other.seen {
            Seen::Exact(people) => people.iter().for_each(|&person| self.insert(person)),
            Seen::Sketch(more) => {
                self.sketch();
                if let Seen::Sketch(sketch) = &mut self.seen {
                    sketch.union(more).ok();
                }
            }
        }
    }

    pub fn count(&self) -> u64 {
        let seen = match &self.seen {
            Seen::Exact(people) => people.len() as u64,
            Seen::Sketch(sketch) => sketch.raw_count().round() as u64,
        };
        seen + self.summed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_count_is_exact_up_to_a_thousand_and_within_two_percent_above() {
        for precision in [15, 16] {
            for (day, people) in (0..).zip([0, 1, 1000, 1501, 5000, 40_000, 90_000, 170_000, 400_000]) {
                // Two overlapping halves, as two workers would see them.
                let [mut first, mut second] = [Visitors::new(precision), Visitors::new(precision)];
                let hash = |person: u32| VisitorHash::new(person.wrapping_mul(0x9e37_79b9)).unwrap();
                (1..=people * 2 / 3).for_each(|person| first.add(day, hash(person)));
                (1 + people / 3..=people).for_each(|person| second.add(day, hash(person)));
                first.absorb(&second);
                let allowed = if people <= 1000 { 0 } else { people / 50 };
                assert!(
                    first.count().abs_diff(people.into()) <= allowed.into(),
                    "{} for {people}",
                    first.count()
                );
            }
        }
    }
}
