//! An invitation's URL: as whoever invites is shown it, and the page that it leads to.

use askama::Template;
use axum::{Extension, extract::State};
use linkstone_api::Service;
use linkstone_domain::Time;
use linkstone_identity::{Error, Invitation, Invite};
use linkstone_service_core::{Caller, Problem};

use super::sign_in::{self, MaybeProvider};
use crate::{
    App,
    extract::{Id, Sent, Visitor},
    failure::PageResult,
    form::Form,
    page::{PageContext, render},
    url_of,
};

/// It is shown in the answer to its form, since a redirect would have to carry the secret.
pub(super) struct Invited {
    pub email: String,
    pub url: String,
    pub expires_at: Time,
    pub in_force: bool,
}

#[derive(Template)]
#[template(path = "join.html")]
struct Join<'a> {
    page: &'a PageContext,
    form: &'a Form,
    invitation: &'a Invitation,
    is_signed_in: bool,
    provider_url: Option<String>,
}

pub(super) async fn send(
    service: &Service,
    caller: &Caller,
    invite: Result<Invite, Error>,
) -> Result<Invited, Problem> {
    let invite = invite?;
    let email = invite.email.to_string();
    let made = service.core.directory.invite(caller, invite).await?;
    let url = url_of(service.core.base_url(), &made.path);
    Ok(Invited { email, url, expires_at: made.expires_at, in_force: made.in_force })
}

/// Looking uses nothing up, so a chat app's preview does no harm.
pub(super) async fn show(
    State(service): App,
    page: PageContext,
    provider: MaybeProvider,
    Id(secret): Id<String>,
    _: Visitor,
) -> PageResult {
    let invitation = service.core.directory.invitation(&secret).await?;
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
    let invitation = service.core.directory.invitation(&secret).await?;
    let signed_in = page.caller().ok().map(|caller| &**caller);
    let problem = match service.core.directory.accept(&secret, form.get("password"), signed_in, &device).await
    {
        Ok(sign_in) => {
            let entered = sign_in.map_or_else(|| page.redirect(""), |new| sign_in::enter(&page, &new, ""));
            return Ok(sign_in::in_team(&page, entered, invitation.owner.as_deref().unwrap_or_default()));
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
    let is_signed_in = page.caller().is_ok_and(|caller| caller.id() == invitation.person_id);
    let provider_url = sign_in::provider_url(service, provider, "");
    Ok(render(form.status(), &Join { page, form, invitation, is_signed_in, provider_url }))
}
