//! What the page at `/alias+` says, as signed JSON.

use http::{HeaderValue, header, request::Parts};
use linkstone_api_types::{AboutLink, LinkClaims};
use linkstone_domain::{Link, Time};
use linkstone_event_store::{EventStore, History};
use url::Url;

use crate::{Response, lookup::CannotKnow};

/// Browsers name HTML, and programs that take anything have always been given it.
pub(crate) fn is_asked_for(request: &Parts) -> bool {
    let accept = request.headers.get(header::ACCEPT).and_then(|value| value.to_str().ok());
    let accept = accept.unwrap_or_default().to_ascii_lowercase();
    accept.contains("application/json") && !accept.contains("text/html")
}

/// `now` must be from before the history was read, so that the statement was true at its time.
pub(crate) async fn signed(
    link: &Link,
    history: &History,
    now: Time,
    store: &EventStore,
) -> Result<Response, CannotKnow> {
    // The command nodes publish short URLs. A redirect node may have been started without their base URL.
    let base_url = store.settings.base_url().await.ok().flatten().and_then(|url| Url::parse(&url).ok());
    let base_url = &base_url.ok_or(CannotKnow)?;
    let is_open = !link.properties.protects_destinations();
    let moves = history.moves();
    let claims = LinkClaims {
        id: link.id,
        short_url: link.short_url(base_url),
        destination: is_open.then(|| link.destination.to_string()),
        rules: if is_open { link.properties.rules.to_specs() } else { Vec::new() },
        fixed: !link.properties.editable,
        version: link.version,
        changes: moves.len(),
        changed_at: moves.last().copied().unwrap_or(link.created_at),
        iat: now.timestamp(),
    };
    let statement = store.signing_keys.sign(&claims).await.map_err(|_| CannotKnow)?;
    let about = AboutLink { claims, statement, keys_url: format!("{}/-/keys", link.site(base_url)) };

    let mut response = Response::new(serde_json::to_vec(&about).map_err(|_| CannotKnow)?.into());
    for (name, value) in [
        (header::CONTENT_TYPE, "application/json"),
        (header::CACHE_CONTROL, "private, no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    Ok(response)
}
