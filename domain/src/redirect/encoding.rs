//! The one encoding of a [`Redirect`], for the links table and for Redis: its id, its *terms* and its destination.
//!
//! ```text
//! version 1    302 0 0 -                            status, forward_query, stopped, expiry in Unix ms or -
//! version 2    v2 302 0 0 - {"forward_path":true}   the same, and the properties
//! ```
//!
//! A plain link has version 1, which is shorter and quicker to read.

use uuid::Uuid;

use super::Redirect;
use crate::{Destination, Properties, RedirectStatus, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the value is damaged, or from a newer release")]
pub struct UnreadableRedirect;

impl Redirect {
    /// Everything but the id, the version and the destination's URL.
    pub fn terms(&self) -> String {
        let Self {
            id: _,
            version: _,
            destination: _,
            properties,
            status,
            forward_query,
            expires_at,
            stopped,
        } = self;
        let expiry = expires_at.map_or("-".to_owned(), |time| time.timestamp_millis().to_string());
        let plain = format!("{} {} {} {expiry}", status.code(), u8::from(*forward_query), u8::from(*stopped));
        if properties.is_plain() {
            return plain;
        }
        format!("v2 {plain} {}", serde_json::to_string(properties).expect("plain data serialises"))
    }

    pub fn from_terms(id: Uuid, version: u64, terms: &str, url: &str) -> Result<Self, UnreadableRedirect> {
        let read = || {
            let (has_properties, terms) =
                terms.strip_prefix("v2 ").map_or((false, terms), |rest| (true, rest));
            let mut fields = terms.splitn(5, ' ');
            let status = RedirectStatus::from_code(fields.next()?.parse().ok()?)?;
            let (forward_query, stopped) = (flag(fields.next()?)?, flag(fields.next()?)?);
            let expires_at = match fields.next()? {
                "-" => None,
                unix_ms => Some(Time::from_timestamp_millis(unix_ms.parse().ok()?)?),
            };
            let properties = match (has_properties, fields.next()) {
                (true, Some(json)) => serde_json::from_str(json).ok()?,
                (false, None) => Properties::default(),
                _ => return None,
            };
            // Only an erased link has no URL.
            if !url.contains(':') && !stopped {
                return None;
            }
            let destination = Destination::from_stored(url);
            Some(Self { id, destination, properties, status, forward_query, expires_at, stopped, version })
        };
        read().ok_or(UnreadableRedirect)
    }

    /// `ID TERMS URL`, for a store that keeps one text for a key. A URL has no spaces.
    pub fn encode(&self) -> String {
        format!("{} {} {}", self.id.simple(), self.terms(), self.destination)
    }

    pub fn decode(text: &str, version: u64) -> Result<Self, UnreadableRedirect> {
        let parts =
            text.split_once(' ').and_then(|(id, rest)| Some((id.parse().ok()?, rest.rsplit_once(' ')?)));
        let (id, (terms, url)) = parts.ok_or(UnreadableRedirect)?;
        Self::from_terms(id, version, terms, url)
    }
}

fn flag(text: &str) -> Option<bool> {
    matches!(text, "0" | "1").then(|| text == "1")
}
