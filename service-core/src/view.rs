//! A link as owners see it.

use std::{collections::HashMap, time::Duration};

use linkstone_api_types::{HealthView, LinkDetails, PropertiesView, Warning};
use linkstone_domain::{Health, Host, Link, Rules, State, Time};
use uuid::Uuid;

use crate::{Core, Result};

/// The click store may be away without links being so.
const CLICKS_TIMEOUT: Duration = Duration::from_secs(1);

impl Core {
    /// Views with their click totals. While the click store does not answer, they show imported clicks only.
    pub async fn views(&self, links: Vec<Link>, now: Time) -> Result<Vec<LinkDetails>> {
        let clicks = self.clicks(&links).await;
        let used = self.visits_used(&Vec::from_iter(&links)).await?;
        let health = self.stores.store.findings.health_of(&Vec::from_iter(&links), now).await?;
        let view = |(link, health): (Link, Option<Health>)| {
            let [clicks, used] = [&clicks, &used].map(|counts| counts.get(&link.id).copied().unwrap_or(0));
            LinkDetails { health: health.map(health_view), ..self.view_with(link, clicks, Some(used), now) }
        };
        Ok(links.into_iter().zip(health).map(view).collect())
    }

    pub async fn view(&self, link: Link, now: Time) -> Result<LinkDetails> {
        Ok(self.views(vec![link], now).await?.remove(0))
    }

    /// The log does not say how many visits had been used at some earlier time, so this view leaves them out.
    pub async fn view_in_the_past(&self, link: Link, at: Time) -> LinkDetails {
        let clicks = self.clicks(std::slice::from_ref(&link)).await.into_values().sum();
        self.view_with(link, clicks, None, at)
    }

    async fn clicks(&self, links: &[Link]) -> HashMap<Uuid, u64> {
        let ids: Vec<Uuid> = links.iter().map(|link| link.id).collect();
        let totals = tokio::time::timeout(CLICKS_TIMEOUT, self.stores.analytics.totals(&ids)).await;
        totals.ok().and_then(Result::ok).into_iter().flatten().collect()
    }

    /// Reads nothing unless one of the links has a limit.
    pub async fn visits_used(&self, links: &[&Link]) -> Result<HashMap<Uuid, u64>> {
        let limited = links.iter().filter(|link| link.properties.max_visits.is_some());
        let ids: Vec<Uuid> = limited.map(|link| link.id).collect();
        if ids.is_empty() {
            return Ok(HashMap::new());
        }
        Ok(Box::pin(self.stores.store.log.visits_used(&ids)).await?.into_iter().collect())
    }

    pub fn warnings(&self, rules: &Rules) -> Vec<Warning> {
        if self.settings.knows_countries || !rules.ask_for_country() {
            return Vec::new();
        }
        vec![Warning {
            code: "no_country_source".to_owned(),
            detail: "a rule names a country, but this server has no source of countries, so that rule will not match; \
                     the operator sets --geoip-db, or --country-header with --trusted-proxies".to_owned(),
        }]
    }

    pub fn view_with(&self, link: Link, clicks: u64, visits_used: Option<u64>, now: Time) -> LinkDetails {
        let visits_left = link
            .properties
            .max_visits
            .zip(visits_used)
            .map(|(limit, used)| u64::from(limit).saturating_sub(used));
        let state = if visits_left == Some(0) { State::Expired } else { link.state(now) };
        LinkDetails {
            id: link.id,
            short_url: self.short_url(&link),
            state: state.as_str().to_owned(),
            is_disabled: link.disabled.is_some(),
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
            properties: PropertiesView::from(&link.properties),
            visits_left,
            warnings: self.warnings(&link.properties.rules),
            health: None,
            enforcement: None,
        }
    }

    pub fn short_url(&self, link: &Link) -> String {
        link.short_url(self.base_url())
    }
}

fn health_view(health: Health) -> HealthView {
    HealthView {
        state: health.state.as_str().to_owned(),
        reason: health.reason,
        rule: health.rule,
        checked_at: health.checked_at,
        failing_since: health.failing_since,
    }
}
