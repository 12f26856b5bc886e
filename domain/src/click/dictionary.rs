//! Clicks name their values by number, and a dictionary beside them has each text once.

use compact_str::CompactString;
use foldhash::HashMap;

use super::dimension::{ByDimension, Dimension, UNKNOWN};

/// Distinct texts, numbered in the order in which they came. Number 0 is always [`UNKNOWN`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dictionary {
    /// From number 1 on.
    texts: Vec<CompactString>,
    numbers: HashMap<CompactString, u32>,
}

pub type Dictionaries = ByDimension<Dictionary>;
/// A click's value in each dimension, as numbers in some [`Dictionaries`]. The default is unknown in all.
pub type Values = ByDimension<u32>;

impl Dictionary {
    pub const MAX_TEXT_BYTES: usize = 255;

    pub fn is_storable(text: &str) -> bool {
        (1..=Self::MAX_TEXT_BYTES).contains(&text.len()) && !text.contains(char::is_control)
    }

    /// Adds the text if it is new. One that [cannot be stored](Self::is_storable) is unknown.
    pub fn number(&mut self, text: &str) -> u32 {
        if let Some(&number) = self.numbers.get(text) {
            return number;
        }
        if text == UNKNOWN || !Self::is_storable(text) {
            return 0;
        }
        self.texts.push(text.into());
        let number = self.texts.len() as u32;
        self.numbers.insert(text.into(), number);
        number
    }

    pub fn text(&self, number: u32) -> &str {
        self.texts.get((number as usize).wrapping_sub(1)).map_or(UNKNOWN, CompactString::as_str)
    }

    /// All but number 0, in order.
    pub fn known_texts(&self) -> impl ExactSizeIterator<Item = &str> {
        self.texts.iter().map(CompactString::as_str)
    }
}

impl Dictionaries {
    pub fn number(&mut self, texts: ByDimension<&str>) -> Values {
        Values::from_fn(|dimension| self[dimension].number(texts[dimension]))
    }

    pub fn texts(&self, values: &Values) -> ByDimension<&str> {
        ByDimension::from_fn(|dimension| self[dimension].text(values[dimension]))
    }

    pub fn count_texts(&self) -> usize {
        self.iter().map(|(_, dictionary)| dictionary.texts.len()).sum()
    }
}

/// Carries values from one set of dictionaries to another. Only the texts that are used get there.
pub struct Renumbering<'a> {
    from: &'a Dictionaries,
    to: &'a mut Dictionaries,
    known: ByDimension<Vec<Option<u32>>>,
}

impl<'a> Renumbering<'a> {
    pub fn new(from: &'a Dictionaries, to: &'a mut Dictionaries) -> Self {
        let known = ByDimension::from_fn(|dimension| vec![None; from[dimension].texts.len() + 1]);
        Self { from, to, known }
    }

    #[inline]
    pub fn value(&mut self, dimension: Dimension, number: u32) -> u32 {
        let Some(known) = self.known[dimension].get_mut(number as usize) else { return 0 };
        *known.get_or_insert_with(|| self.to[dimension].number(self.from[dimension].text(number)))
    }

    #[inline]
    pub fn values(&mut self, values: &Values) -> Values {
        Values::from_fn(|dimension| self.value(dimension, values[dimension]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_has_one_number_and_what_cannot_be_stored_is_unknown() {
        let mut dictionary = Dictionary::default();
        let numbers =
            ["a", "b", "a", "unknown", "", "a\nb", &"x".repeat(256)].map(|it| dictionary.number(it));
        assert_eq!(numbers, [1, 2, 1, 0, 0, 0, 0]);
        assert_eq!([0, 2, 3].map(|number| dictionary.text(number)), ["unknown", "b", "unknown"]);
    }

    #[test]
    fn renumbering_takes_along_only_the_texts_in_use() {
        let [mut from, mut to] = [Dictionaries::default(), Dictionaries::default()];
        from.number(ByDimension::from_fn(|_| "left behind"));
        let used = from.number(ByDimension::from_fn(Dimension::name));
        let moved = Renumbering::new(&from, &mut to).values(&used);
        assert_eq!(to.texts(&moved), from.texts(&used));
        assert_eq!(to.count_texts(), Dimension::COUNT);
    }
}
