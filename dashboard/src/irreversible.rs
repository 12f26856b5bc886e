//! The commands on a link that cannot be undone. Each asks first.

use axum::extract::State;
use linkstone_api::Service;
use linkstone_command_service::{IfMatch, Transition};
use linkstone_identity::Action;
use uuid::Uuid;

use crate::{
    App,
    confirm::Confirm,
    extract::{Id, Posted},
    failure::PageResult,
    form::Form,
    page::PageContext,
    words,
};

struct Irreversible {
    action: Action<'static>,
    verb: &'static str,
    consequence: &'static str,
}

const EXPIRE: Irreversible = Irreversible {
    action: Action::WriteLinks,
    verb: "Expire",
    consequence: "It will never redirect again, and its alias cannot be used for another link. \
                  Its clicks and history stay. To stop it for a while, disable it instead.",
};
const FREEZE: Irreversible = Irreversible {
    action: Action::WriteLinks,
    verb: "Freeze",
    consequence: "It becomes a fixed link: nobody can change its destination or its rules again, not even an admin. \
                  It can still be disabled or expired.",
};
const ERASE: Irreversible = Irreversible {
    action: Action::EraseLink,
    verb: "Erase",
    consequence: "It will never redirect again. Its destinations, title, tags, reasons, password and external ID are \
                  removed, from its history too. Its alias stays taken, and who did what and when remains.",
};

pub(crate) async fn ask_to_expire(State(service): App, page: PageContext, Id(id): Id<Uuid>) -> PageResult {
    EXPIRE.ask(&service, &page, id, Some(&Form::default())).await
}

pub(crate) async fn expire(
    State(service): App,
    page: PageContext,
    Id(id): Id<Uuid>,
    Posted(form): Posted,
) -> PageResult {
    match service
        .commands
        .switch_link(page.caller()?, id, Transition::Expire, Some(form.get("reason")), &IfMatch::Any)
        .await
    {
        Ok(_) => Ok(page.tell(&format!("links/{id}"), "This link has expired for good.")),
        Err(problem) => EXPIRE.ask(&service, &page, id, Some(&form.failed_among(&["reason"], problem))).await,
    }
}

pub(crate) async fn ask_to_freeze(State(service): App, page: PageContext, Id(id): Id<Uuid>) -> PageResult {
    FREEZE.ask(&service, &page, id, None).await
}

pub(crate) async fn freeze(
    State(service): App,
    page: PageContext,
    Id(id): Id<Uuid>,
    _: Posted,
) -> PageResult {
    service.commands.freeze_link(page.caller()?, id, &IfMatch::Any).await?;
    Ok(page.tell(&format!("links/{id}"), "This link is now fixed for good."))
}

pub(crate) async fn ask_to_erase(State(service): App, page: PageContext, Id(id): Id<Uuid>) -> PageResult {
    ERASE.ask(&service, &page, id, None).await
}

pub(crate) async fn erase(State(service): App, page: PageContext, Id(id): Id<Uuid>, _: Posted) -> PageResult {
    service.commands.erase_link(page.caller()?, id, &IfMatch::Any).await?;
    Ok(page.tell(&format!("links/{id}"), "This link is erased."))
}

impl Irreversible {
    async fn ask(
        &self,
        service: &Service,
        page: &PageContext,
        id: Uuid,
        reason: Option<&Form>,
    ) -> PageResult {
        let (caller, verb) = (page.caller()?, self.verb);
        caller.authorize(self.action)?;
        let link = service.queries.get_link(caller, id).await?;
        let confirm = Confirm {
            page,
            question: format!("{verb} {} for good?", words::bare(&link.short_url)),
            consequence: self.consequence,
            button: &format!("{verb} for good"),
            back: format!("links/{id}"),
            reason,
        };
        Ok(confirm.show())
    }
}
