//! The first page: making a link, and finding one.

use askama::Template;
use axum::extract::State;
use linkstone_command_service::{Caller, LinkPage, LinkView, ListQuery, NewLink, Problem, Service};
use linkstone_domain::Host;
use uuid::Uuid;

use crate::{
    App,
    extract::Posted,
    failure::PageResult,
    form::{Form, digest},
    page::{PageContext, render},
    words,
};

const PAGE_LINKS: usize = 25;
const FILTERS: &str = "q state tag domain owner";
/// The fields of the form that are folded away.
const OPTIONS: [&str; 7] = ["alias", "domain", "title", "tags", "expires_at", "status_code", "forward_query"];

#[derive(Template)]
#[template(path = "links.html")]
struct LinksTemplate<'a> {
    page: &'a PageContext,
    form: &'a Form,
    created: Option<LinkView>,
    query: Form,
    found: LinkPage,
    domains: DomainChoices,
}

/// The short domains to choose from.
pub(crate) struct DomainChoices {
    pub default: String,
    pub added: Vec<String>,
}

pub(crate) async fn list(State(service): App, page: PageContext, query: Form) -> PageResult {
    show(&service, &page, &Form::default().with("nonce", Uuid::new_v4()), query).await
}

pub(crate) async fn create(State(service): App, page: PageContext, Posted(form): Posted) -> PageResult {
    match create_once(&service, &page, page.caller()?, &form).await {
        Ok(link) => Ok(page.redirect(&format!("?created={}", link.id))),
        Err(problem) => show(&service, &page, &form.failed(problem), Form::default()).await,
    }
}

/// The key is the form's nonce together with what was typed. Sending a form twice makes one link, and going back to it
/// to type something else makes another.
async fn create_once(
    service: &Service,
    page: &PageContext,
    caller: &Caller,
    form: &Form,
) -> Result<LinkView, Problem> {
    let key = digest(["nonce", "destination"].into_iter().chain(OPTIONS).map(|name| form.get(name)));
    let link = NewLink {
        destination: form.get("destination").to_owned(),
        alias: form.filled("alias"),
        domain: form.filled("domain"),
        status_code: (form.get("status_code") == "301").then_some(301),
        expires_at: form.expiry(page.zone)?,
        title: form.filled("title"),
        tags: Some(form.tags()),
        forward_query: Some(form.has("forward_query")),
    };
    Ok(service.create(caller, link, Some(&key)).await?.link)
}

async fn show(service: &Service, page: &PageContext, form: &Form, query: Form) -> PageResult {
    let caller = page.caller()?;
    let created = match query.get("created").parse() {
        Ok(id) => service.link(caller, id).await.ok(),
        Err(_) => None,
    };
    let query = query.with("created", "");
    // A list that fails must not take a half-typed link with it.
    let (found, query) = match search(service, caller, &query).await {
        Ok(found) => (found, query),
        Err(problem) => (LinkPage::default(), query.failed(Problem { field: None, ..problem })),
    };
    let status = if form.status().is_success() { query.status() } else { form.status() };
    Ok(render(
        status,
        &LinksTemplate { page, form, created, query, found, domains: DomainChoices::of(service).await },
    ))
}

async fn search(service: &Service, caller: &Caller, query: &Form) -> Result<LinkPage, Problem> {
    if query.get("q").contains('/')
        && let Some(link) = service.link_by_short_url(caller, query.get("q")).await?
    {
        return Ok(LinkPage { links: vec![link], next_cursor: None });
    }
    let filters = ListQuery {
        limit: Some(PAGE_LINKS.to_string()),
        cursor: query.filled("cursor"),
        q: query.filled("q"),
        state: query.filled("state"),
        tag: query.filled("tag"),
        domain: query.filled("domain"),
        owner: query.filled("owner"),
        ..ListQuery::default()
    };
    service.list(caller, &filters).await
}

impl LinksTemplate<'_> {
    fn options_are_open(&self) -> bool {
        OPTIONS.iter().any(|name| self.form.has(name))
    }

    /// The first page of the list with one filter changed.
    fn filtered(&self, name: &str, value: &str) -> String {
        self.query.with("cursor", "").with(name, value).url(&self.page.root)
    }
}

impl DomainChoices {
    /// While the store is away there is only the default one, and the request that follows says what is wrong.
    pub async fn of(service: &Service) -> Self {
        let domains = service.domains().await.unwrap_or_default();
        Self {
            default: Host::of(service.base_url()).map(|host| host.to_string()).unwrap_or_default(),
            added: domains.added().map(|(host, _)| host.to_string()).collect(),
        }
    }
}
