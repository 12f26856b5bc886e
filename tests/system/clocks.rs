//! No wrong clock makes the log and the nodes disagree, and nothing that cannot be undone follows a jump.

use chrono::{TimeDelta, Utc};
use linkstone_tests::{
    Client, Deployment, FakeClock, Fault, Link, Postgres, Proxy, eventually, eventually_eq, from_now,
};
use serde_json::{Value, json};

use crate::fleet::redirect_node;

const YEAR: TimeDelta = TimeDelta::days(365);

fn state(api: &Client, link: &Link) -> Value {
    api.get(&link.route("")).json()["state"].clone()
}

fn event_types(api: &Client, link: &Link) -> Vec<Value> {
    let history = api.get(&link.route("/history")).json();
    history["events"].as_array().unwrap().iter().map(|event| event["type"].clone()).collect()
}

/// The sweeper goes through the links in order of expiry, so once it has recorded this one it has had its chance at all.
fn await_sweeper(api: &Client, soon: &Link) {
    eventually_eq(|| event_types(api, soon), ["created", "expired"]);
}

#[test]
#[ignore = "needs PostgreSQL and a C compiler"]
fn a_jump_of_the_primarys_clock_ends_no_link_and_voids_no_disable() {
    let clock = FakeClock::new();
    let deployment = Deployment::on(Some(Postgres::start_with_clock(&clock)), None);
    let server = deployment.serve(&[]);
    let api = &server.admin;
    let [kept, stopped_in_it, stopped_after] =
        ["kept", "in-it", "after"].map(|alias| api.link_with(alias, json!({"expires_at": from_now(7200)})));
    let soon = api.link_with("soon", json!({"expires_at": from_now(6)}));
    server.visitor.visit("after").expect_redirect(&stopped_after);

    clock.set_offset(YEAR);
    eventually_eq(|| state(api, &kept), "expired");
    api.patch(&kept.route(""), json!({"title": "Dated a year ahead"})).expect(200);
    api.enforce(&stopped_in_it, "disable");
    await_sweeper(api, &soon);
    server.visitor.visit("kept").expect_redirect(&kept);

    clock.set_offset(TimeDelta::zero());
    eventually_eq(|| state(api, &kept), "active");
    assert_eq!(event_types(api, &kept), ["created", "title_changed"]);
    assert_eq!(api.enforce(&stopped_after, "disable")["state"], "disabled");
    server.visitor.visit("kept").expect_redirect(&kept);
    for alias in ["in-it", "after", "soon"] {
        server.visitor.visit(alias).expect(404);
    }
}

#[test]
#[ignore = "needs a C compiler"]
fn a_server_that_starts_a_year_ahead_ends_no_link_and_forgets_no_key() {
    let (deployment, clock) = (Deployment::embedded(), FakeClock::new());
    let mut server = deployment.linkstone(&["serve"]).with_clock(&clock).start();
    let body = json!({"destination": "https://example.com/", "expires_at": from_now(7200)});
    let link = Link::from_json(server.admin.create_under_key("order-1", body.clone()).expect(201).json());
    let soon = server.admin.link_with("soon", json!({"expires_at": from_now(4)}));
    eventually("the time is stored", || {
        !deployment.sql("links.db", "SELECT value FROM settings WHERE name = 'settled_time'").is_empty()
    });

    server.terminate();
    clock.set_offset(YEAR);
    server.restart();
    await_sweeper(&server.admin, &soon);
    clock.set_offset(TimeDelta::zero());

    eventually_eq(|| server.visitor.visit(&link.alias).status, 302);
    assert_eq!(server.admin.create_under_key("order-1", body).expect(200).json(), link.json);
}

