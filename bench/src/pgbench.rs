//! The baseline for durable writes: PostgreSQL committing one indexed `INSERT` at a time on each connection.

use std::fs;

use linkstone_tests::{Postgres, program, run, scratch_dir};

use crate::{links, machine, wrk::CONNECTIONS};

pub struct Pgbench(Postgres);

impl Pgbench {
    pub fn start() -> Self {
        let postgres = Postgres::start_durable();
        postgres.sql("CREATE TABLE links (alias TEXT PRIMARY KEY, destination TEXT NOT NULL); GRANT ALL ON links TO linkstone");
        Self(postgres)
    }

    pub fn inserts_per_second(&self, seconds: u64) -> f64 {
        let dir = scratch_dir();
        let script = dir.path().join("insert.sql");
        fs::write(
            &script,
            format!(
                "INSERT INTO links VALUES (gen_random_uuid(), '{}')",
                links::destination(1).replace(':', "")
            ),
        )
        .unwrap();
        let options = format!(
            "--no-vacuum --protocol=prepared --client={CONNECTIONS} --jobs=1 --time={seconds} --file"
        );
        machine::wait_until_quiet();
        let output = run(program("pgbench").args(options.split(' ')).arg(script).arg(self.0.url()));
        output
            .lines()
            .find_map(|line| line.strip_prefix("tps = ")?.split(' ').next()?.parse().ok())
            .expect(&output)
    }
}
