//! Listing and searching links, from the read model.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use linkstone_api_types::{LinkList, ListFilter};
use linkstone_domain::{Alias, Host, LinkKey, State, Time};
use linkstone_identity::Action;
use linkstone_projector::{Cursor, Filter, LinkPage, LinkRow};
use linkstone_service_core::{
    Caller, Problem, Result,
    input::{self, parameter},
};

use crate::Queries;

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 1000;
const MAX_LINKS_READ_BACK: usize = 5000;

/// The filters of a [`ListFilter`], checked, and kept to what the caller can see.
#[derive(Clone)]
pub(super) struct Selection {
    pub filter: Filter,
    pub external_id: Option<String>,
}

impl Queries {
    pub async fn list_links(&self, caller: &Caller, query: &ListFilter) -> Result<LinkList> {
        let limit = input::number("limit", parameter("limit", &query.limit)?, DEFAULT_LIMIT, 1..=MAX_LIMIT)?;
        let cursor = cursor_of(query)?;
        let Some(selection) = self.selection(caller, query).await? else { return Ok(LinkList::default()) };
        let (filter, external_id) = (selection.filter, selection.external_id.as_deref());
        let is_current = if cursor.is_none() {
            self.core.projection.briefly().await?
        } else {
            Box::pin(self.core.projection.is_caught_up()).await?
        };
        self.core
            .query_limit
            .run(caller, Box::pin(self.page(&filter, external_id, cursor, limit, is_current)))
            .await
    }

    /// The cursor of the page of `limit` links that ends where the query's own cursor is. `None` is the first page.
    ///
    /// Lists are read in one direction only, so this reads from the top, and no further than a bound.
    pub async fn cursor_before(
        &self,
        caller: &Caller,
        query: &ListFilter,
        limit: usize,
    ) -> Result<Option<String>> {
        let Some(end) = cursor_of(query)? else { return Ok(None) };
        let Some(Selection { filter, external_id }) = self.selection(caller, query).await? else {
            return Ok(None);
        };
        let order = |cursor: &Cursor| (filter.text.is_none().then_some(cursor.created_at), cursor.seq);
        let read = async {
            let now = self.core.stores.store.clock.now().await?;
            let mut newer: Vec<Cursor> = Vec::new();
            while newer.len() < MAX_LINKS_READ_BACK {
                let after = newer.last().copied();
                let LinkPage { rows, has_more } =
                    self.core.stores.links.list(&filter, external_id.as_deref(), after, limit, now).await?;
                let cursors = rows.iter().map(|row| Cursor { created_at: row.link.created_at, seq: row.seq });
                let before = newer.len();
                newer.extend(cursors.filter(|cursor| order(cursor) >= order(&end)));
                if !has_more || newer.len() - before < rows.len() {
                    break;
                }
            }
            Ok(newer.into_iter().nth_back(limit).map(encode_cursor))
        };
        self.core.query_limit.run(caller, Box::pin(read)).await
    }

    async fn page(
        &self,
        filter: &Filter,
        external_id: Option<&str>,
        cursor: Option<Cursor>,
        limit: usize,
        is_current: bool,
    ) -> Result<LinkList> {
        let now = self.core.stores.store.clock.now().await?;
        let LinkPage { mut rows, has_more } =
            self.core.stores.links.list(filter, external_id, cursor, limit, now).await?;
        let last = rows
            .last()
            .filter(|_| has_more)
            .map(|row| Cursor { created_at: row.link.created_at, seq: row.seq });
        if !is_current && filter.state != Some(State::Erased) {
            rows = self.without_erased(rows).await?;
        }
        let mut links = self.core.views(rows.into_iter().map(|row| row.link).collect(), now).await?;
        // The table learns a moment later that a link's visits are used up.
        links.retain(|link| filter.state.is_none_or(|state| state.as_str() == link.state));
        Ok(LinkList { links, next_cursor: last.map(encode_cursor) })
    }

    /// For a table that is behind the log, and so may still hold the texts of a link that has been erased.
    pub(super) async fn without_erased(&self, rows: Vec<LinkRow>) -> Result<Vec<LinkRow>> {
        if rows.is_empty() {
            return Ok(rows);
        }
        let keys = Vec::from_iter(rows.iter().map(|row| &row.key));
        let mut histories = Box::pin(self.core.stores.store.log.histories(keys)).await?;
        let mut kept = Vec::with_capacity(rows.len());
        for row in rows {
            // One stream that cannot be read must not fail the whole list.
            if !histories.take_readable(&row.key).await?.is_some_and(|(link, _)| link.is_erased()) {
                kept.push(row);
            }
        }
        Ok(kept)
    }

