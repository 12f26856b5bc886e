//! The links that a visitor's path may mean.

use percent_encoding::percent_decode_str;

use crate::{Alias, alias::is_direction_mark, properties::MAX_FORWARDING_SEGMENTS};

/// What ends a sentence, closes a bracket or a quotation, or marks text as bold.
const CLOSING_PUNCTUATION: &str = ".,;:!?)]}>'\"*’”»›…。、，；：！？）］】」』》〉،؟।";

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

/// The readings of a path (without its leading slash). The first whose link exists decides. There are five at most,
/// however long the path is.
pub fn candidates(path: &str) -> Vec<Candidate> {
    let mut all = Vec::new();
    let mut add = |alias: Option<Alias>, purpose| all.extend(alias.map(|alias| Candidate { alias, purpose }));
    add(Alias::from_path(path), Purpose::Visit);

    // A mail program encodes what it takes to be part of the URL.
    let decoded = percent_decode_str(path).decode_utf8_lossy();
    let without_slash = |text: &str| Alias::parse_imported(text.strip_suffix('/').unwrap_or(text)).ok();
    let trimmed = decoded.trim_end_matches(is_pasted_along);
    if let Some(alias) = trimmed.strip_suffix('+') {
        add(without_slash(alias), Purpose::About);
    } else if trimmed.len() < decoded.len() {
        add(without_slash(trimmed), Purpose::Visit);
    }

    let slashes = path.match_indices('/').map(|(at, _)| at).take(MAX_FORWARDING_SEGMENTS);
    let slashes: Vec<usize> = slashes.filter(|at| at + 1 < path.len()).collect();
    for at in slashes.into_iter().rev() {
        add(Alias::from_path(&path[..at]).filter(|_| !path[..at].ends_with('/')), Purpose::Forward(at));
    }
    all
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
        assert_read_as("menu).", &[("menu).", Visit), ("menu", Visit)]);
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
            prop_assert!(found.len() <= 5);
            for candidate in found {
                if let Forward(at) = candidate.purpose {
                    prop_assert!(path[at..].starts_with('/'));
                }
            }
        }
    }
}
