//! Reading the audit log. Domains have a stream of their own in the link log, which is merged in.

use linkstone_domain::{Actor, Time};
use linkstone_event_store::DomainChange;
use linkstone_sql::{Row, sql};

use super::{Directory, Person, searchable};
use crate::{Action, Error, Principal, Result, authorize};

#[derive(Clone, Debug)]
pub struct AuditEntry {
    pub at: Time,
    pub actor: Actor,
    /// The actor's address, if it is a person who has not been forgotten.
    pub user: Option<String>,
    /// Such as `role_set`.
    pub kind: String,
    /// A person's address or id, a token's id, a group, an owner or a host.
    pub subject: String,
    pub detail: String,
    id: String,
}

impl AuditEntry {
    /// Who made the change, in words.
    pub fn by(&self) -> String {
        match self.user.as_ref().or(self.actor.token_id.as_ref()) {
            Some(name) if self.user.is_some() || Person::is_id(name) => name.clone(),
            Some(token) => format!("token {token} of {}", self.actor.owner),
            None => self.actor.owner.clone(),
        }
    }

    /// Where the entries before this one begin.
    pub fn cursor(&self) -> String {
        format!("{}_{}", self.at.timestamp_millis(), self.id)
    }
}

impl Directory {
    /// Up to `limit` entries, newest first.
    pub async fn audit_log(
        &self,
        caller: &Principal,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Vec<AuditEntry>> {
        authorize(caller, Action::ManagePeople)?;
        let (before_ms, before_id) = match cursor {
            None => (i64::MAX, ""),
            Some(cursor) => cursor
                .split_once('_')
                .and_then(|(ms, id)| Some((ms.parse().ok()?, searchable(id))))
                .ok_or_else(|| Error::invalid("cursor", "it is not one of this list"))?,
        };
        let select = sql("SELECT id, at, actor, actor_id, kind, subject, detail FROM audit_log
                          WHERE (at, id) < ($1, $2) ORDER BY at DESC, id DESC LIMIT $3");
        let rows = self.db().fetch(select.bind(before_ms).bind(before_id).bind(limit)).await?;
        let mut entries = rows.iter().map(entry).collect::<Result<Vec<_>>>()?;
        let of_domains = self.store.log.domain_changes().await?.into_iter().map(domain_entry);
        entries.extend(
            of_domains.filter(|it| (it.at.timestamp_millis(), it.id.as_str()) < (before_ms, before_id)),
        );
        entries.sort_by(|a, b| (b.at, &b.id).cmp(&(a.at, &a.id)));
        entries.truncate(limit);

        let ids = entries.iter().flat_map(|entry| entry.actor.token_id.iter().chain([&entry.subject]));
        let addresses = self.addresses(ids.map(String::as_str).collect()).await?;
        for entry in &mut entries {
            entry.user = entry.actor.token_id.as_ref().and_then(|id| addresses.get(id)).cloned();
            if let Some(address) = addresses.get(&entry.subject) {
                entry.subject.clone_from(address);
            }
        }
        Ok(entries)
    }
}

fn entry(row: &Row) -> Result<AuditEntry> {
    Ok(AuditEntry {
        id: row.get("id")?,
        at: row.time("at")?,
        actor: Actor { owner: row.get("actor")?, token_id: row.get("actor_id")? },
        user: None,
        kind: row.get("kind")?,
        subject: row.get("subject")?,
        detail: row.get("detail")?,
    })
}

fn domain_entry(DomainChange { stored, host, detail, .. }: DomainChange) -> AuditEntry {
    let subject = host.map_or("the default domain".to_owned(), |host| host.to_string());
    AuditEntry {
        id: stored.id.to_string(),
        at: stored.at,
        actor: stored.actor,
        user: None,
        kind: stored.kind,
        subject,
        detail,
    }
}
