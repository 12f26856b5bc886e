//! One short URL. To Shlink's clients, a link that is disabled has been deleted.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Request, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use chrono::SecondsFormat;
use linkstone_api_types::{LinkDetails, LinkDraft, LinkEdit, ListFilter, present};
use linkstone_command_service::{IfMatch, Transition};
use linkstone_domain::{Alias, Destination, Time};
use linkstone_service_core::{Caller, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, ApiKey, ShlinkError, body::JsonOrForm, unsupported};
use crate::{
    Service,
    extract::{ClientAddress, Named, Parameters},
    foreign::{fitted_title, is_deleted},
    reply::Reply,
    reply::status_of,
};

/// So much of the end of a URL is searched for, to find a link that has it already.
const SEARCHED_CHARS: usize = 100;

type App = State<Arc<Service>>;

/// Fields that are absent stay as they are in an edit, and `null` clears them.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ShortUrlBody {
    long_url: Option<String>,
    #[serde(deserialize_with = "present")]
    title: Option<Option<String>>,
    tags: Option<Vec<String>>,
    #[serde(deserialize_with = "present")]
    valid_since: Option<Option<String>>,
    #[serde(deserialize_with = "present")]
    valid_until: Option<Option<String>>,
    #[serde(deserialize_with = "present")]
    max_visits: Option<Option<u32>>,
    forward_query: Option<bool>,
    custom_slug: Option<String>,
    path_prefix: Option<String>,
    domain: Option<String>,
    find_if_exists: Option<bool>,
}

