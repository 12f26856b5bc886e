//! A redirect node is restarted while it cannot reach the primary.

use std::fs;

use chrono::{TimeDelta, Utc};
use linkstone_tests::{
    Deployment, FakeClock, Fault, Link, Linkstone, Postgres, Proxy, Server, eventually, eventually_eq,
    from_now, once_available, program, run, scratch_dir, sleep_until, time_of,
};
use serde_json::{Value, json};

use super::{node_ids, outages::assert_try_later};
use crate::brand::{GO, acme, logo, on_go};

/// A fleet whose redirect node reaches the primary by a path that can be cut.
struct Region {
    node: Server,
    api: Server,
    path: Proxy,
    deployment: Deployment,
    /// Both are in Redis as they were created.
    alive: Link,
    doomed: Link,
}

impl Region {
    fn start(node: impl FnOnce(Linkstone) -> Linkstone) -> Self {
        let deployment = Deployment::cluster();
        let (api, path) =
            (deployment.serve(&["--roles", "command,analytics"]), Proxy::to(deployment.postgres().address()));
        let [alive, doomed] = ["alive", "doomed"].map(|alias| api.admin.link(alias));
        // The projector stops here, so that Redis keeps its old answers.
        let projector = deployment.serve(&["--roles", "projector"]);
        eventually("Redis has the links", || {
            deployment.redis().holds("alive") && deployment.redis().holds("doomed")
        });
        projector.terminate();
        let node = node(node_behind(&deployment, &path)).start();
        eventually("the node trusts Redis", || saved_terms(&node)["trusts_redis"] == true);
        Self { node, api, path, deployment, alive, doomed }
    }

    fn cut_off(&self) {
        self.path.inject(Fault::Cut);
        eventually("the node has noticed", || saved_terms(&self.node)["is_cut_off"] == true);
    }

    #[track_caller]
    fn assert_not_resumed(&self) {
        self.node.visitor.get("/readyz").expect(503);
        assert_try_later(self.node.visitor.visit("alive"));
        assert_try_later(self.node.visitor.visit("doomed"));
    }
}

fn node_behind(deployment: &Deployment, path: &Proxy) -> Linkstone {
    deployment.linkstone(&[
        "serve",
        "--roles",
        "redirect",
        "--database-url",
        &Postgres::url_at(path.address()),
    ])
}

