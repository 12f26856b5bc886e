//! For admins: who changed people, roles, tokens, feeds, domains and blocks.

use askama::Template;
use axum::{extract::State, http::StatusCode};
use linkstone_identity::AuditEntry;

use crate::{
    App,
    failure::PageResult,
    form::Form,
    page::{PageContext, render},
    paging::Paging,
    words,
};

const PAGE_ENTRIES: usize = 100;

#[derive(Template)]
#[template(path = "audit_log.html")]
struct AuditLog<'a> {
    page: &'a PageContext,
    entries: Vec<AuditEntry>,
    paging: Paging,
}

pub(super) async fn show(State(service): App, page: PageContext, query: Form) -> PageResult {
    let cursor = query.filled("cursor");
    let mut entries =
        service.core.directory.audit_log(page.caller()?, cursor.as_deref(), PAGE_ENTRIES + 1).await?;
    let next = entries.get(PAGE_ENTRIES).map(|_| entries[PAGE_ENTRIES - 1].cursor());
    entries.truncate(PAGE_ENTRIES);
    Ok(render(
        StatusCode::OK,
        &AuditLog { page: &page, entries, paging: Paging::new(&query, "cursor", next) },
    ))
}
