//! What the search index knows of a text: each run of one, two and three characters, by its hash.
//!
//! The hashes are stored, so a change to them needs a new layout.

/// A search looks up this many terms at most. More would rule out hardly any more links.
const MAX_SEARCHED_TERMS: usize = 16;
pub(super) const HASHES: u32 = 1 << 14;
const CHAR_BITS: u32 = 21;
const TWO_ASCII_CHARS: u64 = 0x7f << CHAR_BITS | 0x7f;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Term {
    hash: u32,
    /// One or two ASCII characters. Most of those are in too many links to be worth listing.
    is_short: bool,
}

impl Term {
    /// `run` has up to three characters, the last one in its lowest bits.
    fn of(run: u64) -> Self {
        if run & !TWO_ASCII_CHARS == 0 {
            // There are as many hashes as such runs, and an odd factor gives each its own.
            let number = (run >> CHAR_BITS << 7 | run & 0x7f) as u32;
            return Self { hash: number * 10_125 % HASHES, is_short: true };
        }
        let hash = run.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - HASHES.ilog2());
        Self { hash: hash as u32, is_short: false }
    }

    /// Its place in a piece that has this many buckets for each kind of term. Those of short terms come second.
    pub fn bucket(self, buckets: u32) -> u32 {
        self.hash * buckets / HASHES + if self.is_short { buckets } else { 0 }
    }
}

/// Calls `take` with each term of a text, and with some more than once.
pub(super) fn of_text(text: &str, mut take: impl FnMut(Term)) {
    let mut run = 0;
    for character in text.chars() {
        run = run << CHAR_BITS | u64::from(character);
        for chars in 1..=3 {
            take(Term::of(run & ((1 << (chars * CHAR_BITS)) - 1)));
        }
    }
}

/// Some of the terms that every text with these words has, taken evenly from all of them.
pub(super) fn of_words(words: &[String]) -> Vec<Term> {
    let mut terms = Vec::new();
    for word in words {
        let chars = Vec::from_iter(word.chars());
        for window in chars.windows(chars.len().clamp(1, 3)) {
            let run = window.iter().fold(0, |run, character| run << CHAR_BITS | u64::from(*character));
            terms.push(Term::of(run));
        }
    }
    if terms.len() <= MAX_SEARCHED_TERMS {
        return terms;
    }
    (0..MAX_SEARCHED_TERMS).map(|n| terms[n * (terms.len() - 1) / (MAX_SEARCHED_TERMS - 1)]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terms(text: &str) -> Vec<Term> {
        let mut terms = Vec::new();
        of_text(text, |term| terms.push(term));
        terms
    }

    #[test]
    fn every_part_of_a_text_asks_only_for_terms_that_the_text_has() {
        let text = "menü\n日本語 🍕 https://shop.example/a%20b?x=1&utm_source=newsletter";
        let chars = Vec::from_iter(text.chars());
        let all = terms(text);
        for length in 1..=chars.len() {
            for part in chars.windows(length).map(String::from_iter) {
                let asked = of_words(std::slice::from_ref(&part));
                assert!((1..=MAX_SEARCHED_TERMS).contains(&asked.len()), "{part}");
                assert!(asked.iter().all(|term| all.contains(term)), "{part}");
            }
        }
    }

    #[test]
    fn the_stored_hashes_stay_as_they_are() {
        let buckets = ["q", "qz", "qzj", "日本"].map(|word| of_words(&[word.to_owned()])[0].bucket(HASHES));
        assert_eq!(buckets, [30013, 30642, 5304, 12826]);
    }
}
