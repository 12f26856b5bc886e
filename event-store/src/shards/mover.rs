//! Moves the logs' rows from the coordinator to the workers.

use std::time::{Duration, Instant};

use linkstone_sql::{Db, Tx, sql};

use super::{CLICK_BATCHES, EVENTS, IDEMPOTENCY_RECORDS, LINK_IDS, Log, StagedTable, moved_marks};
use crate::{
    Error, Result,
    consumer::{Consumer, Next},
};

/// A log's rows stay for one round, so that a reader who keeps up finds them on the coordinator.
const ROUND_PAUSE: Duration = Duration::from_millis(500);
/// Citus times its own recovery by the wall clock, so it rests for as long as that clock has been set back.
const RECOVER_EVERY: Duration = Duration::from_secs(10);
const MOVE_ROWS: u64 = 8192;
const MOVE_CLICK_BATCHES: u64 = 256;
const MOVE_TIMEOUT: Duration = Duration::from_secs(30);
/// PostgreSQL's own vacuum comes by once a minute, in which an import leaves a gigabyte of deleted rows. So the mover has
/// a table vacuumed once it has this many, and a quarter of its live rows.
const VACUUM_FROM_ROWS: u64 = 50_000;

/// Any number may run, and they take turns. In a store that is not distributed it does nothing.
pub struct Mover {
    log: Log,
    /// Two connections of its own, since a move has two transactions and may wait long for a worker.
    removing: Db,
    copying: Db,
    /// Where the log ended in the round before.
    due: u64,
    recover_at: Instant,
}

impl Consumer for Mover {
    const NAME: &'static str = "the move to the shards";
    type Error = Error;

    async fn step(&mut self) -> Result<Next> {
        // The log's readers in this process notice when it is distributed.
        if self.removing.is_sharded(self.log.group()) {
            if Instant::now() >= self.recover_at {
                self.recover_at = Instant::now() + RECOVER_EVERY;
                self.removing.recover_commits_in_doubt().await?;
            }
            let head = self.head().await?;
            let due = std::mem::replace(&mut self.due, head);
            if Box::pin(self.move_some(due)).await? {
                return Ok(Next::Continue);
            }
        }
        Ok(Next::Pause(ROUND_PAUSE))
    }
}

impl Mover {
    pub fn new(db: &Db, log: Log) -> Self {
        let connection = || db.dedicated().with_timeout(MOVE_TIMEOUT);
        Self { log, removing: connection(), copying: connection(), due: 0, recover_at: Instant::now() }
    }

    /// Moves all that the log has now. `progress` is told how much of how much is done.
    pub async fn catch_up(&self, mut progress: impl FnMut(u64, u64)) -> Result<()> {
        if !self.removing.check_sharded(self.log.group()).await? {
            return Ok(());
        }
        let head = self.head().await?;
        let total = self.waiting(head).await?;
        while Box::pin(self.move_some(head)).await? {
            progress(total.saturating_sub(self.waiting(head).await?), total);
        }
        Ok(())
    }

    async fn head(&self) -> Result<u64> {
        let select = sql(format!("SELECT max(position) FROM {}", self.log.tables()[0].recent));
        Ok(self.removing.fetch_one(select).await?.count(0)?)
    }

    async fn waiting(&self, head: u64) -> Result<u64> {
        Ok(match self.log {
            Log::Links => head.saturating_sub(EVENTS.moved_through(&self.removing).await?),
            Log::Clicks => {
                let count = sql("SELECT count(*) FROM recent_click_batches WHERE position <= $1");
                self.removing.fetch_one(count.bind(head)).await?.count(0)?
            }
        })
    }

    /// One move of each table, no further than `due` in the log. Says whether more is waiting.
    async fn move_some(&self, due: u64) -> Result<bool> {
        let more = match self.log {
            Log::Links => {
                self.move_events(due).await?
                    | self.move_any(LINK_IDS).await?
                    | self.move_any(IDEMPOTENCY_RECORDS).await?
            }
            Log::Clicks => self.move_clicks(due).await?,
        };
        let bloated = sql(format!(
            "SELECT name FROM unnest($1) AS name WHERE pg_stat_get_dead_tuples(to_regclass(name))
                 > {VACUUM_FROM_ROWS} + pg_stat_get_live_tuples(to_regclass(name)) / 4"
        ));
        for table in
            self.removing.fetch(bloated.bind_list(self.log.tables().iter().map(|table| table.recent))).await?
        {
            self.removing.vacuum(table.get("name")?).await?;
        }
        Ok(more)
    }

