//! Appends planned links, and judges those whose alias is taken. A dry run differs only in not appending.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, RandomState},
};

use linkstone_domain::{Event, Link, LinkKey, Rules, Time};
use linkstone_event_store::{Append, Appended};
use linkstone_identity::Action;
use linkstone_service_core::{Caller, Problem, Result};
use linkstone_transfer::BadRow;

use super::{
    plan::{Plan, Planned, PlannedRow},
    report::{RowOutcome, Tally},
};
use crate::Commands;

/// How many aliases are derived for a row before it fails.
const ATTEMPTS: usize = 8;

pub(super) struct ImportWriter<'a> {
    commands: &'a Commands,
    caller: &'a Caller,
    plan: &'a Plan,
    dry_run: bool,
    /// The line and destination of each link that this run has made or would have. Keyed hashes stand in for keys and
    /// destinations; they decide what is reported, and never what is written.
    made: HashMap<u64, Made>,
    hasher: RandomState,
    /// The rows of this batch, and the last of the one before, of which an alias has arrived.
    arrived: HashSet<u64>,
    /// If not, the aliases of one row may be far apart, and no row leaves `arrived`.
    pub is_in_order: bool,
    pub report: Tally,
}

#[derive(Clone, Copy)]
struct Made {
    line: u32,
    destination: u32,
}

/// The link that has an alias.
#[derive(Clone)]
struct Holder {
    link: Link,
    /// If an import made it: for whom, and where it first led. An erased link has forgotten the second.
    imported: Option<(String, String)>,
}

/// What became of an attempt to create a link.
enum Claimed {
    Made,
    HeldBy(Box<Holder>),
    /// A link that it may take a URL from was made in between, so it has to be checked again.
    Overtaken,
}

impl<'a> ImportWriter<'a> {
    pub fn new(commands: &'a Commands, caller: &'a Caller, plan: &'a Plan, dry_run: bool) -> Self {
        let (made, hasher, arrived, report) = Default::default();
        Self { commands, caller, plan, dry_run, made, hasher, arrived, report, is_in_order: true }
    }

    pub async fn write(&mut self, steps: Vec<PlannedRow>) -> Result<()> {
        let now = self.commands.core.stores.store.clock.now().await?;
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
        pending = self.without_former_links(pending, now).await?;
        let last_row = pending.last().map(|planned| planned.row);
        // The aliases of one row take turns, so that its clicks go to the first that is free.
        while !pending.is_empty() {
            let mut previous = None;
            let mut turn =
                Vec::from_iter(pending.extract_if(.., |it| previous.replace(it.row) != Some(it.row)));
            turn.iter_mut()
                .filter(|it| self.arrived.contains(&it.row))
                .for_each(Planned::drop_clicks_and_warnings);
            self.create(turn, now, &mut problems).await?;
        }
        if self.is_in_order {
            self.arrived.retain(|row| Some(*row) == last_row);
        }
        self.report.0.preview.sort_by_key(|link| link.line);
        problems.sort_by_key(|problem| problem.line);
        self.report.fail(problems);
        Ok(())
    }

    /// Reports the rows without an alias that the first release has imported, and returns the others.
    async fn without_former_links(&mut self, rows: Vec<Planned>, now: Time) -> Result<Vec<Planned>> {
        let mut rows = Vec::from_iter(rows.into_iter().map(Some));
        for _ in 0..ATTEMPTS {
            let former_key = |planned: &Planned| {
                Some(self.plan.key(planned.link.domain.as_ref(), &planned.public_seed?.alias()))
            };
            let keys = Vec::from_iter(rows.iter().map(|row| former_key(row.as_ref()?)));
            if keys.iter().all(Option::is_none) {
                break;
            }
            let holders = self.holders(Vec::from_iter(keys.iter().map(Option::as_ref))).await?;
            for (row, holder) in rows.iter_mut().zip(holders) {
                let Some((planned, seed)) =
                    row.as_mut().and_then(|it| it.public_seed.take().map(|seed| (it, seed)))
                else {
                    continue;
                };
                match holder {
                    Some(holder) if self.is_same_link(planned, &holder) => {
                        self.plan.derive_alias(planned, seed);
                        if let Some(planned) = row.take() {
                            self.report.add(self.commands, planned, self.unchanged(holder), now).await?;
                        }
                    }
                    Some(_) => planned.public_seed = Some(seed.next()),
                    None => {}
                }
            }
        }
        Ok(rows.into_iter().flatten().collect())
    }

