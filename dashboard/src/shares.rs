//! Making, listing and revoking shared reports.

use askama::Template;
use axum::extract::State;
use linkstone_api::Service;
use linkstone_api_types::{LinkDetails, PageQuery, ShareDraft, ShareFilter, ShareView};
use linkstone_identity::Shared;
use linkstone_service_core::Problem;
use uuid::Uuid;

use crate::{
    App,
    confirm::Confirm,
    extract::{Id, Posted},
    failure::PageResult,
    form::Form,
    page::{PageContext, render},
    paging::Paging,
    words,
};

#[derive(Template)]
#[template(path = "shares.html")]
struct SharesPage<'a> {
    page: &'a PageContext,
    form: &'a Form,
    /// What the form shares, unless that is a tag.
    link: Option<LinkDetails>,
    /// Of the share that has just been made.
    url: Option<String>,
    shares: Vec<ShareView>,
    paging: Paging,
}

/// The query fills in the form.
pub(crate) async fn list(State(service): App, page: PageContext, query: Form) -> PageResult {
    show(&service, &page, &query, None).await
}

/// Answers with the page itself, since a redirect would have to carry the secret.
pub(crate) async fn create(State(service): App, page: PageContext, Posted(form): Posted) -> PageResult {
    let caller = page.caller()?;
    let link_id = link_id(&form)?;
    let created = async {
        let draft = ShareDraft {
            tag: link_id.is_none().then(|| form.get("tag").to_owned()),
            link_id,
            owner: form.filled("owner"),
            expires_at: form.time("expires_at", page.zone)?,
        };
        service.queries.create_share(caller, &draft).await
    };
    match created.await {
        Ok(share) => show(&service, &page, &Form::default(), share.url).await,
        Err(problem) => {
            let shown = ["tag", "expires_at", if page.sees_all_owners() { "owner" } else { "tag" }];
            show(&service, &page, &form.failed_among(&shown, problem), None).await
        }
    }
}

pub(crate) async fn ask_to_revoke(State(service): App, page: PageContext, Id(id): Id<String>) -> PageResult {
    let question = match service.core.directory.share_to_revoke(page.caller()?, &id).await?.subject {
        Shared::Tag(tag) => format!("Stop sharing the report of {tag}?"),
        Shared::Link { .. } => "Stop sharing this link’s report?".to_owned(),
    };
    let consequence =
        "Its URL stops working at once, for everyone who has it. Sharing the report again makes another URL.";
    Ok(Confirm { page: &page, question, consequence, button: "Revoke", back: "shares".to_owned() }.show())
}

pub(crate) async fn revoke(
    State(service): App,
    page: PageContext,
    Id(id): Id<String>,
    _: Posted,
) -> PageResult {
    service.core.directory.revoke_share(page.caller()?, &id).await?;
    Ok(page.tell("shares", "The share has been revoked."))
}

async fn show(service: &Service, page: &PageContext, form: &Form, url: Option<String>) -> PageResult {
    let caller = page.caller()?;
    let link = match link_id(form)? {
        Some(id) => Some(service.queries.get_link(caller, id).await?),
        None => None,
    };
    let query = page.query();
    let asked = PageQuery { cursor: query.filled("cursor"), ..PageQuery::default() };
    let list = service.queries.list_shares(caller, &ShareFilter::default(), &asked).await?;
    let paging = Paging::new(&query, "cursor", list.next_cursor);
    Ok(render(form.status(), &SharesPage { page, form, link, url, shares: list.shares, paging }))
}

fn link_id(form: &Form) -> Result<Option<Uuid>, Problem> {
    form.filled("link_id").map(|id| id.parse().map_err(|_| Problem::no_such_link())).transpose()
}
