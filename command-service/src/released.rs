//! What the first release exported and a later one replaced. Nothing in the workspace uses it.

#![allow(deprecated)]

use std::sync::Arc;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use futures_util::Stream;
use linkstone_event_store::{Lease, Scope, Token};
use linkstone_identity::{Action, NewToken};
use linkstone_transfer::Format;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use crate::{
    AnalyticsQuery, AnalyticsView, Caller, EventActor, ExportFormat, IfMatch, LinkDraft, LinkEdit, LinkEvent,
    LinkView, ListFilter, Result, Service, ServiceStats, ServiceStores, Transition, shapes::present,
};

#[deprecated(note = "use `Lease`")]
pub type Node = Lease;
#[deprecated(note = "use `ServiceStats`")]
pub type Stats = ServiceStats;
#[deprecated(note = "use `ServiceStores`")]
pub type Stores = ServiceStores;

#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[deprecated(note = "use `LinkDraft`")]
pub struct NewLink {
    pub destination: String,
    pub alias: Option<String>,
    pub domain: Option<String>,
    pub status_code: Option<u16>,
    pub expires_at: Option<String>,
    pub title: Option<String>,
    pub tags: Option<Vec<String>>,
    pub forward_query: Option<bool>,
}

#[derive(Clone, Debug)]
#[deprecated(note = "use `CreatedLink`")]
pub struct Creation {
    pub link: LinkView,
    pub replayed: bool,
}

#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[deprecated(note = "use `LinkEdit`")]
pub struct LinkChange {
    #[serde(default, deserialize_with = "present")]
    pub expires_at: Option<Option<String>>,
    #[serde(default, deserialize_with = "present")]
    pub title: Option<Option<String>>,
    #[serde(default, deserialize_with = "present")]
    pub tags: Option<Option<Vec<String>>>,
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[deprecated(note = "use `ListFilter`")]
pub struct ListQuery {
    pub limit: Option<String>,
    pub cursor: Option<String>,
    pub state: Option<String>,
    pub tag: Option<String>,
    pub domain: Option<String>,
    pub owner: Option<String>,
    pub destination_host: Option<String>,
    pub alias: Option<String>,
    pub q: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, ToSchema)]
#[deprecated(note = "use `LinkList`")]
pub struct LinkPage {
    pub links: Vec<LinkView>,
    pub next_cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[deprecated(note = "use `LinkHistory`")]
pub struct HistoryView {
    pub events: Vec<EventView>,
    pub link: Option<LinkView>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[deprecated(note = "use `LinkEvent`")]
pub struct EventView {
    pub version: u64,
    #[serde(rename = "type")]
    pub kind: String,
    pub at: DateTime<Utc>,
    pub actor: ActorView,
    #[schema(value_type = Object)]
    pub data: serde_json::Value,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[deprecated(note = "use `EventActor`")]
pub struct ActorView {
    pub owner: String,
    pub token_id: Option<String>,
}

impl From<LinkEvent> for EventView {
    fn from(
        LinkEvent { version, kind, at, actor: EventActor { owner, token_id, .. }, data }: LinkEvent,
    ) -> Self {
        Self { version, kind, at, actor: ActorView { owner, token_id }, data }
    }
}

impl From<NewLink> for LinkDraft {
    fn from(link: NewLink) -> Self {
        let NewLink { destination, alias, domain, status_code, expires_at, title, tags, forward_query } =
            link;
        Self {
            destination,
            alias,
            domain,
            status_code,
            expires_at,
            title,
            tags,
            forward_query,
            ..Self::default()
        }
    }
}

impl From<LinkChange> for LinkEdit {
    fn from(LinkChange { expires_at, title, tags }: LinkChange) -> Self {
        Self { expires_at, title, tags, ..Self::default() }
    }
}

impl From<ListQuery> for ListFilter {
    fn from(query: ListQuery) -> Self {
        let ListQuery { limit, cursor, state, tag, domain, owner, destination_host, alias, q } = query;
        Self { limit, cursor, state, tag, domain, owner, destination_host, alias, q, ..Self::default() }
    }
}

impl Service {
    #[deprecated(note = "use `create_link`")]
    pub async fn create(&self, caller: &Caller, request: NewLink, key: Option<&str>) -> Result<Creation> {
        let created = self.create_link(caller, request.into(), key).await?;
        Ok(Creation { link: created.link.basics, replayed: created.replayed })
    }

