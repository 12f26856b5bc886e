//! Reading an abuse report as it was pasted.

use std::collections::HashSet;

use linkstone_domain::Host;
use url::Url;

/// How reports keep an address from being clicked, and what each stands for.
const DEFANGED: [(&str, &str); 10] = [
    ("[.]", "."),
    ("(.)", "."),
    ("{.}", "."),
    ("[dot]", "."),
    ("(dot)", "."),
    ("\\.", "."),
    ("[://]", "://"),
    ("[:]", ":"),
    ("[/]", "/"),
    ("hxxp", "http"),
];

/// What stands around an address, also where a language puts no space there.
const SEPARATORS: &str = "<>\"`|“”‘«»。、，；！？（）［］【】「」『』《》";
/// Top-level domains that more often end the name of a file.
const FILE_ENDINGS: [&str; 10] = ["cc", "java", "md", "mov", "pl", "ps", "py", "rs", "sh", "zip"];

#[derive(Debug, PartialEq)]
pub(super) struct Address {
    /// A bare host comes as the URL of its root.
    pub url: Url,
    /// Whether it may be just a word with a dot, such as `report.pdf`. It then counts only if a link leads there.
    pub is_doubtful: bool,
}

/// The URLs and bare hosts in a text, each once and in order.
pub(super) fn addresses_in(text: &str) -> Vec<Address> {
    let text =
        DEFANGED.iter().fold(text.to_owned(), |text, (defanged, plain)| replace(&text, defanged, plain));
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    for word in text.split(|c: char| c.is_whitespace() || SEPARATORS.contains(c)) {
        let Some(url) = address(word) else { continue };
        if seen.insert(url.clone()) {
            let is_bare_host = !word.contains("://") && url.path() == "/";
            found.push(Address { is_doubtful: is_bare_host && !is_surely_a_host(&url), url });
        }
    }
    found
}

/// Whether anyone can register a name under it, as under `com` or `co.uk`.
pub(super) fn is_top_level(host: &str) -> bool {
    let is_suffix =
        |suffix: psl::Suffix| suffix.typ() == Some(psl::Type::Icann) && suffix.as_bytes() == host.as_bytes();
    !host.contains(['.', ':']) || psl::suffix(host.as_bytes()).is_some_and(is_suffix)
}

fn is_surely_a_host(url: &Url) -> bool {
    let Some(name) = url.domain() else { return true };
    let ending = name.rsplit('.').next().unwrap_or_default();
    let is_registered = psl::suffix(name.as_bytes()).is_some_and(|suffix| suffix.is_known());
    // The list leaves out the name that is reserved for examples.
    (is_registered || ending == "example") && !FILE_ENDINGS.contains(&ending)
}

fn address(word: &str) -> Option<Url> {
    let word = word.trim_end_matches(|c| ".,;:!?)'’*…".contains(c));
    let lower = word.to_ascii_lowercase();
    // A URL within another's query is not the reported one, and may name the site that is being imitated.
    let before_query = lower.split('?').next().unwrap_or_default();
    let url = match ["http://", "https://"].into_iter().filter_map(|scheme| before_query.find(scheme)).min() {
        Some(start) => Url::parse(&word[start..])
            .ok()
            .or_else(|| Url::parse(word[start..].trim_end_matches(']')).ok())?,
        None => {
            let word = word.trim_start_matches(|c| "('*.".contains(c));
            let url = Url::parse(&format!("https://{word}")).ok()?;
            // The parser takes an email address for a user name and a host, and a number such as 3.5 for an address.
            let is_number = matches!(url.host(), Some(url::Host::Ipv4(address)) if !word.starts_with(&address.to_string()));
            Some(url).filter(|url| {
                url.username().is_empty()
                    && !is_number
                    && url.host_str().is_some_and(|host| host.contains(['.', ':']))
            })?
        }
    };
    Host::of(&url)?.as_str().parse::<Host>().ok().map(|_| url)
}

/// Ignores the case of ASCII letters, and keeps that of the rest of the text.
fn replace(text: &str, pattern: &str, with: &str) -> String {
    let (mut replaced, mut copied) = (String::new(), 0);
    for (start, _) in text.to_ascii_lowercase().match_indices(pattern) {
        replaced.extend([&text[copied..start], with]);
        copied = start + pattern.len();
    }
    replaced + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_found_however_a_report_writes_them() {
        for (text, expected) in [
            ("hXXps[://]Login[.]bad(dot)example/Reset?a=1", &["https://login.bad.example/Reset?a=1"][..]),
            (
                "See <http://s.example/aB3>, and (bad.example).",
                &["http://s.example/aB3", "https://bad.example/"],
            ),
            (
                "URL:hxxp://bücher\\.example [https://b.example]",
                &["http://xn--bcher-kva.example/", "https://b.example/"],
            ),
            ("*.bad.example bad.example 203.0.113[.]7", &["https://bad.example/", "https://203.0.113.7/"]),
            (
                "https://bad.example/?next=http://bank.example",
                &["https://bad.example/?next=http://bank.example"],
            ),
            ("bad.example/?next=https://bank.example", &["https://bad.example/?next=https://bank.example"]),
            (
                "`https://s.example/a` 请看https://s.example/b。谢谢",
                &["https://s.example/a", "https://s.example/b"],
            ),
            ("From abuse@isp.example at 10:30, case 3.5: spammer", &[]),
        ] {
            assert_eq!(
                Vec::from_iter(addresses_in(text).iter().map(|found| found.url.as_str())),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn a_word_with_a_dot_is_not_taken_for_a_host() {
        let found = addresses_in("report.pdf e.g. setup.zip bad.com bad.co.uk https://bad.zip");
        assert_eq!(
            Vec::from_iter(found.iter().map(|it| it.is_doubtful)),
            [true, true, true, false, false, false]
        );
        assert_eq!(["com", "co.uk", "bad.co.uk", "github.io"].map(is_top_level), [true, true, false, false]);
    }
}
