//! The indexes through which a query can reach its links.
//!
//! The choice is made here and not by the planner. SQLite has no statistics, and PostgreSQL's assume that columns are
//! independent, so either may read every owner's links to find one owner's few.

use linkstone_sql::{Dialect, Query, Tx, sql};

use crate::Result;

/// The stretch of an index that a query reads before it looks for a better one. An owner with no more links than this is
/// always served from their own links, at a cost that other owners' links do not affect.
pub(super) const FIRST_WINDOW: usize = 20_000;
/// Each window is this many times the one before, so that a long walk takes few statements.
pub(super) const WINDOW_GROWTH: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum IndexChoice<'a> {
    Owner(&'a str),
    DestinationHost(&'a str),
    Tag(&'a str),
    Domain(&'a str),
    Disabled,
    Expiring,
    All,
}

impl<'a> IndexChoice<'a> {
    /// The table that has the index.
    pub fn table(self) -> &'static str {
        if matches!(self, Self::Tag(_)) { "link_tags" } else { "links" }
    }

    /// Selects from the index alone, up to an open `WHERE` clause.
    pub fn select_entries(self, columns: &str, dialect: Dialect) -> Query {
        self.select(columns, self.table(), dialect)
    }

    /// Selects from the links that the index leads to, up to an open `WHERE` clause.
    pub fn select_links(self, columns: &str, dialect: Dialect) -> Query {
        match self {
            // SQLite never reorders a cross join.
            Self::Tag(_) => self
                .select(columns, "link_tags CROSS JOIN links", dialect)
                .and("AND links.seq = link_tags.seq", []),
            _ => self.select_entries(columns, dialect),
        }
    }

    pub async fn has_at_most(self, read: &mut Tx, entries: usize) -> Result<bool> {
        let beyond = format!("{} LIMIT 1 OFFSET ?", self.order_by(&["created_at", "seq"], "DESC"));
        Ok(read
            .fetch(self.select_entries("seq", read.dialect()).and(&beyond, [entries.into()]))
            .await?
            .is_empty())
    }

    /// An `ORDER BY` clause that only this index can satisfy without sorting.
    pub fn order_by(self, columns: &[&str], direction: &str) -> String {
        let columns = self.key().map(|(column, _)| column).into_iter().chain(columns.iter().copied());
        let terms: Vec<_> = columns.map(|column| format!("{}.{column} {direction}", self.table())).collect();
        format!("ORDER BY {}", terms.join(", "))
    }

    fn select(self, columns: &str, from: &str, dialect: Dialect) -> Query {
        let query = sql(format!("SELECT {columns} FROM {from} WHERE")).unprepared();
        match (self, self.key()) {
            // With a plain `=`, PostgreSQL would drop the column from the order, and might then filter a wider index.
            (_, Some((column, value))) => {
                query.and(&format!("{column} = {}", dialect.pick("?", "ANY(ARRAY[?])")), [value.into()])
            }
            (Self::Disabled, _) => query.and("disabled > 0", []),
            (Self::Expiring, _) => query.and("expires_at IS NOT NULL", []),
            _ => query.and("true", []),
        }
    }

    /// The index's first column and its value.
    fn key(self) -> Option<(&'static str, &'a str)> {
        match self {
            Self::Owner(owner) => Some(("owner", owner)),
            Self::DestinationHost(host) => Some(("destination_host", host)),
            Self::Tag(tag) => Some(("tag", tag)),
            Self::Domain(host) => Some(("domain", host)),
            Self::Disabled | Self::Expiring | Self::All => None,
        }
    }

    /// Adds the route's condition in a form that no index can serve, for a query that takes another route.
    pub fn check_each_row(self, query: Query) -> Query {
        match (self, self.key()) {
            // Unlike `EXISTS`, PostgreSQL does not turn this into a join.
            (Self::Tag(tag), _) => query.and(
                "AND (SELECT 1 FROM link_tags WHERE link_tags.seq = links.seq AND tag || '' = ?) IS NOT NULL",
                [tag.into()],
            ),
            (_, Some((column, value))) => query.and(&format!("AND {column} || '' = ?"), [value.into()]),
            (Self::Disabled, _) => query.and("AND disabled + 0 > 0", []),
            (Self::Expiring, _) => query.and("AND expires_at + 0 IS NOT NULL", []),
            _ => query,
        }
    }
}
