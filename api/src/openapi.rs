//! The OpenAPI document. A handler's annotation says what is its own; what all routes of a kind share is added here,
//! so that a new route cannot forget it.

use std::sync::Arc;

use axum::{Json, extract::State};
use linkstone_api_types::ProblemBody;
use linkstone_service_core::{Problem, ProblemKind};
use serde_json::{Map, Value, json};
use url::Url;
use utoipa::OpenApi;

use crate::{Service, reply::problem_body, reply::status_of_problem};

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Linkstone",
        description = "Create short links, switch them off, and read their history and clicks.\n\n\
            Send a token as `Authorization: Bearer TOKEN`. Times are RFC 3339: any offset is read, and UTC is written. \
            Errors are RFC 9457 problems with a stable `code`. Expect new fields, event types and error codes. \
            An answer names the query parameters that its route has ignored in the header `Linkstone-Ignored-Parameters`.",
    ),
    tags(
        (name = "Links", description = "An alias is never freed. Where it leads is fixed for good, unless the link was created editable."),
        (name = "States", description = "Stop and resume a link's redirects. The answer says whether that is in force yet."),
        (name = "Reports", description = "What happened to links, and who followed them."),
        (name = "QR codes", description = "A link's short URL as a picture."),
        (name = "Moving", description = "Bring links in from another shortener, and take them out again."),
        (name = "Feeds", description = "Each event and click of an owner's links, to read in order or to have posted."),
        (name = "Abuse", description = "For admins: block a host or suspend an owner, and take their links down."),
        (name = "Domains", description = "The hosts that short URLs are on, and the teams that may use each."),
        (name = "Teams", description = "For admins: owners, their settings and their members."),
        (name = "People", description = "For admins: everyone who can sign in to the dashboard."),
        (name = "Tokens", description = "For admins: the secrets with which programs use this API."),
        (name = "Audit", description = "For admins: who has changed people, teams, tokens, feeds, domains and blocks, and the key that signs statements."),
        (name = "Service", description = "About the API itself."),
    ),
    components(schemas(ProblemBody)),
)]
pub(super) struct Outline;

pub(super) const NOT_ADMIN: &str = "`insufficient_scope`: the token is not an admin's.";

/// An error status: its usual code, the routes that give it without saying so themselves, and a typical `detail`.
struct ErrorStatus {
    kind: ProblemKind,
    code: &'static str,
    applies: fn(&RouteTraits) -> bool,
    meaning: &'static str,
    detail: &'static str,
}

/// What decides which failures a route can have.
struct RouteTraits {
    has_token: bool,
    is_command: bool,
    names_link: bool,
    has_json_body: bool,
    has_parameters: bool,
}

const ERROR_STATUSES: [ErrorStatus; 13] = [
    ErrorStatus {
        kind: ProblemKind::Malformed,
        code: "invalid_json",
        applies: |route| route.has_json_body,
        meaning: "the body is not readable JSON.",
        detail: "the body is not readable JSON: it is empty",
    },
    ErrorStatus {
        kind: ProblemKind::Unauthenticated,
        code: "unauthorized",
        applies: |route| route.has_token,
        meaning: "the token is missing, unknown, expired or revoked.",
        detail: "the token is unknown or has been revoked",
    },
    ErrorStatus {
        kind: ProblemKind::Forbidden,
        code: "insufficient_scope",
        applies: |route| route.is_command,
        meaning: "the token may only read. `owner_suspended`: an admin has suspended its owner.",
        detail: "this needs a token with the scope 'write', and yours has 'read'",
    },
    ErrorStatus {
        kind: ProblemKind::NotFound,
        code: "not_found",
        applies: |route| route.names_link,
        meaning: "there is no such link, or it is someone else's.",
        detail: "there is no link with this id",
    },
    ErrorStatus {
        kind: ProblemKind::TooSlow,
        code: "body_too_slow",
        applies: |route| route.has_json_body,
        meaning: "the body did not arrive in time.",
        detail: "the body took longer than 15 s",
    },
    ErrorStatus {
        kind: ProblemKind::Conflict,
        code: "too_many_events",
        applies: |route| route.is_command && route.names_link,
        meaning: "the link has been changed too often.",
        detail: "the link has been changed too often",
    },
    ErrorStatus {
        kind: ProblemKind::Gone,
        code: "cursor_expired",
        applies: |_| false,
        meaning: "items after the cursor are no longer kept.",
        detail: "items after this cursor are no longer kept",
    },
    ErrorStatus {
        kind: ProblemKind::OutOfDate,
        code: "precondition_failed",
        applies: |route| route.is_command && route.names_link,
        meaning: "`If-Match` names another version than the link's.",
        detail: "If-Match is out of date: the link is now at version 3",
    },
    ErrorStatus {
        kind: ProblemKind::TooLarge,
        code: "body_too_large",
        applies: |route| route.has_json_body,
        meaning: "the body is too large.",
        detail: "the body is larger than 128 KiB",
    },
    ErrorStatus {
        kind: ProblemKind::WrongFormat,
        code: "unsupported_media_type",
        applies: |_| false,
        meaning: "the body is of a kind that the route does not take.",
        detail: "send the file itself as the body",
    },
    ErrorStatus {
        kind: ProblemKind::Invalid,
        code: "invalid_parameter",
        applies: |route| route.has_parameters,
        meaning: "a parameter is wrong, and `detail` names it.",
        detail: "limit must be a number from 1 to 1000",
    },
    ErrorStatus {
        kind: ProblemKind::OverLimit,
        code: "rate_limited",
        applies: |route| route.has_token,
        meaning: "too many requests. Wait for `Retry-After` seconds.",
        detail: "too many requests",
    },
    ErrorStatus {
        kind: ProblemKind::Unavailable,
        code: "unavailable",
        applies: |route| route.has_token,
        meaning: "a store is away. A write may have been made, so repeat the same request.",
        detail: "a store is not available",
    },
];

