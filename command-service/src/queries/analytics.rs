//! A link's clicks, from the aggregates.

use std::{collections::BTreeMap, fmt::Display, ops::Deref, str::FromStr};

use chrono::{DateTime, Utc};
use linkstone_analytics_projector::{BucketCount, Error, Range, Reporting, Summary, Zone};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use crate::{Caller, Problem, Result, Service, input::parameter};

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AnalyticsQuery {
    /// A time or a date. Seven days before `to` unless given.
    #[param(example = "2027-01-01")]
    pub from: Option<String>,
    /// A time or a date, itself outside the range. Now unless given.
    #[param(example = "2027-01-08")]
    pub to: Option<String>,
    /// `hour`, which is the default, `day` or `month`.
    #[param(example = "day")]
    pub bucket: Option<String>,
    /// The time zone of buckets and dates, such as `Europe/Berlin`. UTC unless given.
    #[param(example = "Europe/Berlin")]
    pub tz: Option<String>,
}

/// Every figure is for the range, widened to whole buckets.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Analytics)]
#[non_exhaustive]
pub struct ClickFigures {
    #[serde(flatten)]
    #[schema(inline)]
    pub basics: AnalyticsView,
    /// Only where old aggregates are too coarse for the buckets: before this time, a click may be in a bucket near its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub approximate_before: Option<DateTime<Utc>>,
}

// Programs build this struct, so it can gain no field. New ones go into `ClickFigures`.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct AnalyticsView {
    /// Clicks by people.
    #[schema(example = 3)]
    pub total: u64,
    /// Crawlers, link previews, scripts, prefetches and `HEAD` requests. They are in no other figure.
    #[schema(example = 1)]
    pub bots: u64,
    /// Every click that a running node served before this time is included. `null` until analytics has run.
    #[schema(required, example = "2027-01-05T10:20:30Z")]
    pub fresh_as_of: Option<DateTime<Utc>>,
    /// Oldest first.
    pub buckets: Vec<BucketView>,
    /// `ZZ` is an unknown country.
    #[schema(example = json!({"DE": 2, "ZZ": 1}))]
    pub countries: BTreeMap<String, u64>,
    /// `desktop`, `mobile`, `tablet` and `other`.
    #[schema(example = json!({"mobile": 2, "desktop": 1}))]
    pub devices: BTreeMap<String, u64>,
    /// Host names, `direct` and `other`.
    #[schema(example = json!({"direct": 2, "example.org": 1}))]
    pub referrers: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Bucket)]
pub struct BucketView {
    #[schema(example = "2027-01-05T10:00:00Z")]
    pub start: DateTime<Utc>,
    #[schema(example = 3)]
    pub clicks: u64,
}

impl Service {
    pub async fn link_clicks(
        &self,
        caller: &Caller,
        id: Uuid,
        query: &AnalyticsQuery,
    ) -> Result<ClickFigures> {
        let report = async {
            self.load(caller, id).await?;
            let mut reporting = self.start_report(query, false).await?;
            reporting.add_links(&[id]).await.map_err(Problem::unavailable)?;
            Ok(reporting.finish().into())
        };
        self.query_limit.run(caller, Box::pin(report)).await
    }

    pub(super) async fn start_report(
        &self,
        query: &AnalyticsQuery,
        with_previous: bool,
    ) -> Result<Reporting> {
        let range = Range { from: parsed("from", &query.from)?, to: parsed("to", &query.to)? };
        let bucket = parsed("bucket", &query.bucket)?.unwrap_or_default();
        let zone = parsed("tz", &query.tz)?.unwrap_or(Zone::UTC);
        self.stores.analytics.start_report(range, bucket, zone, with_previous).await.map_err(|error| {
            match error {
                Error::Range(cause) => Problem::unprocessable("invalid_range", cause.to_string()),
                other => Problem::unavailable(other),
            }
        })
    }
}

impl From<Summary> for ClickFigures {
    fn from(Summary { report, approximate_before, .. }: Summary) -> Self {
        let basics = AnalyticsView {
            total: report.total,
            bots: report.bots,
            fresh_as_of: report.fresh_as_of,
            buckets: report.buckets.iter().map(BucketView::from).collect(),
            countries: report.countries,
            devices: report.devices,
            referrers: report.referrers,
        };
        Self { basics, approximate_before }
    }
}

impl From<&BucketCount> for BucketView {
    fn from(&BucketCount { start, clicks }: &BucketCount) -> Self {
        Self { start, clicks }
    }
}

impl Deref for ClickFigures {
    type Target = AnalyticsView;

    fn deref(&self) -> &AnalyticsView {
        &self.basics
    }
}

fn parsed<T: FromStr<Err: Display>>(name: &str, text: &Option<String>) -> Result<Option<T>> {
    parameter(name, text)?.map(|text| text.parse().map_err(|cause| Problem::invalid(name, cause))).transpose()
}
