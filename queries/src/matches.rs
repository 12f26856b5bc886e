//! All the links that a filter finds, for work on them in steps.

use linkstone_api_types::ListFilter;
use linkstone_domain::Time;
use linkstone_event_store::Position;
use linkstone_projector::LinkPage;
use linkstone_service_core::{Caller, Result};
use uuid::Uuid;

use super::list::Selection;
use crate::Queries;

/// Where a walk through a filter's links stands. It leaves out links that were made after it began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Walk {
    pub after: Position,
    pub through: Position,
    /// When it began. A link that starts or expires by the clock since then is judged as it was.
    pub at: Time,
}

impl Queries {
    /// A walk that begins now, for links that are named one by one. What is read of them afterwards is at least as new.
    pub async fn start_walk(&self) -> Result<Walk> {
        let store = &self.core.stores.store;
        Ok(Walk { after: 0, through: store.log.head().await?.position, at: store.clock.now().await? })
    }

    /// How many links the filter finds, and the start of a walk through them. Its `limit` and `cursor` do not count.
    pub async fn count_links(&self, caller: &Caller, query: &ListFilter) -> Result<(u64, Walk)> {
        let selection = self.selection(caller, query).await?;
        let through = Box::pin(self.core.projection.until_caught_up()).await?;
        let walk = Walk { after: 0, through, at: self.core.stores.store.clock.now().await? };
        let Some(Selection { filter, external_id }) = selection else { return Ok((0, walk)) };
        let count = async {
            Ok(self
                .core
                .stores
                .links
                .count_matching(&filter, external_id.as_deref(), walk.through, walk.at)
                .await?)
        };
        Ok((self.core.query_limit.run(caller, Box::pin(count)).await?, walk))
    }

    /// How many of the links that the filter finds are not disabled, if that is known without reading them.
    pub async fn tallied_enabled_links(&self, caller: &Caller, query: &ListFilter) -> Result<Option<u64>> {
        let Some(Selection { filter, external_id: None }) = self.selection(caller, query).await? else {
            return Ok(None);
        };
        self.core.projection.briefly().await?;
        let read = async { Ok(self.core.stores.links.tallied(&filter).await?) };
        let tallied = self.core.query_limit.run(caller, Box::pin(read)).await?;
        Ok(tallied.map(|tallied| tallied.links.saturating_sub(tallied.disabled)))
    }

    /// Up to `limit` more links of a walk, oldest first, and where it goes on unless they are the last.
    pub async fn walk_links(
        &self,
        caller: &Caller,
        query: &ListFilter,
        walk: Walk,
        limit: usize,
    ) -> Result<(Vec<Uuid>, Option<Walk>)> {
        let Some(Selection { filter, external_id }) = self.selection(caller, query).await? else {
            return Ok((Vec::new(), None));
        };
        let read = async {
            Ok(self
                .core
                .stores
                .links
                .scan(&filter, external_id.as_deref(), walk.after, limit, walk.at)
                .await?)
        };
        let LinkPage { mut rows, has_more } = self.core.query_limit.run(caller, Box::pin(read)).await?;
        let last_seq = rows.last().map(|last| last.seq).filter(|seq| has_more && *seq < walk.through);
        let next = last_seq.map(|after| Walk { after, ..walk });
        rows.retain(|row| row.seq <= walk.through);
        Ok((rows.into_iter().map(|row| row.link.id).collect(), next))
    }
}
