//! For managers: the members of the team that they are working in. An admin names any team in the query.

use askama::Template;
use axum::extract::State;
use linkstone_api::Service;
use linkstone_api_types::{OwnerSettingsEdit, OwnerSettingsView};
use linkstone_identity::{Action, Invite, Member, Role};

use super::invitation::{self, Invited};
use crate::{
    App,
    confirm::Confirm,
    extract::{Id, Posted},
    failure::PageResult,
    form::Form,
    page::{PageContext, render},
};

#[derive(Template)]
#[template(path = "team.html")]
struct Team<'a> {
    page: &'a PageContext,
    form: &'a Form,
    owner: &'a str,
    /// Names the team, for the page's own addresses.
    query: String,
    members: Vec<Member>,
    invited: Option<Invited>,
    may_manage: bool,
    own_id: &'a str,
    settings: OwnerSettingsView,
    /// The settings as they are, or as they were typed.
    erasure: Form,
}

pub(super) async fn show(State(service): App, page: PageContext, query: Form) -> PageResult {
    draw(&service, &page, &owner(&page, &query)?, &query, None).await
}

pub(super) async fn invite(
    State(service): App,
    page: PageContext,
    query: Form,
    Posted(form): Posted,
) -> PageResult {
    let owner = owner(&page, &query)?;
    let invite = Invite::parse(form.get("email"), &owner, form.get("role"), false);
    match invitation::send(&service, page.caller()?, invite).await {
        Ok(invited) => draw(&service, &page, &owner, &Form::default(), Some(invited)).await,
        Err(problem) => draw(&service, &page, &owner, &form.failed_among(&["email"], problem), None).await,
    }
}

pub(super) async fn set_role(
    State(service): App,
    page: PageContext,
    Id(id): Id<String>,
    query: Form,
    Posted(form): Posted,
) -> PageResult {
    let owner = owner(&page, &query)?;
    let role: Role = form.get("role").parse()?;
    match service.core.directory.set_role(page.caller()?, &owner, &id, role).await {
        Ok(()) => Ok(page.tell(&afterwards(&page, &id, &owner), &format!("The role is now {role}."))),
        Err(error) => {
            draw(&service, &page, &owner, &Form::default().failed_among(&[], error.into()), None).await
        }
    }
}

pub(super) async fn set_erasure(
    State(service): App,
    page: PageContext,
    query: Form,
    Posted(form): Posted,
) -> PageResult {
    page.caller()?.authorize(Action::ManagePeople)?;
    let owner = owner(&page, &query)?;
    let edit = OwnerSettingsEdit {
        may_erase: Some(form.has("may_erase")),
        erase_expired_after: Some(form.filled("erase_expired_after")),
        check_destinations: None,
    };
    match service.management.put_owner(page.caller()?, &owner, &edit).await {
        Ok(_) => Ok(page.tell(&naming(&owner).url("team"), "Saved.")),
        Err(problem) => {
            draw(&service, &page, &owner, &form.failed_among(&["erase_expired_after"], problem), None).await
        }
    }
}

pub(super) async fn set_checks(
    State(service): App,
    page: PageContext,
    query: Form,
    Posted(form): Posted,
) -> PageResult {
    page.caller()?.authorize(Action::ManagePeople)?;
    let owner = owner(&page, &query)?;
    let edit = OwnerSettingsEdit {
        check_destinations: Some(form.has("check_destinations")),
        ..OwnerSettingsEdit::default()
    };
    service.management.put_owner(page.caller()?, &owner, &edit).await?;
    Ok(page.tell(&naming(&owner).url("team"), "Saved."))
}

pub(super) async fn ask_to_remove(
    State(service): App,
    page: PageContext,
    Id(id): Id<String>,
    query: Form,
) -> PageResult {
    let owner = owner(&page, &query)?;
    let member = service.core.directory.member(page.caller()?, &owner, &id).await?;
    let consequence = if member.invited_until.is_some() {
        "Their invitation stops working."
    } else {
        "They lose sight of the team's links at once, and the tokens that they made for it are revoked, and their \
         webhooks are paused. The links stay with the team. No single sign-on group brings them back, only a new invitation."
    };
    let question = format!("Remove {} from {owner}?", member.email);
    let back = naming(&owner).url("team");
    Ok(Confirm { page: &page, question, consequence, button: "Remove", back }.show())
}

pub(super) async fn remove(
    State(service): App,
    page: PageContext,
    Id(id): Id<String>,
    query: Form,
    _: Posted,
) -> PageResult {
    let owner = owner(&page, &query)?;
    service.core.directory.remove_member(page.caller()?, &owner, &id).await?;
    let news = format!("They are neither in {owner} nor invited to it now.");
    if page.caller()?.id() == id && owner == page.team() {
        return Ok(page.redirect_from_mount(""));
    }
    Ok(page.tell(&afterwards(&page, &id, &owner), &news))
}

fn owner(page: &PageContext, query: &Form) -> PageResult<String> {
    Ok(query.filled("owner").unwrap_or(page.caller()?.owner().to_owned()))
}

fn naming(owner: &str) -> Form {
    Form::default().with("owner", owner)
}

/// A manager who has stepped down can no longer see the team's page.
fn afterwards(page: &PageContext, id: &str, owner: &str) -> String {
    let stepped_down = page.caller().is_ok_and(|caller| caller.id() == id) && !page.may_manage_people();
    if stepped_down { String::new() } else { naming(owner).url("team") }
}

async fn draw(
    service: &Service,
    page: &PageContext,
    owner: &str,
    form: &Form,
    invited: Option<Invited>,
) -> PageResult {
    let caller = page.caller()?;
    let members = service.core.directory.members(caller, owner).await?;
    let query = naming(owner).url("");
    let settings = service.management.owner_settings(caller, owner).await?;
    let erasure = if form.error("erase_expired_after").is_some() {
        form.clone()
    } else {
        Form::default()
            .with("may_erase", if settings.may_erase { "on" } else { "" })
            .with("erase_expired_after", settings.erase_expired_after.as_deref().unwrap_or_default())
    };
    let may_manage = caller.can(Action::ManageTeam(owner));
    Ok(render(
        form.status(),
        &Team {
            page,
            form,
            owner,
            query,
            members,
            invited,
            may_manage,
            own_id: caller.id(),
            settings,
            erasure,
        },
    ))
}
