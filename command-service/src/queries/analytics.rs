//! A link's clicks, from the aggregates.

use std::{collections::BTreeMap, fmt::Display, str::FromStr};

use chrono::{DateTime, Utc};
use linkstone_analytics_projector::{Error, Range, Tz};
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
    /// The time zone of days, months and dates, such as `Europe/Berlin`. UTC unless given.
    #[param(example = "Europe/Berlin")]
    pub tz: Option<String>,
}

/// Every figure is for the range, widened to whole buckets.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Analytics)]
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
    /// Oldest first. An hour belongs to the local day in which it starts.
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
    pub async fn analytics(
        &self,
        caller: &Caller,
        id: Uuid,
        query: &AnalyticsQuery,
    ) -> Result<AnalyticsView> {
        self.query_limit.run(caller, self.report_clicks(caller, id, query)).await
    }

    async fn report_clicks(
        &self,
        caller: &Caller,
        id: Uuid,
        query: &AnalyticsQuery,
    ) -> Result<AnalyticsView> {
        self.load(caller, id).await?;
        let range = Range { from: parsed("from", &query.from)?, to: parsed("to", &query.to)? };
        let bucket = parsed("bucket", &query.bucket)?.unwrap_or_default();
        let tz = parsed("tz", &query.tz)
            .map_err(|_| Problem::invalid("tz", "is not a time zone such as Europe/Berlin"))?;
        let report = self.stores.analytics.report(id, range, bucket, tz.unwrap_or(Tz::UTC)).await.map_err(
            |error| match error {
                Error::Range(cause) => Problem::unprocessable("invalid_range", cause.to_string()),
                other => Problem::unavailable(other),
            },
        )?;
        Ok(AnalyticsView {
            total: report.total,
            bots: report.bots,
            fresh_as_of: report.fresh_as_of,
            buckets: report
                .buckets
                .into_iter()
                .map(|bucket| BucketView { start: bucket.start, clicks: bucket.clicks })
                .collect(),
            countries: report.countries,
            devices: report.devices,
            referrers: report.referrers,
        })
    }
}

fn parsed<T: FromStr<Err: Display>>(name: &str, text: &Option<String>) -> Result<Option<T>> {
    parameter(name, text)?.map(|text| text.parse().map_err(|cause| Problem::invalid(name, cause))).transpose()
}
