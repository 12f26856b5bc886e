//! Counting links and their tags: from the tallies where they can tell, and otherwise through the narrowest index.

use linkstone_domain::{Host, Tags, Time};
use linkstone_event_store::Position;
use linkstone_sql::{Query, Tx, sql};

use super::{
    filter::{Filter, Selection},
    layout,
    route::{FIRST_WINDOW, IndexChoice, WINDOW_GROWTH},
    search::{self, Goal},
    tallies::NONE,
};
use crate::{Links, Result};

/// The links that a filter finds, as the table was at a position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tallied {
    pub as_of: Position,
    pub links: u64,
    /// Expired ones too.
    pub disabled: u64,
}

impl Links {
    /// `None` unless the filter has no more than an owner, a domain and one tag.
    pub async fn tallied(&self, filter: &Filter) -> Result<Option<Tallied>> {
        let tag = match &filter.tags[..] {
            [] => NONE.to_owned(),
            [tag] => Tags::fold(tag),
            _ => return Ok(None),
        };
        let columns = "(SELECT position FROM links_checkpoint) AS as_of,
            CAST(sum(links) AS BIGINT) AS links, CAST(sum(disabled) AS BIGINT) AS disabled";
        let Some(select) = self.select_tallies(columns, filter).await? else { return Ok(None) };
        let row = self.db.fetch_one(select.and("AND tag = ?", [tag.into()])).await?;
        Ok(Some(Tallied {
            as_of: row.count("as_of")?,
            links: row.count("links")?,
            disabled: row.count("disabled")?,
        }))
    }

    /// Up to `limit` spellings of tags, each with its number of links. Those of the oldest links come last. `None` unless
    /// the filter has no more than an owner and a domain.
    pub async fn tallied_tags(&self, filter: &Filter, limit: usize) -> Result<Option<Vec<(String, u64)>>> {
        if !filter.tags.is_empty() {
            return Ok(None);
        }
        let columns = "spelling, CAST(sum(links) AS BIGINT) AS links";
        let Some(select) = self.select_tallies(columns, filter).await? else { return Ok(None) };
        let rest =
            "AND spelling <> '' GROUP BY spelling ORDER BY min(created_at) DESC, min(seq) DESC LIMIT ?";
        let mut tags = Vec::new();
        for row in self.db.with_long_timeout().fetch(select.and(rest, [limit.into()])).await? {
            tags.push((row.get("spelling")?, row.count("links")?));
        }
        Ok(Some(tags))
    }

    /// How many links [`Links::scan`] finds up to the one with the `seq` of `through`.
    pub async fn count_matching(
        &self,
        filter: &Filter,
        external_id: Option<&str>,
        through: Position,
        now: Time,
    ) -> Result<u64> {
        if external_id.is_none()
            && let Some(tallied) = self.tallied(filter).await?
            && tallied.as_of <= through
        {
            return Ok(tallied.links);
        }
        let filter = &self.with_folded_tag(filter).await?;
        let mut read = self.snapshot().await?;
        let mut count = 0;
        for selection in &Selection::all_for(filter, external_id) {
            count += match &filter.text {
                Some(text) => {
                    search::find(&mut read, text, selection, through + 1, Goal::Count, now).await?.count
                }
                None => count_one_by_one(&mut read, selection, through, now).await?,
            };
        }
        read.commit().await?;
        Ok(count)
    }

    /// Up to an open `WHERE` clause, without the filter's tags. `None` if the tallies cannot tell.
    async fn select_tallies(&self, columns: &str, filter: &Filter) -> Result<Option<Query>> {
        let Filter { owner, domain, tags: _, state: None, destination_host: None, keys: None, text: None } =
            filter
        else {
            return Ok(None);
        };
        if self.layout().await? < layout::CURRENT {
            return Ok(None);
        }
        let mut select = sql(format!("SELECT {columns} FROM link_tallies WHERE true"));
        if let Some(owner) = owner {
            select = select.and("AND owner = ?", [owner.as_str().into()]);
        }
        if let Some(domain) = domain {
            select = select.and("AND domain = ?", [domain.as_ref().map_or(NONE, Host::as_str).into()]);
        }
        Ok(Some(select))
    }
}

async fn count_one_by_one(
    read: &mut Tx,
    selection: &Selection<'_>,
    through: Position,
    now: Time,
) -> Result<u64> {
    let (select, route) = match selection.select_by_keys() {
        Some(select) => (select, IndexChoice::All),
        None => {
            let route = narrowest(read, &selection.routes()).await?;
            (route.select_links("links.seq", read.dialect()), route)
        }
    };
    let select = selection.restrict(select, route, now).and("AND 0 + links.seq <= ?", [through.into()]);
    let rows = read.fetch(select.within("SELECT count(*) FROM (", ") AS found")).await?;
    Ok(rows.first().map_or(Ok(0), |row| row.count(0))?)
}

/// One that has at most a few times as many entries as the narrowest.
async fn narrowest<'a>(read: &mut Tx, routes: &[IndexChoice<'a>]) -> Result<IndexChoice<'a>> {
    if routes.len() < 2 {
        return Ok(routes.first().copied().unwrap_or(IndexChoice::All));
    }
    let mut window = FIRST_WINDOW;
    loop {
        for route in routes.iter().rev() {
            if route.has_at_most(read, window).await? {
                return Ok(*route);
            }
        }
        window = window.saturating_mul(WINDOW_GROWTH);
    }
}
