//! Reports on many links. The links table says which they are now, and the facts are asked for those. So a
//! retag or a transfer moves a link's whole past, and the two may be in different databases.

use std::{cmp::Reverse, collections::BinaryHeap, ops::Range};

use linkstone_analytics_projector::Report;
use linkstone_api_types::{AnalyticsQuery, ReportFilter, ReportView, TagList, TagUse, TopLink};
use linkstone_domain::Link;
use linkstone_identity::Action;
use linkstone_projector::{Cursor, Membership};
use linkstone_service_core::{
    Caller, Problem, Result,
    input::{self, parameter},
};
use uuid::Uuid;

use super::{
    list::confine,
    tags::{MAX_SPELLINGS, TagCounts},
};
use crate::{
    Queries,
    analytics::{Scope, bucket_views, figures},
};

const USUAL_TOP_LINKS: usize = 10;
const MAX_TOP_LINKS: usize = 1000;
/// How many links' histories are asked for at once.
pub(crate) const HISTORIES_AT_ONCE: usize = 500;
const MAX_REPORTED_TAGS: usize = 1000;
const MAX_LISTED_TAGS: usize = 10_000;
/// A report holds about this many links in memory, and reads the facts once for each such part.
const PART_LINKS: usize = 250_000;
const PART_TAGS: usize = 1_000_000;

/// How many `top_links` and `tags` a report lists at most.
#[derive(Clone, Copy, Debug, Default)]
pub struct ListLengths {
    pub links: usize,
    pub tags: usize,
}

impl ListLengths {
    pub fn parse(top: &Option<String>) -> Result<Self> {
        let links = input::number("top", parameter("top", top)?, USUAL_TOP_LINKS, 0..=MAX_TOP_LINKS)?;
        Ok(Self { links, tags: MAX_REPORTED_TAGS })
    }
}

/// Some of a report's links.
#[derive(Default)]
pub(crate) struct Part {
    /// Each with its place in `tag_numbers`.
    pub links: Vec<(Uuid, Range<usize>)>,
    tag_numbers: Vec<usize>,
    /// Where the next part starts, unless this is the last.
    pub next: Option<Cursor>,
}

impl Queries {
    pub async fn report(
        &self,
        caller: &Caller,
        query: &AnalyticsQuery,
        filter: &ReportFilter,
        lengths: ListLengths,
    ) -> Result<ReportView> {
        let membership = self.membership(caller, filter).await?;
        let may_show = |link: &Link| caller.can(Action::ReadLinksOf(&link.owner));
        let report = self.add_up(membership.as_ref(), None, query, lengths, may_show);
        self.core.query_limit.run(caller, Box::pin(report)).await
    }

    /// With `only`, the other members are left out. `may_show` says whether a link may be named in `top_links`.
    pub(crate) async fn add_up(
        &self,
        membership: Option<&Membership>,
        only: Option<Uuid>,
        query: &AnalyticsQuery,
        lengths: ListLengths,
        may_show: impl Fn(&Link) -> bool,
    ) -> Result<ReportView> {
        let scope = only.map_or(Scope::Members(membership), |id| Scope::Link(id, None));
        let mut reporting = self.start_report(query, scope, true).await?;
        let mut tags = TagCounts::default();
        // The one with the fewest clicks is the first to go.
        let mut top = BinaryHeap::new();
        let mut after = None;
        loop {
            let mut part = self.next_part(membership, after, &mut tags).await?;
            part.links.retain(|(id, _)| only.is_none_or(|only| only == *id));
            part.links.sort_unstable_by_key(|(id, _)| *id);
            let ids: Vec<_> = part.links.iter().map(|(id, _)| *id).collect();
            let clicks = reporting.add_links(&ids).await.map_err(Problem::unavailable)?;
            for ((id, place), clicks) in part.links.into_iter().zip(clicks).filter(|(_, clicks)| *clicks > 0)
            {
                tags.add(&part.tag_numbers[place], clicks);
                let entry = (Reverse(clicks), id);
                if top.len() < lengths.links {
                    top.push(entry);
                } else if let Some(mut last) = top.peek_mut().filter(|last| entry < **last) {
                    *last = entry;
                }
            }
            after = part.next;
            if after.is_none() {
                break;
            }
        }
        let view = report_view(reporting.finish().await?);
        let top_links = self.top_links(&top.into_sorted_vec(), may_show).await?;
        Ok(ReportView { top_links, tags: tags.largest(lengths.tags).into_iter().collect(), ..view })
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
        let tags = self.core.query_limit.run(caller, Box::pin(self.count_tags(membership.as_ref()))).await?;
        let used = tags.largest(max_tags).into_iter();
        Ok(TagList { tags: used.map(|(tag, links)| TagUse { tag, links }).collect() })
    }

    async fn count_tags(&self, of: Option<&Membership>) -> Result<TagCounts> {
        let mut tags = TagCounts::default();
        if let Some(of) = of
            && let Some(tallied) =
                self.core.stores.links.tallied_tags(&of.filter(), MAX_SPELLINGS + 1).await?
        {
            for (spelling, links) in tallied {
                let mut number = Vec::new();
                tags.number([spelling.as_str()].into_iter(), &mut number)?;
                tags.add(&number, links);
            }
            return Ok(tags);
        }
        let mut after = None;
        loop {
            let part = self.next_part(of, after, &mut tags).await?;
            tags.add(&part.tag_numbers, 1);
            after = part.next;
            if after.is_none() {
                return Ok(tags);
            }
        }
    }

    /// `None` if the filter names an owner whose links the caller cannot see.
    pub(crate) async fn membership(
        &self,
        caller: &Caller,
        filter: &ReportFilter,
    ) -> Result<Option<Membership>> {
        let mut membership = Membership {
            owner: parameter("owner", &filter.owner)?.map(str::to_owned),
            tags: input::tag_parameters(&filter.tag)?,
            domain: self.domain_filter(&filter.domain).await?,
        };
        self.core.projection.briefly().await?;
        Ok(confine(caller, &mut membership.owner).then_some(membership))
    }

    pub(crate) async fn next_part(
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
    async fn top_links(
        &self,
        top: &[(Reverse<u64>, Uuid)],
        may_show: impl Fn(&Link) -> bool,
    ) -> Result<Vec<TopLink>> {
        let mut links = Vec::new();
        for batch in top.chunks(HISTORIES_AT_ONCE) {
            let ids: Vec<_> = batch.iter().map(|(_, id)| *id).collect();
            let mut histories = self.core.stores.store.log.histories_by_id(&ids).await?;
            for &(Reverse(clicks), id) in batch {
                let Some((link, _)) = histories.take(id).await? else { continue };
                if !link.is_erased() && may_show(&link) {
                    let title = link.title.as_ref().map(|title| title.as_str().to_owned());
                    links.push(TopLink { id, short_url: self.core.short_url(&link), title, clicks });
                }
            }
        }
        Ok(links)
    }
}

/// Without links, tags or destinations.
pub(crate) fn report_view(report: Report) -> ReportView {
    ReportView {
        previous_total: report.previous.iter().map(|bucket| bucket.clicks).sum(),
        previous_so_far: report.previous_so_far,
        previous_buckets: bucket_views(&report.previous),
        figures: figures(report, None),
        top_links: Vec::new(),
        tags: Default::default(),
    }
}
