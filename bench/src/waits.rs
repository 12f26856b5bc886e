//! Calls that an admin waits for while something else is slow.

use std::{thread::sleep, time::Duration};

use linkstone_tests::{Deployment, eventually};
use serde_json::json;

use crate::report::{self, milliseconds};

const EARLIER_BLOCKS: usize = 500;

pub fn run() {
    report::table("Call | Until it is answered or in force, ms");
    println!("| A disable beside a node that has long been silent | {:.0} |", disable_beside_a_dead_node());
    println!("| A block right after {EARLIER_BLOCKS} others | {:.0} |", urgent_block());
}

/// Nothing is gained by waiting for such a node, as a disable does for one that is only late.
fn disable_beside_a_dead_node() -> f64 {
    let deployment = Deployment::cluster();
    let api = deployment.serve(&["--roles", "command,projector"]);
    let link = api.admin.link("promo");
    deployment.serve(&["--roles", "redirect"]).kill();
    eventually("the node is silent", || deployment.linkstone(&["node", "list"]).run().contains("silent"));
    api.admin.command(&link, "disable").expect(202);
    sleep(Duration::from_secs(5));
    milliseconds(|| api.admin.command(&link, "disable").expect(202))
}

fn urgent_block() -> f64 {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link_to = |host: &str| server.admin.create(json!({"destination": format!("https://{host}/")}));
    let block = |host: &str| server.admin.post("/v1/blocks", json!({"host": host})).expect(201);
    let hosts = Vec::from_iter((0..EARLIER_BLOCKS).map(|n| format!("bad-{n}.example")));
    for host in &hosts {
        link_to(host);
    }
    let urgent = link_to("urgent.example");
    std::thread::scope(|scope| {
        for some in hosts.chunks(5) {
            scope.spawn(move || some.iter().for_each(|host| drop(block(host))));
        }
    });
    milliseconds(|| {
        block("urgent.example");
        while server.visitor.visit(&urgent.alias).status != 404 {
            sleep(Duration::from_millis(10));
        }
    })
}
