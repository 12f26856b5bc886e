//! The parts of a request that handlers take, each checked on the way.

use std::{str::FromStr, sync::Arc};

use axum::{
    extract::{FromRequest, FromRequestParts, Path, Request},
    http::{header, request::Parts},
};
use linkstone_api::{ClientAddress, Service};
use linkstone_identity::Device;

use crate::{
    failure::{Failure, PageResult},
    form::Form,
    page::PageContext,
    session::{self, BROWSER_COOKIE},
    words,
};

/// The body of a form, from whomever.
#[derive(Clone)]
pub(crate) struct Sent(pub Form);

/// The body of a form that a page of this session has sent.
pub(crate) struct Posted(pub Form);

/// The one variable part of the path. A malformed one is a page that does not exist.
pub(crate) struct Id<T>(pub T);

/// Where a request comes from that may sign someone in. It counts against the rate limit of its address.
pub(crate) struct Visitor(pub Device);

impl FromRequestParts<Arc<Service>> for Visitor {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, service: &Arc<Service>) -> PageResult<Self> {
        let address = ClientAddress::of(request);
        let secret = session::cookie(&request.headers, BROWSER_COOKIE).map(str::to_owned);
        service.core.admit_stranger(address, secret.as_deref()).await?;
        let user_agent = request.headers.get(header::USER_AGENT).and_then(|value| value.to_str().ok());
        Ok(Self(Device { address, browser: words::browser(user_agent.unwrap_or_default()), secret }))
    }
}

impl FromRequest<Arc<Service>> for Posted {
    type Rejection = Failure;

    async fn from_request(mut request: Request, service: &Arc<Service>) -> PageResult<Self> {
        let page: PageContext = request.extensions_mut().remove().ok_or_else(Failure::not_found)?;
        let Sent(form) = request.extensions_mut().remove().ok_or_else(Failure::not_found)?;
        page.check_csrf(form.get("csrf"))?;
        // The client chooses when its body ends, which may be after its token was revoked.
        service.core.check_not_revoked(page.caller()?).await?;
        Ok(Self(form))
    }
}

impl<S: Send + Sync, T: FromStr> FromRequestParts<S> for Id<T> {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, state: &S) -> PageResult<Self> {
        let text = Path::<String>::from_request_parts(request, state).await.ok();
        text.and_then(|text| text.parse().ok()).map(Self).ok_or_else(Failure::not_found)
    }
}
