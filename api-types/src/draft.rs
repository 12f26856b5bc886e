//! What the API takes to create and to edit a link, and how it shows the link's [`Properties`].

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use linkstone_domain::{Properties, RuleSpec};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::{Password, rule::RuleSchema};

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = NewLink)]
pub struct LinkDraft {
    /// An `http` or `https` URL of up to 16 KiB. It is fixed for good, unless the link is `editable`. The operator may
    /// allow more schemes.
    #[schema(example = "https://example.com/spring-sale")]
    pub destination: String,
    /// 1 to 64 of `A-Z a-z 0-9 _ -`. Generated if absent. An admin may use any alias that an import may bring.
    #[schema(min_length = 1, max_length = 255, example = "spring")]
    pub alias: Option<String>,
    /// An added domain. The default one if absent.
    pub domain: Option<String>,
    /// 301 or 302, which is the default. It can never be changed.
    #[schema(minimum = 301, maximum = 302)]
    pub status_code: Option<u16>,
    /// When it stops redirecting. Never if absent.
    #[schema(format = DateTime, example = "2035-06-01T00:00:00Z")]
    pub expires_at: Option<String>,
    /// One line, for owners only.
    #[schema(max_length = 512, example = "Spring sale")]
    pub title: Option<String>,
    /// Up to 32, of up to 64 characters each.
    #[schema(example = json!(["newsletter"]))]
    pub tags: Option<Vec<String>>,
    /// Append the visitor's query parameters to the destination.
    pub forward_query: Option<bool>,
    /// Whether `destination` and `rules` may be replaced later, which visitors can see. Not with 301. The default is
    /// `false`, unless the operator has set `--default-editable`.
    pub editable: Option<bool>,
    /// Up to 32. The first that matches decides; if none does, the visitor goes to `destination`.
    #[schema(value_type = Option<Vec<RuleSchema>>, max_items = 32)]
    pub rules: Option<Vec<RuleSpec>>,
    /// Until then, visitors get the same 404 as for an unknown alias.
    #[schema(format = DateTime)]
    pub starts_at: Option<String>,
    /// Visitors must type it first. It is never shown again. Not with 301.
    #[schema(value_type = Option<String>, format = Password, min_length = 1, max_length = 256)]
    pub password: Option<Password>,
    /// So many people are redirected, and then the link is expired. Bots use none up. Not with 301.
    #[schema(minimum = 1)]
    pub max_visits: Option<u32>,
    /// Send `/ALIAS/a/b` to the destination's path plus `/a/b`.
    pub forward_path: Option<bool>,
    /// Your own name for the link, such as an order number. Several links may share one.
    #[schema(max_length = 255)]
    pub external_id: Option<String>,
    /// Answer 200 with your active, fixed, plain link to this destination on this domain, if you have one. It must agree in
    /// `status_code`, `forward_query`, `expires_at` and any `alias`, and keeps its own title and tags. A request for a link
    /// with any other property makes a new one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reuse: Option<bool>,
}

/// Fields to replace. One that is absent stays as it is, and `null` clears it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = LinkChange)]
pub struct LinkEdit {
    /// A time in the future.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime, example = "2035-06-01T00:00:00Z")]
    pub expires_at: Option<Option<String>>,
    /// One line, for owners only.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, max_length = 512, example = "Summer sale")]
    pub title: Option<Option<String>>,
    /// Up to 32, of up to 64 characters each.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<String>>, example = json!(["newsletter", "print"]))]
    pub tags: Option<Option<Vec<String>>>,
    /// Only for an editable link.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub destination: Option<String>,
    /// Only for an editable link.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<RuleSchema>>, max_items = 32)]
    pub rules: Option<Option<Vec<RuleSpec>>>,
    /// Only until the link has started.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub starts_at: Option<Option<String>>,
    /// What visitors must type first.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = Password, min_length = 1, max_length = 256)]
    pub password: Option<Option<Password>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PropertiesView {
    /// Whether `destination` and `rules` may be replaced. A link that is not editable never becomes so.
    pub editable: bool,
    /// The first that matches decides.
    #[schema(value_type = Vec<RuleSchema>, example = json!([]))]
    pub rules: Vec<RuleSpec>,
    #[schema(required)]
    pub starts_at: Option<DateTime<Utc>>,
    pub has_password: bool,
    #[schema(required)]
    pub max_visits: Option<u32>,
    /// Whether a longer path is sent on to the same path below the destination.
    pub forward_path: bool,
    #[schema(required)]
    pub external_id: Option<String>,
}

impl From<&Properties> for PropertiesView {
    fn from(properties: &Properties) -> Self {
        Self {
            editable: properties.editable,
            rules: properties.rules.to_specs(),
            starts_at: properties.starts_at,
            has_password: properties.password.is_some(),
            max_visits: properties.max_visits,
            forward_path: properties.forward_path,
            external_id: properties.external_id.as_ref().map(|id| id.as_str().to_owned()),
        }
    }
}

impl PropertiesView {
    pub fn has_split(&self) -> bool {
        self.rules.iter().any(|rule| rule.conditions.percent.is_some())
    }

    /// The fields that differ from a plain link's. A field that is added later changes nothing for links without it.
    pub fn without_defaults(&self) -> BTreeMap<String, Value> {
        if *self == Self::default() {
            return BTreeMap::new();
        }
        let (Value::Object(fields), plain) = (json!(self), json!(Self::default())) else {
            return BTreeMap::new();
        };
        fields.into_iter().filter(|(name, value)| plain[name] != *value).collect()
    }
}

/// Tells a field that is `null` from one that is absent.
pub fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(field: D) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}
