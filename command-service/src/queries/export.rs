//! Exporting links, a page at a time. An export is complete or it fails: somebody may move on the strength of it.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use linkstone_domain::Link;
use linkstone_event_store::Position;
use linkstone_transfer::{Exported, Format};
use tokio::time::timeout;

use crate::{Action, Caller, Problem, Result, Service};

const PAGE_LINKS: usize = 500;
const PAGE_DEADLINE: Duration = Duration::from_secs(60);

impl Service {
    /// Every link that the caller can see and that existed at the call, oldest first.
    pub async fn export(
        self: &Arc<Self>,
        caller: &Caller,
        format: Format,
    ) -> Result<impl Stream<Item = Result<Bytes>> + use<>> {
        let head = Box::pin(self.projection.until_caught_up()).await?;
        let (service, caller) = (self.clone(), caller.clone());
        // The first page is read before the answer begins, while a failure can still be told properly.
        let (first, next) = service.export_page(&caller, format, 0, head).await?;
        let rest = stream::try_unfold(next, move |after| {
            let (service, caller) = (service.clone(), caller.clone());
            async move {
                let Some(after) = after else { return Ok(None) };
                service.export_page(&caller, format, after, head).await.map(Some)
            }
        });
        Ok(stream::iter([Ok(format.header().into()), Ok(first)]).chain(rest))
    }

    /// The page's lines, and where the next page starts if there is one.
    async fn export_page(
        &self,
        caller: &Caller,
        format: Format,
        after: Position,
        head: Position,
    ) -> Result<(Bytes, Option<Position>)> {
        let owner = (!caller.can(Action::ReadAllLinks)).then(|| caller.owner());
        let read = async {
            // A slot is held for one page, and so never while the client is slow to read.
            let _slot = self.query_limit.wait_for_slot(caller).await;
            self.check_not_revoked(caller).await?;
            let mut rows = self.stores.links.scan(after, PAGE_LINKS, owner).await?;
            rows.retain(|row| row.seq <= head);
            let next = rows.get(PAGE_LINKS - 1).map(|last| last.seq);
            if !Box::pin(self.projection.is_caught_up()).await? {
                rows = self.without_erased(rows).await?;
            }
            let used = self.visits_used(&Vec::from_iter(rows.iter().map(|row| &row.link))).await?;
            for link in rows.iter_mut().map(|row| &mut row.link) {
                if let Some(used) = used.get(&link.id) {
                    deduct_visits(link, *used);
                }
            }
            let ids: Vec<_> = rows.iter().map(|row| row.link.id).collect();
            let totals = self.stores.analytics.totals(&ids).await.map_err(Problem::unavailable)?;
            Ok::<_, Problem>((rows, next, totals, self.stores.store.clock.now().await?))
        };
        let (rows, next, totals, now) =
            timeout(PAGE_DEADLINE, Box::pin(read)).await.map_err(Problem::unavailable)??;
        let links = rows.into_iter().map(|row| Exported {
            short_url: self.short_url(&row.link),
            clicks: row.link.imported_clicks.saturating_add(totals.get(&row.link.id).copied().unwrap_or(0)),
            link: row.link,
        });
        let mut lines = Vec::new();
        format.write(&mut lines, &links.collect::<Vec<_>>(), now).map_err(Problem::unavailable)?;
        Ok((lines.into(), next))
    }
}

/// An export carries the visits that are left, so that importing it gives none out a second time.
fn deduct_visits(link: &mut Link, used: u64) {
    let mut properties = link.properties().clone();
    properties.max_visits =
        properties.max_visits.map(|limit| limit.saturating_sub(used.try_into().unwrap_or(u32::MAX)));
    link.expiry_recorded |= properties.max_visits == Some(0);
    link.destination = link.destination.clone().with_properties(properties);
}
