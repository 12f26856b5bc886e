//! Redirect rates, each side by side with its baseline.

use std::{
    net::SocketAddr,
    thread::{self, sleep},
    time::Duration,
};

use chrono::Utc;
use linkstone_tests::{Client, Deployment, Postgres, Redis, Server, eventually, time_of};

use crate::{
    Options,
    baseline::Baseline,
    links::{self, LINKS},
    machine::{self, BOTH_CORES, LOAD_CORE, SERVER_CORE},
    report::{self, median},
    visits::{self, Pattern},
    wrk::{CONNECTIONS, Requests, Run},
};

const MAX_ANALYTICS_LAG: Duration = Duration::from_secs(6);
/// The clicks projector merges its large flushes into the tables once they have rested for 5 s.
pub const SETTLING_STARTS_WITHIN: Duration = Duration::from_millis(5000);
/// Under load it does so once a minute, which a short run would leave out of its rate.
const SUSTAINED_SECONDS: u64 = 66;
const COLUMNS: &str =
    "Work | Server | Requests/s | Of the baseline | CPU µs/request | By CPU | p50 ms | p99 ms | Peak MB";

/// One side of a comparison.
#[derive(Clone, Copy)]
enum Side<'a> {
    Nginx(&'a Baseline),
    /// A server that redirects, and the API that knows its clicks.
    Linkstone {
        name: &'a str,
        server: &'a Server,
        admin: &'a Client,
    },
}

pub fn embedded(options: &Options) {
    let (mut rivals, &Options { rounds, seconds, .. }) = (Rivals::start(), options);
    rivals.compare("Zipf", Pattern::Zipf, rounds, seconds, SERVER_CORE);
    rivals.compare("Uniform", Pattern::Uniform, rounds, seconds, SERVER_CORE);
    rivals.compare("New connections", Pattern::NewConnections, rounds, seconds, SERVER_CORE);

    machine::pin_self(BOTH_CORES);
    // Linkstone has a thread for each core, and so two that compete with wrk. Only the second row is like for like.
    for (work, workers) in [("Zipf, unpinned, one nginx worker", 1), ("Zipf, unpinned, two nginx workers", 2)]
    {
        rivals.nginx = Baseline::start(workers, BOTH_CORES);
        rivals.compare(work, Pattern::Zipf, rounds, seconds, BOTH_CORES);
    }
}

pub fn sustained() {
    let rivals = Rivals::start();
    rivals.compare("Zipf, sustained", Pattern::Zipf, 1, SUSTAINED_SECONDS, SERVER_CORE);
    rivals.compare("Uniform, sustained", Pattern::Uniform, 1, SUSTAINED_SECONDS, SERVER_CORE);
}

/// An embedded store and nginx, with the same links.
struct Rivals {
    deployment: Deployment,
    nginx: Baseline,
}

impl Rivals {
    fn start() -> Self {
        machine::pin_self(LOAD_CORE);
        let (deployment, nginx) = (Deployment::embedded(), Baseline::start(1, SERVER_CORE));
        drop(loaded(&deployment));
        report::table(COLUMNS);
        Self { deployment, nginx }
    }

    fn compare(&self, work: &str, pattern: Pattern, rounds: usize, seconds: u64, cores: &str) {
        let server = pinned(&self.deployment, &[], cores);
        let linkstone = Side::Linkstone { name: "Linkstone", server: &server, admin: &server.admin };
        compare(work, [Side::Nginx(&self.nginx), linkstone], pattern, rounds, seconds);
        server.terminate();
    }
}

