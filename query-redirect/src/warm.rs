//! Fills the cache with the newest links, beside live traffic. Readiness does not wait for it.

use linkstone_domain::Target;
use linkstone_event_store::Position;
use linkstone_projector::Links;

use crate::fill::Fills;

const PAGE_LINKS: usize = 1024;

pub(crate) async fn warm(table: &Links, fills: &Fills) -> linkstone_projector::Result<()> {
    let cache = &fills.caches.links;
    let mut before = Some(Position::MAX);
    // The other half is left to links that are really visited.
    while let Some(seq) = before.filter(|_| cache.weight() < cache.capacity() / 2) {
        let page = table.newest_redirects(seq, PAGE_LINKS).await?;
        fills.witness(page.epoch, page.as_of);
        let offer = |(key, redirect): &&(_, _)| {
            fills.offer(key, Target::new(redirect), page.epoch, page.as_of.position)
        };
        before = if page.found.iter().filter(offer).count() > 0 { page.oldest } else { None };
    }
    Ok(())
}
