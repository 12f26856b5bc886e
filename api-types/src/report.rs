//! Clicks, of one link and of many.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use crate::dimensions::{Breakdowns, ClickFilter};

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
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
    /// Its parameters are read and described apart from these.
    #[serde(skip)]
    pub filter: ClickFilter,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TopQuery {
    /// How many `top_links` to list. 10 unless given.
    #[param(value_type = Option<u32>, minimum = 0, maximum = 1000)]
    pub top: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ClickExportQuery {
    /// `csv`, which is the default, or `parquet`.
    #[param(example = "csv")]
    pub format: Option<String>,
    /// Only this link's clicks. It cannot be combined with `tag`, `domain` or `owner`.
    #[param(value_type = Option<Uuid>)]
    pub link_id: Option<String>,
}

/// Every figure is for the range, widened to whole buckets.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Analytics)]
pub struct ClickFigures {
    /// Clicks by people.
    #[schema(example = 3)]
    pub total: u64,
    /// Different people, each once for every UTC day on which they came. Exact up to 1,000, and within 2% above.
    #[schema(example = 2)]
    pub visitors: u64,
    /// Those of `total` from when visitors were not counted. They add nothing to `visitors`.
    #[schema(example = 0)]
    pub clicks_without_visitors: u64,
    /// Only where the range has old clicks: before this time, someone who followed two links counts twice.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub visitors_summed_before: Option<DateTime<Utc>>,
    /// Crawlers, link previews, scripts, prefetches and `HEAD` requests. They are in no other figure.
    #[schema(example = 1)]
    pub bots: u64,
    /// Every click that a running node served before this time is included. `null` until analytics has run.
    #[schema(required, example = "2027-01-05T10:20:30Z")]
    pub fresh_as_of: Option<DateTime<Utc>>,
    /// Oldest first.
    pub buckets: Vec<BucketView>,
    #[serde(flatten)]
    #[schema(inline)]
    pub breakdowns: Breakdowns,
    /// Only where old aggregates are too coarse for the buckets or the filters: before this time, a click may be in a
    /// bucket near its own, or pass a filter in another's place.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub approximate_before: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Bucket)]
pub struct BucketView {
    #[schema(example = "2027-01-05T10:00:00Z")]
    pub start: DateTime<Utc>,
    #[schema(example = 3)]
    pub clicks: u64,
    #[schema(example = 2)]
    pub visitors: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ReportFilter {
    /// Only links that have this tag now, in any case. Repeat it for links that have all of several.
    #[serde(default)]
    #[param(required = false, max_items = 10)]
    pub tag: Vec<String>,
    /// An added domain, or the base URL's host for the default one.
    pub domain: Option<String>,
    /// For admins, who see every owner's links.
    pub owner: Option<String>,
}

/// The sum of the links' own figures, for the range widened to whole buckets.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Report)]
pub struct ReportView {
    #[serde(flatten)]
    #[schema(inline)]
    pub figures: ClickFigures,
    /// The clicks in `previous_buckets`.
    #[schema(example = 2)]
    pub previous_total: u64,
    /// Those of them in as much of that period as has passed of the range, to a quarter of an hour.
    #[schema(example = 2)]
    pub previous_so_far: u64,
    /// As many buckets as the range has, just before it. Oldest first.
    pub previous_buckets: Vec<BucketView>,
    /// The links with the most clicks in the range, most first: 10, or as many as `top` asks for.
    pub top_links: Vec<TopLink>,
    /// Clicks by tag, for the 1,000 tags with the most. A link counts for each of its tags.
    #[schema(example = json!({"newsletter": 3}))]
    pub tags: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TopLink {
    pub id: Uuid,
    #[schema(example = "https://s.example/spring")]
    pub short_url: String,
    #[schema(required, example = "Spring sale")]
    pub title: Option<String>,
    #[schema(example = 3)]
    pub clicks: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TagList {
    /// The most used first, and at most 10,000.
    pub tags: Vec<TagUse>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TagUse {
    /// As its oldest link spells it.
    #[schema(example = "newsletter")]
    pub tag: String,
    #[schema(example = 12)]
    pub links: u64,
}
