//! Exporting clicks. The file is written to disk whole before any of it is sent, so a slow client holds no snapshot of the
//! database, and a failure can still be told properly.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::{Bytes, BytesMut};
use futures_util::{Stream, stream};
use linkstone_analytics_projector::{Facts, Reporting};
use linkstone_api_types::{AnalyticsQuery, ClickExportQuery, ReportFilter};
use linkstone_domain::click::{ByDimension, Dimension, UNKNOWN};
use linkstone_event_store::History;
use linkstone_identity::Action;
use linkstone_service_core::{Caller, Core, LoadedLink, Problem, Result, Slot, input::parameter};
use linkstone_transfer::{ClickFormat, ClickRow, ClickRows, ClickWriter, Unwritable};
use tokio::{io::AsyncReadExt, task::spawn_blocking, time::timeout};
use uuid::Uuid;

use crate::{Queries, analytics::Scope, destinations, report::HISTORIES_AT_ONCE, tags::TagCounts};

const MAX_FILE_GIB: u64 = 2;
const DEADLINE: Duration = Duration::from_secs(300);
/// A client that trickles gives up its place after this.
const SENDING_DEADLINE: Duration = Duration::from_secs(3600);
/// The clicks of some links are written once their histories are this large, or they are this many.
const HELD_HISTORY_BYTES: usize = 8 << 20;
const HELD_HISTORIES: usize = 5000;
const CHUNK_BYTES: usize = 64 << 10;

/// It has no name on disk, and is gone when dropped.
pub struct ClickFile {
    pub format: ClickFormat,
    pub bytes: u64,
    file: tokio::fs::File,
    core: Arc<Core>,
    caller: Caller,
    _slot: Slot,
}

/// Links with their histories, sorted by id.
type Held<'h> = &'h [(Uuid, History)];

impl Queries {
    /// The clicks that a report with the same parameters counts in `total`.
    pub async fn export_clicks(
        &self,
        caller: &Caller,
        export: &ClickExportQuery,
        query: &AnalyticsQuery,
        links: &ReportFilter,
    ) -> Result<ClickFile> {
        let format = ClickFormat::parse(parameter("format", &export.format)?.unwrap_or("csv"));
        let format = format.ok_or_else(|| Problem::invalid("format", "must be csv or parquet"))?;
        let link = chosen_link(export, links)?;
        let slot = self.click_exports.try_acquire(caller.owner()).ok_or_else(|| {
            let detail = "too many exports of clicks are under way, of this owner or in all";
            Problem::over_limit("rate_limited", detail, Duration::from_secs(5))
        })?;
        let file = tempfile::tempfile_in(&self.core.settings.upload_dir).map_err(Problem::unavailable)?;
        let writer = ClickWriter::new(format, file, MAX_FILE_GIB << 30).map_err(unwritable)?;
        let write = async {
            match link {
                Some(id) => self.write_link(caller, id, query, writer).await,
                None => self.write_members(caller, links, query, writer).await,
            }
        };
        let writer = timeout(DEADLINE, Box::pin(write)).await.map_err(Problem::unavailable)??;
        let (file, bytes) = off_thread(move || writer.finish()).await?;
        self.core.check_not_revoked(caller).await?;
        Ok(ClickFile {
            format,
            bytes,
            file: file.into(),
            core: self.core.clone(),
            caller: caller.clone(),
            _slot: slot,
        })
    }

    async fn write_link(
        &self,
        caller: &Caller,
        id: Uuid,
        query: &AnalyticsQuery,
        writer: ClickWriter,
    ) -> Result<ClickWriter> {
        let _slot = self.core.query_limit.wait_for_slot(caller).await;
        let LoadedLink { history, _room, .. } = self.core.load(caller, id).await?;
        let reporting = self.start_report(query, Scope::Link(id, Some(&history)), false).await?;
        write_facts(&reporting, &[(id, history)], writer).await
    }

    /// A slot is held for one step at a time, so that the owner's other queries get their turns.
    async fn write_members(
        &self,
        caller: &Caller,
        links: &ReportFilter,
        query: &AnalyticsQuery,
        mut writer: ClickWriter,
    ) -> Result<ClickWriter> {
        let membership = self.membership(caller, links).await?;
        let mut reporting = self.start_report(query, Scope::Members(membership.as_ref()), false).await?;
        let mut after = None;
        loop {
            let slot = self.core.query_limit.wait_for_slot(caller).await;
            let part = self.next_part(membership.as_ref(), after, &mut TagCounts::default()).await?;
            let mut ids: Vec<_> = part.links.iter().map(|(id, _)| *id).collect();
            ids.sort_unstable();
            // Counting is quick, and spares the histories of the links that have no clicks.
            let clicks = reporting.add_links(&ids).await.map_err(Problem::unavailable)?;
            drop(slot);
            let clicked: Vec<_> =
                ids.into_iter().zip(clicks).filter(|(_, clicks)| *clicks > 0).map(|it| it.0).collect();
            for ids in clicked.chunks(HELD_HISTORIES) {
                writer = self.write_links(caller, &reporting, ids, writer).await?;
            }
            after = part.next;
            if after.is_none() {
                return Ok(writer);
            }
        }
    }

