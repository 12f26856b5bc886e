//! Links with a limited number of visits.

use linkstone_tests::{
    BROWSER, Deployment, at_once, eventually_eq, on_every_deployment, once_available, scratch_dir,
};
use serde_json::json;

use super::{assert_as_unknown, guess};
use crate::fleet::redirect_node;

on_every_deployment!(only_people_use_up_visits_and_no_crash_or_rebuild_gives_one_back);

fn only_people_use_up_visits_and_no_crash_or_rebuild_gives_one_back(deployment: &Deployment) {
    let mut server = deployment.serve(&["--edge-max-age", "1h"]);
    let link = server.admin.link_with("ticket", json!({"max_visits": 2}));
    let request = |method| server.visitor.request(method, "/ticket");
    for answer in [
        request("GET").header("User-Agent", "WhatsApp/2.23.20.0").send(),
        request("GET").header("User-Agent", BROWSER).header("Sec-Purpose", "prefetch").send(),
        request("HEAD").header("User-Agent", BROWSER).send(),
        server.visitor.visit("ticket+"),
    ] {
        assert_eq!((answer.status, answer.header("cache-control")), (200, Some("private, no-store")));
        assert!(!answer.text().contains("example.com"));
    }
    assert_eq!(server.visitor.visit("ticket").header("cache-control"), Some("private, no-store"));

    server.restart();
    deployment.linkstone(&["projection", "rebuild", "links"]).run();
    server.visitor.visit("ticket").expect_redirect(&link);
    assert_as_unknown(&server.visitor, "ticket");
    server.visitor.get("/ticket").expect(404);
    assert_eq!(server.admin.get(&link.route("")).json()["state"], "expired");
    eventually_eq(
        || server.admin.get(&link.route("/history")).json()["events"][1]["type"].clone(),
        "expired",
    );
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn all_nodes_together_give_exactly_so_many_visits() {
    let deployment = Deployment::cluster();
    let api = deployment.serve(&["--roles", "command,projector"]);
    api.admin.link_with("ticket", json!({"max_visits": 25}));
    api.admin.link_with("later", json!({"max_visits": 5}));
    let nodes = [(); 3].map(|()| redirect_node(&deployment, &[]));

    let statuses = at_once(60, |n| nodes[n % nodes.len()].visitor.visit("ticket").status);
    let count = |status| statuses.iter().filter(|&&seen| seen == status).count();
    assert_eq!((count(302), count(404)), (25, 35), "{statuses:?}");

    // Without the primary, nobody can know whether a visit is left.
    once_available(|| nodes[0].visitor.visit("later")).expect(302);
    deployment.postgres().crash();
    nodes[0].visitor.visit("later").expect(503);
}

#[test]
fn a_wrong_password_costs_no_visit_and_a_backup_keeps_the_count() {
    let (source, target, dir) = (Deployment::embedded(), Deployment::embedded(), scratch_dir());
    let server = source.serve(&[]);
    server.admin.link_with("ticket", json!({"max_visits": 2, "password": "open"}));
    guess(&server.visitor, "/ticket", "shut").expect(403);
    guess(&server.visitor, "/ticket", "open").expect(303);

    let archive = dir.path().join("archive.zst");
    source.linkstone(&["backup", archive.to_str().unwrap()]).run();
    target.linkstone(&["restore", archive.to_str().unwrap()]).run();
    let server = target.serve(&[]);
    guess(&server.visitor, "/ticket", "open").expect(303);
    assert_as_unknown(&server.visitor, "ticket");
}
