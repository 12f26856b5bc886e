//! Links whose expiry time has passed without the log saying so yet.

use linkstone_domain::{LinkKey, Time};
use linkstone_event_store::Position;
use linkstone_sql::{Row, sql};

use crate::{Links, Result};

#[derive(Clone, Debug)]
pub struct Due {
    pub key: LinkKey,
    expires_at: Time,
    seq: Position,
}

impl Links {
    /// Up to `limit` links that are due by `now`, in order of expiry, after the last one of the page before.
    pub async fn due_after(&self, after: Option<&Due>, now: Time, limit: usize) -> Result<Vec<Due>> {
        let mut query =
            sql("SELECT key, expires_at, seq FROM links WHERE expiry_recorded = 0 AND expires_at <= $1")
                .bind(now);
        if let Some(Due { expires_at, seq, .. }) = after {
            query = query.and("AND (expires_at, seq) > (?, ?)", [(*expires_at).into(), (*seq).into()]);
        }
        let due = |row: &Row| {
            let key = LinkKey::from_stored(row.get::<&str>("key")?);
            Ok(Due { key, expires_at: row.time("expires_at")?, seq: row.count("seq")? })
        };
        self.db
            .fetch(query.and("ORDER BY expires_at, seq LIMIT ?", [limit.into()]))
            .await?
            .iter()
            .map(due)
            .collect()
    }
}
