//! The browser's way to the OpenID Connect provider and back.

use axum::{
    extract::State,
    http::HeaderMap,
    response::{IntoResponse, Redirect, Response},
};
use chrono::TimeDelta;
use linkstone_api::Service;
use linkstone_identity::{Attempt, Device, NewSignIn, Provider};
use linkstone_service_core::{Problem, ProblemKind};

use super::sign_in::{self, MaybeProvider};
use crate::{
    App,
    extract::Visitor,
    failure::{Failure, PageResult},
    form::{Form, digest},
    page::PageContext,
    session,
};

/// Each sign-in that is under way has a cookie of its own, so that two tabs do not disturb each other.
const COOKIE_PREFIX: &str = "linkstone_oidc_";
/// The oldest makes room.
const MAX_UNDER_WAY: usize = 4;
const TIME_AT_THE_PROVIDER: TimeDelta = TimeDelta::minutes(15);
/// As it is encoded in its cookie. Longer addresses would not fit a request's headers.
const MAX_NEXT_BYTES: usize = 1536;

/// A link and not a form leads here, since the content security policy lets no form end at another site.
pub(super) async fn start(
    State(service): App,
    page: PageContext,
    provider: MaybeProvider,
    _: Visitor,
    headers: HeaderMap,
    query: Form,
) -> PageResult {
    let next = shortened_to_fit(query.get("next"));
    let attempt = Attempt { other_account: query.has("other"), refused_scopes: 0 };
    let mut response = begin(&service, &page, &provider, attempt, next).await?;
    let under_way =
        Vec::from_iter(session::cookies(&headers).filter(|(name, _)| name.starts_with(COOKIE_PREFIX)));
    for (name, _) in under_way.into_iter().rev().skip(MAX_UNDER_WAY - 1).take(MAX_UNDER_WAY) {
        response = page.with_cookie(response, name, "", TimeDelta::zero());
    }
    Ok(response)
}

pub(super) async fn finish(
    State(service): App,
    page: PageContext,
    maybe_provider: MaybeProvider,
    Visitor(device): Visitor,
    headers: HeaderMap,
    query: Form,
) -> PageResult {
    let provider = maybe_provider.as_ref().ok_or_else(Failure::not_found)?;
    let cookie = cookie_name(query.get("state"));
    let kept = session::cookie(&headers, &cookie).and_then(session::decode).unwrap_or_default();
    let kept = Form::parse(kept.trim_start_matches('?').as_bytes());
    let next = kept.get("next");
    let attempt = Attempt {
        other_account: kept.is("other", "true"),
        refused_scopes: kept.get("refused").parse().unwrap_or(0),
    };

    let answer = if query.is("error", "invalid_scope")
        && kept.has("secret")
        && let Some(attempt) = attempt.with_fewer_scopes()
    {
        begin(&service, &page, &maybe_provider, attempt, next).await?
    } else {
        match redeem(&service, provider, kept.get("secret"), &query, &device).await {
            Ok(sign_in) => sign_in::enter(&page, &sign_in, next),
            Err(problem) => {
                let form = Form::default().with("next", next).with("by_provider", "yes").failed(problem);
                sign_in::show(&service, &page, &maybe_provider, &form)
            }
        }
    };
    Ok(page.with_cookie(answer, &cookie, "", TimeDelta::zero()))
}

async fn begin(
    service: &Service,
    page: &PageContext,
    provider: &MaybeProvider,
    attempt: Attempt,
    next: &str,
) -> PageResult<Response> {
    let form = Form::default().with("next", next);
    let begun = match provider.as_ref().ok_or_else(Failure::not_found)?.start(attempt).await {
        Ok(begun) => begun,
        Err(error) => return Ok(sign_in::show(service, page, provider, &form.failed(error.into()))),
    };
    let kept = form
        .with("secret", begun.secret)
        .with("other", attempt.other_account)
        .with("refused", attempt.refused_scopes);
    let redirect = Redirect::to(begun.url.as_str()).into_response();
    Ok(page.with_cookie(
        redirect,
        &cookie_name(&begun.state),
        &session::encode(&kept.url("")),
        TIME_AT_THE_PROVIDER,
    ))
}

/// The bookmarklet's address ends in a title, which is the first thing to give up.
fn shortened_to_fit(next: &str) -> &str {
    let without_title = next.split_once("&title=").map_or(next, |(before, _)| before);
    let fits = |next: &&str| Form::default().with("next", next).url("").len() <= MAX_NEXT_BYTES;
    [next, without_title].into_iter().find(fits).unwrap_or_default()
}

fn cookie_name(state: &str) -> String {
    format!("{COOKIE_PREFIX}{:.8}", digest([state]))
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
    // It may add a person, or take roles away.
    let sign_in = async { Ok(service.core.directory.sign_in_with_provider(&assertion, device).await?) };
    service.core.acknowledged(sign_in).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_address_loses_its_title_before_its_destination() {
        let destination = format!("?destination=https%3A%2F%2Fexample.com%2F{}", "a".repeat(1000));
        let with_title = |length| format!("{destination}&title={}", "%C3%BC".repeat(length));
        assert_eq!(shortened_to_fit(&with_title(10)), with_title(10));
        assert_eq!(shortened_to_fit(&with_title(200)), destination);
        assert_eq!(shortened_to_fit(&destination.repeat(2)), "");
    }
}
