//! The stream that lists the short domains.

use linkstone_domain::{Actor, DomainAdded, Domains, Time};

use super::{Append, Appended, DOMAINS_STREAM, LinkLog, Position, StoredEvent, format};
use crate::{Error, Result};

const ATTEMPTS: usize = 8;

impl LinkLog {
    pub async fn domains(&self) -> Result<Domains> {
        fold(&self.streams(vec![DOMAINS_STREAM.to_owned()]).await?.events)
    }

    /// Adds a domain unless it is there, under whichever case rule. Returns the list, and the position that redirect
    /// nodes must reach to know it.
    pub async fn add_domain(
        &self,
        domain: DomainAdded,
        at: Time,
        actor: &Actor,
    ) -> Result<(Domains, Position)> {
        for _ in 0..ATTEMPTS {
            let events = self.streams(vec![DOMAINS_STREAM.to_owned()]).await?.events;
            let mut domains = fold(&events)?;
            if domains.alias_case(domain.host.as_ref()).is_some() {
                return Ok((domains, events.last().map_or(0, |event| event.position)));
            }
            let event = (format::encode_domain(&domain), true);
            let append = Append::encoded(DOMAINS_STREAM.to_owned(), events.len() as u64, [event], at, actor);
            if let Appended::At(position) = self.append(append).await? {
                domains.evolve(domain);
                return Ok((domains, position));
            }
        }
        Err(Error::unavailable("too many domains are being added at once"))
    }
}

fn fold(events: &[StoredEvent]) -> Result<Domains> {
    let mut domains = Domains::default();
    for stored in events {
        domains.evolve(format::decode_domain(stored).map_err(|cause| stored.bad(cause))?);
    }
    Ok(domains)
}
