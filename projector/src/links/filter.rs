//! What a list or a search asks for, as SQL conditions.

use linkstone_domain::{Host, LinkKey, State, Time};
use linkstone_sql::{Query, sql};

use super::{
    route::IndexChoice,
    row::{self, COLUMNS},
};

/// Conditions that must all hold.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub owner: Option<String>,
    pub state: Option<State>,
    pub tags: Vec<String>,
    /// `Some(None)` is the default domain.
    pub domain: Option<Option<Host>>,
    /// The host of the destination, or of a rule's.
    pub destination_host: Option<Host>,
    pub keys: Option<Vec<LinkKey>>,
    /// Words that must each be part of the alias, the title, a tag or a destination, in any case.
    pub text: Option<String>,
}

/// One pass over the table for a [`Filter`]. A host takes two: one through the main destinations, one through the rules'.
pub(super) struct Selection<'a> {
    pub filter: &'a Filter,
    main_host: Option<&'a Host>,
    /// What the links must have in `link_tags`, beside the filter's tags.
    entries: Vec<String>,
}

impl<'a> Selection<'a> {
    /// No link is in more than one of them.
    pub(super) fn all_for(filter: &'a Filter, external_id: Option<&str>) -> Vec<Self> {
        let mut entries = Vec::from_iter(external_id.map(row::external_id_entry));
        match filter.state {
            Some(State::Scheduled) => entries.push(row::HAS_START_ENTRY.to_owned()),
            Some(State::Erased) => entries.push(row::ERASED_ENTRY.to_owned()),
            _ => {}
        }
        let main_host = filter.destination_host.as_ref();
        let by_rules = main_host.map(|host| Self {
            filter,
            main_host: None,
            entries: [entries.clone(), vec![row::rule_host_entry(host)]].concat(),
        });
        [Self { filter, main_host, entries }].into_iter().chain(by_rules).collect()
    }

    /// The indexes that each hold every matching link, the owner's first.
    pub(super) fn routes(&self) -> Vec<IndexChoice<'_>> {
        let Filter { owner, state, tags, domain, .. } = self.filter;
        let routes = [
            owner.as_deref().map(IndexChoice::Owner),
            self.main_host.map(|host| IndexChoice::DestinationHost(host.as_str())),
            (*state == Some(State::Disabled)).then_some(IndexChoice::Disabled),
            (*state == Some(State::Expired)).then_some(IndexChoice::Expiring),
            domain.iter().flatten().next().map(|host| IndexChoice::Domain(host.as_str())),
        ];
        let entries = tags.iter().chain(&self.entries).map(|entry| IndexChoice::Tag(entry));
        routes.into_iter().flatten().chain(entries).collect()
    }

    /// Selects the links with one of `keys`, if the filter has any, up to an open `WHERE` clause.
    pub(super) fn select_by_keys(&self) -> Option<Query> {
        let keys = self.filter.keys.as_ref()?;
        let select = sql(format!("SELECT {COLUMNS} FROM links WHERE key IN ($1)")).unprepared();
        Some(select.bind_list(keys.iter().map(LinkKey::as_str)))
    }

    /// Adds every condition but `keys`, `text` and that of the route which the query has taken.
    pub(super) fn restrict(&self, query: Query, taken: IndexChoice, now: Time) -> Query {
        let others = self.routes().into_iter().filter(|route| *route != taken);
        let mut query = others.fold(query, |query, route| route.check_each_row(query));
        if let Some(None) = self.filter.domain {
            query = query.and("AND domain IS NULL", []);
        }
        let unexpired = "expiry_recorded = 0 AND (expires_at IS NULL OR expires_at > ?)";
        let (state, times) = match self.filter.state {
            // Erasure leaves no destination.
            None => ("destination <> ''".to_owned(), 0),
            Some(State::Active) => {
                (format!("disabled = 0 AND {unexpired} AND (starts_at IS NULL OR starts_at <= ?)"), 2)
            }
            Some(State::Scheduled) => (format!("disabled = 0 AND {unexpired} AND starts_at > ?"), 2),
            Some(State::Disabled) => (unexpired.to_owned(), 1),
            Some(State::Expired) => (format!("destination <> '' AND NOT ({unexpired})"), 1),
            Some(State::Erased) => return query,
        };
        query.and(&format!("AND {state}"), vec![now.into(); times])
    }
}
