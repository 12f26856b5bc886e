//! Lists of short URLs, tags and domains, in numbered pages.

use std::{cmp::Ordering, collections::HashMap, sync::Arc};

use axum::{Json, extract::State};
use linkstone_api_types::{LinkDetails, ListFilter, ReportFilter, TagUse};
use linkstone_domain::{Destination, Host, Tags, Time};
use linkstone_identity::Action;
use linkstone_queries::ListLengths;
use linkstone_service_core::Caller;
use serde_json::{Value, json};

use super::{
    Answer, ApiKey, ShlinkError,
    query::{Query, RawQuery, page},
    short_urls::{short_url, visits_summary},
};
use crate::{
    Service,
    foreign::{count, is_deleted, recent_years},
};

/// Linkstone's list has cursors and one order. So a numbered page, or another order, is found by reading it.
const MAX_READ_LINKS: usize = 50_000;
const MAX_KEPT_MIB: usize = 10;
/// The budget counts a link as it would travel, which is a third of what it takes here.
const BYTES_BESIDE_TEXT: usize = 100;
const DEFAULT_PAGE_LINKS: usize = 10;

type App = State<Arc<Service>>;
type Condition<'a> = Box<dyn Fn(&LinkDetails) -> bool + Send + Sync + 'a>;

pub(super) async fn short_urls(State(service): App, ApiKey(caller): ApiKey, query: RawQuery) -> Answer {
    let query = Query(query?.0);
    let (wanted, conditions, order) = (query.range(DEFAULT_PAGE_LINKS)?, query.conditions()?, query.order()?);
    let default_domain = || service.core.base_url().host_str().unwrap_or_default();
    let mut filter = ListFilter {
        q: query.get("searchTerm").map(str::to_owned),
        tag: Vec::from_iter(query.only_tag().map(str::to_owned)),
        domain: query
            .get("domain")
            .map(|name| if name == "DEFAULT" { default_domain() } else { name }.to_owned()),
        limit: Some(wanted.end.clamp(1, 1000).to_string()),
        ..ListFilter::default()
    };
    let needed = if conditions.is_empty() && order.is_none() { wanted.end } else { usize::MAX };
    let mut links = Vec::new();
    let mut read = 0;
    let mut kept_bytes = 0;
    let mut rooms = Vec::new();
    loop {
        let page = service.queries.list_links(&caller, &filter).await?;
        read += page.links.len();
        let bytes_before = kept_bytes;
        for mut link in page.links {
            if !is_deleted(&link) && conditions.iter().all(|holds| holds(&link)) {
                // Shlink's answer only says whether there are rules.
                link.properties.rules.truncate(1);
                kept_bytes += BYTES_BESIDE_TEXT + text_bytes(&link);
                links.push(link);
            }
        }

        rooms.push(service.core.budget.reserve(&caller.payer(), kept_bytes - bytes_before)?);
        (filter.cursor, filter.limit) = (page.next_cursor, Some("1000".into()));
        if filter.cursor.is_none() || links.len() >= needed {
            break;
        } else if read >= MAX_READ_LINKS || kept_bytes >= MAX_KEPT_MIB << 20 {
            let detail = format!(
                "this page lies past {MAX_READ_LINKS} links or {MAX_KEPT_MIB} MiB; narrow the list, or use /v1/links"
            );
            return Err(ShlinkError::invalid("page", detail));
        }
    }
    let total =
        if filter.cursor.is_none() { links.len() } else { count(&service, &caller, filter).await? as usize };
    if let Some(order) = order {
        links.sort_by(order);
    }
    Ok(Json(json!({"shortUrls": page(links.iter().skip(wanted.start).map(short_url), wanted, total)})))
}

fn text_bytes(link: &LinkDetails) -> usize {
    let rules = link.properties.rules.iter().map(|rule| &rule.destination);
    [&link.destination].into_iter().chain(rules).chain(&link.title).chain(&link.tags).map(String::len).sum()
}

pub(super) async fn tags(State(service): App, ApiKey(caller): ApiKey, query: RawQuery) -> Answer {
    tag_page(&service, &caller, Query(query?.0), |tag| json!(tag.tag)).await
}

pub(super) async fn tag_stats(State(service): App, ApiKey(caller): ApiKey, query: RawQuery) -> Answer {
    let clicks = service
        .queries
        .report(
            &caller,
            &recent_years(),
            &ReportFilter::default(),
            ListLengths { links: 0, tags: usize::MAX },
        )
        .await?
        .tags;
    let clicks: HashMap<_, _> = clicks.into_iter().map(|(tag, clicks)| (Tags::fold(&tag), clicks)).collect();
    let stats = |TagUse { tag, links }: &TagUse| json!({"tag": tag, "shortUrlsCount": links, "visitsSummary": visits_summary(clicks.get(&Tags::fold(tag)).copied().unwrap_or(0))});
    tag_page(&service, &caller, Query(query?.0), stats).await
}

