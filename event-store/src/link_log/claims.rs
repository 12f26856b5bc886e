//! What is recorded beside a creation: its idempotency key, and the way from its id to its stream.
//!
//! Owners put recipients and order numbers into keys, so only a hash of each is stored. That lets a record outlive its
//! link's erasure, and a retry cannot bring the link back. Stores of formats 1 and 2 have up to a day's keys as they were sent.

use std::{collections::BTreeSet, sync::atomic::Ordering::Relaxed, time::Duration};

use foldhash::HashMap;
use linkstone_domain::{Alias, LinkKey, Time};
use linkstone_sql::{Query, Row, Value, row, sql};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::{LinkLog, StoredEvent, Streams, dead_worker, event::key_of};
use crate::{
    Result,
    shards::{IDEMPOTENCY_RECORDS, LINK_IDS, StagedTable},
};

const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);
const PRUNE_ROWS: usize = 5000;
/// No key that was sent starts with it, since it is a control character.
const HASHED: char = '\t';
/// The fingerprint of an erased link's request. The real one could confirm a guess at its destination.
const BLANK: [u8; 32] = [0; 32];
pub(super) const COLUMNS: &str = "owner, key, fingerprint, link_id, alias, created_at";

/// An idempotency record: the id and alias that a request under this key was given. The first answer is not stored,
/// since the link's first event gives it again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub owner: String,
    /// As [`LinkLog::stored_key`] gives it.
    pub key: String,
    /// A hash of what was asked.
    pub fingerprint: Vec<u8>,
    pub link_id: Uuid,
    pub alias: Alias,
    pub created_at: Time,
}

impl Claim {
    fn of(row: &Row) -> Result<Self> {
        Ok(Self {
            owner: row.get("owner")?,
            key: row.get("key")?,
            fingerprint: row.get("fingerprint")?,
            link_id: row.get("link_id")?,
            alias: Alias::from_stored(row.get("alias")?),
            created_at: row.time("created_at")?,
        })
    }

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
    /// The form in which an owner's idempotency key is recorded and looked up. A record that has the key as it was sent
    /// gets that form first.
    pub async fn stored_key(&self, owner: &str, key: &str) -> Result<String> {
        if !self.shared.are_all_keys_hashed.load(Relaxed)
            && let Some(claim) = Box::pin(self.claim(owner, key)).await?
        {
            return Box::pin(self.hash_claim(claim)).await;
        }
        Ok(hashed(owner, key))
    }

    pub async fn claim(&self, owner: &str, key: &str) -> Result<Option<Claim>> {
        let select = |records: &str, _| {
            sql(format!("SELECT {COLUMNS} FROM {records} WHERE owner = $1 AND key = $2"))
                .bind(owner)
                .bind(key)
        };
        let row = self.find(IDEMPOTENCY_RECORDS, vec![key.into()], select).await?.pop();
        row.as_ref().map(Claim::of).transpose()
    }

    /// The records of the links that these events create, which are in the log's order.
    pub async fn claims_of(&self, events: &[StoredEvent]) -> Result<Vec<Claim>> {
        let creations = || events.iter().filter(|event| event.version == 1);
        let Some(mut since) = creations().map(|event| event.at).min() else { return Ok(Vec::new()) };
        // A record is no older than its event, so the index by age finds it. But EventStoreDB may get the event only with
        // a retry, and the link's id tells when the first attempt was.
        if !matches!(self.streams, Streams::Sql(_)) {
            let made = creations().filter_map(|event| event.created_link()?.get_timestamp());
            let first = made.filter_map(|made| Time::from_timestamp(made.to_unix().0 as i64 - 1, 0)).min();
            since = first.map_or(since, |first| first.min(since));
        }
        let any_since = |records: &str| {
            sql(format!("SELECT 1 FROM {records} WHERE created_at >= $1 LIMIT 1")).bind(since)
        };
        // Most links have no key, and this spares parsing their events.
        if IDEMPOTENCY_RECORDS.fetch(&self.db, any_since).await?.is_empty()
            && !IDEMPOTENCY_RECORDS.is_sharded(&self.db)
        {
            return Ok(Vec::new());
        }
        let links = Vec::from_iter(creations().filter_map(StoredEvent::created_link));
        let select = |records: &str| {
            sql(format!("SELECT {COLUMNS} FROM {records} WHERE created_at >= $1 AND link_id IN ($2)"))
                .bind(since)
                .bind_list(links.iter().copied())
        };
        let mut rows = IDEMPOTENCY_RECORDS.fetch(&self.db, select).await?;
        if IDEMPOTENCY_RECORDS.is_sharded(&self.db)
            && IDEMPOTENCY_RECORDS.moved_through(&self.db).await? >= events[0].position
        {
            rows.extend(self.db.fetch(select(IDEMPOTENCY_RECORDS.sharded)).await?);
        }
        rows.iter().map(Claim::of).collect()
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

        if !self.shared.are_all_keys_hashed.load(Relaxed) {
            let any_as_sent = |records: &str| {
                sql(format!("SELECT 1 FROM {records} WHERE substr(key, 1, 1) <> $1 LIMIT 1"))
                    .bind(HASHED.to_string())
            };
            self.shared.are_all_keys_hashed.store(self.fetch_records(any_as_sent).await?.is_empty(), Relaxed);
        }
        Ok(())
    }