    async fn move_events(&self, due: u64) -> Result<bool> {
        let mut tx = self.begin().await?;
        let after = tx.fetch_one(EVENTS.select_moved_through()).await?.count("through")?;
        let head = tx.fetch_one(sql("SELECT max(position) FROM recent_events")).await?.count(0)?;
        let due = due.min(head.saturating_sub(1));
        let through = due.min(after + MOVE_ROWS);
        if through <= after {
            return Ok(tx.commit().await.map(|()| false)?);
        }
        if !moved_marks::record(&mut tx, after, through).await? {
            return Err(Error::unavailable(format!(
                "the log lacks events between positions {after} and {through}"
            )));
        }
        let rows = format!("position > {after} AND position <= {through} AND affects_redirects = 0");
        self.finish(tx, EVENTS, &rows, &through.to_string()).await?;
        Ok(through < due)
    }

    async fn move_any(&self, table: StagedTable) -> Result<bool> {
        let rows = format!("ctid = ANY(ARRAY(SELECT ctid FROM {} LIMIT {MOVE_ROWS}))", table.recent);
        let head = "(SELECT coalesce(max(position), 0) FROM recent_events)";
        Ok(self.finish(self.begin().await?, table, &rows, head).await? == MOVE_ROWS)
    }

    async fn move_clicks(&self, due: u64) -> Result<bool> {
        let mut tx = self.begin().await?;
        let last = sql("SELECT max(position) FROM (
                SELECT position FROM recent_click_batches
                WHERE position <= $1 AND position < (SELECT max(position) FROM recent_click_batches)
                ORDER BY position LIMIT $2
            ) AS oldest");
        let through = tx.fetch_one(last.bind(due).bind(MOVE_CLICK_BATCHES)).await?.count(0)?;
        let rows = format!("position <= {through}");
        Ok(self.finish(tx, CLICK_BATCHES, &rows, &through.to_string()).await? == MOVE_CLICK_BATCHES)
    }

    async fn begin(&self) -> Result<Tx> {
        Ok(self.removing.begin_locked(self.log.group().name).await?)
    }

    /// Moves the rows that meet a condition, and returns their number.
    ///
    /// `removal` deletes them first, which keeps them from changing, and commits last. Until then everybody else still sees
    /// them, the copying transaction too. Whatever fails in between leaves them where they were.
    async fn finish(
        &self,
        mut removal: Tx,
        table: StagedTable,
        condition: &str,
        through: &str,
    ) -> Result<u64> {
        let StagedTable { group, recent, sharded, on_conflict } = table;
        removal.script("SET LOCAL linkstone.moving = on").await?;
        let delete = sql(format!(
            "WITH gone AS (DELETE FROM {recent} WHERE {condition} RETURNING ctid)
             SELECT count(*) AS count, CAST(array_agg(ctid) AS TEXT) AS places FROM gone"
        ));
        let gone = removal.fetch_one(delete.unprepared()).await?;
        let places: Option<&str> = gone.get("places")?;
        if places.is_some() || table == EVENTS {
            let record =
                sql(format!("UPDATE shard_moves SET through = greatest(through, {through}) WHERE name = $1"));
            removal.execute(record.bind(group.name).unprepared()).await?;
        }
        if let Some(places) = places {
            let insert =
                format!("INSERT INTO {sharded} SELECT * FROM {recent} WHERE ctid = ANY('{places}'::tid[])");
            // For a conflict clause Citus opens a connection to every shard, so only a second attempt has one. Its error
            // does not say whether a duplicate was the cause.
            let mut copy = self.begin_copy(table).await?;
            if copy.script(&insert).await.is_err() {
                drop(copy);
                copy = self.begin_copy(table).await?;
                copy.script(&format!("{insert} ON CONFLICT {on_conflict}")).await?;
            }
            copy.commit().await?;
        }
        removal.commit().await?;
        Ok(gone.count("count")?)
    }

    async fn begin_copy(&self, table: StagedTable) -> Result<Tx> {
        let mut tx = self.copying.begin().await?;
        tx.write_to(table.group).await?;
        Ok(tx)
    }
}
