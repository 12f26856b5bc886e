//! YOURLS's API, translated onto the same commands and queries as `/v1`. docs/migrating.md lists what differs.

use std::{collections::HashMap, net::IpAddr, sync::Arc};

use axum::{
    Form, Json, Router,
    extract::{DefaultBodyLimit, FromRequest, Multipart, Query, Request, State},
    http::{Method, StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use linkstone_api_types::{LinkDetails, LinkDraft};
use linkstone_command_service::CreatedLink;
use linkstone_service_core::{Caller, Problem, ProblemKind, Result};
use serde_json::{Value, json};

use super::{
    extract::{BODY_TIMEOUT, ClientAddress, MAX_JSON_KIB},
    reply::{retry_after, status_of_problem},
};
use crate::{Meter, Service, foreign};

pub(super) const PREFIX: &str = "/-/yourls/";
/// The release whose answers these follow.
const YOURLS_VERSION: &str = "1.10.0";
const TIME_FORMAT: &str = "%Y-%m-%d %H:%M:%S";

/// From the query and the body together, as PHP has them.
type Fields = HashMap<String, String>;

/// The whole answer, and what stands for it in plain text.
struct Answer {
    status: StatusCode,
    fields: Value,
    simple: String,
}

pub(super) fn routes() -> Router<Arc<Service>> {
    let handler = get(answer).post(answer).layer(DefaultBodyLimit::max(MAX_JSON_KIB * 1024));
    Router::new().route(&format!("{PREFIX}yourls-api.php"), handler)
}

async fn answer(State(service): State<Arc<Service>>, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let address = ClientAddress::of(&parts);
    let mut fields = Query::<Fields>::try_from_uri(&parts.uri).map(|query| query.0).unwrap_or_default();
    let admitted = Meter::admit_body(&parts.extensions, &body, MAX_JSON_KIB * 1024);
    let outcome = if let Err(problem) = admitted {
        Err(problem)
    } else {
        match tokio::time::timeout(BODY_TIMEOUT, posted(Request::from_parts(parts, body))).await {
            Ok(Some(posted)) => {
                fields.extend(posted);
                act(&service, &fields, address).await
            }
            _ => Err(refusal("the form is unreadable, too large, or took too long")),
        }
    };
    let wait = outcome.as_ref().err().and_then(|problem| problem.retry_after);
    let Answer { status, fields: mut body, simple } = outcome.unwrap_or_else(failure);
    body["statusCode"] = json!(status.as_str());
    let answer = match fields.get("format").map_or("xml", String::as_str) {
        "json" => Json(body).into_response(),
        "xml" => {
            let document = format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}\n", xml("root", &body));
            ([(header::CONTENT_TYPE, "application/xml")], document).into_response()
        }
        _ => simple.into_response(),
    };
    (status, retry_after(wait), [(header::X_CONTENT_TYPE_OPTIONS, "nosniff")], answer).into_response()
}

/// PHP's curl sends `multipart/form-data`, and most other clients send a plain form.
async fn posted(request: Request) -> Option<Fields> {
    let kind = request.headers().get(header::CONTENT_TYPE).filter(|_| request.method() == Method::POST);
    match kind.map(|kind| kind.as_bytes().starts_with(b"multipart/")) {
        None => Some(Fields::new()),
        Some(false) => Some(Form::from_request(request, &()).await.ok()?.0),
        Some(true) => {
            let (mut parts, mut fields) = (Multipart::from_request(request, &()).await.ok()?, Fields::new());
            while let Some(part) = parts.next_field().await.ok()? {
                fields.insert(part.name()?.to_owned(), part.text().await.ok()?);
            }
            Some(fields)
        }
    }
}

async fn act(service: &Service, fields: &Fields, address: IpAddr) -> Result<Answer> {
    let field = |name: &str| fields.get(name).map(|text| text.trim()).filter(|text| !text.is_empty());
    let caller = match service.core.authenticate(field("signature"), address).await {
        // To check a hash of the time and the token, a server must hold the token itself.
        Err(problem) if problem.kind == ProblemKind::Unauthenticated && field("timestamp").is_some() => {
            return Err(Problem { code: "timed_signature", ..problem });
        }
        caller => caller?,
    };
    if field("format") == Some("jsonp") {
        return Err(refusal(
            "JSONP is not offered; use format=json, and have the operator set --cors-origins",
        ));
    }
    match field("action") {
        Some("shorturl") => {
            let [destination, alias, title] =
                ["url", "keyword", "title"].map(|name| field(name).map(str::to_owned));
            let draft = LinkDraft {
                destination: destination.unwrap_or_default(),
                alias,
                title: title.as_deref().map(foreign::fitted_title),
                reuse: Some(service.core.settings.yourls_unique_urls),
                ..LinkDraft::default()
            };
            Ok(shortened(
                service.core.acknowledged(service.commands.create_link(&caller, draft, None)).await?,
            ))
        }
        Some("expand") => {
            let link = load(service, &caller, field("shorturl")).await?;
            let fields = json!({
                "message": "success", "keyword": link.alias, "shorturl": link.short_url, "longurl": link.destination,
                "title": link.title.as_deref().unwrap_or_default(),
            });
            Ok(Answer { status: StatusCode::OK, fields, simple: link.destination })
        }
        Some("url-stats") => {
            let link = load(service, &caller, field("shorturl")).await?;
            let stats = json!({
                "shorturl": link.short_url, "url": link.destination, "title": link.title.as_deref().unwrap_or_default(),
                "timestamp": link.created_at.format(TIME_FORMAT).to_string(), "ip": "", "clicks": link.clicks,
            });
            Ok(Answer {
                status: StatusCode::OK,
                fields: json!({"message": "success", "link": stats}),
                simple: link.clicks.to_string(),
            })
        }
        Some("db-stats") => {
            let totals = foreign::totals(service, &caller).await?;
            let stats = json!({"total_links": totals.links, "total_clicks": totals.clicks});
            let simple = format!("{} links, {} clicks", totals.links, totals.clicks);
            Ok(Answer {
                status: StatusCode::OK,
                fields: json!({"message": "success", "db-stats": stats}),
                simple,
            })
        }
        Some("version") => Ok(Answer {
            status: StatusCode::OK,
            fields: json!({"version": YOURLS_VERSION}),
            simple: YOURLS_VERSION.into(),
        }),
        _ => Err(refusal("action must be shorturl, expand, url-stats, db-stats or version")),
    }
}

/// To YOURLS a URL that it has already is an error. Its clients know that, and take the short URL from the answer.
fn shortened(CreatedLink { link, existed }: CreatedLink) -> Answer {
    let title = link.title.as_deref().unwrap_or_default();
    let date = link.created_at.format(TIME_FORMAT).to_string();
    let mut status = StatusCode::OK;
    let mut fields = json!({
        "status": "success", "code": "", "message": format!("{} added to database", link.destination),
        "errorCode": "", "title": title, "shorturl": link.short_url,
        "url": {"keyword": link.alias, "url": link.destination, "title": title, "date": date, "ip": ""},
    });
    if existed {
        let short_url = link.short_url.split_once("://").map_or("", |(_, rest)| rest);
        status = StatusCode::BAD_REQUEST;
        fields["status"] = json!("fail");
        fields["code"] = json!("error:url");
        fields["errorCode"] = json!(status.as_str());
        fields["message"] =
            json!(format!("{} already exists in database (short URL: {short_url})", link.destination));
        fields["url"]["clicks"] = json!(link.clicks);
    }
    Answer { status, fields, simple: link.short_url }
}

async fn load(service: &Service, caller: &Caller, short_url: Option<&str>) -> Result<LinkDetails> {
    let link = service.core.find_link(caller, short_url.unwrap_or_default()).await?;
    link.filter(|link| !foreign::is_deleted(link)).ok_or_else(Problem::no_such_link)
}

fn refusal(detail: &str) -> Problem {
    Problem::new(ProblemKind::Malformed, "invalid_parameter", detail)
}

fn failure(problem: Problem) -> Answer {
    let (status, code, message) = match (status_of_problem(problem.kind).as_u16(), problem.code) {
        (_, "timed_signature") => {
            let advice = "a time-limited signature cannot be checked, since only a hash of each token is stored; \
                          send the token itself as signature, without a timestamp";
            (StatusCode::FORBIDDEN, "error:auth", advice.to_owned())
        }
        (401, _) => {
            let advice =
                "send a token as signature, without a timestamp; user names and passwords are not taken";
            (StatusCode::FORBIDDEN, "error:auth", advice.to_owned())
        }
        (404, _) => (StatusCode::NOT_FOUND, "error:notfound", "Error: short URL not found".to_owned()),
        (_, "alias_taken" | "invalid_alias") => (StatusCode::BAD_REQUEST, "error:keyword", problem.detail),
        (_, "invalid_destination") => (StatusCode::BAD_REQUEST, "error:nourl", problem.detail),
        (409 | 422, _) => (StatusCode::BAD_REQUEST, "error:request", problem.detail),
        _ => (status_of_problem(problem.kind), "error:request", problem.detail),
    };
    let fields = json!({"status": "fail", "code": code, "message": message, "errorCode": status.as_str()});
    Answer { status, fields, simple: message }
}

fn xml(name: &str, value: &Value) -> String {
    let content = match value {
        Value::Object(members) => members.iter().map(|(name, value)| xml(name, value)).collect(),
        Value::String(text) => quick_xml::escape::escape(text.as_str()).replace(char::is_control, ""),
        other => other.to_string(),
    };
    format!("<{name}>{content}</{name}>")
}
