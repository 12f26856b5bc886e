//! Which teams may make links on which domain.

use std::collections::{BTreeSet, HashMap};

use linkstone_domain::Host;
use linkstone_sql::{Rows, row, sql};

use super::Directory;
use crate::{Action, Owner, Principal, Result};

const DEFAULT_DOMAIN: &str = "default";

/// The domains that are kept for some teams. `None` is the default domain.
#[derive(Clone, Debug, Default)]
pub struct DomainOwners(HashMap<String, Vec<String>>);

impl DomainOwners {
    /// By name. None at all means that every team may use it.
    pub fn of(&self, domain: Option<&Host>) -> &[String] {
        self.0.get(name_of(domain)).map_or(&[], Vec::as_slice)
    }
}

impl Directory {
    /// The answer may be relied on for [`crate::TRUSTED_FOR`] from the call, since a change outwaits that.
    pub async fn domain_owners(&self) -> Result<DomainOwners> {
        let mut all: HashMap<String, Vec<String>> = HashMap::new();
        for row in self.db().fetch(sql("SELECT domain, owner FROM domain_owners")).await? {
            all.entry(row.get("domain")?).or_default().push(row.get("owner")?);
        }
        all.values_mut().for_each(|owners| owners.sort());
        Ok(DomainOwners(all))
    }

    /// Links that other teams have on the domain stay theirs, and go on working.
    pub async fn set_domain_owners(
        &self,
        caller: &Principal,
        domain: Option<&Host>,
        owners: &[Owner],
    ) -> Result<()> {
        let name = name_of(domain);
        let wanted = BTreeSet::from_iter(owners.iter().map(Owner::as_str));
        let mut change = self.begin_as(caller, Action::ManageDomains).await?;
        let rows =
            change.tx.fetch(sql("SELECT owner FROM domain_owners WHERE domain = $1").bind(name)).await?;
        let mut held = BTreeSet::new();
        for row in &rows {
            held.insert(row.get::<&str>("owner")?);
        }
        // Set for a repeat too, which may overtake the first call's wait.
        change.outdates_caches = !wanted.is_empty() || !held.is_empty();
        if held == wanted {
            return change.commit().await;
        }

        change.run(sql("DELETE FROM domain_owners WHERE domain = $1").bind(name)).await?;
        let mut detail = "every team".to_owned();
        if !wanted.is_empty() {
            let rows: Rows = wanted.iter().map(|owner| row![name, *owner]).collect();
            change.tx.with_rows("INSERT INTO domain_owners (domain, owner) {rows}", rows).await?;
            detail = Vec::from_iter(wanted).join(", ");
        }
        change
            .record("domain_owners_set", domain.map_or("the default domain", Host::as_str), &detail)
            .await?;
        change.commit().await
    }
}

fn name_of(domain: Option<&Host>) -> &str {
    domain.map_or(DEFAULT_DOMAIN, Host::as_str)
}
