//! The stored JSON of a link's properties and rules. A released field is never edited.

use linkstone_domain::{
    Conditions, ConditionsSpec, Destination, ExternalId, PasswordHash, Properties, Rule, RuleSpec, Rules,
    Time,
};
use serde::{Deserialize, Serialize};

/// A new property is an optional field here. A release that lacks it refuses the links that use it.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PropertiesV1 {
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub editable: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<RuleV1>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub starts_at: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub password_hash: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_visits: Option<u32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub forward_path: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub external_id: Option<String>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleV1 {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub os: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub device: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub country: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub language: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub percent: Option<u32>,
    pub destination: String,
}

pub fn encode_properties(properties: &Properties) -> PropertiesV1 {
    PropertiesV1 {
        editable: properties.editable,
        rules: encode_rules(&properties.rules),
        starts_at: properties.starts_at,
        password_hash: properties.password.as_ref().map(PasswordHash::to_stored),
        max_visits: properties.max_visits,
        forward_path: properties.forward_path,
        external_id: properties.external_id.as_ref().map(|id| id.as_str().to_owned()),
    }
}

pub fn decode_properties(stored: PropertiesV1) -> Result<Properties, String> {
    Ok(Properties {
        editable: stored.editable,
        rules: decode_rules(stored.rules)?,
        starts_at: stored.starts_at,
        password: stored.password_hash.map(PasswordHash::from_stored),
        max_visits: stored.max_visits,
        forward_path: stored.forward_path,
        external_id: stored.external_id.map(ExternalId::from_stored),
        erased: false,
    })
}

/// The first format that has these rules.
pub fn format_of_rules(rules: &Rules) -> u64 {
    if rules.has_split() { 4 } else { 2 }
}

pub fn encode_rules(rules: &Rules) -> Vec<RuleV1> {
    let encode = |RuleSpec { conditions, destination }| {
        let ConditionsSpec { os, device, country, language, percent } = conditions;
        RuleV1 { os, device, country, language, percent, destination }
    };
    rules.to_specs().into_iter().map(encode).collect()
}

pub fn decode_rules(rules: Vec<RuleV1>) -> Result<Rules, String> {
    let decode = |RuleV1 { os, device, country, language, percent, destination }| {
        let conditions = Conditions::parse(&os, &device, &country, &language, percent)
            .map_err(|cause| format!("a rule {cause}"))?;
        Ok(Rule { conditions, destination: Destination::from_stored(destination) })
    };
    rules.into_iter().map(decode).collect::<Result<_, String>>().map(Rules::from_stored)
}
