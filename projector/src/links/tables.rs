//! Generations of the derived tables. Readers only ever name `links`: a rebuild fills `links_next` and renames it.

use futures_util::{StreamExt, TryStreamExt, stream};
use linkstone_event_store::{Epoch, Mark};
use linkstone_sql::{Dialect, Hold, LOCK_ATTEMPTS, LOCK_PAUSE, LOCK_TIMEOUT, Tx, sql};

use super::{NEXT, SHARDS, layout, tallies};
use crate::{Error, Links, Result};

/// Beside a rebuild, a server needs connections for leases and lookups. So it builds two indexes at once only with this many.
const CONNECTIONS_FOR_TWO_BUILDS: usize = 6;

/// The tables of a generation. On Citus the first three are sharded, and the others stay beside the checkpoint.
const TABLES: [&str; 5] = ["links", "link_tags", "link_search", "link_search_pieces", "link_tallies"];

/// These have an entry for every row. Building them after a load is about three times faster than keeping them up.
const FULL_INDEXES: [(&str, &str); 7] = [
    ("key", "links_next (key)"),
    ("age", "links_next (created_at, seq)"),
    ("owner", "links_next (owner, created_at, seq)"),
    ("owner_seq", "links_next (owner, seq)"),
    ("destination_host", "links_next (destination_host, created_at, seq)"),
    ("destination", "links_next (destination_key, seq)"),
    ("tag", "link_tags_next (tag, created_at, seq)"),
];

/// These leave out most rows, so keeping them up costs less than a scan of the table for each.
const PARTIAL_INDEXES: [(&str, &str); 4] = [
    ("domain", "links_next (domain, created_at, seq) WHERE domain IS NOT NULL"),
    ("disabled", "links_next (created_at, seq) WHERE disabled > 0"),
    ("expiring", "links_next (created_at, seq) WHERE expires_at IS NOT NULL"),
    ("due", "links_next (expires_at, seq) WHERE expiry_recorded = 0 AND expires_at IS NOT NULL"),
];

impl Links {
    /// Makes the first, empty generation unless there is one, and makes one of an older layout usable.
    pub async fn prepare(&self, epoch: Epoch) -> Result<()> {
        let generation = sql("SELECT generation FROM links_checkpoint");
        // Every command comes by here, and on SQLite the lock may be with a rebuild for as long as an index takes.
        if self.db.fetch_one(generation.clone()).await?.count("generation")? > 0 {
            return self.adopt_old_layout().await;
        }
        let mut tx = self.db.begin_locked("first generation").await?;
        if tx.fetch_one(generation).await?.count("generation")? == 0 {
            create(&mut tx, 1).await?;
            for index in FULL_INDEXES {
                create_index(&mut tx, 1, index).await?;
            }
            switch(&mut tx, 1, epoch, Mark::START).await?;
        }
        Ok(tx.commit().await?)
    }

    /// Starts an empty next generation, in place of whatever an interrupted rebuild left.
    pub(crate) async fn start_next(&self, hold: &mut Hold, generation: u64) -> Result<()> {
        let mut tx = self.db.with_long_timeout().begin().await?;
        create(&mut tx, generation).await?;
        commit_if_held(tx, hold).await
    }

    /// A transaction for each index, so that in SQLite the live projector gets its turn in between.
    pub(crate) async fn index_next(&self, generation: u64) -> Result<()> {
        let db = &self.db.with_long_timeout();
        let is_postgres = db.dialect() == Dialect::Postgres;
        let at_once = if is_postgres && db.read_connections() >= CONNECTIONS_FOR_TWO_BUILDS { 2 } else { 1 };
        let build = |index| async move {
            let mut tx = db.begin().await?;
            create_index(&mut tx, generation, index).await?;
            Ok::<_, Error>(tx.commit().await?)
        };
        let builds = Vec::from_iter(FULL_INDEXES.map(build));
        stream::iter(builds).buffer_unordered(at_once).try_collect::<()>().await?;
        if is_postgres {
            db.execute(sql("ANALYZE links_next, link_tags_next").unprepared()).await?;
        }
        Ok(())
    }

    /// Makes the next generation the live one, atomically with its checkpoint.
    pub(crate) async fn switch_to_next(
        &self,
        hold: &mut Hold,
        generation: u64,
        epoch: Epoch,
        mark: Mark,
    ) -> Result<()> {
        let mut attempts_left = self.db.dialect().pick(1, LOCK_ATTEMPTS);
        loop {
            let mut tx = self.db.with_long_timeout().begin().await?;
            if tx.dialect() == Dialect::Postgres {
                tx.script(LOCK_TIMEOUT).await?;
            }
            attempts_left -= 1;
            match switch(&mut tx, generation, epoch, mark).await {
                Ok(()) => return commit_if_held(tx, hold).await,
                Err(error) if attempts_left == 0 => return Err(error),
                Err(_) => drop(tx),
            }
            tokio::time::sleep(LOCK_PAUSE).await;
        }
    }
}

