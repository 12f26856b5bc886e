//! What a list or a search asks for, as SQL conditions.

use linkstone_domain::{Host, LinkKey, State, Time};
use linkstone_sql::{Query, sql};

use super::{route::Route, row::COLUMNS};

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

impl Filter {
    /// The indexes that each hold every matching link, the owner's first.
    pub(super) fn routes(&self) -> Vec<Route<'_>> {
        let routes = [
            self.owner.as_deref().map(Route::Owner),
            self.destination_host.as_ref().map(|host| Route::DestinationHost(host.as_str())),
            self.tag.as_deref().map(Route::Tag),
            (self.state == Some(State::Disabled)).then_some(Route::Disabled),
            (self.state == Some(State::Expired)).then_some(Route::Expiring),
            self.domain.iter().flatten().next().map(|host| Route::Domain(host.as_str())),
        ];
        routes.into_iter().flatten().collect()
    }

    /// Selects the links with one of `keys`, if the filter has any, up to an open `WHERE` clause.
    pub(super) fn select_by_keys(&self) -> Option<Query> {
        let keys = self.keys.as_ref()?;
        let marks = if keys.is_empty() { "NULL".to_owned() } else { vec!["?"; keys.len()].join(", ") };
        let select = sql(format!("SELECT {COLUMNS} FROM links WHERE")).unprepared();
        Some(select.and(&format!("key IN ({marks})"), keys.iter().map(|key| key.as_str().into())))
    }

    /// Adds every condition but `keys`, `text` and that of the route which the query has taken.
    pub(super) fn restrict(&self, query: Query, taken: Route, now: Time) -> Query {
        let others = self.routes().into_iter().filter(|route| *route != taken);
        let mut query = others.fold(query, |query, route| route.check_each_row(query));
        if let Some(None) = self.domain {
            query = query.and("AND domain IS NULL", []);
        }
        let unexpired = "expiry_recorded = 0 AND (expires_at IS NULL OR expires_at > ?)";
        let state = match self.state {
            None => return query,
            Some(State::Active) => format!("AND disabled = 0 AND {unexpired}"),
            Some(State::Disabled) => format!("AND {unexpired}"),
            Some(State::Expired) => format!("AND NOT ({unexpired})"),
        };
        query.and(&state, [now.into()])
    }
}
