//! One link: its page, and the commands on it.

use askama::Template;
use axum::{extract::State, http::StatusCode};
use chrono_tz::Tz;
use linkstone_command_service::{
    Action, IfMatch, InForce, LinkChange, LinkView, Problem, QrFormat, Service, Transition,
};
use uuid::Uuid;

use crate::{
    App,
    clicks::{Clicks, Period},
    confirm::Confirm,
    extract::{Id, Posted},
    failure::PageResult,
    form::{Form, LOCAL_TIME},
    page::{PageContext, attachment, render},
    timeline::EventTimeline,
    words,
};

/// Enough for print.
const QR_PIXELS: &str = "1024";
/// Each field of the details form, and the hidden field that holds its value as the page first showed it.
const DETAILS: [(&str, &str); 3] =
    [("title", "shown_title"), ("tags", "shown_tags"), ("expires_at", "shown_expires_at")];

#[derive(Template)]
#[template(path = "link.html")]
struct LinkTemplate<'a> {
    page: &'a PageContext,
    /// The path of this page.
    here: String,
    link: LinkView,
    in_force: Option<InForce>,
    /// Only an admin can enable it.
    taken_down: bool,
    timeline: EventTimeline,
    query: Form,
    period: Period,
    /// The click store may be away while the link can still be changed.
    clicks: Result<Clicks, String>,
    details: Form,
    switch: Form,
}

/// A form of the page that is shown again with its problem.
enum Refused {
    Nothing,
    Details(Form),
    Switch(Form),
}

pub(crate) async fn show(
    State(service): App,
    page: PageContext,
    Id(id): Id<Uuid>,
    query: Form,
) -> PageResult {
    draw(&service, &page, id, query, Refused::Nothing).await
}

pub(crate) async fn edit(
    State(service): App,
    page: PageContext,
    Id(id): Id<Uuid>,
    Posted(form): Posted,
) -> PageResult {
    let caller = page.caller()?;
    let link = service.link(caller, id).await?;
    let version = IfMatch::OneOf(form.get("version").parse().into_iter().collect());
    let current = details_of(&link, page.zone);
    let edits = edits(&form, &current);
    let outcome = async { service.change(caller, id, change_of(&edits, page.zone)?, &version).await };
    match outcome.await {
        Ok(_) => Ok(page.redirect(&format!("links/{id}?done=saved"))),
        Err(problem) => {
            // After a conflict the form shows the link as it is now with this person's edits on top, to be sent again.
            let is_conflict = problem.status == StatusCode::PRECONDITION_FAILED;
            let form = current.overlaid_with(if is_conflict { &edits } else { &form });
            draw(&service, &page, id, Form::default(), Refused::Details(form.failed(problem))).await
        }
    }
}

pub(crate) async fn switch(
    State(service): App,
    page: PageContext,
    Id(id): Id<Uuid>,
    Posted(form): Posted,
) -> PageResult {
    let transition = if form.get("to") == "enable" { Transition::Enable } else { Transition::Disable };
    match service.transition(page.caller()?, id, transition, Some(form.get("reason")), &IfMatch::Any).await {
        Ok(_) => Ok(page.redirect(&format!("links/{id}?done=switched"))),
        Err(problem) => {
            // Enabling checks the destination again, for which this form has no field.
            let problem = Problem { field: problem.field.filter(|field| *field == "reason"), ..problem };
            draw(&service, &page, id, Form::default(), Refused::Switch(form.failed(problem))).await
        }
    }
}

pub(crate) async fn ask_to_expire(State(service): App, page: PageContext, Id(id): Id<Uuid>) -> PageResult {
    ask(&service, &page, id, &Form::default()).await
}

pub(crate) async fn expire(
    State(service): App,
    page: PageContext,
    Id(id): Id<Uuid>,
    Posted(form): Posted,
) -> PageResult {
    match service
        .transition(page.caller()?, id, Transition::Expire, Some(form.get("reason")), &IfMatch::Any)
        .await
    {
        Ok(_) => Ok(page.redirect(&format!("links/{id}"))),
        Err(problem) => ask(&service, &page, id, &form.failed(problem)).await,
    }
}

