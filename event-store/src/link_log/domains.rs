//! The stream that lists the short domains.

use linkstone_domain::{Actor, Alias, DomainAdded, DomainEvent, Domains, Host, HostConflict, LinkKey, Time};
use linkstone_sql::sql;

use super::{
    Append, Appended, DOMAINS_STREAM, LinkLog, Position, StoredEvent, Streams, append::LinkOnDomain,
    event::stream_of, format,
};
use crate::{Error, Result, Settings, shards::EVENTS};

const ATTEMPTS: usize = 8;

/// One change to the list of domains.
#[derive(Clone, Debug)]
pub struct DomainChange {
    pub stored: StoredEvent,
    /// `None` is the default domain.
    pub host: Option<Host>,
    /// What was set, in words.
    pub detail: String,
}

/// What to assume of a host that serves the default domain only because its `also` list has `*`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OtherHosts {
    MayHaveLinks,
    Unused,
}

impl LinkLog {
    pub async fn domains(&self) -> Result<Domains> {
        Ok(self.domains_with_events().await?.0)
    }

    /// Records a change, unless the list already is so, or a published URL would change its meaning. Returns the list,
    /// and the position that redirect nodes must reach to know it.
    pub async fn change_domains(
        &self,
        event: DomainEvent,
        other_hosts: OtherHosts,
        at: Time,
        actor: &Actor,
    ) -> Result<(Domains, Position)> {
        for _ in 0..ATTEMPTS {
            let (before, events) = self.domains_with_events().await?;
            let mut after = before.clone();
            after.evolve(event.clone());
            if after == before {
                let last = events.last().map(StoredEvent::mark).unwrap_or_default();
                self.confirm_durable(last).await?;
                return Ok((before, last.position));
            }
            Box::pin(self.check_change(&before, &event, &after, other_hosts)).await?;
            let encoded = (uuid::Uuid::new_v4(), format::encode_domain(&event), true);
            let append =
                Append::encoded(DOMAINS_STREAM.to_owned(), events.len() as u64, [encoded], at, actor);
            if let [Appended::At(position)] = self.commit(vec![append]).await?[..] {
                return Ok((after, position));
            }
        }
        Err(Error::unavailable("the domains are being changed too often at once"))
    }

    /// Refuses a series of changes if any of them is wrong, so that none need be half made.
    /// Returns the list as it would be. It writes nothing.
    pub async fn check_domain_changes(
        &self,
        events: &[DomainEvent],
        other_hosts: OtherHosts,
    ) -> Result<Domains> {
        let mut before = self.domains().await?;
        for event in events {
            let mut after = before.clone();
            after.evolve(event.clone());
            Box::pin(self.check_change(&before, event, &after, other_hosts)).await?;
            before = after;
        }
        Ok(before)
    }

    /// Adds a domain unless it is there, under whichever case rule.
    pub async fn add_domain(
        &self,
        domain: DomainAdded,
        at: Time,
        actor: &Actor,
    ) -> Result<(Domains, Position)> {
        self.change_domains(DomainEvent::Added(domain), OtherHosts::Unused, at, actor).await
    }

    /// Removes a domain, and returns the position that redirect nodes must reach, or `None` if the domain has links.
    ///
    /// A link may be created at the same moment. This looks for links after its append, and a creation looks at the
    /// list after its own, so at least one of the two sees the other and puts the domain back.
    pub async fn remove_domain(&self, host: &Host, at: Time, actor: &Actor) -> Result<Option<Position>> {
        if self.has_links(host).await? {
            return Ok(None);
        }
        let removal = DomainEvent::Removed(host.clone());
        let (domains, position) = self.change_domains(removal, OtherHosts::MayHaveLinks, at, actor).await?;
        match domains.removed(host) {
            Some(domain) if self.has_links(host).await? => {
                self.add_domain(domain, at, actor).await.map(|_| None)
            }
            _ => Ok(Some(position)),
        }
    }

    /// Every change that the list has had, oldest first.
    pub async fn domain_changes(&self) -> Result<Vec<DomainChange>> {
        let change = |stored: StoredEvent| {
            let (host, detail) = match decode(&stored)? {
                DomainEvent::Added(added) | DomainEvent::AddedBeforeHostLists(added) => {
                    (added.host, format!("case {}", added.alias_case.as_str()))
                }
                DomainEvent::Removed(host) => (Some(host), String::new()),
                DomainEvent::AlsoSet(host, also) => (host, format!("also {also}")),
                DomainEvent::BaseAdded(base) => (None, format!("base URL {base}")),
                DomainEvent::BrandSet(host, brand) => (host, brand.to_string()),
                DomainEvent::WellKnownSet(host, files) if files.is_empty() => (host, "no files".to_owned()),
                DomainEvent::WellKnownSet(host, files) => {
                    let described = files.iter().map(|(name, file)| format!("{name} of {file}"));
                    (host, Vec::from_iter(described).join(", "))
                }
                DomainEvent::UrlsSet(host, urls) => {
                    let [root, not_found] = [&urls.root, &urls.not_found]
                        .map(|url| url.as_ref().map_or("none", |url| url.as_str()));
                    (host, format!("root URL {root}, not-found URL {not_found}"))
                }
            };
            Ok(DomainChange { stored, host, detail })
        };
        self.domain_events().await?.into_iter().map(change).collect()
    }

