//! What Shlink's API and YOURLS's have in common.

use chrono::{Months, Utc};
use linkstone_api_types::{AnalyticsQuery, LinkDetails, ListFilter, ReportFilter};
use linkstone_queries::ListLengths;
use linkstone_service_core::{Caller, Result};

use crate::Service;

/// Both programs take a longer title, and keep as much of it as they have room for.
const MAX_TITLE_CHARS: usize = 512;
/// Up to this many links are read one by one for a total.
const MAX_SUMMED_LINKS: u64 = 10_000;
/// How far back a total reaches that comes from the reports.
const REPORTED_SPAN: Months = Months::new(60);

pub(crate) struct Totals {
    pub links: u64,
    pub clicks: u64,
}

/// Neither program has a disabled link, so their clients are told that it is gone.
pub(crate) fn is_deleted(link: &LinkDetails) -> bool {
    link.is_disabled || link.state == "erased"
}

/// Clients send a page's title as they find it.
pub fn fitted_title(title: &str) -> String {
    title.chars().take(MAX_TITLE_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

pub(crate) fn recent_years() -> AnalyticsQuery {
    let from = Some((Utc::now() - REPORTED_SPAN).date_naive().to_string());
    AnalyticsQuery { from, bucket: Some("month".into()), ..AnalyticsQuery::default() }
}

/// Of the links that the caller sees. With very many, the clicks are those of the reports, which lack imported ones.
pub(crate) async fn totals(service: &Service, caller: &Caller) -> Result<Totals> {
    let mut filter = ListFilter { limit: Some("1000".into()), ..ListFilter::default() };
    let mut totals =
        Totals { links: Box::pin(count(service, caller, ListFilter::default())).await?, clicks: 0 };
    let mut read = 0;
    while totals.links.max(read) < MAX_SUMMED_LINKS {
        let page = service.queries.list_links(caller, &filter).await?;
        read += page.links.len().max(1) as u64;
        for link in page.links.iter().filter(|link| !is_deleted(link)) {
            totals.clicks = totals.clicks.saturating_add(link.clicks);
        }
        filter.cursor = page.next_cursor;
        if filter.cursor.is_none() {
            return Ok(totals);
        }
    }
    let clicks = service
        .queries
        .report(caller, &recent_years(), &ReportFilter::default(), ListLengths::default())
        .await?
        .figures
        .total;
    Ok(Totals { clicks, ..totals })
}

/// The links that a filter finds, without the deleted ones.
pub(crate) async fn count(service: &Service, caller: &Caller, filter: ListFilter) -> Result<u64> {
    if let Some(links) = service.queries.tallied_enabled_links(caller, &filter).await? {
        return Ok(links);
    }
    let in_state = |state: &str| ListFilter {
        state: Some(state.into()),
        cursor: None,
        limit: Some("1000".into()),
        ..filter.clone()
    };
    let (all, _) = service.queries.count_links(caller, &filter).await?;
    let (mut deleted, _) = service.queries.count_links(caller, &in_state("disabled")).await?;
    // No filter finds an expired link that is disabled too, so the newest expired ones are read.
    let mut expired = in_state("expired");
    for _ in 0..MAX_SUMMED_LINKS / 1000 {
        let page = service.queries.list_links(caller, &expired).await?;
        deleted += page.links.iter().filter(|link| is_deleted(link)).count() as u64;
        expired.cursor = page.next_cursor;
        if expired.cursor.is_none() {
            break;
        }
    }
    Ok(all.saturating_sub(deleted))
}
