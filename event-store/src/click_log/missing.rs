//! The aliases that people asked for and that no link had, added up over all nodes.

use std::collections::BTreeSet;

use linkstone_domain::{Host, LinkKey, Time};
use linkstone_sql::{Result, Rows, row, sql};

use super::ClickLog;

/// A domain keeps this many of its most requested aliases, and as many of its latest. So a flood of new ones pushes out
/// none that was asked for more often, and a new one has time to rise. With aliases of 255 bytes that is 300 kB in all.
const KEPT_OF_EACH_KIND: u64 = 500;
/// An alias is forgotten once nobody has asked for it for this long.
const KEPT_FOR_MS: i64 = 30 * 86_400_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MissingAlias {
    /// A link may have got it since.
    pub key: LinkKey,
    pub requests: u64,
    pub last_requested_at: Time,
}

impl ClickLog {
    /// Adds requests to the counts. No key may be given twice.
    pub async fn count_missing(&self, requests: &[(LinkKey, u64)]) -> Result<()> {
        let now = self.now().await?;
        let mut domains = BTreeSet::new();
        let mut rows = Rows::default();
        for (key, count) in requests {
            let (domain, alias) = key.parts();
            domains.insert(domain);
            rows.push(row![domain, alias, *count, now]);
        }
        // Without the lock, two nodes could each wait for a row that the other has.
        let mut tx = self.db.begin_locked("missing aliases").await?;
        let upsert = "INSERT INTO missing_aliases (domain, alias, requests, last_requested_at) {rows}
            ON CONFLICT (domain, alias) DO UPDATE
            SET requests = missing_aliases.requests + excluded.requests, last_requested_at = excluded.last_requested_at";
        tx.with_rows(upsert, rows).await?;
        for domain in domains {
            let trim = sql("DELETE FROM missing_aliases WHERE domain = $1 AND alias IN (
                SELECT alias FROM (
                    SELECT alias, row_number() OVER (ORDER BY requests DESC, last_requested_at DESC, alias) AS by_count,
                           row_number() OVER (ORDER BY last_requested_at DESC, requests DESC, alias) AS by_time
                    FROM missing_aliases WHERE domain = $1
                ) AS ranked WHERE by_count > $2 AND by_time > $2)");
            tx.execute(trim.bind(domain).bind(KEPT_OF_EACH_KIND)).await?;
        }
        tx.commit().await
    }

    /// All that a domain has, the most requested first.
    pub async fn missing(&self, domain: Option<&Host>) -> Result<Vec<MissingAlias>> {
        let domain = domain.map_or("", Host::as_str);
        let select = sql("SELECT alias, requests, last_requested_at FROM missing_aliases
            WHERE domain = $1 AND last_requested_at >= $2 ORDER BY requests DESC, last_requested_at DESC, alias");
        let mut aliases = Vec::new();
        for row in self.db.fetch(select.bind(domain).bind(self.missing_kept_since_ms().await?)).await? {
            aliases.push(MissingAlias {
                key: LinkKey::from_stored(format!("{domain}/{}", row.get::<String>("alias")?)),
                requests: row.count("requests")?,
                last_requested_at: row.time("last_requested_at")?,
            });
        }
        Ok(aliases)
    }

    pub async fn forget_old_missing(&self) -> Result<()> {
        let delete = sql("DELETE FROM missing_aliases WHERE last_requested_at < $1");
        self.db.execute(delete.bind(self.missing_kept_since_ms().await?)).await.map(drop)
    }

    async fn missing_kept_since_ms(&self) -> Result<i64> {
        Ok(self.now().await?.timestamp_millis() - KEPT_FOR_MS)
    }
}