/// Commits a write to the next generation. A rebuild that has lost its lock could otherwise write old rows into the
/// tables of the one that took over, or make them live half filled. One that takes the lock after this check has to wait
/// for the commit before it can replace the tables.
pub(super) async fn commit_if_held(tx: Tx, hold: &mut Hold) -> Result<()> {
    hold.confirm().await?;
    Ok(tx.commit().await?)
}

async fn create(tx: &mut Tx, generation: u64) -> Result<()> {
    let (int, uuid, ordered_text, clustered) = tx
        .dialect()
        .pick(("INTEGER", "BLOB", "TEXT", "WITHOUT ROWID"), ("BIGINT", "UUID", "TEXT COLLATE \"C\"", ""));
    let blob = tx.dialect().pick("BLOB", "BYTEA");
    let tables = format!(
        "CREATE TABLE links_next (
             seq              {int} PRIMARY KEY,
             key              {ordered_text} NOT NULL,
             id               {uuid} NOT NULL,
             domain           TEXT,
             alias            TEXT NOT NULL,
             destination      TEXT NOT NULL,
             status_code      {int} NOT NULL,
             forward_query    {int} NOT NULL,
             owner            {ordered_text} NOT NULL,
             created_at       {int} NOT NULL,
             expires_at       {int},
             title            TEXT,
             tags             TEXT,
             imported_clicks  {int} NOT NULL,
             disabled         {int} NOT NULL,
             expiry_recorded  {int} NOT NULL,
             version          {int} NOT NULL,
             destination_host {ordered_text} NOT NULL,
             folded_names     TEXT NOT NULL,
             terms            TEXT NOT NULL,
             starts_at        {int},
             destination_key  {int}
         );
         CREATE TABLE link_tags_next (
             seq        {int} NOT NULL,
             tag        {ordered_text} NOT NULL,
             created_at {int} NOT NULL,
             PRIMARY KEY (seq, tag)
         ) {clustered};
         CREATE TABLE link_search_next (
             seq    {int} NOT NULL,
             bucket {int} NOT NULL,
             links  {blob} NOT NULL,
             PRIMARY KEY (seq, bucket)
         );
         CREATE TABLE link_search_pieces_next (
             seq     {int} PRIMARY KEY,
             buckets {int} NOT NULL,
             bytes   {int} NOT NULL,
             is_full {int} NOT NULL
         )"
    );
    let is_sharded = tx.write_to(SHARDS).await?;
    for table in TABLES {
        tx.script(&format!("DROP TABLE IF EXISTS {table}{NEXT}")).await?;
    }
    tx.script(&tables).await?;
    tallies::create(tx, NEXT).await?;
    create_index(tx, generation, ("tallied_tag", "link_tallies_next (tag)")).await?;
    if is_sharded {
        for table in &TABLES[..3] {
            tx.distribute(&format!("{table}{NEXT}"), SHARDS).await?;
        }
    }
    for index in PARTIAL_INDEXES {
        create_index(tx, generation, index).await?;
    }
    Ok(())
}

/// An index keeps its name when its table is renamed, so the name carries the generation.
async fn create_index(tx: &mut Tx, generation: u64, (name, on): (&str, &str)) -> Result<()> {
    let name = format!("links_{generation}_by_{name}");
    // Generations start again when an operator drops the checkpoint. A table that was left may still have the name.
    tx.script(&format!("DROP INDEX IF EXISTS {name}")).await?;
    Ok(tx.script(&format!("CREATE INDEX {name} ON {on}")).await?)
}

async fn switch(tx: &mut Tx, generation: u64, epoch: Epoch, mark: Mark) -> Result<()> {
    // The checkpoint first, as the projector does, or the two would deadlock.
    let update = sql("UPDATE links_checkpoint
         SET generation = $1, epoch = $2, position = $3, event_id = $4, searchable_through = 0, last_error = NULL");
    tx.execute(update.bind(generation).bind(epoch).bind(mark.position).bind(mark.event_id)).await?;
    let is_sharded = tx.write_to(SHARDS).await?;
    if is_sharded {
        tx.exclude_readers(SHARDS).await?;
    }
    super::views::before_switch(tx, is_sharded, NEXT).await?;
    // One at a time, since Citus hands the workers the whole text that a change of schema came in.
    for table in TABLES {
        tx.script(&format!("DROP TABLE IF EXISTS {table}")).await?;
        tx.script(&format!("ALTER TABLE {table}{NEXT} RENAME TO {table}")).await?;
    }
    super::views::after_switch(tx, is_sharded).await?;
    layout::record(tx, generation, layout::CURRENT).await
}
