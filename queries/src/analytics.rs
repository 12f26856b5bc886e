//! A link's clicks, from the aggregates.

use std::{fmt::Display, str::FromStr};

use linkstone_analytics_projector::{BucketCount, Filter, Question, Range, Report, Reporting, Zone};
use linkstone_api_types::{AnalyticsQuery, BucketView, ClickFigures};
use linkstone_domain::click::Dimension;
use linkstone_service_core::{Caller, Problem, Result, input::parameter};
use uuid::Uuid;

use crate::Queries;

impl Queries {
    pub async fn link_clicks(
        &self,
        caller: &Caller,
        id: Uuid,
        query: &AnalyticsQuery,
    ) -> Result<ClickFigures> {
        let report = async {
            self.core.load(caller, id).await?;
            let mut reporting = self.start_report(query, false).await?;
            reporting.add_links(&[id]).await.map_err(Problem::unavailable)?;
            Ok(figures(reporting.finish().await?))
        };
        self.core.query_limit.run(caller, Box::pin(report)).await
    }

    pub(super) async fn start_report(
        &self,
        query: &AnalyticsQuery,
        with_previous: bool,
    ) -> Result<Reporting> {
        let range = Range { from: parsed("from", &query.from)?, to: parsed("to", &query.to)? };
        let bucket = parsed("bucket", &query.bucket)?.unwrap_or_default();
        let zone = parsed("tz", &query.tz)?.unwrap_or(Zone::UTC);
        let question = Question { range, bucket, zone, filter: Filter::default(), with_previous };
        Ok(self.core.stores.analytics.start_report(question).await?)
    }
}

pub(crate) fn figures(report: Report) -> ClickFigures {
    ClickFigures {
        total: report.total,
        bots: report.bots,
        fresh_as_of: report.fresh_as_of,
        buckets: bucket_views(&report.buckets),
        countries: report.breakdowns[Dimension::Country].clone(),
        devices: report.breakdowns[Dimension::Device].clone(),
        referrers: report.breakdowns[Dimension::Referrer].clone(),
        approximate_before: report.approximate_before,
    }
}

pub(crate) fn bucket_views(buckets: &[BucketCount]) -> Vec<BucketView> {
    buckets.iter().map(|&BucketCount { start, clicks, .. }| BucketView { start, clicks }).collect()
}

fn parsed<T: FromStr<Err: Display>>(name: &str, text: &Option<String>) -> Result<Option<T>> {
    parameter(name, text)?.map(|text| text.parse().map_err(|cause| Problem::invalid(name, cause))).transpose()
}
