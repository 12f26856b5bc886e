//! An invitation's URL: as whoever invites is shown it, and the page that it leads to.

use askama::Template;
use axum::{Extension, extract::State};
use linkstone_api::Service;
use linkstone_domain::Time;
use linkstone_identity::{Action, Error, Invitation, Invite, PasswordStep};
use linkstone_service_core::{Caller, Problem};

use super::sign_in::{self, MaybeProvider};
use crate::{
    App,
    extract::{Id, Sent, Visitor},
    failure::PageResult,
    form::Form,
    page::{PageContext, render},
    team_path, url_of,
};

/// It is shown in the answer to its form, since a redirect would have to carry the secret.
pub(super) struct Invited {
    pub email: String,
    pub url: String,
    pub expires_at: Time,
    pub in_force: bool,
    /// The team, if this invitation has made it.
    pub new_team: Option<String>,
}

#[derive(Template)]
#[template(path = "join.html")]
struct Join<'a> {
    page: &'a PageContext,
    form: &'a Form,
    invitation: &'a Invitation,
    is_signed_in: bool,
    takes_passwords: bool,
    provider_url: Option<String>,
}

pub(super) async fn send(
    service: &Service,
    caller: &Caller,
    invite: Result<Invite, Error>,
) -> Result<Invited, Problem> {
    let invite = invite?;
    let email = invite.email.to_string();
    // A form always names a role, so here it must not change that of a member by the way.
    if let (Some(owner), Some(role)) = (&invite.owner, invite.role) {
        caller.authorize(Action::ManageTeam(owner.as_str()))?;
        let members = service.core.directory.members(caller, owner.as_str()).await?;
        let member = members.iter().find(|member| member.email == email && member.invited_until.is_none());
        if let Some(member) = member.filter(|member| member.role != role) {
            let detail = format!(
                "{email} is in {owner} already, as {}; change the role in the team’s list",
                member.role
            );
            return Err(Problem::conflict("conflict", detail));
        }
    }
    let made = service.core.directory.invite(caller, invite).await?;
    let url = url_of(service.core.base_url(), &made.path);
    Ok(Invited { email, url, expires_at: made.expires_at, in_force: made.in_force, new_team: None })
}

/// Looking uses nothing up, so a chat app's preview does no harm.
pub(super) async fn show(
    State(service): App,
    page: PageContext,
    provider: MaybeProvider,
    Id(secret): Id<String>,
    _: Visitor,
) -> PageResult {
    let signed_in = page.caller().ok().map(|caller| &**caller);
    let invitation = service.core.directory.invitation(&secret, signed_in).await?;
    draw(&service, &page, &provider, &invitation, &Form::default())
}

pub(super) async fn accept(
    State(service): App,
    page: PageContext,
    provider: MaybeProvider,
    Id(secret): Id<String>,
    Visitor(device): Visitor,
    Extension(Sent(form)): Extension<Sent>,
) -> PageResult {
    let signed_in = page.caller().ok().map(|caller| &**caller);
    let invitation = service.core.directory.invitation(&secret, signed_in).await?;
    let problem = match service.core.directory.accept(&secret, form.get("password"), signed_in, &device).await
    {
        Ok(sign_in) => {
            let next = invitation.offer.owner.as_deref().map(team_path::prefix).unwrap_or_default();
            return Ok(match sign_in {
                Some(sign_in) => sign_in::enter(&page, &sign_in, &next),
                None => page.redirect_from_mount(&next),
            });
        }
        Err(Error::WrongPassword) => Problem {
            field: Some("password"),
            detail:
                "this invitation cannot replace your password; type the one that you have, or sign in first"
                    .into(),
            ..Error::WrongPassword.into()
        },
        Err(error) => error.into(),
    };
    draw(&service, &page, &provider, &invitation, &form.failed(problem))
}

fn draw(
    service: &Service,
    page: &PageContext,
    provider: &MaybeProvider,
    invitation: &Invitation,
    form: &Form,
) -> PageResult {
    let is_signed_in = page.caller().is_ok_and(|caller| caller.id() == invitation.offer.person_id);
    let provider_url = sign_in::provider_url(service, provider, "");
    Ok(render(
        form.status(),
        &Join {
            page,
            form,
            invitation,
            is_signed_in,
            takes_passwords: service.core.directory.rules.password,
            provider_url,
        },
    ))
}
