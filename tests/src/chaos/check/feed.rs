//! A feed of everything has each event and each counted click once.

use std::collections::{BTreeMap, HashSet};

use super::{Rule, Violation};
use crate::chaos::history::{Fed, FeedItem, StoredLink};

pub fn check_feed(links: &BTreeMap<String, StoredLink>, feed: &[FeedItem]) -> Vec<Violation> {
    let (mut ids, mut by_link, mut found) = (HashSet::new(), BTreeMap::<&str, Vec<Fed>>::new(), Vec::new());
    for item in feed {
        found.extend((!ids.insert(&item.id)).then(|| Rule::FeedRepeats.broken(format!("{item:?}"))));
        by_link.entry(&item.link).or_default().push(item.what);
    }
    for (alias, link) in links {
        let items = by_link.remove(link.id.as_str()).unwrap_or_default();
        let (clicks, events): (Vec<Fed>, Vec<Fed>) = items.iter().partition(|what| **what == Fed::Click);
        let logged = Vec::from_iter(link.events.iter().map(|(at, _)| Fed::Event(*at)));
        if events != logged || clicks.len() as u64 != link.clicks || items.first() == Some(&Fed::Click) {
            let detail =
                format!("{alias} has {logged:?} and {} clicks, but the feed has {items:?}", link.clicks);
            found.push(Rule::FeedDiffers.broken(detail));
        }
    }
    found
}
