//! How a domain looks to its visitors.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::present;

/// A field that is left out stays as it is, and `null` clears one.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = BrandChange)]
pub struct BrandEdit {
    /// Shown at the top of the pages, and in their titles.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, max_length = 64, example = "Acme")]
    pub name: Option<Option<String>>,
    /// A PNG file of at most 128 KiB and 1,024 pixels a side, in base64 or as a `data:` URL. It is also the favicon.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub logo: Option<Option<String>>,
    /// For the pages' bar and button, and for QR codes.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, example = "#0b7285")]
    pub color: Option<Option<String>>,
    /// For visitors whose `Accept-Language` names no language that the pages speak.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, example = "de")]
    pub language: Option<Option<String>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = Brand)]
pub struct BrandView {
    #[schema(required, example = "Acme")]
    pub name: Option<String>,
    /// A PNG file, as a `data:` URL.
    #[schema(required)]
    pub logo: Option<String>,
    #[schema(required, example = "#0b7285")]
    pub color: Option<String>,
    #[schema(required, example = "de")]
    pub language: Option<String>,
}

/// A logo as the API carries it.
pub fn logo_url(file: &[u8]) -> String {
    format!("data:image/png;base64,{}", BASE64_STANDARD.encode(file))
}

/// The bytes of base64 text, with or without the start of a `data:` URL and line breaks.
pub fn logo_file(text: &str) -> Option<Vec<u8>> {
    let encoded = match text.strip_prefix("data:") {
        Some(rest) => rest.split_once(";base64,")?.1,
        None => text,
    };
    BASE64_STANDARD.decode(String::from_iter(encoded.split_ascii_whitespace())).ok()
}