    /// Whether any alias on this domain is taken.
    pub async fn has_links(&self, host: &Host) -> Result<bool> {
        self.has_keys_beneath(host.as_str()).await
    }

    /// Whether a link's key starts with this text and a slash.
    async fn has_keys_beneath(&self, start: &str) -> Result<bool> {
        let prefix = stream_of(&LinkKey::from_stored(format!("{start}/")));
        let db = self.db.with_long_timeout();
        let select = |events: &str| match self.streams {
            // `0` follows `/`.
            Streams::Sql(_) => {
                sql(format!("SELECT 1 FROM {events} WHERE stream > $1 AND stream < $2 LIMIT 1"))
                    .bind(prefix.as_str())
                    .bind(format!("{}0", prefix.trim_end_matches('/')))
            }
            #[cfg(feature = "eventstore")]
            Streams::Esdb(_) => {
                sql("SELECT 1 FROM link_ids WHERE substr(stream, 1, length($1)) = $1 LIMIT 1")
                    .bind(prefix.as_str())
            }
        };
        Ok(!EVENTS.fetch(&db, select).await?.is_empty()
            || EVENTS.is_sharded(&db) && db.fetch_optional(select(EVENTS.sharded)).await?.is_some())
    }

    /// The creation's half of the race that [`LinkLog::remove_domain`] describes.
    pub(super) async fn keep_domains_of(&self, created: Vec<LinkOnDomain>) -> Result<()> {
        let mut domains = self.shared.domains.read(async { fold(&self.domain_events().await?) }).await?;
        for LinkOnDomain { key, host, alias, at } in created {
            if let Some(domain) = domains.removed(&host) {
                (domains, _) = self.add_domain(domain, at, &Actor::system("service")).await?;
            }
            if domains.key(Some(&host), &alias).is_some_and(|current| current != key) {
                return Err(Error::unavailable(format!(
                    "{host} got another case rule while a link was created"
                )));
            }
        }
        Ok(())
    }

    async fn check_change(
        &self,
        before: &Domains,
        event: &DomainEvent,
        after: &Domains,
        other_hosts: OtherHosts,
    ) -> Result<()> {
        for moved in before.check(event, after)? {
            let has_links = match &moved.from {
                _ if moved.is_by_wildcard && other_hosts == OtherHosts::Unused => false,
                // The default domain is added just before its first link, so the append to this stream decides a race.
                None => before.alias_case(None).is_some(),
                Some(domain) => self.has_links(domain).await?,
            };
            if has_links {
                return Err(moved.into_conflict().into());
            }
        }
        if before.has_unknown_base() {
            return Ok(());
        }
        for path in after.reserved_paths().difference(&before.reserved_paths()) {
            if self.has_link_at(before, path).await? {
                return Err(HostConflict::PathInUse((*path).to_owned()).into());
            }
        }
        Ok(())
    }

    /// Whether a link of the default domain is at or beneath this path, or forwards it.
    async fn has_link_at(&self, domains: &Domains, path: &str) -> Result<bool> {
        let Some(alias) = Alias::from_path(path) else { return Ok(false) };
        let Some(key) = domains.key(None, &alias) else { return Ok(false) };
        if self.has_keys_beneath(key.as_str()).await? || !self.history(&key).await?.events.is_empty() {
            return Ok(true);
        }
        for reading in alias.other_readings() {
            if let Some(key) = domains.key(None, &reading.alias)
                && self.history(&key).await?.link()?.is_some_and(|link| link.properties.forward_path)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn domains_with_events(&self) -> Result<(Domains, Vec<StoredEvent>)> {
        let settings = Settings::new(self.db.clone());
        let (events, earlier_bases) =
            tokio::try_join!(Box::pin(self.domain_events()), Box::pin(settings.earlier_bases()))?;
        let mut domains = fold(&events)?;
        for base in earlier_bases {
            domains.evolve(DomainEvent::BaseAdded(base));
        }
        Ok((domains.without_unsafe_urls(), events))
    }

    async fn domain_events(&self) -> Result<Vec<StoredEvent>> {
        Ok(self.streams(vec![DOMAINS_STREAM.to_owned()]).await?.events)
    }
}

fn fold(events: &[StoredEvent]) -> Result<Domains> {
    let mut domains = Domains::default();
    for stored in events {
        domains.evolve(decode(stored)?);
    }
    Ok(domains)
}

fn decode(stored: &StoredEvent) -> Result<DomainEvent> {
    format::decode_domain(&stored.kind, stored.schema_version, &stored.data)
        .map_err(|cause| stored.bad(cause))
}
