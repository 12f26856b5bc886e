//! Events to their stored JSON and back. The stored types are apart from the domain's, so that no refactoring changes
//! what is on disk.
//!
//! Each event type has a schema version of its own. The newest is written, every earlier one is read, and a later one is
//! refused.

mod creation;
mod domains;
mod properties;
mod shapes;

use linkstone_domain::{Created, Destination, Event, PasswordHash, Reason, Tags, Title};
use serde::{Serialize, de::DeserializeOwned};

pub(super) use self::{
    creation::Implied,
    domains::{decode_domain, encode_domain},
};
use self::{properties::*, shapes::*};

/// The newest format that this release understands. A format is a set of event types, versions and properties; each
/// includes those before it.
pub(crate) const FORMAT: u64 = 4;

pub(super) const ERASED: &str = "erased";

pub(super) struct Encoded {
    pub kind: &'static str,
    pub schema_version: u64,
    pub data: String,
    /// The first format that has it.
    pub format: u64,
}

pub(super) fn encode(event: &Event, implied: Implied) -> Encoded {
    let reason = |reason: &Option<Reason>| reason.as_ref().map(|reason| reason.as_str().to_owned());
    match event {
        // Only its rules count for its format, since version 2 can stand in for this one.
        Event::Created(link) => {
            json(format_of_rules(&link.properties.rules), "created", 3, creation::encode_v3(link, implied))
        }
        Event::Disabled { by_admin, reason: why } => {
            json(1, "disabled", 1, DisabledV1 { by_admin: *by_admin, reason: reason(why) })
        }
        Event::Enabled { reason: why } => json(1, "enabled", 1, EnabledV1 { reason: reason(why) }),
        Event::Expired { reason: why } => {
            json(1, "expired", 1, ExpiredV1 { scheduled: false, reason: reason(why) })
        }
        Event::Lapsed => json(1, "expired", 1, ExpiredV1 { scheduled: true, reason: None }),
        Event::ExpiryChanged { expires_at } => {
            json(1, "expiry_changed", 1, ExpiryChangedV1 { expires_at: *expires_at })
        }
        Event::TitleChanged { title } => {
            json(1, "title_changed", 1, TitleChangedV1 { title: encode_title(title) })
        }
        Event::TagsChanged { tags } => {
            json(1, "tags_changed", 1, TagsChangedV1 { tags: tags.as_slice().to_vec() })
        }
        Event::DestinationChanged { destination } => {
            json(2, "destination_changed", 1, DestinationChangedV1 { destination: destination.to_string() })
        }
        Event::RulesChanged { rules } => {
            json(format_of_rules(rules), "rules_changed", 1, RulesChangedV1 { rules: encode_rules(rules) })
        }
        Event::Frozen => json(2, "frozen", 1, NoData {}),
        Event::StartChanged { starts_at } => {
            json(2, "start_changed", 1, StartChangedV1 { starts_at: *starts_at })
        }
        Event::PasswordChanged { password } => {
            let password_hash = password.as_ref().map(PasswordHash::to_stored);
            json(2, "password_changed", 1, PasswordChangedV1 { password_hash })
        }
        Event::Transferred { from, to } => {
            json(3, "transferred", 1, TransferredV1 { from: from.clone(), to: to.clone() })
        }
        Event::Erased => json(2, ERASED, 1, NoData {}),
    }
}

/// A creation in version 2, which leaves nothing out.
pub(super) fn encode_in_full(link: &Created) -> Encoded {
    json(format_of_rules(&link.properties.rules), "created", 2, creation::encode_v2(link))
}

pub(super) fn decode(kind: &str, schema_version: u64, data: &str, implied: Implied) -> Result<Event, String> {
    Ok(match (kind, schema_version) {
        ("created", 1) => Event::Created(creation::decode(parse::<CreatedV1>(data)?.into())?),
        ("created", 2) => Event::Created(creation::decode(parse(data)?)?),
        ("created", 3) => Event::Created(creation::decode(creation::spell_out(parse(data)?, implied))?),
        ("disabled", 1) => {
            let DisabledV1 { by_admin, reason } = parse(data)?;
            Event::Disabled { by_admin, reason: reason.map(Reason::from_stored) }
        }
        ("enabled", 1) => {
            Event::Enabled { reason: parse::<EnabledV1>(data)?.reason.map(Reason::from_stored) }
        }
        ("expired", 1) => match parse(data)? {
            ExpiredV1 { scheduled: true, .. } => Event::Lapsed,
            ExpiredV1 { reason, .. } => Event::Expired { reason: reason.map(Reason::from_stored) },
        },
        ("expiry_changed", 1) => {
            Event::ExpiryChanged { expires_at: parse::<ExpiryChangedV1>(data)?.expires_at }
        }
        ("title_changed", 1) => {
            Event::TitleChanged { title: parse::<TitleChangedV1>(data)?.title.map(Title::from_stored) }
        }
        ("tags_changed", 1) => {
            Event::TagsChanged { tags: Tags::from_stored(parse::<TagsChangedV1>(data)?.tags) }
        }
        ("destination_changed", 1) => Event::DestinationChanged {
            destination: Destination::from_stored(parse::<DestinationChangedV1>(data)?.destination),
        },
        ("rules_changed", 1) => {
            Event::RulesChanged { rules: decode_rules(parse::<RulesChangedV1>(data)?.rules)? }
        }
        ("frozen", 1) => Event::Frozen,
        ("start_changed", 1) => Event::StartChanged { starts_at: parse::<StartChangedV1>(data)?.starts_at },
        ("password_changed", 1) => Event::PasswordChanged {
            password: parse::<PasswordChangedV1>(data)?.password_hash.map(PasswordHash::from_stored),
        },
        ("transferred", 1) => {
            let TransferredV1 { from, to } = parse(data)?;
            Event::Transferred { from, to }
        }
        (ERASED, 1) => Event::Erased,
        _ => return Err(unknown(kind, schema_version)),
    })
}

