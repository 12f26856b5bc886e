//! What redirect nodes read from the table.

use linkstone_domain::{LinkKey, Redirect};
use linkstone_event_store::{Epoch, Mark, Position};
use linkstone_sql::{ByteLimit, Query, Row, sql};

use super::{
    SHARDS,
    row::{self, REDIRECT_COLUMNS},
};
use crate::{Error, Links, Result};

/// No destination reads like this, since it has no scheme.
const SHARDED: &str = "sharded";
const WARMING_BYTES: ByteLimit = ByteLimit { columns: &["destination", "terms"], bytes: 4 << 20 };

/// Redirects, and the place in the log that they reflect.
#[derive(Clone, Debug)]
pub struct Answers {
    pub epoch: Epoch,
    pub as_of: Mark,
    /// A link that is not here may still exist: only its stream can say that it does not.
    pub found: Vec<(LinkKey, Redirect)>,
    /// The lowest `seq` among them.
    pub oldest: Option<Position>,
}

impl Links {
    pub async fn redirects(&self, keys: &[LinkKey]) -> Result<Answers> {
        self.answers(|| self.with_checkpoint("WHERE key IN ($1)").bind_list(keys.iter().map(LinkKey::as_str)))
            .await
    }

    /// The newest links before a `seq`, to warm a cache with. Large ones come in fewer than `limit`.
    pub async fn newest_redirects(&self, before: Position, limit: usize) -> Result<Answers> {
        self.answers(|| {
            self.with_checkpoint("WHERE seq < $1 ORDER BY seq DESC LIMIT $2")
                .bind(before)
                .bind(limit)
                .up_to(WARMING_BYTES)
        })
        .await
    }

    async fn answers(&self, query: impl Fn() -> Query) -> Result<Answers> {
        let (mut checkpoint, mut found, mut oldest) = (None, Vec::new(), None);
        for row in self.fetch_with_checkpoint(query).await? {
            let Some(key) = row.get::<Option<&str>>("key")? else {
                let mark = Mark {
                    position: row.count("seq")?,
                    event_id: row.get::<Option<_>>("id")?.unwrap_or_default(),
                };
                checkpoint = Some((row.count("version")?, mark));
                continue;
            };
            oldest = Some(oldest.unwrap_or(Position::MAX).min(row.count("seq")?));
            // A row that cannot be read is left to its stream, and spoils no other.
            found.extend(row::redirect(&row).ok().map(|redirect| (LinkKey::from_stored(key), redirect)));
        }
        let (epoch, as_of) = checkpoint.ok_or(Error::DamagedRow("the checkpoint is missing"))?;
        Ok(Answers { epoch, as_of, found, oldest })
    }

    /// On Citus even one statement sees each worker at another moment, so there it needs a snapshot.
    async fn fetch_with_checkpoint(&self, query: impl Fn() -> Query) -> Result<Vec<Row>> {
        if !self.is_sharded() {
            let rows = self.db.fetch(query()).await?;
            let says_sharded = |row: &Row| matches!(row.get("destination"), Ok(Some(SHARDED)));
            if !rows.iter().any(says_sharded) {
                return Ok(rows);
            }
        }
        let mut tx = Box::pin(self.snapshot()).await?;
        let rows = tx.fetch(query()).await?;
        tx.commit().await?;
        Ok(rows)
    }

    /// Rows and checkpoint in one statement. Read apart, a row could be older than the position that it is said to reflect.
    /// The checkpoint's row comes first, and has no key; its position is under `seq`, its event under `id`, and its epoch under `version`.
    /// Its `destination` says whether the store has been distributed.
    fn with_checkpoint(&self, selection: &str) -> Query {
        let if_sharded =
            format!("CASE WHEN to_regclass('{}_state') IS NOT NULL THEN '{SHARDED}' END", SHARDS.name);
        sql(format!(
            "SELECT CAST(NULL AS TEXT) AS key, position AS seq, event_id AS id, epoch AS version, {} AS destination,
                    CAST(NULL AS TEXT) AS terms
             FROM links_checkpoint
             UNION ALL SELECT * FROM (SELECT key, seq, {REDIRECT_COLUMNS} FROM links {selection}) AS found",
            self.db.dialect().pick("NULL", &if_sharded)
        ))
    }
}