fn saved_terms(node: &Server) -> Value {
    let file = fs::read(node.default_data_dir().join("lease/lease")).unwrap_or_default();
    serde_json::from_slice::<Value>(&file).unwrap_or_default()["record"]["terms"].take()
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn it_serves_from_redis_what_it_can_prove_and_then_rejoins() {
    let mut region = Region::start(|node| node);
    region.api.admin.enforce(&region.doomed, "disable");
    region.cut_off();
    // Only a killed node may lose clicks, so that comes first.
    for is_graceful in [false, true] {
        if is_graceful {
            assert!(region.node.terminate().success());
        }
        region.node.restart();
        once_available(|| region.node.visitor.visit("alive")).expect_redirect(&region.alive);
        assert_try_later(region.node.visitor.visit("doomed"));
        assert_try_later(region.node.visitor.visit("unknown"));
    }
    let Region { node, api, path, deployment, alive, .. } = &region;
    assert!(node.metric("linkstone_log_contact_age_seconds") > 0.0);
    let resumed = node_ids(deployment);
    assert_eq!(api.admin.command(alive, "disable").expect(202).json()["enforcement"]["state"], "pending");

    path.heal();
    api.admin.enforce(alive, "disable");
    node.visitor.visit("alive").expect(404);
    node.visitor.visit("doomed").expect(404);
    assert!(matches!(&node_ids(deployment)[..], [own] if !resumed.contains(own)));
    eventually_eq(|| api.admin.clicks(alive), 2);
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn it_still_has_each_domains_brand_and_files() {
    let mut region = Region::start(|node| node);
    let admin = &region.api.admin;
    admin.put(GO, json!({"well_known": {"a.txt": "first"}})).expect(201);
    admin.put(GO, json!({"well_known": {"a.txt": "second"}})).expect(200);
    admin.put(GO, json!({"brand": acme()})).expect(200);
    assert!(on_go(&region.node, "/nothing").expect(404).text().contains("Acme"));

    region.cut_off();
    region.node.restart();
    assert_eq!(once_available(|| on_go(&region.node, "/favicon.ico")).expect(200).body, logo(96, 96));
    assert_eq!(on_go(&region.node, "/.well-known/a.txt").expect(200).text(), "second");
    let page = on_go(&region.node, "/nothing").expect(503).text();
    assert!(page.contains("Acme") && page.contains("Veuillez réessayer"), "{page}");
}

#[test]
#[ignore = "needs PostgreSQL and a C compiler"]
fn it_serves_from_the_replica_by_the_primarys_time_and_domains() {
    let (deployment, clock) = (Deployment::on(Some(Postgres::start()), None), FakeClock::new());
    let api = deployment.serve(&["--roles", "command,projector"]);
    deployment.linkstone(&["domain", "add", "go.example", "--alias-case", "sensitive"]).run();
    let (usual, other) =
        (api.admin.link("promo"), api.admin.link_with("Promo", json!({"domain": "go.example"})));
    let expiring = api.admin.link_with("expiring", json!({"expires_at": from_now(8)}));
    eventually_eq(|| api.admin.list("").len(), 3);
    let replica = deployment.postgres().replica();
    replica.catch_up_with(deployment.postgres());
    let serve = deployment.linkstone(&["serve", "--roles", "redirect", "--replica-url", &replica.url()]);
    let mut node = serve.with_clock(&clock).start();

    deployment.postgres().crash();
    eventually("the node has noticed", || saved_terms(&node)["is_cut_off"] == true);
    node.kill();
    clock.set_offset(TimeDelta::days(-1));
    node.restart();
    once_available(|| node.visitor.visit("PROMO")).expect_redirect(&usual);
    once_available(|| node.visitor.visit_request("Promo").header("Host", "go.example").send())
        .expect_redirect(&other);
    sleep_until(time_of(&expiring.json["expires_at"]) + TimeDelta::milliseconds(10));
    once_available(|| node.visitor.visit("expiring")).expect(404);
}

#[test]
#[ignore = "needs PostgreSQL, Redis and a C compiler"]
fn a_clock_that_is_set_back_does_not_lengthen_the_lease() {
    let clock = FakeClock::new();
    let mut region = Region::start(|node| node.args(&["--max-stale", "6s"]).with_clock(&clock));
    region.path.inject(Fault::Cut);
    let enforcement = region.api.admin.command(&region.doomed, "disable").json()["enforcement"].take();
    region.node.kill();
    clock.set_offset(TimeDelta::hours(-3));
    region.node.restart_until_live();
    sleep_until(enforcement.get("enforced_by").map_or_else(Utc::now, time_of));
    region.assert_not_resumed();
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn an_evicted_lease_is_not_resumed() {
    let mut region = Region::start(|node| node);
    let id = node_ids(&region.deployment).remove(0);
    // On a starved machine a node may count as cut off for a moment.
    while {
        region.node.pause();
        let file: Value = serde_json::from_slice(&region.node.copy_saved_lease()[0].1).unwrap();
        let ms = |name: &str| file["record"][name].as_i64().unwrap();
        file["record"]["terms"]["is_cut_off"] == true || ms("alive_ms") - ms("renewed_ms") >= 2000
    } {
        region.node.resume();
        std::thread::sleep(std::time::Duration::from_millis(200));
    }
    region.node.kill();
    eventually("it is evicted", || {
        region.deployment.linkstone(&["node", "evict", &id]).output().code == Some(0)
    });
    region.api.admin.enforce(&region.doomed, "disable");
    region.path.inject(Fault::Cut);
    region.node.restart_until_live();
    region.assert_not_resumed();
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_lease_that_was_given_back_is_not_resumed() {
    let mut region = Region::start(|node| node);
    // The release commits, and the node never hears so.
    region.path.lose_reply_to(b"DELETE FROM leases");
    assert!(region.node.terminate().success());
    assert_eq!(saved_terms(&region.node), Value::Null);
    region.path.inject(Fault::Cut);
    region.node.restart_until_live();
    region.assert_not_resumed();
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_copy_is_not_resumed_and_ends_no_lease() {
    let mut region = Region::start(|node| node);
    region.cut_off();
    let (elsewhere, older) = (scratch_dir(), region.node.copy_saved_lease());
    fs::create_dir(elsewhere.path().join("lease")).unwrap();
    // A hard link is the same file as the original, until the node replaces that.
    for (name, _) in &older {
        run(program("ln")
            .arg(region.node.default_data_dir().join("lease").join(name))
            .arg(elsewhere.path().join("lease")));
    }
    let twin =
        node_behind(&region.deployment, &region.path).env("LINKSTONE_DATA_DIR", elsewhere.path()).spawn();
    assert_try_later(twin.visitor.visit("alive"));
    region.path.heal();
    twin.wait_until_ready();
    assert!(twin.terminate().success());
    assert_eq!(node_ids(&region.deployment).len(), 1);

    region.api.admin.enforce(&region.doomed, "disable");
    region.cut_off();
    region.node.kill();
    region.node.put_back_saved_lease(&older);
    region.node.restart_until_live();
    region.assert_not_resumed();
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn nothing_is_resumed_after_a_reboot_or_from_a_damaged_file() {
    let mut region = Region::start(|node| node);
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    region.api.admin.enforce(&region.doomed, "disable");
    for (file, from, to) in [("lease", boot.trim(), "another boot"), ("changes", "/doomed", "/deemed")] {
        region.cut_off();
        region.node.kill();
        let path = region.node.default_data_dir().join("lease").join(file);
        let text = fs::read_to_string(&path).unwrap();
        assert!(text.contains(from), "{text}");
        fs::write(&path, text.replace(from, to)).unwrap();
        region.node.restart_until_live();
        region.assert_not_resumed();
        region.path.heal();
        eventually("the node trusts Redis", || saved_terms(&region.node)["trusts_redis"] == true);
    }
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_node_that_cannot_save_its_lease_withdraws_it_and_goes_on() {
    let mut region = Region::start(|node| node);
    let changes = region.node.default_data_dir().join("lease/changes");
    fs::remove_file(&changes).and_then(|()| fs::create_dir(&changes)).unwrap();
    region.api.admin.enforce(&region.doomed, "disable");
    assert!(saved_terms(&region.node).is_null() && region.node.log().contains("cannot save the lease"));
    region.path.inject(Fault::Cut);
    region.node.restart_until_live();
    region.assert_not_resumed();
}
