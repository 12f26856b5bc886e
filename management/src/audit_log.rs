//! The audit log, in pages.

use linkstone_api_types::{AuditActor, AuditEntryView, AuditLogPage, PageQuery};
use linkstone_identity::{Action, AuditEntry, Principal, authorize};
use linkstone_service_core::{Result, input};

use crate::{Management, paging::limit_of};

impl Management {
    pub async fn audit_log(&self, caller: &Principal, query: &PageQuery) -> Result<AuditLogPage> {
        authorize(caller, Action::ManagePeople)?;
        let limit = limit_of(query)?;
        let cursor = input::parameter("cursor", &query.cursor)?;
        let mut entries = self.directory.audit_log(caller, cursor, limit + 1).await?;
        let mut next_cursor = None;
        if entries.len() > limit {
            entries.truncate(limit);
            next_cursor = entries.last().map(AuditEntry::cursor);
        }
        Ok(AuditLogPage { entries: entries.into_iter().map(view).collect(), next_cursor })
    }
}

fn view(entry: AuditEntry) -> AuditEntryView {
    AuditEntryView {
        cursor: entry.cursor(),
        at: entry.at,
        actor: AuditActor { owner: entry.actor.owner, token_id: entry.actor.token_id, user: entry.user },
        kind: entry.kind,
        subject: entry.subject,
        detail: entry.detail,
    }
}