/// The OpenAPI 3.1 document of a service at this base URL.
///
/// Each error answer refers to `components.responses` for its body and headers, and has a `description` of its own.
pub fn document(base_url: &Url) -> Value {
    let mut document = json!(super::routes().into_openapi());
    document["servers"] = json!([{"url": base_url.as_str().trim_end_matches('/')}]);
    document["security"] = json!([{"token": []}]);
    document["components"]["securitySchemes"]["token"] = json!({
        "type": "http",
        "scheme": "bearer",
        "description": "From the dashboard, `POST /v1/tokens` or `linkstone token create`. The scope `read` may query, `write` may also command, and \
            `admin` may act on every owner's links.",
    });
    document["components"]["responses"] =
        ERROR_STATUSES.iter().map(|failure| (failure.name(), failure.response())).collect();
    for (_, schema) in members(&mut document["components"]["schemas"]) {
        merge_flattened(schema);
    }
    for (path, methods) in members(&mut document["paths"]) {
        for (method, operation) in members(methods) {
            complete(path, method, operation);
        }
    }
    document
}

/// Describe this API
#[utoipa::path(
    get, path = "/v1/openapi.json", operation_id = "getOpenApi", tag = "Service", security(),
    responses((status = 200, description = "This document.", body = Object)),
)]
pub(super) async fn serve(State(service): State<Arc<Service>>) -> Json<Value> {
    Json(document(service.core.base_url()))
}

/// utoipa describes a struct with flattened fields as `allOf` its parts. For clients it is one plain object.
fn merge_flattened(schema: &mut Value) {
    let Some(Value::Array(mut parts)) = schema.as_object_mut().and_then(|schema| schema.remove("allOf"))
    else {
        return;
    };
    parts.iter_mut().for_each(merge_flattened);
    let all = |key| parts.iter().map(move |part| &part[key]);
    schema["type"] = json!("object");
    schema["required"] = all("required").filter_map(Value::as_array).flatten().cloned().collect();
    schema["properties"] =
        Value::Object(all("properties").filter_map(Value::as_object).flat_map(Map::clone).collect());
}

