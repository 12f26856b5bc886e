//! One link: its page, and the commands on it.

use askama::Template;
use axum::extract::State;
use chrono::Utc;
use linkstone_api::Service;
use linkstone_api_types::{LinkDetails, LinkEdit};
use linkstone_command_service::{IfMatch, Transition};
use linkstone_feeds::EdgeState;
use linkstone_identity::Action;
use linkstone_queries::{InForce, QrFormat};
use linkstone_service_core::{Problem, ProblemKind};
use uuid::Uuid;

use crate::{
    App,
    clicks::Clicks,
    details,
    extract::{Id, Posted},
    failure::PageResult,
    form::Form,
    page::{PageContext, attachment, render},
    period::Period,
    rules::{self, Trial},
    timeline::EventTimeline,
    words,
};

/// Enough for print.
const QR_PIXELS: &str = "1024";
const SAVED: &str = "Your changes are saved.";

#[derive(Template)]
#[template(path = "link.html")]
struct LinkTemplate<'a> {
    page: &'a PageContext,
    /// The path of this page.
    here: String,
    link: LinkDetails,
    in_force: Option<InForce>,
    edge: Option<EdgeState>,
    /// Only an admin can enable it.
    taken_down: bool,
    timeline: EventTimeline,
    query: Form,
    period: Period,
    /// The click store may be away while the link can still be changed.
    clicks: Result<Clicks, String>,
    details: Form,
    rules_form: Form,
    trial: Option<Trial>,
    switch: Form,
    transfer: Form,
}

/// A form of the page that is shown again with its problem.
enum Refused {
    Nothing,
    Details(Form),
    Rules(Form),
    Switch(Form),
    Transfer(Form),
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
    let link = service.queries.get_link(caller, id).await?;

    let current = details::to_form(&link, page.zone);
    let edits = details::edits(&form, &current);
    let outcome = async {
        service.commands.edit_link(caller, id, details::to_edit(&edits, page.zone)?, &version_of(&form)).await
    };
    match outcome.await {
        Ok(_) => Ok(page.tell(&format!("links/{id}"), SAVED)),
        Err(problem) => {
            // After a conflict the form shows the link as it is now with this person's edits on top, to be sent again.
            let is_conflict = problem.kind == ProblemKind::OutOfDate;
            let form = current.overlaid_with(if is_conflict { &edits } else { &form });
            let form = form.failed_among(&details::SHOWN, problem);
            draw(&service, &page, id, Form::default(), Refused::Details(form)).await
        }
    }
}

pub(crate) async fn edit_rules(
    State(service): App,
    page: PageContext,
    Id(id): Id<Uuid>,
    Posted(form): Posted,
) -> PageResult {
    let (caller, mut edit) = (page.caller()?, LinkEdit::default());
    edit.rules = Some(Some(rules::from_form(&form)));
    match service.commands.edit_link(caller, id, edit, &version_of(&form)).await {
        Ok(_) => Ok(page.tell(&format!("links/{id}"), SAVED)),
        Err(problem) => {
            // The page now shows the link as it is, so sending the form again is a decision about that version.
            let form = form.with("version", service.queries.get_link(caller, id).await?.version);
            draw(&service, &page, id, Form::default(), Refused::Rules(form.failed_among(&["rules"], problem)))
                .await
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
    match service
        .commands
        .switch_link(page.caller()?, id, transition, Some(form.get("reason")), &IfMatch::Any)
        .await
    {
        Ok(_) => {
            let path = format!("links/{id}");
            Ok(page.with_news(page.redirect(&path), &path, &Form::default().with("switched", "yes")))
        }
        Err(problem) => {
            // Enabling checks the destination again, for which this form has no field.
            draw(
                &service,
                &page,
                id,
                Form::default(),
                Refused::Switch(form.failed_among(&["reason"], problem)),
            )
            .await
        }
    }
}

pub(crate) async fn transfer(
    State(service): App,
    page: PageContext,
    Id(id): Id<Uuid>,
    Posted(form): Posted,
) -> PageResult {
    match service.commands.transfer_link(page.caller()?, id, form.get("owner"), &IfMatch::Any).await {
        Ok(link) => {
            Ok(page.tell(&format!("links/{id}"), &format!("This link now belongs to {}.", link.owner)))
        }
        Err(problem) if problem.field.is_none() => Err(problem.into()),
        Err(problem) => {
            draw(&service, &page, id, Form::default(), Refused::Transfer(form.failed(problem))).await
        }
    }
}

pub(crate) async fn qr(State(service): App, page: PageContext, Id(id): Id<Uuid>) -> PageResult {
    let (format, extension) =
        if page.path.ends_with("png") { (QrFormat::Png, "png") } else { (QrFormat::Svg, "svg") };
    let caller = page.caller()?;
    let (link, picture) = tokio::try_join!(
        service.queries.get_link(caller, id),
        service.queries.qr(caller, id, format, Some(QR_PIXELS))
    )?;
    Ok(attachment(&format!("{}-qr.{extension}", link.alias), format.content_type(), picture))
}

fn version_of(form: &Form) -> IfMatch {
    IfMatch::OneOf(form.get("version").parse().into_iter().collect())
}

async fn draw(service: &Service, page: &PageContext, id: Uuid, query: Form, refused: Refused) -> PageResult {
    let caller = page.caller()?;
    let period = Period::chosen(&query, page.zone);
    let (history, in_force, edge, clicks) = tokio::join!(
        service.queries.link_history(caller, id, None),
        service.queries.in_force(caller, id),
        service.queries.edge_state(caller, id),
        period.clicks(service, caller, id)
    );
    let history = history?;
    let link = history.link.ok_or_else(Problem::no_such_link)?;
    let mut forms =
        [details::to_form(&link, page.zone), rules::to_form(&link), Form::default(), Form::default()];
    match refused {
        Refused::Nothing => {}
        Refused::Details(form) => forms[0] = form,
        Refused::Rules(form) => forms[1] = form,
        Refused::Switch(form) => forms[2] = form,
        Refused::Transfer(form) => forms[3] = form,
    }
    let status = forms.iter().map(Form::status).max().unwrap_or_default();
    let [details, rules_form, switch, transfer] = forms;
    let last_switch = history.events.iter().rfind(|event| matches!(&*event.kind, "disabled" | "enabled"));
    let link_page = LinkTemplate {
        page,
        here: format!("{}links/{id}", page.root),
        in_force: in_force.ok(),
        edge: edge.ok().flatten(),
        taken_down: last_switch.is_some_and(|event| event.data["by_admin"] == true),
        timeline: EventTimeline::new(&history.events, page, query.get("history") == "all"),
        clicks: clicks.map_err(|problem| words::problem(&problem)),
        trial: rules::trial(&link, &query),
        link,
        query,
        period,
        details,
        rules_form,
        switch,
        transfer,
    };
    Ok(render(status, &link_page))
}

impl LinkTemplate<'_> {
    fn has_ended(&self) -> bool {
        matches!(self.link.state.as_str(), "expired" | "erased")
    }

    fn may_repoint(&self) -> bool {
        self.page.may_write() && self.link.properties.editable && !self.has_ended()
    }

    fn may_transfer(&self) -> bool {
        self.page.can(Action::TransferLink) && self.link.state != "erased"
    }

    fn has_yet_to_start(&self) -> bool {
        !self.has_ended() && self.link.properties.starts_at.is_some_and(|start| start > Utc::now())
    }
}
