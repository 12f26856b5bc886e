//! How long an owner's expired links are kept before they are erased.

use std::{fmt, ops::RangeInclusive, str::FromStr, time::Duration};

use crate::Error;

const MAX_CHARS: usize = 32;
const RANGE: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(100 * 366 * 24 * 3600);

/// It is shown as it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Retention {
    text: String,
    length: Duration,
}

impl Retention {
    pub fn length(&self) -> Duration {
        self.length
    }
}

impl FromStr for Retention {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid = |cause| Error::invalid("erase_expired_after", cause);
        let text = text.trim();
        // An erasure cannot be undone, so nobody who means months may get minutes.
        if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit.eq_ignore_ascii_case("m")) {
            return Err(invalid("m could be minutes or months; write it like 6min or 6months"));
        }
        let is_plain = text.len() <= MAX_CHARS && text.chars().all(|c| c.is_ascii_alphanumeric() || c == ' ');
        if is_plain
            && let Ok(length) = humantime::parse_duration(text)
            && RANGE.contains(&length)
        {
            return Ok(Self { text: text.to_owned(), length });
        }
        Err(invalid("write a time from 1s to 100years, such as 90d"))
    }
}

impl fmt::Display for Retention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_time_that_cannot_be_misread_is_taken() {
        for (text, seconds) in [("90d", 90 * 86_400), (" 12 h ", 12 * 3600), ("6min", 360), ("1s", 1)] {
            assert_eq!(text.parse::<Retention>().unwrap().length().as_secs(), seconds);
        }
        for text in
            ["", "0", "0s", "90", "6m", "6M", "1h 30m", "-1d", "5ms", "101years", "99999999999999999999d"]
        {
            assert!(text.parse::<Retention>().is_err(), "{text}");
        }
    }
}
