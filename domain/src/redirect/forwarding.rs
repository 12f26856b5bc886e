//! Adding the rest of a visitor's path to a destination, so that it can never leave the destination's path or host.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode, utf8_percent_encode};
use unicode_normalization::UnicodeNormalization;

const MAX_PATH_BYTES: usize = 4096;
/// A proxy and the application behind it may each decode a path. More layers than this are refused.
const MAX_DECODINGS: usize = 3;
const NOT_IN_A_PATH: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'?').add(b'`').add(b'{').add(b'}');

/// Whether no browser or server could read this path, which starts with a slash, as going up or to another host.
pub(super) fn stays_below(path: &str) -> bool {
    let mut path = path.to_owned();
    for _ in 0..=MAX_DECODINGS {
        if path.len() > MAX_PATH_BYTES || !path.starts_with('/') || !is_harmless(&path) {
            return false;
        }
        // Overlong UTF-8 is an old spelling of the dot. Some servers also fold full-width dots and slashes.
        let Ok(decoded) = percent_decode(path.as_bytes()).decode_utf8() else { return false };
        let decoded: String = decoded.nfkc().collect();
        if decoded == path {
            return true;
        }
        path = decoded;
    }
    false
}

fn is_harmless(path: &str) -> bool {
    // Java servers drop what follows a semicolon, Windows drops final dots and spaces, and a decoded `?` or `#` ends a path.
    let is_dots = |segment: &str| {
        let name = segment.split([';', '?', '#']).next().unwrap_or("");
        name.contains('.') && name.trim_matches(['.', ' ']).is_empty()
    };
    let has_iis_escape = path.to_ascii_lowercase().contains("%u");
    !(has_iis_escape
        || path.contains("//")
        || path.contains(|c: char| c == '\\' || c.is_control())
        || path.split('/').any(is_dots))
}

/// The path goes after the destination's own, and before its query and fragment.
pub(super) fn with_path(destination: &str, path: &str) -> String {
    let (address, rest) = destination.split_at(destination.find(['?', '#']).unwrap_or(destination.len()));
    format!(
        "{}{}{rest}",
        address.strip_suffix('/').unwrap_or(address),
        utf8_percent_encode(path, NOT_IN_A_PATH)
    )
}
