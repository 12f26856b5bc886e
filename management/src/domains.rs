//! Adding, changing and removing domains.

use std::time::Duration;

use linkstone_api_types::{DomainEdit, DomainView, UnconfirmedNode};
use linkstone_domain::{Host, HostConflict, Time};
use linkstone_event_store::{Enforcement, Error, OtherHosts, Position};
use linkstone_identity::{Action, Principal, audit, authorize};
use linkstone_service_core::{DOMAINS_REREAD_AFTER, Problem, Result};

use crate::{
    Management, Put,
    domain_edit::{CheckedEdit, check_root_url},
    domain_view::{DEFAULT_DOMAIN, domain_named, not_added},
};

/// Command nodes read the list again after a second. Until then they would accept a link on a removed domain, which
/// puts the domain back.
const COMMAND_NODES_NOTICE: Duration = DOMAINS_REREAD_AFTER.saturating_add(Duration::from_millis(100));
const NAMED_NODES: usize = 16;

/// The redirect nodes that have not confirmed a change, and the time by which it is in force without them.
#[derive(Default)]
pub struct Unconfirmed {
    pub enforced_by: Option<Time>,
    pub waiting_for: Vec<UnconfirmedNode>,
}

impl Management {
    /// Adds the domain unless it is there, and sets what `edit` names. All of it is checked before any is written.
    pub async fn put_domain(
        &self,
        caller: &Principal,
        name: &str,
        edit: &DomainEdit,
    ) -> Result<Put<DomainView>> {
        authorize(caller, Action::ManageDomains)?;
        let domain = domain_named(name)?;
        let domain = domain.as_ref();
        let checked = CheckedEdit::of(edit)?;
        let other_hosts =
            if edit.unused == Some(true) { OtherHosts::Unused } else { OtherHosts::MayHaveLinks };
        let log = &self.store.log;

        let before = log.domains().await?;
        let new_host = domain.filter(|host| before.alias_case(Some(host)).is_none());
        if let Some(host) = new_host {
            self.check_not_base_host(host).await?;
        }
        let default_case = self.store.settings.alias_case().await?;
        let events = checked.events(&before, domain, default_case)?;
        check_root_url(&log.check_domain_changes(&events, other_hosts).await.map_err(refusal)?, domain)?;

        // The teams go first, so that a new domain is at no time open to others. It does not inherit those of a removed one.
        if checked.owners.is_some() || new_host.is_some() {
            self.directory
                .set_domain_owners(caller, domain, checked.owners.as_deref().unwrap_or_default())
                .await?;
        }
        for content in checked.brand.files() {
            log.keep_file(content).await?;
        }
        // That may have waited for caches, and a URL that was set meanwhile must not be set back.
        let events = checked.events(&log.domains().await?, domain, default_case)?;
        let now = self.store.clock.now().await?;
        let mut last_change = 0;
        for event in events {
            let (after, position) =
                log.change_domains(event, other_hosts, now, &caller.actor()).await.map_err(refusal)?;
            // Someone else may just have added it under the other rule.
            checked.check_case(&after, domain)?;
            last_change = position;
        }
        if edit.unlock_aliases == Some(true) {
            self.unlock_aliases(caller, domain).await?;
        }

        let Unconfirmed { enforced_by, waiting_for } = self.await_nodes(last_change).await?;
        let view = DomainView { enforced_by, waiting_for, ..self.domain(caller, name).await? };
        Ok(Put { view, is_new: new_host.is_some() })
    }

    /// Only a domain without links can go. A repeat succeeds. Its list of teams stays, since a racing create can bring it back.
    pub async fn remove_domain(&self, caller: &Principal, name: &str) -> Result<Unconfirmed> {
        authorize(caller, Action::ManageDomains)?;
        let Some(host) = domain_named(name)? else {
            return Err(Problem::conflict("conflict", "the default domain cannot be removed"));
        };
        let log = &self.store.log;
        let domains = log.domains().await?;
        if domains.alias_case(Some(&host)).is_none() && domains.removed(&host).is_none() {
            return Err(not_added(&host));
        }
        let has_links = Problem::conflict(
            "domain_has_links",
            format!("{host} has links, and their aliases are never freed, so it stays"),
        );
        let Some(position) = log.remove_domain(&host, self.store.clock.now().await?, &caller.actor()).await?
        else {
            return Err(has_links);
        };
        let unconfirmed = self.await_nodes(position).await?;
        tokio::time::sleep(COMMAND_NODES_NOTICE).await;
        if log.has_links(&host).await? {
            return Err(has_links);
        }
        Ok(unconfirmed)
    }

    /// The log lets a base URL's host go while the default domain has no links. But the present one is about to get some.
    async fn check_not_base_host(&self, host: &Host) -> Result<()> {
        if self.base_host().await?.as_ref() == Some(host) {
            return Err(refusal(HostConflict::BaseHost(host.clone()).into()));
        }
        Ok(())
    }

    async fn unlock_aliases(&self, caller: &Principal, domain: Option<&Host>) -> Result<(), Error> {
        if !self.store.settings.alias_locks().await?.covers(domain) {
            return Ok(());
        }
        // The entry goes first, so that no crash leaves an unlocking that nobody answers for.
        let mut tx = self.store.db().begin().await?;
        audit::append(
            &mut tx,
            &caller.actor(),
            "aliases_unlocked",
            domain.map_or(DEFAULT_DOMAIN, Host::as_str),
            "",
        )
        .await?;
        tx.commit().await?;
        self.store.settings.unlock_aliases(domain).await
    }

    async fn await_nodes(&self, position: Position) -> Result<Unconfirmed> {
        let Enforcement::Pending { by, nodes } = self.store.enforcement(position, Enforcement::WAIT).await?
        else {
            return Ok(Unconfirmed::default());
        };
        let mut waiting_for = Vec::new();
        for lease in nodes.into_iter().take(NAMED_NODES) {
            waiting_for.push(UnconfirmedNode { id: lease.id, name: Some(lease.name) });
        }
        Ok(Unconfirmed { enforced_by: Some(by), waiting_for })
    }
}

fn refusal(error: Error) -> Problem {
    match &error {
        Error::HostConflict(HostConflict::MayBeInUse(_)) => {
            let detail = format!("{error}, which is \"unused\": true in the API");
            Problem { field: Some("unused"), ..Problem::conflict("host_may_be_in_use", detail) }
        }
        Error::HostConflict(cause @ (HostConflict::WildcardOnAddedDomain | HostConflict::TooManyHosts)) => {
            Problem::invalid("also", format_args!("is not valid: {cause}"))
        }
        _ => error.into(),
    }
}
