//! Finding the link that a create with `reuse` gets in place of a new one.
//!
//! The links table names candidates, the log after its checkpoint names the rest, and their streams decide. If there is none,
//! the request gets a reserved alias. Requests that overlap get the same one, so one makes the link and the others find it.

use std::{collections::HashMap, time::Duration};

use linkstone_domain::{Alias, Link, LinkKey, PlainLink, Refusal, Time};
use linkstone_event_store::Mark;
use linkstone_projector::changed_since;
use linkstone_service_core::{Problem, Result};

use crate::Commands;

/// If the projector is further behind than this, a request waits for it.
const MAX_UNPROJECTED_EVENTS: usize = 8192;
const REBUILD_WAIT: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_millis(20);
/// A reserved alias is given up only if its link has been stopped or changed since, so a second one nearly always holds.
const RESERVATIONS: usize = 4;

pub(super) struct Wanted {
    pub link: PlainLink,
    pub alias: Option<Alias>,
}

pub(super) enum Reuse {
    Existing(Box<Link>),
    /// Make it under this alias, and ask again if that conflicts.
    New(Alias),
    Refused(Refusal),
}

/// The links found so far, one place for each that is wanted.
struct Search<'a> {
    wanted: &'a [Wanted],
    answers: Vec<Option<Reuse>>,
    now: Time,
    /// The newest event of a link that is handed out.
    newest: Mark,
}

impl Commands {
    /// An answer for each, in order.
    pub(super) async fn reuse(&self, wanted: &[Wanted]) -> Result<Vec<Reuse>> {
        let store = &self.core.stores.store;
        let answers = wanted.iter().map(|_| None).collect();
        let mut search = Search { wanted, answers, now: store.clock.now().await?, newest: Mark::START };
        let chosen =
            wanted.iter().enumerate().filter_map(|(index, wanted)| Some((index, wanted.alias.clone()?)));
        for (index, _) in self.look_at_aliases(&mut search, chosen.collect()).await? {
            search.answers[index] = Some(Reuse::Refused(Refusal::AliasTaken));
        }
        self.look_for_links(&mut search).await?;
        self.reserve_for_the_rest(&mut search).await?;
        // Another request may have made the link, and a failover must not take it from this one.
        if search.newest != Mark::START {
            store.log.confirm_durable(search.newest).await?;
        }
        let answers: Option<_> = search.answers.into_iter().collect();
        answers.ok_or_else(|| Problem::unavailable("no reserved alias was free"))
    }

    /// It ends once all that are still open have no link, or else by the request's deadline.
    async fn look_for_links(&self, search: &mut Search<'_>) -> Result<()> {
        let stores = &self.core.stores;
        loop {
            let open = search.open();
            if open.is_empty() {
                return Ok(());
            }
            let links = Vec::from_iter(open.iter().map(|&index| &search.wanted[index].link));
            let Some(candidates) = stores.links.plain_links(&links).await? else {
                // The table is being rebuilt after an upgrade, and has no index to ask yet.
                return Err(Problem::projection_behind(REBUILD_WAIT));
            };
            self.take_those_wanted(search, candidates.keys).await?;
            let still_open = search.open();
            if still_open.is_empty() || !candidates.are_all && still_open.len() < open.len() {
                continue;
            }

            let Some(mut rows) =
                changed_since(&stores.store.log, candidates.as_of, MAX_UNPROJECTED_EVENTS).await?
            else {
                self.core.projection.until_caught_up().await?;
                continue;
            };
            rows.retain(|row| still_open.iter().any(|&index| search.is_wanted(index, &row.link)));
            self.take_those_wanted(search, rows.into_iter().map(|row| row.key).collect()).await?;
            if candidates.are_all || search.open().is_empty() {
                return Ok(());
            }
            // The table is full of candidates that have been stopped since, and may have more behind them.
            self.core.projection.until_caught_up().await?;
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    async fn take_those_wanted(&self, search: &mut Search<'_>, keys: Vec<LinkKey>) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        let mut histories = self.core.stores.store.log.histories(&keys).await?;
        for key in &keys {
            let Some((link, history)) = histories.take_readable(key).await? else { continue };
            for index in search.open() {
                if search.is_wanted(index, &link) {
                    search.found(index, &link, history.last_mark());
                }
            }
        }
        Ok(())
    }

    async fn reserve_for_the_rest(&self, search: &mut Search<'_>) -> Result<()> {
        let log = &self.core.stores.store.log;
        let wanted = search.wanted;
        for _ in 0..RESERVATIONS {
            let open = search.open();
            if open.is_empty() {
                break;
            }
            let proposed = Vec::from_iter(
                open.iter().map(|&index| (&wanted[index].link, Alias::generate(&mut rand::rng()))),
            );
            let reserved = log.reserve_aliases(&proposed, search.now).await?;
            for (index, alias) in
                self.look_at_aliases(search, open.into_iter().zip(reserved).collect()).await?
            {
                log.release_alias(&wanted[index].link, &alias).await?;
            }
        }
        Ok(())
    }

    /// Answers those whose alias is free or has the wanted link, and returns those whose alias has another.
    async fn look_at_aliases(
        &self,
        search: &mut Search<'_>,
        aliases: Vec<(usize, Alias)>,
    ) -> Result<Vec<(usize, Alias)>> {
        if aliases.is_empty() {
            return Ok(aliases);
        }
        // Items of a batch may share an alias, and each history can be taken only once.
        let mut by_key = HashMap::<LinkKey, Vec<_>>::new();
        for (index, alias) in aliases {
            let key = self.key_for_new(search.wanted[index].link.domain.as_ref(), &alias).await?;
            by_key.entry(key).or_default().push((index, alias));
        }
        let mut histories = self.core.stores.store.log.histories(Vec::from_iter(by_key.keys())).await?;
        let mut taken = Vec::new();
        for (key, askers) in by_key {
            let history = histories.take(&key).await?;
            let link = history.link()?;
            for (index, alias) in askers {
                match &link {
                    None => search.answers[index] = Some(Reuse::New(alias)),
                    Some(link) if search.is_wanted(index, link) => {
                        search.found(index, link, history.last_mark())
                    }
                    Some(_) => taken.push((index, alias)),
                }
            }
        }
        Ok(taken)
    }
}

impl Search<'_> {
    fn open(&self) -> Vec<usize> {
        (0..self.answers.len()).filter(|&index| self.answers[index].is_none()).collect()
    }

    fn is_wanted(&self, index: usize, link: &Link) -> bool {
        self.wanted[index].link.is(link, self.now)
    }

    fn found(&mut self, index: usize, link: &Link, last_event: Mark) {
        self.answers[index] = Some(Reuse::Existing(Box::new(link.clone())));
        self.newest = self.newest.max(last_event);
    }
}
