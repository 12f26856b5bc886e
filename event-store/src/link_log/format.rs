//! The stored JSON of events. These types are apart from the domain's, so that no refactoring changes what is on disk.
//! A released shape is never edited: a new one gets a new type name or schema version. `format/golden.jsonl` pins them.

use linkstone_domain::{
    Alias, Created, Destination, DomainAdded, Event, Host, Imported, Reason, RedirectStatus, Tags, Time,
    Title,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use uuid::Uuid;

use super::StoredEvent;

pub(super) const SCHEMA_VERSION: u64 = 1;

/// An event's type name and data.
pub(super) type Encoded = (&'static str, String);

#[derive(Serialize, Deserialize)]
struct CreatedV1 {
    id: Uuid,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    domain: Option<String>,
    alias: String,
    destination: String,
    status_code: u16,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    forward_query: bool,
    owner: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    expires_at: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    title: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    imported: Option<ImportedV1>,
}

#[derive(Serialize, Deserialize)]
struct ImportedV1 {
    created_at: Option<Time>,
    clicks: u64,
}

#[derive(Serialize, Deserialize)]
struct DisabledV1 {
    by_admin: bool,
    reason: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct EnabledV1 {
    reason: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct ExpiredV1 {
    /// True when the expiry time passed, false when a command ended the link.
    scheduled: bool,
    reason: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct ExpiryChangedV1 {
    expires_at: Option<Time>,
}

#[derive(Serialize, Deserialize)]
struct TitleChangedV1 {
    title: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct TagsChangedV1 {
    tags: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct DomainAddedV1 {
    host: Option<String>,
    alias_case: String,
}

#[derive(Serialize, Deserialize)]
struct DomainRemovedV1 {
    host: String,
}

/// An event of the domain list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum DomainEvent {
    Added(DomainAdded),
    Removed(Host),
}

pub(super) fn encode(event: &Event) -> Encoded {
    let reason = |reason: &Option<Reason>| reason.as_ref().map(|reason| reason.as_str().to_owned());
    let title = |title: &Option<Title>| title.as_ref().map(|title| title.as_str().to_owned());
    match event {
        Event::Created(link) => json(
            "created",
            CreatedV1 {
                id: link.id,
                domain: link.domain.as_ref().map(Host::to_string),
                alias: link.alias.to_string(),
                destination: link.destination.to_string(),
                status_code: link.status.code(),
                forward_query: link.forward_query,
                owner: link.owner.clone(),
                expires_at: link.expires_at,
                title: title(&link.title),
                tags: link.tags.as_slice().to_vec(),
                imported: link
                    .imported
                    .map(|from| ImportedV1 { created_at: from.created_at, clicks: from.clicks }),
            },
        ),
        Event::Disabled { by_admin, reason: why } => {
            json("disabled", DisabledV1 { by_admin: *by_admin, reason: reason(why) })
        }
        Event::Enabled { reason: why } => json("enabled", EnabledV1 { reason: reason(why) }),
        Event::Expired { reason: why } => {
            json("expired", ExpiredV1 { scheduled: false, reason: reason(why) })
        }
        Event::Lapsed => json("expired", ExpiredV1 { scheduled: true, reason: None }),
        Event::ExpiryChanged { expires_at } => {
            json("expiry_changed", ExpiryChangedV1 { expires_at: *expires_at })
        }
        Event::TitleChanged { title: new } => json("title_changed", TitleChangedV1 { title: title(new) }),
        Event::TagsChanged { tags } => json("tags_changed", TagsChangedV1 { tags: tags.as_slice().to_vec() }),
    }
}

pub(super) fn decode(stored: &StoredEvent) -> Result<Event, String> {
    Ok(match stored.kind.as_str() {
        "created" => {
            let link: CreatedV1 = data(stored)?;
            Event::Created(Box::new(Created {
                id: link.id,
                domain: link.domain.map(Host::from_stored),
                alias: Alias::from_stored(link.alias),
                destination: Destination::from_stored(link.destination),
                status: RedirectStatus::from_code(link.status_code)
                    .ok_or("its status code is neither 301 nor 302")?,
                forward_query: link.forward_query,
                owner: link.owner,
                expires_at: link.expires_at,
                title: link.title.map(Title::from_stored),
                tags: Tags::from_stored(link.tags),
                imported: link
                    .imported
                    .map(|from| Imported { created_at: from.created_at, clicks: from.clicks }),
            }))
        }
        "disabled" => {
            let DisabledV1 { by_admin, reason } = data(stored)?;
            Event::Disabled { by_admin, reason: reason.map(Reason::from_stored) }
        }
        "enabled" => Event::Enabled { reason: data::<EnabledV1>(stored)?.reason.map(Reason::from_stored) },
        "expired" => match data(stored)? {
            ExpiredV1 { scheduled: true, .. } => Event::Lapsed,
            ExpiredV1 { reason, .. } => Event::Expired { reason: reason.map(Reason::from_stored) },
        },
        "expiry_changed" => Event::ExpiryChanged { expires_at: data::<ExpiryChangedV1>(stored)?.expires_at },
        "title_changed" => {
            Event::TitleChanged { title: data::<TitleChangedV1>(stored)?.title.map(Title::from_stored) }
        }
        "tags_changed" => Event::TagsChanged { tags: Tags::from_stored(data::<TagsChangedV1>(stored)?.tags) },
        _ => return Err(unknown(stored)),
    })
}

pub(super) fn encode_domain(event: &DomainEvent) -> Encoded {
    match event {
        DomainEvent::Added(DomainAdded { host, alias_case }) => {
            let host = host.as_ref().map(Host::to_string);
            json("domain_added", DomainAddedV1 { host, alias_case: alias_case.as_str().to_owned() })
        }
        DomainEvent::Removed(host) => json("domain_removed", DomainRemovedV1 { host: host.to_string() }),
    }
}

pub(super) fn decode_domain(stored: &StoredEvent) -> Result<DomainEvent, String> {
    Ok(match stored.kind.as_str() {
        "domain_added" => {
            let DomainAddedV1 { host, alias_case } = data(stored)?;
            DomainEvent::Added(DomainAdded {
                host: host.map(Host::from_stored),
                alias_case: alias_case.parse()?,
            })
        }
        "domain_removed" => DomainEvent::Removed(Host::from_stored(data::<DomainRemovedV1>(stored)?.host)),
        _ => return Err(unknown(stored)),
    })
}

fn json(kind: &'static str, data: impl Serialize) -> Encoded {
    (kind, serde_json::to_string(&data).expect("plain structs always serialise"))
}

fn data<T: DeserializeOwned>(stored: &StoredEvent) -> Result<T, String> {
    if stored.schema_version != SCHEMA_VERSION {
        return Err(unknown(stored));
    }
    serde_json::from_str(&stored.data).map_err(|cause| cause.to_string())
}

fn unknown(stored: &StoredEvent) -> String {
    format!(
        "this release does not know the type {:?} in schema version {}",
        stored.kind, stored.schema_version
    )
}

#[cfg(test)]
mod tests {
    use linkstone_domain::Actor;

    use super::*;

    fn stored(kind: &str, data: &str) -> StoredEvent {
        StoredEvent {
            position: 1,
            id: Uuid::nil(),
            stream: "link-/promo".into(),
            version: 1,
            kind: kind.into(),
            schema_version: 1,
            at: Time::UNIX_EPOCH,
            actor: Actor::system("test"),
            data: data.into(),
            affects_redirects: false,
        }
    }

    #[test]
    fn every_golden_event_is_read_and_written_unchanged() {
        for line in include_str!("format/golden.jsonl").lines() {
            let (kind, data): (&str, &serde_json::value::RawValue) = serde_json::from_str(line).unwrap();
            let stored = stored(kind, data.get());
            let encoded = match kind {
                "domain_added" | "domain_removed" => encode_domain(&decode_domain(&stored).unwrap()),
                _ => encode(&decode(&stored).unwrap()),
            };
            assert_eq!(encoded, (kind, stored.data));
        }
    }

    #[test]
    fn an_event_from_a_newer_release_is_refused_not_skipped() {
        assert!(decode(&stored("suspended", "{}")).unwrap_err().contains("\"suspended\""));
        assert!(decode(&StoredEvent { schema_version: 2, ..stored("enabled", "{}") }).is_err());
    }
}
