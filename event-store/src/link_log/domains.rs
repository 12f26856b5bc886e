//! The stream that lists the short domains.

use linkstone_domain::{Actor, DomainAdded, DomainUrls, Domains, Host, LinkKey, Time};
use linkstone_sql::sql;

use super::{
    Append, Appended, DOMAINS_STREAM, LinkLog, Position, StoredEvent, Streams,
    append::LinkOnDomain,
    event::stream_of,
    format::{self, DomainEvent},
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

impl LinkLog {
    pub async fn domains(&self) -> Result<Domains> {
        let settings = Settings::new(self.db.clone());
        let (events, base_hosts) =
            tokio::try_join!(Box::pin(self.domain_events()), Box::pin(settings.base_hosts()))?;
        Ok(fold(&events)?.with_base_hosts(base_hosts))
    }

    /// Adds a domain unless it is there, under whichever case rule. Returns the list, and the position that redirect
    /// nodes must reach to know it.
    pub async fn add_domain(
        &self,
        domain: DomainAdded,
        at: Time,
        actor: &Actor,
    ) -> Result<(Domains, Position)> {
        let host = domain.host.clone();
        let is_there = |domains: &Domains| domains.alias_case(host.as_ref()).is_some();
        self.change_domains(DomainEvent::Added(domain), is_there, at, actor).await
    }

    /// Removes a domain, and returns the position that redirect nodes must reach, or `None` if the domain has links.
    ///
    /// A link may be created at the same moment. This looks for links after its append, and a creation looks at the
    /// list after its own, so at least one of the two sees the other and puts the domain back.
    pub async fn remove_domain(&self, host: &Host, at: Time, actor: &Actor) -> Result<Option<Position>> {
        if self.has_links(host).await? {
            return Ok(None);
        }
        let is_gone = |domains: &Domains| domains.alias_case(Some(host)).is_none();
        let (domains, position) =
            self.change_domains(DomainEvent::Removed(host.clone()), is_gone, at, actor).await?;
        match domains.removed(host) {
            Some(domain) if self.has_links(host).await? => {
                self.add_domain(domain, at, actor).await.map(|_| None)
            }
            _ => Ok(Some(position)),
        }
    }

    /// Replaces a domain's URLs, and returns the position that redirect nodes must reach.
    pub async fn set_domain_urls(
        &self,
        host: Option<&Host>,
        urls: DomainUrls,
        at: Time,
        actor: &Actor,
    ) -> Result<Position> {
        let event = DomainEvent::Set(host.cloned(), urls.clone());
        let is_set = |domains: &Domains| domains.urls(host).cloned().unwrap_or_default() == urls;
        Ok(self.change_domains(event, is_set, at, actor).await?.1)
    }

    /// Every change that the list has had, oldest first.
    pub async fn domain_changes(&self) -> Result<Vec<DomainChange>> {
        let change = |stored: StoredEvent| {
            let (host, detail) = match decode(&stored)? {
                DomainEvent::Added(added) => (added.host, format!("case {}", added.alias_case.as_str())),
                DomainEvent::Removed(host) => (Some(host), String::new()),
                DomainEvent::Set(host, urls) => {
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
        let prefix = stream_of(&LinkKey::from_stored(format!("{host}/")));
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

    async fn change_domains(
        &self,
        event: DomainEvent,
        is_done: impl Fn(&Domains) -> bool,
        at: Time,
        actor: &Actor,
    ) -> Result<(Domains, Position)> {
        for _ in 0..ATTEMPTS {
            let events = self.domain_events().await?;
            let mut domains = fold(&events)?;
            if is_done(&domains) {
                let last = events.last().map(StoredEvent::mark).unwrap_or_default();
                return self.confirm_durable(last).await.map(|()| (domains, last.position));
            }
            let encoded = (format::encode_domain(&event), true);
            let append =
                Append::encoded(DOMAINS_STREAM.to_owned(), events.len() as u64, [encoded], at, actor);
            if let [Appended::At(position)] = self.commit(vec![append]).await?[..] {
                apply(&mut domains, event);
                return Ok((domains, position));
            }
        }
        Err(Error::unavailable("the domains are being changed too often at once"))
    }

    async fn domain_events(&self) -> Result<Vec<StoredEvent>> {
        Ok(self.streams(vec![DOMAINS_STREAM.to_owned()]).await?.events)
    }
}

fn fold(events: &[StoredEvent]) -> Result<Domains> {
    let mut domains = Domains::default();
    for stored in events {
        apply(&mut domains, decode(stored)?);
    }
    Ok(domains)
}

fn decode(stored: &StoredEvent) -> Result<DomainEvent> {
    format::decode_domain(&stored.kind, stored.schema_version, &stored.data)
        .map_err(|cause| stored.bad(cause))
}

fn apply(domains: &mut Domains, event: DomainEvent) {
    match event {
        DomainEvent::Added(domain) => domains.evolve(domain),
        DomainEvent::Removed(host) => domains.remove(&host),
        DomainEvent::Set(host, urls) => domains.set_urls(host.as_ref(), urls),
    }
}
