//! For admins: the short domains, with their hosts, their teams and their certificates.

use std::time::Duration;

use askama::Template;
use axum::{extract::State, response::Response};
use linkstone_api::Service;
use linkstone_api_types::{
    CertificateView, DomainEdit, DomainList, DomainView, MissingQuery, MissingView, PageQuery,
};
use linkstone_identity::{Action, TeamName};
use linkstone_management::DEFAULT_DOMAIN;
use linkstone_service_core::{Caller, Problem, ProblemKind};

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

/// The fields that a domain's page changes. Its form also holds each as it was shown, under `was_` and its name.
const SETTINGS: [&str; 4] = ["also", "owners", "root_url", "not_found_url"];
/// The news names so many new teams, since it must fit into a cookie.
const NAMED_TEAMS: usize = 3;
const SHOWN_MISSING: usize = 20;
/// A domain's settings stay within reach while the click log is away.
const MISSING_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Template)]
#[template(path = "domains.html")]
struct DomainsPage<'a> {
    page: &'a PageContext,
    form: &'a Form,
    base_host: &'a str,
    domains: Vec<DomainView>,
    paging: Paging,
}

#[derive(Template)]
#[template(path = "domain.html")]
struct DomainPage<'a> {
    page: &'a PageContext,
    form: &'a Form,
    base_host: &'a str,
    domain: DomainView,
    /// `None` if they cannot be read.
    missing: Option<Vec<MissingView>>,
}

pub(crate) async fn list(State(service): App, page: PageContext, query: Form) -> PageResult {
    draw_list(&service, &page, query.filled("cursor"), &Form::default()).await
}

pub(crate) async fn add(State(service): App, page: PageContext, Posted(form): Posted) -> PageResult {
    let caller = page.caller()?;
    caller.authorize(Action::ManageDomains)?;
    let edit = DomainEdit { alias_case: form.filled("alias_case"), ..edit_of(&form) };
    let name = form.get("host");
    let saved = match service.management.domain(caller, name).await {
        // The form would replace the teams of a domain that the admin takes for new.
        Ok(_) => Err(Problem {
            field: Some("host"),
            ..Problem::conflict("conflict", "this domain is there already; open it in the list to change it")
        }),
        Err(problem) if problem.kind == ProblemKind::NotFound => save(&service, &page, name, &edit).await,
        Err(problem) => Err(problem),
    };
    match saved {
        Ok(response) => Ok(response),
        Err(problem) => {
            let form = form.failed_among(&["host", "owners", "unused"], problem);
            draw_list(&service, &page, None, &form).await
        }
    }
}

/// With `?file=NAME`, the form for well-known files holds that one.
pub(crate) async fn show(
    State(service): App,
    page: PageContext,
    Id(name): Id<String>,
    query: Form,
) -> PageResult {
    let domain = service.management.domain(page.caller()?, &name).await?;
    let mut form = Form::default();
    if let Some((file, text)) = domain.well_known.get_key_value(query.get("file")) {
        form = form.and("file", file).and("well_known", text);
    }
    draw(&service, &page, domain, &form).await
}

pub(crate) async fn change(
    State(service): App,
    page: PageContext,
    Id(name): Id<String>,
    Posted(form): Posted,
) -> PageResult {
    // A page that is still open must not bring back a domain that has been removed.
    let domain = service.management.domain(page.caller()?, &name).await?;
    match save(&service, &page, &name, &edit_of(&form)).await {
        Ok(response) => Ok(response),
        Err(problem) => {
            let form = form.failed_among(&[&SETTINGS[..], &["unused"]].concat(), problem);
            draw(&service, &page, domain, &form).await
        }
    }
}

pub(crate) async fn ask_to_remove(
    State(service): App,
    page: PageContext,
    Id(name): Id<String>,
) -> PageResult {
    let domain = service.management.domain(page.caller()?, &name).await?;
    let name = name_of(&domain);
    let question = format!("Remove {}?", words::readable(name));
    let consequence =
        "It stops answering, and its settings are gone. A domain that has links cannot be removed.";
    Ok(Confirm {
        page: &page,
        question,
        consequence,
        button: "Remove domain",
        back: format!("domains/{name}"),
    }
    .show())
}

pub(crate) async fn remove(
    State(service): App,
    page: PageContext,
    Id(name): Id<String>,
    _: Posted,
) -> PageResult {
    service.management.remove_domain(page.caller()?, &name).await?;
    Ok(page.tell("domains", "The domain is removed."))
}

