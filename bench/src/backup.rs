//! What the continuous backup costs creates and redirects, and how soon a restored store redirects again.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use linkstone_tests::{Deployment, Server, Vault};
use uuid::Uuid;

use crate::{
    Options,
    audience::Clicks,
    links::{self, LINKS},
    machine::{self, BOTH_CORES, LOAD_CORE, SERVER_CORE},
    report,
    turns::{Turn, alternate},
    visits::{self, Pattern},
    writes::Creates,
};

const ROUND_TRIP: Duration = Duration::from_millis(30);
const CLICKS_PER_LINK: usize = 10;
/// Clicks are shipped this often, so a turn's CPU time has to take in such a moment.
const CLICKS_SHIPPED_WITHIN: Duration = Duration::from_secs(32);

pub fn run(options: &Options) {
    creates(options);
    redirects(options);
    restore(options);
}

fn creates(options: &Options) {
    machine::pin_self(BOTH_CORES);
    let vaults = [None, Some(Vault::directory()), Some(Vault::distant_bucket(ROUND_TRIP))];
    let stores = vaults.each_ref().map(|vault| {
        let deployment = Deployment::embedded();
        (serve(vault.as_ref(), &deployment, &[], BOTH_CORES), deployment)
    });
    let turns = alternate::<3>(options.rounds, |side| {
        let creates = Creates::prepare(options.seconds);
        Turn::take(&stores[side].0, || creates.send(&stores[side].0))
    });
    report::table("Backup | Creates/s | Of none | p99 ms");
    for (name, own) in ["None", "A directory", "A bucket 30 ms away"].iter().zip(&turns) {
        let rate = own.median(Turn::rate);
        println!(
            "| {name} | {rate:.0} | {} | {:.0} |",
            own.ratio_to(&turns[0], Turn::rate),
            own.median(|turn| turn.run.p99_ms)
        );
    }
}

/// Both servers are under load at once on one core, so that the machine's noise strikes them alike.
fn redirects(options: &Options) {
    let link_count = options.links.min(LINKS);
    let vaults = [None, Some(Vault::directory())];
    let stores = vaults.each_ref().map(|vault| {
        let deployment = Deployment::embedded();
        let server = serve(vault.as_ref(), &deployment, &[], BOTH_CORES);
        links::import(&server, 0..link_count);
        links::id(&server.admin, link_count - 1);
        assert!(server.terminate().success());
        let server = serve(vault.as_ref(), &deployment, &[], SERVER_CORE);
        machine::wait_until_idle(server.id());
        (server, deployment)
    });
    machine::pin_self(LOAD_CORE);
    let requests = visits::requests(link_count, Pattern::Zipf);
    let costs = linkstone_tests::at_once(2, |side| {
        let server = &stores[side].0;
        let before = machine::cpu_time(server.id());
        let run = requests.send(server.address(), options.seconds * options.rounds as u64);
        sleep(CLICKS_SHIPPED_WITHIN);
        (machine::cpu_time(server.id()) - before).as_secs_f64() * 1e6 / run.answers as f64
    });
    report::table("CPU µs a redirect, without a backup | With one | Ratio");
    println!("| {:.2} | {:.2} | {:.3} |", costs[0], costs[1], costs[1] / costs[0]);
}

fn restore(options: &Options) {
    machine::pin_self(BOTH_CORES);
    let vault = Vault::distant_bucket(ROUND_TRIP);
    let old = Deployment::embedded();
    let server = old.serve(&["--roles", "command"]);
    links::fill(&server, 0..options.links);
    assert!(server.terminate().success());
    let ids = old.sql("links.db", "SELECT hex(id) FROM link_ids");
    let ids = Vec::from_iter(ids.lines().map(|id| Uuid::try_parse(id).unwrap()));
    Clicks::evenly(&ids, ids.len() * CLICKS_PER_LINK).append(&old, None);

    let began = Instant::now();
    let server = serve(Some(&vault), &old, &["--roles", "command"], BOTH_CORES);
    let copied = began.elapsed();
    let peak_mb = machine::memory_mb(server.id(), "VmHWM");
    let written_mb = server.metric("linkstone_backup_written_bytes_total") / 1e6;
    server.kill();

    let new = Deployment::embedded();
    let began = Instant::now();
    vault.restore(&new).measure();
    let server = vault.serve(&new, &[]);
    visits::check_destinations(&server.visitor, options.links);
    report::table("Links | Clicks | Base copy s | Its MB | Peak memory MB | From restore to redirects s");
    println!(
        "| {} | {} | {:.1} | {written_mb:.0} | {peak_mb:.0} | {:.1} |",
        ids.len(),
        ids.len() * CLICKS_PER_LINK,
        copied.as_secs_f64(),
        began.elapsed().as_secs_f64()
    );
}

/// Returns once the backup, if there is one, is whole.
fn serve(vault: Option<&Vault>, deployment: &Deployment, flags: &[&str], cores: &str) -> Server {
    let serve = vault
        .map_or_else(|| deployment.linkstone(&["serve"]), |vault| vault.linkstone(deployment, &["serve"]));
    let server = serve.args(flags).under("taskset", &["--cpu-list", cores]).start();
    while vault.is_some() && server.metric("linkstone_backup{state=\"whole\"}") == 0.0 {
        sleep(Duration::from_millis(100));
    }
    server
}
