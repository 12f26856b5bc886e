//! What a search compares. A link matches if each of the search's [`words`] is somewhere in its [`text`], or in its
//! destination in lower case.

use std::{borrow::Cow, cmp::Reverse};

use unicode_normalization::UnicodeNormalization;

use crate::{Link, Title, readable};

/// Each word once, where a phrase in quotes is one. The longest comes first, since it rules out the most links.
pub fn words(search: &str) -> Vec<String> {
    let search = fold(search);
    let mut words = Vec::new();
    let mut rest = search.trim_start();
    while !rest.is_empty() {
        let phrase = rest.strip_prefix('"').and_then(|quoted| quoted.split_once('"'));
        let (word, after) = phrase.or_else(|| rest.split_once(char::is_whitespace)).unwrap_or((rest, ""));
        // An alias is often written as a path, and is stored without that slash.
        let word = word.strip_prefix('/').filter(|alias| !alias.is_empty()).unwrap_or(word);
        words.push(Vec::from_iter(word.split_whitespace()).join(" "));
        rest = after.trim_start();
    }
    words.retain(|word| !word.is_empty());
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

    // Folding joins some characters, so it would lose a few matches that lower case alone has.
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

/// One spelling for text that differs only in letter case, in accents, or in what a word processor makes of it.
fn fold(text: &str) -> String {
    let typed = |character| match character {
        '‘' | '’' | '‚' | '‛' | 'ʼ' | '′' => '\'',
        '“' | '”' | '„' | '‟' | '«' | '»' => '"',
        '‐'..='―' | '−' => '-',
        'ς' => 'σ',
        // These have their accent built in.
        'ø' => 'o',
        'ł' => 'l',
        'đ' => 'd',
        'ı' => 'i',
        other => other,
    };
    // The accents of Latin, Greek and Cyrillic. In other scripts a mark may be a vowel, or make another letter.
    let is_accent = |character: &char| matches!(character, '\u{300}'..='\u{36f}');
    let letters = text.nfkd().flat_map(char::to_lowercase).filter(|character| !is_accent(character));
    let folded = String::from_iter(letters.nfc().map(typed));
    folded.replace('ß', "ss").replace('æ', "ae").replace('œ', "oe")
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
            ("Crème Łódź Отчёт Αθήνα", "creme lodz отчет αθηνα"),
            ("/s137", "s137"),
        ] {
            assert_eq!(words(one), words(other));
        }
        assert_eq!(words("q3 Budget 2026"), ["budget", "2026", "q3"]);
        assert_eq!(words("“Quarterly  Budget” 27\" \"\" /"), ["quarterly budget", "27\"", "/"]);
        assert_ne!(words("かき"), words("がき"));
    }
}
