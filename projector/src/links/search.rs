//! Search by words, each of which may be any part of an alias, a title, a tag or a destination.
//!
//! The trigram index finds candidates among the links that it holds. Newer links are scanned, and a common word fills
//! its page from that scan alone. The index is shared by all owners, so an owner's search uses it only where it has
//! fewer candidates than the owner has links.

use linkstone_domain::{Time, search};
use linkstone_event_store::Position;
use linkstone_sql::{CancellableRead, Dialect, Query, Row, Value, sql};

use super::{
    filter::Selection,
    route::{FIRST_WINDOW, IndexChoice, WINDOW_GROWTH},
    row::{COLUMNS, PAGE_BYTES},
    search_index::TEXT,
};
use crate::Result;

/// So many of an owner's links are scanned before the index is asked, which is costly for a common word.
const OWN_LINKS_SCANNED_FIRST: usize = 1024;
/// A word is rare if the index has at most so many candidates for it.
const RARE_WORD_LINKS: usize = 4096;
const WORDS_PROBED: usize = 4;

/// Up to `limit` matching links with a `seq` below `before`, highest first.
pub(super) async fn find(
    read: &mut CancellableRead,
    text: &str,
    selection: &Selection<'_>,
    before: Option<Position>,
    limit: usize,
    now: Time,
) -> Result<Vec<Row>> {
    let (words, before) = (search::words(text), before.unwrap_or(Position::MAX));
    let trigrams = Trigrams::of(&words, read.dialect());
    let route = selection.filter.owner.as_deref().map_or(IndexChoice::All, IndexChoice::Owner);
    let mut search = Search { read, words, selection, route, now, before, limit, rows: Vec::new() };
    match (selection.select_by_keys(), trigrams) {
        (Some(select), _) => {
            search.take(select, IndexChoice::All, "0 + seq", "ORDER BY 0 + seq DESC", 0).await?
        }
        (None, None) => search.scan_down_to(0).await?,
        (None, Some(trigrams)) if route == IndexChoice::All => search.among_all(&trigrams).await?,
        (None, Some(trigrams)) => search.among_own(&trigrams).await?,
    }
    Ok(search.rows)
}

/// A search under way, from newer links to older ones.
struct Search<'a> {
    read: &'a mut CancellableRead,
    words: Vec<String>,
    selection: &'a Selection<'a>,
    /// What a scan reads: the owner's links, or all.
    route: IndexChoice<'a>,
    now: Time,
    /// The links from this `seq` up have been searched.
    before: Position,
    limit: usize,
    rows: Vec<Row>,
}

