//! Creates that want the same link agree on its alias first. Only one of them can then start its stream, on every back end.

use std::{collections::BTreeMap, time::Duration};

use linkstone_domain::{Alias, PlainLink, Time};
use linkstone_sql::{row, sql};
use sha2::{Digest, Sha256};

use super::LinkLog;
use crate::{Error, Result};

/// Far longer than a create takes. One that comes later finds the link itself.
const KEPT_FOR: Duration = Duration::from_secs(600);
const PRUNE_ROWS: usize = 5000;

impl LinkLog {
    /// The alias of each wanted link: the one that is proposed, unless an earlier request has reserved another.
    pub async fn reserve_aliases(&self, proposed: &[(&PlainLink, Alias)], now: Time) -> Result<Vec<Alias>> {
        // Sorted, so that two transactions never wait for each other's rows. PostgreSQL also wants each row once.
        let sorted = BTreeMap::from_iter(proposed.iter().map(|(wanted, alias)| (hashed(wanted), alias)));
        let rows = sorted.into_iter().map(|(wanted, alias)| row![wanted, alias.as_str(), now]).collect();
        let upsert = "INSERT INTO reserved_aliases (wanted, alias, used_at) {rows}
            ON CONFLICT (wanted) DO UPDATE SET used_at = excluded.used_at RETURNING wanted, alias";
        let mut tx = self.db.begin().await?;
        let mut reserved = BTreeMap::<String, Alias>::new();
        for row in tx.with_rows(upsert, rows).await? {
            reserved.insert(row.get("wanted")?, Alias::from_stored(row.get("alias")?));
        }
        tx.commit().await?;
        let alias_of = |wanted| reserved.get(&hashed(wanted)).cloned();
        let aliases: Option<_> = proposed.iter().map(|(wanted, _)| alias_of(wanted)).collect();
        aliases.ok_or_else(|| Error::unavailable("an alias was not reserved"))
    }

    /// Gives up an alias whose link is not the one wanted. One that another request has reserved meanwhile stays.
    pub async fn release_alias(&self, wanted: &PlainLink, alias: &Alias) -> Result<()> {
        let delete = sql("DELETE FROM reserved_aliases WHERE wanted = $1 AND alias = $2");
        self.db.execute(delete.bind(hashed(wanted)).bind(alias.as_str())).await?;
        Ok(())
    }

    pub async fn prune_reservations(&self, now: Time) -> Result<()> {
        // The age is asked for twice, since a row may be used again while the statement waits for it.
        let prune = sql("DELETE FROM reserved_aliases
             WHERE used_at < $1 AND wanted IN (SELECT wanted FROM reserved_aliases WHERE used_at < $1 LIMIT $2)")
        .bind(now - KEPT_FOR)
        .bind(PRUNE_ROWS);
        while self.db.execute(prune.clone()).await? > 0 {}
        Ok(())
    }
}

fn hashed(wanted: &PlainLink) -> String {
    let digest = Sha256::digest(wanted.text());
    format!("{:032x}", u128::from_be_bytes(std::array::from_fn(|index| digest[index])))
}
