//! This build beside another, each on an embedded store of plain links that it has made itself.

use std::{path::Path, time::Duration};

use linkstone_tests::{ADMIN_TOKEN, Deployment, Linkstone, Server, binary, scratch_dir};

use crate::{
    Options,
    links::{self, LINKS},
    machine::{self, BOTH_CORES, LOAD_CORE, SERVER_CORE},
    report::{self, median},
    turns::{Turn, Turns, alternate},
    visits::{self, Pattern},
    writes,
};

pub fn run(options: &Options) {
    let other = options.other.as_ref().and_then(|path| path.canonicalize().ok());
    let binaries = [other.as_deref().expect("--other names a file"), binary()];
    report::table("Figure | The other | This build | This to the other");
    redirects(options, binaries);
    creates(options, binaries);
    import_and_rebuild(options, binaries);
}

/// A command line goes with the server of its own release.
fn import(binary: &Path, server: &Server, file: &Path) -> Duration {
    let arguments = ["import", file.to_str().unwrap(), "--url", &server.url(), "--token", ADMIN_TOKEN];
    Linkstone::of_binary(binary, &arguments).measure().took
}

fn redirects(options: &Options, binaries: [&Path; 2]) {
    machine::pin_self(BOTH_CORES);
    let link_count = options.links.min(LINKS);
    let dir = scratch_dir();
    let file = links::write_csv(dir.path(), 0..link_count);
    let stores = binaries.map(|binary| {
        let deployment = Deployment::embedded();
        let server = deployment.linkstone_of(binary, &["serve", "--roles", "command,projector"]).start();
        import(binary, &server, &file);
        links::id(&server.admin, link_count - 1);
        assert!(server.terminate().success());
        (binary, deployment)
    });
    machine::pin_self(LOAD_CORE);
    // The clicks projector is left out: it merges in bursts, which would fall into some turns and not others.
    let nodes = stores.each_ref().map(|(binary, deployment)| {
        let serve = deployment.linkstone_of(binary, &["serve", "--roles", "redirect"]);
        let node = serve.under("taskset", &["--cpu-list", SERVER_CORE]).start();
        machine::wait_until_idle(node.id());
        visits::check_destinations(&node.visitor, link_count);
        node
    });
    let requests = visits::requests(link_count, Pattern::Zipf);
    let turns = alternate(options.rounds, |side| {
        Turn::take(&nodes[side], || requests.send(nodes[side].address(), options.seconds))
    });
    print_row("Redirects/s", &turns, Turn::rate);
    print_row("CPU µs a redirect", &turns, Turn::cpu_micros);

    // A node fills its cache with every link when it starts.
    let [other, own] = nodes.map(|node| node.metric("linkstone_cache_bytes") / link_count as f64);
    println!("| Cache bytes a link | {other:.1} | {own:.1} | {:.3} |", own / other);
}

/// With all roles, from an empty store.
fn creates(options: &Options, binaries: [&Path; 2]) {
    machine::pin_self(BOTH_CORES);
    let stores = binaries.map(|binary| (binary, Deployment::embedded()));
    let servers: [Server; 2] =
        stores.each_ref().map(|(binary, deployment)| deployment.linkstone_of(binary, &["serve"]).start());
    // An odd number of rounds has a true median.
    let turns = alternate((options.rounds / 2) | 1, |side| {
        let creates = writes::Creates::prepare(options.seconds);
        Turn::take(&servers[side], || creates.send(&servers[side]))
    });
    print_row("Creates/s", &turns, Turn::rate);
    print_row("CPU µs a create", &turns, Turn::cpu_micros);
}

/// Each turn has a store of its own, and a server with all roles.
fn import_and_rebuild(options: &Options, binaries: [&Path; 2]) {
    machine::pin_self(BOTH_CORES);
    let dir = scratch_dir();
    let file = links::write_csv(dir.path(), 0..options.links);
    let per_second = |took: Duration| options.links as f64 / took.as_secs_f64();
    let mut imports = [Vec::new(), Vec::new()];
    let mut rebuilds = [Vec::new(), Vec::new()];
    for round in 0..(options.rounds / 2) | 1 {
        for side in [round % 2, 1 - round % 2] {
            let binary = binaries[side];
            let deployment = Deployment::embedded();
            let server = deployment.linkstone_of(binary, &["serve"]).start();
            imports[side].push(per_second(import(binary, &server, &file)));
            machine::wait_until_quiet();
            let rebuild = deployment.linkstone_of(binary, &["projection", "rebuild", "links"]);
            rebuilds[side].push(per_second(rebuild.measure().took));
        }
    }
    for (name, rates) in [("Import, rows/s", imports), ("Rebuild, events/s", rebuilds)] {
        let [other, own] = rates.map(median);
        println!("| {name} | {other:.0} | {own:.0} | {:.3} |", own / other);
    }
}

fn print_row(name: &str, [other, own]: &[Turns; 2], figure: fn(Turn) -> f64) {
    println!(
        "| {name} | {:.1} | {:.1} | {} |",
        other.median(figure),
        own.median(figure),
        own.ratio_to(other, figure)
    );
}
