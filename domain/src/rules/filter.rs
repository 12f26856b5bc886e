//! A small Bloom filter for each rule. A rule's lists lie all over memory, and reading those of eight rules costs a
//! twentieth of a redirect. Most visitors can be told apart from a rule without that.

use super::{Conditions, Profile, language};
use crate::click::{Country, Device, Os};

/// A range of bits for each condition. A visitor has one bit in each range, and a rule the bits of all whom it may match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Filter(u128);

const SYSTEMS: u128 = 0xffff;
const DEVICES: u128 = 0xffff << 16;
const COUNTRIES: u128 = 0xffff_ffff << 32;
const LANGUAGES: u128 = u128::MAX << 64;

impl Filter {
    pub(super) fn of_rule(Conditions { os, device, country, language, percent: _ }: &Conditions) -> Self {
        fn any(bits: impl Iterator<Item = u128>, without_condition: u128) -> u128 {
            bits.reduce(|all, bit| all | bit).unwrap_or(without_condition)
        }
        Self(
            any(os.iter().map(|&os| system_bit(Some(os))), SYSTEMS)
                | any(device.iter().map(|&device| device_bit(Some(device))), DEVICES)
                | any(country.iter().map(|&country| country_bit(country)), COUNTRIES)
                | any(language.iter().map(|tag| language_bit(tag)), LANGUAGES),
        )
    }

    pub(super) fn of_visitor(profile: &Profile) -> Self {
        Self(
            system_bit(profile.os)
                | device_bit(profile.device)
                | country_bit(profile.country)
                | language_bit(profile.language),
        )
    }

    /// False only if the rule cannot match.
    pub(super) fn may_match(self, visitor: Self) -> bool {
        self.0 & visitor.0 == visitor.0
    }
}

fn system_bit(os: Option<Os>) -> u128 {
    bit_in(SYSTEMS, os.map_or(0, |os| os as u32 + 1))
}

fn device_bit(device: Option<Device>) -> u128 {
    bit_in(DEVICES, device.map_or(0, |device| device as u32 + 1))
}

fn country_bit(country: Country) -> u128 {
    bit_in(COUNTRIES, hash(country.as_str()))
}

fn language_bit(tag: &str) -> u128 {
    bit_in(LANGUAGES, hash(language::family(tag)))
}

/// Of the first two letters, in any case.
fn hash(text: &str) -> u32 {
    text.bytes().take(2).fold(0, |hash, letter| hash * 29 + u32::from(letter.to_ascii_lowercase()))
}

fn bit_in(range: u128, number: u32) -> u128 {
    1 << (range.trailing_zeros() + number % range.count_ones())
}
