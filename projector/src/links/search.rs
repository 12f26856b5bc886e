//! Search by words, each of which may be any part of an alias, a title, a tag or a destination.
//!
//! The newest links are scanned, and the index names candidates among the others. It is shared by all owners and knows
//! no filter. So a search changes over to reading a filter's own links as soon as those are few beside its work so far.

use linkstone_domain::{Time, search};
use linkstone_event_store::Position;
use linkstone_sql::{Dialect, Query, Row, Tx, sql};

use super::{
    filter::Selection,
    route::{FIRST_WINDOW, IndexChoice, WINDOW_GROWTH},
    row::{COLUMNS, PAGE_BYTES},
    search_index::TEXT,
    search_piece::{self, Candidates, Piece},
    search_terms,
};
use crate::Result;

/// Each read of pieces or of candidates is larger than the one before, up to these.
const MAX_PIECES_AT_ONCE: usize = 32;
const MAX_CANDIDATES_AT_ONCE: usize = 4096;
const FIRST_CANDIDATES: usize = 64;
/// Reading a piece's bitmaps costs about as much as checking this many links.
const WORK_OF_A_PIECE: usize = 50;
/// A filter with no more links than this never needs the index.
const FEW_LINKS: usize = 2000;

#[derive(Clone, Copy)]
pub(super) enum Goal {
    /// Up to this many rows.
    Rows(usize),
    Count,
}

#[derive(Default)]
pub(super) struct Found {
    pub rows: Vec<Row>,
    pub count: u64,
}

/// The matching links with a `seq` below `before`, highest first.
pub(super) async fn find(
    read: &mut Tx,
    text: &str,
    selection: &Selection<'_>,
    before: Position,
    goal: Goal,
    now: Time,
) -> Result<Found> {
    let words = search::words(text);
    let found = Found::default();
    let mut search =
        Search { read, words, selection, now, goal, before, found, work: 0, work_at_next_probe: 0 };
    match selection.select_by_keys() {
        Some(select) => search.take(select, IndexChoice::All, Order::Sorted, 0).await?,
        None => Box::pin(search.run()).await?,
    }
    Ok(search.found)
}

/// A search under way, from newer links to older ones.
struct Search<'a> {
    read: &'a mut Tx,
    words: Vec<String>,
    selection: &'a Selection<'a>,
    now: Time,
    goal: Goal,
    /// The links from this `seq` up have been searched.
    before: Position,
    found: Found,
    /// In links that were checked.
    work: usize,
    work_at_next_probe: usize,
}

/// How a statement brings its links into order.
#[derive(Clone, Copy)]
enum Order {
    OfTheIndex,
    Sorted,
}

