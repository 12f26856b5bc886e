//! A store on a Citus coordinator with two workers, all on this machine.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use linkstone_tests::{Deployment, Postgres, Server};

use crate::{
    Options, bulk, links,
    machine::{self, BOTH_CORES},
    report::{self, median},
    visits,
    writes::Creates,
};

const LOOKUPS: usize = 200;
const COLD_LINKS: usize = 1_000_000;
const WAITING: &str =
    "SELECT (SELECT max(position) FROM recent_events) - through FROM shard_moves WHERE name = 'events'";

pub fn run(options: &Options) {
    machine::pin_self(BOTH_CORES);
    let deployment = Deployment::on(Some(Postgres::start_durable_citus()), None);
    deployment.linkstone(&["distribute", "--shards", &options.shards.to_string()]).run();
    let (postgres, count) = (deployment.postgres(), options.links);
    let server = deployment.serve(&[]);
    report::table(&format!("Citus, 2 workers, {} shards | Figure", options.shards));
    creates("empty", &deployment, &server, options);

    let began = Instant::now();
    links::fill(&server, 0..count);
    println!("| Links imported a second, of {count} | {:.0} |", count as f64 / began.elapsed().as_secs_f64());
    wait_until_spread(&deployment);
    println!(
        "| The same until all are moved and projected | {:.0} |",
        count as f64 / began.elapsed().as_secs_f64()
    );
    bulk::wait_for_search_index(&deployment, head(postgres));
    let coordinator = bytes(postgres);
    let all = coordinator + postgres.workers().iter().map(bytes).sum::<f64>();
    println!("| MB on all nodes | {:.0} |", all / 1e6);
    println!("| MB on the coordinator | {:.0} ({:.1}%) |", coordinator / 1e6, 100.0 * coordinator / all);
    creates("full", &deployment, &server, options);
    let ids = Vec::from_iter(sample(count).map(|n| links::id(&server.admin, n)));
    server.terminate();

    // Without Redis and with next to no cache, every visit reads its stream.
    let reader = || deployment.serve(&["--roles", "redirect", "--cache-size", "4KB"]);
    let api = || deployment.serve(&["--roles", "command"]);
    let by_alias = scans(postgres, reader, |server| {
        sample(count).for_each(|n| _ = server.visitor.visit(&links::alias(n)).expect(302))
    });
    println!("| Shards read for a visit | {by_alias} |");
    let by_id = scans(postgres, api, |server| {
        ids.iter().for_each(|id| _ = server.admin.get(&format!("/v1/links/{id}")).expect(200))
    });
    println!("| Shards read for a link by its id | {by_id} |");
    let server = reader();
    let cold = visits::sweep(count, COLD_LINKS).send(server.address(), 2 * options.seconds);
    visits::check_destinations(&server.visitor, count);
    println!(
        "| Redirects a second from the shards | {:.0} (p50 {:.1} ms, p99 {:.1} ms) |",
        cold.per_second, cold.p50_ms, cold.p99_ms
    );

    let rebuilt = deployment.linkstone(&["projection", "rebuild", "links"]).measure();
    println!("| Events rebuilt a second | {:.0} |", head(postgres) as f64 / rebuilt.took.as_secs_f64());
    visits::check_destinations(&server.visitor, count);
}

/// With the projector and the mover at work beside them.
fn creates(store: &str, deployment: &Deployment, server: &Server, options: &Options) {
    let round = |_| {
        let creates = Creates::prepare(options.seconds);
        let run = creates.send(server);
        wait_until_spread(deployment);
        run
    };
    let runs = Vec::from_iter((0..options.rounds).map(round));
    let [rate, p99] =
        [median(runs.iter().map(|run| run.per_second)), median(runs.iter().map(|run| run.p99_ms))];
    println!("| Creates a second, {store} store | {rate:.0} (p99 {p99:.0} ms) |");
}

fn wait_until_spread(deployment: &Deployment) {
    let postgres = deployment.postgres();
    let is_done = || {
        postgres.sql(WAITING) == "1"
            && postgres.sql("SELECT position FROM links_checkpoint") == head(postgres).to_string()
            && postgres.sql("SELECT 1 FROM recent_link_ids LIMIT 1").is_empty()
    };
    let mut pauses = (0..14_400).map(|_| sleep(Duration::from_millis(500)));
    assert!(pauses.any(|()| is_done()), "the links never reach the workers");
}

fn head(postgres: &Postgres) -> usize {
    postgres.sql("SELECT max(position) FROM recent_events").parse().unwrap()
}

/// The whole database, with its catalogs and whatever room deleted rows have left.
fn bytes(postgres: &Postgres) -> f64 {
    postgres.sql("SELECT pg_database_size(current_database())").parse().unwrap()
}

fn sample(count: usize) -> impl Iterator<Item = usize> {
    (0..LOOKUPS).map(move |n| n * count / LOOKUPS)
}

/// The scans that the workers count for each lookup, by table. A server's start and its background work are in the figure.
fn scans(postgres: &Postgres, start: impl Fn() -> Server, look_up: impl Fn(&Server)) -> String {
    let on_workers = |statement: &str| {
        // A connection hands in its counts when it ends.
        sleep(Duration::from_secs(2));
        Vec::from_iter(postgres.workers().iter().map(|worker| worker.sql(statement))).join("\n")
    };
    on_workers("SELECT pg_stat_reset()");
    let server = start();
    look_up(&server);
    server.terminate();
    let counted = on_workers(
        "SET citus.show_shards_for_app_name_prefixes = '*';
         SELECT regexp_replace(relname, '_[0-9]+$', ''), seq_scan + coalesce(idx_scan, 0) FROM pg_stat_user_tables",
    );
    let mut by_table = std::collections::BTreeMap::<&str, f64>::new();
    for (table, scans) in counted.lines().filter_map(|line| line.split_once('|')) {
        *by_table.entry(table).or_default() += scans.parse::<f64>().unwrap() / LOOKUPS as f64;
    }
    let read = by_table.iter().filter(|(_, scans)| **scans >= 0.5);
    Vec::from_iter(read.map(|(table, scans)| format!("{scans:.1} of `{table}`"))).join(", ")
}
