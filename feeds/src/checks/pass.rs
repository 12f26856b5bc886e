//! One slice of a pass through an owner's links: choosing them, asking, and keeping what was found.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use futures_util::{StreamExt, stream};
use linkstone_domain::{Health, Link, LinkKey, Time, Verdict};
use linkstone_event_store::{EventStore, Finding, Position};
use linkstone_projector::{Filter, LinkPage, Links};
use linkstone_service_core::ServiceStores;
use linkstone_sql::sql;
use url::Url;

use super::{pace::site_of, probe::Prober};
use crate::{Feeds, Result, segment::Broken};

const SLICE_LINKS: usize = 500;
/// A slice takes no further link once one site has this many URLs in it. So it is over in about as many seconds.
const SLICE_URLS_OF_A_SITE: usize = 20;
const SITES_AT_ONCE: usize = 16;

#[derive(Clone)]
pub struct Passes {
    store: EventStore,
    links: Links,
    feeds: Feeds,
    prober: Arc<Prober>,
    every: Duration,
}

#[derive(Default)]
struct Slice {
    /// Each with its health so far.
    links: Vec<(LinkKey, Link, Option<Health>)>,
    urls_by_site: HashMap<String, HashSet<Url>>,
    /// The last link that was looked at, if any.
    end: Option<Position>,
}

impl Passes {
    pub fn new(stores: &ServiceStores, prober: Prober, every: Duration) -> Self {
        let feeds = Feeds::new(stores.store.clone(), stores.click_log.clone());
        Self {
            store: stores.store.clone(),
            links: stores.links.clone(),
            feeds,
            prober: Arc::new(prober),
            every,
        }
    }

    /// Returns the owner, and whether more of its links may be waiting.
    pub async fn check_slice(self, owner: String) -> (String, Result<bool>) {
        let has_more = Box::pin(self.advance(&owner)).await;
        (owner, has_more)
    }

    async fn advance(&self, owner: &str) -> Result<bool> {
        let now = self.store.clock.now().await?;
        let select = sql("SELECT after_seq, started_at FROM check_passes WHERE owner = $1").bind(owner);
        let (after, started_at) = match self.store.db().fetch_optional(select).await? {
            Some(row) => (row.count("after_seq")?, row.time("started_at")?),
            None => (0, now),
        };
        let slice = self.next_slice(owner, after, now).await?;
        let Some(end) = slice.end else {
            let is_time_to_begin_again = after > 0 && !is_within(self.every, started_at, now);
            if is_time_to_begin_again {
                self.note_progress(owner, 0, now).await?;
            }
            return Ok(is_time_to_begin_again);
        };

        let verdicts = self.ask(slice.urls_by_site).await;
        let mut findings = Vec::new();
        let mut broken = Vec::new();
        for (key, link, before) in slice.links {
            let Some((verdict, rule)) = worst(&link, &verdicts) else { continue };
            let health = Health::after(before.as_ref(), verdict, rule, now);
            if health.has_just_broken() {
                broken.push((link.clone(), Broken::of(&link, &health)));
            }
            findings.push(Finding::new(key, &link, health));
        }
        // Feeds may be in another database. In this order a crash repeats an item, with the same id, and never loses it.
        self.feeds.announce(&broken).await?;
        self.store.findings.save(&findings).await?;
        self.note_progress(owner, end, started_at).await?;
        Ok(true)
    }

    async fn next_slice(&self, owner: &str, after: Position, now: Time) -> Result<Slice> {
        let filter = Filter { owner: Some(owner.to_owned()), ..Filter::default() };
        let LinkPage { rows, .. } = self.links.scan(&filter, None, after, SLICE_LINKS, now).await?;
        if rows.is_empty() {
            return Ok(Slice::default());
        }
        let known =
            self.store.findings.health_of(&Vec::from_iter(rows.iter().map(|row| &row.link)), now).await?;
        let mut histories = self.store.log.histories(Vec::from_iter(rows.iter().map(|row| &row.key))).await?;

        let mut slice = Slice::default();
        for (row, before) in rows.into_iter().zip(known) {
            slice.end = Some(row.seq);
            // A new link is checked at once, and the next pass may come right after. That must not count as another day.
            let is_fresh =
                before.as_ref().is_some_and(|it| is_within(self.every * 3 / 4, it.checked_at, now));
            // The table may trail the log, and so not know of a password that has just been set.
            let link = histories.take_readable(&row.key).await?.map(|(link, _)| link);
            let Some(link) = link.filter(|link| link.owner == owner && link.may_be_checked(now)) else {
                continue;
            };
            if is_fresh {
                continue;
            }
            let mut is_full = false;
            for (_, url) in urls(&link) {
                let of_site = slice.urls_by_site.entry(site_of(&url)).or_default();
                of_site.insert(url);
                is_full |= of_site.len() >= SLICE_URLS_OF_A_SITE;
            }
            let before = before.filter(|_| link.destinations().eq(row.link.destinations()));
            slice.links.push((row.key, link, before));
            if is_full {
                break;
            }
        }
        Ok(slice)
    }

    async fn ask(&self, urls_by_site: HashMap<String, HashSet<Url>>) -> HashMap<Url, Verdict> {
        let ask_site = |urls: HashSet<Url>| async move {
            let mut verdicts = Vec::new();
            for url in urls {
                verdicts.push((url.clone(), self.prober.check(url).await));
            }
            verdicts
        };
        let sites = Vec::from_iter(urls_by_site.into_values().map(ask_site));
        stream::iter(sites).buffer_unordered(SITES_AT_ONCE).concat().await.into_iter().collect()
    }

    async fn note_progress(&self, owner: &str, after: Position, started_at: Time) -> Result<()> {
        let upsert = sql("INSERT INTO check_passes VALUES ($1, $2, $3)
                          ON CONFLICT (owner) DO UPDATE SET after_seq = $2, started_at = $3");
        self.store.db().execute(upsert.bind(owner).bind(after).bind(started_at)).await?;
        Ok(())
    }
}

/// A time in the future is from a clock that was wrong, and holds nothing up.
fn is_within(span: Duration, earlier: Time, now: Time) -> bool {
    (now - earlier).to_std().is_ok_and(|passed| passed < span)
}

/// The link's destinations on the web, as they are asked for, each with the number of its rule.
fn urls(link: &Link) -> Vec<(Option<u32>, Url)> {
    let mut urls = Vec::new();
    for (number, destination) in (0..).zip(link.destinations()) {
        if destination.is_web()
            && let Ok(mut url) = Url::parse(destination.as_str())
        {
            url.set_fragment(None);
            urls.push(((number > 0).then_some(number), url));
        }
    }
    urls
}

fn worst(link: &Link, verdicts: &HashMap<Url, Verdict>) -> Option<(Verdict, Option<u32>)> {
    let mut worst: Option<(Verdict, Option<u32>)> = None;
    for (rule, url) in urls(link) {
        let verdict = verdicts.get(&url)?;
        if worst.as_ref().is_none_or(|(known, _)| verdict > known) {
            worst = Some((verdict.clone(), rule));
        }
    }
    worst
}
