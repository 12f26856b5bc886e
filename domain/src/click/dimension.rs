//! The ways in which clicks are told apart. Batches, stored facts, filters, reports, feeds and exports follow this list.

/// The value of a click from before its dimension existed.
pub const UNKNOWN: &str = "unknown";
/// Stands for every value that has no row of its own.
pub const OTHER: &str = "other";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Dimension {
    Country,
    Device,
    Referrer,
    Os,
    Browser,
    City,
    Source,
    /// A click names the link's version and the rule that applied, not a URL. So an erasure leaves nothing behind here.
    Destination,
}

pub struct Description {
    /// Of its filter and its column. Stored data uses it too, so it never changes.
    pub name: &'static str,
    /// Of its breakdown in a report.
    pub plural: &'static str,
    pub heading: &'static str,
    pub meaning: &'static str,
    pub example: &'static str,
    /// What a visit has if it says nothing about this. That value always keeps its own row.
    pub unstated: &'static str,
    /// A link keeps so many values for each quarter of an hour, and a report lists so many. The rest are [`OTHER`].
    pub max_values: usize,
}

impl Dimension {
    /// In the order of the variants.
    pub const ALL: &[Self] = &[
        Self::Country,
        Self::Device,
        Self::Referrer,
        Self::Os,
        Self::Browser,
        Self::City,
        Self::Source,
        Self::Destination,
    ];
    pub const COUNT: usize = Self::ALL.len();

    pub fn described(self) -> &'static Description {
        match self {
            Self::Country => &Description {
                name: "country",
                plural: "countries",
                heading: "Countries",
                meaning: "A two-letter code. `ZZ` is an unknown country.",
                example: "DE",
                unstated: "ZZ",
                max_values: 26 * 26,
            },
            Self::Device => &Description {
                name: "device",
                plural: "devices",
                heading: "Devices",
                meaning: "`desktop`, `mobile`, `tablet` or `other`.",
                example: "mobile",
                unstated: OTHER,
                max_values: 100,
            },
            Self::Referrer => &Description {
                name: "referrer",
                plural: "referrers",
                heading: "Referrers",
                meaning: "A host name, `direct` or `other`.",
                example: "example.org",
                unstated: "direct",
                max_values: 100,
            },
            Self::Os => &Description {
                name: "os",
                plural: "systems",
                heading: "Systems",
                meaning: "`ios`, `android`, `windows`, `macos`, `linux` or `other`.",
                example: "android",
                unstated: OTHER,
                max_values: 100,
            },
            Self::Browser => &Description {
                name: "browser",
                plural: "browsers",
                heading: "Browsers",
                meaning: "`chrome`, `safari`, `firefox`, `edge`, `samsung`, `opera`, an app such as `instagram`, or `other`.",
                example: "firefox",
                unstated: OTHER,
                max_values: 100,
            },
            Self::City => &Description {
                name: "city",
                plural: "cities",
                heading: "Cities",
                meaning: "Such as `Berlin, DE`. It is `unknown` unless the server has a database of cities.",
                example: "Berlin, DE",
                unstated: UNKNOWN,
                max_values: 1000,
            },
            Self::Source => &Description {
                name: "source",
                plural: "sources",
                heading: "Sources",
                meaning: "The visit's `utm_source` in lower case, `none` without one, or `other`.",
                example: "newsletter",
                unstated: "none",
                max_values: 100,
            },
            Self::Destination => &Description {
                name: "destination",
                plural: "destinations",
                heading: "Destinations",
                meaning: "For one link: where its visitors were sent.",
                example: "https://example.com/spring",
                unstated: UNKNOWN,
                max_values: 1000,
            },
        }
    }

    pub fn name(self) -> &'static str {
        self.described().name
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|dimension| dimension.name() == name)
    }
}

/// One `T` for each dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ByDimension<T>([T; Dimension::COUNT]);

impl<T> ByDimension<T> {
    pub fn from_fn(mut make: impl FnMut(Dimension) -> T) -> Self {
        Self(std::array::from_fn(|index| make(Dimension::ALL[index])))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Dimension, &T)> {
        Dimension::ALL.iter().copied().zip(&self.0)
    }
}

impl<T: Default> Default for ByDimension<T> {
    fn default() -> Self {
        Self::from_fn(|_| T::default())
    }
}

impl<T> std::ops::Index<Dimension> for ByDimension<T> {
    type Output = T;

    #[inline]
    fn index(&self, dimension: Dimension) -> &T {
        &self.0[dimension as usize]
    }
}

impl<T> std::ops::IndexMut<Dimension> for ByDimension<T> {
    #[inline]
    fn index_mut(&mut self, dimension: Dimension) -> &mut T {
        &mut self.0[dimension as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_dimension_has_its_own_place_and_name() {
        for (index, &dimension) in Dimension::ALL.iter().enumerate() {
            assert_eq!(dimension as usize, index);
            assert_eq!(Dimension::named(dimension.name()), Some(dimension));
        }
    }
}
