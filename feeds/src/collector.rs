//! Follows the link log and the click log, and sorts what it finds into the feeds.
//!
//! Items commit together with both positions and with the ids of their clicks, so each is stored once. No read model is
//! asked, so no rebuild has any effect here.

use std::{collections::hash_map::Entry, time::Duration};

use foldhash::{HashMap, HashSet};
use linkstone_domain::{Link, LinkKey, Rules, evolve};
use linkstone_event_store::{
    Error as LogError, Page, Recorded, StoredEvent,
    click_log::{ClickBatch, StoredBatch},
    consumer::{self, Consumer, Lead, Next},
};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::{
    Error, Feeds, Result,
    audience::Audience,
    checkpoint::{self, Checkpoint, Collected, PageEnd},
    feed, rewind,
};

const PAGE_EVENTS: usize = 1024;
const STEP_CLICKS: u64 = 40_000;
const LOOKUP_LINKS: usize = 1000;
const POLL: Duration = Duration::from_millis(400);
const POLL_WITHOUT_FEEDS: Duration = Duration::from_secs(1);

struct Collector<'a> {
    feeds: &'a Feeds,
    /// With the revision and the roster that it is true for. Another collector's steps would have passed it by.
    audience: Option<(Audience, [u64; 2])>,
}

impl Feeds {
    /// Fills the feeds until `shutdown`. Any number of processes may run it: one writes, and the others stand by.
    pub async fn collect(self, shutdown: CancellationToken) {
        let mut collector = Collector { feeds: &self, audience: None };
        shutdown.run_until_cancelled(Box::pin(consumer::follow(&mut collector, None))).await;
    }
}

impl Consumer for Collector<'_> {
    const NAME: &'static str = "the collector of feeds";
    const TAKEOVER_AFTER: Duration = Duration::from_secs(2);
    type Error = Error;

    async fn step(&mut self) -> Result<Next> {
        let (Feeds { db, clicks, .. }, known) = (self.feeds, self.audience.take());
        let Some(from) = Checkpoint::read(db).await? else { return Ok(Next::Pause(POLL_WITHOUT_FEEDS)) };
        let audience = match known {
            Some((audience, true_for)) if true_for == [from.revision, from.roster] => audience,
            _ => Audience::new(self.feeds.fetch(feed::select("ORDER BY id DESC")).await?),
        };
        let collected = Collected { click_position: from.click_position, ..Collected::default() };
        let mut step = Step { feeds: self.feeds, audience, collected };

        // The click head first, and its clicks only once the link log has been read: then none precedes its link's creation.
        let click_head = clicks.head().await?.position;
        let is_caught_up = step.collect_events(&from).await? && step.collect_clicks(click_head).await?;

        let Step { audience, collected, .. } = step;
        let has_news = collected.page_end.is_some() || collected.click_position != from.click_position;
        if has_news && !from.commit(db, collected, clicks.now().await?).await? {
            let has_rival = Checkpoint::read(db).await?.is_some_and(|now| now.revision != from.revision);
            return Ok(if has_rival { Next::StandBy } else { Next::Continue });
        }
        self.audience = Some((audience, [from.revision + u64::from(has_news), from.roster]));
        Ok(if is_caught_up { Next::Pause(POLL) } else { Next::Continue })
    }

    async fn lead(&mut self) -> Result<Lead> {
        let checkpoint = Checkpoint::read(&self.feeds.db).await?;
        Ok(Lead {
            is_vacant: checkpoint.is_none(),
            progress: checkpoint.map_or(0, |checkpoint| checkpoint.revision),
        })
    }
}

struct Step<'a> {
    feeds: &'a Feeds,
    audience: Audience,
    collected: Collected,
}