#[test]
#[ignore = "needs PostgreSQL and a C compiler"]
fn a_recorded_expiry_reaches_a_node_whose_clock_has_not_come_so_far() {
    let clock = FakeClock::new();
    let deployment = Deployment::on(Some(Postgres::start_with_clock(&clock)), None);
    let server = deployment.serve(&[]);
    let link = server.admin.link_with("sale", json!({"expires_at": from_now(7200)}));
    server.visitor.visit("sale").expect_redirect(&link);

    // A process that knows no earlier time has to believe the clock.
    clock.set_offset(TimeDelta::hours(3));
    deployment.postgres().sql("DELETE FROM settings WHERE name = 'settled_time'");
    let believer = deployment.serve(&["--roles", "command"]);
    await_sweeper(&server.admin, &link);
    believer.terminate();
    clock.set_offset(TimeDelta::zero());

    server.admin.enforce(&link, "disable");
    server.visitor.visit("sale").expect(404);
}

#[test]
#[ignore = "needs PostgreSQL and a C compiler"]
fn a_cut_off_node_is_waited_for_whatever_the_primarys_clock_does() {
    let clock = FakeClock::new();
    let deployment = Deployment::on(Some(Postgres::start_with_clock(&clock)), None);
    let api = deployment.serve(&["--roles", "command"]);
    let link = api.admin.link("promo");
    let witness = api.admin.link_with("witness", json!({"expires_at": from_now(7200)}));
    let path = Proxy::to(deployment.postgres().address());
    let node = redirect_node(&deployment, &["--database-url", &Postgres::url_at(path.address())]);
    node.visitor.visit("promo").expect_redirect(&link);
    path.inject(Fault::BlackHole);

    for (offset, seen_as) in
        [(YEAR, "expired"), (-YEAR, "active"), (YEAR, "expired"), (TimeDelta::zero(), "active")]
    {
        clock.set_offset(offset);
        eventually_eq(|| state(&api.admin, &witness), seen_as);
        api.admin.command(&link, "disable").expect(202);
        deployment.serve(&["--roles", "command"]).admin.command(&link, "disable").expect(202);
    }
    node.visitor.visit("promo").expect_redirect(&link);
}

#[test]
#[ignore = "needs PostgreSQL and a C compiler"]
fn a_node_with_a_wrong_clock_goes_by_the_primarys() {
    let deployment = Deployment::on(Some(Postgres::start()), None);
    let api = deployment.serve(&["--roles", "command,projector,analytics"]);
    for (alias, offset) in [("fast", YEAR), ("slow", -YEAR)] {
        let clock = FakeClock::new();
        clock.set_offset(offset);
        let node = deployment.linkstone(&["serve", "--roles", "redirect"]).with_clock(&clock).start();
        let link = api.admin.link_with(alias, json!({"expires_at": from_now(7200)}));
        node.visitor.visit(alias).expect_redirect(&link);
        eventually_eq(|| api.admin.get(&link.route("/analytics")).json()["total"].clone(), 1);
        node.terminate();
    }
    let latest: i64 =
        deployment.postgres().sql("SELECT max(latest_click_at) FROM click_batches").parse().unwrap();
    assert!(latest <= Utc::now().timestamp_millis());
}

#[test]
fn an_unreadable_event_keeps_no_other_link_from_being_swept() {
    let deployment = Deployment::embedded();
    let mut server = deployment.serve(&[]);
    let spoiled = server.admin.link_with("spoiled", json!({"expires_at": from_now(5)}));
    let body = json!({"alias": "sound", "destination": "https://example.com/", "expires_at": from_now(6)});
    let sound = Link::from_json(server.admin.create_under_key("old", body).expect(201).json());
    eventually_eq(|| server.admin.list("").len(), 2);
    server.terminate();
    deployment.sql(
        "links.db",
        "INSERT INTO events SELECT (SELECT max(position) + 1 FROM events), randomblob(16), stream, 2, 'unheard_of', 1,
                                   at, actor, NULL, '{}', 1 FROM events WHERE stream = 'link-/spoiled';
         UPDATE idempotency_records SET created_at = 0",
    );

    server.restart();
    await_sweeper(&server.admin, &sound);
    assert_eq!(deployment.sql("links.db", "SELECT count(*) FROM idempotency_records"), "0");
    server.admin.get(&spoiled.route("")).expect(503);
}
