//! The parts of a request, each refused with a problem of its own.

use std::{
    net::{IpAddr, Ipv4Addr},
    sync::Arc,
    time::Duration,
};

use axum::{
    extract::{FromRequest, FromRequestParts, Path, Request},
    http::{header, request::Parts},
};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use linkstone_api_types::AnalyticsQuery;
use linkstone_command_service::IfMatch;
use linkstone_identity::Action;
use linkstone_service_core::{Caller, Problem, ProblemKind, Result};
use serde::de::{DeserializeOwned, Deserializer, IgnoredAny};
use uuid::Uuid;

use crate::{
    Meter, Service,
    reply::{Refused, Reply},
};

/// Room for the longest destination even if every character is escaped.
pub(super) const MAX_JSON_KIB: usize = 128;
pub(super) const BODY_TIMEOUT: Duration = Duration::from_secs(15);

/// The client's address as trusted proxies tell it. Whoever accepts the connection adds it to the request.
#[derive(Clone, Copy, Debug)]
pub struct ClientAddress(pub IpAddr);

/// The caller whose token is in `Authorization`.
pub(super) struct Bearer(pub Caller);

pub(super) struct Precondition(pub IfMatch);

pub(super) struct LinkId(pub Uuid);

/// The one variable part of the path. If it is not text, it is a name that nothing can have.
pub(super) struct Named(pub String);

/// The same for a path with two.
pub(super) struct NamedPair(pub String, pub String);

/// A [`Bearer`] who must be an admin. It refuses others before any complaint about their body.
pub(super) struct Admin(pub Caller);

pub(super) struct IdempotencyKey(pub Option<String>);

pub(super) struct Parameters<T>(pub T);

/// The range of a report, with its filters on clicks.
pub(super) struct Asked(pub AnalyticsQuery);

/// A JSON object, whatever the `Content-Type` says: `curl -d` sends the wrong one. No body is an empty object.
pub(super) struct Body<T, const MAX_KIB: usize = MAX_JSON_KIB>(pub T);

impl ClientAddress {
    pub fn of(request: &Parts) -> IpAddr {
        request.extensions.get::<Self>().map_or(Ipv4Addr::UNSPECIFIED.into(), |address| address.0)
    }
}

impl FromRequestParts<Arc<Service>> for Bearer {
    type Rejection = Refused;

