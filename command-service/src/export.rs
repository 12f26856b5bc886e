//! Exporting links, a page at a time. An export is complete or it fails: somebody may move on the strength of it.

use std::{sync::Arc, time::Duration};

use axum::http::StatusCode;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use linkstone_event_store::{Position, Scope};
use linkstone_transfer::{Exported, Format};
use tokio::time::{Instant, sleep, timeout};

use crate::{Caller, Problem, Result, Service, within_deadline};

const PAGE_LINKS: usize = 500;
const PAGE_DEADLINE: Duration = Duration::from_secs(60);
const PROJECTOR_POLL: Duration = Duration::from_millis(20);
/// How long the projector may stand still, and how long it may take in all, as it may after a large import.
const PROJECTOR_STALL: Duration = Duration::from_secs(10);
const PROJECTOR_DEADLINE: Duration = Duration::from_secs(300);

impl Service {
    /// Every link that the caller can see and that existed at the call, oldest first.
    pub async fn export(
        self: &Arc<Self>,
        caller: &Caller,
        format: Format,
    ) -> Result<impl Stream<Item = Result<Bytes>> + use<>> {
        let head = self.projected_head().await?;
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
        let owner = (!caller.may(Scope::Admin)).then(|| caller.owner());
        let read = async {
            let mut rows = self.stores.links.scan(after, PAGE_LINKS, owner).await?;
            rows.retain(|row| row.seq <= head);
            let ids: Vec<_> = rows.iter().map(|row| row.link.id).collect();
            let totals = self.stores.analytics.totals(&ids).await.map_err(Problem::unavailable)?;
            Ok::<_, Problem>((rows, totals, self.stores.store.clock.now().await?))
        };
        let (rows, totals, now) = timeout(PAGE_DEADLINE, read).await.map_err(Problem::unavailable)??;
        let next = rows.get(PAGE_LINKS - 1).map(|last| last.seq);
        let links = rows.into_iter().map(|row| Exported {
            short_url: self.short_url(&row.link),
            clicks: row.link.imported_clicks.saturating_add(totals.get(&row.link.id).copied().unwrap_or(0)),
            link: row.link,
        });
        let mut lines = Vec::new();
        format.write(&mut lines, &links.collect::<Vec<_>>(), now).map_err(Problem::unavailable)?;
        Ok((lines.into(), next))
    }

    /// The head of the log, once the read model has reached it.
    async fn projected_head(&self) -> Result<Position> {
        let head = within_deadline(async { Ok(self.stores.store.log.head().await?.position) }).await?;
        let (began, mut moved, mut last) = (Instant::now(), Instant::now(), 0);
        while moved.elapsed() < PROJECTOR_STALL && began.elapsed() < PROJECTOR_DEADLINE {
            let position =
                within_deadline(async { Ok(self.stores.links.checkpoint().await?.mark.position) }).await?;
            if position >= head {
                return Ok(head);
            } else if position != last {
                (moved, last) = (Instant::now(), position);
            }
            sleep(PROJECTOR_POLL).await;
        }
        let detail = "the list of links is behind the log, so an export would miss some; see `linkstone projection status`";
        Err(Problem {
            retry_after: Some(PROJECTOR_STALL),
            ..Problem::new(StatusCode::SERVICE_UNAVAILABLE, "projection_behind", detail)
        })
    }
}
