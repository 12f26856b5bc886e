//! Against mocks of Cloudflare and Fastly.

use std::time::Duration;

use linkstone_tests::{
    ADMIN_TOKEN, Deployment, Link, Linkstone, Postgres, eventually, eventually_eq, on_every_deployment,
};
use serde_json::json;

use super::{
    edge,
    mock::{MockCdn, TOKEN, cloudflare_error, tag},
    repeat_until_purged,
};
use crate::dashboard::Session;

on_every_deployment!(a_change_is_purged_twice_from_every_zone);

fn a_change_is_purged_twice_from_every_zone(deployment: &Deployment) {
    let zones = ["cloudflare"; 2].map(MockCdn::start);
    let urls = format!("{},{}", zones[0].url, zones[1].url);
    let server = zones[0].serve(deployment).args(&["--purge-url", &urls]).start();
    let (link, other) = (server.admin.link("promo"), server.admin.link("other"));
    repeat_until_purged(&server.admin, &link, "disable");
    assert!(
        zones.iter().all(|zone| zone.times_purged(&tag(&link)) >= 2 && zone.times_purged(&tag(&other)) == 0)
    );

    zones[1].refuse("500 Internal Server Error", "");
    let unmatched = zones[1].times_purged("linkstone-unmatched");
    assert_eq!(edge(&server.admin, &link, "enable"), "pending");
    zones[1].accept();
    repeat_until_purged(&server.admin, &link, "enable");
    assert!(
        zones[1].times_purged("linkstone-unmatched") >= unmatched + 2,
        "an enable outdates the cached 404"
    );
}

