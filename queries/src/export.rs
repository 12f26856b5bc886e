//! Exporting links, a page at a time. An export is complete or it fails: somebody may move on the strength of it.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use linkstone_api_types::ListFilter;
use linkstone_domain::{Link, State, Time};
use linkstone_event_store::Position;
use linkstone_projector::LinkPage;
use linkstone_service_core::{Caller, Problem, Result};
use linkstone_transfer::{Exported, Format, StaticFile, StaticServer};
use tokio::time::timeout;

use super::list::Selection;
use crate::Queries;

const PAGE_LINKS: usize = 500;
const PAGE_DEADLINE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExportFormat {
    /// One that can be imported again.
    Records(Format),
    Static(StaticServer),
}

enum Writer {
    Records(Format),
    Static(Box<StaticFile>),
}

/// An export under way.
struct Export {
    queries: Queries,
    caller: Caller,
    /// `None` finds no links.
    selection: Option<Selection>,
    writer: Writer,
    head: Position,
}

impl ExportFormat {
    /// An absent name means CSV.
    pub fn parse(name: Option<&str>) -> Result<Self> {
        match name {
            None => Ok(Self::Records(Format::default())),
            Some("nginx") => Ok(Self::Static(StaticServer::Nginx)),
            Some("netlify") => Ok(Self::Static(StaticServer::Netlify)),
            Some(name) => (Format::parse(name).map(Self::Records))
                .ok_or_else(|| Problem::invalid("format", "must be csv, jsonl, nginx or netlify")),
        }
    }

    pub fn file_name(self) -> String {
        match self {
            Self::Records(format) => format!("links.{}", format.extension()),
            Self::Static(StaticServer::Netlify) => "_redirects".to_owned(),
            Self::Static(StaticServer::Nginx) => "links.conf".to_owned(),
        }
    }

    pub fn media_type(self) -> &'static str {
        if let Self::Records(format) = self { format.media_type() } else { "text/plain; charset=utf-8" }
    }
}

impl Queries {
    /// Every link that the caller can see, that the filter finds and that existed at the call, oldest first. The filter's
    /// `limit` and `cursor` do not count.
    pub async fn export_links(
        &self,
        caller: &Caller,
        format: ExportFormat,
        query: &ListFilter,
    ) -> Result<impl Stream<Item = Result<Bytes>> + use<>> {
        let selection = self.selection(caller, query).await?;
        let filter = selection.as_ref().map(|selection| &selection.filter);
        if filter.is_some_and(|filter| filter.state == Some(State::Erased)) {
            return Err(Problem::invalid(
                "state",
                "cannot be erased: nothing of such a link is left to export",
            ));
        }
        let head = Box::pin(self.core.projection.until_caught_up()).await?;
        let writer = match format {
            ExportFormat::Records(format) => Writer::Records(format),
            ExportFormat::Static(server) => Writer::Static(Box::new(StaticFile {
                server,
                // Read after the head, so that it has the domain of every link.
                domains: Arc::unwrap_or_clone(self.core.reread_domains().await?),
                base_path: self.core.base_url().path().trim_end_matches('/').to_owned(),
                is_default_domain_only: filter.is_some_and(|filter| filter.domain == Some(None)),
            })),
        };
        let (start, end) = match &writer {
            Writer::Records(format) => (format.header().into(), ""),
            Writer::Static(file) => (file.start().into(), file.end()),
        };
        let export =
            Arc::new(Export { queries: self.clone(), caller: caller.clone(), selection, writer, head });
        // The first page is read before the answer begins, while a failure can still be told properly.
        let (first, next) = export.page(0).await?;
        let rest = stream::try_unfold(next, move |after| {
            let export = export.clone();
            async move {
                let Some(after) = after else { return Ok(None) };
                export.page(after).await.map(Some)
            }
        });
        Ok(stream::iter([Ok(start), Ok(first)]).chain(rest).chain(stream::iter([Ok(end.into())])))
    }
}

impl Writer {
    fn lines(&self, links: &[Exported], now: Time) -> Result<Bytes> {
        match self {
            Self::Records(format) => {
                let mut lines = Vec::new();
                format.write(&mut lines, links, now).map_err(Problem::unavailable)?;
                Ok(lines.into())
            }
            Self::Static(file) => Ok(file.lines(links, now).into()),
        }
    }
}

impl Export {
    /// The page's lines, and where the next page starts if there is one.
    async fn page(&self, after: Position) -> Result<(Bytes, Option<Position>)> {
        let Self { queries, caller, selection: Some(Selection { filter, external_id }), writer, head } = self
        else {
            return Ok((Bytes::new(), None));
        };
        let read = async {
            // A slot is held for one page, and so never while the client is slow to read.
            let _slot = queries.core.query_limit.wait_for_slot(caller).await;
            queries.core.check_not_revoked(caller).await?;
            let now = queries.core.stores.store.clock.now().await?;
            let LinkPage { mut rows, has_more } = queries
                .core
                .stores
                .links
                .scan(filter, external_id.as_deref(), after, PAGE_LINKS, now)
                .await?;
            let next = rows.last().map(|last| last.seq).filter(|seq| has_more && seq < head);
            rows.retain(|row| row.seq <= *head);
            if !Box::pin(queries.core.projection.is_caught_up()).await? {
                rows = queries.without_erased(rows).await?;
            }
            let used = queries.core.visits_used(&Vec::from_iter(rows.iter().map(|row| &row.link))).await?;
            for link in rows.iter_mut().map(|row| &mut row.link) {
                if let Some(used) = used.get(&link.id) {
                    deduct_visits(link, *used);
                }
            }
            // The table learns a moment later that a link's visits are used up.
            rows.retain(|row| filter.state.is_none_or(|state| row.link.state(now) == state));
            let ids: Vec<_> = rows.iter().map(|row| row.link.id).collect();
            let totals = queries.core.stores.analytics.totals(&ids).await.map_err(Problem::unavailable)?;
            Ok::<_, Problem>((rows, next, totals, now))
        };
        let (rows, next, totals, now) =
            timeout(PAGE_DEADLINE, Box::pin(read)).await.map_err(Problem::unavailable)??;
        let links = rows.into_iter().map(|row| Exported {
            short_url: queries.core.short_url(&row.link),
            clicks: row.link.imported_clicks.saturating_add(totals.get(&row.link.id).copied().unwrap_or(0)),
            link: row.link,
        });
        Ok((writer.lines(&links.collect::<Vec<_>>(), now)?, next))
    }
}

/// An export carries the visits that are left, so that importing it gives none out a second time.
fn deduct_visits(link: &mut Link, used: u64) {
    if let Some(limit) = &mut link.properties.max_visits {
        *limit = limit.saturating_sub(used.try_into().unwrap_or(u32::MAX));
        link.expiry_recorded |= *limit == 0;
    }
}