/// An event's data after its link's erasure, in the schema version that it has. It is padded to its old length, so that
/// SQLite overwrites it in place and moves no row, which would leave copies behind.
pub(super) fn mask(kind: &str, schema_version: u64, data: &str, implied: Implied) -> Result<String, String> {
    let masked = match (decode(kind, schema_version, data, implied)?.masked(), schema_version) {
        (Event::Created(link), 1) => json(1, "created", 1, creation::encode_v2(&link).link),
        (Event::Created(link), 2) => encode_in_full(&link),
        (event, _) => encode(&event, implied),
    };
    let padding = " ".repeat(data.len().saturating_sub(masked.data.len()));
    Ok(masked.data + &padding)
}

fn encode_title(title: &Option<Title>) -> Option<String> {
    title.as_ref().map(|title| title.as_str().to_owned())
}

fn json(format: u64, kind: &'static str, schema_version: u64, data: impl Serialize) -> Encoded {
    let data = serde_json::to_string(&data).expect("plain structs always serialise");
    Encoded { kind, schema_version, data, format }
}

fn parse<T: DeserializeOwned>(data: &str) -> Result<T, String> {
    serde_json::from_str(data).map_err(|cause| cause.to_string())
}

fn unknown(kind: &str, schema_version: u64) -> String {
    format!("this release does not know the type {kind:?} in schema version {schema_version}")
}

/// Reads an event of a link or of the domain list, and writes what it has read: its type, schema version and data.
#[cfg(feature = "fuzzing")]
pub fn rewrite_event(kind: &str, schema_version: u64, data: &str) -> Option<(&'static str, u64, String)> {
    let implied = Implied { id: uuid::Uuid::nil(), domain: "", alias: "promo", owner: "ada" };
    let encoded = match decode(kind, schema_version, data, implied) {
        Ok(event) => encode(&event, implied),
        Err(_) => encode_domain(&decode_domain(kind, schema_version, data).ok()?),
    };
    Some((encoded.kind, encoded.schema_version, encoded.data))
}

#[cfg(test)]
mod tests {
    use serde_json::value::RawValue;

    use super::*;

    const IMPLIED: Implied =
        Implied { id: uuid::Uuid::from_u128(7), domain: "go.example", alias: "menü", owner: "eve" };

    fn decode(kind: &str, schema_version: u64, data: &str) -> Result<Event, String> {
        super::decode(kind, schema_version, data, IMPLIED)
    }

    #[test]
    fn a_creation_takes_what_it_leaves_out_from_the_other_columns() {
        let full = r#"{"id":"00000000-0000-0000-0000-000000000007","domain":"go.example","alias":"menü","destination":"https://example.com/","status_code":302,"owner":"eve"}"#;
        assert_eq!(decode("created", 3, r#"{"to":"https://example.com/"}"#), decode("created", 1, full));
        assert!(decode("created", 1, full).is_ok());
    }

    /// Each line is the format that has the event, its type, its schema version and its data.
    #[test]
    fn every_golden_event_is_read_and_written_unchanged() {
        for line in include_str!("format/golden.jsonl").lines() {
            let (format, kind, version, data): (u64, &str, u64, &RawValue) =
                serde_json::from_str(line).unwrap();
            let encoded = if kind.starts_with("domain_") {
                encode_domain(&decode_domain(kind, version, data.get()).unwrap())
            } else {
                encode(&decode(kind, version, data.get()).unwrap(), IMPLIED)
            };
            if encoded.schema_version == version {
                assert_eq!((encoded.format, encoded.kind, &*encoded.data), (format, kind, data.get()));
            } else {
                // An old creation is written in the newest version, and says the same there.
                assert_eq!(
                    decode(kind, encoded.schema_version, &encoded.data),
                    decode(kind, version, data.get())
                );
            }
            assert!(format <= FORMAT);
            if !kind.starts_with("domain_") {
                let masked = mask(kind, version, data.get(), IMPLIED).unwrap();
                assert_eq!(
                    decode(kind, version, &masked),
                    decode(kind, version, data.get()).map(Event::masked)
                );
                let texts = [
                    "http", "Spring", "Summer", "mail", "phishing", "sold out", "argon2", "order 7", "de-at",
                ];
                assert!(
                    !texts.iter().any(|text| masked.contains(text)) && masked.len() == data.get().len(),
                    "{masked}"
                );
            }
        }
    }

    #[test]
    fn an_event_from_a_newer_release_is_refused_not_skipped() {
        assert!(decode("suspended", 1, "{}").unwrap_err().contains("\"suspended\""));
        assert!(decode("enabled", 2, "{}").is_err());
        let link = r#"{"id":"019b0000-0000-7000-8000-000000000001","alias":"a","destination":"https://example.com/","status_code":302,"owner":"ada"}"#;
        let with =
            |properties| decode("created", 2, &format!(r#"{{"link":{link},"properties":{properties}}}"#));
        assert!(with("{}").is_ok() && with(r#"{"captcha":true}"#).unwrap_err().contains("captcha"));
        assert!(decode("created", 3, r#"{"to":"https://example.com/","captcha":true}"#).is_err());
    }
}
