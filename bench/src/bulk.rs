//! Work on a whole store: an import, a rebuild, a backlog of clicks.

use linkstone_tests::{Deployment, scratch_dir};

use crate::{
    Options,
    links::{self, LINKS},
    machine::{self, BOTH_CORES, LOAD_CORE, SERVER_CORE},
    redirects,
    report::{self, median, timed},
    visits::{self, Pattern},
};

pub fn import_and_rebuild(options: &Options) {
    machine::pin_self(BOTH_CORES);
    let (dir, count) = (scratch_dir(), options.links as f64);
    let file = links::write_csv(dir.path(), 0..options.links);
    report::table(
        "Store | Import rows/s | Server's peak MB | Rebuild events/s | Its peak MB | Search index after it, s",
    );
    for (name, deployment) in links::empty_stores() {
        let server = deployment.serve(&[]);
        machine::wait_until_quiet();
        let imported = links::import_command(&server, &file).measure();
        let server_mb = machine::memory_mb(server.id(), "VmHWM");
        wait_for_search_index(&deployment, options.links);
        machine::wait_until_quiet();
        let rebuilt = deployment.linkstone(&["projection", "rebuild", "links"]).measure();
        let indexed = timed(|| wait_for_search_index(&deployment, options.links));
        visits::check_destinations(&server.visitor, options.links);
        println!(
            "| {name} | {:.0} | {server_mb:.0} | {:.0} | {:.0} | {:.0} |",
            count / imported.took.as_secs_f64(),
            count / rebuilt.took.as_secs_f64(),
            rebuilt.peak_bytes as f64 / 1e6,
            indexed.as_secs_f64()
        );
    }
}

/// Redirects fill the click log with the analytics role off. A rebuild then reads, folds and writes it all, on one core.
pub fn analytics(options: &Options) {
    machine::pin_self(LOAD_CORE);
    let deployment = Deployment::embedded();
    drop(redirects::loaded(&deployment));
    let node = redirects::pinned(&deployment, &["--roles", "redirect"], SERVER_CORE);
    let clicks = visits::requests(LINKS, Pattern::Zipf)
        .send(node.address(), options.seconds * options.rounds as u64)
        .answers;
    node.terminate();
    let rebuild = |_| deployment.linkstone(&["projection", "rebuild", "clicks"]).measure().took.as_secs_f64();
    let seconds = median((0..options.rounds).map(rebuild));
    let counted = links::total_clicks(&deployment.serve(&["--roles", "command"]).admin);
    assert!(
        (clicks..=clicks + crate::wrk::CONNECTIONS).contains(&counted),
        "{counted} clicks were counted for {clicks} redirects"
    );

    let bytes_each =
        |file| std::fs::metadata(deployment.data_dir().join(file)).unwrap().len() as f64 / counted as f64;
    report::table("Clicks | Projected/s | Click log, bytes a click | Aggregates, bytes a click");
    println!(
        "| {counted} | {:.0} | {:.0} | {:.1} |",
        counted as f64 / seconds,
        bytes_each("clicks.db"),
        bytes_each("analytics.db")
    );
}

/// The index trails the newest link by up to 2,048.
pub fn wait_for_search_index(deployment: &Deployment, link_count: usize) {
    let searchable = || {
        deployment
            .sql("projection.db", "SELECT searchable_through FROM links_checkpoint")
            .parse::<usize>()
            .unwrap()
    };
    let mut pauses = (0..7200).map(|_| std::thread::sleep(std::time::Duration::from_millis(500)));
    assert!(pauses.any(|()| searchable() + 2048 >= link_count), "the search index is never filled");
}
