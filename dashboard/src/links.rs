//! The first page: making a link, and finding one.

use askama::Template;
use axum::extract::State;
use linkstone_api::Service;
use linkstone_api_types::{LinkDetails, LinkDraft, LinkList, ListFilter};
use linkstone_domain::Host;
use linkstone_service_core::{Caller, Problem};
use uuid::Uuid;

use crate::{
    App,
    extract::Posted,
    failure::PageResult,
    form::{Form, digest},
    page::{PageContext, render},
    paging::{Paging, first_page},
    rules, words,
};

const PAGE_LINKS: usize = 25;
pub(crate) const FILTERS: &str = "q state tag domain owner external_id";
/// The fields of the form that are folded away.
const OPTIONS: [&str; 12] = [
    "alias",
    "domain",
    "title",
    "tags",
    "expires_at",
    "status_code",
    "forward_query",
    "editable",
    "starts_at",
    "max_visits",
    "forward_path",
    "external_id",
];

#[derive(Template)]
#[template(path = "links.html")]
struct LinksTemplate<'a> {
    page: &'a PageContext,
    form: &'a Form,
    created: Option<LinkDetails>,
    query: Form,
    found: LinkList,
    paging: Paging,
    domains: DomainChoices,
    default_editable: bool,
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
        Ok(link) => Ok(page.with_news(page.redirect(""), "", &Form::default().with("created", link.id))),
        Err(problem) => {
            // Only the password differs from what made a link before. The page offers a second one, which needs a new key.
            let is_used = problem.code == "idempotency_key_reused";
            let form = if is_used { form.with("nonce", Uuid::new_v4()) } else { form };
            show(&service, &page, &form.failed(problem), Form::default()).await
        }
    }
}

/// The key is the form's nonce together with what was typed. Sending a form twice makes one link, and going back to it
/// to type something else makes another.
async fn create_once(
    service: &Service,
    page: &PageContext,
    caller: &Caller,
    form: &Form,
) -> Result<LinkDetails, Problem> {
    // The key is stored, so it holds nothing of the password. The service compares that itself.
    let names = ["nonce", "destination"].into_iter().chain(OPTIONS).chain(rules::FIELDS);
    let key = digest(names.flat_map(|name| form.all(name).chain([name])));
    let not_a_number = |_| Problem::invalid("max_visits", "must be a whole number, such as 100");
    let link = LinkDraft {
        destination: form.get("destination").to_owned(),
        alias: form.filled("alias"),
        domain: form.filled("domain"),
        status_code: form.is("status_code", "301").then_some(301),
        expires_at: form.time("expires_at", page.zone)?,
        title: form.filled("title"),
        tags: Some(form.tags()),
        forward_query: Some(form.has("forward_query")),
        editable: form.filled("editable").map(|choice| choice == "yes"),
        rules: Some(rules::from_form(form)),
        starts_at: form.time("starts_at", page.zone)?,
        password: form.password()?,
        max_visits: form.filled("max_visits").map(|text| text.parse()).transpose().map_err(not_a_number)?,
        forward_path: Some(form.has("forward_path")),
        external_id: form.filled("external_id"),
    };
    Ok(service.commands.create_link(caller, link, Some(&key)).await?.link)
}

async fn show(service: &Service, page: &PageContext, form: &Form, query: Form) -> PageResult {
    let caller = page.caller()?;
    let created = match page.news.get("created").parse() {
        Ok(id) => service.queries.get_link(caller, id).await.ok(),
        Err(_) => None,
    };
    // A list that fails must not take a half-typed link with it.
    let (found, query) = match search(service, caller, &query).await {
        Ok(found) => (found, query),
        Err(problem) => (LinkList::default(), query.failed_among(&[], problem)),
    };
    let status = if form.status().is_success() { query.status() } else { form.status() };
    Ok(render(
        status,
        &LinksTemplate {
            page,
            form,
            created,
            paging: Paging::new(&query, "cursor", found.next_cursor.clone()),
            query,
            found,
            domains: DomainChoices::of(service).await,
            default_editable: service.core.settings.default_editable,
        },
    ))
}

async fn search(service: &Service, caller: &Caller, query: &Form) -> Result<LinkList, Problem> {
    if query.get("q").contains('/')
        && let Some(link) = service.core.find_link(caller, query.get("q")).await?
    {
        return Ok(LinkList::from_iter([link]));
    }
    let mut filters = typed_filters(query);
    (filters.limit, filters.cursor) = (Some(PAGE_LINKS.to_string()), query.filled("cursor"));
    service.queries.list_links(caller, &filters).await
}

/// What finds all results of this search, on whichever page.
pub(crate) async fn filters(service: &Service, caller: &Caller, query: &Form) -> Result<ListFilter, Problem> {
    if query.get("q").contains('/')
        && let Some(link) = service.core.find_link(caller, query.get("q")).await?
    {
        let filters = ListFilter {
            domain: link.domain.or(Host::of(service.core.base_url()).map(|host| host.to_string())),
            alias: Some(link.alias),
            ..ListFilter::default()
        };
        return Ok(filters);
    }
    Ok(typed_filters(query))
}

fn typed_filters(query: &Form) -> ListFilter {
    ListFilter {
        q: query.filled("q"),
        state: query.filled("state"),
        tag: query.filled("tag"),
        domain: query.filled("domain"),
        owner: query.filled("owner"),
        external_id: query.filled("external_id"),
        ..ListFilter::default()
    }
}

impl LinksTemplate<'_> {
    fn options_are_open(&self) -> bool {
        OPTIONS.iter().any(|name| self.form.has(name)) || self.form.has("had_password") || self.has_rules()
    }

    /// A new link is the next step, unless the page has something to show first.
    fn starts_in_the_form(&self) -> bool {
        self.page.here.is_empty() && self.page.reloadable && self.page.news.is_empty()
    }

    fn has_rules(&self) -> bool {
        !rules::from_form(self.form).is_empty()
    }

    fn export_url(&self) -> String {
        first_page(&self.query, "cursor").with("format", "csv").url(&format!("{}export", self.page.root))
    }

    /// The first page of the list with one filter changed.
    fn filtered(&self, name: &str, value: &str) -> String {
        first_page(&self.query, "cursor").with(name, value).url(&self.page.root)
    }
}

impl DomainChoices {
    /// While the store is away there is only the default one, and the request that follows says what is wrong.
    pub async fn of(service: &Service) -> Self {
        let domains = service.core.domains().await.unwrap_or_default();
        Self {
            default: Host::of(service.core.base_url()).map(|host| host.to_string()).unwrap_or_default(),
            added: domains.added().map(|(host, _)| host.to_string()).collect(),
        }
    }
}
