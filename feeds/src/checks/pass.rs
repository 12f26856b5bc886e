//! One slice of a pass through an owner's links: choosing them, asking, and keeping what was found.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use futures_util::{StreamExt, stream};
use linkstone_domain::{Health, Link, LinkKey, Time, Verdict};
use linkstone_event_store::{EventStore, Finding, Position};
use linkstone_projector::{Filter, LinkRow, Links};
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
    /// The last link that was looked at.
    end: Position,
}

/// How far a pass has come, and when and where the log stood at its start.
struct Pass {
    after: Position,
    started_at: Time,
    started_seq: Position,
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
        let mut pass = match self.progress(owner).await? {
            Some(pass) => pass,
            None => self.new_pass(now).await?,
        };
        let mut rows = self.links_after(owner, pass.after, now).await?;
        // Newer links fill the time until the next pass, and must not put it off, however many they are.
        let is_over = pass.after > 0 && rows.first().is_none_or(|next| next.seq > pass.started_seq);
        if is_over && !is_within(self.every, pass.started_at, now) {
            pass = self.new_pass(now).await?;
            rows = self.links_after(owner, 0, now).await?;
        }
        if rows.is_empty() {
            return Ok(false);
        }
        let slice = self.slice_of(owner, rows, now).await?;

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
        self.note_progress(owner, Pass { after: slice.end, ..pass }).await?;
        Ok(true)
    }

    async fn links_after(&self, owner: &str, after: Position, now: Time) -> Result<Vec<LinkRow>> {
        let filter = Filter { owner: Some(owner.to_owned()), ..Filter::default() };
        Ok(self.links.scan(&filter, None, after, SLICE_LINKS, now).await?.rows)
    }

    async fn slice_of(&self, owner: &str, rows: Vec<LinkRow>, now: Time) -> Result<Slice> {
        let known =
            self.store.findings.health_of(&Vec::from_iter(rows.iter().map(|row| &row.link)), now).await?;
        let mut histories = self.store.log.histories(Vec::from_iter(rows.iter().map(|row| &row.key))).await?;

        let mut slice = Slice::default();
        for (row, before) in rows.into_iter().zip(known) {
            slice.end = row.seq;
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

    async fn new_pass(&self, now: Time) -> Result<Pass> {
        Ok(Pass { after: 0, started_at: now, started_seq: self.store.log.head().await?.position })
    }

    async fn progress(&self, owner: &str) -> Result<Option<Pass>> {
        let select = sql("SELECT after_seq, started_at, started_seq FROM check_passes WHERE owner = $1");
        let Some(row) = self.store.db().fetch_optional(select.bind(owner)).await? else { return Ok(None) };
        Ok(Some(Pass {
            after: row.count("after_seq")?,
            started_at: row.time("started_at")?,
            started_seq: row.count("started_seq")?,
        }))
    }

    async fn note_progress(&self, owner: &str, pass: Pass) -> Result<()> {
        let upsert = sql("INSERT INTO check_passes VALUES ($1, $2, $3, $4)
                          ON CONFLICT (owner) DO UPDATE SET after_seq = $2, started_at = $3, started_seq = $4");
        self.store
            .db()
            .execute(upsert.bind(owner).bind(pass.after).bind(pass.started_at).bind(pass.started_seq))
            .await?;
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
