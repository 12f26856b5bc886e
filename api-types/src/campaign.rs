//! Split tests, and the UTM values that a team has used.

use chrono::{DateTime, Utc};
use linkstone_domain::ConditionsSpec;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::rule::ConditionsSchema;

/// Only clicks since the link's destination or rules last changed count, so that all shares are compared over the same time.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Split)]
pub struct SplitView {
    /// When the destination or the rules last changed.
    #[schema(example = "2027-01-05T10:00:00Z")]
    pub since: DateTime<Utc>,
    /// In the order of the rules, and then the link's own destination if any visitors are left for it. Empty without a split.
    pub shares: Vec<SplitShare>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SplitShare {
    #[schema(example = "https://example.com/b")]
    pub destination: String,
    #[schema(example = 30)]
    pub percent: u32,
    /// The conditions of its rule. `null` for the link's own destination, which gets whom no rule takes.
    #[serde(rename = "if")]
    #[schema(required, value_type = Option<ConditionsSchema>)]
    pub conditions: Option<ConditionsSpec>,
    /// By people.
    #[schema(example = 3)]
    pub clicks: u64,
    /// Different people, each once for every UTC day on which they came.
    #[schema(example = 2)]
    pub visitors: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Winner)]
pub struct WinnerBody {
    /// That of one of the shares, or the link's own.
    #[schema(example = "https://example.com/b")]
    pub destination: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct UtmQuery {
    /// For admins: another owner than their own.
    pub owner: Option<String>,
}

/// Up to 20 of each, from the destinations of the owner's 500 newest links. The most used come first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct UtmValues {
    #[schema(example = json!(["newsletter"]))]
    pub utm_source: Vec<String>,
    #[schema(example = json!(["email"]))]
    pub utm_medium: Vec<String>,
    #[schema(example = json!(["spring"]))]
    pub utm_campaign: Vec<String>,
    #[schema(example = json!([]))]
    pub utm_term: Vec<String>,
    #[schema(example = json!([]))]
    pub utm_content: Vec<String>,
}

impl UtmValues {
    /// In the order of [`linkstone_domain::Utm::NAMES`].
    pub fn lists(&self) -> [&[String]; 5] {
        [&self.utm_source, &self.utm_medium, &self.utm_campaign, &self.utm_term, &self.utm_content]
    }
}