#[test]
fn whatever_the_cdn_answers_only_its_confirmation_counts() {
    let rate_limit = cloudflare_error(1134, "Unable to purge, rate limit reached").to_string();
    let cases = [
        (
            "cloudflare",
            "429 Too Many Requests\r\nRetry-After: 3",
            rate_limit.as_str(),
            "rate_limited",
            "rate limit reached",
        ),
        ("cloudflare", "200 OK", &rate_limit, "rate_limited", "rate limit reached"),
        ("cloudflare", "200 OK", "<html>Welcome</html>", "failed", "did not confirm"),
        (
            "fastly",
            "429 Too Many Requests\r\nRetry-After: 3",
            r#"{"msg": "Too many requests"}"#,
            "rate_limited",
            "Too many requests",
        ),
        (
            "fastly",
            "403 Forbidden",
            r#"{"msg": "Not\nauthorized", "detail": null}"#,
            "failed",
            "Notauthorized",
        ),
        ("fastly", "200 OK", r#"{"status": "ok"}"#, "failed", "did not confirm"),
    ];
    linkstone_tests::at_once(cases.len(), |n| {
        let (cdn, status, body, outcome, cause) = cases[n];
        let (deployment, api) = (Deployment::embedded(), MockCdn::start(cdn));
        api.refuse(status, body);
        let server = api.serve(&deployment).start();
        let link = server.admin.link("promo");
        let enforcement = server.admin.enforce(&link, "disable")["enforcement"].take();
        assert!(enforcement["edge"] == "pending" && enforcement["cached_until"].is_string(), "{enforcement}");
        eventually("it is tried again", || {
            server.metric(&format!("linkstone_purges_total{{outcome=\"{outcome}\"}}")) >= 2.0
        });
        eventually("the lag shows", || server.metric("linkstone_purge_lag_seconds") > 1.0);
        assert!(server.log().contains(cause) && !server.log().contains(TOKEN), "{}", server.log());
        let refused_at = api.state.lock().refused_at.clone();
        assert!(!status.contains("Retry-After") || refused_at[1] - refused_at[0] >= Duration::from_secs(3));

        api.accept();
        repeat_until_purged(&server.admin, &link, "disable");
        assert!(api.times_purged(&tag(&link)) >= 2);
        eventually_eq(|| server.metric("linkstone_purge_lag_seconds"), 0.0);
    });
}

#[test]
fn a_backlog_survives_a_crash_and_is_sent_in_full_batches() {
    linkstone_tests::at_once(2, |n| {
        let (cdn, most_tags) = [("cloudflare", 100), ("fastly", 256)][n];
        let (deployment, api) = (Deployment::embedded(), MockCdn::start(cdn));
        api.refuse("503 Service Unavailable", "");
        let mut server = api.serve(&deployment).start();
        let drafts = vec![json!({"destination": "https://bad.example/"}); most_tags + 20];
        let mut created = server.admin.post("/v1/links/batch", json!({"links": drafts})).expect(200).json();
        let results = created["results"].as_array_mut().unwrap();
        let links = Vec::from_iter(results.iter_mut().map(|result| Link::from_json(result["link"].take())));
        server.admin.post("/v1/blocks", json!({"host": "bad.example"})).expect(201);
        eventually_eq(
            || server.admin.get("/v1/blocks").json()["blocks"][0]["taken_down"].take(),
            links.len(),
        );
        eventually("a purge has been tried", || !api.state.lock().refused_at.is_empty());

        server.kill();
        api.accept();
        server.restart();
        eventually("every link is purged twice", || {
            links.iter().all(|link| api.times_purged(&tag(link)) >= 2)
        });
        let sizes = Vec::from_iter(api.state.lock().purges.iter().map(Vec::len));
        assert!(sizes.len() <= 8 && sizes.iter().any(|&size| size >= most_tags - 1), "{sizes:?}");
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn nothing_counts_as_purged_while_a_node_may_still_serve_the_old_answer() {
    let (deployment, api) = (Deployment::on(Some(Postgres::start()), None), MockCdn::start("fastly"));
    let commands = [(); 2].map(|()| api.serve(&deployment).args(&["--roles", "command"]).start());
    let node =
        api.serve(&deployment).args(&["--roles", "redirect"]).without_env("LINKSTONE_PURGE_TOKEN").start();
    let (admin, link) = (&commands[0].admin, commands[0].admin.link("promo"));
    node.pause();
    admin.command(&link, "disable").expect(202);
    eventually("the first purge does not wait for the node", || api.times_purged(&tag(&link)) > 0);
    for command in &commands {
        assert_eq!(edge(&command.admin, &link, "disable"), "pending");
    }

    let before = api.times_purged(&tag(&link));
    node.resume();
    repeat_until_purged(&commands[1].admin, &link, "disable");
    assert!(api.times_purged(&tag(&link)) > before);
}

#[test]
fn a_checkpoint_that_the_log_has_lost_proves_nothing() {
    let (deployment, api) = (Deployment::embedded(), MockCdn::start("fastly"));
    let mut server = api.serve(&deployment).start();
    let link = server.admin.link("promo");
    server.terminate();
    let lost = "01a2f3c4-5d6e-7f80-9a1b-2c3d4e5f6a7b";
    let ahead = format!(
        "once_position = 99, once_event_id = '{lost}', twice_position = 99, twice_event_id = '{lost}'"
    );
    deployment.sql("links.db", &format!("UPDATE purge_checkpoint SET {ahead}"));
    server.restart();
    repeat_until_purged(&server.admin, &link, "disable");
    assert!(api.times_purged(&tag(&link)) >= 2 && server.log().contains("purge everything"));
}

#[test]
fn the_command_line_and_the_dashboard_show_the_purge() {
    let (deployment, api) = (Deployment::embedded(), MockCdn::start("cloudflare"));
    api.refuse("503 Service Unavailable", "");
    let server = api.serve(&deployment).start();
    let (link, session) = (server.admin.link("promo"), Session::of(&server, ADMIN_TOKEN));
    let disable = ["link", "disable", "--id", &link.id, "--url", &server.url(), "--token", ADMIN_TOKEN];
    let (notes, page) =
        (|| Linkstone::new(&disable).output().stderr, || session.page(&format!("links/{}", link.id)));
    assert!(notes().contains("purge of the CDN is not finished"));
    assert!(page().contains("purge of the CDN is not finished") && !page().contains("has been purged"));
    api.accept();
    eventually("the command line says so", || notes().contains("Purged from the CDN."));
    assert!(page().contains("The CDN has been purged.") && !page().contains("not finished"));
}
