//! The links that a visitor's path may mean.

use percent_encoding::percent_decode_str;

use crate::{Alias, Link, alias::is_direction_mark, properties::MAX_FORWARDING_SEGMENTS};

/// What ends a sentence, closes a bracket or a quotation, or marks text as bold.
const CLOSING_PUNCTUATION: &str = ".,;:!?)]}>'\"*’”»›…。、，；：！？）］】」』》〉،؟।";

/// A path that has more pasted along finds only an alias that ends in at most this many such characters.
const MAX_CLOSING_MARKS: usize = 4;
/// However long a path is, it has no more readings than this.
pub const MAX_CANDIDATES: usize = 3 + MAX_CLOSING_MARKS + MAX_FORWARDING_SEGMENTS;

/// One way to read a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Candidate {
    pub alias: Alias,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Visit,
    /// The page about the link, at its alias and `+`.
    About,
    /// A visit to a longer path, whose rest begins at this byte. It counts only for a link that forwards paths.
    Forward(usize),
}

/// The readings of a path (without its leading slash), the longest alias first. The first whose link exists decides,
/// whatever state that link is in.
pub fn candidates(path: &str) -> Vec<Candidate> {
    let mut all = Vec::new();
    let mut add = |alias: Option<Alias>, purpose| all.extend(alias.map(|alias| Candidate { alias, purpose }));
    add(Alias::from_path(path), Purpose::Visit);

    // A mail program encodes what it takes to be part of the URL.
    let decoded = percent_decode_str(path).decode_utf8_lossy();
    let without_slash = |text: &str| Alias::parse_imported(text.strip_suffix('/').unwrap_or(text)).ok();
    let trimmed = decoded.trim_end_matches(is_pasted_along);
    let marks = decoded[trimmed.len()..].char_indices().take(MAX_CLOSING_MARKS + 1);
    let ends: Vec<usize> = marks.map(|(at, _)| trimmed.len() + at).collect();
    for end in ends.into_iter().rev() {
        add(without_slash(&decoded[..end]), Purpose::Visit);
    }
    if let Some(alias) = trimmed.strip_suffix('+') {
        add(without_slash(alias), Purpose::About);
    }

    let slashes = path.match_indices('/').map(|(at, _)| at).take(MAX_FORWARDING_SEGMENTS);
    let slashes: Vec<usize> = slashes.filter(|at| at + 1 < path.len()).collect();
    for at in slashes.into_iter().rev() {
        add(Alias::from_path(&path[..at]).filter(|_| !path[..at].ends_with('/')), Purpose::Forward(at));
    }
    all
}

/// The alias that a visitor wanted, if none of these readings has a link: the path without what was pasted along.
pub fn wanted_alias(readings: &[Candidate]) -> Option<&Alias> {
    let shortest = readings.iter().rfind(|reading| !matches!(reading.purpose, Purpose::Forward(_)))?;
    // Browsers ask for these icons by themselves.
    Some(&shortest.alias).filter(|alias| !alias.as_str().starts_with("apple-touch-icon"))
}

impl Candidate {
    /// Whether a new link of `owner` at the path that this was read from would take that URL from `link`, which has this
    /// alias. Owners may have both `sale` and `sale!`, since nobody else loses a visitor by it.
    pub fn is_taken_from(&self, link: &Link, owner: &str) -> bool {
        match self.purpose {
            Purpose::Visit => link.owner != owner,
            Purpose::About => true,
            Purpose::Forward(_) => link.properties.forward_path,
        }
    }
}

impl Alias {
    /// What its URL would mean if no link had this alias. Nothing, for an alias of letters and digits.
    pub fn other_readings(&self) -> Vec<Candidate> {
        if self.special_characters() == 0 {
            return Vec::new();
        }
        let mut readings = candidates(&self.to_path());
        readings.retain(|reading| reading.alias != *self);
        readings
    }
}

fn is_pasted_along(c: char) -> bool {
    let is_invisible = matches!(c, '\u{ad}' | '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{feff}' | '\u{fffc}');
    CLOSING_PUNCTUATION.contains(c) || c.is_whitespace() || is_invisible || is_direction_mark(c)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{Purpose::*, *};

    #[track_caller]
    fn assert_read_as(path: &str, expected: &[(&str, Purpose)]) {
        let found = candidates(path);
        assert_eq!(found.iter().map(|it| (it.alias.as_str(), it.purpose)).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn the_exact_path_comes_first() {
        assert_read_as("menu/", &[("menu", Visit)]);
        assert_read_as("menu).", &[("menu).", Visit), ("menu)", Visit), ("menu", Visit)]);
        assert_read_as("c+!", &[("c+!", Visit), ("c+", Visit), ("c", About)]);
        assert_read_as("menu%20%E2%80%8B", &[("menu", Visit)]);
        assert_read_as("menu%0A", &[("menu", Visit)]);
        assert_read_as("c%2B+", &[("c++", Visit), ("c+", About)]);
        assert_read_as(".", &[]);
    }

    #[test]
    fn longer_aliases_forward_before_shorter_ones() {
        let expected = [("a/b/c/d/e", Visit), ("a/b/c", Forward(5)), ("a/b", Forward(3)), ("a", Forward(1))];
        assert_read_as("a/b/c/d/e", &expected);
    }

    proptest! {
        #[test]
        fn no_path_has_many_readings(path in "(a|/|\\.|\\+|%|%2F|é|\\)){0,60}") {
            let found = candidates(&path);
            prop_assert!(found.len() <= MAX_CANDIDATES);
            for candidate in found {
                if let Forward(at) = candidate.purpose {
                    prop_assert!(path[at..].starts_with('/'));
                }
            }
        }
    }
}
