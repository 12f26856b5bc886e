//! Several processes on PostgreSQL and Redis.

mod cooperation;
mod epochs;
mod failover;
mod managed_services;
pub mod outages;
mod races;
mod restarts;
mod resumed_leases;
mod ssl_modes;

use linkstone_tests::{Deployment, Server, eventually, eventually_eq};
use serde_json::json;

#[track_caller]
pub fn redirect_node(deployment: &Deployment, flags: &[&str]) -> Server {
    deployment.linkstone(&["serve", "--roles", "redirect"]).args(flags).start()
}

/// The nodes that hold a lease.
pub fn node_ids(deployment: &Deployment) -> Vec<String> {
    let nodes = deployment.linkstone(&["node", "list"]).json();
    nodes.as_array().unwrap().iter().map(|node| node["id"].as_str().unwrap().to_owned()).collect()
}

/// Waits until a new link has reached Redis through `api`'s projector and `node` has answered it from there.
#[track_caller]
fn assert_redis_serves(api: &Server, node: &Server, redis_holds: impl Fn(&str) -> bool) {
    let answers = || node.metric("linkstone_lookups_total{tier=\"redis\"}");
    eventually("a link is answered from Redis", || {
        let link = api.admin.create(json!({"destination": "https://example.com/"}));
        eventually_eq(|| api.admin.list("limit=1"), [link.alias.as_str()]);
        let (held, before) = (redis_holds(&link.alias), answers());
        node.visitor.visit(&link.alias).expect_redirect(&link);
        held && answers() > before
    });
}