    /// Leaves of erased links' records only what keeps a retry from making the link again. It may be repeated. No index
    /// leads from a link to its record, so this reads all records of these owners.
    pub(super) async fn scrub_claims(&self, links: &[(&str, Uuid)]) -> Result<()> {
        let owners = BTreeSet::from_iter(links.iter().map(|(owner, _)| *owner));
        let select = |records: &str| {
            sql(format!("SELECT {COLUMNS} FROM {records} WHERE owner IN ($1) AND link_id IN ($2)"))
                .bind_list(owners.iter().copied())
                .bind_list(links.iter().map(|(_, id)| *id))
                .unprepared()
        };
        let mut scrubbed = Vec::new();
        for row in self.fetch_records(select).await? {
            let claim = Claim::of(&row)?;
            let old_key = claim.key.clone();
            let key =
                if old_key.starts_with(HASHED) { old_key.clone() } else { hashed(&claim.owner, &old_key) };
            scrubbed.push((old_key, Claim { key, fingerprint: BLANK.to_vec(), ..claim }));
        }
        self.replace_claims(&scrubbed).await
    }

    /// Moves a record that has its key as it was sent to that key's hash, which is returned.
    async fn hash_claim(&self, claim: Claim) -> Result<String> {
        let sent = claim.key.clone();
        let stored = hashed(&claim.owner, &sent);
        self.replace_claims(&[(sent, Claim { key: stored.clone(), ..claim })]).await?;
        Ok(stored)
    }

    /// Each record comes with the key that it has had. One that another process has put under the new key meanwhile stays.
    async fn replace_claims(&self, claims: &[(String, Claim)]) -> Result<()> {
        if claims.is_empty() {
            return Ok(());
        }
        // Two owners may have sent the same key. The links' ids tell their records apart.
        let delete = |records: &str| {
            sql(format!("DELETE FROM {records} WHERE owner IN ($1) AND key IN ($2) AND link_id IN ($3)"))
                .bind_list(BTreeSet::from_iter(claims.iter().map(|(_, claim)| claim.owner.as_str())))
                .bind_list(claims.iter().map(|(old_key, _)| old_key.as_str()))
                .bind_list(claims.iter().map(|(_, claim)| claim.link_id))
        };
        let is_sharded = IDEMPOTENCY_RECORDS.is_sharded(&self.db);
        let records = IDEMPOTENCY_RECORDS.name(is_sharded);
        let mut tx = self.db.begin().await?;
        if is_sharded {
            tx.write_to(IDEMPOTENCY_RECORDS.group).await?;
            tx.execute(delete(IDEMPOTENCY_RECORDS.sharded)).await?;
        }
        tx.execute(delete(records)).await?;
        let insert = format!("INSERT INTO {records} ({COLUMNS}) {{rows}} ON CONFLICT DO NOTHING");
        tx.with_rows(&insert, claims.iter().map(|(_, claim)| claim.row()).collect()).await?;
        Ok(tx.commit().await?)
    }

    /// Runs a statement on the records, and on Citus also on those that have moved.
    async fn fetch_records(&self, select: impl Fn(&str) -> Query) -> Result<Vec<Row>> {
        let db = self.db.with_long_timeout();
        let mut rows = IDEMPOTENCY_RECORDS.fetch(&db, &select).await?;
        if IDEMPOTENCY_RECORDS.is_sharded(&db) {
            rows.extend(db.fetch(select(IDEMPOTENCY_RECORDS.sharded)).await?);
        }
        Ok(rows)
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

/// Half of a SHA-256 is plenty to keep one owner's keys of one day apart.
fn hashed(owner: &str, key: &str) -> String {
    let digest = Sha256::new().chain_update(owner).chain_update("\n").chain_update(key).finalize();
    format!("{HASHED}{:032x}", u128::from_be_bytes(std::array::from_fn(|index| digest[index])))
}
