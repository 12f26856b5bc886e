//! Where a link leads. It is only ever a string: nothing here or elsewhere fetches it.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use url::Url;

use crate::{Host, Scheme};

const MAX_BYTES: usize = 16 * 1024;

/// A URL in its WHATWG serialisation, which is ASCII without spaces, and safe in a header.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Destination(Arc<str>);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidDestination {
    #[error("is empty")]
    Empty,
    #[error("is longer than 16 KiB")]
    TooLong,
    #[error("contains a control character, such as a line break")]
    ControlCharacter,
    #[error("must start with http:// or https://")]
    Scheme,
    #[error("contains a user name or password")]
    Credentials,
    #[error("is two URLs; give one, and write a space inside it as %20")]
    TwoUrls,
    #[error("is not a valid URL: {0}")]
    Malformed(url::ParseError),
}

impl Destination {
    /// An `http` or `https` URL.
    pub fn parse(text: &str) -> Result<Self, InvalidDestination> {
        Self::parse_allowing(text, &[])
    }

    pub fn parse_allowing(text: &str, more_schemes: &[Scheme]) -> Result<Self, InvalidDestination> {
        let text = text.trim();
        if text.is_empty() {
            return Err(InvalidDestination::Empty);
        }
        if text.len() > MAX_BYTES {
            return Err(InvalidDestination::TooLong);
        }
        // The URL parser would drop tabs and line breaks silently, and so store a different address.
        if text.contains(char::is_control) {
            return Err(InvalidDestination::ControlCharacter);
        }
        if is_two_urls(text) {
            return Err(InvalidDestination::TwoUrls);
        }
        let url = Url::parse(text).map_err(|error| match error {
            url::ParseError::RelativeUrlWithoutBase => InvalidDestination::Scheme,
            other => InvalidDestination::Malformed(other),
        })?;
        if !matches!(url.scheme(), "http" | "https")
            && !more_schemes.iter().any(|it| it.as_str() == url.scheme())
        {
            return Err(InvalidDestination::Scheme);
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(InvalidDestination::Credentials);
        }
        // Only a URL without slashes, such as `tel:+1 555 0100`, keeps its spaces when it is serialised.
        let url = url.as_str().replace(' ', "%20");
        if url.len() > MAX_BYTES {
            return Err(InvalidDestination::TooLong);
        }
        Ok(Self::from_stored(url))
    }

    /// A destination read back from storage, which must be sent exactly as it was first published.
    pub fn from_stored(text: impl Into<Arc<str>>) -> Self {
        Self(text.into())
    }

    /// Whether its scheme is `http` or `https`.
    pub fn is_web(&self) -> bool {
        matches!(self.as_str().split(':').next(), Some("http" | "https"))
    }

    /// Empty for a URL that has none, such as `mailto:ada@example.com`.
    pub fn host(&self) -> Host {
        let after_scheme = self.as_str().split_once(':').and_then(|(_, rest)| rest.strip_prefix("//"));
        let authority = after_scheme.and_then(|rest| rest.split(['/', '?', '#']).next()).unwrap_or("");
        let end = authority.find(']').map(|bracket| bracket + 1).or_else(|| authority.find(':'));
        Host::from_stored(
            authority[..end.unwrap_or(authority.len())].trim_end_matches('.').to_ascii_lowercase(),
        )
    }

    /// What shows it to be mistyped, although it is a valid URL.
    pub fn typing_slip(&self) -> Option<String> {
        let host = Some(self.host()).filter(|_| self.is_web())?;
        match host.as_str() {
            "http" | "https" => Some(format!("it has {host}:// once too often")),
            name if name.starts_with('[') || Host::is_name(name) => None,
            name => Some(format!("no host can be called {name:.100}")),
        }
    }

