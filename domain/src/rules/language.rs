//! Language tags: which ones exist, and whom each covers.

use language_tags::LanguageTag;

const MAX_TAG_BYTES: usize = 35;

/// Codes that browsers and phones send for one language, each with the usual one.
const SYNONYMS: [(&str, &str); 5] = [("no", "nb"), ("iw", "he"), ("in", "id"), ("ji", "yi"), ("tl", "fil")];

/// What people write for a language: its country's code, or the three letters of library catalogues.
#[rustfmt::skip]
const MISTAKES: [(&str, &str); 38] = [
    ("jp", "ja"), ("cn", "zh"), ("cz", "cs"), ("dk", "da"), ("gr", "el"), ("ua", "uk"), ("vn", "vi"), ("il", "he"),
    ("ir", "fa"), ("rs", "sr"), ("al", "sq"), ("ge", "ka"), ("kz", "kk"), ("by", "be"), ("sp", "es"),
    ("us", "en-us"), ("gb", "en-gb"), ("au", "en-au"), ("at", "de-at"), ("mx", "es-mx"), ("hk", "zh-hk"),
    ("eng", "en"), ("deu", "de"), ("ger", "de"), ("fra", "fr"), ("fre", "fr"), ("spa", "es"), ("ita", "it"),
    ("por", "pt"), ("nld", "nl"), ("dut", "nl"), ("pol", "pl"), ("rus", "ru"), ("jpn", "ja"), ("kor", "ko"),
    ("zho", "zh"), ("chi", "zh"), ("ara", "ar"),
];

/// The countries of `419`, which is Latin America, that have a Spanish of their own in browsers.
const LATIN_AMERICA: [&str; 19] = [
    "ar", "bo", "cl", "co", "cr", "cu", "do", "ec", "gt", "hn", "mx", "ni", "pa", "pe", "pr", "py", "sv",
    "uy", "ve",
];

/// It may say what was probably meant.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("is not a language tag such as de or pt-BR{}", .0.as_ref().map(|meant| format!("; did you mean {meant}?")).unwrap_or_default())]
pub struct InvalidLanguage(Option<String>);

/// A registered tag, in its usual spelling.
pub fn language_tag(text: &str) -> Result<String, InvalidLanguage> {
    let tag = parse(&text.trim().to_ascii_lowercase()).ok_or(InvalidLanguage(None))?;
    if !is_registered(&tag) {
        return Err(InvalidLanguage(correction(&tag)));
    }
    Ok(usual_spelling(&tag))
}

/// The tag with the highest weight in an `Accept-Language` header, the first among equals, or empty.
pub fn preferred_language(header: &str) -> &str {
    let mut best = "";
    let mut best_weight = 0.0;
    for (tag, weight) in weighted_tags(header) {
        if weight > best_weight {
            best = tag;
            best_weight = weight;
        }
    }
    best
}

/// Which of these tags, in lower case, serves the sender of an `Accept-Language` header best, if any does.
pub fn choose_language(header: &str, offered: &[String]) -> Option<usize> {
    let mut best = None;
    let mut best_weight = 0.0;
    for (tag, weight) in weighted_tags(header) {
        if weight > best_weight
            && let Some(closest) = closest(tag, offered)
        {
            best = Some(closest);
            best_weight = weight;
        }
    }
    best
}

/// The most specific tag that covers the visitor's, or else another form of the same language.
fn closest(visitor: &str, offered: &[String]) -> Option<usize> {
    let tags = offered.iter().enumerate();
    let covering = tags.filter(|(_, tag)| covers(tag, visitor));
    match covering.max_by_key(|(_, tag)| (tag.eq_ignore_ascii_case(visitor), tag.matches('-').count())) {
        Some((index, _)) => Some(index),
        None => offered.iter().position(|tag| family(tag).eq_ignore_ascii_case(family(visitor))),
    }
}

/// A weight that cannot be read is 0.
fn weighted_tags(header: &str) -> impl Iterator<Item = (&str, f32)> {
    const MAX_TAGS: usize = 32;
    let items = header.split(',').take(MAX_TAGS).map(|item| {
        let (tag, parameter) = item.split_once(';').unwrap_or((item, "q=1"));
        let weight =
            parameter.trim().strip_prefix(['q', 'Q']).and_then(|rest| rest.strip_prefix('=')?.parse().ok());
        (tag.trim(), weight.filter(|weight: &f32| *weight <= 1.0).unwrap_or(0.0))
    });
    items.filter(|(tag, _)| !matches!(*tag, "" | "*"))
}

/// A text in lower case as a tag, if it has the shape of one.
pub(super) fn parse(text: &str) -> Option<String> {
    let tag = text.replace('_', "-");
    let mut parts = tag.split('-');
    let is_language =
        |part: &str| (2..=3).contains(&part.len()) && part.bytes().all(|b| b.is_ascii_alphabetic());
    let is_subtag =
        |part: &str| (1..=8).contains(&part.len()) && part.bytes().all(|b| b.is_ascii_alphanumeric());
    let is_valid =
        tag.len() <= MAX_TAG_BYTES && parts.next().is_some_and(is_language) && parts.all(is_subtag);
    is_valid.then_some(tag)
}