fn complete(path: &str, method: &str, operation: &mut Value) {
    let own_parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
    let route = RouteTraits {
        has_token: operation.get("security").is_none(),
        is_command: method != "get",
        names_link: path.starts_with("/v1/links/{id}"),
        has_json_body: operation.pointer("/requestBody/content/application~1json").is_some(),
        has_parameters: own_parameters.iter().any(|parameter| parameter["in"] == "query"),
    };
    let id = route.names_link.then(|| {
        json!({"name": "id", "in": "path", "required": true, "description": "The link's `id`.",
            "schema": {"type": "string", "format": "uuid"}})
    });
    let if_match = (route.names_link && route.is_command).then(|| {
        json!({"name": "If-Match", "in": "header", "required": false, "schema": {"type": "string"}, "example": "W/\"1\"",
            "description": "The link's `ETag`, to act only on that version. A repeat succeeds whatever it names."})
    });
    operation["parameters"] = id.into_iter().chain(own_parameters).chain(if_match).collect();

    // An optional body may be absent, but not `null`, which is how utoipa reads `Option`.
    if let Some(schema) = operation.pointer_mut("/requestBody/content/application~1json/schema")
        && let Some(object) = schema.pointer("/oneOf/0")
    {
        *schema = object.clone();
    }

    // Generators take plain bytes for text unless the schema says otherwise.
    for body in ["/requestBody", "/responses/200"] {
        if let Some(bytes) = operation.pointer_mut(&format!("{body}/content/application~1octet-stream")) {
            bytes["schema"] = json!({"type": "string", "format": "binary"});
        }
    }

    let responses = &mut operation["responses"];
    for (_, response) in members(responses) {
        if response.pointer("/content/application~1json/schema/$ref")
            == Some(&json!("#/components/schemas/Link"))
        {
            response["headers"]["ETag"] = header("string", "The link's version, as `W/\"1\"`.");
        }
    }
    for failure in &ERROR_STATUSES {
        let own =
            responses[status_of_problem(failure.kind).as_str()]["description"].as_str().map(str::to_owned);
        let shared = (failure.applies)(&route).then(|| failure.description());
        let causes: Vec<String> = own.into_iter().chain(shared).collect();
        if !causes.is_empty() {
            let reference = format!("#/components/responses/{}", failure.name());
            responses[status_of_problem(failure.kind).as_str()] =
                json!({"$ref": reference, "description": causes.join(" ")});
        }
    }
}

impl ErrorStatus {
    fn name(&self) -> String {
        status_of_problem(self.kind).canonical_reason().unwrap_or(self.code).replace(' ', "")
    }

    fn description(&self) -> String {
        format!("`{}`: {}", self.code, self.meaning)
    }

    fn response(&self) -> Value {
        let example = problem_body(Problem::new(self.kind, self.code, self.detail));
        let body = json!({"schema": {"$ref": "#/components/schemas/Problem"}, "example": example});
        let mut response =
            json!({"description": self.description(), "content": {"application/problem+json": body}});
        match status_of_problem(self.kind).as_u16() {
            401 => response["headers"]["WWW-Authenticate"] = header("string", "`Bearer`."),
            429 | 503 => response["headers"]["Retry-After"] = header("integer", "Seconds to wait."),
            _ => {}
        }
        response
    }
}

fn header(kind: &str, description: &str) -> Value {
    json!({"description": description, "required": true, "schema": {"type": kind}})
}

fn members(object: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    object.as_object_mut().into_iter().flat_map(Map::iter_mut)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// People generate clients from it. Review a change, then accept it with `INSTA_UPDATE=always`.
    #[test]
    fn the_document_is_pinned() {
        let mut document = document(&"https://example.com/s/".parse().unwrap());
        document["info"]["version"] = json!("(the crate's)");
        insta::assert_snapshot!("openapi", format!("{document:#}"));
    }

    /// openapi-typescript makes a field with a default a required one, also in a request.
    #[test]
    fn a_body_names_its_defaults_in_words_only() {
        let document = document(&"https://example.com".parse().unwrap());
        assert!(!document["components"]["schemas"].to_string().contains("\"default\":"));
    }

    #[test]
    fn every_operation_is_named_grouped_and_explained() {
        let mut document = document(&"https://example.com".parse().unwrap());
        let tags: Vec<Value> =
            document["tags"].as_array().unwrap().iter().map(|tag| tag["name"].clone()).collect();
        for (path, methods) in members(&mut document["paths"]) {
            for (method, operation) in members(methods) {
                let is_text = |value: &Value| value.as_str().is_some_and(|text| !text.is_empty());
                assert!(
                    is_text(&operation["summary"]) && tags.contains(&operation["tags"][0]),
                    "{method} {path}"
                );
                let responses = operation["responses"].as_object().unwrap();
                for (status, response) in responses {
                    assert_eq!(
                        is_text(&response["$ref"]),
                        status.as_str() >= "400",
                        "{method} {path}: {status}"
                    );
                }
                for part in responses.values().chain(operation["parameters"].as_array().unwrap()) {
                    assert!(is_text(&part["description"]), "{method} {path}: {part}");
                }
            }
        }
    }
}