/// Only what was edited, so that the form undoes nothing that someone else has changed meanwhile.
fn edit_of(form: &Form) -> DomainEdit {
    let list = |name: &str, separators: &[char]| {
        let items = form.get(name).split(separators).map(str::trim).filter(|item| !item.is_empty());
        form.edited(name).map(|_| Some(items.map(str::to_owned).collect()))
    };
    DomainEdit {
        also: list("also", &[',', ' ']),
        owners: list("owners", &[',']),
        root_url: form.edited("root_url"),
        not_found_url: form.edited("not_found_url"),
        unused: Some(form.has("unused")),
        unlock_aliases: Some(form.has("unlock_aliases")),
        ..DomainEdit::default()
    }
}

pub(crate) async fn save(
    service: &Service,
    page: &PageContext,
    name: &str,
    edit: &DomainEdit,
) -> Result<Response, Problem> {
    let caller = page.caller().map_err(|failure| failure.0)?;
    let remarks = remarks_on_teams(service, caller, edit).await?;
    let put = service.put_domain(caller, name, edit).await?;
    let mut text =
        if put.is_new { "The domain is added. Point its DNS at this service." } else { "Saved." }.to_owned();
    text.push_str(&remarks);
    if let Some(by) = &put.view.enforced_by {
        text.push_str(&format!(
            " A redirect node has not confirmed; it is in force by {} at the latest.",
            page.time(by)
        ));
    }
    Ok(page.tell(&format!("domains/{}", name_of(&put.view)), &text))
}

/// Any new name makes a team, and so does a slip.
async fn remarks_on_teams(service: &Service, caller: &Caller, edit: &DomainEdit) -> Result<String, Problem> {
    let Some(Some(owners)) = &edit.owners else { return Ok(String::new()) };
    let teams = service.core.directory.teams(caller).await?;
    let mut remarks = String::new();
    for owner in owners.iter().filter(|owner| !teams.contains(owner)).take(NAMED_TEAMS) {
        remarks.push_str(&match TeamName::among(owner, teams.clone()) {
            TeamName::CloseTo(known) => format!(" {owner} is a new team, and not the same as {known}."),
            _ => format!(" {owner} is a new team."),
        });
    }
    Ok(remarks)
}

async fn draw_list(service: &Service, page: &PageContext, cursor: Option<String>, form: &Form) -> PageResult {
    let caller = page.caller()?;
    caller.authorize(Action::ManageDomains)?;
    let DomainList { domains, next_cursor } =
        service.management.domains(caller, &PageQuery { limit: None, cursor }).await?;
    let paging = Paging::new(&page.query(), "cursor", next_cursor);
    let base_host = service.core.base_url().host_str().unwrap_or_default();
    Ok(render(form.status(), &DomainsPage { page, form, base_host, domains, paging }))
}

/// `sent` is one of the page's forms. The others show what is saved.
pub(crate) async fn draw(
    service: &Service,
    page: &PageContext,
    domain: DomainView,
    sent: &Form,
) -> PageResult {
    let mut form = sent.clone();
    for (name, value) in saved_values(&domain) {
        if sent.all(name).next().is_none() {
            form = form.and(name, &value).and(&format!("was_{name}"), &value);
        }
    }
    let form = &form;
    let base_host = service.core.base_url().host_str().unwrap_or_default();
    let query = MissingQuery { limit: Some(SHOWN_MISSING.to_string()) };
    let read = service.missing_aliases(page.caller()?, name_of(&domain), &query);
    let missing = match tokio::time::timeout(MISSING_TIMEOUT, read).await {
        Ok(Ok(list)) => Some(list.aliases),
        _ => None,
    };
    Ok(render(form.status(), &DomainPage { page, form, base_host, domain, missing }))
}

fn saved_values(domain: &DomainView) -> [(&'static str, String); 7] {
    let text = |value: &Option<String>| value.clone().unwrap_or_default();
    [
        ("also", domain.also.join(", ")),
        ("owners", domain.owners.join(", ")),
        ("root_url", text(&domain.root_url)),
        ("not_found_url", text(&domain.not_found_url)),
        ("brand.name", text(&domain.brand.name)),
        ("brand.color", text(&domain.brand.color)),
        ("brand.language", text(&domain.brand.language)),
    ]
}

/// As it is in a path.
fn name_of(domain: &DomainView) -> &str {
    domain.host.as_deref().unwrap_or(DEFAULT_DOMAIN)
}

fn title_of(domain: &DomainView, base_host: &str) -> String {
    words::readable(domain.host.as_deref().unwrap_or(base_host)).to_string()
}

/// The class of a certificate's badge.
fn tone_of(certificate: &CertificateView) -> &'static str {
    match certificate.state.as_str() {
        "valid" if certificate.error.is_some() => "warning",
        "valid" => "good",
        "pending" => "scheduled",
        "off" => "",
        _ => "bad",
    }
}