pub(super) async fn domains(State(service): App, ApiKey(caller): ApiKey) -> Answer {
    let domains = service.core.domains().await?;
    let redirects = |domain: Option<&Host>| {
        let urls = domains.urls(domain);
        let [root, not_found] = [urls.map(|urls| &urls.root), urls.map(|urls| &urls.not_found)]
            .map(|url| url.and_then(Option::as_ref).map(Destination::as_str));
        json!({"baseUrlRedirect": root, "regular404Redirect": not_found, "invalidShortUrlRedirect": not_found})
    };
    let entry = |domain: Option<&Host>| {
        let name = domain.map(Host::as_str).or(service.core.base_url().host_str());
        json!({"domain": name, "isDefault": domain.is_none(), "redirects": redirects(domain)})
    };
    let owners = service.core.domain_owners().await?;
    let all = [None].into_iter().chain(domains.added().map(|(host, _)| Some(host)));
    let data =
        Vec::from_iter(all.filter(|domain| caller.can(Action::UseDomainOf(owners.of(*domain)))).map(entry));
    Ok(Json(json!({"domains": {"data": data, "defaultRedirects": redirects(None)}})))
}

async fn tag_page(
    service: &Service,
    caller: &Caller,
    query: Query,
    show: impl Fn(&TagUse) -> Value,
) -> Answer {
    let mut tags = service.queries.list_tags_up_to(caller, &ReportFilter::default(), usize::MAX).await?.tags;
    let searched = query.get("searchTerm").unwrap_or_default().to_lowercase();
    tags.retain(|tag| tag.tag.to_lowercase().contains(&searched));
    tags.sort_by(|a, b| a.tag.cmp(&b.tag));
    match query.get("orderBy") {
        None | Some("tag-ASC") => {}
        Some("tag-DESC") => tags.reverse(),
        Some(_) => return Err(ShlinkError::invalid("orderBy", "orderBy must be tag-ASC or tag-DESC".into())),
    }
    let wanted = query.bounded_range()?;
    Ok(Json(json!({"tags": page(tags.iter().skip(wanted.start).map(show), wanted, tags.len())})))
}

impl Query {
    fn only_tag(&self) -> Option<&str> {
        if let [tag] = self.all("tags")[..] { Some(tag) } else { None }
    }

    /// Those that Linkstone's list has no filter for.
    fn conditions(&self) -> Answer<Vec<Condition<'_>>> {
        let mut conditions: Vec<Condition> = Vec::new();
        for (name, is_wanted) in [("tags", true), ("excludeTags", false)] {
            let (tags, needs_all) = (self.all(name), self.get(&format!("{name}Mode")) == Some("all"));
            let needs_checking = !is_wanted || self.only_tag().is_none();
            if needs_checking && !tags.is_empty() {
                conditions.push(Box::new(move |link| {
                    let has = |tag: &&str| link.tags.iter().any(|held| Tags::fold(held) == Tags::fold(tag));
                    is_wanted == if needs_all { tags.iter().all(has) } else { tags.iter().any(has) }
                }));
            }
        }
        if let Some(start) = self.parsed::<Time>("startDate", "a time in ISO 8601")? {
            conditions.push(Box::new(move |link| link.created_at >= start));
        }
        if let Some(end) = self.parsed::<Time>("endDate", "a time in ISO 8601")? {
            conditions.push(Box::new(move |link| link.created_at <= end));
        }
        if self.get("excludeMaxVisitsReached") == Some("true") {
            conditions.push(Box::new(|link| link.visits_left != Some(0)));
        }
        if self.get("excludePastValidUntil") == Some("true") {
            conditions.push(Box::new(|link| link.expires_at.is_none() || link.state != "expired"));
        }
        Ok(conditions)
    }

    /// `None` for the list's own order.
    fn order(&self) -> Answer<Option<impl Fn(&LinkDetails, &LinkDetails) -> Ordering + use<>>> {
        let Some(order) = self.get("orderBy").filter(|order| *order != "dateCreated-DESC") else {
            return Ok(None);
        };
        let (field, is_falling) = order
            .strip_suffix("-DESC")
            .map_or((order.trim_end_matches("-ASC"), false), |field| (field, true));
        let compare: fn(&LinkDetails, &LinkDetails) -> Ordering = match field {
            "dateCreated" => |a, b| (a.created_at, a.id).cmp(&(b.created_at, b.id)),
            "shortCode" => |a, b| a.alias.cmp(&b.alias),
            "longUrl" => |a, b| a.destination.cmp(&b.destination),
            "title" => |a, b| a.title.cmp(&b.title),
            "visits" | "nonBotVisits" => |a, b| a.clicks.cmp(&b.clicks),
            _ => return Err(ShlinkError::invalid("orderBy", "orderBy names no field of a short URL".into())),
        };
        Ok(Some(
            move |a: &LinkDetails, b: &LinkDetails| if is_falling { compare(b, a) } else { compare(a, b) },
        ))
    }
}
