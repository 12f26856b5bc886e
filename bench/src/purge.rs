//! How soon a disabled link stops at Varnish, whose copy would last an hour.

use std::{thread, time::Duration};

use linkstone_tests::{Port, Varnish};

use crate::{
    links,
    report::{self, median, milliseconds, percentile},
};

const DISABLES: usize = 20;

pub fn run() {
    report::table(
        "Store | Until Varnish says 404, median ms | Slowest, ms | Until the answer, median ms | Answers that say `purged`",
    );
    for (name, deployment) in links::empty_stores() {
        let port = Port::reserve();
        let url = format!("http://{}/", port.address());
        let server = deployment.serve(&["--edge-max-age", "1h", "--purge", "varnish", "--purge-url", &url]);
        let varnish = Varnish::start(port, server.address());
        let (mut stopped, mut answered, mut purged) = (Vec::new(), Vec::new(), 0);
        for n in 0..DISABLES {
            let (link, visitor) = (server.admin.link(&format!("promo{n}")), varnish.client());
            varnish.learn(&link.alias, 302);
            let until_stopped = || {
                while visitor.visit(&link.alias).status != 404 {
                    thread::sleep(Duration::from_millis(1));
                }
            };
            thread::scope(|scope| {
                scope.spawn(|| stopped.push(milliseconds(until_stopped)));
                answered.push(milliseconds(|| {
                    let answer = server.admin.command(&link, "disable").expect(200).json();
                    purged += usize::from(answer["enforcement"]["edge"] == "purged");
                }));
            });
        }
        let (usual, slowest) = (median(stopped.clone()), percentile(stopped, 100));
        println!("| {name} | {usual:.0} | {slowest:.0} | {:.0} | {purged} of {DISABLES} |", median(answered));
    }
}
