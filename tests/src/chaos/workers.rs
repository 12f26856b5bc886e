//! What a run does to a Citus cluster.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

use crate::{Postgres, Process};

/// The projections commit about once a second.
const COMMIT_WAIT_SECONDS: u32 = 2;

/// Pauses a worker as soon as it has prepared a transaction, or else after a while.
pub fn pause_in_commit(worker: &Postgres) {
    let wait = format!(
        "DO $$ BEGIN
             WHILE NOT EXISTS (SELECT FROM pg_prepared_xacts)
                   AND clock_timestamp() < statement_timestamp() + interval '{COMMIT_WAIT_SECONDS}s' LOOP
                 PERFORM pg_sleep(0.0005);
             END LOOP;
         END $$; SELECT 1;\n"
    );
    // A commit is over sooner than psql could end, so the pause does not wait for that.
    let mut psql = worker.psql().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    psql.stdin.take().unwrap().write_all(wait.as_bytes()).unwrap();
    BufReader::new(psql.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    worker.pause();
    psql.kill().and_then(|()| psql.wait()).unwrap();
}

/// Moves shards in the background, for as long as that takes. Other faults may well make it fail.
#[derive(Default)]
pub struct Rebalancer {
    /// The statement that adds the third worker.
    join: Option<String>,
    running: Option<Process>,
    finished: usize,
    moved_shards: usize,
}

impl Rebalancer {
    /// Unless one is still running: spreads the shards over three workers, or after that has succeeded, over two again.
    pub fn start(&mut self, coordinator: &mut Postgres) {
        if self.running.as_ref().is_some_and(|running| running.exit_status().is_none()) {
            return;
        }
        self.finish();
        let join = self.join.get_or_insert_with(|| coordinator.start_worker());
        let third = coordinator.workers()[2].address().port();
        let takes_shards = self.finished.is_multiple_of(2);
        let mut psql = coordinator.psql();
        psql.args(["--command", join, "--command"]);
        psql.arg(format!(
            "SELECT citus_set_node_property('127.0.0.1', {third}, 'shouldhaveshards', {takes_shards})"
        ));
        psql.args(["--command", "SELECT rebalance_table_shards(rebalance_strategy => 'by_shard_count')"]);
        self.running = Some(Process::spawn(psql));
    }

    /// Waits for the one that is running, and returns how many shards all have moved.
    pub fn finish(&mut self) -> usize {
        if let Some(rebalance) = self.running.take() {
            let has_failed = !rebalance.wait().success();
            self.finished += usize::from(!has_failed);
            self.moved_shards +=
                rebalance.log().matches("Moving shard").count().saturating_sub(has_failed.into());
        }
        self.moved_shards
    }
}
