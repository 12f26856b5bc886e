//! A link's rules: as rows of a form, and in words.

use linkstone_api_types::LinkDetails;
use linkstone_domain::{ConditionsSpec, RuleSpec};
use linkstone_service_core::Problem;

use crate::form::Form;

/// The fields of one row. A form has each of them once for every row.
pub(crate) const FIELDS: [&str; 6] =
    ["rule_os", "rule_device", "rule_country", "rule_language", "rule_percent", "rule_destination"];
/// Empty rows follow the filled ones, so that rules can be added without the script.
const FEWEST_ROWS: usize = 2;

pub(crate) const SYSTEMS: [(&str, &str); 5] =
    [("ios", "iOS"), ("android", "Android"), ("windows", "Windows"), ("macos", "macOS"), ("linux", "Linux")];
pub(crate) const DEVICES: [(&str, &str); 4] =
    [("mobile", "Phone"), ("tablet", "Tablet"), ("desktop", "Computer"), ("other", "Other")];

/// Each list is text, with commas between its values.
#[derive(Default, PartialEq)]
pub(crate) struct RuleRow<'f> {
    pub os: &'f str,
    pub device: &'f str,
    pub country: &'f str,
    pub language: &'f str,
    pub percent: &'f str,
    pub destination: &'f str,
}

/// The rows to draw.
pub(crate) fn rows(form: &Form) -> Vec<RuleRow<'_>> {
    let mut rows = filled_rows(form);
    rows.resize_with((rows.len() + 1).max(FEWEST_ROWS), RuleRow::default);
    rows
}

fn filled_rows(form: &Form) -> Vec<RuleRow<'_>> {
    let mut columns = FIELDS.map(|name| form.all(name).map(str::trim));
    let rows = form.all("rule_destination").map(|_| {
        let [os, device, country, language, percent, destination] =
            columns.each_mut().map(|column| column.next().unwrap_or_default());
        RuleRow { os, device, country, language, percent, destination }
    });
    rows.filter(|row| *row != RuleRow::default()).collect()
}

pub(crate) fn are_in(form: &Form) -> bool {
    !filled_rows(form).is_empty()
}

pub(crate) fn from_form(form: &Form) -> Result<Vec<RuleSpec>, Problem> {
    let list =
        |text: &str| text.split([',', ' ']).filter(|value| !value.is_empty()).map(str::to_owned).collect();
    let mut specs = Vec::new();
    for (number, row) in (1..).zip(filled_rows(form)) {
        let mut percent = None;
        if !row.percent.is_empty() {
            let cause =
                format!("are not valid: the share of rule {number} must be a whole number from 1 to 100");
            let parsed = row.percent.trim_end_matches(['%', ' ']).parse();
            percent = Some(parsed.map_err(|_| Problem::invalid("rules", cause))?);
        }
        let conditions = ConditionsSpec {
            os: list(row.os),
            device: list(row.device),
            country: list(row.country),
            language: list(row.language),
            percent,
        };
        specs.push(RuleSpec { conditions, destination: row.destination.to_owned() });
    }
    Ok(specs)
}

pub(crate) fn to_form(link: &LinkDetails) -> Form {
    link.properties.rules.iter().fold(Form::default().with("version", link.version), |form, rule| {
        let lists = rule.conditions.lists().map(|(_, values)| values.join(", "));
        let percent = rule.conditions.percent.map(|percent| percent.to_string()).unwrap_or_default();
        let cells = lists.into_iter().chain([percent, rule.destination.clone()]);
        FIELDS.into_iter().zip(cells).fold(form, |form, (name, cell)| form.and(name, cell))
    })
}

/// `30% of visitors · iOS or Android · Country DE`
pub(crate) fn describe(rule: &RuleSpec) -> String {
    let lists = describe_lists(&rule.conditions);
    match rule.conditions.percent {
        None => lists,
        Some(percent) if lists.is_empty() => format!("{percent}% of visitors"),
        Some(percent) => format!("{percent}% of visitors · {lists}"),
    }
}

/// The same without the share.
pub(crate) fn describe_lists(conditions: &ConditionsSpec) -> String {
    let lists = conditions.lists().into_iter().filter(|(_, values)| !values.is_empty());
    let described = lists.map(|(name, values)| match name {
        "country" => format!("Country {}", values.join(" or ")),
        "language" => format!("Language {}", values.join(" or ")),
        _ => label(&values.join(", ")),
    });
    Vec::from_iter(described).join(" · ")
}

/// Systems or devices as people call them.
pub(crate) fn label(values: &str) -> String {
    let known = |value| {
        SYSTEMS.into_iter().chain(DEVICES).find(|(name, _)| *name == value).map_or(value, |(_, label)| label)
    };
    Vec::from_iter(values.split(", ").map(known)).join(" or ")
}
