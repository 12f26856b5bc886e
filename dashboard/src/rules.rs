//! A link's rules: as rows of a form, and in words.

use linkstone_api_types::LinkDetails;
use linkstone_domain::RuleSpec;

use crate::form::Form;

/// The fields of one row. A form has each of them once for every row.
pub(crate) const FIELDS: [&str; 5] =
    ["rule_os", "rule_device", "rule_country", "rule_language", "rule_destination"];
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
        let [os, device, country, language, destination] =
            columns.each_mut().map(|column| column.next().unwrap_or_default());
        RuleRow { os, device, country, language, destination }
    });
    rows.filter(|row| *row != RuleRow::default()).collect()
}

pub(crate) fn from_form(form: &Form) -> Vec<RuleSpec> {
    let list =
        |text: &str| text.split([',', ' ']).filter(|value| !value.is_empty()).map(str::to_owned).collect();
    let spec = |row: RuleRow| {
        let mut spec = RuleSpec::default();
        spec.conditions.os = list(row.os);
        spec.conditions.device = list(row.device);
        spec.conditions.country = list(row.country);
        spec.conditions.language = list(row.language);
        spec.destination = row.destination.to_owned();
        spec
    };
    filled_rows(form).into_iter().map(spec).collect()
}

pub(crate) fn to_form(link: &LinkDetails) -> Form {
    link.properties.rules.iter().fold(Form::default().with("version", link.version), |form, rule| {
        let lists = rule.conditions.lists().map(|(_, values)| values.join(", "));
        let cells = lists.into_iter().chain([rule.destination.clone()]);
        FIELDS.into_iter().zip(cells).fold(form, |form, (name, cell)| form.and(name, cell))
    })
}

/// `iOS or Android · Country DE`
pub(crate) fn describe(rule: &RuleSpec) -> String {
    let lists = rule.conditions.lists().into_iter().filter(|(_, values)| !values.is_empty());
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
