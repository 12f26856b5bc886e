//! The `created` event, which is nearly all of a log. Its newest version leaves out what the event's other columns say.

use linkstone_domain::{Alias, Created, Destination, Host, Imported, RedirectStatus, Tags, Title};
use uuid::Uuid;

use super::{properties::*, shapes::*};

const USUAL_STATUS_CODE: u16 = 302;

/// What an event's other columns say about the link that it creates, unless its data says otherwise.
#[derive(Clone, Copy)]
pub struct Implied<'a> {
    /// The event's own.
    pub id: Uuid,
    /// The two halves of the stream's name.
    pub domain: &'a str,
    pub alias: &'a str,
    /// The actor.
    pub owner: &'a str,
}

pub fn encode_v2(link: &Created) -> CreatedV2 {
    let stored = CreatedV1 {
        id: link.id,
        domain: link.domain.as_ref().map(Host::to_string),
        alias: link.alias.to_string(),
        destination: link.destination.to_string(),
        status_code: link.status.code(),
        forward_query: link.forward_query,
        owner: link.owner.clone(),
        expires_at: link.expires_at,
        title: link.title.as_ref().map(|title| title.as_str().to_owned()),
        tags: link.tags.as_slice().to_vec(),
        imported: link.imported.map(|from| ImportedV1 { created_at: from.created_at, clicks: from.clicks }),
    };
    CreatedV2 { link: stored, properties: encode_properties(&link.properties) }
}

pub fn encode_v3(link: &Created, implied: Implied) -> CreatedV3 {
    let CreatedV2 { link: full, properties } = encode_v2(link);
    CreatedV3 {
        to: full.destination,
        id: Some(full.id).filter(|id| *id != implied.id),
        domain: Some(full.domain.unwrap_or_default()).filter(|domain| domain != implied.domain),
        alias: Some(full.alias).filter(|alias| alias != implied.alias),
        owner: Some(full.owner).filter(|owner| owner != implied.owner),
        status_code: Some(full.status_code).filter(|code| *code != USUAL_STATUS_CODE),
        forward_query: full.forward_query,
        expires_at: full.expires_at,
        title: full.title,
        tags: full.tags,
        imported: full.imported.map(|from| ImportedV2 {
            created_at: from.created_at,
            clicks: Some(from.clicks).filter(|clicks| *clicks > 0),
        }),
        properties: Some(properties).filter(|properties| *properties != PropertiesV1::default()),
    }
}

/// The same in version 2, which has every field.
pub fn spell_out(short: CreatedV3, implied: Implied) -> CreatedV2 {
    let domain = short.domain.unwrap_or_else(|| implied.domain.to_owned());
    let link = CreatedV1 {
        id: short.id.unwrap_or(implied.id),
        domain: Some(domain).filter(|domain| !domain.is_empty()),
        alias: short.alias.unwrap_or_else(|| implied.alias.to_owned()),
        destination: short.to,
        status_code: short.status_code.unwrap_or(USUAL_STATUS_CODE),
        forward_query: short.forward_query,
        owner: short.owner.unwrap_or_else(|| implied.owner.to_owned()),
        expires_at: short.expires_at,
        title: short.title,
        tags: short.tags,
        imported: short
            .imported
            .map(|from| ImportedV1 { created_at: from.created_at, clicks: from.clicks.unwrap_or(0) }),
    };
    CreatedV2 { link, properties: short.properties.unwrap_or_default() }
}

pub fn decode(CreatedV2 { link, properties }: CreatedV2) -> Result<Box<Created>, String> {
    Ok(Box::new(Created {
        id: link.id,
        domain: link.domain.map(Host::from_stored),
        alias: Alias::from_stored(link.alias),
        destination: Destination::from_stored(link.destination),
        properties: decode_properties(properties)?,
        status: RedirectStatus::from_code(link.status_code)
            .ok_or("its status code is neither 301 nor 302")?,
        forward_query: link.forward_query,
        owner: link.owner,
        expires_at: link.expires_at,
        title: link.title.map(Title::from_stored),
        tags: Tags::from_stored(link.tags),
        imported: link.imported.map(|from| Imported { created_at: from.created_at, clicks: from.clicks }),
    }))
}