pub(crate) async fn qr(State(service): App, page: PageContext, Id(id): Id<Uuid>) -> PageResult {
    let (format, extension) =
        if page.path.ends_with("png") { (QrFormat::Png, "png") } else { (QrFormat::Svg, "svg") };
    let caller = page.caller()?;
    let (link, picture) =
        tokio::try_join!(service.link(caller, id), service.qr(caller, id, format, Some(QR_PIXELS)))?;
    Ok(attachment(&format!("{}-qr.{extension}", link.alias), format.content_type(), picture))
}

async fn ask(service: &Service, page: &PageContext, id: Uuid, form: &Form) -> PageResult {
    let caller = page.caller()?;
    caller.authorize(Action::WriteLinks)?;
    let link = service.link(caller, id).await?;
    let confirm = Confirm {
        page,
        question: format!("Expire {} for good?", words::bare(&link.short_url)),
        consequence: "It will never redirect again, and its alias cannot be used for another link. \
                      Its clicks and history stay. To stop it for a while, disable it instead.",
        button: "Expire for good",
        back: format!("links/{id}"),
        reason: Some(form),
    };
    Ok(confirm.show())
}

async fn draw(service: &Service, page: &PageContext, id: Uuid, query: Form, refused: Refused) -> PageResult {
    let caller = page.caller()?;
    let period = Period::chosen(&query, page.zone);
    let (history, in_force, clicks) = tokio::join!(
        service.history(caller, id, None),
        service.in_force(caller, id),
        period.clicks(service, caller, id)
    );
    let history = history?;
    let link = history.link.ok_or_else(Problem::no_such_link)?;
    let (details, switch) = match refused {
        Refused::Nothing => (details_of(&link, page.zone), Form::default()),
        Refused::Details(form) => (form, Form::default()),
        Refused::Switch(form) => (details_of(&link, page.zone), form),
    };
    let last_switch = history.events.iter().rfind(|event| matches!(&*event.kind, "disabled" | "enabled"));
    let link_page = LinkTemplate {
        page,
        here: format!("{}links/{id}", page.root),
        in_force: in_force.ok(),
        taken_down: last_switch.is_some_and(|event| event.data["by_admin"] == true),
        timeline: EventTimeline::new(&history.events, page, query.get("history") == "all"),
        clicks: clicks.map_err(|problem| words::problem(&problem)),
        link,
        query,
        period,
        details,
        switch,
    };
    Ok(render(link_page.details.status().max(link_page.switch.status()), &link_page))
}

fn details_of(link: &LinkView, zone: Tz) -> Form {
    let expiry = link.expires_at.map(|time| time.with_timezone(&zone).format(LOCAL_TIME).to_string());
    let form = Form::default()
        .with("version", link.version)
        .with("title", link.title.as_deref().unwrap_or_default())
        .with("tags", link.tags.join(", "))
        .with("expires_at", expiry.unwrap_or_default());
    DETAILS.into_iter().fold(form, |form, (name, shown)| form.with(shown, form.get(name)))
}

/// Only the fields that the person edited. Sending the others would undo what someone else has changed since, and would
/// spoil what the form cannot show: an expiry's seconds, or a tag with a comma.
fn edits(form: &Form, current: &Form) -> Form {
    DETAILS.into_iter().fold(Form::default(), |edits, (name, shown)| {
        // A page that an earlier release drew has no hidden fields.
        let shown = form.all(shown).next().unwrap_or(current.get(name));
        match form.all(name).next() {
            Some(typed) if typed != shown => edits.with(name, typed),
            _ => edits,
        }
    })
}

fn change_of(edits: &Form, zone: Tz) -> Result<LinkChange, Problem> {
    let is_edited = |name| edits.all(name).next().is_some();
    Ok(LinkChange {
        title: is_edited("title").then(|| edits.filled("title")),
        tags: is_edited("tags").then(|| Some(edits.tags())),
        expires_at: is_edited("expires_at").then(|| edits.expiry(zone)).transpose()?,
    })
}
