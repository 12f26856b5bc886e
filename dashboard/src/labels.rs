//! The values of clicks as people read them.

use linkstone_domain::click::{Dimension, OTHER, UNKNOWN};

use crate::{words, world};

/// Names that are not written with one capital.
const SPELLINGS: [&str; 8] =
    ["iOS", "macOS", "ChromeOS", "LinkedIn", "TikTok", "WeChat", "WhatsApp", "DuckDuckGo"];

pub(crate) fn of(dimension: Dimension, value: &str) -> String {
    if dimension == Dimension::Country && value.eq_ignore_ascii_case(dimension.described().unstated) {
        return "Unknown".to_owned();
    }
    if [OTHER, UNKNOWN, dimension.described().unstated].contains(&value) {
        return words::capital(value);
    }
    match dimension {
        Dimension::Country => world::country(value).map_or(value, |country| country.name).to_owned(),
        Dimension::Destination => words::bare(value),
        Dimension::Device | Dimension::Os | Dimension::Browser => {
            let spelling = SPELLINGS.into_iter().find(|name| name.eq_ignore_ascii_case(value));
            spelling.map_or_else(|| words::capital(value), str::to_owned)
        }
        _ => value.to_owned(),
    }
}
