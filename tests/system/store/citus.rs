//! What a commit that spans workers may show, and when.

use futures_util::future::join_all;
use linkstone_event_store::{
    consumer::Consumer,
    shards::{self, EVENTS},
};
use linkstone_sql::{ShardGroup, ShardKey, Tx, sql};
use linkstone_tests::eventually_eq;

use super::*;

const COUNTS: ShardGroup =
    ShardGroup { name: "counts", column: "n", key: ShardKey::Int, locked_by_readers: None };

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Citus"]
async fn on_citus_a_snapshot_spans_the_workers_and_a_commit_in_doubt_is_unavailable() {
    let mut postgres = Postgres::start_citus(None);
    let db = super::connect(&postgres).await.with_timeout(PATIENCE);
    let mut tx = db.begin().await.unwrap();
    tx.create_shard_group(COUNTS, 4).await.unwrap();
    tx.script("CREATE TABLE counts AS SELECT generate_series(1, 0)::bigint AS n, 0::bigint AS count")
        .await
        .unwrap();
    tx.distribute("counts", COUNTS).await.unwrap();
    tx.script("INSERT INTO counts SELECT generate_series(1, 20), 0").await.unwrap();
    tx.commit().await.unwrap();
    let raise = async || {
        let mut tx = db.begin().await.unwrap();
        assert!(tx.write_to(COUNTS).await.unwrap());
        tx.script("UPDATE counts SET count = count + 1").await.unwrap();
        tx
    };
    let total = async |tx: &mut Tx| {
        tx.fetch_one(sql("SELECT sum(count)::bigint FROM counts")).await.unwrap().count(0).unwrap()
    };

    let mut before = db.snapshot_of(COUNTS).await.unwrap();
    raise().await.commit().await.unwrap();
    assert_eq!(total(&mut before).await, 0);
    before.commit().await.unwrap();

    let tx = raise().await;
    assert!(
        lose_worker_inside(&mut postgres, async move { tx.commit().await.is_ok() })
            .await
            .is_some_and(|is_ok| !is_ok)
    );
    assert_eq!(postgres.sql("SELECT min(count), max(count) FROM counts"), "1|2");
    for snapshot in [db.snapshot_of(COUNTS).await, db.brief_snapshot_of(COUNTS).await] {
        assert!(snapshot.is_err());
    }
    postgres.sql("SELECT recover_prepared_transactions()");
    until(async || db.brief_snapshot_of(COUNTS).await.is_ok()).await;
    let mut recovered = db.snapshot_of(COUNTS).await.unwrap();
    assert_eq!(total(&mut recovered).await, 40);

    postgres.sql(
        "SELECT citus_move_shard_placement(shardid, source, target, 'block_writes') FROM (
             SELECT shardid, nodeid AS source, (SELECT max(nodeid) FROM pg_dist_node) AS target
             FROM pg_dist_shard JOIN pg_dist_placement USING (shardid) JOIN pg_dist_node USING (groupid)
             WHERE logicalrelid = 'counts'::regclass AND groupid = 1 LIMIT 1
         ) AS one",
    );
    assert!(recovered.commit().await.unwrap_err().to_string().contains("was moved"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Citus"]
async fn on_citus_no_reader_passes_an_event_that_is_in_doubt_or_lost() {
    let mut stores = Stores { postgres: Some(Postgres::start_citus(None)), ..Stores::sqlite() };
    let (log, db) = (stores.log().await, stores.db().await);
    shards::distribute(&db, Log::Links, 4).await.unwrap();
    let aliases = Vec::from_iter((0..20).map(|n| format!("a{n}")));
    let create_all = || log.append_all(aliases.iter().map(|alias| create(alias)).collect());
    assert_eq!(accepted(&create_all().await.unwrap()), 20);
    let events = all_events(&log).await;

    // The copies commit, and the deletion that would follow them does not.
    let (postgres, mover) = (stores.postgres.as_mut().unwrap(), Mover::new(&db, Log::Links));
    assert_eq!(
        lose_worker_inside(postgres, async move { mover.catch_up(|_, _| {}).await.is_ok() }).await,
        Some(false)
    );
    assert_ne!(postgres.sql("SELECT count(*) FROM sharded_events"), "19");
    assert_eq!(all_events(&log).await, events);
    // Citus's own recovery is off, as it is after a clock has been set back. A mover asks for one, if it may.
    let in_doubt = || postgres.workers()[0].sql("SELECT count(*) FROM pg_prepared_xacts");
    postgres.sql("REVOKE EXECUTE ON FUNCTION recover_prepared_transactions() FROM linkstone");
    until(async || db.recover_commits_in_doubt().await.is_ok()).await;
    assert_eq!(in_doubt(), "1");
    postgres.sql("GRANT EXECUTE ON FUNCTION recover_prepared_transactions() TO linkstone");
    until(async || Mover::new(&db, Log::Links).step().await.is_ok()).await;
    assert_eq!(in_doubt(), "0");
    Mover::new(&db, Log::Links).catch_up(|_, _| {}).await.unwrap();
    assert_eq!(EVENTS.moved_through(&db).await.unwrap(), 19);
    assert_eq!(follow(&log, 20).await, events);
    assert_eq!(accepted(&create_all().await.unwrap()), 0);
    let stranger = Mark { event_id: Uuid::new_v4(), ..events[3].mark() };
    assert!(log.holds(&[events[3].mark()]).await.unwrap() && !log.holds(&[stranger]).await.unwrap());

    // These appends share one or two commits.
    postgres.workers()[0].crash();
    let fresh = Vec::from_iter((0..20).map(|n| format!("b{n}")));
    let is_alive = |alias: &String| postgres.worker_of("sharded_events", &format!("link-/{alias}")) == 1;
    let expected = Vec::from_iter(fresh.iter().map(is_alive));
    let first_alive = key(fresh.iter().find(|alias| is_alive(alias)).unwrap());
    until(async || log.histories(&fresh.iter().map(|alias| key(alias)).collect::<Vec<_>>()).await.is_err())
        .await;
    until(async || log.history(&first_alive).await.is_ok()).await;
    let outcomes = join_all(fresh.iter().map(|alias| log.append(create(alias)))).await;
    assert_eq!(Vec::from_iter(outcomes.iter().map(Result::is_ok)), expected);
    assert!(log.changes(events[3].mark(), 10).await.unwrap().reached_head);
    assert!(log.read(Mark::START, 100).await.is_err());

    postgres.worker_mut(0).restart();
    let disable = "ALTER TABLE sharded_events DISABLE TRIGGER events_are_append_only";
    let statements =
        ["SET citus.enable_unsafe_triggers = on", disable, "DELETE FROM sharded_events WHERE position = 7"];
    linkstone_tests::run(
        postgres.psql().args(statements.into_iter().flat_map(|statement| ["--command", statement])),
    );
    until(async || {
        log.read(Mark::START, 100).await.is_err_and(|error| error.to_string().contains("has lost events"))
    })
    .await;
}

/// Crashes a worker between the two phases of `work`'s next distributed commit, and starts it again. The commit stays in
/// doubt, since nothing recovers it.
async fn lose_worker_inside(
    postgres: &mut Postgres,
    work: impl Future<Output = bool> + Send + 'static,
) -> Option<bool> {
    let set = |postgres: &Postgres, name: &str, value: &str| {
        postgres.sql(&format!("ALTER SYSTEM SET {name} = '{value}'"));
        postgres.sql("SELECT pg_reload_conf()");
        // Commits wait for a standby only once the checkpointer has read the setting, which it does before a checkpoint.
        eventually_eq(|| postgres.sql(&format!("SHOW {name}")), value);
        postgres.sql("CHECKPOINT");
    };
    set(postgres, "citus.recover_2pc_interval", "-1");
    // The coordinator's commit comes between the phases, and now waits for a standby that does not exist.
    set(postgres, "synchronous_standby_names", "absent");
    let work = tokio::spawn(work);
    eventually_eq(|| postgres.workers()[0].sql("SELECT count(*) FROM pg_prepared_xacts"), "1");
    eventually_eq(
        || {
            postgres.sql("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND usename = 'linkstone'")
        },
        "1",
    );
    postgres.worker_mut(0).restart();
    set(postgres, "synchronous_standby_names", "");
    work.await.ok()
}
