//! The report at a share's URL. The share alone says which links it is about, and its reader can only narrow that.

use chrono::{NaiveTime, TimeDelta, Utc};
use linkstone_analytics_projector::Bound;
use linkstone_api_types::{AnalyticsQuery, ReportView};
use linkstone_domain::{Link, Tags};
use linkstone_identity::Shared;
use linkstone_projector::Membership;
use linkstone_service_core::{Problem, Result};
use uuid::Uuid;

use crate::{
    Queries, analytics,
    report::{ListLengths, report_view},
};

/// Two years, even when they are widened to whole months.
const MAX_RANGE: TimeDelta = TimeDelta::days(2 * 366 + 31);
const MAX_TOP_LINKS: usize = 100;

pub struct SharedReport {
    /// The tag, or the short URL.
    pub name: String,
    pub is_of_tag: bool,
    pub title: Option<String>,
    /// It has no destinations and no tags. The problem may be with what was asked.
    pub report: Result<ReportView>,
}

impl Queries {
    /// Needs no caller. `only` narrows a tag's report to one of its links.
    pub async fn shared_report(
        &self,
        secret: &str,
        query: &AnalyticsQuery,
        only: Option<Uuid>,
    ) -> Result<SharedReport> {
        let share = self.core.directory.share_by_secret(secret).await?.ok_or_else(no_such_report)?;
        let shared = async {
            if let Shared::Tag(tag) = &share.subject {
                let report = self.report_of_tag(&share.owner, tag, query, only).await;
                return Ok(SharedReport { name: tag.clone(), is_of_tag: true, title: None, report });
            }
            let link = self.shared_link(&share).await?.ok_or_else(no_such_report)?;
            Ok(SharedReport {
                name: self.core.short_url(&link),
                is_of_tag: false,
                title: link.title.as_ref().map(|title| title.as_str().to_owned()),
                report: self.report_of_link(link.id, query).await,
            })
        };
        self.core.share_limit.run(&self.core.query_limit, share.id, &share.owner, Box::pin(shared)).await
    }

    async fn report_of_tag(
        &self,
        owner: &str,
        tag: &str,
        query: &AnalyticsQuery,
        only: Option<Uuid>,
    ) -> Result<ReportView> {
        check_range(query)?;
        self.core.projection.briefly().await?;
        let membership =
            Membership { owner: Some(owner.to_owned()), tags: vec![tag.to_owned()], domain: None };
        let folded = Tags::fold(tag);
        let is_member = |link: &Link| {
            link.owner == owner && link.tags.as_slice().iter().any(|tag| Tags::fold(tag) == folded)
        };
        let lengths = ListLengths { links: MAX_TOP_LINKS, tags: 0 };
        self.add_up(Some(&membership), only, query, lengths, is_member).await
    }

    async fn report_of_link(&self, id: Uuid, query: &AnalyticsQuery) -> Result<ReportView> {
        check_range(query)?;
        let mut reporting = self.start_report(query, analytics::Scope::Link(id, None), true).await?;
        reporting.add_links(&[id]).await.map_err(Problem::unavailable)?;
        Ok(report_view(reporting.finish().await?))
    }
}

fn check_range(query: &AnalyticsQuery) -> Result<()> {
    let range = analytics::range(query)?;
    let time = |bound| match bound {
        Bound::Time(time) => time,
        Bound::Date(date) => date.and_time(NaiveTime::MIN).and_utc(),
    };
    let end = range.to.map_or_else(Utc::now, time);
    if range.from.is_some_and(|from| end - time(from) > MAX_RANGE) {
        return Err(Problem::unprocessable(
            "range_too_long",
            "a shared report covers two years at a time at most",
        ));
    }
    Ok(())
}

/// The same for a share that has ended as for one that never was.
fn no_such_report() -> Problem {
    Problem::not_found("there is no report at this address, or it is no longer shared")
}