    #[deprecated(note = "use `edit_link`")]
    pub async fn change(
        &self,
        caller: &Caller,
        id: Uuid,
        change: LinkChange,
        if_match: &IfMatch,
    ) -> Result<LinkView> {
        Ok(self.edit_link(caller, id, change.into(), if_match).await?.into())
    }

    #[deprecated(note = "use `switch_link`")]
    pub async fn transition(
        &self,
        caller: &Caller,
        id: Uuid,
        transition: Transition,
        reason: Option<&str>,
        if_match: &IfMatch,
    ) -> Result<LinkView> {
        Ok(self.switch_link(caller, id, transition, reason, if_match).await?.into())
    }

    #[deprecated(note = "use `get_link`")]
    pub async fn link(&self, caller: &Caller, id: Uuid) -> Result<LinkView> {
        Ok(self.get_link(caller, id).await?.basics)
    }

    #[deprecated(note = "use `find_link`")]
    pub async fn link_by_short_url(&self, caller: &Caller, text: &str) -> Result<Option<LinkView>> {
        Ok(self.find_link(caller, text).await?.map(|link| link.basics))
    }

    #[deprecated(note = "use `list_links`")]
    pub async fn list(&self, caller: &Caller, query: &ListQuery) -> Result<LinkPage> {
        let list = self.list_links(caller, &query.clone().into()).await?;
        Ok(LinkPage {
            links: list.links.into_iter().map(|link| link.basics).collect(),
            next_cursor: list.next_cursor,
        })
    }

    #[deprecated(note = "use `export_links`")]
    pub async fn export(
        self: &Arc<Self>,
        caller: &Caller,
        format: Format,
    ) -> Result<impl Stream<Item = Result<Bytes>> + use<>> {
        self.export_links(caller, ExportFormat::Records(format), &ListFilter::default()).await
    }

    #[deprecated(note = "use `link_clicks`")]
    pub async fn analytics(
        &self,
        caller: &Caller,
        id: Uuid,
        query: &AnalyticsQuery,
    ) -> Result<AnalyticsView> {
        Ok(self.link_clicks(caller, id, query).await?.basics)
    }

    #[deprecated(note = "use `link_history`")]
    pub async fn history(&self, caller: &Caller, id: Uuid, at: Option<&str>) -> Result<HistoryView> {
        let history = self.link_history(caller, id, at).await?;
        Ok(HistoryView {
            events: history.events.into_iter().map(EventView::from).collect(),
            link: history.link.map(|link| link.basics),
        })
    }

    #[deprecated(note = "use `directory.tokens`")]
    pub async fn tokens(&self, caller: &Caller) -> Result<Vec<Token>> {
        Ok(self.directory.tokens(caller).await?.into_iter().map(|details| details.token).collect())
    }

    #[deprecated(note = "use `directory.create_token`")]
    pub async fn create_token(&self, caller: &Caller, owner: &str, scope: &str) -> Result<(Token, String)> {
        caller.authorize(Action::ManageTokens)?;
        let (details, secret) = self.directory.create_token(caller, NewToken::parse(owner, scope)?).await?;
        Ok((details.token, secret))
    }

    #[deprecated(note = "use `directory.revoke_token`")]
    pub async fn revoke_token(&self, caller: &Caller, id: &str) -> Result<()> {
        Ok(self.directory.revoke_token(caller, id).await?)
    }
}

impl Caller {
    #[deprecated(note = "use `can`")]
    pub fn may(&self, scope: Scope) -> bool {
        self.require(scope).is_ok()
    }

    #[deprecated(note = "use `authorize`")]
    pub fn require(&self, scope: Scope) -> Result<()> {
        self.authorize(match scope {
            Scope::Read => Action::ReadLinksOf(self.owner()),
            Scope::Write => Action::WriteLinks,
            Scope::Admin => Action::Operate,
        })
    }
}
