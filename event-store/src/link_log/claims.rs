//! What is recorded beside a creation: its idempotency key, and the way from its id to its stream.

use std::time::Duration;

use foldhash::HashMap;
use linkstone_domain::{Alias, LinkKey, Time};
use linkstone_sql::{Query, Row, Value, row, sql};
use uuid::Uuid;

use super::{LinkLog, dead_worker, event::key_of};
use crate::{
    Result,
    shards::{IDEMPOTENCY_RECORDS, LINK_IDS, StagedTable},
};

const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);
const PRUNE_ROWS: usize = 5000;
pub(super) const COLUMNS: &str = "owner, key, fingerprint, link_id, alias, created_at";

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
    /// For [`COLUMNS`].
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
        let select = |records: &str, _| {
            sql(format!("SELECT {COLUMNS} FROM {records} WHERE owner = $1 AND key = $2"))
                .bind(owner)
                .bind(key)
        };
        let Some(row) = self.find(IDEMPOTENCY_RECORDS, vec![key.into()], select).await?.pop() else {
            return Ok(None);
        };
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
        let prune = |records: &str| {
            sql(format!(
                "DELETE FROM {records} WHERE (owner, key) IN (SELECT owner, key FROM {records} WHERE created_at < $1 LIMIT $2)"
            ))
            .bind(now - KEPT_FOR)
            .bind(PRUNE_ROWS)
        };
        while IDEMPOTENCY_RECORDS.execute(&self.db, prune).await? > 0 {}
        while IDEMPOTENCY_RECORDS.is_sharded(&self.db)
            && self.db.execute(prune(IDEMPOTENCY_RECORDS.sharded)).await? > 0
        {}
        Ok(())
    }

    pub(super) async fn key_by_id(&self, id: Uuid) -> Result<Option<LinkKey>> {
        let select = |ids: &str, _| sql(format!("SELECT stream FROM {ids} WHERE id = $1")).bind(id);
        let row = self.find(LINK_IDS, vec![id.into()], select).await?.pop();
        Ok(row.map(|row| row.get("stream").map(key_of)).transpose()?.flatten())
    }

    /// The stream's name for each of these links that exists.
    pub(super) async fn streams_by_id(&self, ids: &[Uuid]) -> Result<HashMap<Uuid, String>> {
        let select =
            |table: &str, ids| sql(format!("SELECT id, stream FROM {table} WHERE id IN ($1)")).bind_list(ids);
        let rows = self.find(LINK_IDS, ids.iter().map(|&id| id.into()).collect(), select).await?;
        rows.iter().map(|row| Ok((row.get("id")?, row.get("stream")?))).collect()
    }

    /// The rows with these shard keys, of which `select` finds one each at most. On Citus, one may come twice.
    async fn find(
        &self,
        table: StagedTable,
        keys: Vec<Value>,
        select: impl Fn(&str, Vec<Value>) -> Query + Sync,
    ) -> Result<Vec<Row>> {
        let mut rows = table.fetch(&self.db, |name| select(name, keys.clone())).await?;
        if table.is_sharded(&self.db) && rows.len() < keys.len() {
            let moved =
                self.db.fetch_from_shards(table.group, keys, &|keys| select(table.sharded, keys)).await?;
            if !moved.unreachable.is_empty() {
                return Err(dead_worker());
            }
            rows.extend(moved.rows);
        }
        Ok(rows)
    }
}
