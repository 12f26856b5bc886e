//! One run of an embedded server is recorded, and new servers start on what power cuts would have left of it.

use std::{collections::BTreeMap, env, fs};

use chrono::Utc;
use linkstone_tests::{
    Deployment, Link, Response, Server, eventually, eventually_some, metric_in,
    power_loss::{Recorder, write_files},
    time_of,
};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

/// The visits to `visited` in the whole run.
const VISITS: u64 = 4;

/// What an answer has promised.
#[derive(Debug)]
enum Promise {
    Created {
        key: &'static str,
        request: Value,
        link: Link,
    },
    /// The link as it is from then on.
    Stopped(Link),
    UsedUp(Link),
    /// At least so many are counted, or in the spool.
    Clicks(Link, u64),
}

#[test]
#[ignore = "needs strace"]
fn a_power_cut_loses_nothing_acknowledged() {
    let deployment = Deployment::embedded();
    let recorder = Recorder::new(deployment.data_dir());
    let server = recorder.start(deployment.linkstone(&["serve"]));
    let promises = work(&deployment, &server);
    let recording = recorder.stop(&server);
    let promises =
        Vec::from_iter(promises.iter().map(|(answer, promise)| (recording.moment_of(answer), promise)));

    // As each answer leaves, all that is not synced is lost. At other moments, a part of it is.
    let mut cuts = BTreeMap::from_iter(promises.iter().map(|(moment, _)| (*moment, 0.0)));
    let mut random = StdRng::seed_from_u64(1);
    for _ in 0..env::var("LINKSTONE_TEST_POWER_CUTS").map_or(6, |count| count.parse().unwrap()) {
        let share_kept = [0.0, 0.5, 0.9, 0.99][random.random_range(..4_usize)];
        cuts.entry(random.random_range(..recording.end)).or_insert(share_kept);
    }
    for (cut, share_kept) in cuts {
        println!(
            "the power fails at line {cut} of {}, and {share_kept} of what is not synced is kept",
            recording.end
        );
        let deployment = Deployment::embedded();
        write_files(&deployment.data_dir(), &recording.files_at(cut, || random.random_bool(share_kept)));
        let server = deployment.serve(&[]);
        promises.iter().filter(|(moment, _)| *moment <= cut).for_each(|(_, promise)| promise.check(&server));
        server.admin.link("afterwards");
        deployment.linkstone(&["projection", "verify"]).run();
    }
}

/// A stopping server gives its lease back and closes its producer in different files, and never syncs the spool's lock.
#[test]
fn analytics_waits_for_no_run_that_has_left_only_its_producer() {
    let deployment = Deployment::embedded();
    let mut server = deployment.serve(&[]);
    let link = server.admin.link("promo");
    server.visitor.visit("promo").expect_redirect(&link);
    let promise = Promise::Clicks(link, 1);
    promise.check(&server);
    server.kill();
    deployment.sql("links.db", "DELETE FROM leases");
    fs::remove_dir_all(deployment.data_dir().join("spool")).unwrap();

    server.restart();
    promise.check(&server);
}

fn work(deployment: &Deployment, server: &Server) -> Vec<(Response, Promise)> {
    let (admin, mut promises) = (&server.admin, Vec::new());
    let mut create = |key: &'static str, mut request: Value| {
        request["destination"] = json!(format!("https://example.com/{key}"));
        let answer = admin.create_under_key(key, request.clone()).expect(201);
        let link = Link::from_json(answer.json());
        promises.push((answer, Promise::Created { key, request, link: link.clone() }));
        link
    };
    let (visited, disabled) = (create("visited", json!({})), create("disabled", json!({})));
    let (erased, limited) = (admin.link("erased"), admin.link_with("limited", json!({"max_visits": 1})));

    for (link, command) in [(&disabled, "disable"), (&erased, "erase")] {
        let answer = admin.command(link, command);
        let stopped = Promise::Stopped(Link::from_json(answer.json()));
        promises.push((answer, stopped));
    }
    promises.push((
        server.visitor.visit_and_continue("limited").expect_see_other(&limited),
        Promise::UsedUp(limited.clone()),
    ));
    eventually("the limited link's click is counted", || admin.clicks(&limited) == 1);

    let counted = |clicks| {
        let is_counted = |answer: &Response| answer.json()["total"] == clicks;
        let answer = || Some(admin.get(&visited.route("/analytics"))).filter(is_counted);
        (eventually_some("the clicks are counted", answer), Promise::Clicks(visited.clone(), clicks))
    };
    (1..VISITS).for_each(|_| _ = server.visitor.visit(&visited.alias).expect_redirect(&visited));
    promises.push(counted(VISITS - 1));
    while_click_log_is_locked(deployment, || {
        server.visitor.visit(&visited.alias).expect_redirect(&visited);
        let has_spooled = |answer: &Response| metric_in(&answer.text(), "linkstone_click_spool_bytes") > 0.0;
        let metrics = eventually_some("the click is spooled", || Some(server.scrape()).filter(has_spooled));
        promises.push((metrics, Promise::Clicks(visited.clone(), VISITS)));
    });
    promises.push(counted(VISITS));
    promises
}

/// A lock writes nothing, so the recording misses nothing.
fn while_click_log_is_locked(deployment: &Deployment, work: impl FnOnce()) {
    let connection = rusqlite::Connection::open(deployment.data_dir().join("clicks.db")).unwrap();
    connection.busy_timeout(linkstone_tests::PATIENCE).unwrap();
    connection.execute_batch("BEGIN IMMEDIATE").unwrap();
    work();
}

impl Promise {
    fn check(&self, server: &Server) {
        match self {
            Self::Created { key, request, link } => {
                assert_eq!(
                    server.admin.create_under_key(key, request.clone()).expect(200).json()["id"],
                    *link.id
                );
            }
            Self::Stopped(link) => {
                let now = server.admin.get(&link.route("")).expect(200).json();
                assert_eq!((&now["version"], &now["state"]), (&link.json["version"], &link.json["state"]));
                server.visitor.visit(&link.alias).expect(404);
            }
            Self::UsedUp(link) => {
                server.admin.get(&link.route("")).expect(200);
                server.visitor.visit(&link.alias).expect(404);
            }
            Self::Clicks(link, promised) => {
                let started = Utc::now();
                eventually("the clicks are counted again", || {
                    let report = server.admin.get(&link.route("/analytics")).expect(200).json();
                    let total = report["total"].as_u64().unwrap();
                    assert!(total <= VISITS, "{total} clicks from {VISITS} visits");
                    total >= *promised
                        && !report["fresh_as_of"].is_null()
                        && time_of(&report["fresh_as_of"]) > started
                });
            }
        }
    }
}
