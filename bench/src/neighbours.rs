//! An owner's queries, before and after other owners' links grow tenfold.

use std::{fs, ops::Range};

use linkstone_tests::{Client, Server, scratch_dir};

use crate::{
    Options, bulk, links,
    machine::{self, BOTH_CORES},
    report,
};

const MAX_RATIO: f64 = 2.0;
/// Most answers take a millisecond or two, which one request does not measure well.
const REQUESTS_PER_ROUND: usize = 10;
/// Each owner has one in so many of the first links. The tiny one has the first three.
const OWNERS: [(&str, usize); 3] = [("tiny", usize::MAX), ("medium", 100), ("large", 3)];
/// Up to this many links, an owner's queries read nobody else's, and must keep to the ratio.
const ISOLATED_UP_TO: usize = 20_000;
/// Only other owners' links match the filters and `newsletter`.
const ROUTES: [&str; 14] = [
    "links",
    "links?q=~",
    "links?q=zq",
    "links?q=example",
    "links?q=newsletter",
    "links?q=marmalade",
    "links?tag=theirs",
    "links?state=active",
    "links?state=disabled",
    "links?state=expired",
    "links?domain=go.example",
    "links?destination_host=theirs.example",
    "links?alias=000000000",
    "exports",
];

pub fn run(options: &Options) {
    machine::pin_self(BOTH_CORES);
    let (before, after) = (options.links / 10, options.links);
    let mut misses = Vec::new();
    for (store, deployment) in links::empty_stores() {
        let server = deployment.serve(&[]);
        deployment.linkstone(&["domain", "add", "go.example"]).run();
        let owners = OWNERS.map(|(name, _)| server.visitor.with_token(&deployment.token(name, "read")));
        let sizes = OWNERS.map(|(name, _)| (0..before).filter(|&n| owner(n) == Some(name)).count());
        let mut stored = 0;
        let [first, second] = [0..before, before..after].map(|numbers| {
            stored += fill(&server, numbers);
            bulk::wait_for_search_index(&deployment, stored);
            if !deployment.is_embedded() {
                // Autovacuum would do this at some time during the measurement.
                deployment.postgres().sql("VACUUM ANALYZE");
            }
            machine::wait_until_idle(server.id());
            ROUTES.map(|route| owners.each_ref().map(|owner| milliseconds(owner, route, options.rounds)))
        });

        let headings = sizes.map(|size| format!("An owner of {size} links")).join(" | ");
        report::table(&format!("{store}, ms beside {before} and {after} other links | {headings}"));
        for ((route, first), second) in ROUTES.iter().zip(first).zip(second) {
            let cells = [0, 1, 2].map(|n| {
                let ratio = second[n] / first[n];
                if ratio > MAX_RATIO && sizes[n] <= ISOLATED_UP_TO {
                    misses.push(format!("{store}: {route} with {} links", sizes[n]));
                }
                format!("{:.1}, {:.1} (×{ratio:.1})", first[n], second[n])
            });
            println!("| `{route}` | {} |", cells.join(" | "));
        }
    }
    assert!(misses.is_empty(), "these cost more than {MAX_RATIO} times as much: {misses:#?}");
}

fn owner(n: usize) -> Option<&'static str> {
    OWNERS.iter().find(|(_, one_in)| n < 3 || n.is_multiple_of(*one_in)).map(|(name, _)| *name)
}

/// Imports other owners' links with these numbers, and among the first ones those of the measured owners. Returns how
/// many there are in all.
fn fill(server: &Server, numbers: Range<usize>) -> usize {
    let mut rows = Vec::new();
    for n in numbers.clone() {
        let (alias, state) = (links::alias(n), ["active", "active", "active", "disabled", "expired"][n % 5]);
        if let Some(owner) = owner(n).filter(|_| numbers.start == 0) {
            rows.push(format!("own-{alias},https://own.example/{n},302,false,{owner},own,active,\n"));
        }
        let domain = if n % 4 == 1 { "go.example" } else { "" };
        let destination =
            if n % 2 == 0 { format!("https://theirs.example/newsletter/{n}") } else { links::destination(n) };
        rows.push(format!("{alias},{destination},302,false,other{},theirs,{state},{domain}\n", n % 50));
    }
    let dir = scratch_dir();
    let file = dir.path().join("links.csv");
    for rows in rows.chunks(links::ROWS_PER_FILE) {
        fs::write(
            &file,
            format!("alias,destination,status_code,forward_query,owner,tags,state,domain\n{}", rows.concat()),
        )
        .unwrap();
        links::import_command(server, &file).measure();
    }
    // An export waits until the projection has caught up.
    server
        .admin
        .request("HEAD", "/v1/exports")
        .timeout(std::time::Duration::from_secs(300))
        .send()
        .expect(200);
    rows.len()
}

/// The fastest answer counts. The two sizes cannot take turns, so a median would compare the machine's noise at two times.
fn milliseconds(owner: &Client, route: &str, rounds: usize) -> f64 {
    let ask = |_| report::milliseconds(|| owner.get(&format!("/v1/{route}")).expect(200));
    let requests = if route == "exports" { rounds } else { rounds * REQUESTS_PER_ROUND };
    (0..requests).map(ask).fold(f64::INFINITY, f64::min)
}
