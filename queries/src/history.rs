//! A link's events, a page at a time.

use linkstone_api_types::{HistoryQuery, LinkDetails, LinkHistory};
use linkstone_domain::Time;
use linkstone_event_store::Recorded;
use linkstone_identity::Action;
use linkstone_service_core::{
    Caller, LoadedLink, Problem, Result, events_naming_people,
    input::{self, parameter},
};
use uuid::Uuid;

use crate::Queries;

const MAX_LIMIT: usize = 20_000;
const PAGE_BYTES: usize = 1 << 20;
/// What an event takes in an answer beside its data.
const EVENT_OVERHEAD_BYTES: usize = 100;

impl Queries {
    /// Oldest first. The cursor is the version of the last event that was shown.
    pub async fn link_history(&self, caller: &Caller, id: Uuid, query: &HistoryQuery) -> Result<LinkHistory> {
        let at = parameter("at", &query.at)?.map(|at| input::time("at", at)).transpose()?;
        let limit = input::number("limit", parameter("limit", &query.limit)?, MAX_LIMIT, 1..=MAX_LIMIT)?;
        let shown: u64 = match parameter("cursor", &query.cursor)? {
            Some(text) => {
                text.parse().map_err(|_| Problem::invalid("cursor", "is not the next_cursor of a page"))?
            }
            None => 0,
        };
        let LoadedLink { history, now, _room, .. } = self.core.load(caller, id).await?;
        let history = history.until(at.unwrap_or(Time::MAX_UTC));
        let link = match (history.link()?, at) {
            (Some(link), Some(at)) => Some(self.core.view_in_the_past(link, at).await),
            (Some(link), None) => Some(self.core.view(link, now).await?),
            (None, _) => None,
        };

        let mut events = history.events;
        events.retain(|recorded| recorded.stored.version > shown);
        let fitting = fitting_on_a_page(events.iter()).min(limit);
        let next_cursor = (fitting < events.len()).then(|| events[fitting - 1].stored.version.to_string());
        events.truncate(fitting);
        self.history_page(caller, events, link, next_cursor).await
    }

    /// The last page of [`Queries::link_history`], as full as it can be.
    pub async fn recent_history(&self, caller: &Caller, id: Uuid) -> Result<LinkHistory> {
        let LoadedLink { mut history, link, now, _room, .. } = self.core.load(caller, id).await?;
        let fitting = fitting_on_a_page(history.events.iter().rev());
        let events = history.events.split_off(history.events.len() - fitting);
        let link = self.core.view(link, now).await?;
        self.history_page(caller, events, Some(link), None).await
    }

    async fn history_page(
        &self,
        caller: &Caller,
        events: Vec<Recorded>,
        link: Option<LinkDetails>,
        next_cursor: Option<String>,
    ) -> Result<LinkHistory> {
        // A link's owner is not shown the email address of an admin from another team.
        let may_see = |owner: &str| caller.can(Action::ReadLinksOf(owner));
        let events = events_naming_people(events, &self.core.directory, may_see).await?;
        Ok(LinkHistory { events, next_cursor, link })
    }
}

/// At least one, if there is any.
fn fitting_on_a_page<'e>(events: impl Iterator<Item = &'e Recorded>) -> usize {
    let mut bytes = 0;
    let fitting = events.take_while(|recorded| {
        let has_room = bytes < PAGE_BYTES;
        bytes += recorded.stored.data.len() + EVENT_OVERHEAD_BYTES;
        has_room
    });
    fitting.count()
}