impl Step<'_> {
    /// Takes one page of the link log, and says whether that reached its head.
    async fn collect_events(&mut self, from: &Checkpoint) -> Result<bool> {
        let store = &self.feeds.store;
        let mut already_collected = HashSet::default();
        let page = match store.log.read(from.event_mark, PAGE_EVENTS).await {
            Err(LogError::Rewound(_)) => {
                let resume = rewind::resume_point(self.feeds).await?;
                (self.collected.lost_from, already_collected) = (Some(resume.lost_from), resume.collected);
                // What is known of links may come from events that are gone.
                self.audience = Audience::new(std::mem::take(&mut self.audience.feeds));
                self.audience.feeds.iter_mut().for_each(|feed| feed.after_event = 0);
                store.log.read(resume.mark, PAGE_EVENTS).await?
            }
            Ok(page) if page.through == from.event_mark => return Ok(true),
            page => page?,
        };

        let states = self.states_around(&page).await?;
        let mut events = Vec::new();
        for stored in &page.events {
            let Some((before, after)) = states.get(&stored.id) else { continue };
            self.audience.forget(after.id);
            // A transfer concerns both owners, and a change of tags the feeds of the old ones too.
            let kind = format!("link.{}", stored.kind);
            let mut feeds: Vec<_> =
                before.iter().chain([after]).flat_map(|link| self.audience.of(link, &kind)).collect();
            feeds.sort_unstable();
            feeds.dedup();
            feeds.retain(|&index| stored.position > self.audience.feeds[index].after_event);
            events.extend((!feeds.is_empty()).then_some(stored.id));
            for index in feeds.into_iter().filter(|_| !already_collected.contains(&stored.id)) {
                self.collected
                    .items
                    .entry(self.audience.feeds[index].id)
                    .or_default()
                    .push_event(after.id, stored.id);
            }
        }
        let at = page.events.last().map_or(store.clock.now().await?, |last| last.at);
        self.collected.page_end = Some(PageEnd { mark: page.through, at, events });
        Ok(!page.is_full)
    }

    /// By the id of each event of the page: its link just before it, and just after.
    async fn states_around(&self, page: &Page) -> Result<HashMap<Uuid, (Option<Link>, Link)>> {
        let (creations, changes): (Vec<_>, Vec<_>) =
            page.events.iter().partition(|stored| stored.version == 1);
        let mut states = HashMap::default();
        for stored in creations.into_iter().filter(|stored| stored.key().is_some()) {
            states.insert(
                stored.id,
                (None, evolve(None, stored.event()?, stored.at).map_err(|cause| stored.bad(cause))?),
            );
        }
        let keys: HashSet<LinkKey> = changes.iter().copied().filter_map(StoredEvent::key).collect();
        if keys.is_empty() {
            return Ok(states);
        }
        let wanted: HashSet<Uuid> = changes.iter().map(|stored| stored.id).collect();
        let mut histories = self.feeds.store.log.histories(&keys).await?;
        for key in &keys {
            let mut link = None;
            for Recorded { event, stored } in histories.take(key).await?.events {
                let before = wanted.contains(&stored.id).then(|| link.clone());
                let mut after = evolve(link, event, stored.at).map_err(|cause| stored.bad(cause))?;
                // No feed asks about them, and they can be large.
                after.properties.rules = Rules::default();
                states.extend(before.map(|before| (stored.id, (before, after.clone()))));
                link = Some(after);
            }
        }
        Ok(states)
    }

    /// Takes the next batches of the click log, and says whether that reached `head`.
    async fn collect_clicks(&mut self, head: u64) -> Result<bool> {
        let after = self.collected.click_position;
        if after < head {
            let wanted = self.audience.wants_clicks();
            let batches =
                if wanted { self.feeds.clicks.read(after, head, STEP_CLICKS).await? } else { Vec::new() };
            self.collected.click_position = batches.last().map_or(head, |last| last.position);
            for stored in batches {
                self.collect_batch(stored).await?;
                // Redirects may share the thread.
                tokio::task::yield_now().await;
            }
        }
        Ok(self.collected.click_position >= head)
    }

    async fn collect_batch(&mut self, stored: StoredBatch) -> Result<()> {
        // The clicks projection makes a dead letter of it, and does not count it either.
        let Ok(batch) = ClickBatch::decode(&stored.bytes) else { return Ok(()) };
        let seen = match self.collected.clicks.entry(batch.producer) {
            Entry::Occupied(seen) => seen.into_mut(),
            Entry::Vacant(unseen) => {
                unseen.insert(checkpoint::collected_clicks(&self.feeds.db, batch.producer).await?)
            }
        };
        let new = seen.claim(batch.sequences()).into_iter().flatten();
        let mut new: Vec<u16> = new.map(|sequence| (sequence - batch.first_sequence) as u16).collect();
        // A batch has each thread's clicks in a run of their own.
        new.sort_by_key(|&index| batch.clicks[usize::from(index)].at_ms);

        self.audience.forget_all_if_full();
        let picks = loop {
            match self.sort_clicks(&batch, &new) {
                Ok(picks) => break picks,
                Err(unknown) => self.learn_links(Vec::from_iter(unknown)).await?,
            }
        };
        for (feed, indexes) in self.audience.feeds.iter().zip(picks) {
            if !indexes.is_empty() && stored.position > feed.after_click {
                self.collected.items.entry(feed.id).or_default().push_clicks(&batch, &indexes);
            }
        }
        Ok(())
    }

    /// The indexes of each feed's clicks, or else the links that have yet to be learned.
    fn sort_clicks(&self, batch: &ClickBatch, indexes: &[u16]) -> Result<Vec<Vec<u16>>, HashSet<Uuid>> {
        let mut picks = vec![Vec::new(); self.audience.feeds.len()];
        let mut unknown = HashSet::default();
        for &index in indexes {
            let link = batch.clicks[usize::from(index)].link;
            match self.audience.of_clicks_on(link) {
                Some(feeds) => feeds.iter().for_each(|&feed| picks[feed].push(index)),
                None => drop(unknown.insert(link)),
            }
        }
        if unknown.is_empty() { Ok(picks) } else { Err(unknown) }
    }

    async fn learn_links(&mut self, ids: Vec<Uuid>) -> Result<()> {
        for ids in ids.chunks(LOOKUP_LINKS) {
            let mut histories = self.feeds.store.log.histories_by_id(ids).await?;
            for &id in ids {
                let link = histories.take(id).await?.map(|(link, _)| link);
                self.audience.learn(id, link.as_ref());
            }
        }
        Ok(())
    }
}
