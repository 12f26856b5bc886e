//! Dates old facts by their UTC day, and replaces their visitors' hashes by counts.

use foldhash::HashSet;
use linkstone_domain::click::VisitorHash;
use uuid::Uuid;

use super::fact::{DAY_QUARTERS, Facts, Span};

/// About 16 MB. If a link has had more visitors, or a restart falls within it, some who came twice count twice.
const MAX_REMEMBERED: usize = 1_500_000;

pub struct RollUp {
    before_ms: i64,
    /// The link that the last facts were of, and who has been counted for it on each day. It may go on in the next step.
    link: Uuid,
    counted: HashSet<(u32, VisitorHash)>,
}

impl RollUp {
    pub fn new(before_ms: i64) -> Self {
        Self { before_ms, link: Uuid::nil(), counted: HashSet::default() }
    }

    /// The facts are of one period, and come in order of link from one call to the next.
    pub fn apply(&mut self, facts: &mut Facts) {
        facts.sort();
        for fact in facts.list.iter_mut().filter(|fact| fact.start_ms() < self.before_ms) {
            if fact.link != self.link || self.counted.len() >= MAX_REMEMBERED {
                self.link = fact.link;
                self.counted = HashSet::default();
            }
            fact.quarter -= fact.quarter % DAY_QUARTERS;
            fact.span = Span::Day;
            if let Some(visitor) = fact.visitor.take() {
                fact.first_visits = Some(self.counted.insert((fact.quarter, visitor)).into());
            }
        }
    }
}
