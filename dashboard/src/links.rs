//! The first page: making a link, and finding one.

use askama::Template;
use axum::{extract::State, http::StatusCode};
use linkstone_api::{Service, fitted_title};
use linkstone_api_types::{LinkDetails, LinkList, ListFilter, UtmValues};
use linkstone_domain::{Host, Utm};
use linkstone_identity::Action;
use linkstone_service_core::{Caller, Problem};
use uuid::Uuid;

use crate::{
    App,
    extract::Posted,
    failure::PageResult,
    form::{Form, digest},
    hint,
    page::{PageContext, render},
    paging::{Paging, first_page},
    properties::{self, OPTIONS},
    rules, words,
};

const PAGE_LINKS: usize = 25;
/// The fields that the page's address can fill in, beside the UTM parameters.
const FILLED_IN: [&str; 2] = ["destination", "title"];
pub(crate) const FILTERS: &str = "q state tag domain owner external_id health";

#[derive(Template)]
#[template(path = "links.html")]
struct LinksTemplate<'a> {
    page: &'a PageContext,
    form: &'a Form,
    created: Option<LinkDetails>,
    query: Form,
    /// The ids of the links to tick, for someone who comes back from a question about them.
    ticked: Vec<String>,
    found: LinkList,
    paging: Paging,
    domains: DomainChoices,
    default_editable: bool,
    /// Whether the list can be filtered by health.
    has_checks: bool,
    utm_values: UtmValues,
    /// The team's links to the form's destination.
    existing: Vec<LinkDetails>,
    /// Its other links to where the new one leads.
    older: Vec<LinkDetails>,
}

#[derive(Template)]
#[template(path = "existing.html")]
struct ExistingTemplate<'a> {
    page: &'a PageContext,
    existing: Vec<LinkDetails>,
}

/// The short domains to choose from: those that the viewer may use.
pub(crate) struct DomainChoices {
    pub may_use_default: bool,
    pub default: String,
    pub added: Vec<String>,
}

pub(crate) async fn list(State(service): App, page: PageContext, mut query: Form) -> PageResult {
    if query.has("before") {
        let mut filters = filter_of(&query);
        filters.cursor = query.filled("before");
        let cursor = service.queries.cursor_before(page.caller()?, &filters, PAGE_LINKS).await?;
        return Ok(
            page.redirect(&query.with("before", "").with("cursor", cursor.unwrap_or_default()).url(""))
        );
    }
    let mut form = Form::default().with("nonce", Uuid::new_v4());
    for name in FILLED_IN.into_iter().chain(Utm::NAMES) {
        form = form.with(name, query.get(name).trim());
        query = query.with(name, "");
    }
    // A web page's title may be longer than a link's, or have line breaks.
    let form = form.with("title", fitted_title(form.get("title")));
    show(&service, &page, &form, query).await
}

/// The notice of links to a destination, which the script shows while the form is filled in.
pub(crate) async fn existing(State(service): App, page: PageContext, query: Form) -> PageResult {
    let existing = links_to(&service, page.caller()?, &query).await?;
    Ok(render(StatusCode::OK, &ExistingTemplate { page: &page, existing }))
}

async fn links_to(service: &Service, caller: &Caller, form: &Form) -> Result<Vec<LinkDetails>, Problem> {
    service.queries.links_to(caller, &properties::utm(form).added_to(form.get("destination"))).await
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
    let names = ["nonce", "destination"]
        .into_iter()
        .chain(OPTIONS.iter().copied())
        .chain(rules::FIELDS)
        .chain(Utm::NAMES);
    let key = digest(names.flat_map(|name| form.all(name).chain([name])));
    let link = properties::draft(form, page.zone)?;
    Ok(service.commands.create_link(caller, link, Some(&key)).await?.link)
}