    /// `None` if the query asks for an owner whose links the caller cannot see.
    pub(super) async fn selection(&self, caller: &Caller, query: &ListFilter) -> Result<Option<Selection>> {
        let mut filter = self.filter(query).await?;
        // A short URL stands for its link, and the other filters still apply.
        if let Some(text) = filter.text.as_ref().filter(|text| text.contains('/'))
            && let Some((key, _)) = self.core.link_at(caller, text).await?
        {
            let has_other_alias = filter.keys.as_ref().is_some_and(|keys| !keys.contains(&key));
            filter.keys = Some(if has_other_alias { Vec::new() } else { vec![key] });
            filter.text = None;
        }
        let external_id = parameter("external_id", &query.external_id)?.map(str::to_owned);
        let health = parameter("health", &query.health)?;
        if health.is_some_and(|health| health != "broken") {
            return Err(Problem::invalid("health", "must be broken"));
        }
        if !confine(caller, &mut filter.owner) {
            return Ok(None);
        }
        if health.is_some() {
            let read = Box::pin(self.broken_links(filter.owner.as_deref()));
            let mut broken = self.core.query_limit.run(caller, read).await?;
            broken.retain(|key| filter.keys.as_ref().is_none_or(|keys| keys.contains(key)));
            filter.keys = Some(broken);
        }
        Ok(Some(Selection { filter, external_id }))
    }

    async fn filter(&self, query: &ListFilter) -> Result<Filter> {
        let state = |text| {
            State::parse(text).ok_or_else(|| {
                Problem::invalid("state", "must be active, scheduled, disabled, expired or erased")
            })
        };
        let host = |text: &str| text.parse().map_err(|cause| Problem::invalid("destination_host", cause));
        Ok(Filter {
            owner: parameter("owner", &query.owner)?.map(str::to_owned),
            state: parameter("state", &query.state)?.map(state).transpose()?,
            tags: input::tag_parameters(&query.tag)?,
            destination_host: parameter("destination_host", &query.destination_host)?
                .map(host)
                .transpose()?,
            text: parameter("q", &query.q)?.map(str::to_owned),
            domain: self.domain_filter(&query.domain).await?,
            keys: match parameter("alias", &query.alias)? {
                Some(alias) => Some(self.keys_of(alias).await?),
                None => None,
            },
        })
    }

    /// `Some(None)` is the default domain.
    pub(super) async fn domain_filter(&self, name: &Option<String>) -> Result<Option<Option<Host>>> {
        match parameter("domain", name)? {
            Some(name) => Ok(Some(self.core.domain_named(Some(name)).await?)),
            None => Ok(None),
        }
    }

    /// The key that an alias has on each domain.
    async fn keys_of(&self, alias: &str) -> Result<Vec<LinkKey>> {
        let Ok(alias) = Alias::parse_imported(alias) else { return Ok(Vec::new()) };
        let domains = self.core.reread_domains().await?;
        let hosts = domains.added().map(|(host, _)| Some(host)).chain([None]);
        Ok(hosts.filter_map(|host| domains.key(host, &alias)).collect())
    }
}

/// Keeps a query to the links that the caller can see. False if it asks for an owner whose links they cannot.
pub(super) fn confine(caller: &Caller, owner: &mut Option<String>) -> bool {
    caller.can(Action::ReadAllLinks)
        || caller.can(Action::ReadLinksOf(owner.get_or_insert_with(|| caller.owner().to_owned())))
}

fn cursor_of(query: &ListFilter) -> Result<Option<Cursor>> {
    let Some(text) = parameter("cursor", &query.cursor)? else { return Ok(None) };
    let cursor =
        decode_cursor(text).ok_or_else(|| Problem::invalid("cursor", "is not the next_cursor of a page"))?;
    Ok(Some(cursor))
}

fn encode_cursor(cursor: Cursor) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(format!("{} {}", cursor.created_at.timestamp_millis(), cursor.seq))
}

fn decode_cursor(text: &str) -> Option<Cursor> {
    let text = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(text).ok()?).ok()?;
    let (created_ms, seq) = text.split_once(' ')?;
    Some(Cursor {
        created_at: Time::from_timestamp_millis(created_ms.parse().ok()?)?,
        seq: seq.parse().ok()?,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_cursor_reads_back(created_ms in -1_i64 << 45..1 << 47, seq: u64) {
            let cursor = Cursor { created_at: Time::from_timestamp_millis(created_ms).unwrap(), seq };
            prop_assert_eq!(decode_cursor(&encode_cursor(cursor)), Some(cursor));
        }

        #[test]
        fn anything_else_is_refused_or_is_a_cursor_too(text in "[-+0-9 ]{0,44}|\\PC{0,12}") {
            if let Some(cursor) = decode_cursor(&BASE64_URL_SAFE_NO_PAD.encode(&text)).or(decode_cursor(&text)) {
                prop_assert_eq!(decode_cursor(&encode_cursor(cursor)), Some(cursor));
            }
        }
    }
}
