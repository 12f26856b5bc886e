//! The secret that a person's authenticator app shares with the service (RFC 6238), and recovery codes.

use std::str::FromStr;

use linkstone_domain::Time;
use rand::seq::IndexedRandom;
use totp_rs::{Builder, Secret};
use url::form_urlencoded::byte_serialize;

use crate::Error;

const SECRET_BYTES: usize = 20;
/// Without the characters that are taken for each other on paper.
const RECOVERY_ALPHABET: &[u8] = b"abcdefghjkmnpqrstuvwxyz23456789";
/// 79 bits, too many to find from their hash.
const RECOVERY_CODE_CHARS: usize = 16;

#[derive(Clone)]
pub struct TotpSecret([u8; SECRET_BYTES]);

impl TotpSecret {
    pub fn generate() -> Self {
        Self(rand::random())
    }

    pub fn to_base32(&self) -> String {
        Secret::new_stack(self.0).to_base32()
    }

    /// What an app reads from the QR code.
    pub fn url(&self, service: &str, account: &str) -> String {
        let escape = |text: &str| String::from_iter(byte_serialize(text.as_bytes())).replace('+', "%20");
        let issuer = escape(service);
        format!("otpauth://totp/{issuer}:{}?secret={}&issuer={issuer}", escape(account), self.to_base32())
    }

    /// The time step that a code belongs to. One step before or after `now` counts too, for slow fingers and clocks.
    pub(crate) fn step_of(&self, code: &str, now: Time) -> Option<u64> {
        let totp = Builder::new().with_secret(Secret::new_stack(self.0)).with_skew(1).build_noncompliant();
        totp.check(&normalise(code), now.timestamp().try_into().ok()?)
    }
}

impl FromStr for TotpSecret {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let bytes = Secret::try_from_base32(text).ok().and_then(|secret| secret.as_bytes().try_into().ok());
        bytes.map(Self).ok_or_else(|| Error::invalid("secret", "it is not the one that this page gave"))
    }
}

/// In groups of four.
pub(crate) fn new_recovery_code() -> String {
    let group = |_| {
        let letters = (0..4).filter_map(|_| RECOVERY_ALPHABET.choose(&mut rand::rng()));
        String::from_iter(letters.map(|&letter| char::from(letter)))
    };
    Vec::from_iter((0..RECOVERY_CODE_CHARS / 4).map(group)).join("-")
}

/// Apps show a code with a space in it, and people type what they see.
pub(crate) fn normalise(code: &str) -> String {
    code.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}

#[cfg(feature = "fuzzing")]
pub fn step_of_code(secret: &TotpSecret, code: &str, now: Time) -> Option<u64> {
    secret.step_of(code, now)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From the RFC's table of test values, whose codes have two more digits in front.
    #[test]
    fn the_standards_codes_are_taken_one_step_early_or_late_and_no_more() {
        let secret = TotpSecret(*b"12345678901234567890");
        let step_at = |seconds| secret.step_of("081 804", Time::from_timestamp(seconds, 0).unwrap());
        let steps = [-60, -30, 0, 30, 60].map(|offset| step_at(1_111_111_109 + offset));
        assert_eq!(steps, [None, Some(37_037_036), Some(37_037_036), Some(37_037_036), None]);
        assert_eq!(secret.to_base32().parse::<TotpSecret>().unwrap().0, secret.0);
    }
}
