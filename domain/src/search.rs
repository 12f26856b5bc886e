//! What a search compares. A link matches if each of the search's [`words`] is somewhere in its [`text`], or in its
//! destination in lower case.

use std::{borrow::Cow, cmp::Reverse};

use unicode_normalization::UnicodeNormalization;

use crate::{Link, Title, readable};

/// Each word once. The longest comes first, since it rules out the most links.
pub fn words(search: &str) -> Vec<String> {
    let mut words = Vec::from_iter(fold(search).split_whitespace().map(str::to_owned));
    words.sort_by(|a, b| (Reverse(a.len()), a).cmp(&(Reverse(b.len()), b)));
    words.dedup();
    words
}

/// A line for each spelling of the alias, the title, the tags and the destinations.
///
/// The main destination as it is stored is left out, because the table has it already.
pub fn text(link: &Link) -> String {
    let rules = || link.properties.rules.destinations();
    let mut parts = vec![link.alias.as_str(), link.title.as_ref().map_or("", Title::as_str)];
    parts.extend(rules().map(|destination| destination.as_str()));
    parts.extend(link.tags.as_slice().iter().map(String::as_str));

    // Folding joins letters with their accents, so it would lose a few matches that lower case alone has.
    let mut lines = Vec::from_iter(parts.iter().map(|part| part.to_lowercase()));
    let decoded = rules().chain([&link.destination]).filter_map(|destination| {
        Some(readable(destination.as_str())).filter(|text| text != destination.as_str())
    });
    for part in parts.iter().filter(|part| !part.is_ascii()).map(|part| Cow::from(*part)).chain(decoded) {
        let folded = fold(&part);
        if !lines.contains(&folded) {
            lines.push(folded);
        }
    }
    lines.join("\n")
}

/// One spelling for text that differs only in letter case, or in what a word processor makes of it.
fn fold(text: &str) -> String {
    let typed = |character| match character {
        '‘' | '’' | '‚' | '‛' | 'ʼ' | '′' => '\'',
        '“' | '”' | '„' | '‟' | '«' | '»' => '"',
        '‐'..='―' | '−' => '-',
        'ς' => 'σ',
        other => other,
    };
    let folded = String::from_iter(text.nfkc().flat_map(char::to_lowercase).map(typed));
    // The lower case of the Turkish İ has a second dot.
    folded.replace('ß', "ss").replace("i\u{307}", "i")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_that_people_take_for_one_give_the_same_words() {
        for (one, other) in [
            ("budget 2026", " 2026\u{a0}BUDGET budget"),
            ("Ada’s “plan”", "ada's \"plan\""),
            ("2025–26…", "2025-26..."),
            ("Größe", "GRO\u{308}SSE"),
            ("ΟΔΟΣ", "οδος"),
            ("İzmir", "izmir"),
        ] {
            assert_eq!(words(one), words(other));
        }
        assert_eq!(words("q3 Budget 2026"), ["budget", "2026", "q3"]);
    }
}
