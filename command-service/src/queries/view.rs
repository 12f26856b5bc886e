//! A link as owners see it.

use std::time::Duration;

use chrono::{DateTime, Utc};
use linkstone_domain::{Host, Link, Time};
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::Service;

/// The click store may be away without links being so.
const CLICKS_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Link)]
pub struct LinkView {
    #[schema(example = "01a2f3c4-5d6e-7f80-9a1b-2c3d4e5f6a7b")]
    pub id: Uuid,
    /// As it was typed.
    #[schema(example = "spring")]
    pub alias: String,
    /// `null` for the default domain.
    #[schema(required)]
    pub domain: Option<String>,
    #[schema(example = "https://s.example/spring")]
    pub short_url: String,
    /// As it is sent in `Location`.
    #[schema(example = "https://example.com/spring-sale")]
    pub destination: String,
    /// 301 or 302.
    #[schema(minimum = 301, maximum = 302, example = 302)]
    pub status_code: u16,
    /// `active`, `disabled` or `expired`. Expired wins.
    #[schema(example = "active")]
    pub state: &'static str,
    #[schema(example = "2027-01-05T10:00:00Z")]
    pub created_at: DateTime<Utc>,
    #[schema(required, example = "2035-06-01T00:00:00Z")]
    pub expires_at: Option<DateTime<Utc>>,
    /// 1 after creation, and one more for each event.
    #[schema(example = 1)]
    pub version: u64,
    #[schema(example = "marketing")]
    pub owner: String,
    #[schema(required, example = "Spring sale")]
    pub title: Option<String>,
    #[schema(example = json!(["newsletter"]))]
    pub tags: Vec<String>,
    /// Whether the visitor's query parameters are appended to the destination.
    pub forward_query: bool,
    /// Over the link's lifetime, without bots, with any imported count.
    #[schema(example = 3)]
    pub clicks: u64,
    /// Only in the answer to a command that affects redirects.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub enforcement: Option<EnforcementView>,
}

/// Whether a change is in force on every redirect node.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Enforcement)]
pub struct EnforcementView {
    /// `enforced` or `pending`.
    #[schema(example = "enforced")]
    pub state: &'static str,
    /// When pending: the time from which it is in force whatever happens.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub enforced_by: Option<DateTime<Utc>>,
    /// Until when a browser or a CDN may still hold the earlier answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub cached_until: Option<DateTime<Utc>>,
}

impl Service {
    /// Views with their click totals. While the click store does not answer, they show imported clicks only.
    pub(crate) async fn views(&self, links: Vec<Link>, now: Time) -> Vec<LinkView> {
        let ids: Vec<Uuid> = links.iter().map(|link| link.id).collect();
        let totals = tokio::time::timeout(CLICKS_TIMEOUT, self.stores.analytics.totals(&ids)).await;
        let totals = totals.ok().and_then(Result::ok).unwrap_or_default();
        links
            .into_iter()
            .map(|link| (totals.get(&link.id).copied().unwrap_or(0), link))
            .map(|(clicks, link)| self.view_with(link, clicks, now))
            .collect()
    }

    pub(crate) async fn view(&self, link: Link, now: Time) -> LinkView {
        self.views(vec![link], now).await.remove(0)
    }

    pub(crate) fn view_with(&self, link: Link, clicks: u64, now: Time) -> LinkView {
        LinkView {
            id: link.id,
            short_url: self.short_url(&link),
            state: link.state(now).as_str(),
            alias: link.alias.to_string(),
            domain: link.domain.as_ref().map(Host::to_string),
            destination: link.destination.to_string(),
            status_code: link.status.code(),
            created_at: link.created_at,
            expires_at: link.expires_at,
            version: link.version,
            owner: link.owner,
            title: link.title.map(|title| title.as_str().to_owned()),
            tags: link.tags.as_slice().to_vec(),
            forward_query: link.forward_query,
            clicks: clicks.saturating_add(link.imported_clicks),
            enforcement: None,
        }
    }

    pub(crate) fn short_url(&self, link: &Link) -> String {
        let (base, path) = (self.base_url(), link.alias.to_path());
        match &link.domain {
            None => format!("{}/{path}", base.as_str().trim_end_matches('/')),
            Some(host) => format!("{}://{host}/{path}", base.scheme()),
        }
    }
}