    async fn create(
        &mut self,
        mut pending: Vec<Planned>,
        now: Time,
        problems: &mut Vec<BadRow>,
    ) -> Result<()> {
        for attempt in 1..=ATTEMPTS {
            if pending.is_empty() {
                break;
            }
            self.commands.core.check_not_revoked(self.caller).await?;
            pending = self.without_shadowing(pending, problems).await?;
            let holders = self.claim(&pending, now).await?;
            for (mut planned, claimed) in std::mem::take(&mut pending).into_iter().zip(holders) {
                let holder = match claimed {
                    Claimed::Made => None,
                    Claimed::HeldBy(link) => Some(*link),
                    Claimed::Overtaken if attempt < ATTEMPTS => {
                        pending.push(planned);
                        continue;
                    }
                    Claimed::Overtaken => {
                        return Err(Problem::unavailable("links beside a new one are made too fast"));
                    }
                };
                match (self.judge(&planned, holder), planned.seed) {
                    (Ok(outcome), _) => {
                        self.arrived.insert(planned.row);
                        self.report.add(self.commands, planned, outcome, now).await?;
                    }
                    (Err(_), Some(seed)) if attempt < ATTEMPTS => {
                        self.plan.derive_alias(&mut planned, seed.next());
                        pending.push(planned);
                    }
                    (Err(problem), _) => problems.push(problem),
                }
            }
        }
        Ok(())
    }

    /// The checks that the plan cannot make, since they read the store. A block may come in the middle of a file.
    async fn refusal(&self, Planned { line, link, .. }: &Planned) -> Result<Option<BadRow>> {
        let check = async {
            self.commands.check_not_blocked(Some(&link.destination), Some(&link.properties.rules)).await?;
            self.commands.check_not_hidden(link.domain.as_ref(), &link.alias, &link.destination).await
        };
        match check.await {
            Err(problem) if problem.is_outage() => Err(problem),
            checked => Ok(checked.err().map(|problem| BadRow::new(*line, problem.code, problem.detail))),
        }
    }

    async fn without_shadowing(
        &self,
        rows: Vec<Planned>,
        problems: &mut Vec<BadRow>,
    ) -> Result<Vec<Planned>> {
        let links =
            rows.iter().map(|planned| (&*planned.link, self.plan.case_of(planned.link.domain.as_ref())));
        let clearances = self.commands.clear(&self.plan.domains, &Vec::from_iter(links)).await?;
        let mut cleared = Vec::with_capacity(rows.len());
        for (planned, clearance) in rows.into_iter().zip(clearances) {
            match clearance {
                Ok(free) => cleared.push(Planned { free, ..planned }),
                Err(problem) => problems.push(BadRow::new(planned.line, problem.code, problem.detail)),
            }
        }
        Ok(cleared)
    }

    /// Creates each link whose alias is free.
    async fn claim(&self, batch: &[Planned], now: Time) -> Result<Vec<Claimed>> {
        let mut is_written = vec![false; batch.len()];
        if !self.dry_run && !batch.is_empty() {
            let actor = self.caller.actor();
            let mut appends = Vec::with_capacity(batch.len());
            for planned in batch {
                appends.push(
                    Append::new(&planned.key, 0, &planned.events(now)?, now, &actor)
                        .while_free(&planned.free),
                );
            }
            let outcomes = self.commands.core.stores.store.log.append_all(appends).await?;
            is_written = outcomes.iter().map(|outcome| matches!(outcome, Appended::At(_))).collect();
        }
        let unwritten =
            batch.iter().zip(&is_written).map(|(planned, is_written)| (!is_written).then_some(&planned.key));
        let holders = self.holders(unwritten.collect()).await?;
        let claimed = holders.into_iter().zip(is_written).map(|(holder, is_written)| match holder {
            Some(link) => Claimed::HeldBy(Box::new(link)),
            None if is_written || self.dry_run => Claimed::Made,
            None => Claimed::Overtaken,
        });
        Ok(claimed.collect())
    }

