//! Benchmarks of the release binary. Each prints Markdown tables, and panics if a run does not count.

mod against;
mod audience;
mod backup;
mod baseline;
mod batches;
mod block;
mod bulk;
mod checks;
mod citus;
mod duckdb;
mod erasures;
mod expiries;
mod feeds;
mod growth;
mod hostile;
mod interfaces;
mod links;
mod machine;
mod neighbours;
mod pgbench;
mod properties;
mod purge;
mod redirects;
mod regions;
mod report;
mod reports;
mod tls;
mod turns;
mod visits;
mod waits;
mod writes;
mod wrk;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

#[derive(Parser)]
#[command(name = "scripts/bench")]
struct Options {
    #[arg(required = true)]
    benchmarks: Vec<Benchmark>,
    /// Each side runs this often, in turns, and the median counts
    #[arg(long, default_value = "5")]
    rounds: usize,
    /// The length of one run
    #[arg(long, default_value = "5")]
    seconds: u64,
    /// The size of the store for `against`, `backup`, `bulk`, `citus`, `interfaces` and `neighbours`, and of the full one for `creates`. It can shrink `block`, `reports`, `properties`, `regions` and `tls`
    #[arg(long, default_value = "1000000")]
    links: usize,
    /// The clicks for `reports`
    #[arg(long, default_value = "10000000")]
    clicks: usize,
    /// Runs `reports` on one store alone
    #[arg(long, value_parser = ["sqlite", "postgresql"])]
    only: Option<String>,
    /// The shards of each table for `citus`
    #[arg(long, default_value = "8")]
    shards: u32,
    /// The sizes of the store for `growth`
    #[arg(long, value_delimiter = ',', default_value = "100000,1000000,10000000")]
    sizes: Vec<usize>,
    /// The binary that `against` compares with
    #[arg(long, value_name = "FILE", required_if_eq("benchmarks", "against"))]
    other: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Benchmark {
    /// Each feature through each interface, with 1,000 links and with many, on SQLite and PostgreSQL
    Interfaces,
    /// One process with all roles against nginx: Zipf, uniform, new connections, unpinned
    Redirect,
    /// A new TLS connection for each visit, against the nginx and the Caddy on the PATH
    Tls,
    /// `redirect` for over a minute, which takes in a merge of the clicks
    Sustained,
    /// A redirect-only node against nginx, and disables with two nodes under load
    Fleet,
    /// Every lookup missing memory, against hits
    Misses,
    /// Durable creates against pgbench
    Creates,
    /// What the continuous backup costs creates and redirects, and the time from a restore to the first redirect
    Backup,
    /// Redirect latency during a rebuild, an import and a stream of creates
    Busy,
    /// A scan of unknown aliases, and distinct user agents and referrers, beside real visitors
    Hostile,
    /// The clicks projector alone
    Analytics,
    /// An import and a links rebuild, on SQLite and PostgreSQL
    Bulk,
    /// Creates, an import, lookups, disk and a rebuild on a Citus coordinator with two workers
    Citus,
    /// Redirects with and without a feed of all clicks
    Feeds,
    /// Redirects with and without checks of 100,000 destinations
    Checks,
    /// 100,000 links in batches of 1,000, on SQLite and PostgreSQL, against pgbench
    Batches,
    /// Recording 100,000 links that expire at one moment, on SQLite and PostgreSQL
    Expiries,
    /// The time and the disk that 5,000 erasures take on SQLite
    Erasures,
    /// Reports on 100,000 links with 10,000,000 clicks, against the DuckDB on the PATH
    Reports,
    /// Blocking a host with 100,000 links, on SQLite and PostgreSQL
    Block,
    /// Start, memory, queries and disk as the store grows, and then `neighbours`
    Growth,
    /// An owner's queries before and after other owners' links grow tenfold, on SQLite and PostgreSQL
    Neighbours,
    /// Links with rules or a visit limit, and plain links beside password guesses, against plain links
    Properties,
    /// Three regions, 40 and 120 ms apart: redirects, disables, a region that is cut off, and the promotion of another
    Regions,
    /// How soon a disabled link stops at Varnish
    Purge,
    /// A disable beside a dead node, and a block behind many others
    Waits,
    /// Redirects, cache bytes, creates, an import and a rebuild against the binary that `--other` names
    Against,
}

fn main() {
    let options = Options::parse();
    println!("{}", machine::describe());
    for benchmark in &options.benchmarks {
        match benchmark {
            Benchmark::Interfaces => interfaces::run(&options),
            Benchmark::Redirect => redirects::embedded(&options),
            Benchmark::Tls => tls::run(&options),
            Benchmark::Sustained => redirects::sustained(),
            Benchmark::Fleet => redirects::fleet(&options),
            Benchmark::Misses => redirects::misses(&options),
            Benchmark::Creates => writes::creates(&options),
            Benchmark::Backup => backup::run(&options),
            Benchmark::Busy => writes::busy(&options),
            Benchmark::Hostile => hostile::run(&options),
            Benchmark::Analytics => bulk::analytics(&options),
            Benchmark::Bulk => bulk::import_and_rebuild(&options),
            Benchmark::Citus => citus::run(&options),
            Benchmark::Feeds => feeds::run(&options),
            Benchmark::Checks => checks::run(&options),
            Benchmark::Batches => batches::run(&options),
            Benchmark::Expiries => expiries::run(),
            Benchmark::Erasures => erasures::run(),
            Benchmark::Reports => reports::run(&options),
            Benchmark::Block => block::run(&options),
            Benchmark::Growth => {
                growth::run(&options);
                neighbours::run(&options);
            }
            Benchmark::Neighbours => neighbours::run(&options),
            Benchmark::Properties => properties::run(&options),
            Benchmark::Regions => regions::run(&options),
            Benchmark::Purge => purge::run(),
            Benchmark::Waits => waits::run(),
            Benchmark::Against => against::run(&options),
        }
    }
}
