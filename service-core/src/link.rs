//! Finding one link. It is read from its stream, so this works the moment it exists, however far the projector lags.

use std::time::Duration;

use linkstone_api_types::LinkDetails;
use linkstone_domain::{Alias, Domains, Host, Link, LinkKey, Time};
use linkstone_event_store::History;
use linkstone_identity::Action;
use url::Url;
use uuid::Uuid;

use crate::{Caller, Core, Problem, Result, domains::is_base_host};

/// An event that is further ahead of the clock than this was dated by a clock that had jumped.
const READING_ERROR: Duration = Duration::from_secs(2);

pub struct LoadedLink {
    pub key: LinkKey,
    pub history: History,
    pub link: Link,
    /// The primary's time.
    pub now: Time,
}

impl Core {
    /// The link that a visitor of this short URL would reach. The scheme may be left out, and a bare alias is on the
    /// default domain.
    pub async fn find_link(&self, caller: &Caller, text: &str) -> Result<Option<LinkDetails>> {
        let Some(key) = key_of_short_url(text.trim(), self.base_url(), &*self.reread_domains().await?) else {
            return Ok(None);
        };
        let Some(link) = self
            .stores
            .store
            .log
            .history(&key)
            .await?
            .link()?
            .filter(|link| caller.can(Action::ReadLinksOf(&link.owner)))
        else {
            return Ok(None);
        };
        Ok(Some(self.view(link, self.stores.store.clock.now().await?).await?))
    }

    /// Reads a link that the caller may see.
    pub async fn load(&self, caller: &Caller, id: Uuid) -> Result<LoadedLink> {
        let store = &self.stores.store;
        let (key, history) = store.log.history_by_id(id).await?.ok_or_else(Problem::no_such_link)?;
        let link = history.link()?.ok_or_else(Problem::no_such_link)?;
        caller.authorize(Action::ReadLinksOf(&link.owner))?;
        // Two processes' readings of the clock differ a little, and a stream's times should not go back for that.
        let now = store.clock.now().await?;
        let last = history.events.last().map(|recorded| recorded.stored.at);
        let now = last.filter(|&last| last > now && last < now + READING_ERROR).unwrap_or(now);
        Ok(LoadedLink { key, history, link, now })
    }
}

/// A host that is neither the base URL's nor an added one gives nothing: it is more likely another shortener's than
/// another name of this one, and the next step may be a takedown.
fn key_of_short_url(text: &str, base_url: &Url, domains: &Domains) -> Option<LinkKey> {
    if !text.contains('/') {
        return domains.key(None, &Alias::from_path(text)?);
    }
    let url =
        if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("https://{text}")) }.ok()?;
    let host = Host::of(&url)?;
    if let Some(domain) = domains.pick(host.as_str()) {
        return domains.key(Some(domain), &Alias::from_path(url.path().strip_prefix('/')?)?);
    }
    let path = url.path().strip_prefix(base_url.path().trim_end_matches('/'))?.strip_prefix('/')?;
    domains.key(None, &Alias::from_path(path)?).filter(|_| is_base_host(domains, base_url, &host))
}

#[cfg(test)]
mod tests {
    use linkstone_domain::{AliasCase, DomainAdded};

    use super::*;

    #[test]
    fn a_short_url_is_read_as_people_paste_it() {
        let mut domains = Domains::default();
        domains.evolve(DomainAdded { host: None, alias_case: AliasCase::Insensitive });
        domains.evolve(DomainAdded { host: "go.example".parse().ok(), alias_case: AliasCase::Sensitive });
        let key = |text| key_of_short_url(text, &"https://example.com/s".parse().unwrap(), &domains);
        for text in ["Promo", "example.com/s/promo", "http://EXAMPLE.com:8080/s/Promo/?fbclid=x#top"] {
            assert_eq!(key(text).unwrap().as_str(), "/promo", "{text}");
        }
        assert_eq!(key("www.example.com/s/Promo").unwrap().as_str(), "/promo");
        for text in ["go.example/Promo", "www.go.example/Promo"] {
            assert_eq!(key(text).unwrap().as_str(), "go.example/Promo");
        }
        for text in
            ["https://other.example/s/promo", "example.com/promo", "example.com/spromo", "go.example/", ""]
        {
            assert_eq!(key(text), None, "{text}");
        }
    }
}