#[derive(Deserialize)]
pub(super) struct DomainQuery {
    domain: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ShortenQuery {
    api_key: Option<String>,
    long_url: Option<String>,
    domain: Option<String>,
    format: Option<String>,
}

pub(super) async fn create(
    State(service): App,
    ApiKey(caller): ApiKey,
    body: Reply<JsonOrForm<ShortUrlBody>>,
) -> Answer {
    Ok(Json(short_url(&make(&service, &caller, body?.0).await?)))
}

/// For bookmarklets, which can send no header.
pub(super) async fn shorten(
    State(service): App,
    query: Reply<Parameters<ShortenQuery>>,
    request: Request,
) -> Answer<Response> {
    let ShortenQuery { api_key, long_url, domain, format } = query?.0;
    let accepted =
        request.headers().get(header::ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    // Shlink goes by the first type that a client accepts.
    let wants_text = match format {
        Some(format) => format.eq_ignore_ascii_case("txt"),
        None => {
            accepted.split(',').next().is_some_and(|first| first.to_ascii_lowercase().contains("text/plain"))
        }
    };
    let caller =
        service.core.authenticate(api_key.as_deref(), ClientAddress::of(&request.into_parts().0)).await;
    let caller = caller.map_err(|problem| ShlinkError::of_key(problem, true))?;
    let body = ShortUrlBody { long_url, domain, find_if_exists: Some(true), ..ShortUrlBody::default() };
    let link = make(&service, &caller, body).await?;
    Ok(if wants_text { link.short_url.into_response() } else { Json(short_url(&link)).into_response() })
}

/// Forms send every field back, so only those that differ count as a change.
pub(super) async fn edit(
    State(service): App,
    ApiKey(caller): ApiKey,
    Named(code): Named,
    query: Reply<Parameters<DomainQuery>>,
    body: Reply<JsonOrForm<ShortUrlBody>>,
) -> Answer<(StatusCode, Json<Value>)> {
    let (body, link) = (body?.0, load(&service, &caller, &code, query?.0.domain.as_deref()).await?);
    let cannot_change =
        |field| Err(ShlinkError::invalid(field, format!("{field} cannot be changed; make a new short URL")));
    if body.max_visits.is_some_and(|limit| limit != link.properties.max_visits) {
        return cannot_change("maxVisits");
    } else if body.forward_query.is_some_and(|forwards| forwards != link.forward_query) {
        return cannot_change("forwardQuery");
    }
    let differs = |given: &Option<String>, held: Option<Time>| {
        given.as_ref().map(|text| text.parse::<Time>().ok().map(|time| time.timestamp()))
            != held.map(|time| Some(time.timestamp()))
    };
    let edit = LinkEdit {
        destination: body.long_url.filter(|url| !leads_to(&link, url)),
        title: body.title.map(|title| title.as_deref().map(fitted_title)),
        tags: body.tags.map(Some),
        starts_at: body.valid_since.filter(|given| differs(given, link.properties.starts_at)),
        expires_at: body.valid_until.filter(|given| differs(given, link.expires_at)),
        ..LinkEdit::default()
    };
    let link = service.commands.edit_link(&caller, link.id, edit, &IfMatch::Any).await?;
    Ok((status_of(&link), Json(short_url(&link))))
}

/// It answers 204 only if the disable is in force on every node, and else 202.
pub(super) async fn delete(
    State(service): App,
    ApiKey(caller): ApiKey,
    Named(code): Named,
    query: Reply<Parameters<DomainQuery>>,
) -> Answer<StatusCode> {
    let (link, reason) = (
        load(&service, &caller, &code, query?.0.domain.as_deref()).await?,
        Some("deleted through Shlink's API"),
    );
    let link =
        service.commands.switch_link(&caller, link.id, Transition::Withdraw, reason, &IfMatch::Any).await?;
    Ok(if status_of(&link) == StatusCode::OK { StatusCode::NO_CONTENT } else { StatusCode::ACCEPTED })
}

pub(super) fn short_url(link: &LinkDetails) -> Value {
    let time = |time: Time| time.to_rfc3339_opts(SecondsFormat::Secs, false);
    json!({
        "shortCode": link.alias, "shortUrl": link.short_url, "longUrl": link.destination, "domain": link.domain,
        "dateCreated": time(link.created_at), "title": link.title, "tags": link.tags,
        "meta": {
            "validSince": link.properties.starts_at.map(time),
            "validUntil": link.expires_at.map(time),
            "maxVisits": link.properties.max_visits,
        },
        "visitsSummary": visits_summary(link.clicks), "crawlable": false, "forwardQuery": link.forward_query,
        "hasRedirectRules": !link.properties.rules.is_empty(),
    })
}

pub(super) fn visits_summary(clicks: u64) -> Value {
    json!({"total": clicks, "nonBots": clicks, "bots": 0})
}

async fn make(service: &Service, caller: &Caller, body: ShortUrlBody) -> Answer<LinkDetails> {
    let [slug, prefix] =
        [body.custom_slug, body.path_prefix].map(|text| text.filter(|text| !text.trim().is_empty()));
    if prefix.is_some() && slug.is_none() {
        return Err(ShlinkError::invalid("pathPrefix", "pathPrefix needs a customSlug".into()));
    }
    let mut draft = LinkDraft {
        destination: body.long_url.unwrap_or_default(),
        // Shlink puts hyphens for spaces.
        alias: slug.map(|slug| prefix.unwrap_or_default() + &slug.trim().replace(' ', "-")),
        domain: body.domain.filter(|domain| !domain.is_empty()),
        title: body.title.flatten().as_deref().map(fitted_title),
        tags: body.tags,
        starts_at: body.valid_since.flatten(),
        expires_at: body.valid_until.flatten(),
        max_visits: body.max_visits.flatten(),
        forward_query: body.forward_query.or(Some(true)),
        ..LinkDraft::default()
    };
    if body.find_if_exists == Some(true) {
        if let Some(link) = existing(service, caller, &draft).await? {
            return Ok(link);
        }
        // The list may lack the newest links, and `reuse` does not. But it ignores tags, and makes no link editable.
        let has_tags = draft.tags.as_ref().is_some_and(|tags| !tags.is_empty());
        draft.reuse = Some(!has_tags && !service.core.settings.default_editable);
    }
    let create = |draft| service.core.acknowledged(service.commands.create_link(caller, draft, None));
    let mut created = create(draft.clone()).await;
    if created.as_ref().is_err_and(|problem| problem.code == "projection_behind") {
        created = create(LinkDraft { reuse: None, ..draft.clone() }).await;
    }
    Ok(created.map_err(|problem| ShlinkError::of_create(problem, draft.alias.as_deref()))?.link)
}

/// A link of the caller's own that has all that the draft asks for.
async fn existing(service: &Service, caller: &Caller, draft: &LinkDraft) -> Result<Option<LinkDetails>> {
    let Ok(url) = Destination::parse(&draft.destination) else { return Ok(None) };
    let mut filter = ListFilter {
        alias: draft.alias.clone(),
        domain: draft.domain.clone().or(service.core.base_url().host_str().map(str::to_owned)),
        owner: Some(caller.owner().to_owned()),
        q: url.as_str().get(url.as_str().len().saturating_sub(SEARCHED_CHARS)..).map(str::to_owned),
        limit: Some("1000".into()),
        ..ListFilter::default()
    };
    let is_met = |given: &Option<String>, held: Option<Time>| {
        given.as_ref().is_none_or(|text| text.parse().ok() == held)
    };
    let fits = |link: &LinkDetails| {
        matches!(link.state.as_str(), "active" | "scheduled")
            && link.owner == caller.owner()
            && !link.properties.has_password
            && (!link.properties.editable || service.core.settings.default_editable)
            && link.destination == url.as_str()
            && draft.tags.iter().flatten().all(|tag| link.tags.contains(tag))
            && draft.max_visits == link.properties.max_visits
            && is_met(&draft.starts_at, link.properties.starts_at)
            && is_met(&draft.expires_at, link.expires_at)
    };
    // A page of large links ends early.
    let mut oldest = None;
    let mut read = 0;
    loop {
        let page = service.queries.list_links(caller, &filter).await?;
        read += page.links.len().max(1);
        oldest = page.links.into_iter().rev().find(fits).or(oldest);
        filter.cursor = page.next_cursor;
        if filter.cursor.is_none() || read >= 1000 {
            break;
        }
    }
    // The list may still show a link that has just been stopped or given away.
    let Some(listed) = oldest else { return Ok(None) };
    Ok(service.core.find_link(caller, &listed.short_url).await?.filter(fits))
}

pub(super) async fn load(
    service: &Service,
    caller: &Caller,
    code: &str,
    domain: Option<&str>,
) -> Answer<LinkDetails> {
    if code.ends_with("/visits") || code.ends_with("/redirect-rules") {
        return Err(unsupported());
    }
    let domain = domain.filter(|domain| !["", "DEFAULT"].contains(domain));
    let not_found = || ShlinkError::no_short_url(code, domain);
    let path = Alias::parse_imported(code).map_err(|_| not_found())?.to_path().to_string();
    let place = service
        .core
        .domain_named(domain)
        .await
        .map_err(|problem| if problem.is_outage() { problem.into() } else { not_found() })?;
    let base =
        place.as_ref().map_or(service.core.base_url().as_str().trim_end_matches('/'), |host| host.as_str());
    service
        .core
        .find_link(caller, &format!("{base}/{path}"))
        .await?
        .filter(|link| !is_deleted(link))
        .ok_or_else(not_found)
}

fn leads_to(link: &LinkDetails, url: &str) -> bool {
    url == link.destination || Destination::parse(url).is_ok_and(|url| url.as_str() == link.destination)
}
