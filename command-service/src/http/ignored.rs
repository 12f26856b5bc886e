//! Names the query parameters that a route ignores. Refusing them would break released clients, and silence would let a
//! misspelt filter select every link.

use std::sync::LazyLock;

use axum::http::{HeaderName, HeaderValue, Method, Uri};
use serde_json::{Value, json};
use url::form_urlencoded;

const HEADER: HeaderName = HeaderName::from_static("linkstone-ignored-parameters");
/// Proxies refuse an answer with large headers.
const MAX_NAMES: usize = 10;
const MAX_NAME_BYTES: usize = 64;

/// The paths of the OpenAPI document, which is the one list of each route's parameters.
static PATHS: LazyLock<Value> = LazyLock::new(|| json!(super::routes().into_openapi().paths));

/// The header for the answer to this request, if it needs one. The path is without that of the base URL.
pub fn ignored_parameters(method: &Method, uri: &Uri) -> Option<(HeaderName, HeaderValue)> {
    let query = uri.query()?;
    let routes = PATHS.as_object()?.iter().filter(|(template, _)| is_route_of(template, uri.path()));
    let (_, route) = routes.min_by_key(|(template, _)| template.matches('{').count())?;
    let method = if method == Method::HEAD { &Method::GET } else { method };
    let declared = &route.get(method.as_str().to_ascii_lowercase())?["parameters"];
    let is_taken = |name: &str| {
        declared.as_array().into_iter().flatten().any(|known| known["in"] == "query" && known["name"] == name)
    };

    let mut names = Vec::new();
    for (name, _) in
        form_urlencoded::parse(query.as_bytes()).filter(|(name, _)| !name.is_empty() && !is_taken(name))
    {
        let name = String::from_iter(form_urlencoded::byte_serialize(
            &name.as_bytes()[..name.len().min(MAX_NAME_BYTES)],
        ));
        if names.len() < MAX_NAMES && !names.contains(&name) {
            names.push(name);
        }
    }
    HeaderValue::try_from(names.join(", "))
        .ok()
        .filter(|value| !value.is_empty())
        .map(|value| (HEADER, value))
}

fn is_route_of(template: &str, path: &str) -> bool {
    template.split('/').count() == path.split('/').count()
        && template
            .split('/')
            .zip(path.split('/'))
            .all(|(wanted, given)| wanted == given || wanted.starts_with('{'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ignored(method: Method, target: &str) -> String {
        let header = ignored_parameters(&method, &target.parse().unwrap());
        header.map(|(_, value)| value.to_str().unwrap().to_owned()).unwrap_or_default()
    }

    #[test]
    fn only_what_the_route_does_not_take_is_named() {
        assert_eq!(ignored(Method::GET, "/v1/links?tag=a&tags=b&limit=1&tags=c&Q"), "tags, Q");
        assert_eq!(ignored(Method::HEAD, "/v1/exports?t%61g=a&limit=1&format=csv"), "limit");
        assert_eq!(ignored(Method::POST, "/v1/links?tag=a&Idempotency-Key=1"), "tag, Idempotency-Key");
        assert_eq!(ignored(Method::POST, "/v1/links/batch?dry_run"), "dry_run");
        assert_eq!(ignored(Method::GET, "/v1/links/7/analytics?tz=UTC&tag=a"), "tag");
        for target in ["/v1/links", "/v1/links?", "/v1/links?q=&&=", "/v1/nowhere?a"] {
            assert_eq!(ignored(Method::GET, target), "", "{target}");
        }
    }

    #[test]
    fn names_stay_text_and_are_bounded() {
        assert_eq!(ignored(Method::GET, "/v1/tags?a%0D%0Ab,%C3%A9=1"), "a%0D%0Ab%2C%C3%A9");
        let many = String::from_iter((0..99).map(|n| format!("{n}{}&", "%FF".repeat(99))));
        assert!((1000..2000).contains(&ignored(Method::GET, &format!("/v1/tags?{many}")).len()));
    }
}
