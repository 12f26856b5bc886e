//! The program behind `scripts/chaos`.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result};
use clap::Parser;
use linkstone_tests::{
    chaos::{History, Losses, Mode, Run, Violation, check},
    repository,
};

const SHOWN_PER_RULE: usize = 3;

/// Run Linkstone under faults and check its promises. Exits with 1 if one was broken
#[derive(Parser)]
#[command(name = "scripts/chaos", bin_name = "scripts/chaos")]
struct Flags {
    /// Fixes the faults and the clients' choices [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// How long clients and faults go on
    #[arg(long, default_value = "1m", value_parser = humantime::parse_duration)]
    duration: Duration,
    /// One process on SQLite, in place of six on PostgreSQL and Redis
    #[arg(long)]
    embedded: bool,
    /// A Citus cluster in place of PostgreSQL. Workers crash and pause inside commits, and shards are moved
    #[arg(long, conflicts_with = "embedded")]
    citus: bool,
    /// With --citus: no shards are moved, but the standbys of the coordinator and of a worker take over
    #[arg(long, requires = "citus")]
    standbys: bool,
    /// Clients are this many times as busy, and brief faults make the faults about as many times more
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=50))]
    pace: u32,
    /// Lose the store this many times, with a continuous backup, in place of the other faults
    #[arg(long, value_name = "N", conflicts_with_all = ["citus", "check"])]
    losses: Option<usize>,
    /// Run nothing, and check this saved history
    #[arg(long, value_name = "FILE", conflicts_with_all = ["seed", "duration", "embedded", "citus"])]
    check: Option<PathBuf>,
}

fn main() -> Result<ExitCode> {
    let flags = Flags::parse();
    let seed = flags.seed.unwrap_or_else(|| rand::random::<u32>().into());
    if let Some(count) = flags.losses {
        println!("seed: {seed}");
        let report = Losses { seed, count, is_embedded: flags.embedded }.run();
        report.losses.iter().for_each(|(loss, took)| eprintln!("{loss:?} in {took:.1?}"));
        println!("{} losses; acknowledged: {}", report.losses.len(), report.acknowledged);
        println!("{}", report.totals);
        return Ok(judge(&report.violations));
    }
    let history = match &flags.check {
        Some(file) => load(file).with_context(|| format!("cannot read {}", file.display()))?,
        None => {
            let mode = match (flags.embedded, flags.citus) {
                (true, _) => Mode::Embedded,
                (_, true) if flags.standbys => Mode::CitusWithStandbys,
                (_, true) => Mode::Citus,
                _ => Mode::Cluster,
            };
            record(Run { seed, duration: flags.duration, mode, pace: flags.pace })?
        }
    };
    println!("{history}");
    Ok(judge(&check(&history)))
}

fn judge(violations: &[Violation]) -> ExitCode {
    println!("violations: {}", violations.len());
    let mut by_rule = BTreeMap::<_, Vec<_>>::new();
    violations.iter().for_each(|violation| by_rule.entry(violation.rule).or_default().push(violation));
    for (rule, violations) in by_rule {
        println!("{} of {rule:?}", violations.len());
        violations.iter().take(SHOWN_PER_RULE).for_each(|violation| println!("  {}", violation.detail));
    }
    if violations.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn record(run: Run) -> Result<History> {
    let mode = format!("{:?}", run.mode).to_lowercase();
    println!("seed: {} ({mode}, {})", run.seed, humantime::format_duration(run.duration));
    let (history, logs) = run.record();
    let dir = repository().join(format!("target/chaos/{mode}-{}", run.seed));
    fs::create_dir_all(&dir)?;
    fs::write(dir.join("history.json"), serde_json::to_vec(&history)?)?;
    fs::write(dir.join("processes.log"), logs)?;
    eprintln!("The history and the logs are in {}", dir.display());
    Ok(history)
}

fn load(file: &Path) -> Result<History> {
    Ok(serde_json::from_slice(&fs::read(file)?)?)
}
