//! Numbers, spans of time and problems as people read them.

mod problems;

use std::borrow::Borrow;

use chrono::Utc;
use linkstone_domain::Time;
pub(crate) use linkstone_domain::readable;

pub(crate) use self::problems::{problem, without_flags};

/// `1,234,567`
pub(crate) fn number(value: impl Borrow<u64>) -> String {
    let digits = value.borrow().to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `1 click`, `2 clicks`
pub(crate) fn count(value: impl Borrow<u64>, noun: &str) -> String {
    let value = *value.borrow();
    format!("{} {noun}{}", number(value), if value == 1 { "" } else { "s" })
}

/// In the largest unit of which there are at least two.
pub(crate) fn span(seconds: impl Borrow<u64>) -> String {
    let seconds = *seconds.borrow();
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= 2 * size).unwrap_or((1, "second"));
    count(seconds / size, unit)
}

pub(crate) fn ago(time: &Time) -> String {
    match (Utc::now() - time).num_seconds() {
        ..2 => "just now".to_owned(),
        seconds => format!("{} ago", span(seconds.unsigned_abs())),
    }
}

/// A URL as people write it, without the scheme, which is the same for nearly all.
pub(crate) fn bare(url: &str) -> String {
    let url = readable(url);
    url.split_once("://").map_or(&*url, |(_, rest)| rest).to_owned()
}

pub(crate) fn capital(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// `Firefox on Linux`. Browsers also name those that they descend from, so the order matters.
pub(crate) fn browser(user_agent: &str) -> String {
    let first = |names: &[(&str, &'static str)]| {
        names.iter().find(|(sign, _)| user_agent.contains(sign)).map(|it| it.1)
    };
    let browsers = [
        ("Edg", "Edge"),
        ("OPR/", "Opera"),
        ("Firefox/", "Firefox"),
        ("FxiOS/", "Firefox"),
        ("Chrome/", "Chrome"),
        ("CriOS/", "Chrome"),
        ("Safari/", "Safari"),
    ];
    let systems = [
        ("iPhone", "iPhone"),
        ("iPad", "iPad"),
        ("Android", "Android"),
        ("Windows", "Windows"),
        ("Mac OS", "macOS"),
        ("Linux", "Linux"),
    ];
    let browser = first(&browsers).unwrap_or("A browser");
    first(&systems).map_or(browser.to_owned(), |system| format!("{browser} on {system}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_spans_read_well() {
        assert_eq!([0, 999, 1000, 1_234_567].map(number), ["0", "999", "1,000", "1,234,567"]);
        assert_eq!(
            [1, 90, 120, 7200, 259_200].map(span),
            ["1 second", "90 seconds", "2 minutes", "2 hours", "3 days"]
        );
    }
}
