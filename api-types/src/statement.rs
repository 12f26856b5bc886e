//! What anyone may learn of a link, and the keys that sign it.

use chrono::{DateTime, Utc};
use linkstone_domain::RuleSpec;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

/// The answer of `/{alias}+` as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AboutLink {
    #[serde(flatten)]
    pub claims: LinkClaims,
    /// The same claims as a compact JWS.
    pub statement: String,
    pub keys_url: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LinkClaims {
    pub id: Uuid,
    pub short_url: String,
    /// Left out for a link with a password or a limit of visits, as are its rules.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<RuleSpec>,
    /// Nobody can change the destination or the rules.
    pub fixed: bool,
    pub version: u64,
    /// How often the destination or the rules have been changed, and when last. If never, that is the link's creation.
    pub changes: usize,
    pub changed_at: DateTime<Utc>,
    /// When this was said, in seconds since 1970.
    pub iat: i64,
}

/// A JWK set.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct KeySet {
    /// Newest first. That one signs.
    pub keys: Vec<SigningKeyView>,
}

/// A public key as a JWK.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = SigningKey)]
pub struct SigningKeyView {
    pub kid: String,
    #[schema(example = "OKP")]
    pub kty: String,
    #[schema(example = "Ed25519")]
    pub crv: String,
    #[schema(example = "EdDSA")]
    pub alg: String,
    pub x: String,
    pub created_at: DateTime<Utc>,
}
