//! One link's clicks, and what every report shares: reading its question, and the shape of its figures.

use std::{fmt::Display, str::FromStr};

use linkstone_analytics_projector::{BucketCount, Filter, Question, Range, Report, Reporting, Zone};
use linkstone_api_types::{AnalyticsQuery, Breakdowns, BucketView, ClickFigures, ClickFilter};
use linkstone_domain::click::Dimension;
use linkstone_event_store::History;
use linkstone_service_core::{Caller, LoadedLink, Problem, Result, input::parameter};
use uuid::Uuid;

use crate::{Queries, destinations};

impl Queries {
    pub async fn link_clicks(
        &self,
        caller: &Caller,
        id: Uuid,
        query: &AnalyticsQuery,
    ) -> Result<ClickFigures> {
        let report = async {
            let LoadedLink { history, _room, .. } = self.core.load(caller, id).await?;
            let mut reporting = self.start_report(query, Some(&history), false).await?;
            reporting.add_links(&[id]).await.map_err(Problem::unavailable)?;
            Ok(figures(reporting.finish().await?, Some(&history)))
        };
        self.core.query_limit.run(caller, Box::pin(report)).await
    }

    /// `history` is that of the report's one link, if its reader may see destinations.
    pub(super) async fn start_report(
        &self,
        query: &AnalyticsQuery,
        history: Option<&History>,
        with_previous: bool,
    ) -> Result<Reporting> {
        let range = range(query)?;
        let bucket = parsed("bucket", &query.bucket)?.unwrap_or_default();
        let zone = parsed("tz", &query.tz)?.unwrap_or(Zone::UTC);
        let filter = filter(&query.filter, history)?;
        let question = Question { range, bucket, zone, filter, with_previous };
        Ok(self.core.stores.analytics.start_report(question).await?)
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
            filter.0.extend(destinations::stored_as(history, text.trim()).map(|stored| (dimension, stored)));
        } else if let Some(text) = parameter(dimension.name(), &Some(text.clone()))? {
            filter.0.push((dimension, vec![text.to_owned()]));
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
