//! The filter `health=broken`.

use std::collections::HashMap;

use linkstone_domain::LinkKey;
use linkstone_projector::Filter;
use linkstone_service_core::Result;

use crate::Queries;

const MAX_BROKEN_LINKS: usize = 100_000;
const READ_LINKS: usize = 1000;

impl Queries {
    /// The links of this owner, or of all, that are broken as they are now. One that has been mended since its check is not.
    pub(super) async fn broken_links(&self, owner: Option<&str>) -> Result<Vec<LinkKey>> {
        let stores = &self.core.stores;
        let now = stores.store.clock.now().await?;
        let mut keys = Vec::new();
        for findings in stores.store.findings.broken(owner, MAX_BROKEN_LINKS).await?.chunks(READ_LINKS) {
            let by_link: HashMap<_, _> = findings.iter().map(|finding| (finding.link, finding)).collect();
            let wanted = findings.iter().map(|finding| finding.key.clone()).collect();
            let filter = Filter { keys: Some(wanted), ..Filter::default() };
            let mut after = Some(0);
            while let Some(seq) = after {
                let page = stores.links.scan(&filter, None, seq, READ_LINKS, now).await?;
                after = page.rows.last().filter(|_| page.has_more).map(|last| last.seq);
                for row in page.rows {
                    if by_link.get(&row.link.id).is_some_and(|finding| finding.holds_for(&row.link, now)) {
                        keys.push(row.key);
                    }
                }
            }
        }
        Ok(keys)
    }
}
