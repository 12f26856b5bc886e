//! Reading an abuse report as it was pasted.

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

/// The URLs and bare hosts in a text, each once and in order. A bare host comes as the URL of its root.
pub(super) fn addresses_in(text: &str) -> Vec<Url> {
    let text =
        DEFANGED.iter().fold(text.to_owned(), |text, (defanged, plain)| replace(&text, defanged, plain));
    let mut found = Vec::new();
    for word in text.split(|c: char| c.is_whitespace() || "<>\"“”".contains(c)) {
        found.extend(address(word).filter(|url| !found.contains(url)));
    }
    found
}

fn address(word: &str) -> Option<Url> {
    let word = word.trim_end_matches(|c| ".,;:!?)'*".contains(c));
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
            ("From abuse@isp.example at 10:30, case 3.5: spammer", &[]),
        ] {
            assert_eq!(Vec::from_iter(addresses_in(text).iter().map(Url::as_str)), expected, "{text}");
        }
    }
}
