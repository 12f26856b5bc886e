//! A drill with three regions: what distance costs, what a cut-off region does, and the promotion of another.

mod world;

use std::{ops::Range, thread::sleep, time::Duration};

use linkstone_tests::{
    Client, Deployment, Fault, Link, Load, Postgres, Server, at_once, eventually, eventually_eq,
    once_available,
};
use serde_json::json;

use self::world::Region;
use crate::{
    Options,
    links::{self, LINKS},
    machine::{self, BOTH_CORES},
    report::{self, median, milliseconds, percentile, timed},
};

const WRITE_ROLES: [&str; 3] = ["serve", "--roles", "command,projector,analytics"];
const VISITORS: usize = 4;
/// For each region and tier.
const MOST_VISITS: usize = 20_000;
const HOT_LINKS: usize = 100;
const UNKNOWN_ALIASES: usize = 100;
const DISABLES: usize = 50;
/// Links that only the drills visit, so that they are cold then.
const SPARE_LINKS: usize = 2000;

pub fn run(options: &Options) {
    machine::pin_self(BOTH_CORES);
    let count = options.links.clamp(2 * SPARE_LINKS, LINKS);
    let deployment = Deployment::on(Some(Postgres::start_durable()), None);
    let api = deployment.linkstone(&WRITE_ROLES).start();
    links::fill(&api, 0..count);
    crate::bulk::wait_for_search_index(&deployment, count);
    let mut regions = Region::start_all(&deployment);

    redirects(&regions, SPARE_LINKS..count);
    disables(&api, &regions);
    cut_off(deployment.postgres(), &api, &mut regions);
    promotion(&deployment, &api, &regions);
}

fn redirects(regions: &[Region], numbers: Range<usize>) {
    report::table(
        "Region | Round trip to the primary, ms | Links | Visits | From that tier | p50, ms | p99, ms",
    );
    let all = Vec::from_iter(numbers.clone().step_by(numbers.len().div_ceil(MOST_VISITS)));
    let hot = Vec::from_iter((0..all.len()).map(|n| all[n % HOT_LINKS]));
    let unknown = Vec::from_iter(LINKS..LINKS + UNKNOWN_ALIASES);
    for Region { name, round_trip_ms, node, .. } in regions {
        for (kind, tier, numbers) in [
            ("Cold: the replica", "table", &all),
            ("Redis", "redis", &all),
            ("Memory", "memory", &hot),
            ("Unknown: the primary", "stream", &unknown),
        ] {
            let answers = || node.metric(&format!("linkstone_lookups_total{{tier=\"{tier}\"}}"));
            let before = answers();
            let visit = |&n: &usize| {
                let expected = if n < LINKS { 302 } else { 404 };
                milliseconds(|| assert_eq!(status_of(&node.visitor, n), expected, "the run does not count"))
            };
            let times = at_once(VISITORS, |first| {
                Vec::from_iter(numbers.iter().skip(first).step_by(VISITORS).map(visit))
            })
            .concat();
            let (visits, share) = (times.len(), 100.0 * (answers() - before) / times.len() as f64);
            let (p50, p99) = (median(times.clone()), percentile(times, 99));
            println!("| {name} | {round_trip_ms} | {kind} | {visits} | {share:.0}% | {p50:.1} | {p99:.1} |");
        }
    }
}

fn disables(api: &Server, regions: &[Region]) {
    let mut pending = 0;
    let disable = |n| {
        let link = known_link(api, regions, &format!("disabled{n}"));
        // Spreads the disables over the nodes' polls and renewals.
        sleep(Duration::from_millis(rand::random_range(0..200)));
        let took = milliseconds(|| pending += usize::from(api.admin.command(&link, "disable").status != 200));
        api.admin.enforce(&link, "disable");
        regions.iter().for_each(|region| drop(region.node.visitor.visit(&link.alias).expect(404)));
        took
    };
    let times = Vec::from_iter((0..DISABLES).map(disable));
    report::table("Disables | Not answered with 200 | Median, ms | Slowest, ms");
    println!("| {DISABLES} | {pending} | {:.0} | {:.0} |", median(times.clone()), percentile(times, 100));
}

