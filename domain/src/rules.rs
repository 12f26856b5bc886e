//! Rules that send different visitors to different destinations.

mod filter;
mod language;
mod spec;

use std::ops::Range;

pub use language::{InvalidLanguage, choose_language, language_tag, preferred_language};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
pub use spec::{ConditionsSpec, InvalidRules, RuleSpec};

use self::filter::Filter;
use crate::{
    Destination,
    click::{Country, Device, Os},
};

/// Each visitor draws one of so many lots, so a lot is one percent.
pub(crate) const LOTS: u32 = 100;
const MAX_RULES: usize = 32;
const MAX_VALUES: usize = 256;
/// How much of a wrong value an error repeats.
const MAX_QUOTED_CHARS: usize = 35;

/// The first rule that matches wins.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Rules {
    list: Vec<Rule>,
    /// One for each rule.
    screens: Vec<Screen>,
    reads_profile: bool,
    has_split: bool,
}

/// What turns most visitors away from a rule before its lists are read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Screen {
    filter: Filter,
    /// The lots that the rule takes.
    lots: Range<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub conditions: Conditions,
    pub destination: Destination,
}

/// Each list that is not empty must hold the visitor's value. Values are in their normal spelling.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Conditions {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub os: Vec<Os>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub device: Vec<Device>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub country: Vec<Country>,
    /// Language tags in lower case. `de` covers `de-at`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub language: Vec<String>,
    /// The share of all visitors, from 1 to 100. It begins where the shares of the rules before it end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub percent: Option<u32>,
}

/// What rules can ask about a visitor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Profile<'a> {
    pub os: Option<Os>,
    /// `None` for a bot.
    pub device: Option<Device>,
    pub country: Country,
    /// The most preferred language tag, in any case, or empty.
    pub language: &'a str,
    /// From 0 to 99. See [`crate::split::lot`].
    pub lot: u32,
}

/// Each message continues a sentence that starts with the rule or the list of rules.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidRule {
    #[error("has more than {MAX_RULES} rules")]
    TooMany,
    #[error("has no condition; name an os, a device, a country, a language or a percent")]
    NoCondition,
    #[error("has the percent {0}; use a whole number from 1 to 100")]
    Percent(u32),
    #[error("has more than {MAX_VALUES} values in one condition")]
    TooManyValues,
    #[error("has the os {0:?}; use ios, android, windows, macos or linux")]
    Os(String),
    #[error("has the device {0:?}; use desktop, mobile, tablet or other")]
    Device(String),
    #[error("has the country {0:?}; use a two-letter ISO code such as DE, or GB for the United Kingdom")]
    Country(String),
    #[error("has the language {0:?}; use a tag such as de or pt-BR")]
    Language(String),
    #[error("has the language {given:?}, which no browser asks for; use {meant}")]
    MistakenLanguage { given: String, meant: String },
}

impl Rules {
    pub(crate) const NONE: Self =
        Self { list: Vec::new(), screens: Vec::new(), reads_profile: false, has_split: false };

    pub fn new(rules: Vec<Rule>) -> Result<Self, InvalidRule> {
        if rules.len() > MAX_RULES { Err(InvalidRule::TooMany) } else { Ok(Self::from_stored(rules)) }
    }

    pub fn from_stored(list: Vec<Rule>) -> Self {
        let mut screens = Vec::with_capacity(list.len());
        let mut taken: u32 = 0;
        for Rule { conditions, .. } in &list {
            let mut lots = 0..LOTS;
            if let Some(percent) = conditions.percent {
                lots = taken..taken.saturating_add(percent);
                taken = lots.end;
            }
            screens.push(Screen { filter: Filter::of_rule(conditions), lots });
        }
        let reads_profile = list.iter().any(|rule| rule.conditions.has_lists());
        Self { list, screens, reads_profile, has_split: taken > 0 }
    }

    /// Whether a rule asks for more of a [`Profile`] than its lot.
    pub fn reads_profile(&self) -> bool {
        self.reads_profile
    }

    pub fn has_split(&self) -> bool {
        self.has_split
    }

    /// The sum of the rules' shares.
    pub fn percent(&self) -> u32 {
        self.list.iter().filter_map(|rule| rule.conditions.percent).sum()
    }

