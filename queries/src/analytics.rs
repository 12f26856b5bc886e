//! One link's clicks, and what every report shares: reading its question, and the shape of its figures.

use std::{fmt::Display, str::FromStr};

use linkstone_analytics_projector::{
    BucketCount, Condition, Filter, Question, Range, Report, Reporting, Zone,
};
use linkstone_api_types::{AnalyticsQuery, Breakdowns, BucketView, ClickFigures, ClickFilter};
use linkstone_domain::click::{Dimension, OTHER};
use linkstone_event_store::History;
use linkstone_projector::Membership;
use linkstone_service_core::{Caller, LoadedLink, Problem, Result, input::parameter};
use uuid::Uuid;

use crate::{Queries, destinations, tags::TagCounts};

/// The links that a report is about.
#[derive(Clone, Copy)]
pub(crate) enum Scope<'a> {
    /// With its history, if the reader may see destinations.
    Link(Uuid, Option<&'a History>),
    Members(Option<&'a Membership>),
}

impl Queries {
    pub async fn link_clicks(
        &self,
        caller: &Caller,
        id: Uuid,
        query: &AnalyticsQuery,
    ) -> Result<ClickFigures> {
        let report = async {
            let LoadedLink { history, _room, .. } = self.core.load(caller, id).await?;
            let mut reporting = self.start_report(query, Scope::Link(id, Some(&history)), false).await?;
            reporting.add_links(&[id]).await.map_err(Problem::unavailable)?;
            Ok(figures(reporting.finish().await?, Some(&history)))
        };
        self.core.query_limit.run(caller, Box::pin(report)).await
    }

    pub(super) async fn start_report(
        &self,
        query: &AnalyticsQuery,
        scope: Scope<'_>,
        with_previous: bool,
    ) -> Result<Reporting> {
        let range = range(query)?;
        let bucket = parsed("bucket", &query.bucket)?.unwrap_or_default();
        let zone = parsed("tz", &query.tz)?.unwrap_or(Zone::UTC);
        let history = if let Scope::Link(_, history) = scope { history } else { None };
        let mut filter = filter(&query.filter, history)?;
        let is_other = |condition: &Condition| matches!(condition, Condition::OneOf(texts) if texts.len() == 1 && texts[0].eq_ignore_ascii_case(OTHER));
        let others: Vec<_> = filter.0.extract_if(.., |(_, condition)| is_other(condition)).collect();
        let mut question = Question { range, bucket, zone, filter, with_previous: false };
        // A report's `other` row also holds the values that it had no room for, and the filter must find the same clicks.
        for (dimension, _) in others {
            let report = self.plain_report(question.clone(), scope).await?;
            let listed = report.breakdowns[dimension].keys().filter(|text| *text != OTHER).cloned();
            question.filter.0.push((dimension, Condition::NoneOf(listed.collect())));
        }
        Ok(self.core.stores.analytics.start_report(Question { with_previous, ..question }).await?)
    }

    async fn plain_report(&self, question: Question, scope: Scope<'_>) -> Result<Report> {
        let mut reporting = self.core.stores.analytics.start_report(question).await?;
        match scope {
            Scope::Link(id, _) => drop(reporting.add_links(&[id]).await?),
            Scope::Members(membership) => {
                let mut after = None;
                loop {
                    let part = self.next_part(membership, after, &mut TagCounts::default()).await?;
                    let mut ids: Vec<_> = part.links.iter().map(|(id, _)| *id).collect();
                    ids.sort_unstable();
                    reporting.add_links(&ids).await?;
                    after = part.next;
                    if after.is_none() {
                        break;
                    }
                }
            }
        }
        Ok(reporting.finish().await?)
    }
}

pub(crate) fn range(query: &AnalyticsQuery) -> Result<Range> {
    Ok(Range { from: parsed("from", &query.from)?, to: parsed("to", &query.to)? })
}

fn filter(typed: &ClickFilter, history: Option<&History>) -> Result<Filter> {
    let mut filter = Filter::default();
    for (&dimension, text) in typed.0.iter().filter(|(_, text)| !text.trim().is_empty()) {
        if dimension == Dimension::Destination {
            let detail = "destination can filter only the clicks of one link";
            let history = history.ok_or_else(|| Problem::unprocessable("invalid_parameter", detail))?;
            filter.0.extend(
                destinations::stored_as(history, text.trim())
                    .map(|stored| (dimension, Condition::OneOf(stored))),
            );
        } else if let Some(text) = parameter(dimension.name(), &Some(text.clone()))? {
            filter.0.push((dimension, Condition::OneOf(vec![text.to_owned()])));
        }
    }
    Ok(filter)
}

/// Without a `history` they have no destinations.
pub(crate) fn figures(mut report: Report, history: Option<&History>) -> ClickFigures {
    let mut breakdowns = Breakdowns::default();
    for &dimension in Dimension::ALL {
        let counts = std::mem::take(&mut report.breakdowns[dimension]);
        if dimension != Dimension::Destination {
            breakdowns.0.insert(dimension, counts);
        } else if let Some(history) = history {
            breakdowns.0.insert(dimension, destinations::by_url(history, counts));
        }
    }
    ClickFigures {
        total: report.total,
        visitors: report.visitors,
        clicks_without_visitors: report.clicks_without_visitors,
        visitors_summed_before: report.visitors_summed_before,
        bots: report.bots,
        fresh_as_of: report.fresh_as_of,
        buckets: bucket_views(&report.buckets),
        breakdowns,
        approximate_before: report.approximate_before,
    }
}

pub(crate) fn bucket_views(buckets: &[BucketCount]) -> Vec<BucketView> {
    buckets
        .iter()
        .map(|&BucketCount { start, clicks, visitors }| BucketView { start, clicks, visitors })
        .collect()
}

fn parsed<T: FromStr<Err: Display>>(name: &str, text: &Option<String>) -> Result<Option<T>> {
    parameter(name, text)?.map(|text| text.parse().map_err(|cause| Problem::invalid(name, cause))).transpose()
}
