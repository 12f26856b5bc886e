//! Owners' lists and exports. A page costs the same wherever it is in the list.
//!
//! Each filter has an index in the list's order. With several filters, the list is read a window at a time, each through
//! the index that has the fewest entries there. So the cost follows the narrowest filter, and is never much more than
//! that of reading the owner's own links.

use linkstone_domain::{Time, search};
use linkstone_event_store::Position;
use linkstone_sql::{CancellableRead, Dialect, Query, Row};

use super::{
    filter::{Filter, Selection},
    route::{FIRST_WINDOW, IndexChoice, WINDOW_GROWTH},
    row::{self, COLUMNS, LinkRow},
};
use crate::{Links, Result};

pub(super) const ORDER: [&str; 2] = ["created_at", "seq"];

/// The last link of the page before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    pub created_at: Time,
    pub seq: Position,
}

impl Links {
    /// Newest first, by creation time. A search is in order of arrival, which differs only for imported links.
    pub async fn list(
        &self,
        filter: &Filter,
        external_id: Option<&str>,
        after: Option<Cursor>,
        limit: usize,
        now: Time,
    ) -> Result<Vec<LinkRow>> {
        let filter = &self.with_folded_tag(filter).await?;
        let (mut read, mut rows) = (self.cancellable_read().await?, Vec::new());
        for selection in &Selection::all_for(filter, external_id) {
            rows.extend(match (&filter.text, selection.select_by_keys()) {
                (Some(text), _) => {
                    super::search::find(
                        &mut read,
                        text,
                        selection,
                        after.map(|cursor| cursor.seq),
                        limit,
                        now,
                    )
                    .await?
                }
                (None, Some(select)) => {
                    // The sum keeps the planner on the index of keys.
                    let query =
                        bound(selection.restrict(select, IndexChoice::All, now), "0 + links", "<", after);
                    read.fetch(query.and("ORDER BY 0 + created_at DESC, seq DESC LIMIT ?", [limit.into()]))
                        .await?
                }
                (None, None) => walk(&mut read, selection, after, limit, now).await?,
            });
        }
        read.finish().await?;
        let mut links: Vec<_> = rows.iter().map(row::decode).collect::<Result<_>>()?;
        links.sort_by_key(|row| {
            std::cmp::Reverse((filter.text.is_none().then_some(row.link.created_at), row.seq))
        });
        links.truncate(limit);
        Ok(links)
    }

    /// Up to `limit` matching links in the order that they arrived, after the one with this `seq`. It reads through the
    /// owner's links, or else through all.
    pub async fn scan(
        &self,
        filter: &Filter,
        external_id: Option<&str>,
        after: Position,
        limit: usize,
        now: Time,
    ) -> Result<Vec<LinkRow>> {
        let filter = &self.with_folded_tag(filter).await?;
        let (mut read, mut links) = (self.cancellable_read().await?, Vec::new());
        for selection in &Selection::all_for(filter, external_id) {
            let (select, order_by) = matching(selection, COLUMNS, read.dialect(), now);
            // Beside keys, the sum keeps the planner on their index.
            let seq = if filter.keys.is_some() { "0 + seq" } else { "seq" };
            let page = select.and(&format!("AND {seq} > ? {order_by} LIMIT ?"), [after.into(), limit.into()]);
            for found in read.fetch(page).await? {
                links.push(row::decode(&found)?);
            }
        }
        read.finish().await?;
        links.sort_by_key(|row| row.seq);
        links.truncate(limit);
        Ok(links)
    }

    /// How many links [`Links::scan`] finds up to the one with the `seq` of `through`.
    pub async fn count_matching(
        &self,
        filter: &Filter,
        external_id: Option<&str>,
        through: Position,
        now: Time,
    ) -> Result<u64> {
        let filter = &self.with_folded_tag(filter).await?;
        let (mut read, mut count) = (self.cancellable_read().await?, 0);
        for selection in &Selection::all_for(filter, external_id) {
            let (select, order_by) = matching(selection, "links.seq", read.dialect(), now);
            let select = select.and(&format!("AND 0 + seq <= ? {order_by}"), [through.into()]);
            for row in read.fetch(select.within("SELECT count(*) FROM (", ") AS found")).await? {
                count += row.count(0)?;
            }
        }
        read.finish().await?;
        Ok(count)
    }
}

/// Selects all links of a selection, up to an open `WHERE` clause. The order is that of their arrival.
fn matching(selection: &Selection, columns: &str, dialect: Dialect, now: Time) -> (Query, String) {
    let route = selection.filter.owner.as_deref().map_or(IndexChoice::All, IndexChoice::Owner);
    let (select, order_by) = match selection.select_by_keys() {
        Some(select) => (selection.restrict(select, IndexChoice::All, now), "ORDER BY 0 + seq".to_owned()),
        None => (
            selection.restrict(route.select_links(columns, dialect), route, now),
            route.order_by(&["seq"], "ASC"),
        ),
    };
    match &selection.filter.text {
        Some(text) => (super::search::containing(select, &search::words(text), dialect), order_by),
        None => (select, order_by),
    }
}

async fn walk(
    read: &mut CancellableRead,
    selection: &Selection<'_>,
    mut after: Option<Cursor>,
    limit: usize,
    now: Time,
) -> Result<Vec<Row>> {
    let (routes, mut rows, mut window) = (selection.routes(), Vec::new(), FIRST_WINDOW);
    loop {
        let (route, end) = match routes[..] {
            [] => (IndexChoice::All, None),
            [only] => (only, None),
            _ => sparsest(read, &routes, after, window).await?,
        };
        let query = selection.restrict(route.select_links(COLUMNS, read.dialect()), route, now);
        let query = bound(bound(query, route.table(), "<", after), route.table(), ">=", end);
        let page = format!("{} LIMIT ?", route.order_by(&ORDER, "DESC"));
        rows.extend(read.fetch(query.and(&page, [(limit - rows.len()).into()])).await?);
        if rows.len() >= limit || end.is_none() {
            return Ok(rows);
        }
        (after, window) = (end, window.saturating_mul(WINDOW_GROWTH));
    }
}

/// The route that gets furthest with `window` entries, and the last of them unless the list ends before.
pub(super) async fn sparsest<'a>(
    read: &mut CancellableRead,
    routes: &[IndexChoice<'a>],
    after: Option<Cursor>,
    window: usize,
) -> Result<(IndexChoice<'a>, Option<Cursor>)> {
    let mut best = (IndexChoice::All, None::<Cursor>);
    for &route in if routes.is_empty() { &[IndexChoice::All] } else { routes } {
        let entries =
            bound(route.select_entries("created_at, seq", read.dialect()), route.table(), "<", after);
        let last = format!("{} LIMIT 1 OFFSET ?", route.order_by(&ORDER, "DESC"));
        let Some(last) = read.fetch(entries.and(&last, [window.into()])).await?.pop() else {
            return Ok((route, None));
        };
        let end = Cursor { created_at: last.time("created_at")?, seq: last.count("seq")? };
        if best.1.is_none_or(|best| (end.created_at, end.seq) < (best.created_at, best.seq)) {
            best = (route, Some(end));
        }
    }
    Ok(best)
}

pub(super) fn bound(query: Query, table: &str, operator: &str, cursor: Option<Cursor>) -> Query {
    let Some(Cursor { created_at, seq }) = cursor else { return query };
    query.and(
        &format!("AND ({table}.created_at, {table}.seq) {operator} (?, ?)"),
        [created_at.into(), seq.into()],
    )
}