impl Search<'_> {
    async fn among_all(&mut self, trigrams: &Trigrams) -> Result<()> {
        let first_unindexed = self.first_unindexed().await?;
        self.scan_down_to(first_unindexed).await?;
        let rare = self.rare_word().await?;
        self.look_up_down_to(rare.as_ref().unwrap_or(trigrams), 0).await
    }

    async fn among_own(&mut self, trigrams: &Trigrams) -> Result<()> {
        if self.own_window_end(FIRST_WINDOW).await? == 0 {
            return self.scan_down_to(0).await;
        }
        let end = self.own_window_end(OWN_LINKS_SCANNED_FIRST).await?.min(self.first_unindexed().await?);
        self.scan_down_to(end).await?;
        let rare = self.rare_word().await?;
        let (trigrams, mut window) = (rare.as_ref().unwrap_or(trigrams), FIRST_WINDOW);
        while !self.is_done() {
            let own_end = self.own_window_end(window).await?;
            let index_end = if own_end == 0 { 0 } else { self.index_window_end(trigrams, window).await? };
            if index_end < own_end {
                self.look_up_down_to(trigrams, index_end).await?;
            } else {
                self.scan_down_to(own_end).await?;
            }
            window = window.saturating_mul(WINDOW_GROWTH);
        }
        Ok(())
    }

    /// One of several words that few links have. SQLite reads most of a common word's entries to intersect them with
    /// another's, which costs far more than checking the rare word's links. PostgreSQL skips those entries.
    async fn rare_word(&mut self) -> Result<Option<Trigrams>> {
        if self.is_done() || self.words.len() < 2 || self.read.dialect() == Dialect::Postgres {
            return Ok(None);
        }
        let each = self.words.chunks(1).filter_map(|word| Trigrams::of(word, Dialect::Sqlite));
        for trigrams in Vec::from_iter(each.take(WORDS_PROBED)) {
            if self.index_window_end(&trigrams, RARE_WORD_LINKS).await? == 0 {
                return Ok(Some(trigrams));
            }
        }
        Ok(None)
    }

    fn is_done(&self) -> bool {
        self.rows.len() >= self.limit || PAGE_BYTES.is_reached_by(&self.rows) || self.before <= 1
    }

    async fn first_unindexed(&mut self) -> Result<Position> {
        Ok(self.position(sql("SELECT searchable_through FROM links_checkpoint")).await? + 1)
    }

    /// The `seq` that a scan reaches after so many of the owner's links, or 0 if fewer are left.
    async fn own_window_end(&mut self, window: usize) -> Result<Position> {
        let last = format!("AND seq < ? {} LIMIT 1 OFFSET ?", self.route.order_by(&["seq"], "DESC"));
        let entries = self.route.select_entries("seq", self.read.dialect());
        self.position(entries.and(&last, [self.before.into(), window.into()])).await
    }

    /// The same for the index's candidates. PostgreSQL's come in no order, so they are of use only if they all fit the
    /// window, and otherwise count as getting nowhere.
    async fn index_window_end(&mut self, trigrams: &Trigrams, window: usize) -> Result<Position> {
        let before = Value::from(self.before);
        let select = match self.read.dialect() {
            Dialect::Sqlite => trigrams
                .restrict(sql("SELECT rowid FROM link_search WHERE"))
                .and("AND rowid < ? ORDER BY rowid DESC", [before]),
            Dialect::Postgres => trigrams
                .restrict(sql("SELECT $1 FROM link_search WHERE").bind(self.before))
                .and("AND 0 + seq < ?", [before]),
        };
        self.position(select.and("LIMIT 1 OFFSET ?", [window.into()])).await
    }

    async fn scan_down_to(&mut self, end: Position) -> Result<()> {
        let select = self.route.select_links(COLUMNS, self.read.dialect());
        self.take(select, self.route, "links.seq", &self.route.order_by(&["seq"], "DESC"), end).await
    }

    async fn look_up_down_to(&mut self, trigrams: &Trigrams, end: Position) -> Result<()> {
        let select = |from| trigrams.restrict(sql(format!("SELECT {COLUMNS} FROM {from} WHERE")));
        let (select, seq) = match (self.read.dialect(), self.route) {
            (Dialect::Sqlite, _) => {
                (select("link_search CROSS JOIN links ON seq = link_search.rowid"), "link_search.rowid")
            }
            (Dialect::Postgres, IndexChoice::All) => {
                (select("link_search JOIN links ON links.seq = link_search.seq"), "link_search.seq")
            }
            // The candidates are known to be few. Left to its estimate, the planner might walk the whole table.
            (Dialect::Postgres, _) => {
                (select("links WHERE seq = ANY(ARRAY(SELECT seq FROM link_search").and("))", []), "0 + seq")
            }
        };
        self.take(select, IndexChoice::All, seq, &format!("ORDER BY {seq} DESC"), end).await
    }

    /// Adds the matches among what `select` finds through `route`, down to and including the `seq` of `end`.
    async fn take(
        &mut self,
        select: Query,
        route: IndexChoice<'_>,
        seq: &str,
        order_by: &str,
        end: Position,
    ) -> Result<()> {
        if self.is_done() || end >= self.before {
            return Ok(());
        }
        let select =
            containing(self.selection.restrict(select, route, self.now), &self.words, self.read.dialect());
        let rest = format!("AND {seq} >= ? AND {seq} < ? {order_by} LIMIT ?");
        let values: [Value; 3] = [end.into(), self.before.into(), (self.limit - self.rows.len()).into()];
        self.rows.extend(self.read.fetch(select.and(&rest, values).up_to(PAGE_BYTES)).await?);
        self.before = end;
        Ok(())
    }

    /// The one number that a query answers, or 0 if it has no row.
    async fn position(&mut self, query: Query) -> Result<Position> {
        Ok(self.read.fetch(query).await?.first().map_or(Ok(0), |row| row.count(0))?)
    }
}

/// Keeps the links that have all these words.
pub(super) fn containing(select: Query, words: &[String], dialect: Dialect) -> Query {
    let condition = format!("AND {}({TEXT}, ?) > 0", dialect.pick("instr", "strpos"));
    words.iter().fold(select, |select, word| select.and(&condition, [word.as_str().into()]))
}

/// What asks the index for the links that have every trigram of some words.
struct Trigrams {
    condition: String,
    patterns: Vec<String>,
}

impl Trigrams {
    /// `None` if no word has one.
    fn of(words: &[String], dialect: Dialect) -> Option<Self> {
        let words = words.iter().filter(|word| word.chars().count() >= 3);
        let patterns: Vec<_> = match dialect {
            Dialect::Sqlite => {
                words.map(|word| quoted_trigrams(word)).reduce(|all, more| all + &more).into_iter().collect()
            }
            // PostgreSQL makes trigrams of letters and digits only.
            Dialect::Postgres => words
                .filter(|word| word.contains(char::is_alphanumeric))
                .map(|word| {
                    format!("%{}%", word.replace('\\', "\\\\").replace('%', "\\%").replace('_', "\\_"))
                })
                .collect(),
        };
        let condition =
            vec![dialect.pick("link_search MATCH ?", "text LIKE ?"); patterns.len()].join(" AND ");
        (!patterns.is_empty()).then_some(Self { condition, patterns })
    }

    /// `select` ends in `WHERE`.
    fn restrict(&self, select: Query) -> Query {
        select.and(&self.condition, self.patterns.iter().map(|pattern| pattern.as_str().into())).unprepared()
    }
}

fn quoted_trigrams(word: &str) -> String {
    let quoted = |trigram: &[char]| format!("\"{}\" ", String::from_iter(trigram).replace('"', "\"\""));
    Vec::from_iter(word.chars()).windows(3).map(quoted).collect()
}
