//! Reports on many links. The links table says which they are now, and the aggregates are asked for those. So a
//! retag or a transfer moves a link's whole past, and the two may be in different databases.

use std::{cmp::Reverse, ops::Range};

use linkstone_api_types::{AnalyticsQuery, ReportFilter, ReportView, TagList, TagUse, TopLink};
use linkstone_projector::{Cursor, Membership};
use linkstone_service_core::{Caller, Problem, Result, input::parameter};
use uuid::Uuid;

use super::{list::confine, tags::TagCounts};
use crate::{
    Queries,
    analytics::{bucket_views, figures},
};

const TOP_LINKS: usize = 10;
const MAX_REPORTED_TAGS: usize = 1000;
const MAX_LISTED_TAGS: usize = 10_000;
/// A report holds about this many links in memory, and reads the aggregates once for each such part.
const PART_LINKS: usize = 250_000;
const PART_TAGS: usize = 1_000_000;

/// Some of a report's links.
#[derive(Default)]
struct Part {
    /// Each with its place in `tag_numbers`.
    links: Vec<(Uuid, Range<usize>)>,
    tag_numbers: Vec<usize>,
    /// Where the next part starts, unless this is the last.
    next: Option<Cursor>,
}

impl Queries {
    pub async fn report(
        &self,
        caller: &Caller,
        query: &AnalyticsQuery,
        filter: &ReportFilter,
    ) -> Result<ReportView> {
        self.report_with_tags(caller, query, filter, MAX_REPORTED_TAGS).await
    }

    pub async fn report_with_tags(
        &self,
        caller: &Caller,
        query: &AnalyticsQuery,
        filter: &ReportFilter,
        max_tags: usize,
    ) -> Result<ReportView> {
        let membership = self.membership(caller, filter).await?;
        let report = async {
            let mut reporting = self.start_report(query, true).await?;
            let (mut tags, mut top, mut after) = (TagCounts::default(), Vec::new(), None);
            loop {
                let mut part = self.next_part(membership.as_ref(), after, &mut tags).await?;
                part.links.sort_unstable_by_key(|(id, _)| *id);
                let ids: Vec<_> = part.links.iter().map(|(id, _)| *id).collect();
                let clicks = reporting.add_links(&ids).await.map_err(Problem::unavailable)?;
                for ((id, place), clicks) in
                    part.links.into_iter().zip(clicks).filter(|(_, clicks)| *clicks > 0)
                {
                    tags.add(&part.tag_numbers[place], clicks);
                    let entry = (Reverse(clicks), id);
                    top.insert(top.partition_point(|better| *better < entry), entry);
                    top.truncate(TOP_LINKS);
                }
                after = part.next;
                if after.is_none() {
                    break;
                }
            }
            let summary = reporting.finish().await?;
            Ok(ReportView {
                previous_total: summary.previous.iter().map(|bucket| bucket.clicks).sum(),
                previous_so_far: summary.previous_so_far,
                previous_buckets: bucket_views(&summary.previous),
                figures: figures(summary),
                top_links: self.top_links(caller, top).await?,
                tags: tags.largest(max_tags).into_iter().collect(),
            })
        };
        self.core.query_limit.run(caller, Box::pin(report)).await
    }

    pub async fn list_tags(&self, caller: &Caller, filter: &ReportFilter) -> Result<TagList> {
        self.list_tags_up_to(caller, filter, MAX_LISTED_TAGS).await
    }

    /// The most used first.
    pub async fn list_tags_up_to(
        &self,
        caller: &Caller,
        filter: &ReportFilter,
        max_tags: usize,
    ) -> Result<TagList> {
        let membership = self.membership(caller, filter).await?;
        let list = async {
            let (mut tags, mut after) = (TagCounts::default(), None);
            loop {
                let part = self.next_part(membership.as_ref(), after, &mut tags).await?;
                tags.add(&part.tag_numbers, 1);
                after = part.next;
                if after.is_none() {
                    let used = tags.largest(max_tags).into_iter();
                    return Ok(TagList { tags: used.map(|(tag, links)| TagUse { tag, links }).collect() });
                }
            }
        };
        self.core.query_limit.run(caller, Box::pin(list)).await
    }

    /// `None` if the filter names an owner whose links the caller cannot see.
    async fn membership(&self, caller: &Caller, filter: &ReportFilter) -> Result<Option<Membership>> {
        let mut membership = Membership {
            owner: parameter("owner", &filter.owner)?.map(str::to_owned),
            tags: linkstone_service_core::input::tag_parameters(&filter.tag)?,
            domain: self.domain_filter(&filter.domain).await?,
        };
        self.core.projection.briefly().await?;
        Ok(confine(caller, &mut membership.owner).then_some(membership))
    }

    async fn next_part(
        &self,
        of: Option<&Membership>,
        after: Option<Cursor>,
        tags: &mut TagCounts,
    ) -> Result<Part> {
        let Some(of) = of else { return Ok(Part::default()) };
        let mut part = Part { next: after, ..Part::default() };
        loop {
            let members = self.core.stores.links.members(of, part.next).await?;
            for member in members.iter() {
                let ((id, own_tags), first) = (member?, part.tag_numbers.len());
                tags.number(own_tags, &mut part.tag_numbers)?;
                part.links.push((id, first..part.tag_numbers.len()));
            }
            part.next = members.next;
            if part.next.is_none() || part.links.len() >= PART_LINKS || part.tag_numbers.len() >= PART_TAGS {
                return Ok(part);
            }
        }
    }

    /// From their streams, since the table may not know yet that one was erased or given away.
    async fn top_links(&self, caller: &Caller, top: Vec<(Reverse<u64>, Uuid)>) -> Result<Vec<TopLink>> {
        let mut links = Vec::new();
        for (Reverse(clicks), id) in top {
            match self.core.load(caller, id).await.map(|loaded| loaded.link) {
                Ok(link) if !link.is_erased() => {
                    let title = link.title.as_ref().map(|title| title.as_str().to_owned());
                    links.push(TopLink { id, short_url: self.core.short_url(&link), title, clicks });
                }
                Err(problem) if problem.is_outage() => return Err(problem),
                _ => {}
            }
        }
        Ok(links)
    }
}
