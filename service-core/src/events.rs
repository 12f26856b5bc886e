//! Events as the API shows them. They are made from the domain's events, so how an event is stored is never public.

use std::collections::BTreeMap;

use linkstone_api_types::{EventActor, LinkEvent, PropertiesView};
use linkstone_domain::{Created, Event, Host, Reason, RuleSpec, Time, Title};
use linkstone_event_store::Recorded;
use linkstone_identity::Directory;
use serde::Serialize;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::Result;

#[derive(Serialize)]
#[serde(tag = "type", content = "data", rename_all = "snake_case")]
enum PublicEvent<'a> {
    Created(CreatedView<'a>),
    Disabled { by_admin: bool, reason: Option<&'a str> },
    Enabled { reason: Option<&'a str> },
    Expired { scheduled: bool, reason: Option<&'a str> },
    ExpiryChanged { expires_at: Option<Time> },
    TitleChanged { title: Option<&'a str> },
    TagsChanged { tags: &'a [String] },
    DestinationChanged { destination: &'a str },
    RulesChanged { rules: Vec<RuleSpec> },
    Frozen {},
    StartChanged { starts_at: Option<Time> },
    PasswordChanged { has_password: bool },
    Transferred { previous_owner: &'a str, owner: &'a str },
    Erased {},
}

/// What has its default value is left out.
#[derive(Serialize)]
struct CreatedView<'a> {
    id: Uuid,
    #[serde(skip_serializing_if = "Option::is_none")]
    domain: Option<&'a str>,
    alias: &'a str,
    destination: &'a str,
    status_code: u16,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    forward_query: bool,
    owner: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    tags: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    imported: Option<ImportedView>,
    #[serde(flatten)]
    properties: BTreeMap<String, Value>,
}

#[derive(Serialize)]
struct ImportedView {
    created_at: Option<Time>,
    clicks: u64,
}

/// The events with the addresses of their people, for the owners that `may_see` allows.
pub async fn events_naming_people(
    events: impl IntoIterator<Item = Recorded>,
    directory: &Directory,
    may_see: impl Fn(&str) -> bool,
) -> Result<Vec<LinkEvent>> {
    let mut events: Vec<_> = events.into_iter().map(event_view).collect();
    let mut actors: Vec<_> = events.iter_mut().map(|event| &mut event.actor).collect();
    actors.retain(|actor| may_see(&actor.owner));
    let addresses =
        directory.addresses(actors.iter().filter_map(|actor| actor.token_id.as_deref()).collect()).await?;
    for actor in actors {
        actor.user = actor.token_id.as_ref().and_then(|id| addresses.get(id)).cloned();
    }
    Ok(events)
}

pub fn event_view(Recorded { event, stored }: Recorded) -> LinkEvent {
    let mut public = json!(PublicEvent::from(&event));
    LinkEvent {
        version: stored.version,
        kind: public["type"].as_str().unwrap_or_default().to_owned(),
        at: stored.at,
        actor: EventActor { owner: stored.actor.owner, token_id: stored.actor.token_id, user: None },
        data: public["data"].take(),
    }
}

impl<'a> From<&'a Event> for PublicEvent<'a> {
    fn from(event: &'a Event) -> Self {
        let text = |reason: &'a Option<Reason>| reason.as_ref().map(Reason::as_str);
        match event {
            Event::Created(link) => Self::Created(CreatedView::from(&**link)),
            Event::Disabled { by_admin, reason } => {
                Self::Disabled { by_admin: *by_admin, reason: text(reason) }
            }
            Event::Enabled { reason } => Self::Enabled { reason: text(reason) },
            Event::Expired { reason } => Self::Expired { scheduled: false, reason: text(reason) },
            Event::Lapsed => Self::Expired { scheduled: true, reason: None },
            Event::ExpiryChanged { expires_at } => Self::ExpiryChanged { expires_at: *expires_at },
            Event::TitleChanged { title } => Self::TitleChanged { title: title.as_ref().map(Title::as_str) },
            Event::TagsChanged { tags } => Self::TagsChanged { tags: tags.as_slice() },
            Event::DestinationChanged { destination } => {
                Self::DestinationChanged { destination: destination.as_str() }
            }
            Event::RulesChanged { rules } => Self::RulesChanged { rules: rules.to_specs() },
            Event::Frozen => Self::Frozen {},
            Event::StartChanged { starts_at } => Self::StartChanged { starts_at: *starts_at },
            Event::PasswordChanged { password } => Self::PasswordChanged { has_password: password.is_some() },
            Event::Transferred { from, to } => Self::Transferred { previous_owner: from, owner: to },
            Event::Erased => Self::Erased {},
        }
    }
}

impl<'a> From<&'a Created> for CreatedView<'a> {
    fn from(link: &'a Created) -> Self {
        Self {
            id: link.id,
            domain: link.domain.as_ref().map(Host::as_str),
            alias: link.alias.as_str(),
            destination: link.destination.as_str(),
            status_code: link.status.code(),
            forward_query: link.forward_query,
            owner: &link.owner,
            expires_at: link.expires_at,
            title: link.title.as_ref().map(Title::as_str),
            tags: link.tags.as_slice(),
            properties: PropertiesView::from(&link.properties).without_defaults(),
            imported: link
                .imported
                .map(|from| ImportedView { created_at: from.created_at, clicks: from.clicks }),
        }
    }
}

#[cfg(test)]
mod tests {
    use linkstone_domain::Actor;
    use linkstone_event_store::StoredEvent;

    use super::*;

    fn shown(kind: &str, data: &Value) -> (String, Value) {
        let stored = StoredEvent {
            position: 1,
            id: Uuid::nil(),
            stream: "link-/promo".into(),
            version: 1,
            kind: kind.into(),
            schema_version: 1,
            at: Time::UNIX_EPOCH,
            actor: Actor::system("test"),
            data: data.to_string(),
            affects_redirects: false,
        };
        let view = event_view(Recorded { event: stored.event().unwrap(), stored });
        (view.kind, view.data)
    }

    /// That release showed the stored JSON itself.
    #[test]
    fn events_look_as_they_did_in_the_first_release() {
        let plain = json!({"id": Uuid::nil(), "alias": "a", "destination": "https://example.com/", "status_code": 302, "owner": "ada"});
        let full = json!({
            "id": Uuid::nil(), "domain": "go.example", "alias": "Menü", "destination": "https://example.com/",
            "status_code": 301, "forward_query": true, "owner": "ada", "expires_at": "2030-01-01T07:00:00.250Z",
            "title": "Spring", "tags": ["mail"], "imported": {"created_at": null, "clicks": 12},
        });
        for (kind, data) in [
            ("created", plain),
            ("created", full),
            ("disabled", json!({"by_admin": true, "reason": "phishing"})),
            ("enabled", json!({"reason": null})),
            ("expired", json!({"scheduled": false, "reason": "sold out"})),
            ("expired", json!({"scheduled": true, "reason": null})),
            ("expiry_changed", json!({"expires_at": null})),
            ("title_changed", json!({"title": "Summer"})),
            ("tags_changed", json!({"tags": []})),
        ] {
            assert_eq!(shown(kind, &data), (kind.to_owned(), data));
        }
    }
}
