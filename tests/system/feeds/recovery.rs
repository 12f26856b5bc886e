//! Each item is in a feed once, whatever happens to the processes and the stores.

use linkstone_tests::{
    Deployment, Postgres, eventually_eq, on_both_deployments, once_available, scratch_dir,
};
use serde_json::json;

use super::Feed;

on_both_deployments!(
    crashes_rebuilds_and_clicks_sent_twice_repeat_nothing,
    old_items_go_and_a_cursor_before_them_is_told
);

fn crashes_rebuilds_and_clicks_sent_twice_repeat_nothing(deployment: &Deployment) {
    let mut server = deployment.serve(&[]);
    let feed = Feed::create(&server.admin, json!({"types": ["*"]}));
    let link = server.admin.link("a");
    server.visitor.visit("a");
    eventually_eq(|| feed.story(""), ["created a", "clicked a"]);

    let again = "INSERT INTO click_batches SELECT position + 1, stored_at, latest_click_at, clicks, data FROM click_batches";
    deployment.sql("clicks.db", again);
    server.admin.link("b");
    server.restart();
    for projection in ["links", "clicks"] {
        deployment.linkstone(&["projection", "rebuild", projection]).run();
    }
    server.visitor.visit("b");
    let story = ["created a", "clicked a", "created b", "clicked b"];
    eventually_eq(|| feed.story(""), story);
    assert_eq!(server.admin.clicks(&link), 1);

    // An archive has the feed, and a cursor goes on working in the restored store.
    let (cursor, dir, restored) = (feed.read("").1, scratch_dir(), Deployment::embedded());
    let archive = dir.path().join("backup").display().to_string();
    deployment.linkstone(&["backup", &archive]).run();
    restored.restore(&archive);
    // As in another back end, which has the same events at other positions.
    restored.sql("clicks.db", "UPDATE feed_marks SET position = position + 1000 WHERE position > 0");
    let server = restored.serve(&[]);
    let feed = feed.through(&server.admin);
    server.admin.link("c");
    eventually_eq(|| feed.story(&cursor), ["created c"]);
    assert_eq!(feed.story("")[..4], story);
}

fn old_items_go_and_a_cursor_before_them_is_told(deployment: &Deployment) {
    let mut server = deployment.serve(&[]);
    let [feed, deleted] = [(); 2].map(|()| Feed::create(&server.admin, json!({"types": ["*"]})));
    let before = feed.read("").1;
    server.admin.link("old");
    eventually_eq(|| feed.story(""), ["created old"]);
    let after = feed.read("").1;
    server.admin.link("new");
    eventually_eq(|| feed.story(&after), ["created new"]);
    server.admin.request("DELETE", &deleted.route).send().expect(204);

    // As if ten million items had come, so that there is one too many.
    deployment.sql("clicks.db", "UPDATE feeds SET last_count = 10000001");
    server.restart();
    eventually_eq(|| feed.api.get(&format!("{}/items?cursor={before}", feed.route)).status, 410);
    assert_eq!([feed.story(""), feed.story(&after)], [["created new"]; 2]);
    eventually_eq(|| deployment.sql("clicks.db", "SELECT count(*) FROM feed_segments"), "1");

    let week_earlier = "UPDATE feed_segments SET last_item = last_item - 7 * 24 * 3600000000 - 3600000000";
    deployment.sql("clicks.db", week_earlier);
    server.restart();
    eventually_eq(|| deployment.sql("clicks.db", "SELECT count(*) FROM feed_segments"), "0");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn after_a_rewind_of_the_link_log_nothing_is_repeated_or_missed() {
    let (mut deployment, clicks) = (Deployment::on(Some(Postgres::start()), None), Postgres::start());
    let serve = |deployment: &Deployment, roles| {
        deployment.serve(&["--roles", roles, "--analytics-url", &clicks.url()])
    };
    let api = serve(&deployment, "command");
    let feed = Feed::create(&api.admin, json!({"types": ["*"]}));
    let create = |alias: &str| {
        let body = json!({"alias": alias, "destination": "https://example.com/"});
        once_available(|| api.admin.create_under_key(alias, body.clone()))
    };
    create("kept");
    let snapshot = deployment.postgres_mut().snapshot();
    create("lost");
    // It starts only now, so that what will be kept and what will be lost are in one page.
    let collector = serve(&deployment, "analytics");
    eventually_eq(|| feed.story(""), ["created kept", "created lost"]);
    let cursor = feed.read("").1;
    collector.kill();

    deployment.postgres_mut().roll_back_to(&snapshot);
    create("new1");
    create("new2");
    let _collector = serve(&deployment, "analytics");
    eventually_eq(|| feed.story(&cursor), ["created new1", "created new2"]);
    assert_eq!(feed.story(""), ["created kept", "created new1", "created new2"]);
}
