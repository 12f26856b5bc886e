//! The names and shapes of countries. A page loads the whole map as a picture, and draws its own countries on top.

use std::{collections::HashMap, sync::LazyLock};

/// It has one line for each country. `scripts/make-map` writes it from Natural Earth's data.
pub(crate) const MAP: &str = include_str!("../assets/map.svg");

pub(crate) struct Country {
    pub name: &'static str,
    /// An SVG path, which is empty for a few small places.
    pub outline: &'static str,
}

static BY_CODE: LazyLock<HashMap<&str, Country>> = LazyLock::new(|| {
    let country = |line: &'static str| {
        let value = |name: &str| line.split_once(&format!(" {name}=\""))?.1.split('"').next();
        Some((value("id")?, Country { name: value("aria-label")?, outline: value("d")? }))
    };
    MAP.lines().filter_map(country).collect()
});

pub(crate) fn country(code: &str) -> Option<&'static Country> {
    BY_CODE.get(code.to_ascii_uppercase().as_str())
}
