//! How the OpenAPI document describes a rule.

use utoipa::ToSchema;

/// Where some visitors go.
#[derive(ToSchema)]
#[schema(as = Rule)]
#[expect(dead_code, reason = "it only describes `RuleSpec` in the OpenAPI document")]
pub(crate) struct RuleSchema {
    #[schema(rename = "if")]
    conditions: ConditionsSchema,
    #[schema(example = "https://apps.example/ios")]
    destination: String,
}

/// At least one. All that are given must hold, and a list holds if it has the visitor's value.
#[derive(ToSchema)]
#[schema(as = Conditions)]
#[expect(dead_code, reason = "it only describes `ConditionsSpec` in the OpenAPI document")]
pub(crate) struct ConditionsSchema {
    /// `ios`, `android`, `windows`, `macos` or `linux`.
    #[schema(required = false, example = json!(["ios"]))]
    os: Vec<String>,
    /// `desktop`, `mobile`, `tablet` or `other`.
    #[schema(required = false)]
    device: Vec<String>,
    /// Two-letter ISO codes, such as `DE`.
    #[schema(required = false)]
    country: Vec<String>,
    /// Compared with the visitor's most preferred language. `de` covers `de-AT`.
    #[schema(required = false)]
    language: Vec<String>,
    /// A split test: so many of all visitors. Rules take consecutive shares, 100 at most in all, and a visitor stays in theirs.
    #[schema(required = false, minimum = 1, maximum = 100)]
    percent: u32,
}
