//! Fills the cache with the newest links, beside live traffic. Readiness does not wait for it.

use linkstone_event_store::Position;

use crate::Node;

const PAGE_LINKS: usize = 1024;

impl Node {
    pub(crate) async fn warm(&self) -> linkstone_projector::Result<()> {
        let links = &self.fills.caches.links;
        let mut before = Some(Position::MAX);
        // The other half is left to links that are really visited.
        while let Some(seq) = before.filter(|_| links.weight() < links.capacity() / 2) {
            let page = self.stores.links.newest_redirects(seq, PAGE_LINKS).await?;
            self.fills.witness(page.epoch, page.as_of);
            let taken = page
                .found
                .iter()
                .filter(|(key, redirect)| self.offer(key, redirect, page.epoch, page.as_of.position));
            before = if taken.count() > 0 { page.oldest } else { None };
        }
        Ok(())
    }
}
