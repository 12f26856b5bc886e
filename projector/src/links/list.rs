//! Owners' lists. A page costs the same wherever it is in the list.

use linkstone_domain::{Host, LinkKey, State, Time};
use linkstone_event_store::Position;
use linkstone_sql::{Query, sql};

use super::row::{self, COLUMNS};
use crate::{LinkRow, Links, Result};

/// Conditions that must all hold.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub owner: Option<String>,
    pub state: Option<State>,
    pub tag: Option<String>,
    /// `Some(None)` is the default domain.
    pub domain: Option<Option<Host>>,
    pub destination_host: Option<Host>,
    pub keys: Option<Vec<LinkKey>>,
    /// Any part of the alias, title or destination, in any case.
    pub text: Option<String>,
}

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
        after: Option<Cursor>,
        limit: usize,
        now: Time,
    ) -> Result<Vec<LinkRow>> {
        if let Some(text) = &filter.text {
            return self.search(text, filter, after.map(|cursor| cursor.seq), limit, now).await;
        }
        let (mut query, order) = match &filter.tag {
            Some(tag) => {
                let join = format!(
                    "SELECT {COLUMNS} FROM link_tags JOIN links ON links.seq = link_tags.seq WHERE tag = $1"
                );
                (sql(join).bind(tag.as_str()), "link_tags")
            }
            None => (sql(format!("SELECT {COLUMNS} FROM links WHERE true")), "links"),
        };
        query = Filter { tag: None, ..filter.clone() }.restrict(query, now, filter.tag.is_none());
        if let Some(Cursor { created_at, seq }) = after {
            query = query.and(
                &format!("AND ({order}.created_at, {order}.seq) < (?, ?)"),
                [created_at.into(), seq.into()],
            );
        }
        query =
            query.and(&format!("ORDER BY {order}.created_at DESC, {order}.seq DESC LIMIT ?"), [limit.into()]);
        self.db.fetch(query.unprepared()).await?.iter().map(row::decode).collect()
    }
}

impl Filter {
    /// Adds every condition but `text`.
    ///
    /// SQLite has no statistics to choose an index by. So conditions stand here with the narrowest first, and all but
    /// the first are hidden from their indexes, or all of them if the query has a better way in.
    pub(super) fn restrict(&self, mut query: Query, now: Time, mut may_use_index: bool) -> Query {
        if let Some(keys) = &self.keys {
            let marks = if keys.is_empty() { "NULL".to_owned() } else { vec!["?"; keys.len()].join(", ") };
            query = query.and(&format!("AND key IN ({marks})"), keys.iter().map(|key| key.as_str().into()));
            may_use_index = false;
        }
        let rare_state = matches!(self.state, Some(State::Disabled | State::Expired));
        let equalities = [
            ("destination_host", self.destination_host.as_ref().map(Host::as_str), true),
            ("owner", self.owner.as_deref(), !rare_state),
            (
                "domain",
                self.domain.as_ref().and_then(|domain| domain.as_ref().map(Host::as_str)),
                !rare_state,
            ),
        ];
        for (column, value, narrowest) in equalities {
            if let Some(value) = value {
                let hide = if std::mem::take(&mut may_use_index) && narrowest { "" } else { " || ''" };
                query = query.and(&format!("AND {column}{hide} = ?"), [value.into()]);
            }
        }
        if let Some(None) = self.domain {
            query = query.and("AND domain IS NULL", []);
        }
        if let Some(tag) = &self.tag {
            let tagged = "AND EXISTS (SELECT 1 FROM link_tags WHERE link_tags.seq = links.seq AND tag = ?)";
            query = query.and(tagged, [tag.as_str().into()]);
        }
        let unexpired = "expiry_recorded = 0 AND (expires_at IS NULL OR expires_at > ?)";
        let state = match self.state {
            None => return query,
            Some(State::Active) => format!("AND disabled = 0 AND {unexpired}"),
            Some(State::Disabled) => format!("AND disabled > 0 AND {unexpired}"),
            Some(State::Expired) => format!("AND expires_at IS NOT NULL AND NOT ({unexpired})"),
        };
        query.and(&state, [now.into()])
    }
}