    /// The link that has each of these aliases, if any.
    async fn holders(&self, keys: Vec<Option<&LinkKey>>) -> Result<Vec<Option<Holder>>> {
        let (log, wanted) =
            (&self.commands.core.stores.store.log, Vec::from_iter(keys.iter().flatten().copied()));
        let mut holders = HashMap::<&LinkKey, Holder>::new();
        if !wanted.is_empty() {
            let mut histories = log.histories(wanted.clone()).await?;
            for key in wanted {
                let history = histories.take(key).await?;
                let Some(mut link) = history.link()? else { continue };
                // No row is judged by them, and they can be large.
                link.properties.rules = Rules::default();
                let imported = match history.events.into_iter().next().map(|first| first.event) {
                    Some(Event::Created(new)) if new.imported.is_some() => {
                        Some((new.owner, new.destination.to_string()))
                    }
                    _ => None,
                };
                holders.insert(key, Holder { link, imported });
            }
            // The report vouches for the links that it calls unchanged.
            if !self.dry_run && !holders.is_empty() {
                log.confirm_durable(histories.as_of).await?;
            }
        }
        Ok(keys.into_iter().map(|key| holders.get(key?).cloned()).collect())
    }

    /// Whether someone else's link leads to the same place is not for this caller to find out.
    fn is_same_link(&self, planned: &Planned, Holder { link, imported }: &Holder) -> bool {
        let wanted = planned.link.destination.as_str();
        if self.caller.can(Action::ReadLinksOf(&link.owner)) && link.destination.as_str() == wanted {
            return true;
        }
        // A row without an alias would otherwise be given another, and so bring back a link that has since been
        // erased, or double one that was edited or given away.
        let Some((owner, first_destination)) = imported else { return false };
        planned.seed.is_some()
            && *owner == planned.link.owner
            && (link.is_erased() || first_destination == wanted)
    }

    fn unchanged(&self, Holder { link, .. }: Holder) -> RowOutcome {
        RowOutcome::Unchanged(self.caller.can(Action::ReadLinksOf(&link.owner)).then(|| Box::new(link)))
    }

    fn judge(&mut self, planned: &Planned, holder: Option<Holder>) -> Result<RowOutcome, BadRow> {
        let taken = |by: &str| {
            let detail = format!("alias \"{}\" {by}, and an alias is never reassigned", planned.link.alias);
            Err(BadRow::new(planned.line, "alias_taken", detail))
        };
        let key = self.hasher.hash_one(&planned.key);
        let destination = self.hasher.hash_one(planned.link.destination.as_str()) as u32;
        let earlier = self.made.get(&key).filter(|_| self.dry_run || holder.is_some());
        match (earlier, holder) {
            (Some(made), _) if made.destination == destination => Ok(RowOutcome::Unchanged(None)),
            (Some(made), _) => taken(&format!("is on line {} with another destination", made.line)),
            (None, Some(holder)) if self.is_same_link(planned, &holder) => Ok(self.unchanged(holder)),
            (None, Some(holder)) if !self.caller.can(Action::ReadLinksOf(&holder.link.owner)) => {
                taken("is taken")
            }
            (None, Some(holder)) if holder.link.is_erased() => taken("belongs to a link that was erased"),
            (None, Some(_)) => taken("is taken by a link with another destination"),
            (None, None) => {
                self.made.insert(key, Made { line: planned.line as u32, destination });
                Ok(RowOutcome::Created)
            }
        }
    }
}
