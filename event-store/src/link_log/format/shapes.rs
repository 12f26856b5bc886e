//! The JSON of each event type in each of its schema versions. A released shape is never edited, and `golden.jsonl`
//! pins them all.

use std::collections::BTreeMap;

use linkstone_domain::Time;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::properties::{PropertiesV1, RuleV1};

#[derive(Serialize, Deserialize)]
pub struct CreatedV1 {
    pub id: Uuid,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub domain: Option<String>,
    pub alias: String,
    pub destination: String,
    pub status_code: u16,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub forward_query: bool,
    pub owner: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imported: Option<ImportedV1>,
}

#[derive(Serialize, Deserialize)]
pub struct ImportedV1 {
    pub created_at: Option<Time>,
    pub clicks: u64,
}

#[derive(Serialize, Deserialize)]
pub struct DisabledV1 {
    pub by_admin: bool,
    pub reason: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct EnabledV1 {
    pub reason: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct ExpiredV1 {
    /// True when the expiry time passed, false when a command ended the link.
    pub scheduled: bool,
    pub reason: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct ExpiryChangedV1 {
    pub expires_at: Option<Time>,
}

#[derive(Serialize, Deserialize)]
pub struct TitleChangedV1 {
    pub title: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct TagsChangedV1 {
    pub tags: Vec<String>,
}

/// Version 2 has the same fields. It differs in that the default domain does not start with `*` in its `also` list.
#[derive(Serialize, Deserialize)]
pub struct DomainAddedV1 {
    pub host: Option<String>,
    pub alias_case: String,
}

#[derive(Serialize, Deserialize)]
pub struct DomainRemovedV1 {
    pub host: String,
}

/// The first release ignores unknown fields of a creation, but refuses an unknown version. So the properties are in the
/// creation itself, and no reader can ever see the link without them.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CreatedV2 {
    pub link: CreatedV1,
    pub properties: PropertiesV1,
}

/// A plain link needs only `to`, its destination. An empty `domain` is the default one.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CreatedV3 {
    pub to: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<Uuid>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub domain: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alias: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status_code: Option<u16>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub forward_query: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imported: Option<ImportedV2>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub properties: Option<PropertiesV1>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ImportedV2 {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub created_at: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clicks: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DestinationChangedV1 {
    pub destination: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RulesChangedV1 {
    pub rules: Vec<RuleV1>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StartChangedV1 {
    pub starts_at: Option<Time>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PasswordChangedV1 {
    pub password_hash: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TransferredV1 {
    pub from: String,
    pub to: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoData {}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DomainSetV1 {
    pub host: Option<String>,
    pub root_url: Option<String>,
    pub not_found_url: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DomainAlsoSetV1 {
    pub host: Option<String>,
    pub also: Vec<String>,
    pub any_host: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DomainBaseAddedV1 {
    pub host: String,
    pub port: Option<u16>,
    pub path: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DomainBrandSetV1 {
    pub host: Option<String>,
    pub name: Option<String>,
    pub logo: Option<FileV1>,
    pub color: Option<String>,
    pub language: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DomainWellKnownSetV1 {
    pub host: Option<String>,
    pub files: BTreeMap<String, FileV1>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FileV1 {
    pub sha256: String,
    pub bytes: u64,
}

/// An upcaster, so that only one version is turned into the domain's types.
impl From<CreatedV1> for CreatedV2 {
    fn from(link: CreatedV1) -> Self {
        Self { link, properties: PropertiesV1::default() }
    }
}