    /// Their streams say where each click was sent, and whether the caller may still see the link.
    async fn write_links(
        &self,
        caller: &Caller,
        reporting: &Reporting,
        ids: &[Uuid],
        mut writer: ClickWriter,
    ) -> Result<ClickWriter> {
        let _slot = self.core.query_limit.wait_for_slot(caller).await;
        self.core.check_not_revoked(caller).await?;
        let mut held = Vec::new();
        let mut held_bytes = 0;
        for batch in ids.chunks(HISTORIES_AT_ONCE) {
            let mut histories = self.core.stores.store.log.histories_by_id(batch).await?;
            for &id in batch {
                let Some((link, history)) = histories.take(id).await? else { continue };
                if link.is_erased() || !caller.can(Action::ReadLinksOf(&link.owner)) {
                    continue;
                }
                held_bytes += history.bytes();
                held.push((id, history));
                if held_bytes > HELD_HISTORY_BYTES {
                    writer = write_facts(reporting, &held, writer).await?;
                    held.clear();
                    held_bytes = 0;
                }
            }
        }
        write_facts(reporting, &held, writer).await
    }
}

impl ClickFile {
    pub fn name(&self) -> String {
        format!("clicks.{}", self.format.extension())
    }

    /// It breaks off if the caller loses their rights.
    pub fn into_stream(self) -> impl Stream<Item = Result<Bytes>> {
        let deadline = Instant::now() + SENDING_DEADLINE;
        stream::try_unfold(self, move |mut this| async move {
            if Instant::now() > deadline {
                return Err(Problem::timed_out("body_too_slow", "the download took longer than an hour"));
            }
            this.core.check_not_revoked(&this.caller).await?;
            let mut chunk = BytesMut::with_capacity(CHUNK_BYTES);
            let length = this.file.read_buf(&mut chunk).await.map_err(Problem::unavailable)?;
            Ok((length > 0).then(|| (chunk.freeze(), this)))
        })
    }
}

fn chosen_link(export: &ClickExportQuery, links: &ReportFilter) -> Result<Option<Uuid>> {
    let Some(text) = parameter("link_id", &export.link_id)? else { return Ok(None) };
    if links.tag.iter().chain(&links.domain).chain(&links.owner).any(|text| !text.trim().is_empty()) {
        return Err(Problem::invalid("link_id", "cannot be combined with tag, domain or owner"));
    }
    text.parse().map(Some).map_err(|_| Problem::no_such_link())
}

async fn write_facts(reporting: &Reporting, links: Held<'_>, mut writer: ClickWriter) -> Result<ClickWriter> {
    let ids: Vec<_> = links.iter().map(|(id, _)| *id).collect();
    let mut reader = reporting.read_facts(&ids).await.map_err(Problem::unavailable)?;
    while let Some(facts) = reader.next_page().await.map_err(Problem::unavailable)? {
        let rows = rows(facts, links);
        writer = off_thread(move || writer.write(&rows).map(|()| writer)).await?;
    }
    Ok(writer)
}

/// Puts URLs in the place of the stored destinations.
fn rows(Facts { list, texts: stored }: Facts, links: Held) -> ClickRows {
    let mut texts = ByDimension::from_fn(|dimension| {
        let known = stored[dimension].known_texts();
        Vec::from_iter(std::iter::once(UNKNOWN).chain(known).map(str::to_owned))
    });
    let urls = &mut texts[Dimension::Destination];
    urls.clear();
    let mut url_numbers = HashMap::new();
    let mut rows = Vec::with_capacity(list.len());
    for of_link in list.chunk_by(|a, b| a.link == b.link) {
        let Ok(index) = links.binary_search_by_key(&of_link[0].link, |(id, _)| *id) else { continue };
        let mut renumbered = HashMap::new();
        for fact in of_link {
            let mut values = fact.values;
            let route = values[Dimension::Destination];
            values[Dimension::Destination] = *renumbered.entry(route).or_insert_with(|| {
                let url = destinations::shown(&links[index].1, stored[Dimension::Destination].text(route));
                *url_numbers.entry(url).or_insert_with(|| {
                    urls.push(url.to_owned());
                    urls.len() as u32 - 1
                })
            });
            rows.push(ClickRow { link: fact.link, at_ms: fact.start_ms(), clicks: fact.clicks, values });
        }
    }
    ClickRows { rows, texts }
}

async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Unwritable> + Send + 'static,
) -> Result<T> {
    spawn_blocking(work).await.map_err(Problem::unavailable)?.map_err(unwritable)
}

fn unwritable(cause: Unwritable) -> Problem {
    if let Unwritable::TooLarge = cause {
        let detail =
            format!("the file would be larger than {MAX_FILE_GIB} GiB; choose a shorter range, or Parquet");
        return Problem::unprocessable("export_too_large", detail);
    }
    Problem::unavailable(format_args!("cannot write an export of clicks: {cause}"))
}
