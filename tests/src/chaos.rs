//! Runs a workload against real processes while faults strike, records every call, and checks the record.
//!
//! The seed fixes the faults and each client's choices. It does not fix the timing, so a violation is studied in its
//! saved [`History`], which [`check`] judges without any server.

mod balancer;
mod check;
mod databases;
mod faults;
mod fleet;
mod history;
mod hosts;
mod losses;
mod merges;
mod processes;
mod schedule;
mod settle;
mod summary;
mod wire;
mod workers;
mod workload;

use std::{thread, time::Duration};

pub use self::{
    check::{Rule, Violation, check},
    history::History,
    losses::{Loss, LossReport, Losses},
    summary::Totals,
};
use self::{fleet::Fleet, workload::Workload};

#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub seed: u64,
    /// How long clients and faults go on. Starting and settling come on top.
    pub duration: Duration,
    pub mode: Mode,
    /// From 1. Clients pause that many times less, and brief faults are added until there are about that many times more.
    pub pace: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// One process on SQLite.
    Embedded,
    /// Six processes on Redis and a PostgreSQL with followers.
    Cluster,
    /// The same on a Citus coordinator with two workers, which a third joins.
    Citus,
    /// No shards move, but the coordinator and a worker have synchronous standbys that take over.
    CitusWithStandbys,
}

impl Run {
    fn is_embedded(self) -> bool {
        self.mode == Mode::Embedded
    }

    /// Returns what happened, and what the processes logged.
    pub fn record(self) -> (History, String) {
        let mut fleet = Fleet::start(self);
        let workload =
            Workload::new(fleet.owner_clients(), fleet.visitor_clients(), fleet.tls_clients(), self);
        let feed = settle::start_feed(workload.owners.first());
        workload.hosts.set_up(&fleet.pebble, workload.owners.first());
        let mut history = History::default();
        let Fleet { processes, stores, pebble } = &mut fleet;
        thread::scope(|scope| {
            let began = workload.start_clients(scope, pebble);
            let (of_stores, of_processes): (Vec<_>, Vec<_>) =
                schedule::draw(self).into_iter().partition(|fault| fault.target.is_store());
            // A failover takes seconds, and must not hold up the other faults.
            let of_stores = scope.spawn(move || faults::inflict(stores, &of_stores, began, self.duration));
            let of_processes = faults::inflict(processes, &of_processes, began, self.duration);
            faults::record([of_processes, of_stores.join().unwrap()].concat(), &mut history);
        });
        fleet.stores.finish(&mut history);
        let settled = settle::settle(&mut fleet, &workload, &feed, &mut history);
        history.ended = Some(history::now());
        let logs = fleet.processes.logs();
        let panics = logs.lines().filter(|line| line.contains("panicked at")).map(str::to_owned);
        history
            .failures
            .extend(settled.err().into_iter().chain(panics).chain(fleet.processes.crashes.drain(..)));
        (history, logs)
    }
}
