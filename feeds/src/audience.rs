//! Which feeds an event or a click belongs in.

use foldhash::HashMap;
use linkstone_domain::{Link, Tags};
use linkstone_identity::EVERY_OWNER;
use uuid::Uuid;

use crate::{CLICKED, Feed};

/// About 40 MB. When it is full, it starts empty again.
const MAX_KNOWN_LINKS: usize = 1_000_000;

/// Feeds are named by their index in [`Audience::feeds`].
pub struct Audience {
    pub feeds: Vec<Feed>,
    by_owner: HashMap<String, Vec<usize>>,
    /// The distinct sets of feeds that links' clicks go to. There are few, so a link needs only the index of one.
    sets: Vec<Vec<usize>>,
    set_indexes: HashMap<Vec<usize>, u32>,
    by_link: HashMap<u128, u32>,
}

impl Audience {
    pub fn new(feeds: Vec<Feed>) -> Self {
        let mut by_owner = HashMap::<_, Vec<_>>::default();
        for (index, feed) in feeds.iter().enumerate() {
            by_owner.entry(feed.owner.clone()).or_default().push(index);
        }
        let (sets, set_indexes, by_link) = Default::default();
        Self { feeds, by_owner, sets, set_indexes, by_link }
    }

    pub fn wants_clicks(&self) -> bool {
        self.feeds.iter().any(|feed| feed.wants(CLICKED))
    }

    /// The feeds of a link's owner, or of every owner, that take this type, and that name no tag or one that the link has.
    pub fn of(&self, link: &Link, kind: &str) -> impl Iterator<Item = usize> {
        let has = |tag: &String| link.tags.as_slice().iter().any(|own| Tags::fold(own) == Tags::fold(tag));
        // An erased link's tags are unknown, and a back end must hear of the erasure.
        let is_erasure = kind == "link.erased";
        let owners = [link.owner.as_str(), EVERY_OWNER].map(|owner| self.by_owner.get(owner));
        let owners = owners.into_iter().flatten().flatten().copied();
        owners.filter(move |&index| {
            self.feeds[index].wants(kind) && (is_erasure || self.feeds[index].tag.as_ref().is_none_or(has))
        })
    }

    /// `None` until the link has been learned.
    pub fn of_clicks_on(&self, link: Uuid) -> Option<&[usize]> {
        self.by_link.get(&link.as_u128()).map(|&set| &self.sets[set as usize][..])
    }

    /// Notes where a link's clicks go. Those of a link that the log has lost go nowhere.
    pub fn learn(&mut self, id: Uuid, link: Option<&Link>) {
        let set = link.map(|link| self.of(link, CLICKED).collect()).unwrap_or_default();
        let index = *self.set_indexes.entry(set).or_insert_with_key(|set| {
            self.sets.push(set.clone());
            self.sets.len() as u32 - 1
        });
        self.by_link.insert(id.as_u128(), index);
    }

    pub fn forget(&mut self, link: Uuid) {
        self.by_link.remove(&link.as_u128());
    }

    pub fn forget_all_if_full(&mut self) {
        if self.by_link.len() >= MAX_KNOWN_LINKS {
            self.by_link.clear();
        }
    }
}
