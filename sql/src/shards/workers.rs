//! Lookups by shard key that go around dead workers.
//!
//! One dead or silent worker fails a whole statement. So a lookup that fails or is slow has the workers probed, and is
//! repeated without the keys of those that do not answer. Later lookups leave them out at once, until they answer again.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::atomic::Ordering::SeqCst,
    time::Duration,
};

use futures_util::future::{BoxFuture, join_all};
use tokio::time::{sleep, timeout};

use super::ShardGroup;
use crate::{Db, Error, Query, Result, Row, Value, db::Pools, postgres::Cluster, sql};

const SUSPECT_AFTER: Duration = Duration::from_millis(500);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
const PROBE_PAUSE: Duration = Duration::from_millis(250);
/// How long a lookup that has failed waits to hear whether a worker is the cause.
const VERDICT_TIMEOUT: Duration = Duration::from_secs(3);
const ATTEMPTS: usize = 3;

#[derive(Default)]
pub struct ShardRows {
    pub rows: Vec<Row>,
    /// The keys that nothing is known about.
    pub unreachable: Vec<Value>,
}

impl Db {
    /// Runs `select` with those of the keys whose shards can be reached. Fails only if no dead worker explains it.
    pub fn fetch_from_shards<'a>(
        &'a self,
        group: ShardGroup,
        keys: Vec<Value>,
        select: &'a (dyn Fn(Vec<Value>) -> Query + Sync),
    ) -> BoxFuture<'a, Result<ShardRows>> {
        Box::pin(async move {
            let Pools::Postgres(pool) = &*self.pools else { return Ok(ShardRows::default()) };
            let cluster = pool.cluster();
            for _ in 0..ATTEMPTS {
                let mut verdicts = cluster.dead_workers.subscribe();
                let dead = verdicts.borrow_and_update().clone();
                let (reachable, unreachable) = self.partition(group, keys.clone(), &dead).await?;
                if reachable.is_empty() {
                    return Ok(ShardRows { rows: Vec::new(), unreachable });
                }
                let another_is_dead = async {
                    sleep(SUSPECT_AFTER).await;
                    self.probe_workers(cluster);
                    verdicts.wait_for(|now| !now.is_subset(&dead)).await.ok();
                };
                let error = tokio::select! {
                    rows = self.fetch(select(reachable)) => match rows {
                        Ok(rows) => return Ok(ShardRows { rows, unreachable }),
                        Err(error) => error,
                    },
                    () = another_is_dead => continue,
                };
                self.probe_workers(cluster);
                if verdicts.borrow_and_update().is_subset(&dead) {
                    timeout(VERDICT_TIMEOUT, verdicts.changed()).await.ok();
                }
                if verdicts.borrow().is_subset(&dead) {
                    return Err(error);
                }
            }
            Err(Error::DEAD_WORKER)
        })
    }

    /// The keys whose shards are on other workers than these, and the rest.
    async fn partition(
        &self,
        group: ShardGroup,
        keys: Vec<Value>,
        dead: &BTreeSet<i64>,
    ) -> Result<(Vec<Value>, Vec<Value>)> {
        if dead.is_empty() || keys.is_empty() {
            return Ok((keys, Vec::new()));
        }
        let select = sql(format!(
            "SELECT n FROM unnest($1) WITH ORDINALITY AS given(key, n)
             JOIN pg_dist_placement ON shardid = get_shard_id_for_distribution_column('{}_fence', key)
             WHERE groupid IN ($2)",
            group.name
        ));
        let rows = self.fetch(select.bind_list(keys.clone()).bind_list(dead.iter().copied())).await?;
        let lost = rows.iter().map(|row| row.count("n")).collect::<Result<BTreeSet<_>>>()?;
        let mut parts = (Vec::new(), Vec::new());
        for (n, key) in (1..).zip(keys) {
            if lost.contains(&n) { parts.1.push(key) } else { parts.0.push(key) }
        }
        Ok(parts)
    }

    /// Has the workers probed until all answer. In a task, since the lookup that asks may be given up before that.
    fn probe_workers(&self, cluster: &Cluster) {
        cluster.wants_probe.store(true, SeqCst);
        let Ok(turn) = cluster.probing.clone().try_lock_owned() else { return };
        let db = self.dedicated();
        tokio::spawn(async move {
            let Pools::Postgres(pool) = &*db.pools else { return };
            let (cluster, mut connections) = (pool.cluster(), BTreeMap::new());
            while cluster.wants_probe.swap(false, SeqCst) || !cluster.dead_workers.borrow().is_empty() {
                // Without the coordinator there is no verdict, and lookups fail for that reason.
                cluster
                    .dead_workers
                    .send_replace(db.find_dead_workers(&mut connections).await.unwrap_or_default());
                sleep(PROBE_PAUSE).await;
            }
            drop(turn);
        });
    }

    /// `connections` has one for each worker, which lasts from round to round.
    async fn find_dead_workers(&self, connections: &mut BTreeMap<i64, Db>) -> Result<BTreeSet<i64>> {
        const WORKERS: &str = "FROM pg_dist_node WHERE isactive AND noderole = 'primary'";
        let workers = self.fetch(sql(format!("SELECT groupid::bigint {WORKERS} AND groupid > 0"))).await?;
        let workers = workers.iter().map(|row| row.get("groupid")).collect::<Result<Vec<i64>>>()?;
        for &worker in &workers {
            connections.entry(worker).or_insert_with(|| self.dedicated());
        }
        let connections = &*connections;
        let probe = async |worker: i64| {
            let db = &connections[&worker];
            db.fetch(sql("SELECT 1")).await?;
            let check = sql(format!(
                "SELECT 1 {WORKERS} AND groupid = $1
                 AND CASE WHEN groupid = $1 THEN citus_check_connection_to_node(nodename, nodeport) END"
            ));
            let answer = db.with_timeout(PROBE_TIMEOUT).fetch_optional(check.bind(worker)).await;
            Ok((!matches!(answer, Ok(Some(_)))).then_some(worker))
        };
        let answers = join_all(workers.iter().copied().map(probe)).await;
        let dead = answers.into_iter().filter_map(Result::transpose).collect::<Result<BTreeSet<_>>>()?;
        // If none answers in time, the likelier cause is load, and there is no other shard to spare anyway.
        Ok(if dead.len() < workers.len() { dead } else { BTreeSet::new() })
    }
}
