//! What a run has done, in figures.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use super::history::{Answer, Call, Command, History, HostAnswer, Shown};

/// Health checks, handshakes and the reads for the final verdict are in none of these.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub calls: usize,
    /// The calls that got a 503, or no answer.
    pub unknown: usize,
    pub visits: usize,
    pub faults: usize,
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { calls, unknown, visits, faults } = *self;
        let percent = 100.0 * unknown as f64 / calls.max(1) as f64;
        let operations = calls + visits;
        write!(
            f,
            "total: {operations} operations, {faults} faults, {unknown} of {calls} API calls unknown ({percent:.1}%)"
        )
    }
}

impl History {
    pub fn totals(&self) -> Totals {
        let host_changes = self.host_changes.get(1..).unwrap_or_default();
        Totals {
            calls: self.calls.len() + host_changes.len() + self.reports.len(),
            unknown: self.calls.iter().filter(|call| call.answer == Answer::Unknown).count()
                + host_changes.iter().filter(|change| change.answer == HostAnswer::Unknown).count()
                + self.reports.iter().filter(|report| report.total.is_none()).count(),
            visits: self.visits.len(),
            faults: self.faults.len(),
        }
    }
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let is_unknown = |call: &&Call| call.answer == Answer::Unknown;
        let writes = || self.calls.iter().filter(|call| call.command != Command::Read);
        let pending = self.calls.iter().filter(
            |call| matches!(call.answer, Answer::Link { in_force: Some(time), .. } if time != call.end),
        );
        let unknown = writes().filter(is_unknown).count();
        writeln!(
            f,
            "writes to links: {} ({unknown} unknown, {} pending)",
            writes().count(),
            pending.count()
        )?;
        writeln!(f, "visits: {} ({} redirected)", self.visits.len(), self.redirects())?;
        let links = || self.links.iter().flat_map(BTreeMap::values);
        let events: usize = links().map(|link| link.events.len()).sum();
        let clicks: u64 = links().map(|link| link.clicks).sum();
        writeln!(f, "links: {} ({events} events, {clicks} clicks)", links().count())?;
        writeln!(f, "feed: {} items", self.feed.as_ref().map_or(0, Vec::len))?;
        let links_with = |wanted: fn(&Command) -> bool| {
            links().filter(|link| link.events.iter().any(|(_, command)| wanted(command))).count()
        };
        writeln!(
            f,
            "of these: {} edited, {} frozen, {} with a start, {} with a password, {} used up, {} erased",
            links_with(|command| matches!(command, Command::Edit { .. })),
            links_with(|command| *command == Command::Freeze),
            links_with(|command| matches!(command, Command::Create { terms, .. } if terms.starts.is_some())),
            links_with(|command| match command {
                Command::Create { terms, .. } => terms.password.is_some(),
                other => matches!(other, Command::SetPassword { .. }),
            }),
            links_with(|command| *command == Command::UsedUp),
            links_with(|command| *command == Command::Erase),
        )?;
        let hosts = BTreeSet::from_iter(self.host_changes.iter().map(|change| &change.host));
        let trusted = || self.handshakes.iter().filter(|handshake| handshake.shown == Shown::Trusted);
        let certified = BTreeSet::from_iter(trusted().map(|handshake| &handshake.host));
        writeln!(
            f,
            "hosts: {}; {} names showed a certificate, in {} of {} handshakes",
            hosts.len(),
            certified.len(),
            trusted().count(),
            self.handshakes.len()
        )?;
        writeln!(f, "reports: {}, while {} layers were merged", self.reports.len(), self.merged_layers)?;
        writeln!(
            f,
            "no faults: {} that struck nothing, {} moves of a shard",
            self.harmless.len(),
            self.moved_shards
        )?;
        let mut kinds = BTreeMap::<&str, usize>::new();
        self.faults.iter().for_each(|fault| *kinds.entry(&fault.kind).or_default() += 1);
        let kinds: Vec<_> = kinds.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
        writeln!(f, "faults: {} ({})", self.faults.len(), kinds.join(", "))?;
        write!(f, "{}", self.totals())
    }
}
