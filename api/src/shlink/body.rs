//! Shlink is a PHP program, so it takes a form wherever it takes JSON.

use std::sync::Arc;

use axum::{
    body::to_bytes,
    extract::{FromRequest, Request},
    http::header,
};
use linkstone_service_core::{Problem, ProblemKind};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{
    Refused, Service,
    extract::{BODY_TIMEOUT, Body, MAX_JSON_KIB},
    reply::Reply,
};

pub(super) struct JsonOrForm<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Arc<Service>> for JsonOrForm<T> {
    type Rejection = Refused;

    async fn from_request(request: Request, service: &Arc<Service>) -> Reply<Self> {
        let kind = request.headers().get(header::CONTENT_TYPE);
        let is_form =
            kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/x-www-form-urlencoded"));
        let request = if is_form { as_json(request).await? } else { request };
        Ok(Self(Body::<T>::from_request(request, service).await?.0))
    }
}

async fn as_json(request: Request) -> Reply<Request> {
    let (mut parts, body) = request.into_parts();
    let Ok(Ok(bytes)) = tokio::time::timeout(BODY_TIMEOUT, to_bytes(body, MAX_JSON_KIB * 1024)).await else {
        let detail = "the form is unreadable, too large, or took too long";
        return Err(Problem::new(ProblemKind::Malformed, "invalid_body", detail).into());
    };
    // Unless told otherwise, curl calls every body a form.
    if bytes.trim_ascii_start().starts_with(b"{") {
        return Ok(Request::from_parts(parts, bytes.into()));
    }
    let mut fields = Map::new();
    let mut tags = Vec::new();
    for (name, text) in form_urlencoded::parse(&bytes) {
        let value = match (name.split('[').next().unwrap_or_default(), &*text) {
            ("tags", tag) => {
                tags.extend((!tag.is_empty()).then(|| Value::from(tag)));
                fields.insert("tags".into(), Value::Null);
                continue;
            }
            (_, "") => Value::Null,
            ("forwardQuery" | "findIfExists", flag) => Value::from(!matches!(flag, "0" | "false")),
            ("maxVisits", number) => number.parse::<u64>().map_or_else(|_| number.into(), Value::from),
            (_, text) => text.into(),
        };
        fields.insert(name.into_owned(), value);
    }
    if let Some(place) = fields.get_mut("tags") {
        *place = tags.into();
    }
    parts.headers.remove(header::CONTENT_LENGTH);
    Ok(Request::from_parts(parts, Value::Object(fields).to_string().into()))
}
