//! Commits and snapshots that span shards.
//!
//! A group has a revision on the coordinator, and a copy of it in every shard: the *fence*. A writer raises them all in
//! its transaction. So a shard has all that was committed exactly if its copy equals the coordinator's, and the next
//! writer waits on the fence's row locks for a commit that is in doubt.
//!
//! A writer locks the *gate* while it commits, which lasts until every worker has answered. A reader takes its snapshots
//! of the coordinator and of each worker while it keeps the gate open, so they all lie between the same two commits.

use futures_util::future::BoxFuture;

use super::ShardGroup;
use crate::{Db, Dialect, Error, Result, Row, Tx, postgres, transaction::Epilogue};

/// Each connection to a worker has a snapshot and a prepared transaction of its own.
pub(super) const ONE_CONNECTION_PER_WORKER: &str = "SET LOCAL citus.multi_shard_modify_mode = sequential; SET LOCAL citus.max_adaptive_executor_pool_size = 1;";
const IN_DOUBT: &str = "a worker has yet to finish a commit, which Citus will recover";
const OUT_OF_STEP: &str = "the workers' data is from another moment than the coordinator's; see \"When a worker fails\" in docs/scaling.md";
const MOVED: &str = "a shard was moved to another worker during the read; try again";

impl Tx {
    /// Call it before the first read or write of a group's tables. Returns whether the group is sharded. If so, the
    /// transaction sees all of the group's earlier commits, and its own commit succeeds only once every shard shows it.
    pub fn write_to(&mut self, group: ShardGroup) -> BoxFuture<'_, Result<bool>> {
        Box::pin(async move {
            if self.dialect() == Dialect::Sqlite || self.last_row(&group.select_if_sharded()).await?.is_none()
            {
                return Ok(false);
            }
            let name = group.name;
            let raise = format!("UPDATE {name}_state SET revision = revision + 1 RETURNING revision");
            let revision = found(self.last_row(&format!("{ONE_CONNECTION_PER_WORKER} {raise}")).await?)?
                .count("revision")?;
            let raise = format!("UPDATE {name}_fence SET revision = revision + 1 RETURNING revision");
            for shard in self.fetch(crate::sql(raise)).await? {
                if shard.count("revision")? != revision {
                    return Err(Error::Shards(OUT_OF_STEP));
                }
            }
            self.epilogue = Some(Box::new(Epilogue {
                commit_and_check: format!(
                    "LOCK TABLE {name}_gate; COMMIT; SELECT 1 FROM {name}_fence HAVING min(revision) >= {revision}"
                ),
                failure: IN_DOUBT,
                // Only a shortcut for brief readers, so it waits neither for the disk nor for the next writer.
                then: Some(format!(
                    "SET LOCAL synchronous_commit = off; UPDATE {name}_state SET confirmed = {revision}
                     WHERE ctid IN (SELECT ctid FROM {name}_state WHERE confirmed < {revision} FOR UPDATE SKIP LOCKED)"
                )),
            }));
            Ok(true)
        })
    }

    /// Waits for the snapshots of a sharded group to end, and admits no new one until the commit. For replacing a table.
    pub async fn exclude_readers(&mut self, group: ShardGroup) -> Result<()> {
        self.lock_exclusively(&format!("{}_state", group.name)).await
    }
}