    /// The destination with a visitor's query parameters appended as they came, before the fragment. A key that the
    /// destination has is not overridden.
    pub fn forwarding(location: &str, visitor_query: &str) -> String {
        let (address, fragment) = location.split_at(location.find('#').unwrap_or(location.len()));
        let own_keys: Vec<_> =
            address.split_once('?').into_iter().flat_map(|(_, own)| own.split('&')).map(key).collect();
        let mut target = address.to_owned();
        for pair in visitor_query.split('&').filter(|pair| !pair.is_empty() && !own_keys.contains(&key(pair)))
        {
            match target.split_once('?') {
                None => target.push('?'),
                Some((_, query)) if query.is_empty() || query.ends_with('&') => {}
                Some(_) => target.push('&'),
            }
            target.push_str(pair);
        }
        target + fragment
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Serialize for Destination {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for Destination {
    /// Like [`Destination::from_stored`], it checks nothing.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::from_stored)
    }
}

/// One after white space, or the same one pasted again. Any other URL within a URL may belong there, as in an archive's.
fn is_two_urls(text: &str) -> bool {
    let starts_a_url = |at: usize| {
        let scheme = text[..at].to_ascii_lowercase();
        ["https", "http"].into_iter().find_map(|name| scheme.strip_suffix(name).map(str::len))
    };
    // Only the first few are looked at, so that the work stays small however many a text has.
    let starts = text.match_indices("://").take(8).filter_map(|(at, _)| starts_a_url(at));
    for (first, rest) in starts.filter(|start| *start > 0).map(|start| text.split_at(start)) {
        let before = first.trim_end_matches(['(', '<', '[', '"', '\'']);
        if before.contains("://") && before.ends_with(char::is_whitespace) {
            return true;
        }
        let once = first.trim_end_matches([',', ';']);
        if rest.trim_start_matches(first) == once || rest.trim_start_matches(first).is_empty() {
            return true;
        }
    }
    false
}

/// The key of a `key=value` pair as the destination's server will read it, so that `%72ef` cannot override `ref`.
fn key(pair: &str) -> std::borrow::Cow<'_, str> {
    url::form_urlencoded::parse(pair.as_bytes()).next().map(|(key, _)| key).unwrap_or_default()
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn nothing_is_decoded_or_encoded_twice() {
        let long = format!("https://example.com/?state={}", "x".repeat(5000));
        for url in [
            "https://example.com/a%20b/",
            "https://example.com/r?u=https%3A%2F%2Fb.example%2F%3Fq%3Dx%2520y%26z%23f",
            "https://example.com/?a+1",
            "https://example.com/?flag#top",
            "https://example.com/play?#code/AbC",
            &long,
        ] {
            assert_eq!(Destination::parse(url).unwrap().as_str(), url);
        }
        let international = Destination::parse(" https://bücher.example/größe\n").unwrap();
        assert_eq!(international.as_str(), "https://xn--bcher-kva.example/gr%C3%B6%C3%9Fe");
    }

    #[test]
    fn refusals_name_their_cause() {
        use InvalidDestination::*;
        for (url, cause) in [
            (" ", Empty),
            ("example.com/a", Scheme),
            ("javascript:alert(1)", Scheme),
            ("https://example.com/a\r\nSet-Cookie: x", ControlCharacter),
            ("https://bank.example@evil.example/", Credentials),
            ("https://", Malformed(url::ParseError::EmptyHost)),
            (&format!("https://example.com/{}", "ü".repeat(4000)), TooLong),
        ] {
            assert_eq!(Destination::parse(url), Err(cause));
        }
    }

    #[test]
    fn a_typing_slip_is_noticed() {
        let is_mistyped = |url| Destination::parse(url).unwrap().typing_slip().is_some();
        for url in [
            "https://https://example.com/x",
            "http://https//example.com",
            "https://example,com/a",
            "https://www.example;com/",
            "https://example..com/",
            "https://.example.com/",
        ] {
            assert!(is_mistyped(url), "{url}");
        }
        for url in [
            "https://my_app.example./a,b",
            "https://bücher.example",
            "http://[2001:db8::1]",
            "http://intranet",
        ] {
            assert!(!is_mistyped(url), "{url}");
        }
    }

    #[test]
    fn the_host_has_no_port_or_final_dot() {
        let host = |url| Destination::parse(url).unwrap().host().to_string();
        assert_eq!(host("https://Example.com.:8443?a=b:c"), "example.com");
        assert_eq!(host("http://[2001:db8::1]:80/"), "[2001:db8::1]");
    }

    #[test]
    fn a_visitor_adds_parameters_but_overrides_none() {
        for (location, query, expected) in [
            ("https://e.example/?ref=owner", "ref=blog&x=1", "https://e.example/?ref=owner&x=1"),
            ("https://e.example/?ref=owner", "%72ef=blog", "https://e.example/?ref=owner"),
            (
                "https://e.example/a#top?x",
                "x=a+b%20c&x=2&flag",
                "https://e.example/a?x=a+b%20c&x=2&flag#top?x",
            ),
            ("https://e.example/play?#code", "x=1", "https://e.example/play?x=1#code"),
            ("https://e.example/", "&&", "https://e.example/"),
        ] {
            assert_eq!(Destination::forwarding(location, query), expected);
        }
    }

    proptest! {
        #[test]
        fn an_accepted_destination_is_header_safe_and_stable(rest in "[a-z.]{1,8}/\\PC{0,24}") {
            if let Ok(destination) = Destination::parse(&format!("https://{rest}")) {
                prop_assert!(destination.as_str().bytes().all(|b| b.is_ascii_graphic()));
                prop_assert_eq!(Destination::parse(destination.as_str()), Ok(destination));
            }
        }

        #[test]
        fn forwarding_only_inserts_before_the_fragment(own in "(\\?[ab=&?]{0,6})?", query in "[a-c=&?%+/]{0,12}") {
            let address = format!("https://e.example/p{own}");
            let target = Destination::forwarding(&format!("{address}#f"), &query);
            prop_assert!(target.starts_with(&address) && target.ends_with("#f"));
            let url = Url::parse(&target).unwrap();
            prop_assert_eq!(url.path(), "/p");
        }
    }
}
