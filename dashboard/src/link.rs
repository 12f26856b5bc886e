//! One link: its page, and the commands on it.

use askama::Template;
use axum::extract::State;
use chrono::Utc;
use linkstone_api::Service;
use linkstone_api_types::{LinkDetails, LinkEdit, SplitView};
use linkstone_command_service::{IfMatch, Transition};
use linkstone_feeds::EdgeState;
use linkstone_identity::Action;
use linkstone_queries::InForce;
use linkstone_service_core::{Problem, ProblemKind};
use uuid::Uuid;

use crate::{
    App,
    channels::Channels,
    clicks::Clicks,
    details,
    drill::Drill,
    extract::{Id, Posted},
    failure::PageResult,
    form::Form,
    hint,
    page::{PageContext, render},
    rules, team_name, team_path,
    timeline::EventTimeline,
    trial::{self, Tried},
    words,
};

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
    drill: Drill,
    /// The click store may be away while the link can still be changed.
    clicks: Result<Clicks, String>,
    /// `None` for a link without one.
    split: Option<Result<SplitView, String>>,
    channels: Channels,
    details: Form,
    rules_form: Form,
    /// What the details' form would overwrite, after a conflict.
    overtaken: Vec<(&'static str, String)>,
    tried: Option<Result<Tried, String>>,
    switch: Form,
    transfer: Form,
}

/// A form of the page that is shown again with its problem.
enum Refused {
    Nothing,
    Details(Form, Vec<(&'static str, String)>),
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
    let drawn = draw(&service, &page, id, query, Refused::Nothing).await;
    // An address that names no team, or the wrong one, still finds a link of any of the person's.
    if drawn.as_ref().is_err_and(|failure| failure.0 == Problem::no_such_link()) {
        let caller = page.caller()?;
        for other in
            caller.teams().filter(|team| *team != caller.owner()).filter_map(|team| caller.in_team(team))
        {
            if service.core.load(&other, id).await.is_ok() {
                return Ok(page.redirect_from_mount(&(team_path::prefix(other.owner()) + &page.here)));
            }
        }
    }
    drawn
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
        service
            .commands
            .edit_link(caller, id, details::to_edit(&edits, page.zone)?, &details::shown_version(&form))
            .await
    };
    let problem = match outcome.await {
        Ok(after) => {
            let news = details::saved(&link, &after, !edits.get("password").is_empty());
            return Ok(page.tell(&format!("links/{id}"), &news));
        }
        Err(problem) => problem,
    };
    // After a conflict the form shows the link as it is now with this person's edits on top, to be sent again.
    let mut overtaken = Vec::new();
    let mut typed = &form;
    if problem.kind == ProblemKind::OutOfDate {
        overtaken = details::overtaken(&form, &edits, &current);
        typed = &edits;
    }
    let form = current.overlaid_with(typed).failed_among(&details::SHOWN, problem);
    draw(&service, &page, id, Form::default(), Refused::Details(form, overtaken)).await
}

pub(crate) async fn edit_rules(
    State(service): App,
    page: PageContext,
    Id(id): Id<Uuid>,
    Posted(form): Posted,
) -> PageResult {
    let caller = page.caller()?;
    caller.authorize(Action::WriteLinks)?;
    let before = service.queries.get_link(caller, id).await?;
    let edited = async {
        let edit = LinkEdit { rules: Some(Some(rules::from_form(&form)?)), ..LinkEdit::default() };
        service.commands.edit_link(caller, id, edit, &details::shown_version(&form)).await
    };
    match edited.await {
        Ok(after) => Ok(page.tell(&format!("links/{id}"), &details::saved(&before, &after, false))),
        Err(problem) => {
            let form = form.failed_among(&["rules"], problem);
            draw(&service, &page, id, Form::default(), Refused::Rules(form)).await
        }
    }
}

pub(crate) async fn switch(
    State(service): App,
    page: PageContext,
    Id(id): Id<Uuid>,
    Posted(form): Posted,
) -> PageResult {
    if form.is("to", "expire") {
        return Ok(page.redirect(
            &Form::default().with("reason", form.get("reason")).url(&format!("links/{id}/expire")),
        ));
    }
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
    Posted(mut form): Posted,
) -> PageResult {
    let caller = page.caller()?;
    let transferred = async {
        let new_team = team_name::check(&service, caller, &mut form, "owner").await?;
        let link = service.commands.transfer_link(caller, id, form.get("owner"), &IfMatch::Any).await?;
        Ok::<_, Problem>(format!("This link now belongs to {}.{}", link.owner, team_name::remark(new_team)))
    };
    match transferred.await {
        Ok(news) => Ok(page.tell(&format!("links/{id}"), &news)),
        Err(problem) if problem.field.is_none() => Err(problem.into()),
        Err(problem) => {
            draw(&service, &page, id, Form::default(), Refused::Transfer(form.failed(problem))).await
        }
    }
}

async fn draw(service: &Service, page: &PageContext, id: Uuid, query: Form, refused: Refused) -> PageResult {
    let caller = page.caller()?;
    let drill = Drill::of_link(format!("{}links/{id}", page.root), &query, page.zone);
    let asked = drill.asked();
    let (history, in_force, edge, clicks) = tokio::join!(
        service.queries.recent_history(caller, id),
        service.queries.in_force(caller, id),
        service.queries.edge_state(caller, id),
        service.queries.link_clicks(caller, id, &asked)
    );
    let history = history?;
    let link = history.link.ok_or_else(Problem::no_such_link)?;
    let mut forms =
        [details::to_form(&link, page.zone), rules::to_form(&link), Form::default(), Form::default()];
    let mut overtaken = Vec::new();
    match refused {
        Refused::Nothing => {}
        Refused::Details(form, fields) => {
            forms[0] = form;
            overtaken = fields;
        }
        // Only a conflict shows the rules that would be replaced, so only then may sending it again replace them.
        Refused::Rules(form) if form.is_out_of_date() => forms[1] = form.with("version", link.version),
        Refused::Rules(form) => forms[1] = form,
        Refused::Switch(form) => forms[2] = form,
        Refused::Transfer(form) => forms[3] = form,
    }
    let status = forms.iter().map(Form::status).max().unwrap_or_default();
    let [details, rules_form, switch, transfer] = forms;
    let last_switch = history.events.iter().rfind(|event| matches!(&*event.kind, "disabled" | "enabled"));
    let mut split = None;
    if link.properties.has_split() {
        split = Some(service.queries.split(caller, id).await.map_err(|problem| words::problem(&problem)));
    }
    let used = hint::or_none(service.queries.utm_values(caller, Some(&link.owner))).await;
    let link_page = LinkTemplate {
        split,
        channels: Channels::new(query.get("channel"), &used.utm_source),
        page,
        here: format!("{}links/{id}", page.root),
        in_force: in_force.ok(),
        edge: edge.ok().flatten(),
        taken_down: last_switch.is_some_and(|event| event.data["by_admin"] == true),
        timeline: EventTimeline::new(&history.events, page, query.get("history") == "all"),
        clicks: clicks
            .map(|figures| Clicks::new(figures, &drill))
            .map_err(|problem| words::problem(&problem)),
        tried: trial::run(service, caller, id, &query).await?,
        overtaken,
        link,
        query,
        drill,
        details,
        rules_form,
        switch,
        transfer,
    };
    Ok(render(status, &link_page))
}

impl LinkTemplate<'_> {
    fn is_edited(&self, name: &str) -> bool {
        details::is_edited(&self.details, name)
    }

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