impl Db {
    /// A [`Db::snapshot`] that takes in the group's shards, if it has any. It needs every worker. What it has read counts
    /// only if its commit succeeds.
    pub fn snapshot_of(&self, group: ShardGroup) -> BoxFuture<'_, Result<Tx>> {
        Box::pin(async move {
            if let Some(tx) = self.unsharded_snapshot(group).await? {
                return Ok(tx);
            }
            // A worker takes its snapshot at the first statement, and keeps it when the gate is let go.
            let (mut tx, state) = self.open_gate(group, "REPEATABLE READ").await?;
            check_fence(&mut tx, group, &state, "ROLLBACK TO gate").await?;
            // The snapshot of a worker does not have a shard that arrives there later.
            let placements: &str = state.get("placements")?;
            let commit_and_check =
                format!("COMMIT; SELECT 1 WHERE {} = '{placements}'", select_placements(group));
            tx.epilogue = Some(Box::new(Epilogue { commit_and_check, failure: MOVED, then: None }));
            Ok(tx)
        })
    }

    /// Like [`Db::snapshot_of`], for a few quick statements. It needs only the shards that it reads, and holds up the
    /// group's next commit instead.
    pub fn brief_snapshot_of(&self, group: ShardGroup) -> BoxFuture<'_, Result<Tx>> {
        Box::pin(async move {
            if let Some(tx) = self.unsharded_snapshot(group).await? {
                return Ok(tx);
            }
            let (mut tx, state) = self.open_gate(group, "READ COMMITTED").await?;
            if !state.get::<bool>("is_confirmed")? {
                check_fence(&mut tx, group, &state, "").await?;
            }
            Ok(tx)
        })
    }

    /// Has Citus finish the commits that are in doubt now. It does nothing unless the role has been granted that.
    pub async fn recover_commits_in_doubt(&self) -> Result<()> {
        let is_granted =
            "SELECT 1 WHERE has_function_privilege('recover_prepared_transactions()', 'EXECUTE')";
        if self.fetch_optional(crate::sql(is_granted)).await?.is_some() {
            self.execute(crate::sql("SELECT recover_prepared_transactions()")).await?;
        }
        Ok(())
    }

    async fn unsharded_snapshot(&self, group: ShardGroup) -> Result<Option<Tx>> {
        if self.is_sharded(group) {
            return Ok(None);
        }
        let mut tx = self.snapshot().await?;
        if tx.dialect() == Dialect::Postgres {
            let lock =
                group.locked_by_readers.map(|tables| format!("LOCK TABLE {tables} IN ACCESS SHARE MODE;"));
            let select = format!("{} {}", lock.unwrap_or_default(), group.select_if_sharded());
            match tx.last_row(&select).await {
                Ok(None) => {}
                Ok(Some(_)) => {
                    return tx.commit().await.map(|()| self.note_sharded(group.name)).map(|()| None);
                }
                // Citus passes the lock on to every worker, and one may be dead.
                Err(error) => {
                    drop(tx);
                    return if self.check_sharded(group).await? { Ok(None) } else { Err(error) };
                }
            }
        }
        Ok(Some(tx))
    }

    async fn open_gate(&self, group: ShardGroup, isolation: &str) -> Result<(Tx, Row)> {
        let name = group.name;
        // A standby may read other copies of the shards than those that were confirmed.
        let begin = format!(
            "{} {ONE_CONNECTION_PER_WORKER} LOCK TABLE {name}_state IN ACCESS SHARE MODE;
             SAVEPOINT gate; SET LOCAL idle_in_transaction_session_timeout = {}; LOCK TABLE {name}_gate IN ACCESS SHARE MODE;
             SELECT revision, confirmed = revision AND NOT pg_is_in_recovery() AS is_confirmed, {} AS placements
             FROM {name}_state",
            self.begin_statement(&format!("ISOLATION LEVEL {isolation} READ ONLY")),
            postgres::TIMEOUT.as_millis() / 2,
            select_placements(group)
        );
        let (tx, state) = Tx::start(self.connection(false).await?, &begin).await?;
        Ok((tx, found(state)?))
    }
}

async fn check_fence(tx: &mut Tx, group: ShardGroup, state: &Row, then: &str) -> Result<()> {
    let select =
        format!("SELECT min(revision) AS lowest, max(revision) AS highest FROM {}_fence; {then}", group.name);
    let (fence, revision) = (found(tx.last_row(&select).await?)?, state.count("revision")?);
    match (fence.count("lowest")?, fence.count("highest")?) {
        shards if shards == (revision, revision) => Ok(()),
        (lowest, highest) if lowest + 1 == revision && highest <= revision => Err(Error::Shards(IN_DOUBT)),
        _ => Err(Error::Shards(OUT_OF_STEP)),
    }
}

/// A text that changes when one of the group's shards moves.
fn select_placements(group: ShardGroup) -> String {
    format!(
        "(SELECT string_agg(placementid || ' ' || groupid, ' ' ORDER BY placementid)
          FROM pg_dist_shard JOIN pg_dist_placement USING (shardid) WHERE logicalrelid = '{}_fence'::regclass)",
        group.name
    )
}

fn found(row: Option<Row>) -> Result<Row> {
    row.ok_or(sqlx::Error::RowNotFound.into())
}
