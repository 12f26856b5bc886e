//! The pages about who may come in: signing in, one's own account, teams, people and tokens.

mod account;
mod audit_log;
mod invitation;
mod people;
mod person;
mod second_factor;
mod sign_in;
mod single_sign_on;
mod team;
mod tokens;

use std::sync::Arc;

use axum::{
    Router,
    routing::{get, post},
};
use linkstone_api::Service;
use linkstone_service_core::Problem;

pub(crate) fn routes() -> Router<Arc<Service>> {
    Router::new()
        .route("/-/sign-in", get(sign_in::ask).post(sign_in::sign_in))
        .route("/-/sign-in/code", get(second_factor::ask_for_code).post(second_factor::take_code))
        .route("/-/sign-out", post(sign_in::sign_out))
        .route("/-/welcome/{secret}", get(sign_in::welcome))
        .route("/-/oidc/start", get(single_sign_on::start))
        .route("/-/oidc/callback", get(single_sign_on::finish))
        .route("/-/join/{secret}", get(invitation::show).post(invitation::accept))
        .route("/-/account", get(account::show).post(account::change_password))
        .route("/-/account/second-factor", get(second_factor::show).post(second_factor::change))
        .route("/-/account/team", post(account::switch_team))
        .route("/-/account/sign-ins", post(account::end_sign_in))
        .route("/-/team", get(team::show).post(team::invite))
        .route("/-/team/erasure", post(team::set_erasure))
        .route("/-/team/checks", post(team::set_checks))
        .route("/-/team/{id}/role", post(team::set_role))
        .route("/-/team/{id}/remove", get(team::ask_to_remove).post(team::remove))
        .route("/-/people", get(people::list).post(people::invite))
        .route("/-/people/groups", post(people::map_group))
        .route("/-/people/groups/unmap", get(people::ask_to_unmap).post(people::unmap_group))
        .route("/-/people/{id}", get(person::show).post(person::change))
        .route("/-/people/{id}/confirm", get(person::ask).post(person::confirm))
        .route("/-/audit-log", get(audit_log::show))
        .route("/-/tokens", get(tokens::list).post(tokens::create))
        .route("/-/tokens/{id}/revoke", get(tokens::ask_to_revoke).post(tokens::revoke))
}

/// For a form whose field `owner` is labelled "Team".
fn about_team(problem: Problem) -> Problem {
    match problem.detail.strip_prefix("owner ") {
        Some(cause) => Problem { detail: format!("team {cause}"), ..problem },
        None => problem,
    }
}

fn not_the_current_password() -> Problem {
    Problem {
        field: Some("current_password"),
        detail: "this is not your current password".into(),
        ..linkstone_identity::Error::WrongPassword.into()
    }
}
