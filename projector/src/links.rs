//! The links table and its checkpoint.

mod checkpoint;
mod counts;
mod destination_key;
mod destinations;
mod distribute;
mod due;
mod erasure;
mod expired;
mod filter;
mod layout;
mod list;
mod lookup;
mod members;
mod offending;
mod recount;
mod route;
mod row;
mod search;
mod search_index;
mod search_piece;
mod search_terms;
mod stored;
mod tables;
mod tallies;
mod views;

pub use checkpoint::Checkpoint;
pub use counts::Tallied;
pub use destinations::Candidates;
pub use due::Due;
pub use filter::Filter;
use linkstone_event_store::Epoch;
use linkstone_sql::{Db, Hold, ShardGroup, ShardKey, Tx, sql};
pub use list::{Cursor, LinkPage};
pub use lookup::Answers;
pub use members::{Members, Membership};
pub use offending::OffendingLink;
pub use row::LinkRow;
pub(crate) use row::Replacement;
pub use stored::{StoredLink, Stretch};

use self::tallies::Tallies;
use crate::{Result, fold::Batch};

/// Suffixes of the table names: the generation that is read, and the one that a rebuild fills.
const LIVE: &str = "";
const NEXT: &str = "_next";

/// On Citus a link's row and tags share a shard, so every query joins them where they lie. Without the lock, a
/// snapshot taken just before a rebuild's switch would pair the old checkpoint with the new tables.
const SHARDS: ShardGroup = ShardGroup {
    name: "links",
    column: "seq",
    key: ShardKey::Int,
    locked_by_readers: Some("links, link_tags"),
};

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

    /// It reads the whole table, so it is for operators' commands.
    pub async fn count(&self) -> Result<u64> {
        Ok(self.db.with_long_timeout().fetch_one(sql("SELECT count(*) FROM links")).await?.count(0)?)
    }

    /// A transaction that sees the tables and the checkpoint of one generation.
    async fn snapshot(&self) -> Result<Tx> {
        Ok(self.db.snapshot_of(SHARDS).await?)
    }

    /// Writes rows and moves the checkpoint, together. Returns false, and writes nothing, if the checkpoint is no
    /// longer `from`: another projector or a rebuild has taken over.
    pub(crate) async fn apply(&self, from: &Checkpoint, epoch: Epoch, batch: &Batch) -> Result<bool> {
        let mut tx = self.db.begin().await?;
        let Some(searchable) = checkpoint::advance(&mut tx, from, epoch, batch.through).await? else {
            return Ok(false);
        };
        tx.write_to(SHARDS).await?;
        let mut tallies = Tallies::default();
        for rows in &batch.pages {
            search_index::update(&mut tx, rows.iter().filter(|row| row.seq <= searchable)).await?;
            tallies.merge(Replacement::new(rows).write(&mut tx, LIVE).await?);
        }
        tallies.write(&mut tx, LIVE).await?;
        tx.commit().await?;
        Ok(true)
    }

    /// Adds rows to the generation that a rebuild is filling.
    pub(crate) async fn load(&self, hold: &mut Hold, pages: Vec<Replacement>) -> Result<()> {
        let mut tx = self.db.with_long_timeout().begin().await?;
        tx.write_to(SHARDS).await?;
        let mut tallies = Tallies::default();
        for rows in pages {
            tallies.merge(rows.write(&mut tx, NEXT).await?);
        }
        tallies.write(&mut tx, NEXT).await?;
        tables::commit_if_held(tx, hold).await
    }
}
