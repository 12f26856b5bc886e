//! The `utm_…` parameters by which a destination's own analytics tell campaigns apart.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::form_urlencoded;

use crate::RuleSpec;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A value for each of [`Utm::NAMES`]. A blank one is not set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Utm(pub [String; 5]);

impl Utm {
    pub const NAMES: [&str; 5] = ["utm_source", "utm_medium", "utm_campaign", "utm_term", "utm_content"];

    /// The first of each that a URL has.
    pub fn of(url: &str) -> Self {
        let mut utm = Self::default();
        for (name, value) in form_urlencoded::parse(parts(url).1.as_bytes()) {
            if let Some(index) = Self::NAMES.iter().position(|known| *known == name)
                && utm.0[index].is_empty()
            {
                utm.0[index] = value.trim().to_owned();
            }
        }
        utm
    }

    /// Sets them in all of a link's destinations, so that the two sides of a split count for the same campaign.
    pub fn add_to(&self, destination: &mut String, rules: &mut [RuleSpec]) {
        *destination = self.added_to(destination);
        for rule in rules {
            rule.destination = self.added_to(&rule.destination);
        }
    }

    /// They go to the end of the query, in place of those that it has of the same name. Every other byte stays, since
    /// a server may tell `+` from `%20`, or check a signature.
    pub fn added_to(&self, url: &str) -> String {
        let values = self.0.iter().map(|value| value.trim());
        let set = Vec::from_iter(Self::NAMES.into_iter().zip(values).filter(|(_, value)| !value.is_empty()));
        if set.is_empty() || url.trim().is_empty() {
            return url.to_owned();
        }
        let is_replaced = |pair: &str| {
            form_urlencoded::parse(pair.as_bytes()).any(|(key, _)| set.iter().any(|(name, _)| *name == key))
        };
        let (address, query, fragment) = parts(url.trim());
        let mut query = Vec::from_iter(query.split('&').filter(|pair| !is_replaced(pair))).join("&");
        for (name, value) in &set {
            if !query.is_empty() && !query.ends_with('&') {
                query.push('&');
            }
            query += &format!("{name}={}", utf8_percent_encode(value, ESCAPED));
        }
        format!("{address}?{query}{fragment}")
    }
}

/// What is before the query, the query without its question mark, and the fragment with its sign.
fn parts(url: &str) -> (&str, &str, &str) {
    let (rest, fragment) = url.split_at(url.find('#').unwrap_or(url.len()));
    let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
    (address, query, fragment)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_rest_of_the_url_keeps_every_byte() {
        let utm = Utm([" news ", "", "Frühling & 50%", "", " "].map(str::to_owned));
        let added = "utm_source=news&utm_campaign=Fr%C3%BChling%20%26%2050%25";
        for (url, before, after) in [
            (" https://a.example ", "https://a.example?", ""),
            ("https://a.example/?", "https://a.example/?", ""),
            ("https://a.example/#/app?x=1", "https://a.example/?", "#/app?x=1"),
            (
                "https://a.example/?q=a+b%20c&&flag&sig=%2f,;=#top",
                "https://a.example/?q=a+b%20c&&flag&sig=%2f,;=&",
                "#top",
            ),
            ("https://a.example/?a=1&", "https://a.example/?a=1&", ""),
            (
                "https://a.example/?utm_source=old&utm_medium=kept&utm%5Fsource=older&xutm_source=1",
                "https://a.example/?utm_medium=kept&xutm_source=1&",
                "",
            ),
        ] {
            assert_eq!(utm.added_to(url), format!("{before}{added}{after}"));
            assert_eq!(Utm::default().added_to(url), url);
        }
        assert_eq!(utm.added_to(" "), " ");
    }

    proptest! {
        #[test]
        fn what_is_added_is_read_back(values in any::<[String; 5]>(), rest in "[a?&=#%+]{0,12}") {
            let utm = Utm(values.map(|value| value.trim().to_owned()));
            let url = utm.added_to(&format!("https://a.example/{rest}"));
            prop_assert_eq!(&Utm::of(&url), &utm);
            prop_assert!(utm.added_to(&url).len() <= url.len());
        }
    }
}
