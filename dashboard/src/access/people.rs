//! For admins: everyone, the teams, and the provider's groups.

use askama::Template;
use axum::extract::State;
use linkstone_api::Service;
use linkstone_identity::{Action, GroupRole, Invite, Person};
use linkstone_service_core::Problem;

use super::{
    invitation::{self, Invited},
    sign_in::MaybeProvider,
};
use crate::{
    App,
    confirm::Confirm,
    extract::Posted,
    failure::PageResult,
    form::Form,
    page::{PageContext, render},
    paging::Paging,
};

const PAGE_PEOPLE: usize = 100;

#[derive(Template)]
#[template(path = "people.html")]
struct People<'a> {
    page: &'a PageContext,
    form: &'a Form,
    invited: Option<Invited>,
    people: Vec<Person>,
    paging: Paging,
    teams: Vec<String>,
    groups: Vec<GroupRole>,
    has_provider: bool,
    own_id: &'a str,
}

pub(super) async fn list(
    State(service): App,
    page: PageContext,
    provider: MaybeProvider,
    query: Form,
) -> PageResult {
    draw(&service, &page, &provider, &query, None).await
}

pub(super) async fn invite(
    State(service): App,
    page: PageContext,
    provider: MaybeProvider,
    Posted(form): Posted,
) -> PageResult {
    page.caller()?.authorize(Action::ManagePeople)?;
    let invite = Invite::parse(form.get("email"), form.get("owner"), form.get("role"), form.has("admin"));
    match invitation::send(&service, page.caller()?, invite).await {
        // The next invitation is likely to be to the same team.
        Ok(invited) => {
            draw(&service, &page, &provider, &Form::default().with("owner", form.get("owner")), Some(invited))
                .await
        }
        Err(problem) => {
            draw(
                &service,
                &page,
                &provider,
                &form.failed_among(&["email", "owner"], super::about_team(problem)),
                None,
            )
            .await
        }
    }
}

pub(super) async fn map_group(
    State(service): App,
    page: PageContext,
    provider: MaybeProvider,
    Posted(form): Posted,
) -> PageResult {
    let caller = page.caller()?;
    let mapped = async {
        service
            .core
            .directory
            .map_group(caller, form.get("group"), form.get("group_owner"), form.get("group_role").parse()?)
            .await
    };
    match mapped.await {
        Ok(()) => Ok(page.tell("people", "The group’s members get the role when they next sign in.")),
        Err(error) => {
            let problem = Problem { field: Some("group"), ..error.into() };
            draw(&service, &page, &provider, &form.failed(problem), None).await
        }
    }
}

pub(super) async fn ask_to_unmap(page: PageContext, query: Form) -> PageResult {
    page.caller()?.authorize(Action::ManagePeople)?;
    let question = format!("Take the group {} out of {}?", query.get("group"), query.get("owner"));
    let consequence = "Whoever is in the team through this group leaves it at once, and the tokens that they made for it are revoked.";
    Ok(Confirm {
        page: &page,
        question,
        consequence,
        button: "Remove",
        back: "people".to_owned(),
        reason: None,
    }
    .show())
}

pub(super) async fn unmap_group(
    State(service): App,
    page: PageContext,
    query: Form,
    _: Posted,
) -> PageResult {
    service.core.directory.unmap_group(page.caller()?, query.get("group"), query.get("owner")).await?;
    Ok(page.tell("people", "The group no longer gives that role."))
}

async fn draw(
    service: &Service,
    page: &PageContext,
    provider: &MaybeProvider,
    form: &Form,
    invited: Option<Invited>,
) -> PageResult {
    let (caller, directory) = (page.caller()?, &service.core.directory);
    let mut people = directory.people(caller, form.get("q"), form.get("after"), PAGE_PEOPLE + 1).await?;
    let next = people.get(PAGE_PEOPLE).map(|_| people[PAGE_PEOPLE - 1].name().to_owned());
    let paging = Paging::new(&page.query(), "after", next);
    people.truncate(PAGE_PEOPLE);
    let (teams, groups) = (directory.teams(caller).await?, directory.group_roles(caller).await?);
    let (has_provider, own_id) = (provider.is_some(), caller.id());
    Ok(render(
        form.status(),
        &People { page, form, invited, people, paging, teams, groups, has_provider, own_id },
    ))
}
