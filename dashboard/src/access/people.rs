//! For admins: everyone, the teams, and the provider's groups.

use askama::Template;
use axum::extract::State;
use linkstone_api::Service;
use linkstone_identity::{Action, GroupRole, Invite, Offer, Person};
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
    team_name,
};

const PAGE_PEOPLE: usize = 100;

#[derive(Template)]
#[template(path = "people.html")]
struct People<'a> {
    page: &'a PageContext,
    form: &'a Form,
    invited: Option<Invited>,
    people: Vec<Person>,
    offers: Vec<Offer>,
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
    Posted(mut form): Posted,
) -> PageResult {
    let caller = page.caller()?;
    caller.authorize(Action::ManagePeople)?;
    let invited = async {
        let invite =
            Invite::parse(form.get("email"), form.get("owner"), form.get("role"), form.has("admin"))?;
        let new_team = team_name::check(&service, caller, &mut form, "owner").await?;
        Ok(Invited { new_team, ..invitation::send(&service, caller, Ok(invite)).await? })
    };
    match invited.await {
        Ok(invited) => {
            // The next invitation is likely to be to the same team.
            let form = Form::default().with("owner", form.get("owner"));
            draw(&service, &page, &provider, &form, Some(invited)).await
        }
        Err(problem) => {
            let form = form.failed_among(&["email", "owner"], super::about_team(problem));
            draw(&service, &page, &provider, &form, None).await
        }
    }
}

pub(super) async fn map_group(
    State(service): App,
    page: PageContext,
    provider: MaybeProvider,
    Posted(mut form): Posted,
) -> PageResult {
    let caller = page.caller()?;
    caller.authorize(Action::ManagePeople)?;
    let mapped = async {
        let role = form.get("group_role").parse()?;
        let new_team = team_name::check(&service, caller, &mut form, "group_owner").await?;
        service.core.directory.map_group(caller, form.get("group"), form.get("group_owner"), role).await?;
        Ok::<_, Problem>(team_name::remark(new_team))
    };
    match mapped.await {
        Ok(remark) => {
            Ok(page
                .tell("people", &format!("The group’s members get the role when they next sign in.{remark}")))
        }
        Err(problem) => {
            let problem = Problem { field: Some("group"), ..problem };
            draw(&service, &page, &provider, &form.failed(problem), None).await
        }
    }
}

pub(super) async fn ask_to_unmap(page: PageContext, query: Form) -> PageResult {
    page.caller()?.authorize(Action::ManagePeople)?;
    let question = format!("Take the group {} out of {}?", query.get("group"), query.get("owner"));
    let consequence = "Whoever is in the team through this group alone leaves it at once. The tokens that they made for it are \
                       revoked, and their webhooks are paused.";
    Ok(Confirm { page: &page, question, consequence, button: "Remove", back: "people".to_owned() }.show())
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
    let caller = page.caller()?;
    let directory = &service.core.directory;
    let mut people = directory.people(caller, form.get("q"), form.get("after"), PAGE_PEOPLE + 1).await?;
    let next = people.get(PAGE_PEOPLE).map(|_| people[PAGE_PEOPLE - 1].name().to_owned());
    let paging = Paging::new(&page.query(), "after", next);
    people.truncate(PAGE_PEOPLE);
    let offers = directory.offers_to(caller, &people).await?;
    let teams = directory.teams(caller).await?;
    let groups = directory.group_roles(caller).await?;
    let has_provider = provider.is_some();
    let own_id = caller.id();
    Ok(render(
        form.status(),
        &People { page, form, invited, people, offers, paging, teams, groups, has_provider, own_id },
    ))
}

impl People<'_> {
    /// What their open invitations would give them.
    fn offered(&self, person: &Person) -> Vec<String> {
        let offers = self.offers.iter().filter(|offer| offer.person_id == person.id && offer.gives_rights());
        offers.map(Offer::describe).collect()
    }
}
