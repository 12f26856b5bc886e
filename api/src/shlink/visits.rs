//! Shlink's lists of visits.
//!
//! Linkstone keeps counts, and no single visits. So a list has one entry for each click, dated by the start of its hour or
//! day, and with no referrer, user agent or place. Clients draw the right totals and timelines from that.

use std::{iter, sync::Arc};

use axum::{Json, extract::State};
use chrono::{Months, SecondsFormat, TimeDelta, Utc};
use linkstone_api_types::{AnalyticsQuery, BucketView, ReportFilter};
use linkstone_domain::Time;
use linkstone_queries::ListLengths;
use linkstone_service_core::Caller;
use serde_json::json;

use super::{
    Answer, ApiKey, ShlinkError,
    query::{Query, RawQuery, page},
    short_urls::{load, short_url, visits_summary},
};
use crate::{Service, extract::Named, foreign};

/// A longer range is counted by the day.
const HOURLY_SPAN: TimeDelta = TimeDelta::days(31);
/// For a client that names no start.
const DEFAULT_SPAN: Months = Months::new(120);

type App = State<Arc<Service>>;

/// A short code may have slashes, so the router cannot tell a short URL from its visits.
pub(super) async fn below_short_url(
    State(service): App,
    ApiKey(caller): ApiKey,
    Named(code): Named,
    query: RawQuery,
) -> Answer {
    let query = Query(query?.0);
    let Some(code) = code.strip_suffix("/visits") else {
        return Ok(Json(short_url(&load(&service, &caller, &code, query.get("domain")).await?)));
    };
    let link = load(&service, &caller, code, query.get("domain")).await?;
    list(&service.queries.link_clicks(&caller, link.id, &range(&query)?).await?.buckets, &query)
}

pub(super) async fn of_tag(
    State(service): App,
    ApiKey(caller): ApiKey,
    Named(tag): Named,
    query: RawQuery,
) -> Answer {
    of_many(&service, &caller, ReportFilter { tag: vec![tag], ..ReportFilter::default() }, Query(query?.0))
        .await
}

pub(super) async fn of_domain(
    State(service): App,
    ApiKey(caller): ApiKey,
    Named(name): Named,
    query: RawQuery,
) -> Answer {
    let domain =
        if name == "DEFAULT" { service.core.base_url().host_str().map(str::to_owned) } else { Some(name) };
    of_many(&service, &caller, ReportFilter { domain, ..ReportFilter::default() }, Query(query?.0)).await
}

pub(super) async fn of_all(State(service): App, ApiKey(caller): ApiKey, query: RawQuery) -> Answer {
    of_many(&service, &caller, ReportFilter::default(), Query(query?.0)).await
}

/// Visits to no link are not counted.
pub(super) async fn orphans(_: ApiKey, query: RawQuery) -> Answer {
    list(&[], &Query(query?.0))
}

pub(super) async fn totals(State(service): App, ApiKey(caller): ApiKey) -> Answer {
    let clicks = foreign::totals(&service, &caller).await?.clicks;
    // The two counts are what Shlink gave before version 4.
    Ok(Json(json!({"visits": {
        "nonOrphanVisits": visits_summary(clicks), "orphanVisits": visits_summary(0),
        "visitsCount": clicks, "orphanVisitsCount": 0,
    }})))
}

async fn of_many(service: &Service, caller: &Caller, filter: ReportFilter, query: Query) -> Answer {
    list(
        &service
            .queries
            .report(caller, &range(&query)?, &filter, ListLengths::default())
            .await?
            .figures
            .buckets,
        &query,
    )
}

fn range(query: &Query) -> Answer<AnalyticsQuery> {
    let now = Utc::now();
    let to = query.parsed::<Time>("endDate", "a time in ISO 8601")?.unwrap_or(now).min(now);
    let earliest = now - DEFAULT_SPAN;
    let from = query.parsed::<Time>("startDate", "a time in ISO 8601")?.unwrap_or(earliest).max(earliest);
    if from >= to {
        return Err(ShlinkError::invalid(
            "startDate",
            "startDate must be before endDate, and in the last ten years".into(),
        ));
    }
    let bucket = if to - from <= HOURLY_SPAN { "hour" } else { "day" };
    // Without an end, a report reaches to the end of the present bucket.
    let to = (to < now).then(|| to.to_rfc3339());
    Ok(AnalyticsQuery {
        from: Some(from.to_rfc3339()),
        to,
        bucket: Some(bucket.into()),
        ..AnalyticsQuery::default()
    })
}

/// Newest first.
fn list(buckets: &[BucketView], query: &Query) -> Answer {
    let wanted = query.bounded_range()?;
    let total = buckets.iter().map(|bucket| bucket.clicks as usize).sum();
    let mut to_skip = wanted.start;
    let visits = buckets.iter().rev().flat_map(move |bucket| {
        let skipped = to_skip.min(bucket.clicks as usize);
        to_skip -= skipped;
        iter::repeat_n(bucket.start, bucket.clicks as usize - skipped)
    });
    let entry = |time: Time| {
        json!({
            "date": time.to_rfc3339_opts(SecondsFormat::Secs, false), "referer": "", "userAgent": "",
            "visitLocation": null, "potentialBot": false, "visitedUrl": null, "redirectUrl": null,
        })
    };
    Ok(Json(json!({"visits": page(visits.map(entry), wanted, total)})))
}
