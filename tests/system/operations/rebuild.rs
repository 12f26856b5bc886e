use linkstone_event_store::EventStore;
use linkstone_projector::{Links, Projector, RebuildPhase};
use linkstone_tests::{Deployment, Load, eventually_eq, eventually_some, on_both_deployments};
use serde_json::json;

use super::{open, populate, rebuild, status, verify, wait_for_projections};

on_both_deployments!(
    rebuilds_under_load_give_no_wrong_answer,
    an_interrupted_rebuild_changes_nothing_and_a_second_is_refused,
    an_event_that_cannot_be_applied_stops_the_projection_loudly,
);

fn rebuilds_under_load_give_no_wrong_answer(deployment: &Deployment) {
    // So small a cache sends visits to the read models.
    let server = deployment.serve(&["--cache-size", "1KB"]);
    let [visited, ..] = populate(deployment, &server);
    let (admin, visitor, steady) = (server.admin.clone(), server.visitor.clone(), visited.clone());
    let load = Load::start(2, move |n| {
        // A loaded machine may make a node say that it cannot know. It must never say anything untrue.
        let visit = |alias: &str| {
            eventually_some("an answer", || Some(visitor.visit(alias)).filter(|it| it.status != 503))
        };
        let link = admin.link_with(&format!("link-{n}"), json!({"tags": ["load"]}));
        visit(&link.alias).expect_redirect(&link);
        if n % 2 == 0 {
            admin.enforce(&link, "disable");
            visit(&link.alias).expect(404);
        }
        visit("visited").expect_redirect(&steady);
        visit("disabled").expect(404);
        assert_eq!(admin.list("q=sommer"), ["Tagged"]);
        Some((link, n % 2 == 0))
    });
    for generation in 2..4 {
        load.wait_for(5);
        assert_eq!(rebuild(deployment, "links")["generation"], generation);
        assert_eq!(rebuild(deployment, "clicks")["generation"], generation);
        verify(deployment);
    }
    let links = load.stop();

    eventually_eq(|| server.admin.clicks(&visited), 3 + links.len() as u64);
    wait_for_projections(deployment);
    let rows = || {
        deployment.sql(
            "projection.db",
            "SELECT seq, key, destination, disabled, tags, version FROM links ORDER BY seq",
        )
    };
    let live = rows();
    rebuild(deployment, "links");
    assert_eq!(rows(), live);
    assert_eq!(verify(deployment)["links"], 5 + links.len());
    for (link, is_disabled) in links {
        server.visitor.visit(&link.alias).expect(if is_disabled { 404 } else { 302 });
    }
}

/// Loads the next generation, calls `meanwhile`, and gives the rebuild up.
fn interrupt_rebuild(deployment: &Deployment, meanwhile: impl FnOnce()) {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let store = EventStore::open(open(deployment, "links.db").await, None).await.unwrap();
        let projector =
            Projector { store, links: Links::new(open(deployment, "projection.db").await), redis: None };
        let loaded = tokio::sync::Notify::new();
        let mut first = Box::pin(projector.rebuild(|progress| {
            if progress.phase == RebuildPhase::Indexing {
                loaded.notify_one();
            }
        }));
        tokio::select! {
            biased;
            () = loaded.notified() => {}
            ended = &mut first => panic!("{ended:?}"),
        }
        meanwhile();
    });
}

fn an_interrupted_rebuild_changes_nothing_and_a_second_is_refused(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    populate(deployment, &server);
    let before = server.admin.get("/v1/links").json();

    interrupt_rebuild(deployment, || {
        let refusal = deployment.linkstone(&["projection", "rebuild", "links"]).fails_with(1);
        assert!(refusal.contains("another rebuild"), "{refusal}");
    });

    assert_eq!(status(deployment)["links"]["generation"], 1);
    assert_eq!(server.admin.get("/v1/links").json(), before);
    assert_eq!(rebuild(deployment, "links")["generation"], 2);
    assert_eq!(server.admin.get("/v1/links").json(), before);
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn an_interrupted_rebuild_keeps_no_erased_tag() {
    let deployment = Deployment::cluster();
    let server = deployment.serve(&["--roles", "command"]);
    let links = ["one", "two"].map(|alias| server.admin.link_with(alias, json!({"tags": ["confidential"]})));
    rebuild(&deployment, "links");

    interrupt_rebuild(&deployment, || {});
    let kept = |table| {
        deployment.sql("projection.db", &format!("SELECT count(*) FROM {table} WHERE tag = 'confidential'"))
    };
    let tables = ["link_tags", "link_tags_next", "link_tallies", "link_tallies_next"];
    assert_eq!(tables.map(kept), ["2", "2", "1", "1"]);
    let _projector = deployment.serve(&["--roles", "projector"]);
    for link in &links {
        server.admin.enforce(link, "erase");
    }
    eventually_eq(|| tables.map(kept), ["0"; 4]);
}

#[tokio::test]
async fn a_long_write_to_the_projection_holds_up_no_other_command() {
    let deployment = Deployment::embedded();
    deployment.serve(&[]).terminate();
    let projection = open(&deployment, "projection.db").await;
    let _building_an_index = projection.begin().await.unwrap();
    assert_eq!(status(&deployment)["links"]["generation"], 1);
}

fn an_event_that_cannot_be_applied_stops_the_projection_loudly(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let kept = server.admin.link("kept");
    server.admin.link("odd");
    wait_for_projections(deployment);
    deployment.sql(
        "links.db",
        "INSERT INTO events SELECT position + 1, id, stream, 2, 'suspended', 1, at, actor, token_id, '{}', 0
         FROM events WHERE stream = 'link-/odd'",
    );
    let later = server.admin.link("later");

    let error = eventually_some("the status shows it", || {
        status(deployment)["links"]["last_error"].as_str().map(str::to_owned)
    });
    assert!(error.contains("link-/odd") && error.contains("suspended"), "{error}");
    eventually_eq(|| server.metric("linkstone_projection_failing{projection=\"links\"}"), 1.0);
    assert!(deployment.linkstone(&["projection", "status"]).run().contains(&error));
    assert!(deployment.linkstone(&["projection", "rebuild", "links"]).fails_with(1).contains(&error));
    assert!(server.log().contains("the links projection has stopped"));
    assert_eq!(server.admin.list(""), ["odd", "kept"]);
    for link in [kept, later] {
        server.visitor.visit(&link.alias).expect_redirect(&link);
    }
}
