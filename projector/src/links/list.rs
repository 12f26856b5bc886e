//! Owners' lists and exports. A page costs the same wherever it is in the list.
//!
//! Each filter has an index in the list's order. With several filters, the list is read a window at a time, each through
//! the index that has the fewest entries there. So the cost follows the narrowest filter, and is never much more than
//! that of reading the owner's own links.

use linkstone_domain::{Time, search};
use linkstone_event_store::Position;
use linkstone_sql::{Dialect, Query, Row, Tx};

use super::{
    filter::{Filter, Selection},
    route::{FIRST_WINDOW, IndexChoice, WINDOW_GROWTH},
    row::{self, COLUMNS, LinkRow, PAGE_BYTES},
    search::Goal,
};
use crate::{Links, Result};

pub(super) const ORDER: [&str; 2] = ["created_at", "seq"];

/// The last link of the page before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    pub created_at: Time,
    pub seq: Position,
}

/// Some links of a list or a scan, in its order.
#[derive(Debug, Default)]
pub struct LinkPage {
    pub rows: Vec<LinkRow>,
    /// Whether more may follow the last row. A page with large links ends before it has as many as were asked for.
    pub has_more: bool,
}

impl LinkPage {
    /// Joins the first rows of several selections, which were each read with a limit of one more than `limit`.
    fn of<K: Ord>(selections: Vec<Vec<Row>>, limit: usize, order: impl Fn(&LinkRow) -> K) -> Result<Self> {
        let mut page = Self::default();
        let mut ends = Vec::new();
        for stored in selections {
            let rows: Vec<_> = stored.iter().map(row::decode).collect::<Result<_>>()?;
            if PAGE_BYTES.is_reached_by(&stored) {
                ends.extend(rows.iter().map(&order).max());
            }
            page.rows.extend(rows);
        }
        // A selection that was cut may have unread rows before those of another.
        if let Some(end) = ends.into_iter().min() {
            page.rows.retain(|row| order(row) <= end);
            page.has_more = true;
        }
        page.rows.sort_by_key(order);
        page.has_more |= page.rows.len() > limit;
        page.rows.truncate(limit);
        Ok(page)
    }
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
    ) -> Result<LinkPage> {
        let filter = &self.with_folded_tag(filter).await?;
        let (mut read, mut rows) = (self.snapshot().await?, Vec::new());
        for selection in &Selection::all_for(filter, external_id) {
            rows.push(match (&filter.text, selection.select_by_keys()) {
                (Some(text), _) => {
                    let before = after.map_or(Position::MAX, |cursor| cursor.seq);
                    super::search::find(&mut read, text, selection, before, Goal::Rows(limit + 1), now)
                        .await?
                        .rows
                }
                (None, Some(select)) => {
                    // The sum keeps the planner on the index of keys.
                    let query =
                        bound(selection.restrict(select, IndexChoice::All, now), "0 + links", "<", after);
                    read.fetch(
                        query
                            .and("ORDER BY 0 + created_at DESC, seq DESC LIMIT ?", [(limit + 1).into()])
                            .up_to(PAGE_BYTES),
                    )
                    .await?
                }
                (None, None) => walk(&mut read, selection, after, limit + 1, now).await?,
            });
        }
        read.commit().await?;
        LinkPage::of(rows, limit, |row| {
            std::cmp::Reverse((filter.text.is_none().then_some(row.link.created_at), row.seq))
        })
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
    ) -> Result<LinkPage> {
        let filter = &self.with_folded_tag(filter).await?;
        let (mut read, mut links) = (self.snapshot().await?, Vec::new());
        for selection in &Selection::all_for(filter, external_id) {
            let (select, order_by) = matching(selection, read.dialect(), now);
            // Beside keys, the sum keeps the planner on their index.
            let seq = if filter.keys.is_some() { "0 + seq" } else { "seq" };
            let page =
                select.and(&format!("AND {seq} > ? {order_by} LIMIT ?"), [after.into(), (limit + 1).into()]);
            links.push(read.fetch(page.up_to(PAGE_BYTES)).await?);
        }
        read.commit().await?;
        LinkPage::of(links, limit, |row| row.seq)
    }
}

/// Selects all links of a selection, up to an open `WHERE` clause. The order is that of their arrival.
fn matching(selection: &Selection, dialect: Dialect, now: Time) -> (Query, String) {
    let route = selection.filter.owner.as_deref().map_or(IndexChoice::All, IndexChoice::Owner);
    let (select, order_by) = match selection.select_by_keys() {
        Some(select) => (selection.restrict(select, IndexChoice::All, now), "ORDER BY 0 + seq".to_owned()),
        None => (
            selection.restrict(route.select_links(COLUMNS, dialect), route, now),
            route.order_by(&["seq"], "ASC"),
        ),
    };
    match &selection.filter.text {
        Some(text) => (super::search::containing(select, &search::words(text), dialect), order_by),
        None => (select, order_by),
    }
}

async fn walk(
    read: &mut Tx,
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
        rows.extend(read.fetch(query.and(&page, [(limit - rows.len()).into()]).up_to(PAGE_BYTES)).await?);
        if rows.len() >= limit || PAGE_BYTES.is_reached_by(&rows) || end.is_none() {
            return Ok(rows);
        }
        (after, window) = (end, window.saturating_mul(WINDOW_GROWTH));
    }
}

/// The route that gets furthest with `window` entries, and the last of them unless the list ends before.
pub(super) async fn sparsest<'a>(
    read: &mut Tx,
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