/// PostgreSQL, Redis and the other roles share the core of wrk.
pub fn fleet(options: &Options) {
    machine::pin_self(LOAD_CORE);
    let (deployment, nginx) = (cluster(), Baseline::start(1, SERVER_CORE));
    drop(loaded(&deployment));
    let others = deployment.serve(&["--roles", "command,projector,analytics"]);
    let node = pinned(&deployment, &["--roles", "redirect"], SERVER_CORE);
    report::table(COLUMNS);
    let linkstone = Side::Linkstone { name: "Linkstone", server: &node, admin: &others.admin };
    compare(
        "Zipf, redirect role only",
        [Side::Nginx(&nginx), linkstone],
        Pattern::Zipf,
        options.rounds,
        options.seconds,
    );

    let second = pinned(&deployment, &["--roles", "redirect"], SERVER_CORE);
    let requests = visits::requests(LINKS, Pattern::Zipf);
    let (mut took, mut made) = (Vec::new(), 0..);
    let runs = thread::scope(|scope| {
        let loads =
            [&node, &second].map(|node| scope.spawn(|| requests.send(node.address(), 3 * options.seconds)));
        sleep(Duration::from_secs(2));
        while !loads.iter().any(|load| load.is_finished()) {
            let link = others.admin.link(&format!("doomed{}", made.next().unwrap()));
            let expect_on_both =
                |status| [&node, &second].map(|node| node.visitor.visit(&link.alias).expect(status));
            expect_on_both(302);
            took.push(report::milliseconds(|| others.admin.command(&link, "disable").expect(200)));
            expect_on_both(404);
        }
        loads.map(|load| load.join().unwrap())
    });
    report::table("Disables | Redirects/s meanwhile | To 200, p50 ms | p99 ms");
    let (rate, p50, p99) =
        (runs[0].per_second + runs[1].per_second, median(took.clone()), report::percentile(took.clone(), 99));
    println!("| {} | {rate:.0} | {p50:.1} | {p99:.1} |", took.len());
}

pub fn misses(options: &Options) {
    const NO_CACHE: [&str; 2] = ["--cache-size", "0"];
    machine::pin_self(LOAD_CORE);
    report::table(COLUMNS);
    let compare_sides = |work, warm: &Server, warm_admin, cold: &Server, cold_admin| {
        let hits = Side::Linkstone { name: "hits", server: warm, admin: warm_admin };
        let misses = Side::Linkstone { name: "misses", server: cold, admin: cold_admin };
        compare(work, [hits, misses], Pattern::Uniform, options.rounds, options.seconds);
    };

    let stores = [Deployment::embedded(), Deployment::embedded(), cluster(), cluster()];
    stores.iter().for_each(|deployment| drop(loaded(deployment)));
    let (warm, cold) = (pinned(&stores[0], &[], SERVER_CORE), pinned(&stores[1], &NO_CACHE, SERVER_CORE));
    compare_sides("From SQLite", &warm, &warm.admin, &cold, &cold.admin);

    let others =
        [&stores[2], &stores[3]].map(|fleet| fleet.serve(&["--roles", "command,projector,analytics"]));
    let warm_node = pinned(&stores[2], &["--roles", "redirect"], SERVER_CORE);
    let cold_node = pinned(&stores[3], &["--roles", "redirect", NO_CACHE[0], NO_CACHE[1]], SERVER_CORE);
    compare_sides("From Redis", &warm_node, &others[0].admin, &cold_node, &others[1].admin);
}

/// The first side is the baseline. Linkstone is frozen while it is not its turn, so that work it has put off costs
/// itself and not the other side.
fn compare(work: &str, sides: [Side; 2], pattern: Pattern, rounds: usize, seconds: u64) {
    let requests = visits::requests(LINKS, pattern);
    let clicks_before = sides.map(|side| side.counted_clicks());
    let checked = sides.map(|side| visits::check_destinations(&Client::new(side.address()), LINKS));
    sides.iter().for_each(|side| side.set_running(false));
    let turns: Vec<[(Run, Duration); 2]> =
        (0..rounds).map(|_| sides.map(|side| side.take_turn(&requests, seconds))).collect();
    sides.iter().for_each(|side| side.set_running(true));

    let rate = |n: usize| median(turns.iter().map(|turn| turn[n].0.per_second));
    let cpu_micros =
        |n: usize| median(turns.iter().map(|turn| turn[n].1.as_secs_f64() * 1e6 / turn[n].0.answers as f64));
    for (n, side) in sides.into_iter().enumerate() {
        let of = |figure: fn(&(Run, Duration)) -> f64| median(turns.iter().map(|turn| figure(&turn[n])));
        if let (Some(before), Some(after)) = (clicks_before[n], side.counted_clicks()) {
            // wrk does not count the answers that are on their way when it stops.
            let answered = checked[n] + turns.iter().map(|turn| turn[n].0.answers).sum::<u64>();
            let served = answered..=answered + CONNECTIONS * rounds as u64;
            assert!(
                served.contains(&(after - before)),
                "{} clicks were counted for {served:?} redirects",
                after - before
            );
        }
        println!(
            "| {work} | {} | {:.0} | {:.2} | {:.1} | {:.2} | {:.2} | {:.2} | {:.0} |",
            if let Side::Linkstone { name, .. } = side { name } else { "nginx" },
            rate(n),
            rate(n) / rate(0),
            cpu_micros(n),
            cpu_micros(0) / cpu_micros(n),
            of(|(run, _)| run.p50_ms),
            of(|(run, _)| run.p99_ms),
            side.processes().into_iter().map(|id| machine::memory_mb(id, "VmHWM")).sum::<f64>(),
        );
    }
}

