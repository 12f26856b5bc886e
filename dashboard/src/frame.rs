//! What runs around every handler.

use axum::{
    body::Body,
    extract::{Request, State},
    http::{HeaderValue, Method, header, request::Parts},
    middleware::Next,
    response::{IntoResponse, Response},
};
use linkstone_service_core::ProblemKind;

use crate::{
    App,
    extract::Sent,
    failure::{Failure, PageResult},
    failure_page,
    form::Form,
    news,
    page::PageContext,
    receipt::Receipt,
    session,
};

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                              form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// Gives the handler a [`PageContext`] and the form that was sent, and turns its [`Failure`] into a page.
pub(crate) async fn frame(State(service): App, request: Request, next: Next) -> Response {
    let (mut request, body) = request.into_parts();
    let mut page = PageContext::of(&service, &request);
    let news = news::read(&request.headers, &page.path).filter(|_| page.reloadable);
    let session = session::resume(&service, &request).await;
    page.is_viewer_unknown = session.is_err();
    page.session = session.clone().unwrap_or_default();
    // A form is read even if it is refused already, so that it can be given back.
    let (sent, body) = match read_form(&request, body).await {
        Ok(read) => read,
        Err(Failure(problem)) => return failure_page::show(&page, &problem, None),
    };
    let receipt = sent.as_ref().and_then(|form| Receipt::of(&page.here, form));
    let mut response = match session {
        Err(problem) => Failure(problem).into_response(),
        Ok(_) if receipt.as_ref().is_some_and(|receipt| receipt.was_given(&request.headers)) => {
            return page
                .tell(&page.back, "That form had been sent already, so it was not carried out again.");
        }
        Ok(_) => {
            request.extensions.insert(page.clone().telling(news.clone()));
            request.extensions.insert(Sent(sent.clone().unwrap_or_default()));
            next.run(Request::from_parts(request, body)).await
        }
    };
    match (response.extensions_mut().remove(), receipt) {
        (Some(Failure(problem)), _) if problem.kind == ProblemKind::Unauthenticated => {
            page.redirect(&Form::default().with("next", &page.back).url("sign-in"))
        }
        (Some(Failure(problem)), _) => failure_page::show(&page, &problem, sent.as_ref()),
        (None, Some(receipt)) => receipt.give(&page, response),
        (None, None) if news.is_some() => page.without_news(response),
        (None, None) => response,
    }
}

pub(crate) async fn harden(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(CONTENT_POLICY));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    // With `no-referrer`, browsers would also blank the `Origin` of the dashboard's own forms.
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("same-origin"));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("private, no-store"));
    response
}

/// An upload stays in the body, for its handler to stream.
async fn read_form(request: &Parts, body: Body) -> PageResult<(Option<Form>, Body)> {
    let is_upload = request
        .headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/"));
    if request.method != Method::POST || is_upload {
        return Ok((None, body));
    }
    Ok((Some(Form::from_body(body).await?), Body::empty()))
}
