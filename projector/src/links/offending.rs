//! The links that a takedown would stop.
//!
//! No index of the table has a host's subdomains together. But a host is part of the text that a search compares, so the
//! search index can rule most links out. Where it cannot, the table is read, a bounded stretch at a time.

use linkstone_domain::{Host, LinkKey, Offender};
use linkstone_event_store::Position;
use linkstone_sql::{Query, Row, Tx, sql};

use super::{
    route::IndexChoice,
    row::rule_host_entry,
    search_piece::{self, Candidates, Piece},
    search_terms,
};
use crate::{Links, Result};

const COLUMNS: &str = "seq, key, owner, destination";
const STRETCH_ROWS: usize = 50_000;
const STRETCH_PIECES: usize = 16;
/// More would take longer to look up than a stretch of the table takes to read.
const MAX_CANDIDATES: usize = 5000;

#[derive(Clone, Debug)]
pub struct OffendingLink {
    pub key: LinkKey,
    pub owner: String,
    /// The main one.
    pub destination: String,
}

/// An offender's links in one stretch of the table.
struct Stretch {
    /// Up to an open `WHERE` clause.
    select: Query,
    /// Its last `seq`, unless the table ends with it.
    end: Option<Position>,
}

impl Links {
    /// Up to `limit` of an offender's links that redirect, or that their owner can make redirect, oldest first from after
    /// a `seq`. Also returns the `seq` to go on from, unless the table ends. A page may be empty before that.
    pub async fn offending(
        &self,
        offender: &Offender,
        after: Position,
        limit: usize,
    ) -> Result<(Vec<OffendingLink>, Option<Position>)> {
        let mut read = self.snapshot().await?;
        let (route, Stretch { select, end }) = match offender {
            Offender::Owner(owner) => (IndexChoice::Owner(owner), of_owner(&mut read, owner, after).await?),
            Offender::Host(host) => (IndexChoice::All, of_host(&mut read, host, after).await?),
        };
        let rest =
            format!("AND disabled < 2 AND expiry_recorded = 0 {} LIMIT ?", route.order_by(&["seq"], "ASC"));
        let rows = read.fetch(select.and(&rest, [limit.into()])).await?;
        read.commit().await?;

        let next = rows.get(limit - 1).map(|last| last.count("seq")).transpose()?.or(end);
        let link = |row: &Row| {
            let key = LinkKey::from_stored(row.get::<&str>("key")?);
            Ok(OffendingLink { key, owner: row.get("owner")?, destination: row.get("destination")? })
        };
        Ok((rows.iter().map(link).collect::<Result<_>>()?, next))
    }
}

async fn of_owner(read: &mut Tx, owner: &str, after: Position) -> Result<Stretch> {
    let route = IndexChoice::Owner(owner);
    let end = end_of_stretch(read, route, after).await?;
    let bounds = [after.into(), end.unwrap_or(Position::MAX).into()];
    let select = route.select_links(COLUMNS, read.dialect()).and("AND seq > ? AND seq <= ?", bounds);
    Ok(Stretch { select, end })
}

async fn of_host(read: &mut Tx, host: &Host, after: Position) -> Result<Stretch> {
    let select = |stretch| sql(format!("SELECT {COLUMNS} FROM links WHERE {stretch}")).unprepared();
    if let Some((candidates, end)) = ask_search_index(read, host, after).await? {
        let stretch = "seq IN ($1)";
        let select = leading_to(select(stretch).bind_list(candidates), host, stretch);
        return Ok(Stretch { select, end: Some(end) });
    }
    let end = end_of_stretch(read, IndexChoice::All, after).await?;
    let stretch = "seq > $1 AND seq <= $2";
    let select = leading_to(select(stretch).bind(after).bind(end.unwrap_or(Position::MAX)), host, stretch);
    Ok(Stretch { select, end })
}

async fn end_of_stretch(read: &mut Tx, route: IndexChoice<'_>, after: Position) -> Result<Option<Position>> {
    let last = format!("AND seq > ? {} LIMIT 1 OFFSET ?", route.order_by(&["seq"], "ASC"));
    let last = route.select_entries("seq", read.dialect()).and(&last, [after.into(), STRETCH_ROWS.into()]);
    Ok(read.fetch(last).await?.first().map(|row| row.count("seq")).transpose()?)
}

/// The next links whose text may have the host, and the `seq` up to which no other has. `None` if the index is no help.
async fn ask_search_index(
    read: &mut Tx,
    host: &Host,
    after: Position,
) -> Result<Option<(Vec<Position>, Position)>> {
    let searchable = search_piece::searchable_through(read).await?;
    // An IPv4 address has a second spelling, with other terms.
    if after >= searchable || host.mapped().is_some() {
        return Ok(None);
    }
    let select = sql("SELECT seq, buckets FROM link_search_pieces
         WHERE seq >= (SELECT max(seq) FROM link_search_pieces WHERE seq <= $1) ORDER BY seq LIMIT $2");
    let rows = read.fetch(select.bind(after + 1).bind(STRETCH_PIECES + 1)).await?;
    let pieces: Vec<_> = rows.iter().map(Piece::of).collect::<Result<_>>()?;
    let terms = search_terms::of_words(&[host.as_str().to_owned()]);
    let bitmaps = search_piece::candidates(read, &pieces[..pieces.len().min(STRETCH_PIECES)], &terms).await?;

    let mut candidates = Vec::new();
    let mut end = None;
    for (n, bitmap) in bitmaps.into_iter().enumerate() {
        let Candidates::Some(offsets) = bitmap else { break };
        if candidates.len() + offsets.len() as usize > MAX_CANDIDATES {
            break;
        }
        let seqs = offsets.into_iter().map(|offset| pieces[n].first.saturating_add(offset));
        candidates.extend(seqs.filter(|seq| *seq > after));
        end = Some(pieces.get(n + 1).map_or(searchable, |next| next.first - 1));
    }
    Ok(end.map(|end| (candidates, end)))
}

/// `stretch` is the condition on `seq` that `select` has.
fn leading_to(select: Query, host: &Host, stretch: &str) -> Query {
    let mapped = host.mapped().unwrap_or_else(|| host.clone());
    let subdomains = Host::from_stored(format!("%.{}", host.as_str().replace('_', "!_")));
    let spellings = [host, &mapped, &subdomains];
    let matches = |column| format!("({column} || '' IN (?, ?) OR {column} LIKE ? ESCAPE '!')");
    let by_rules = format!("OR seq IN (SELECT seq FROM link_tags WHERE {stretch} AND {}))", matches("tag"));
    select
        .and(&format!("AND ({}", matches("destination_host")), spellings.map(|host| host.as_str().into()))
        .and(&by_rules, spellings.map(|host| rule_host_entry(host).into()))
}
