//! The logs on Citus.
//!
//! Appends commit on the coordinator alone, as they do on one PostgreSQL, into tables named `recent_…`. A [`Mover`] copies
//! those rows to the workers, into `sharded_…`, and deletes them only when every shard shows its copies. So whoever reads
//! the recent table first and the shards afterwards misses no row, and no append waits for a two-phase commit.
//!
//! Distributing a store renames its tables. A process that has not noticed yet therefore fails, and looks again.

mod distribute;
pub(crate) mod moved_marks;
mod mover;

pub use distribute::{compact, distribute};
use linkstone_sql::{Db, Error, Query, Result, Row, ShardGroup, ShardKey, sql};
pub use mover::Mover;

/// Which log, with the tables beside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Log {
    Links,
    Clicks,
}

/// A table whose rows start on the coordinator and move to the workers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StagedTable {
    /// Its name is the table's in a store that is not distributed.
    pub group: ShardGroup,
    pub recent: &'static str,
    pub sharded: &'static str,
    /// What happens to a copy that an interrupted move has left. The recent row may have changed since.
    on_conflict: &'static str,
}

macro_rules! staged {
    ($name:literal by $column:literal as $key:ident, $on_conflict:literal) => {
        StagedTable {
            group: ShardGroup { name: $name, column: $column, key: ShardKey::$key, locked_by_readers: None },
            recent: concat!("recent_", $name),
            sharded: concat!("sharded_", $name),
            on_conflict: $on_conflict,
        }
    };
}

/// The newest event never moves, nor does any that affects redirects. So redirect nodes follow the coordinator alone.
pub const EVENTS: StagedTable = staged!("events" by "stream" as Text, "DO NOTHING");
pub(crate) const LINK_IDS: StagedTable = staged!("link_ids" by "id" as Uuid, "DO NOTHING");
pub const IDEMPOTENCY_RECORDS: StagedTable = staged!("idempotency_records" by "key" as Text,
    "(owner, key) DO UPDATE SET fingerprint = excluded.fingerprint");
/// The newest batch never moves.
pub const CLICK_BATCHES: StagedTable = staged!("click_batches" by "position" as Int,
    "(position) DO UPDATE SET data = excluded.data, latest_click_at = excluded.latest_click_at, stored_at = excluded.stored_at");

impl Log {
    fn tables(self) -> &'static [StagedTable] {
        match self {
            Self::Links => &[EVENTS, LINK_IDS, IDEMPOTENCY_RECORDS],
            Self::Clicks => &[CLICK_BATCHES],
        }
    }

    /// They are distributed in one transaction, so this one speaks for all.
    pub fn group(self) -> ShardGroup {
        self.tables()[0].group
    }
}

impl StagedTable {
    /// The name of the table that takes appends.
    pub fn name(self, is_sharded: bool) -> &'static str {
        if is_sharded { self.recent } else { self.group.name }
    }

    /// As far as this process knows. It is up to date after [`StagedTable::fetch`].
    pub(crate) fn is_sharded(self, db: &Db) -> bool {
        db.is_sharded(self.group)
    }

    /// Reads the table that takes appends. `select` is given its name.
    pub(crate) async fn fetch(self, db: &Db, select: impl Fn(&str) -> Query) -> Result<Vec<Row>> {
        let mut was_sharded = self.is_sharded(db);
        loop {
            match db.fetch(select(self.name(was_sharded))).await {
                Err(error) if !was_sharded && self.was_renamed(db, &error).await => was_sharded = true,
                rows => return rows,
            }
        }
    }

    /// Like [`StagedTable::fetch`], for one statement that writes.
    pub(crate) async fn execute(self, db: &Db, statement: impl Fn(&str) -> Query) -> Result<u64> {
        db.execute(statement(self.name(db.check_sharded(self.group).await?))).await
    }

    /// Whether a statement failed because the store has been distributed.
    pub(crate) async fn was_renamed(self, db: &Db, error: &Error) -> bool {
        error.is_missing_table() && db.check_sharded(self.group).await.unwrap_or(false)
    }

    /// Every row up to this position that will ever move is in the shards. For a table without positions, it is where the
    /// link log ended at the last move.
    pub(crate) fn select_moved_through(self) -> Query {
        sql("SELECT through FROM shard_moves WHERE name = $1").bind(self.group.name)
    }

    pub async fn moved_through(self, db: &Db) -> Result<u64> {
        db.fetch_one(self.select_moved_through()).await?.count("through")
    }
}
