//! Names the query parameters that a route ignores. Refusing them would break programs that send them today, and silence
//! would let a misspelt filter select every link.

use std::sync::LazyLock;

use axum::{
    extract::{MatchedPath, Request},
    http::{HeaderName, HeaderValue, Method},
    middleware::Next,
    response::Response,
};
use serde_json::{Value, json};
use url::form_urlencoded;

const HEADER: HeaderName = HeaderName::from_static("linkstone-ignored-parameters");
/// Proxies refuse an answer with large headers.
const MAX_NAMES: usize = 10;
const MAX_NAME_BYTES: usize = 64;

/// The paths of the OpenAPI document, which is the one list of each route's parameters.
static PATHS: LazyLock<Value> = LazyLock::new(|| json!(super::routes().into_openapi().paths));

pub(super) async fn name_ignored_parameters(request: Request, next: Next) -> Response {
    let names = match (request.uri().query(), request.extensions().get::<MatchedPath>()) {
        (Some(query), Some(route)) => ignored(request.method(), route.as_str(), query),
        _ => Vec::new(),
    };
    let mut response = next.run(request).await;
    if !names.is_empty()
        && let Ok(value) = HeaderValue::try_from(names.join(", "))
    {
        response.headers_mut().insert(HEADER, value);
    }
    response
}

/// The names come percent-encoded, so that they are safe in a header.
fn ignored(method: &Method, route: &str, query: &str) -> Vec<String> {
    let method = if method == Method::HEAD { &Method::GET } else { method };
    let Some(operation) = PATHS[route].get(method.as_str().to_ascii_lowercase()) else { return Vec::new() };
    let declared = operation["parameters"].as_array().map_or(&[][..], Vec::as_slice);

    let mut names = Vec::new();
    for (name, _) in form_urlencoded::parse(query.as_bytes()) {
        if name.is_empty() || declared.iter().any(|known| known["in"] == "query" && known["name"] == *name) {
            continue;
        }
        let start = &name.as_bytes()[..name.len().min(MAX_NAME_BYTES)];
        let name = String::from_iter(form_urlencoded::byte_serialize(start));
        if names.len() < MAX_NAMES && !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(method: Method, route: &str, query: &str) -> String {
        ignored(&method, route, query).join(", ")
    }

    #[test]
    fn only_what_the_route_does_not_take_is_named() {
        assert_eq!(names(Method::GET, "/v1/links", "tag=a&tags=b&limit=1&tags=c&Q"), "tags, Q");
        assert_eq!(names(Method::HEAD, "/v1/exports", "t%61g=a&limit=1&format=csv"), "limit");
        assert_eq!(names(Method::POST, "/v1/links", "tag=a&Idempotency-Key=1"), "tag, Idempotency-Key");
        assert_eq!(names(Method::POST, "/v1/links/batch", "dry_run"), "dry_run");
        assert_eq!(names(Method::GET, "/v1/links/{id}/analytics", "tz=UTC&tag=a"), "tag");
        assert_eq!(names(Method::GET, "/v1/links", "q=&&="), "");
        assert_eq!(names(Method::GET, "/v1/nowhere", "a"), "");
    }

    #[test]
    fn names_stay_text_and_are_bounded() {
        assert_eq!(names(Method::GET, "/v1/tags", "a%0D%0Ab,%C3%A9=1"), "a%0D%0Ab%2C%C3%A9");
        let many = String::from_iter((0..99).map(|n| format!("{n}{}&", "%FF".repeat(99))));
        assert!((1000..2000).contains(&names(Method::GET, "/v1/tags", &many).len()));
    }
}