/// Whether a rule's tag covers a visitor's. The visitor's may say more, at its end or in between: `zh-cn` covers
/// `zh-Hans-CN`.
pub(super) fn covers(rule: &str, visitor: &str) -> bool {
    if !family(rule).eq_ignore_ascii_case(family(visitor)) {
        return false;
    }
    // Norwegian has two written forms. `no` covers both, and neither covers the other.
    let is_nynorsk = |tag| primary(tag).eq_ignore_ascii_case("nn");
    if primary(rule) != "no" && is_nynorsk(rule) != is_nynorsk(visitor) {
        return false;
    }
    rule.split('-').skip(1).all(|subtag| has_subtag(visitor, subtag) || implies(visitor, subtag))
}

/// The code that a tag shares with every tag that it can cover.
pub(super) fn family(tag: &str) -> &str {
    let code = primary(tag);
    if code.eq_ignore_ascii_case("nn") {
        return "nb";
    }
    match SYNONYMS.iter().find(|(other, _)| other.eq_ignore_ascii_case(code)) {
        Some((_, usual)) => usual,
        None => code,
    }
}

pub(super) fn is_registered(tag: &str) -> bool {
    LanguageTag::parse(tag).is_ok_and(|tag| tag.validate().is_ok())
}

/// The registry of language tags has every country's code.
pub(super) fn is_region(code: &str) -> bool {
    is_registered(&format!("und-{code}"))
}

/// What the writer of a tag that is not registered has probably meant.
pub(super) fn correction(tag: &str) -> Option<String> {
    let mut parts = Vec::from_iter(tag.split('-'));
    if let Some((_, meant)) = MISTAKES.iter().find(|(mistake, _)| *mistake == parts[0]) {
        parts[0] = meant;
    }
    for part in &mut parts[1..] {
        if *part == "uk" {
            *part = "gb";
        }
    }
    let meant = parts.join("-");
    is_registered(&meant).then(|| usual_spelling(&meant))
}

/// With a region in capitals, and a script capitalised.
pub(super) fn usual_spelling(tag: &str) -> String {
    LanguageTag::parse(tag).map_or_else(|_| tag.to_owned(), LanguageTag::into_string)
}

fn primary(tag: &str) -> &str {
    tag.split('-').next().unwrap_or(tag)
}

/// What follows a single letter is an extension, in which the same letters mean something else.
fn has_subtag(tag: &str, subtag: &str) -> bool {
    tag.split('-').skip(1).take_while(|part| part.len() > 1).any(|part| part.eq_ignore_ascii_case(subtag))
}

/// Some systems name a script where others name a region, and mean the same readers.
fn implies(visitor: &str, subtag: &str) -> bool {
    let has = |subtag: &str| has_subtag(visitor, subtag);
    if subtag == "419" {
        return LATIN_AMERICA.into_iter().any(has);
    }
    if !primary(visitor).eq_ignore_ascii_case("zh") {
        return false;
    }
    match subtag {
        "hans" => !has("hant") && (has("cn") || has("sg")),
        "hant" => !has("hans") && (has("tw") || has("hk") || has("mo")),
        "cn" => visitor.eq_ignore_ascii_case("zh-hans"),
        "tw" => visitor.eq_ignore_ascii_case("zh-hant"),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_covers_its_readers_however_their_system_spells_it() {
        for (rule, covered, others) in [
            ("zh-cn", "zh-CN zh-Hans-CN zh-Hans", "zh zh-TW zh-Hans-SG en-CN"),
            ("zh-hant", "zh-Hant zh-TW zh-Hant-CN zh-HK", "zh zh-CN zh-Hans-HK"),
            ("no", "no nb-NO nn", "nl"),
            ("nb", "nb no-NO", "nn-NO"),
            ("nn", "nn-NO", "nb no"),
            ("he", "he-IL iw", "hi"),
            ("es-419", "es-419 es-MX", "es es-ES pt-MX"),
            ("de-ch", "de-CH-1996 de-Latn-CH", "de de-x-ch fr-CH"),
        ] {
            for visitor in covered.split(' ') {
                assert!(covers(rule, visitor), "{rule} {visitor}");
            }
            for visitor in others.split(' ') {
                assert!(!covers(rule, visitor), "{rule} {visitor}");
            }
        }
    }

    #[test]
    fn every_known_mistake_is_refused_and_corrected() {
        for (mistake, meant) in MISTAKES.into_iter().chain([("en-uk", "en-gb"), ("jp-jp", "ja-jp")]) {
            assert!(!is_registered(mistake), "{mistake}");
            assert_eq!(correction(mistake), Some(usual_spelling(meant)));
        }
        assert!(["fil", "yue", "iw", "es-419", "sr-latn-rs", "sq-xk"].into_iter().all(is_registered));
    }

    #[test]
    fn a_visitor_gets_the_closest_of_the_languages_they_want_most() {
        let offered = ["de", "en", "pt", "pt-pt", "sr-latn", "zh", "zh-hant"].map(str::to_owned);
        for (header, expected) in [
            ("de-AT", Some("de")),
            ("fi, en;q=0.5, DE;q=0.8", Some("de")),
            ("en, de", Some("en")),
            ("de;q=0, en;q=0.1", Some("en")),
            ("pt-PT", Some("pt-pt")),
            ("pt-BR", Some("pt")),
            ("zh-TW", Some("zh-hant")),
            ("zh-CN", Some("zh")),
            ("sr", Some("sr-latn")),
            ("fi, *", None),
            (";;,q=1,-,de;q=NaN", None),
        ] {
            assert_eq!(choose_language(header, &offered).map(|index| &*offered[index]), expected, "{header}");
        }
    }
}
