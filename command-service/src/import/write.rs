//! Appends planned links, and judges those whose alias is taken. A dry run differs only in not appending.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
};

use linkstone_domain::{Link, LinkKey, Time};
use linkstone_event_store::{Append, Appended};
use linkstone_transfer::BadRow;

use super::{
    ImportReport,
    plan::{Plan, Planned, PlannedRow},
    report::RowOutcome,
};
use crate::{Action, Caller, Result, Service};

/// How many aliases are derived for a row before it fails.
const ATTEMPTS: usize = 8;

pub(super) struct ImportWriter<'a> {
    service: &'a Service,
    caller: &'a Caller,
    plan: &'a Plan,
    dry_run: bool,
    /// The line and destination of each link that this run has made or would have. Keyed hashes stand in for keys and
    /// destinations; they decide what is reported, and never what is written.
    made: HashMap<u64, Made>,
    hasher: RandomState,
    pub report: ImportReport,
}

#[derive(Clone, Copy)]
struct Made {
    line: u32,
    destination: u32,
}

impl<'a> ImportWriter<'a> {
    pub fn new(service: &'a Service, caller: &'a Caller, plan: &'a Plan, dry_run: bool) -> Self {
        let (made, hasher, report) = Default::default();
        Self { service, caller, plan, dry_run, made, hasher, report }
    }

    pub async fn write(&mut self, steps: Vec<PlannedRow>) -> Result<()> {
        let now = self.service.stores.store.clock.now().await?;
        let (mut pending, mut problems) = (Vec::new(), Vec::new());
        for step in steps {
            match step {
                Ok(planned) => match self.refusal(&planned).await? {
                    None => pending.push(planned),
                    Some(problem) => problems.push(problem),
                },
                Err(problem) => problems.push(problem),
            }
        }
        for attempt in 1..=ATTEMPTS {
            if pending.is_empty() {
                break;
            }
            self.service.check_not_revoked(self.caller).await?;
            let holders = match self.claim(&pending, now).await {
                // Nothing was written. The rows that every release understands can still go in.
                Err(problem) if problem.code == "old_node" => {
                    let is_new = |planned: &mut Planned| {
                        !planned.link.properties().is_plain() || !planned.link.alias.is_narrow()
                    };
                    problems.extend(
                        pending
                            .extract_if(.., is_new)
                            .map(|planned| BadRow::new(planned.line, problem.code, &problem.detail)),
                    );
                    if pending.is_empty() { Vec::new() } else { Box::pin(self.claim(&pending, now)).await? }
                }
                holders => holders?,
            };
            for (mut planned, holder) in std::mem::take(&mut pending).into_iter().zip(holders) {
                match self.judge(&planned, holder) {
                    Ok(outcome) => self.report.add(self.service, planned, outcome, now)?,
                    Err(_) if planned.seed.is_some() && attempt < ATTEMPTS => {
                        self.plan.derive_again(&mut planned);
                        pending.push(planned);
                    }
                    Err(problem) => problems.push(problem),
                }
            }
        }
        problems.sort_by_key(|problem| problem.line);
        self.report.fail(problems);
        Ok(())
    }

    /// The checks that the plan cannot make, since they read the store. A block may come in the middle of a file.
    async fn refusal(&self, Planned { line, link, .. }: &Planned) -> Result<Option<BadRow>> {
        let check = async {
            self.service.check_not_blocked(Some(&link.destination), Some(&link.properties().rules)).await?;
            self.service.check_not_hidden(link.domain.as_ref(), &link.alias, &link.destination).await
        };
        match check.await {
            Err(problem) if problem.is_outage() => Err(problem),
            checked => Ok(checked.err().map(|problem| BadRow::new(*line, problem.code, problem.detail))),
        }
    }

    /// Creates each link whose alias is free. For each of the others, returns the link that has the alias.
    async fn claim(&self, batch: &[Planned], now: Time) -> Result<Vec<Option<Link>>> {
        let log = &self.service.stores.store.log;
        let mut may_be_taken = vec![true; batch.len()];
        if !self.dry_run {
            let actor = self.caller.actor();
            let append =
                |planned: &Planned| Ok(Append::new(&planned.key, 0, &planned.events(now)?, now, &actor));
            let outcomes = log.append_all(batch.iter().map(append).collect::<Result<_>>()?).await?;
            may_be_taken = outcomes.iter().map(|outcome| !matches!(outcome, Appended::At(_))).collect();
        }
        let keys = || batch.iter().zip(&may_be_taken).map(|(planned, &taken)| taken.then_some(&planned.key));
        let mut holders = HashMap::<&LinkKey, Link>::new();
        if may_be_taken.contains(&true) {
            let mut histories = log.histories(keys().flatten().collect::<Vec<_>>()).await?;
            for key in keys().flatten() {
                holders.extend(histories.take(key)?.link()?.map(|link| (key, link)));
            }
            // The report vouches for the links that it calls unchanged.
            if !self.dry_run {
                log.confirm_durable(histories.as_of).await?;
            }
        }
        Ok(keys().map(|key| holders.get(key?).cloned()).collect())
    }

    fn judge(&mut self, planned: &Planned, holder: Option<Link>) -> Result<RowOutcome, BadRow> {
        let taken = |by: &str| {
            let detail = format!("alias \"{}\" {by}, and an alias is never reassigned", planned.link.alias);
            Err(BadRow::new(planned.line, "alias_taken", detail))
        };
        let key = self.hasher.hash_one(&planned.key);
        let destination = self.hasher.hash_one(planned.link.destination.as_str()) as u32;
        let earlier = self.made.get(&key).filter(|_| self.dry_run || holder.is_some());
        match (earlier, holder) {
            (Some(made), _) if made.destination == destination => Ok(RowOutcome::Unchanged),
            (Some(made), _) => taken(&format!("is on line {} with another destination", made.line)),
            // Whether someone else's link leads to the same place is not for this caller to find out.
            (None, Some(link)) if !self.caller.can(Action::ReadLinksOf(&link.owner)) => taken("is taken"),
            (None, Some(link)) if link.destination.as_str() == planned.link.destination.as_str() => {
                Ok(RowOutcome::Unchanged)
            }
            (None, Some(_)) => taken("is taken by a link with another destination"),
            (None, None) => {
                self.made.insert(key, Made { line: planned.line as u32, destination });
                Ok(RowOutcome::Created)
            }
        }
    }
}
