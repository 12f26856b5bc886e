//! The short texts that people type into fields and flags.

use std::{fmt::Display, str::FromStr};

use chrono::Utc;
use linkstone_analytics_projector::{Bound, Zone};
use linkstone_domain::{Alias, Color, Destination, Host, Scheme, Time, Title, readable};
use linkstone_identity::{Email, Owner, Retention, TotpSecret, step_of_code};

use crate::when::{Direction, When};

/// A second factor's secret, and a code for it. The right codes are those of RFC 4226, appendix D.
pub fn code(input: &[u8]) -> Option<()> {
    let text = str::from_utf8(input).ok()?;
    if let Ok(secret) = text.parse::<TotpSecret>() {
        let shown = secret.to_base32();
        assert_eq!(shown.parse::<TotpSecret>().unwrap().to_base32(), shown);
    }
    let secret = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ".parse().unwrap();
    let step = step_of_code(&secret, text, Time::from_timestamp(59, 0)?);
    let typed = String::from_iter(text.chars().filter(char::is_ascii_alphanumeric));
    let expected = ["755224", "287082", "359152"].iter().position(|code| *code == typed);
    assert_eq!(step, expected.map(|step| step as u64));
    step.map(drop)
}

/// One text, as each kind of value. What is accepted must be accepted again as it is shown.
pub fn value(input: &[u8]) -> Option<()> {
    let text = str::from_utf8(input).ok()?;
    readable(text);
    if let Ok(when) = When::parse(text) {
        when.resolve(Direction::Ahead, &Utc).ok();
        when.resolve(Direction::Ago, &Utc).ok();
    }
    text.parse::<Bound>().ok();
    text.parse::<Zone>().ok();
    text.parse::<Scheme>().ok();
    if let Ok(Some(title)) = Title::parse(text) {
        assert_eq!(Title::parse(title.as_str()), Ok(Some(title)));
    }
    if let Ok(destination) = Destination::parse(text) {
        assert_eq!(Destination::parse(destination.as_str()).unwrap().as_str(), destination.as_str());
    }
    if let Ok(alias) = Alias::parse_imported(text) {
        assert_eq!(Alias::parse_imported(alias.as_str()), Ok(alias));
    }
    let accepted = [
        reads_back::<Color>(text),
        reads_back::<Email>(text),
        reads_back::<Host>(text),
        reads_back::<Owner>(text),
        reads_back::<Retention>(text),
    ];
    accepted.contains(&true).then_some(())
}

fn reads_back<T: FromStr + Display>(text: &str) -> bool {
    let show = |text: &str| text.parse::<T>().ok().map(|value| value.to_string());
    let Some(shown) = show(text) else { return false };
    assert_eq!(show(&shown), Some(shown), "{}", std::any::type_name::<T>());
    true
}