impl Search<'_> {
    async fn run(&mut self) -> Result<()> {
        self.finish_if_a_filter_is_narrow().await?;
        let searchable = search_piece::searchable_through(self.read).await?;
        self.scan_down_to(searchable + 1).await?;

        let terms = search_terms::of_words(&self.words);
        let mut at_once = 2;
        while !self.is_done() {
            let select =
                sql("SELECT seq, buckets FROM link_search_pieces WHERE seq < $1 ORDER BY seq DESC LIMIT $2");
            let rows = self.read.fetch(select.bind(self.before).bind(at_once)).await?;
            let pieces: Vec<_> = rows.iter().map(Piece::of).collect::<Result<_>>()?;
            let Some(oldest) = pieces.last() else { return self.scan_down_to(0).await };
            let candidates = search_piece::candidates(self.read, &pieces, &terms).await?;
            self.work += pieces.len() * WORK_OF_A_PIECE;
            self.check_pieces(&pieces, candidates).await?;
            self.before = self.before.min(oldest.first);
            self.finish_if_a_filter_is_narrow().await?;
            at_once = (at_once * WINDOW_GROWTH).min(MAX_PIECES_AT_ONCE);
        }
        Ok(())
    }

    async fn check_pieces(&mut self, pieces: &[Piece], candidates: Vec<Candidates>) -> Result<()> {
        let mut gathered = Vec::new();
        for (piece, candidates) in pieces.iter().zip(candidates) {
            let Candidates::Some(offsets) = candidates else {
                self.check(std::mem::take(&mut gathered)).await?;
                self.scan_down_to(piece.first).await?;
                self.work += search_piece::MAX_LINKS;
                self.finish_if_a_filter_is_narrow().await?;
                continue;
            };
            for offset in offsets.into_iter().rev() {
                let seq = piece.first.saturating_add(offset);
                if seq < self.before {
                    gathered.push(seq);
                }
                if gathered.len() >= self.work.clamp(FIRST_CANDIDATES, MAX_CANDIDATES_AT_ONCE) {
                    self.check(std::mem::take(&mut gathered)).await?;
                    if self.is_done() {
                        return Ok(());
                    }
                }
            }
        }
        self.check(gathered).await
    }

    /// `candidates` are the next ones, highest first.
    async fn check(&mut self, candidates: Vec<Position>) -> Result<()> {
        let Some(&lowest) = candidates.last() else { return Ok(()) };
        self.work += candidates.len();
        let select = sql(format!("SELECT {} FROM links WHERE seq IN ($1)", self.columns()));
        self.take(select.bind_list(candidates).unprepared(), IndexChoice::All, Order::Sorted, lowest).await?;
        self.finish_if_a_filter_is_narrow().await
    }

    async fn finish_if_a_filter_is_narrow(&mut self) -> Result<()> {
        if self.is_done() || self.work < self.work_at_next_probe {
            return Ok(());
        }
        let window = (self.work * WINDOW_GROWTH).max(FEW_LINKS);
        self.work_at_next_probe = window / 2;
        for route in self.selection.routes().into_iter().rev() {
            if let IndexChoice::Owner(_) = route {
                if route.has_at_most(self.read, window.max(FIRST_WINDOW)).await? {
                    return self.scan_down_to(0).await;
                }
            } else if route.has_at_most(self.read, window).await? {
                let select = route.select_links(self.columns(), self.read.dialect());
                return self.take(select, route, Order::Sorted, 0).await;
            }
        }
        Ok(())
    }

    fn is_done(&self) -> bool {
        let rows = &self.found.rows;
        let has_enough = matches!(self.goal, Goal::Rows(limit) if rows.len() >= limit);
        has_enough || PAGE_BYTES.is_reached_by(rows) || self.before <= 1
    }

    fn columns(&self) -> &'static str {
        match self.goal {
            Goal::Rows(_) => COLUMNS,
            Goal::Count => "links.seq",
        }
    }

    /// Reads the owner's links, or all.
    async fn scan_down_to(&mut self, end: Position) -> Result<()> {
        let route = self.selection.filter.owner.as_deref().map_or(IndexChoice::All, IndexChoice::Owner);
        let select = route.select_links(self.columns(), self.read.dialect());
        self.take(select, route, Order::OfTheIndex, end).await
    }

    /// Adds the matches among what `select` finds through `route`, down to and including the `seq` of `end`.
    async fn take(
        &mut self,
        select: Query,
        route: IndexChoice<'_>,
        order: Order,
        end: Position,
    ) -> Result<()> {
        if self.is_done() || end >= self.before {
            return Ok(());
        }
        // The sum keeps the planner from walking the table for the sake of its order.
        let (seq, order_by) = match order {
            Order::OfTheIndex => ("links.seq", route.order_by(&["seq"], "DESC")),
            Order::Sorted => ("0 + links.seq", "ORDER BY 0 + links.seq DESC".to_owned()),
        };
        let select =
            containing(self.selection.restrict(select, route, self.now), &self.words, self.read.dialect())
                .and(&format!("AND {seq} >= ? AND {seq} < ?"), [end.into(), self.before.into()]);
        if let Goal::Rows(limit) = self.goal {
            let page = select.and(&format!("{order_by} LIMIT ?"), [(limit - self.found.rows.len()).into()]);
            self.found.rows.extend(self.read.fetch(page.up_to(PAGE_BYTES)).await?);
        } else {
            for row in self.read.fetch(select.within("SELECT count(*) FROM (", ") AS found")).await? {
                self.found.count += row.count(0)?;
            }
        }
        self.before = end;
        Ok(())
    }
}

/// Keeps the links that have all these words.
pub(super) fn containing(select: Query, words: &[String], dialect: Dialect) -> Query {
    let condition = format!("AND {}({TEXT}, ?) > 0", dialect.pick("instr", "strpos"));
    words.iter().fold(select, |select, word| select.and(&condition, [word.as_str().into()]))
}
