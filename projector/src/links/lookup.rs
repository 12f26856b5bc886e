//! What redirect nodes read from the table.

use linkstone_domain::{Destination, LinkKey, Redirect};
use linkstone_event_store::{Epoch, Mark, Position};
use linkstone_sql::{Query, sql};

use super::{checkpoint, row::status};
use crate::{Error, Links, Result};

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
        self.answers(with_checkpoint("WHERE key IN ($1)").bind_list(keys.iter().map(LinkKey::as_str))).await
    }

    /// The newest links before a `seq`, to warm a cache with.
    pub async fn newest_redirects(&self, before: Position, limit: usize) -> Result<Answers> {
        self.answers(with_checkpoint("WHERE seq < $1 ORDER BY seq DESC LIMIT $2").bind(before).bind(limit))
            .await
    }

    async fn answers(&self, query: Query) -> Result<Answers> {
        let (mut checkpoint, mut found, mut oldest) = (None, Vec::new(), None);
        for row in self.db.fetch(query).await? {
            let Some(key) = row.get::<Option<&str>>(3)? else {
                checkpoint = Some((row.count(0)?, checkpoint::mark(&row)?));
                continue;
            };
            let redirect = Redirect {
                version: row.count(0)?,
                id: row.get(2)?,
                destination: Destination::from_stored(row.get(4)?),
                status: status(row.count(5)?)?,
                forward_query: row.flag(6)?,
                expires_at: row.optional_time(7)?,
                stopped: row.flag(8)?,
            };
            oldest = Some(oldest.unwrap_or(Position::MAX).min(row.count(1)?));
            found.push((LinkKey::from_stored(key), redirect));
        }
        let (epoch, as_of) = checkpoint.ok_or(Error::DamagedRow("the checkpoint is missing"))?;
        Ok(Answers { epoch, as_of, found, oldest })
    }
}

/// Rows and checkpoint in one statement. Read apart, a row could be older than the position that it is said to reflect.
fn with_checkpoint(selection: &str) -> Query {
    sql(format!(
        "SELECT * FROM (SELECT version, seq, id, key, destination, status_code, forward_query, expires_at,
                               disabled + expiry_recorded FROM links {selection}) AS found
         UNION ALL SELECT epoch, position, event_id, NULL, NULL, NULL, NULL, NULL, NULL FROM links_checkpoint"
    ))
}
