//! All the links that a filter finds, for work on them in steps.

use linkstone_api_types::ListFilter;
use linkstone_event_store::Position;
use linkstone_service_core::{Caller, Result};
use uuid::Uuid;

use super::list::Selection;
use crate::Queries;

/// Where a walk through a filter's links stands. It leaves out links that were made after it began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Walk {
    pub after: Position,
    pub through: Position,
}

impl Queries {
    /// How many links the filter finds, and the start of a walk through them. Its `limit` and `cursor` do not count.
    pub async fn count_links(&self, caller: &Caller, query: &ListFilter) -> Result<(u64, Walk)> {
        let selection = self.selection(caller, query).await?;
        let walk = Walk { after: 0, through: Box::pin(self.core.projection.until_caught_up()).await? };
        let Some(Selection { filter, external_id }) = selection else { return Ok((0, walk)) };
        let count = async {
            let now = self.core.stores.store.clock.now().await?;
            Ok(self
                .core
                .stores
                .links
                .count_matching(&filter, external_id.as_deref(), walk.through, now)
                .await?)
        };
        Ok((self.core.query_limit.run(caller, Box::pin(count)).await?, walk))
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
            let now = self.core.stores.store.clock.now().await?;
            Ok(self.core.stores.links.scan(&filter, external_id.as_deref(), walk.after, limit, now).await?)
        };
        let mut rows = self.core.query_limit.run(caller, Box::pin(read)).await?;
        rows.retain(|row| row.seq <= walk.through);
        let next = rows.last().filter(|_| rows.len() == limit).map(|last| Walk { after: last.seq, ..walk });
        Ok((rows.into_iter().map(|row| row.link.id).collect(), next))
    }
}