async fn show(service: &Service, page: &PageContext, form: &Form, query: Form) -> PageResult {
    let caller = page.caller()?;
    let created = match page.news.get("created").parse() {
        Ok(id) => service.queries.get_link(caller, id).await.ok(),
        Err(_) => None,
    };
    let ticked = query.all_filled("link");
    let query = query.with("link", "").with("welcome", "");
    // A list that fails must not take a half-typed link with it.
    let (found, query) = match search(service, caller, &query).await {
        Ok(found) => (found, query),
        Err(problem) => (LinkList::default(), query.failed_among(&[], problem)),
    };
    let mut utm_values = UtmValues::default();
    let mut existing = Vec::new();
    let mut older = Vec::new();
    if page.may_write() && query.status().is_success() {
        utm_values = hint::or_none(service.queries.utm_values(caller, None)).await;
        existing = hint::or_none(links_to(service, caller, form)).await;
        if let Some(created) = &created {
            older = hint::or_none(service.queries.links_to(caller, &created.destination)).await;
            older.retain(|link| link.id != created.id);
        }
    }
    let checked = service.core.directory.owners_with_checks().await.unwrap_or_default();
    let has_checks = checked.iter().any(|owner| caller.can(Action::ReadLinksOf(owner)));
    let status = if form.status().is_success() { query.status() } else { form.status() };
    Ok(render(
        status,
        &LinksTemplate {
            page,
            form,
            created,
            ticked,
            paging: Paging::of_growing_list(&query, "cursor", found.next_cursor.clone()),
            query,
            found,
            domains: DomainChoices::of(service, page).await,
            default_editable: service.core.settings.default_editable,
            utm_values,
            existing,
            older,
            has_checks,
        },
    ))
}

async fn search(service: &Service, caller: &Caller, query: &Form) -> Result<LinkList, Problem> {
    // Alone, a short URL is looked up in the log, which also has a link that is erased or was made just now.
    if query.get("q").contains('/')
        && !query.with("q", "").has(FILTERS)
        && let Some(link) = service.core.find_link(caller, query.get("q")).await?
    {
        return Ok(LinkList::from_iter([link]));
    }
    let page = ListFilter {
        limit: Some(PAGE_LINKS.to_string()),
        cursor: query.filled("cursor"),
        ..filter_of(query)
    };
    service.queries.list_links(caller, &page).await
}

/// What finds all results of this search, on whichever page.
pub(crate) fn filter_of(query: &Form) -> ListFilter {
    ListFilter {
        q: query.filled("q"),
        state: query.filled("state"),
        tag: query.all_filled("tag"),
        domain: query.filled("domain"),
        owner: query.filled("owner"),
        external_id: query.filled("external_id"),
        health: query.filled("health"),
        ..ListFilter::default()
    }
}

impl LinksTemplate<'_> {
    fn options_are_open(&self) -> bool {
        OPTIONS.iter().any(|name| self.form.has(name))
            || self.form.has("had_password")
            || rules::are_in(self.form)
    }

    /// A new link is the next step, unless the page has something to show first.
    fn starts_in_the_form(&self) -> bool {
        let is_bare = self.page.here.is_empty() && self.page.reloadable;
        (is_bare || self.is_filled_in()) && self.page.news.is_empty()
    }

    /// Whether the page's address has brought the destination.
    fn is_filled_in(&self) -> bool {
        self.page.reloadable && self.form.has("destination")
    }

    /// Each UTM parameter's name, label and hint, and the values that the team has used.
    fn utm_fields(&self) -> impl Iterator<Item = (&str, (&str, &str), &[String])> {
        let lists = self.utm_values.lists();
        (0..lists.len()).map(move |index| (Utm::NAMES[index], properties::UTM_LABELS[index], lists[index]))
    }

    fn has_utm(&self) -> bool {
        Utm::NAMES.iter().any(|name| self.form.has(name))
    }

    fn is_ticked(&self, link: &LinkDetails) -> bool {
        self.ticked.contains(&link.id.to_string())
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
    pub async fn of(service: &Service, page: &PageContext) -> Self {
        let (domains, owners) =
            tokio::try_join!(service.core.domains(), service.core.domain_owners()).unwrap_or_default();
        let may_use = |domain| page.can(Action::UseDomainOf(owners.of(domain)));
        Self {
            default: Host::of(service.core.base_url()).map(|host| host.to_string()).unwrap_or_default(),
            may_use_default: may_use(None),
            added: domains
                .added()
                .filter(|(host, _)| may_use(Some(*host)))
                .map(|(host, _)| host.to_string())
                .collect(),
        }
    }
}
