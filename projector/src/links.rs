//! The links table and its checkpoint.

mod checkpoint;
mod list;
mod lookup;
mod row;
mod search;
mod stored;
pub(crate) mod tables;

pub use checkpoint::Checkpoint;
use linkstone_domain::{LinkKey, Time};
use linkstone_event_store::{Epoch, Position};
use linkstone_sql::{Db, Dialect, Hold, Tx, sql};
pub use list::{Cursor, Filter};
pub use lookup::Answers;
pub use row::LinkRow;
pub(crate) use row::Replacement;
pub use stored::{StoredLink, Stretch};

use crate::{Result, fold::Batch};

/// The links read model on a database with the `Links` schema, which for reading may be a replica. Cheap to clone.
#[derive(Clone)]
pub struct Links {
    pub(crate) db: Db,
}

impl Links {
    pub fn new(db: Db) -> Self {
        Self { db }
    }

    /// Up to `limit` links in the order that they arrived, after the one with this `seq`, and of one owner if given.
    pub async fn scan(&self, after: Position, limit: usize, owner: Option<&str>) -> Result<Vec<LinkRow>> {
        let mut query = sql(format!("SELECT {} FROM links WHERE seq > $1", row::COLUMNS)).bind(after);
        if let Some(owner) = owner {
            // The concatenation keeps the planner off the owner's index, which would sort all their links for each page.
            query = query.and("AND owner || '' = ?", [owner.into()]);
        }
        self.db
            .fetch(query.and("ORDER BY seq LIMIT ?", [limit.into()]))
            .await?
            .iter()
            .map(row::decode)
            .collect()
    }

    /// Links whose expiry time has passed without the log saying so yet.
    pub async fn due_to_lapse(&self, now: Time, limit: usize) -> Result<Vec<LinkKey>> {
        let query = sql(
            "SELECT key FROM links WHERE expiry_recorded = 0 AND expires_at <= $1 ORDER BY expires_at LIMIT $2",
        );
        let rows = self.db.fetch(query.bind(now).bind(limit)).await?;
        rows.iter().map(|row| Ok(LinkKey::from_stored(row.get::<&str>(0)?))).collect()
    }

    /// A transaction that sees the tables and the checkpoint of one generation.
    async fn snapshot(&self) -> Result<Tx> {
        let mut tx = self.db.snapshot().await?;
        if tx.dialect() == Dialect::Postgres {
            // Names are looked up outside the snapshot. Without the lock, one taken just before a rebuild's switch would
            // pair the old checkpoint with the new tables.
            tx.script("LOCK TABLE links, link_tags IN ACCESS SHARE MODE").await?;
        }
        Ok(tx)
    }

    /// Writes rows and moves the checkpoint, together. Returns false, and writes nothing, if the checkpoint is no
    /// longer `from`: another projector or a rebuild has taken over.
    pub(crate) async fn apply(&self, from: &Checkpoint, epoch: Epoch, batch: &Batch) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        let Some(searchable) = checkpoint::advance(&mut tx, from, epoch, batch.through).await? else {
            return Ok(false);
        };
        for rows in &batch.pages {
            Replacement::new(rows).write(&mut tx, tables::LIVE).await?;
            let indexed = rows.iter().map(|row| row.seq).filter(|seq| *seq <= searchable);
            search::update(&mut tx, indexed.collect()).await?;
        }
        tx.commit().await?;
        Ok(true)
    }

    /// Adds rows to the generation that a rebuild is filling.
    pub(crate) async fn load(&self, hold: &mut Hold, pages: Vec<Replacement>) -> Result<()> {
        let mut tx = self.db.patient().begin().await?;
        for rows in pages {
            rows.write(&mut tx, tables::NEXT).await?;
        }
        tables::commit_if_held(tx, hold).await
    }
}
