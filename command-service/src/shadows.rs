//! Refuses a new link that would take a URL from an existing one.
//!
//! Only an alias with a slash, a plus sign or closing punctuation can do that, so a usual create reads nothing here.

use std::collections::HashMap;

use linkstone_domain::{AliasCase, Candidate, Created, Domains, Link, LinkKey, Purpose};
use linkstone_service_core::{Problem, Result};

use crate::Commands;

/// The aliases that must still be free when a link is appended, or why it cannot be made.
pub(crate) type Clearance = Result<Vec<LinkKey>>;

impl Commands {
    /// One clearance for each link, from one read of the log. Each link comes with the case rule of its domain.
    pub(crate) async fn clear(
        &self,
        domains: &Domains,
        links: &[(&Created, AliasCase)],
    ) -> Result<Vec<Clearance>> {
        let mut readings = Vec::new();
        let mut wanted = Vec::new();
        for &(link, case) in links {
            let key_of = |alias| LinkKey::new(link.domain.as_ref(), alias, case);
            let others = link.alias.other_readings();
            let keys: Vec<LinkKey> = others.iter().map(|reading| key_of(&reading.alias)).collect();
            if !keys.is_empty() {
                wanted.push(key_of(&link.alias));
                wanted.extend(keys.iter().cloned());
            }
            readings.push(Vec::from_iter(others.into_iter().zip(keys)));
        }
        let existing = self.links_at(wanted).await?;

        let mut clearances = Vec::new();
        for (&(link, case), readings) in links.iter().zip(readings) {
            // A link that is there already is told so by its append, which also finds a repeated request.
            let is_there = !readings.is_empty()
                && existing.contains_key(&LinkKey::new(link.domain.as_ref(), &link.alias, case));
            clearances.push(if is_there {
                Ok(Vec::new())
            } else {
                clearance(domains, link, case, readings, &existing)
            });
        }
        Ok(clearances)
    }

    async fn links_at(&self, keys: Vec<LinkKey>) -> Result<HashMap<LinkKey, Link>> {
        let mut links = HashMap::new();
        if keys.is_empty() {
            return Ok(links);
        }
        let mut histories = Box::pin(self.core.stores.store.log.histories(&keys)).await?;
        for key in keys {
            if let Some(link) = histories.take(&key).await?.link()? {
                links.insert(key, link);
            }
        }
        Ok(links)
    }
}

fn clearance(
    domains: &Domains,
    new: &Created,
    case: AliasCase,
    readings: Vec<(Candidate, LinkKey)>,
    existing: &HashMap<LinkKey, Link>,
) -> Clearance {
    if new.domain.is_none()
        && let Some(path) = domains.reserved_path_against(&new.alias, new.properties.forward_path, case)
    {
        return Err(shadows(format!(
            "would take URLs from other links, since /{path} is or was the path of the base URL"
        )));
    }
    let mut free = Vec::new();
    for (reading, key) in readings {
        match existing.get(&key) {
            None => free.push(key),
            Some(link) if reading.is_taken_from(link, &new.owner) => {
                let how = match reading.purpose {
                    Purpose::Visit => "which is another owner's, and also answers with punctuation after it",
                    Purpose::About => "whose page about itself is there",
                    Purpose::Forward(_) => "which forwards the paths beneath it",
                };
                return Err(shadows(format!("would take a URL from the link \"{}\", {how}", reading.alias)));
            }
            Some(_) => {}
        }
    }
    Ok(free)
}

fn shadows(cause: String) -> Problem {
    Problem { field: Some("alias"), ..Problem::conflict("alias_shadows", format!("alias {cause}")) }
}
