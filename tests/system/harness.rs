//! The faults that other tests rely on really happen: were they to do nothing, those tests would pass and prove nothing.

use chrono::{TimeDelta, Utc};
use linkstone_tests::{
    Deployment, FakeClock, Postgres, Proxy, Redis, at_once, eventually_eq, program, run, time_of,
};
use serde_json::json;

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

#[test]
#[ignore = "needs a C compiler"]
fn a_fake_clock_jumps_under_a_running_linkstone() {
    let (deployment, clock) = (Deployment::embedded(), FakeClock::new());
    let server = deployment.linkstone(&["serve"]).with_clock(&clock).start();
    for days in [0, -365, 365] {
        clock.set_offset(TimeDelta::days(days));
        let body = json!({"destination": "https://example.com/"});
        let link = server.admin.post("/v1/links", body).expect(201).json();
        let error = time_of(&link["created_at"]) - Utc::now() - TimeDelta::days(days);
        assert_eq!(error.num_hours(), 0, "{link}");
    }
}

#[test]
#[ignore = "needs PostgreSQL and a C compiler"]
fn a_fake_clock_jumps_under_a_running_postgres() {
    let clock = FakeClock::new();
    let postgres = Postgres::start_with_clock(&clock);
    for days in [0, 365, -365] {
        clock.set_offset(TimeDelta::days(days));
        let shown: i64 = postgres.sql("SELECT extract(epoch FROM now())::bigint").parse().unwrap();
        assert_eq!((shown - Utc::now().timestamp() - days * 86_400) / 3600, 0);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn commits_wait_for_a_synchronous_standby_that_can_take_over() {
    let primary = Postgres::start();
    let standby = parking_lot::Mutex::new(primary.synchronous_standby());
    let proxy = Proxy::to(primary.address());
    let through_proxy =
        |sql| run(program("psql").args(["-XAtq", "-c", sql, &Postgres::url_at(proxy.address())]));
    standby.lock().crash();
    at_once(2, |n| {
        if n == 0 {
            through_proxy("CREATE TABLE numbers AS SELECT 1");
        } else {
            eventually_eq(
                || primary.sql("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"),
                "1",
            );
            standby.lock().restart();
        }
    });
    primary.crash();
    standby.lock().promote();
    proxy.retarget(standby.lock().address());
    assert_eq!(through_proxy("INSERT INTO numbers VALUES (2); TABLE numbers"), "1\n2");
}
