//! Runs a workload against real processes while faults strike, records every call, and checks the record.
//!
//! The seed fixes the faults and each client's choices. It does not fix the timing, so a violation is studied in its
//! saved [`History`], which [`check`] judges without any server.

mod check;
mod databases;
mod fleet;
mod history;
mod losses;
mod schedule;
mod settle;
mod wire;
mod workers;
mod workload;

use std::{thread, time::Duration};

pub use self::{
    check::{Rule, Violation, check},
    history::History,
    losses::{Loss, LossReport, Losses},
};
use self::{fleet::Fleet, workload::Workload};

#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub seed: u64,
    /// How long clients and faults go on. Starting and settling come on top.
    pub duration: Duration,
    pub mode: Mode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// One process on SQLite.
    Embedded,
    /// Six processes on Redis and a PostgreSQL with followers.
    Cluster,
    /// The same on a Citus coordinator with two workers, which a third joins.
    Citus,
}

impl Run {
    fn is_embedded(self) -> bool {
        self.mode == Mode::Embedded
    }

    /// Returns what happened, and what the processes logged.
    pub fn record(self) -> (History, String) {
        let mut fleet = Fleet::start(self);
        let feed = settle::start_feed(&fleet.owner_clients()[0]);
        let workload = Workload::new(fleet.owner_clients(), fleet.visitor_clients(), self.duration);
        let mut history = History::default();
        thread::scope(|scope| {
            workload.start_clients(scope, self.seed);
            fleet.suffer(&schedule::draw(self), &mut history);
        });
        let settled = settle::settle(&mut fleet, &workload, &feed, &mut history);
        history.ended = Some(history::now());
        let logs = fleet.logs();
        let panics = logs.lines().filter(|line| line.contains("panicked at")).map(str::to_owned);
        history.failures.extend(settled.err().into_iter().chain(panics).chain(fleet.crashes.drain(..)));
        (history, logs)
    }
}
