//! What a feed of all clicks adds to a redirect, in one process with all roles.

use linkstone_tests::{Deployment, eventually_eq};
use serde_json::json;

use crate::{
    Options,
    links::LINKS,
    machine::{self, LOAD_CORE, SERVER_CORE},
    redirects, report,
    turns::{Turn, alternate},
    visits::{self, Pattern},
};

/// Two servers with the same links take turns on one core. Nobody reads the feed: that costs by the item, whenever it is done.
pub fn run(options: &Options) {
    machine::pin_self(LOAD_CORE);
    let deployments = [(); 2].map(|()| Deployment::embedded());
    let servers = deployments.each_ref().map(|deployment| {
        drop(redirects::loaded(deployment));
        redirects::pinned(deployment, &[], SERVER_CORE)
    });
    let feed = servers[1].admin.post("/v1/feeds", json!({"types": ["link.clicked"]})).expect(201).json();
    let route = format!("/v1/feeds/{}", feed["id"].as_str().unwrap());
    // The collector reads each link once, as a node does. That is not what is measured.
    for server in &servers {
        visits::sweep(LINKS, LINKS).send(server.address(), options.seconds);
        machine::wait_until_idle(server.id());
    }

    report::table("Work | Feed | Redirects/s | CPU µs a redirect | Of no feed | p99 ms");
    for (work, pattern) in [("Zipf", Pattern::Zipf), ("Uniform", Pattern::Uniform)] {
        let requests = visits::requests(LINKS, pattern);
        let turns: [_; 2] = alternate(options.rounds, |side| {
            // The other server is stopped, so that what it has put off does not compete for the core.
            servers[1 - side].pause();
            let turn = Turn::take(&servers[side], || requests.send(servers[side].address(), options.seconds));
            servers[1 - side].resume();
            machine::wait_until_idle(servers[1 - side].id());
            turn
        });
        for (name, own) in ["None", "All clicks"].iter().zip(&turns) {
            println!(
                "| {work} | {name} | {:.0} | {:.1} | {} | {:.2} |",
                own.median(Turn::rate),
                own.median(Turn::cpu_micros),
                own.ratio_to(&turns[0], Turn::cpu_micros),
                own.median(|turn| turn.run.p99_ms),
            );
        }
    }
    let counted = || deployments[1].sql("clicks.db", "SELECT sum(clicks) FROM click_batches");
    eventually_eq(|| deployments[1].sql("clicks.db", "SELECT last_count FROM feeds"), counted());
    println!(
        "\nThe feed took all {} clicks, and keeps {}.",
        counted(),
        servers[1].admin.get(&route).json()["kept_items"]
    );
}
