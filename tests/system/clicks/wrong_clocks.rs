//! Counting while the clock of a process, or of the store, is wrong.

use chrono::{TimeDelta, Utc};
use linkstone_tests::{Deployment, FakeClock, Link, Postgres, Server, eventually, eventually_eq, time_of};

const YEAR: TimeDelta = TimeDelta::days(365);

/// Each click is counted before the next is made, so each has a batch of its own, and a new leader has
/// had its turn at upkeep by the second.
fn count_two_more(server: &Server, link: &Link) {
    let clicks = || server.admin.get(&link.route("")).expect(200).json()["clicks"].as_u64().unwrap();
    for _ in 0..2 {
        let before = clicks();
        server.visitor.visit(&link.alias).expect_redirect(link);
        eventually_eq(clicks, before + 1);
    }
}

#[track_caller]
fn assert_nothing_is_pruned(deployment: &Deployment, clicks: u64) {
    assert_eq!(deployment.sql("clicks.db", "SELECT sum(clicks) FROM click_batches"), clicks.to_string());
    assert_eq!(deployment.sql("analytics.db", "SELECT count(*) FROM click_days"), "0");
    let horizon_ms: i64 =
        deployment.sql("analytics.db", "SELECT horizon FROM click_checkpoint").parse().unwrap();
    assert!(horizon_ms < Utc::now().timestamp_millis());
}

#[track_caller]
fn assert_freshness_is_true(server: &Server, link: &Link) {
    let asked = Utc::now();
    eventually("fresh_as_of is the present", || {
        let fresh_as_of = time_of(&server.admin.get(&link.route("/analytics")).json()["fresh_as_of"]);
        (asked..Utc::now()).contains(&fresh_as_of)
    });
}

#[test]
#[ignore = "needs PostgreSQL and a C compiler"]
fn a_projector_that_is_a_year_off_prunes_nothing_and_is_replaced_when_it_dies() {
    for offset in [YEAR, -YEAR] {
        let (deployment, clock) = (Deployment::on(Some(Postgres::start()), None), FakeClock::new());
        let api = deployment.serve(&["--roles", "command,projector,redirect"]);
        let link = api.admin.link("promo");
        clock.set_offset(offset);
        let wrong = deployment.linkstone(&["serve", "--roles", "analytics"]).with_clock(&clock).start();
        count_two_more(&api, &link);
        assert_freshness_is_true(&api, &link);

        wrong.kill();
        let _right = deployment.serve(&["--roles", "analytics"]);
        count_two_more(&api, &link);
        assert_nothing_is_pruned(&deployment, 4);
    }
}

#[test]
#[ignore = "needs PostgreSQL and a C compiler"]
fn counting_goes_on_through_jumps_of_the_primarys_clock() {
    let clock = FakeClock::new();
    let deployment = Deployment::on(Some(Postgres::start_with_clock(&clock)), None);
    let api = deployment.serve(&["--roles", "command,projector,redirect"]);
    let link = api.admin.link("promo");
    let start = || deployment.serve(&["--roles", "analytics"]);
    let mut analytics = start();
    count_two_more(&api, &link);
    for offset in [YEAR, TimeDelta::zero()] {
        analytics.kill();
        clock.set_offset(offset);
        analytics = start();
        count_two_more(&api, &link);
    }
    assert_nothing_is_pruned(&deployment, 6);
    clock.set_offset(-YEAR);
    count_two_more(&api, &link);
    clock.set_offset(TimeDelta::zero());
    assert_freshness_is_true(&api, &link);
}

#[test]
#[ignore = "needs a C compiler"]
fn an_embedded_server_that_restarts_on_a_fast_clock_prunes_nothing() {
    let (deployment, clock) = (Deployment::embedded(), FakeClock::new());
    let start = || deployment.linkstone(&["serve"]).with_clock(&clock).start();
    let mut server = start();
    let link = server.admin.link("promo");
    count_two_more(&server, &link);
    for offset in [YEAR, YEAR, TimeDelta::zero()] {
        server.kill();
        clock.set_offset(offset);
        deployment.sql("analytics.db", "UPDATE click_checkpoint SET leader_until = 0");
        server = start();
        count_two_more(&server, &link);
    }
    assert_nothing_is_pruned(&deployment, 8);
    assert_freshness_is_true(&server, &link);
}
