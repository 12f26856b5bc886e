//! The faults that other tests rely on really happen: were they to do nothing, those tests would pass and prove nothing.

use linkstone_tests::{Postgres, Redis};

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_survives_a_crash_and_forgets_in_a_rollback() {
    let mut postgres = Postgres::start();
    postgres.sql("CREATE TABLE numbers AS SELECT 1");
    let snapshot = postgres.snapshot();
    postgres.sql("INSERT INTO numbers VALUES (2)");
    postgres.restart();
    assert_eq!(postgres.sql("TABLE numbers"), "1\n2");
    postgres.roll_back_to(&snapshot);
    assert_eq!(postgres.sql("TABLE numbers"), "1");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_paused_replica_answers_from_the_past() {
    let primary = Postgres::start();
    let replica = primary.replica();
    primary.sql("CREATE TABLE numbers AS SELECT 1");
    replica.catch_up_with(&primary);
    replica.pause_replay();
    primary.sql("INSERT INTO numbers VALUES (2)");
    assert_eq!(replica.sql("TABLE numbers"), "1");
    replica.resume_replay();
    replica.catch_up_with(&primary);
    assert_eq!(replica.sql("TABLE numbers"), "1\n2");
}

#[test]
#[ignore = "needs Redis"]
fn redis_restarts_from_its_snapshot() {
    let mut redis = Redis::start();
    redis.command(&["SET", "key", "old"]);
    redis.snapshot();
    redis.command(&["SET", "key", "new"]);
    redis.restart();
    assert_eq!(redis.command(&["GET", "key"]), "old");
}