impl Side<'_> {
    /// One run, and the CPU time that it took until the last click was in the aggregates.
    fn take_turn(self, requests: &Requests, seconds: u64) -> (Run, Duration) {
        self.set_running(true);
        let cpu_time = || self.processes().into_iter().map(machine::cpu_time).sum::<Duration>();
        let cpu_before = cpu_time();
        let run = match self {
            Self::Nginx(_) => requests.send(self.address(), seconds),
            Self::Linkstone { server, admin, .. } => {
                with_analytics_watched(admin, || requests.send(server.address(), seconds))
            }
        };
        if let Self::Linkstone { .. } = self {
            sleep(SETTLING_STARTS_WITHIN);
        }
        self.processes().into_iter().for_each(machine::wait_until_idle);
        self.set_running(false);
        (run, cpu_time() - cpu_before)
    }

    fn set_running(self, running: bool) {
        match self {
            Self::Linkstone { server, .. } if running => server.resume(),
            Self::Linkstone { server, .. } => server.pause(),
            Self::Nginx(_) => {}
        }
    }

    fn counted_clicks(self) -> Option<u64> {
        let Self::Linkstone { admin, .. } = self else { return None };
        Some(links::total_clicks(admin))
    }

    fn address(self) -> SocketAddr {
        match self {
            Self::Nginx(baseline) => baseline.nginx.address(),
            Self::Linkstone { server, .. } => server.address(),
        }
    }

    fn processes(self) -> Vec<u32> {
        match self {
            Self::Nginx(baseline) => baseline.workers.clone(),
            Self::Linkstone { server, .. } => vec![server.id()],
        }
    }
}

/// Runs a load, checks twice a second that analytics keeps up, and returns when it has counted the last click.
fn with_analytics_watched(admin: &Client, load: impl FnOnce() -> Run + Send) -> Run {
    let route = format!("/v1/links/{}/analytics?bucket=month", links::id(admin, 0));
    let fresh_as_of =
        || admin.get(&route).json().get("fresh_as_of").filter(|time| time.is_string()).map(time_of);
    let catch_up = || {
        let now = Utc::now();
        eventually("analytics catches up", || fresh_as_of() > Some(now));
    };
    catch_up();
    thread::scope(|scope| {
        let load = scope.spawn(load);
        while !load.is_finished() {
            assert!(
                fresh_as_of() > Some(Utc::now() - MAX_ANALYTICS_LAG),
                "analytics fell more than 6 s behind"
            );
            sleep(Duration::from_millis(500));
        }
        catch_up();
        load.join().unwrap()
    })
}

pub fn cluster() -> Deployment {
    Deployment::on(Some(Postgres::start_durable()), Some(Redis::start()))
}

/// Imports the links, and waits until they are projected and indexed. The server stops when the result is dropped.
pub fn loaded(deployment: &Deployment) -> Server {
    loaded_with(deployment, LINKS)
}

pub fn loaded_with(deployment: &Deployment, count: usize) -> Server {
    let server = deployment.serve(&["--roles", "command,projector"]);
    links::import(&server, 0..count);
    links::id(&server.admin, count - 1);
    machine::wait_until_idle(server.id());
    server
}

pub fn pinned(deployment: &Deployment, flags: &[&str], cores: &str) -> Server {
    let server =
        deployment.linkstone(&["serve"]).args(flags).under("taskset", &["--cpu-list", cores]).start();
    machine::wait_until_idle(server.id());
    server
}
