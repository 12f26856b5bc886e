//! The browsers in which a person has signed in before, as OWASP's device cookies have it.
//!
//! Wrong passwords from such a browser count against it alone. So strangers who use up the guesses of an account or of a
//! network do not keep its person out. A browser's secret opens nothing by itself.

use std::net::IpAddr;

use chrono::TimeDelta;
use linkstone_sql::sql;

use super::{Directory, change::Change};
use crate::{Result, secret};

/// From the last sign-in.
pub const BROWSER_KNOWN_FOR: TimeDelta = TimeDelta::days(365);
/// Each has guesses of its own, so this bounds those of an account. The one that was used longest ago makes room.
const MAX_BROWSERS_PER_PERSON: usize = 20;

/// Where someone signs in from. The address only limits guesses, and is not stored.
#[derive(Clone, Debug)]
pub struct Device {
    pub address: IpAddr,
    /// Such as `Firefox on Linux`.
    pub browser: String,
    /// What an earlier sign-in gave the browser to keep.
    pub secret: Option<String>,
}

impl Directory {
    pub(super) async fn knows_browser(&self, secret: &str, email: &str) -> Result<bool> {
        let select = sql("SELECT 1 FROM known_browsers b JOIN people p ON p.id = b.person_id
                          WHERE b.hash = $1 AND p.email = $2");
        Ok(self.db().fetch_optional(select.bind(secret::hash(secret)).bind(email)).await?.is_some())
    }
}

/// Notes that the person has signed in with a browser, and returns the secret that it is to keep.
pub(super) async fn remember(change: &mut Change, person_id: &str, held: Option<&str>) -> Result<String> {
    // People may share a browser, so it keeps a secret that was given out here. It cannot choose one.
    let mut secret = secret::new_secret();
    if let Some(held) = held {
        let known = sql("SELECT 1 FROM known_browsers WHERE hash = $1 LIMIT 1").bind(secret::hash(held));
        if change.tx.fetch_optional(known).await?.is_some() {
            secret = held.to_owned();
        }
    }
    let upsert = sql("INSERT INTO known_browsers (hash, person_id, expires_at) VALUES ($1, $2, $3)
                      ON CONFLICT (hash, person_id) DO UPDATE SET expires_at = $3");
    change
        .run(upsert.bind(secret::hash(&secret)).bind(person_id).bind(change.now + BROWSER_KNOWN_FOR))
        .await?;
    let oldest = sql("DELETE FROM known_browsers WHERE person_id = $1 AND hash NOT IN
                      (SELECT hash FROM known_browsers WHERE person_id = $1 ORDER BY expires_at DESC LIMIT $2)");
    change.run(oldest.bind(person_id).bind(MAX_BROWSERS_PER_PERSON)).await?;
    Ok(secret)
}