fn cut_off(primary: &Postgres, api: &Server, regions: &mut [Region; 3]) {
    let link = known_link(api, regions, "during-the-cut");
    let [home, near, far] = regions;
    far.stores.replica.catch_up_with(primary);
    let paths = [&far.stores.to_home, &far.stores.to_near];
    report::table("The far region is cut off | Result");
    paths.iter().for_each(|path| path.inject(Fault::BlackHole));
    println!("| Cold links that redirect there | {} |", redirected(&far.node, 0..500));
    println!("| An unknown alias there | {} |", status_of(&far.node.visitor, LINKS));
    let mut status = 0;
    let took = timed(|| status = api.admin.command(&link, "disable").status);
    println!("| A disable | {status} after {:.1} s |", took.as_secs_f64());
    let statuses = [&home.node, &near.node, &far.node].map(|node| node.visitor.visit(&link.alias).status);
    println!("| That link at home, near and far | {statuses:?} |");

    let stop = timed(|| assert!(far.node.terminate().success()));
    let start = timed(|| far.node.restart());
    println!(
        "| Its node is restarted | Stops in {:.1} s, ready {:.1} s later |",
        stop.as_secs_f64(),
        start.as_secs_f64()
    );
    println!("| Cold links that redirect after that | {} |", redirected(&far.node, 500..1000));

    paths.iter().for_each(|path| path.heal());
    let took = timed(|| api.admin.enforce(&link, "disable"));
    far.node.visitor.visit(&link.alias).expect(404);
    println!("| From the end of the cut until the disable gets 200 | {:.1} s |", took.as_secs_f64());
}

/// Home is lost in the middle of a stream of creates. Replication is asynchronous, so the last of them may be lost too.
fn promotion(deployment: &Deployment, api: &Server, regions: &[Region; 3]) {
    let ([home, near, far], link) = (regions, known_link(api, regions, "after-the-promotion"));
    let visits = [near, far].map(|region| {
        let visitor = region.node.visitor.clone();
        Load::start(1, move |n| Some(status_of(&visitor, 1000 + n % (SPARE_LINKS - 1000))))
    });
    let admin = api.admin.clone();
    let creates = Load::start(2, move |_| {
        let answer = admin
            .request("POST", "/v1/links")
            .json(json!({"destination": "https://example.com/"}))
            .try_send()
            .ok()?;
        (answer.status == 201).then(|| Link::from_json(answer.json()))
    });
    creates.wait_for(200);
    // What is still on its way to the other regions is lost with it.
    regions.iter().for_each(|region| region.stores.to_home.inject(Fault::Cut));
    api.kill();
    home.node.kill();
    deployment.postgres().crash();
    let acknowledged = creates.stop();

    report::table("Home is lost, and the near region is promoted | Result");
    let began = std::time::Instant::now();
    let note = |step: &str| println!("| {step} | After {:.1} s |", began.elapsed().as_secs_f64());
    near.stores.replica.promote();
    far.stores.replica.follow(far.stores.to_near.address());
    note("The replica takes writes");
    let api = near.stores.linkstone(deployment, &WRITE_ROLES).start();
    let new = Link::from_json(
        once_available(|| api.admin.post("/v1/links", json!({"destination": "https://example.com/"}))).json(),
    );
    note("A command node there takes a create");
    for region in [near, far] {
        eventually_eq(|| region.node.visitor.visit(&new.alias).status, 302);
        note(&format!("The {} node redirects that link, without a restart", region.name));
    }
    println!(
        "| A disable, while home's node has its lease | {} |",
        api.admin.command(&link, "disable").status
    );
    let operator = |arguments: &[&str]| near.stores.linkstone(deployment, arguments);
    let (nodes, lost_node) = (operator(&["node", "list"]).json(), home.node.address().to_string());
    let lost_node =
        nodes.as_array().unwrap().iter().find(|node| node["name"].as_str().unwrap().ends_with(&lost_node));
    let id = lost_node.expect("home's lease")["id"].as_str().unwrap();
    eventually("home's node is evicted", || operator(&["node", "evict", id]).output().code == Some(0));
    api.admin.enforce(&link, "disable");
    note("That node is evicted, and the disable gets 200");

    for (region, visits) in [near, far].into_iter().zip(visits) {
        region.node.visitor.visit(&link.alias).expect(404);
        let statuses = visits.stop();
        let failed = statuses.iter().filter(|&&status| status != 302).count();
        println!("| Visits that failed meanwhile, {} | {failed} of {} |", region.name, statuses.len());
    }
    let lost = acknowledged
        .iter()
        .filter(|link| once_available(|| api.admin.get(&link.route(""))).status == 404)
        .count();
    println!("| Acknowledged creates that were lost | {lost} of {} |", acknowledged.len());
}

/// A new link that every node has redirected.
fn known_link(api: &Server, regions: &[Region], alias: &str) -> Link {
    let link = api.admin.link(alias);
    regions
        .iter()
        .for_each(|region| drop(once_available(|| region.node.visitor.visit(alias)).expect_redirect(&link)));
    link
}

/// Panics on a redirect to the wrong place.
fn status_of(visitor: &Client, n: usize) -> u16 {
    let answer = visitor.visit(&links::alias(n));
    assert!(answer.header("location").is_none_or(|location| location == links::destination(n)), "{answer:?}");
    answer.status
}

fn redirected(node: &Server, numbers: Range<usize>) -> String {
    format!(
        "{} of {}",
        numbers.clone().filter(|&n| status_of(&node.visitor, n) == 302).count(),
        numbers.len()
    )
}
