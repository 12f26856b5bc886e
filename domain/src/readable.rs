//! URLs and hosts as people write them, where the stored form is ASCII.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

/// A URL or a host with its Punycode and its percent escapes decoded.
///
/// It is for reading and searching only: the result may be another URL, or look like one.
pub fn readable(address: &str) -> Cow<'_, str> {
    if !address.contains('%') && !address.contains("xn--") {
        return address.into();
    }
    let (scheme, rest) = address.split_at(address.find("://").map_or(0, |at| at + "://".len()));
    let (host, rest) = rest.split_at(rest.find(['/', ':', '?', '#']).unwrap_or(rest.len()));
    let host = match idna::domain_to_unicode(host) {
        (name, Ok(())) => name,
        (_, Err(_)) => host.to_owned(),
    };
    let decoded = percent_decode_str(rest).decode_utf8().ok().filter(|text| !text.contains(is_hidden));
    [scheme, &host, decoded.as_deref().unwrap_or(rest)].concat().into()
}

/// Control characters, and the marks that reorder the text around them.
fn is_hidden(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_and_paths_are_decoded() {
        assert_eq!(readable("xn--zrich-kva.example"), "zürich.example");
        assert_eq!(
            readable("https://xn--bcher-kva.example:8443/Gr%C3%B6%C3%9Fe?q=a%20b"),
            "https://bücher.example:8443/Größe?q=a b"
        );
    }

    #[test]
    fn what_is_no_visible_text_stays_as_it_is() {
        for address in [
            "https://example.com/%00",
            "https://example.com/%FC",
            "https://example.com/%E2%80%AEfdp.exe",
            "https://xn--a.example/100%",
            "http://[::1]:80/%",
        ] {
            assert_eq!(readable(address), address);
        }
    }
}