    pub fn as_slice(&self) -> &[Rule] {
        &self.list
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub fn destinations(&self) -> impl Iterator<Item = &Destination> {
        self.list.iter().map(|rule| &rule.destination)
    }

    /// The index of the first rule that matches.
    pub fn first_match(&self, profile: &Profile) -> Option<usize> {
        if !self.reads_profile {
            return self.screens.iter().position(|screen| screen.lots.contains(&profile.lot));
        }
        let visitor = Filter::of_visitor(profile);
        self.screens.iter().zip(&self.list).position(|(screen, rule)| {
            screen.filter.may_match(visitor)
                && screen.lots.contains(&profile.lot)
                && rule.conditions.hold_for(profile)
        })
    }
}

impl Serialize for Rules {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.list.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Rules {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(Self::from_stored)
    }
}

impl Conditions {
    /// Values may be in any case, and may repeat. Stored rules are read with this too, so it checks only their shape.
    pub fn parse<S: AsRef<str>>(
        os: &[S],
        device: &[S],
        country: &[S],
        language: &[S],
        percent: Option<u32>,
    ) -> Result<Self, InvalidRule> {
        if let Some(percent) = percent
            && !(1..=LOTS).contains(&percent)
        {
            return Err(InvalidRule::Percent(percent));
        }
        // `UK` and `EU` look like codes, but no source of countries gives them.
        let parse_country = |text: &str| {
            let country = Country::parse(text.as_bytes());
            (country.as_str().eq_ignore_ascii_case(text) && !matches!(text, "uk" | "eu")).then_some(country)
        };
        let conditions = Self {
            os: values(os, Os::parse, InvalidRule::Os)?,
            device: values(device, Device::parse, InvalidRule::Device)?,
            country: values(country, parse_country, InvalidRule::Country)?,
            language: values(language, language::parse, InvalidRule::Language)?,
            percent,
        };
        if conditions == Self::default() { Err(InvalidRule::NoCondition) } else { Ok(conditions) }
    }

    /// Whether there is a condition beside `percent`.
    pub fn has_lists(&self) -> bool {
        !(self.os.is_empty() && self.device.is_empty() && self.country.is_empty() && self.language.is_empty())
    }

    /// Refuses codes that have the right shape and that no visitor has. Only new rules are held to this.
    fn check_codes(&self) -> Result<(), InvalidRule> {
        for country in &self.country {
            if !language::is_region(country.as_str()) {
                return Err(InvalidRule::Country(country.as_str().to_owned()));
            }
        }
        for tag in &self.language {
            if language::is_registered(tag) {
                continue;
            }
            return Err(match language::correction(tag) {
                Some(meant) => InvalidRule::MistakenLanguage { given: language::usual_spelling(tag), meant },
                None => InvalidRule::Language(language::usual_spelling(tag)),
            });
        }
        Ok(())
    }

    fn hold_for(&self, profile: &Profile) -> bool {
        fn allows<T: PartialEq>(list: &[T], value: Option<T>) -> bool {
            list.is_empty() || value.is_some_and(|value| list.contains(&value))
        }
        let covers = |tag: &String| language::covers(tag, profile.language);
        allows(&self.os, profile.os)
            && allows(&self.device, profile.device)
            && allows(&self.country, Some(profile.country))
            && (self.language.is_empty() || self.language.iter().any(covers))
    }
}

impl Default for Profile<'_> {
    fn default() -> Self {
        Self { os: None, device: None, country: Country::UNKNOWN, language: "", lot: 0 }
    }
}

fn values<T: PartialEq>(
    given: &[impl AsRef<str>],
    parse: impl Fn(&str) -> Option<T>,
    invalid: fn(String) -> InvalidRule,
) -> Result<Vec<T>, InvalidRule> {
    if given.len() > MAX_VALUES {
        return Err(InvalidRule::TooManyValues);
    }
    let mut values = Vec::new();
    for text in given.iter().map(|text| text.as_ref().trim()) {
        let value = parse(&text.to_ascii_lowercase());
        let value = value.ok_or_else(|| invalid(text.chars().take(MAX_QUOTED_CHARS).collect()))?;
        if !values.contains(&value) {
            values.push(value);
        }
    }
    Ok(values)
}

