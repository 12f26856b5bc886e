//! Reading one link. These go to its stream, so they work the moment it exists, however far the projector lags.

use chrono::{DateTime, Utc};
use linkstone_domain::{Link, LinkKey, Time};
use linkstone_event_store::{History, Recorded};
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{Caller, LinkView, Problem, Result, Service, input};

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = History)]
pub struct HistoryView {
    /// Oldest first.
    pub events: Vec<EventView>,
    /// The link after these events. `null` for a time before its creation.
    #[schema(required)]
    pub link: Option<LinkView>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Event)]
pub struct EventView {
    /// The link's version after this event.
    #[schema(example = 2)]
    pub version: u64,
    /// `created`, `disabled`, `enabled`, `expired`, `expiry_changed`, `title_changed` or `tags_changed`. More may come.
    #[serde(rename = "type")]
    #[schema(example = "disabled")]
    pub kind: String,
    #[schema(example = "2027-01-05T10:00:00Z")]
    pub at: DateTime<Utc>,
    pub actor: ActorView,
    /// What the event set, such as `reason` or `expires_at`.
    #[schema(value_type = Object, example = json!({"by_admin": false, "reason": "The offer has ended"}))]
    pub data: serde_json::Value,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Actor)]
pub struct ActorView {
    /// In parentheses for the service itself.
    #[schema(example = "marketing")]
    pub owner: String,
    /// `null` for the service and for operator commands.
    #[schema(required)]
    pub token_id: Option<String>,
}

pub(crate) struct Found {
    pub(crate) key: LinkKey,
    pub(crate) history: History,
    pub(crate) link: Link,
    /// The primary's time, and never before the last event: a stream's times do not go back.
    pub(crate) now: Time,
}

impl Service {
    pub async fn link(&self, caller: &Caller, id: Uuid) -> Result<LinkView> {
        let Found { link, now, .. } = self.find(caller, id).await?;
        Ok(self.view(link, now).await)
    }

    /// The link's events, up to the RFC 3339 time `at` if given.
    pub async fn history(&self, caller: &Caller, id: Uuid, at: Option<&str>) -> Result<HistoryView> {
        let at = at.map(|at| input::time("at", at)).transpose()?;
        let Found { history, now, .. } = self.find(caller, id).await?;
        let at = at.unwrap_or(now);
        let history = history.until(at);
        let link = match history.link()? {
            Some(link) => Some(self.view(link, at).await),
            None => None,
        };
        Ok(HistoryView { events: history.events.into_iter().map(EventView::from).collect(), link })
    }

    /// The one place that checks ownership.
    pub(crate) async fn find(&self, caller: &Caller, id: Uuid) -> Result<Found> {
        let store = &self.stores.store;
        let (key, history) = store.log.history_by_id(id).await?.ok_or_else(Problem::no_such_link)?;
        let link = history.link()?.filter(|link| caller.sees(link)).ok_or_else(Problem::no_such_link)?;
        let now = history
            .events
            .iter()
            .map(|recorded| recorded.stored.at)
            .fold(store.clock.now().await?, Time::max);
        Ok(Found { key, history, link, now })
    }
}

impl From<Recorded> for EventView {
    fn from(Recorded { stored, .. }: Recorded) -> Self {
        Self {
            version: stored.version,
            kind: stored.kind,
            at: stored.at,
            actor: ActorView { owner: stored.actor.owner, token_id: stored.actor.token_id },
            data: serde_json::from_str(&stored.data).unwrap_or_default(),
        }
    }
}
