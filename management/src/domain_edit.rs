//! From what was asked of a domain to the events that make it so.

use linkstone_api_types::DomainEdit;
use linkstone_domain::{AliasCase, Also, Destination, DomainAdded, DomainEvent, Domains, Host};
use linkstone_identity::Owner;
use linkstone_service_core::{Problem, Result};
use url::Url;

use crate::brand_edit::CheckedBrand;

const MAX_OWNERS: usize = 1000;

/// A [`DomainEdit`] whose fields are well formed. An outer `None` leaves one as it is.
pub(crate) struct CheckedEdit {
    alias_case: Option<AliasCase>,
    also: Option<Also>,
    root_url: Option<Option<Destination>>,
    not_found_url: Option<Option<Destination>>,
    pub owners: Option<Vec<Owner>>,
    pub brand: CheckedBrand,
}

impl CheckedEdit {
    pub fn of(edit: &DomainEdit) -> Result<Self> {
        Ok(Self {
            alias_case: edit.alias_case.as_deref().map(alias_case).transpose()?,
            also: edit.also.as_ref().map(|names| also(names.as_deref().unwrap_or_default())).transpose()?,
            brand: CheckedBrand::of(edit)?,
            root_url: url("root_url", &edit.root_url)?,
            not_found_url: url("not_found_url", &edit.not_found_url)?,
            owners: edit
                .owners
                .as_ref()
                .map(|names| owners(names.as_deref().unwrap_or_default()))
                .transpose()?,
        })
    }

    /// `default_case` is the rule that the default domain would get with its first link.
    pub fn events(
        &self,
        domains: &Domains,
        domain: Option<&Host>,
        default_case: AliasCase,
    ) -> Result<Vec<DomainEvent>> {
        let mut events = Vec::new();
        self.check_case(domains, domain)?;
        let is_wanted = domain.is_some() || self.alias_case.is_some_and(|case| case != default_case);
        if is_wanted && domains.alias_case(domain).is_none() {
            let added =
                DomainAdded { host: domain.cloned(), alias_case: self.alias_case.unwrap_or_default() };
            events.push(DomainEvent::Added(added));
        }
        if let Some(also) = &self.also {
            events.push(DomainEvent::AlsoSet(domain.cloned(), also.clone()));
        }
        events.extend(self.brand.events(domains, domain));
        // This one is there even if it changes nothing. So a repeat too finds the position that nodes must confirm.
        let mut urls = domains.urls(domain).cloned().unwrap_or_default();
        urls.root = self.root_url.clone().unwrap_or(urls.root);
        urls.not_found = self.not_found_url.clone().unwrap_or(urls.not_found);
        events.push(DomainEvent::UrlsSet(domain.cloned(), urls));
        Ok(events)
    }

    /// Refuses another case rule than the one that the domain has.
    pub fn check_case(&self, domains: &Domains, domain: Option<&Host>) -> Result<()> {
        let Some(held) = domains.alias_case(domain) else { return Ok(()) };
        if self.alias_case.is_none_or(|wanted| wanted == held) {
            return Ok(());
        }
        let held = held.as_str();
        let detail = match domain {
            Some(host) => format!(
                "{host} was added as case-{held}; while it has no links, you can remove it and add it again"
            ),
            None => format!("the default domain is case-{held}, which cannot change"),
        };
        Err(Problem { field: Some("alias_case"), ..Problem::conflict("conflict", detail) })
    }
}

/// Refuses a root URL that leads back to the same root.
pub(crate) fn check_root_url(domains: &Domains, domain: Option<&Host>) -> Result<()> {
    let Some(root) = domains.urls(domain).and_then(|urls| urls.root.as_ref()) else { return Ok(()) };
    let host = root.host();
    let is_own_host = domains.is_own_host(&host) && domains.pick(host.as_str()) == domain;
    if is_own_host && Url::parse(root.as_str()).is_ok_and(|url| url.path() == "/") {
        return Err(Problem::invalid(
            "root_url",
            "is this domain's own root, so visitors would go round in a circle",
        ));
    }
    Ok(())
}

fn alias_case(text: &str) -> Result<AliasCase> {
    text.parse().map_err(|_| Problem {
        field: Some("alias_case"),
        ..Problem::unprocessable("invalid_alias_case", "alias_case must be sensitive or insensitive")
    })
}

fn also(names: &[String]) -> Result<Also> {
    let mut also = Also::default();
    for name in names {
        if name == "*" {
            also.any_host = true;
        } else {
            also.hosts.insert(name.parse().map_err(|cause| Problem::invalid("also", cause))?);
        }
    }
    Ok(also)
}

fn url(field: &str, given: &Option<Option<String>>) -> Result<Option<Option<Destination>>> {
    let Some(given) = given else { return Ok(None) };
    match given.as_deref() {
        None | Some("") => Ok(Some(None)),
        Some(text) => {
            Ok(Some(Some(Destination::parse(text).map_err(|cause| Problem::invalid(field, cause))?)))
        }
    }
}

fn owners(names: &[String]) -> Result<Vec<Owner>> {
    if names.len() > MAX_OWNERS {
        return Err(Problem::invalid("owners", format_args!("may name {MAX_OWNERS} teams at most")));
    }
    let invalid = |cause| Problem::invalid("owners", format_args!("has a name that is not valid: {cause}"));
    names.iter().map(|name| name.parse().map_err(invalid)).collect()
}