#[cfg(test)]
mod tests {
    use proptest::{
        collection::vec,
        option,
        prelude::*,
        sample::{select, subsequence},
    };

    use super::*;

    fn rule(os: &[&str], country: &[&str], language: &[&str]) -> Result<Rule, InvalidRule> {
        let destination = Destination::parse("https://example.com/").unwrap();
        Ok(Rule { conditions: Conditions::parse(os, &[], country, language, None)?, destination })
    }

    #[test]
    fn the_first_rule_whose_conditions_all_hold_wins() {
        let rules =
            [rule(&["iOS"], &["de", "AT"], &[]), rule(&["ios"], &[], &[]), rule(&[], &[], &["de", "pt_BR"])];
        let rules = Rules::new(rules.map(Result::unwrap).into()).unwrap();
        let matched = |os, country: &str, language| {
            rules.first_match(&Profile {
                os,
                country: Country::parse(country.as_bytes()),
                language,
                ..Profile::default()
            })
        };
        assert_eq!(matched(Some(Os::Ios), "AT", "de"), Some(0));
        assert_eq!(matched(Some(Os::Ios), "FR", "de"), Some(1));
        for (language, expected) in
            [("de-AT", Some(2)), ("PT-br", Some(2)), ("pt", None), ("den", None), ("", None)]
        {
            assert_eq!(matched(Some(Os::Android), "DE", language), expected, "{language}");
        }
    }

    #[test]
    fn a_condition_that_could_never_hold_is_refused() {
        assert_eq!(rule(&[], &[], &[]), Err(InvalidRule::NoCondition));
        assert_eq!(rule(&["iphone"], &[], &[]), Err(InvalidRule::Os("iphone".into())));
        for country in ["UK", "Germany", "XX"] {
            assert_eq!(rule(&[], &[country], &[]), Err(InvalidRule::Country(country.into())));
        }
        assert_eq!(rule(&[], &[], &["German"]), Err(InvalidRule::Language("German".into())));
    }

    #[test]
    fn the_most_preferred_language_counts() {
        for (header, expected) in [
            ("de-AT,de;q=0.9,en;q=0.8", "de-AT"),
            ("en;q=0.5, fr ; Q=0.8, de;q=0.8", "fr"),
            ("*, de;q=0.1", "de"),
            ("de;q=0, en;q=NaN, fr;q=7", ""),
            ("", ""),
        ] {
            assert_eq!(preferred_language(header), expected, "{header}");
        }
    }

    proptest! {
        #[test]
        fn the_filter_passes_over_no_rule_that_matches(
            os in subsequence(&Os::ALL, 0..=5), device in subsequence(&Device::ALL, 0..=4),
            country in vec("[a-c]{2}", 0..3), language in vec("([a-b]{2}|no|nb|he|iw)(-c)?", 0..3),
            visitor in (option::of(select(&Os::ALL)), option::of(select(&Device::ALL)), "[a-c]{0,2}", "([a-bA-B]{0,2}|NB|nn|no|iw|he)(-c)?"),
        ) {
            let country = country.iter().map(|code| Country::parse(code.as_bytes())).collect();
            let conditions = Conditions { os, device, country, language, percent: None };
            let (os, device, country, language) = &visitor;
            let profile =
                Profile { os: *os, device: *device, country: Country::parse(country.as_bytes()), language, lot: 0 };
            let expected = conditions.hold_for(&profile).then_some(0);
            let rules = Rules::from_stored(vec![Rule { conditions, ..rule(&["ios"], &[], &[]).unwrap() }]);
            prop_assert_eq!(rules.first_match(&profile), expected);
        }

        #[test]
        fn any_header_gives_a_part_of_itself(header in "[a-zé;,=q*.0-9 -]{0,40}") {
            let profile = Profile { language: preferred_language(&header), ..Profile::default() };
            prop_assert!(header.contains(profile.language));
            let matches = rule(&[], &[], &["de"]).unwrap().conditions.hold_for(&profile);
            prop_assert_eq!(matches, profile.language.split('-').next() == Some("de"));
        }
    }
}
