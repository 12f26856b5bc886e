//! Rules as people write and read them: in the API, in a link's history and in exports.

use serde::{Deserialize, Serialize};

use super::{Conditions, InvalidRule, LOTS, MAX_RULES, Rule, Rules};
use crate::{Destination, InvalidDestination, Scheme};

/// As JSON. It keeps a link within one row of an export.
const MAX_BYTES: usize = 128 * 1024;

/// A rule that has not been checked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleSpec {
    #[serde(rename = "if")]
    pub conditions: ConditionsSpec,
    pub destination: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ConditionsSpec {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub os: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub device: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub country: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub language: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub percent: Option<u32>,
}

/// Each message continues a sentence that starts with "rules". Rules are counted from 1.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidRules {
    #[error("are more than {MAX_RULES}")]
    TooMany,
    #[error("are larger than {} KiB in all", MAX_BYTES / 1024)]
    TooLarge,
    #[error("take {0} percent of the visitors in all, and there are only 100")]
    TooManyShares(u32),
    #[error("are not valid: rule {0} {1}")]
    Conditions(usize, InvalidRule),
    #[error("are not valid: the destination of rule {0} {1}")]
    Destination(usize, InvalidDestination),
}

impl Rules {
    pub fn parse(specs: &[RuleSpec], more_schemes: &[Scheme]) -> Result<Self, InvalidRules> {
        let mut rules = Vec::new();
        for (number, spec) in (1..).zip(specs) {
            let in_this_rule = |cause| InvalidRules::Conditions(number, cause);
            let conditions = spec.conditions.parse().map_err(in_this_rule)?;
            conditions.check_codes().map_err(in_this_rule)?;
            let destination = Destination::parse_allowing(&spec.destination, more_schemes)
                .map_err(|cause| InvalidRules::Destination(number, cause))?;
            rules.push(Rule { conditions, destination });
        }
        let rules = Self::new(rules).map_err(|_| InvalidRules::TooMany)?;
        if rules.percent() > LOTS {
            return Err(InvalidRules::TooManyShares(rules.percent()));
        }
        let fits = rules.is_empty()
            || serde_json::to_vec(&rules.to_specs()).is_ok_and(|json| json.len() <= MAX_BYTES);
        if fits { Ok(rules) } else { Err(InvalidRules::TooLarge) }
    }

    pub fn to_specs(&self) -> Vec<RuleSpec> {
        let spec = |Rule { conditions, destination }: &Rule| RuleSpec {
            conditions: ConditionsSpec {
                os: conditions.os.iter().map(|os| os.as_str().to_owned()).collect(),
                device: conditions.device.iter().map(|device| device.as_str().to_owned()).collect(),
                country: conditions.country.iter().map(|country| country.as_str().to_owned()).collect(),
                language: conditions.language.clone(),
                percent: conditions.percent,
            },
            destination: destination.to_string(),
        };
        self.as_slice().iter().map(spec).collect()
    }

    pub fn ask_for_country(&self) -> bool {
        self.as_slice().iter().any(|rule| !rule.conditions.country.is_empty())
    }
}

impl ConditionsSpec {
    pub fn parse(&self) -> Result<Conditions, InvalidRule> {
        Conditions::parse(&self.os, &self.device, &self.country, &self.language, self.percent)
    }

    /// Every condition but `percent` by its name, empty ones too.
    pub fn lists(&self) -> [(&'static str, &[String]); 4] {
        [("os", &self.os), ("device", &self.device), ("country", &self.country), ("language", &self.language)]
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn parse(rules: Value) -> Result<Value, String> {
        let specs: Vec<RuleSpec> = serde_json::from_value(rules).unwrap();
        Rules::parse(&specs, &[]).map(|rules| json!(rules.to_specs())).map_err(|cause| cause.to_string())
    }

    #[test]
    fn rules_come_back_in_their_normal_spelling() {
        let typed = json!([{"if": {"os": ["iOS"], "device": [], "country": ["de"]}, "destination": "HTTPS://example.com"}]);
        let normal =
            json!([{"if": {"os": ["ios"], "country": ["DE"]}, "destination": "https://example.com/"}]);
        assert_eq!(parse(typed), Ok(normal));
    }

    #[test]
    fn a_code_that_no_visitor_has_is_refused_but_still_read_from_a_store() {
        for (name, code, advice) in [
            ("language", "jp", "use ja"),
            ("language", "en-UK", "use en-GB"),
            ("language", "zz", "such as de"),
            ("country", "EN", "such as DE"),
        ] {
            let conditions = json!({name: [code]});
            let refusal =
                parse(json!([{"if": conditions, "destination": "https://example.com"}])).unwrap_err();
            assert!(refusal.contains(code) && refusal.contains(advice), "{refusal}");
            assert!(serde_json::from_value::<ConditionsSpec>(conditions).unwrap().parse().is_ok());
        }
    }

    #[test]
    fn an_error_names_the_rule() {
        let rule = |url: &str| json!({"if": {"os": ["ios"]}, "destination": url});
        let (good, long) =
            (rule("https://example.com"), rule(&format!("https://example.com/{}", "ü".repeat(2000))));
        assert!(parse(json!([good, rule("tel:1")])).unwrap_err().contains("destination of rule 2"));
        assert!(parse(json!(vec![good; 33])).unwrap_err().contains("more than 32"));
        assert!(parse(json!(vec![long; 11])).unwrap_err().contains("128 KiB"));
    }
}
