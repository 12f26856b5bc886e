//! The links table and its checkpoint.

mod checkpoint;
mod due;
mod filter;
mod layout;
mod list;
mod lookup;
mod members;
mod offending;
mod route;
mod row;
mod search;
mod search_index;
mod stored;
pub(crate) mod tables;
mod views;

pub use checkpoint::Checkpoint;
pub use due::Due;
pub use filter::Filter;
use linkstone_event_store::Epoch;
use linkstone_sql::{CancellableRead, Db, Dialect, Hold, Tx};
pub use list::Cursor;
pub use lookup::Answers;
pub use members::{Members, Membership};
pub use offending::OffendingLink;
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

    /// How many statements can read the table at the same time.
    pub fn read_connections(&self) -> usize {
        self.db.read_connections()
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

    /// The same for an owner's query, which stops when its client has left.
    async fn cancellable_read(&self) -> Result<CancellableRead> {
        Ok(self.db.cancellable_read("links, link_tags").await?)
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
            search_index::update(&mut tx, indexed.collect()).await?;
        }
        tx.commit().await?;
        Ok(true)
    }

    /// Adds rows to the generation that a rebuild is filling.
    pub(crate) async fn load(&self, hold: &mut Hold, pages: Vec<Replacement>) -> Result<()> {
        let mut tx = self.db.with_long_timeout().begin().await?;
        for rows in pages {
            rows.write(&mut tx, tables::NEXT).await?;
        }
        tables::commit_if_held(tx, hold).await
    }
}
