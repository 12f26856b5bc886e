use compact_str::CompactString;

const MAX_HOST_BYTES: usize = 253;

/// Where a visitor came from: a lower-case host name, [`Referrer::DIRECT`] or [`Referrer::OTHER`].
///
/// It holds only `a-z 0-9 . - _`, so it needs no escaping anywhere.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Referrer(CompactString);

impl Referrer {
    /// There was no `Referer` header.
    pub const DIRECT: &str = "direct";
    /// The header named no host, or there were too many hosts to keep.
    pub const OTHER: &str = "other";

    /// The part of a `Referer` header that [`Referrer::from_header`] looks at: no path, no query, bounded.
    pub fn origin(header: &[u8]) -> &[u8] {
        let header = &header[..header.len().min(2 * MAX_HOST_BYTES)];
        // Never empty for a header that is not, since an empty one means a direct visit.
        let host_at = header.iter().position(|&byte| byte == b':').map_or(1, |colon| colon + "://".len());
        let host_bytes = header.iter().skip(host_at).position(|byte| matches!(byte, b'/' | b'?' | b'#'));
        host_bytes.map_or(header, |bytes| &header[..host_at + bytes])
    }

    pub fn from_header(header: &[u8]) -> Self {
        if header.is_empty() {
            return Self(Self::DIRECT.into());
        }
        let url = str::from_utf8(Self::origin(header)).ok().and_then(|origin| url::Url::parse(origin).ok());
        // An IP address is no name, and may be the visitor's own.
        let name = url.as_ref().and_then(url::Url::domain).map(str::to_ascii_lowercase);
        name.and_then(|name| Self::from_name(name.trim_end_matches('.').as_bytes()))
            .filter(|host| {
                host.as_str() != Self::DIRECT && host.as_str().parse::<std::net::Ipv4Addr>().is_err()
            })
            .unwrap_or_else(|| Self(Self::OTHER.into()))
    }

    /// Reads back what [`Referrer::as_str`] gave.
    pub fn from_name(name: &[u8]) -> Option<Self> {
        let allowed = |byte: &u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-' | b'_');
        let valid = (1..=MAX_HOST_BYTES).contains(&name.len()) && name.iter().all(allowed);
        str::from_utf8(name).ok().filter(|_| valid).map(|name| Self(name.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_the_host_name_is_kept() {
        for (header, expected) in [
            ("", "direct"),
            ("https://News.Example.org:8443/a/b?user=me#top", "news.example.org"),
            ("https://example.org?q=a/b", "example.org"),
            ("http://name:secret@example.org./", "example.org"),
            ("https://bücher.example/", "xn--bcher-kva.example"),
            ("android-app://com.Example.mail/", "com.example.mail"),
            ("https://192.0.2.7/", "other"),
            ("app://192.0.2.7/", "other"),
            ("https://[2001:db8::1]/", "other"),
            ("about:blank", "other"),
            ("http://direct/", "other"),
            ("app://a\"b/", "other"),
            ("<script>", "other"),
            (&format!("https://{}.example/", "a".repeat(600)), "other"),
        ] {
            assert_eq!(Referrer::from_header(header.as_bytes()).as_str(), expected, "{header}");
        }
    }

    proptest! {
        #[test]
        fn any_header_gives_a_storable_name(header in "(https?://|app://|)[a-cA.:/?#@%\"é0-2]{0,12}") {
            let referrer = Referrer::from_header(header.as_bytes());
            prop_assert_eq!(&Referrer::from_header(Referrer::origin(header.as_bytes())), &referrer);
            prop_assert_eq!(Referrer::from_name(referrer.as_str().as_bytes()), Some(referrer));
        }
    }
}
