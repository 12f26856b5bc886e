//! The HTML of the page at `/alias+`.

use askama::Template;
use chrono::Datelike;
use http::StatusCode;
use linkstone_domain::{ConditionsSpec, Link, RuleSpec, Time};

use super::Look;
use crate::Response;

const LISTED_CHANGES: usize = 10;

/// It is given only the times of changes, so it cannot tell where the link led before.
#[derive(Template)]
#[template(path = "about.html")]
struct AboutPage<'a> {
    look: &'a Look<'a>,
    title: String,
    link: &'a Link,
    rules: Vec<RuleSpec>,
    changes: usize,
    /// The latest first.
    listed: Vec<Time>,
}

impl Look<'_> {
    /// `changed_at` has each time at which the link's destination or rules changed, the earliest first.
    pub fn about(&self, link: &Link, changed_at: &[Time]) -> Response {
        let page = AboutPage {
            look: self,
            title: self.text("about-title"),
            link,
            rules: link.properties.rules.to_specs(),
            changes: changed_at.len(),
            listed: changed_at.iter().rev().take(LISTED_CHANGES).copied().collect(),
        };
        self.render(StatusCode::OK, page)
    }
}

impl AboutPage<'_> {
    fn describe(&self, conditions: &ConditionsSpec) -> String {
        let language = self.look.language;
        let or = format!(" {} ", language.text("rule-or"));
        let mut parts = Vec::new();
        for (name, values) in conditions.lists() {
            if values.is_empty() {
                continue;
            }
            let word = |value: &String| {
                if name == "device" { language.text(&format!("device-{value}")) } else { value.clone() }
            };
            let values = Vec::from_iter(values.iter().map(word)).join(&or);
            parts.push(language.format(&format!("rule-{name}"), [("values", values.into())]));
        }
        if let Some(percent) = conditions.percent {
            parts.push(language.count("rule-percent", percent.into()));
        }
        let and = |first: String, second: String| {
            language.format("rule-and", [("first", first.into()), ("second", second.into())])
        };
        let all = parts.into_iter().reduce(and).unwrap_or_default();
        language.format("rule-for", [("conditions", all.into())])
    }

    fn how_often(&self) -> String {
        self.look.language.count("about-changes", self.changes as u64)
    }

    fn how_many_earlier(&self) -> Option<String> {
        let earlier = self.changes - self.listed.len();
        (earlier > 0).then(|| self.look.language.count("about-earlier-changes", earlier as u64))
    }

    fn when(&self, at: &Time) -> String {
        let variables = [
            ("year", at.year().into()),
            ("month", at.month().into()),
            ("day", at.day().into()),
            ("clock", at.format("%H:%M").to_string().into()),
        ];
        self.look.language.format("time", variables)
    }
}