    async fn from_request_parts(request: &mut Parts, service: &Arc<Service>) -> Reply<Self> {
        let credentials =
            request.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let secret = credentials
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, secret)| secret.trim());
        let caller = service.core.authenticate(secret, ClientAddress::of(request)).await?;
        // Every command checks this too. Here it comes before any complaint about a body that could never be accepted.
        if !request.method.is_safe() {
            caller.authorize(Action::WriteLinks)?;
        }
        Meter::charge_to(&request.extensions, &caller);
        request.extensions.insert(caller.clone());
        Ok(Self(caller))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for LinkId {
    type Rejection = Refused;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Reply<Self> {
        Path::from_request_parts(request, state)
            .await
            .map(|Path(id)| Self(id))
            .map_err(|_| Problem::no_such_link().into())
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Named {
    type Rejection = Refused;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Reply<Self> {
        Ok(Self(Path::from_request_parts(request, state).await.map(|Path(name)| name).unwrap_or_default()))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for NamedPair {
    type Rejection = Refused;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Reply<Self> {
        let (first, second) =
            Path::from_request_parts(request, state).await.map(|Path(names)| names).unwrap_or_default();
        Ok(Self(first, second))
    }
}

impl FromRequestParts<Arc<Service>> for Admin {
    type Rejection = Refused;

    async fn from_request_parts(request: &mut Parts, service: &Arc<Service>) -> Reply<Self> {
        let Bearer(caller) = Bearer::from_request_parts(request, service).await?;
        caller.authorize(Action::ManagePeople)?;
        Ok(Self(caller))
    }
}

impl<S: Sync> FromRequestParts<S> for IdempotencyKey {
    type Rejection = Refused;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Reply<Self> {
        let Some(value) = request.headers.get("idempotency-key") else { return Ok(Self(None)) };
        let key = str::from_utf8(value.as_bytes())
            .map_err(|_| Problem::invalid("Idempotency-Key", "is not UTF-8"))?;
        Ok(Self(Some(unquoted(key).to_owned())))
    }
}

impl<S: Sync> FromRequestParts<S> for Precondition {
    type Rejection = Refused;

    /// A tag that names no version matches none.
    async fn from_request_parts(request: &mut Parts, _: &S) -> Reply<Self> {
        let lines = request.headers.get_all(header::IF_MATCH).into_iter();
        let tags: Vec<&str> =
            lines.flat_map(|line| line.to_str().unwrap_or("").split(',')).map(str::trim).collect();
        if tags.is_empty() || tags.contains(&"*") {
            return Ok(Self(IfMatch::Any));
        }
        let versions =
            tags.iter().filter_map(|tag| unquoted(tag.trim_start_matches("W/")).parse().ok()).collect();
        Ok(Self(IfMatch::OneOf(versions)))
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Parameters<T> {
    type Rejection = Refused;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Reply<Self> {
        let query = request.uri.query().unwrap_or_default();
        let parameters =
            serde_path_to_error::deserialize(serde_html_form::Deserializer::from_bytes(query.as_bytes()));
        parameters.map(Self).map_err(|error| {
            let name = error.path().to_string();
            let times_given =
                url::form_urlencoded::parse(query.as_bytes()).filter(|(given, _)| *given == name).count();
            if times_given > 1 {
                return Problem::invalid(&name, "may be given only once").into();
            }
            Problem::invalid("the query string", format_args!("is not valid: {error}")).into()
        })
    }
}

impl<S: Sync> FromRequestParts<S> for Asked {
    type Rejection = Refused;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Reply<Self> {
        let Parameters(query) = Parameters::from_request_parts(request, state).await?;
        let Parameters(filter) = Parameters::from_request_parts(request, state).await?;
        Ok(Self(AnalyticsQuery { filter, ..query }))
    }
}

impl<T: DeserializeOwned, const MAX_KIB: usize> FromRequest<Arc<Service>> for Body<T, MAX_KIB> {
    type Rejection = Refused;

    async fn from_request(mut request: Request, service: &Arc<Service>) -> Reply<Self> {
        Meter::admit_body(request.extensions(), request.body(), MAX_KIB * 1024)?;
        let caller = request.extensions_mut().remove::<Caller>();
        let read =
            tokio::time::timeout(BODY_TIMEOUT, Limited::new(request.into_body(), MAX_KIB * 1024).collect())
                .await;
        // The client chooses when its body ends, which may be after its token was revoked.
        if let Some(caller) = caller {
            service.core.check_not_revoked(&caller).await?;
        }
        let body = match read {
            Ok(Ok(body)) => parse(&body.to_bytes()).map(Self),
            Ok(Err(cause)) if cause.is::<LengthLimitError>() => Err(Problem::new(
                ProblemKind::TooLarge,
                "body_too_large",
                format!("the body is larger than {MAX_KIB} KiB"),
            )),
            Ok(Err(cause)) => Err(unreadable(cause)),
            Err(_) => Err(Problem::timed_out("body_too_slow", "the body took longer than 15 s")),
        };
        Ok(body?)
    }
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    let body = str::from_utf8(body).map_err(unreadable)?.trim_start_matches('\u{feff}').trim();
    if body.is_empty() {
        return serde_json::from_str("{}").map_err(|_| unreadable("it is empty"));
    }
    serde_json::from_str::<IgnoredAny>(body).map_err(unreadable)?;
    if !body.starts_with('{') {
        return Err(Problem::unprocessable("invalid_body", "the body must be a JSON object"));
    }
    fields(&mut serde_json::Deserializer::from_str(body))
}

/// Reads a JSON object, or names the field that is wrong.
pub(super) fn fields<'de, T: DeserializeOwned>(object: impl Deserializer<'de>) -> Result<T> {
    serde_path_to_error::deserialize(object).map_err(|error| {
        let cause = error.inner().to_string();
        let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
        let named = cause.split('`').nth(1).unwrap_or("the body");
        match error.path().iter().next() {
            _ if cause.starts_with("unknown field") && error.path().iter().len() <= 1 => {
                Problem::unprocessable("unknown_field", cause)
            }
            Some(field) => Problem::invalid(&field.to_string(), format_args!("has the wrong form ({cause})")),
            None if cause.starts_with("missing field") => Problem::invalid(named, "is required"),
            None => Problem::invalid(named, format_args!("has the wrong form ({cause})")),
        }
    })
}

fn unreadable(cause: impl std::fmt::Display) -> Problem {
    Problem::new(ProblemKind::Malformed, "invalid_json", format!("the body is not readable JSON: {cause}"))
}

fn unquoted(text: &str) -> &str {
    text.strip_prefix('"').and_then(|text| text.strip_suffix('"')).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use linkstone_api_types::LinkDraft;

    #[test]
    fn a_bad_body_is_named_by_its_cause() {
        let nested = format!(r#"{{"destination": {}{}}}"#, "[".repeat(50_000), "]".repeat(50_000));
        for (body, code, mentions) in [
            ("", "invalid_json", "empty"),
            (r#"{"owner": 1, "#, "invalid_json", "EOF"),
            (r#"["https://example.com"]"#, "invalid_body", "object"),
            ("{}", "invalid_destination", "destination is required"),
            (r#"{"destination": "x", "owner": "eve"}"#, "unknown_field", "`owner`"),
            (r#"{"destination": "x", "rules": [{"if": {"moon": []}}]}"#, "invalid_rules", "`moon`"),
            (r#"{"destination": "x", "password": 1234}"#, "invalid_password", "form (expected a string)"),
            (r#"{"destination": "x", "tags": [1]}"#, "invalid_tags", "expected a string"),
            (r#"{"destination": "x", "destination": "y"}"#, "invalid_destination", "duplicate"),
            (&nested, "invalid_destination", "expected a string"),
        ] {
            let problem = parse::<LinkDraft>(body.as_bytes()).unwrap_err();
            assert!(problem.code == code && problem.detail.contains(mentions), "{problem:?}");
        }
    }
}
