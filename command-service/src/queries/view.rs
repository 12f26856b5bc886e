//! A link as owners see it.

use std::{collections::HashMap, ops::Deref, time::Duration};

use chrono::{DateTime, Utc};
use linkstone_domain::{Host, Link, Rules, State, Time};
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{PropertiesView, Result, Service};

/// The click store may be away without links being so.
const CLICKS_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Link)]
#[non_exhaustive]
pub struct LinkDetails {
    #[serde(flatten)]
    #[schema(inline)]
    pub basics: LinkView,
    #[serde(flatten)]
    #[schema(inline)]
    pub properties: PropertiesView,
    /// Only for a link with `max_visits`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub visits_left: Option<u64>,
    /// Only if there are any: ways in which the link may not do what it says.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub warnings: Vec<Warning>,
    /// Only in the answer to a command that affects redirects.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub enforcement: Option<EnforcementDetails>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[non_exhaustive]
pub struct Warning {
    /// Stable, for programs. More may come.
    #[schema(example = "no_country_source")]
    pub code: &'static str,
    #[schema(example = "a rule names a country, but this server has no source of countries")]
    pub detail: &'static str,
}

// Programs build this struct, so it can gain no field. New ones go into `LinkDetails`.
#[derive(Clone, Debug, Serialize, ToSchema)]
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
    /// As it is sent in `Location`. Empty once the link is erased.
    #[schema(example = "https://example.com/spring-sale")]
    pub destination: String,
    /// 301 or 302.
    #[schema(minimum = 301, maximum = 302, example = 302)]
    pub status_code: u16,
    /// `erased`, `expired`, `disabled`, `scheduled` or `active`: the first that applies.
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
    /// `None` inside a [`LinkDetails`], which has a fuller one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(ignore)]
    pub enforcement: Option<EnforcementView>,
}

/// [`EnforcementDetails`] as the first release had it.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct EnforcementView {
    pub state: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enforced_by: Option<DateTime<Utc>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached_until: Option<DateTime<Utc>>,
}

/// Whether a change is in force on every redirect node.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Enforcement)]
#[non_exhaustive]
pub struct EnforcementDetails {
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
    /// Only if the server purges a CDN: `purged` once that is rid of the earlier answer, else `pending`. Repeat the command
    /// to ask again. Browsers and other caches may hold it until `cached_until` all the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, example = "purged")]
    pub edge: Option<&'static str>,
}

impl From<LinkDetails> for LinkView {
    fn from(LinkDetails { basics, enforcement, .. }: LinkDetails) -> Self {
        let view = |EnforcementDetails { state, enforced_by, cached_until, .. }| EnforcementView {
            state,
            enforced_by,
            cached_until,
        };
        Self { enforcement: enforcement.map(view), ..basics }
    }
}

impl Deref for LinkDetails {
    type Target = LinkView;

    fn deref(&self) -> &LinkView {
        &self.basics
    }
}

impl Service {
    /// Views with their click totals. While the click store does not answer, they show imported clicks only.
    pub(crate) async fn views(&self, links: Vec<Link>, now: Time) -> Result<Vec<LinkDetails>> {
        let clicks = self.clicks(&links).await;
        let used = self.visits_used(&Vec::from_iter(&links)).await?;
        let view = |link: Link| {
            let [clicks, used] = [&clicks, &used].map(|counts| counts.get(&link.id).copied().unwrap_or(0));
            self.view_with(link, clicks, Some(used), now)
        };
        Ok(links.into_iter().map(view).collect())
    }

    pub(crate) async fn view(&self, link: Link, now: Time) -> Result<LinkDetails> {
        Ok(self.views(vec![link], now).await?.remove(0))
    }

    /// The log does not say how many visits had been used at some earlier time, so this view leaves them out.
    pub(super) async fn view_in_the_past(&self, link: Link, at: Time) -> LinkDetails {
        let clicks = self.clicks(std::slice::from_ref(&link)).await.into_values().sum();
        self.view_with(link, clicks, None, at)
    }

    async fn clicks(&self, links: &[Link]) -> HashMap<Uuid, u64> {
        let ids: Vec<Uuid> = links.iter().map(|link| link.id).collect();
        let totals = tokio::time::timeout(CLICKS_TIMEOUT, self.stores.analytics.totals(&ids)).await;
        totals.ok().and_then(Result::ok).into_iter().flatten().collect()
    }

    /// Reads nothing unless one of the links has a limit.
    pub(crate) async fn visits_used(&self, links: &[&Link]) -> Result<HashMap<Uuid, u64>> {
        let limited = links.iter().filter(|link| link.properties().max_visits.is_some());
        let ids: Vec<Uuid> = limited.map(|link| link.id).collect();
        if ids.is_empty() {
            return Ok(HashMap::new());
        }
        Ok(Box::pin(self.stores.store.log.visits_used(&ids)).await?.into_iter().collect())
    }

    pub(crate) fn warnings(&self, rules: &Rules) -> Vec<Warning> {
        let no_countries = (rules.ask_for_country() && !self.link_settings.knows_countries).then_some(Warning {
            code: "no_country_source",
            detail: "a rule names a country, but this server has no source of countries, so that rule will not match; \
                     the operator sets --geoip-db, or --country-header with --trusted-proxies",
        });
        no_countries.into_iter().collect()
    }

    pub(crate) fn view_with(
        &self,
        link: Link,
        clicks: u64,
        visits_used: Option<u64>,
        now: Time,
    ) -> LinkDetails {
        let visits_left = link
            .properties()
            .max_visits
            .zip(visits_used)
            .map(|(limit, used)| u64::from(limit).saturating_sub(used));
        let state = if visits_left == Some(0) { State::Expired } else { link.state(now) };
        let (properties, warnings) = (link.properties().into(), self.warnings(&link.properties().rules));
        let basics = LinkView {
            id: link.id,
            short_url: self.short_url(&link),
            state: state.as_str(),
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
        };
        LinkDetails { basics, properties, visits_left, warnings, enforcement: None }
    }

    pub(crate) fn short_url(&self, link: &Link) -> String {
        let (base, path) = (self.base_url(), link.alias.to_path());
        match &link.domain {
            None => format!("{}/{path}", base.as_str().trim_end_matches('/')),
            Some(host) => format!("{}://{host}/{path}", base.scheme()),
        }
    }
}
