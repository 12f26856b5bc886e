//! The browser's way to the OpenID Connect provider and back.

use axum::{
    extract::State,
    http::HeaderMap,
    response::{IntoResponse, Redirect},
};
use chrono::TimeDelta;
use linkstone_api::Service;
use linkstone_identity::{Device, NewSignIn, Provider};
use linkstone_service_core::{Problem, ProblemKind};

use super::sign_in::{self, MaybeProvider};
use crate::{
    App,
    extract::Visitor,
    failure::{Failure, PageResult},
    form::Form,
    page::PageContext,
    session,
};

/// The secret of a sign-in that is under way, a dot, and the page that was asked for.
const COOKIE: &str = "linkstone_oidc";
const TIME_AT_THE_PROVIDER: TimeDelta = TimeDelta::minutes(15);
/// A longer address would not fit the cookie.
const MAX_NEXT_BYTES: usize = 2048;

/// A link and not a form leads here, since the content security policy lets no form end at another site.
pub(super) async fn start(
    State(service): App,
    page: PageContext,
    provider: MaybeProvider,
    _: Visitor,
    query: Form,
) -> PageResult {
    let next = Some(query.get("next")).filter(|next| next.len() <= MAX_NEXT_BYTES).unwrap_or_default();
    Ok(match provider.as_ref().ok_or_else(Failure::not_found)?.start().await {
        Ok((url, secret)) => {
            let value = format!("{secret}.{}", session::encode(next));
            page.with_cookie(Redirect::to(url.as_str()).into_response(), COOKIE, &value, TIME_AT_THE_PROVIDER)
        }
        Err(error) => sign_in::show(
            &service,
            &page,
            &provider,
            &Form::default().with("next", next).failed(error.into()),
        ),
    })
}

pub(super) async fn finish(
    State(service): App,
    page: PageContext,
    provider: MaybeProvider,
    Visitor(device): Visitor,
    headers: HeaderMap,
    query: Form,
) -> PageResult {
    let (secret, next) =
        session::cookie(&headers, COOKIE).and_then(|value| value.split_once('.')).unwrap_or_default();
    let next = session::decode(next).unwrap_or_default();
    let answer =
        match redeem(&service, provider.as_ref().ok_or_else(Failure::not_found)?, secret, &query, &device)
            .await
        {
            Ok(sign_in) => sign_in::enter(&page, &sign_in, &next),
            Err(problem) => {
                sign_in::show(&service, &page, &provider, &Form::default().with("next", next).failed(problem))
            }
        };
    Ok(page.with_cookie(answer, COOKIE, "", TimeDelta::zero()))
}

async fn redeem(
    service: &Service,
    provider: &Provider,
    secret: &str,
    query: &Form,
    device: &Device,
) -> Result<NewSignIn, Problem> {
    if let Some(code) = query.filled("error") {
        // Anyone can write this query, so only what looks like one of the standard's codes is shown.
        let code: String =
            code.chars().take_while(|c| c.is_ascii_lowercase() || *c == '_').take(40).collect();
        return Err(Problem::new(
            ProblemKind::Forbidden,
            "refused",
            format!("the provider did not sign you in ({code})"),
        ));
    }
    let assertion = provider.finish(secret, query.get("state"), query.get("code")).await?;
    Ok(service.core.directory.sign_in_with_provider(&assertion, device).await?)
}
