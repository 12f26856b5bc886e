//! What is recorded beside a creation: its idempotency key, and the way from its id to its stream.

use std::time::Duration;

use linkstone_domain::{Alias, LinkKey, Time};
use linkstone_sql::{Value, row, sql};
use uuid::Uuid;

use super::{LinkLog, event::key_of};
use crate::Result;

const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);
const PRUNE_ROWS: usize = 5000;
pub(super) const INSERT: &str =
    "INSERT INTO idempotency_records (owner, key, fingerprint, link_id, alias, created_at) {rows}";

/// An idempotency record: the id and alias that a request under this key was given. The first answer is not stored,
/// since the link's first event gives it again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub owner: String,
    pub key: String,
    /// A hash of what was asked.
    pub fingerprint: Vec<u8>,
    pub link_id: Uuid,
    pub alias: Alias,
    pub created_at: Time,
}

impl Claim {
    /// For [`INSERT`].
    pub(super) fn row(&self) -> [Value; 6] {
        row![
            &*self.owner,
            &*self.key,
            self.fingerprint.clone(),
            self.link_id,
            self.alias.as_str(),
            self.created_at
        ]
    }
}

impl LinkLog {
    pub async fn claim(&self, owner: &str, key: &str) -> Result<Option<Claim>> {
        let query = sql(
            "SELECT fingerprint, link_id, alias, created_at FROM idempotency_records WHERE owner = $1 AND key = $2",
        );
        let Some(row) = self.db.fetch_optional(query.bind(owner).bind(key)).await? else { return Ok(None) };
        Ok(Some(Claim {
            owner: owner.to_owned(),
            key: key.to_owned(),
            fingerprint: row.get("fingerprint")?,
            link_id: row.get("link_id")?,
            alias: Alias::from_stored(row.get("alias")?),
            created_at: row.time("created_at")?,
        }))
    }

    /// Deletes idempotency records older than 24 hours, in short transactions that hold up no command.
    pub async fn prune_claims(&self, now: Time) -> Result<()> {
        let prune = sql("DELETE FROM idempotency_records WHERE (owner, key) IN
             (SELECT owner, key FROM idempotency_records WHERE created_at < $1 LIMIT $2)")
        .bind(now - KEPT_FOR)
        .bind(PRUNE_ROWS);
        while self.db.execute(prune.clone()).await? > 0 {}
        Ok(())
    }

    pub(super) async fn key_by_id(&self, id: Uuid) -> Result<Option<LinkKey>> {
        let row = self.db.fetch_optional(sql("SELECT stream FROM link_ids WHERE id = $1").bind(id)).await?;
        Ok(row.map(|row| row.get("stream").map(key_of)).transpose()?.flatten())
    }
}
