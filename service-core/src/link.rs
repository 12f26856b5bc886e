//! Finding one link. It is read from its stream, so this works the moment it exists, however far the projector lags.

use std::time::Duration;

use linkstone_api_types::LinkDetails;
use linkstone_domain::{Candidate, Domains, Host, Link, LinkKey, Purpose, Time, candidates};
use linkstone_event_store::{History, LinkLog};
use linkstone_identity::Action;
use url::Url;
use uuid::Uuid;

use crate::{Caller, Core, Problem, Result, Room, domains::is_base_host};

/// An event that is further ahead of the clock than this was dated by a clock that had jumped.
const READING_ERROR: Duration = Duration::from_secs(2);

pub struct LoadedLink {
    pub key: LinkKey,
    pub history: History,
    pub link: Link,
    /// The primary's time.
    pub now: Time,
    /// The history counts against the caller's share for as long as this is kept.
    pub _room: Room,
}

impl Core {
    /// The link that a visitor of this short URL would reach. The scheme may be left out, and a bare alias is on the
    /// default domain.
    pub async fn find_link(&self, caller: &Caller, text: &str) -> Result<Option<LinkDetails>> {
        let Some((_, link)) = self.link_at(caller, text).await? else { return Ok(None) };
        Ok(Some(self.view(link, self.stores.store.clock.now().await?).await?))
    }

    /// The same link as it is stored.
    pub async fn link_at(&self, caller: &Caller, text: &str) -> Result<Option<(LinkKey, Link)>> {
        let domains = self.reread_domains().await?;
        let Some(url) = ShortUrl::read(text, self.base_url(), &domains) else { return Ok(None) };
        let found = url.link(&self.stores.store.log, &domains).await?;
        Ok(found.filter(|(_, link)| caller.can(Action::ReadLinksOf(&link.owner))))
    }

    /// Reads a link that the caller may see.
    pub async fn load(&self, caller: &Caller, id: Uuid) -> Result<LoadedLink> {
        let store = &self.stores.store;
        let (key, history) = store.log.history_by_id(id).await?.ok_or_else(Problem::no_such_link)?;
        let link = history.link()?.ok_or_else(Problem::no_such_link)?;
        caller.authorize(Action::ReadLinksOf(&link.owner))?;
        let room = self.budget.reserve(&caller.payer(), history.bytes())?;
        // Two processes' readings of the clock differ a little, and a stream's times should not go back for that.
        let now = store.clock.now().await?;
        let last = history.events.last().map(|recorded| recorded.stored.at);
        let now = last.filter(|&last| last > now && last < now + READING_ERROR).unwrap_or(now);
        Ok(LoadedLink { key, history, link, now, _room: room })
    }
}

/// A short URL as someone has pasted it.
pub struct ShortUrl {
    /// `None` is the default domain.
    pub domain: Option<Host>,
    /// From the alias on.
    pub path: String,
}

impl ShortUrl {
    /// A host that is neither the base URL's nor an added one gives nothing: it is more likely another shortener's than
    /// another name of this one, and the next step may be a takedown.
    pub fn read(text: &str, base_url: &Url, domains: &Domains) -> Option<Self> {
        let text = text.trim().trim_start_matches(['`', '<', '"', '(']).trim_end_matches('`');
        if !text.contains('/') {
            return Some(Self { domain: None, path: text.to_owned() });
        }
        let url =
            if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("https://{text}")) }
                .ok()?;
        let host = Host::of(&url)?;
        if let Some(domain) = domains.pick(host.as_str()) {
            return Some(Self {
                domain: Some(domain.clone()),
                path: url.path().strip_prefix('/')?.to_owned(),
            });
        }
        if !is_base_host(domains, base_url, &host) {
            return None;
        }
        let path = domains
            .own_path(&url)
            .or_else(|| url.path().strip_prefix(base_url.path().trim_end_matches('/')))?;
        Some(Self { domain: None, path: path.strip_prefix('/')?.to_owned() })
    }

    /// The link that answers its visitors, in whatever state. So the path may go on beneath a link that forwards paths,
    /// or end in `+` or in punctuation.
    pub async fn link(&self, log: &LinkLog, domains: &Domains) -> Result<Option<(LinkKey, Link)>> {
        for Candidate { alias, purpose } in candidates(&self.path) {
            let Some(key) = domains.key(self.domain.as_ref(), &alias) else { continue };
            let Some(link) = log.history(&key).await?.link()? else { continue };
            if link.properties.forward_path || !matches!(purpose, Purpose::Forward(_)) {
                return Ok(Some((key, link)));
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use linkstone_domain::{Alias, AliasCase, DomainAdded, DomainEvent};

    use super::*;

    #[test]
    fn a_short_url_is_read_as_people_paste_it() {
        let mut domains = Domains::default();
        domains.evolve(DomainEvent::Added(DomainAdded { host: None, alias_case: AliasCase::Insensitive }));
        domains.evolve(DomainEvent::Added(DomainAdded {
            host: "go.example".parse().ok(),
            alias_case: AliasCase::Sensitive,
        }));
        let key = |text| {
            let url = ShortUrl::read(text, &"https://example.com/s".parse().unwrap(), &domains)?;
            domains.key(url.domain.as_ref(), &Alias::from_path(&url.path)?)
        };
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
