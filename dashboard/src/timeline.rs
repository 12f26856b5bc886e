//! A link's events in words.

use linkstone_api_types::LinkEvent;
use linkstone_domain::RuleSpec;
use serde_json::Value;

use crate::{page::PageContext, rules, words};

const RECENT_EVENTS: usize = 12;

pub(crate) struct EventTimeline {
    /// Newest first.
    pub entries: Vec<TimelineEntry>,
    /// How many older events were left out.
    pub older: u64,
    /// How many events before those are too much for one page.
    pub unread: u64,
}

pub(crate) struct TimelineEntry {
    pub kind: String,
    pub headline: String,
    /// The reason, or the new value.
    pub detail: Option<String>,
    /// The rules that it set, each in words. So one that was replaced can be put back.
    pub rules: Vec<String>,
    pub when: String,
    /// The person if they may be named, or else the owner. Absent for the service itself.
    pub by: Option<String>,
    /// The person's or the token's.
    pub id: String,
}

impl EventTimeline {
    pub fn new(events: &[LinkEvent], page: &PageContext, whole: bool) -> Self {
        let older = if whole { 0 } else { events.len().saturating_sub(RECENT_EVENTS) };
        let is_erased = events.iter().any(|event| event.kind == "erased");
        Self {
            entries: events[older..].iter().rev().map(|event| entry(event, page, is_erased)).collect(),
            older: older as u64,
            unread: events.first().map_or(0, |first| first.version - 1),
        }
    }
}

fn entry(event: &LinkEvent, page: &PageContext, is_erased: bool) -> TimelineEntry {
    let data = &event.data;
    let text = |field: &str| data[field].as_str().map(str::to_owned);
    let set_or_removed = |what, value: Option<String>| {
        (format!("{what} {}", if value.is_some() { "set" } else { "removed" }), value)
    };
    let time = |field| text(field).and_then(|time| Some(page.time(&time.parse().ok()?)));
    let (headline, detail) = match &*event.kind {
        // What these were set to is gone, and must not read as if it had been removed then.
        "title_changed" | "tags_changed" | "destination_changed" | "rules_changed" | "password_changed"
            if is_erased =>
        {
            (words::capital(&event.kind.replace('_', " ")), None)
        }
        "destination_changed" => ("Destination changed".to_owned(), text("destination")),
        "rules_changed" => {
            let count = data["rules"].as_array().map_or(0, Vec::len) as u64;
            set_or_removed("Rules", (count > 0).then(|| words::count(count, "rule")))
        }
        "frozen" => ("Frozen".to_owned(), Some("Where it leads is fixed for good".to_owned())),
        "start_changed" => set_or_removed("Start", time("starts_at")),
        "password_changed" => {
            (format!("Password {}", if data["has_password"] == true { "set" } else { "removed" }), None)
        }
        "transferred" => {
            let owners = text("previous_owner").zip(text("owner"));
            ("Transferred".to_owned(), owners.map(|(from, to)| format!("From {from} to {to}")))
        }
        "erased" => ("Erased by an admin".to_owned(), None),
        "created" if data["imported"].is_object() => {
            let clicks = data["imported"]["clicks"].as_u64().filter(|clicks| *clicks > 0);
            ("Imported".to_owned(), clicks.map(|clicks| format!("With {}", words::count(clicks, "click"))))
        }
        "created" if data["editable"] == true => (
            "Created".to_owned(),
            text("destination").filter(|url| !url.is_empty()).map(|url| format!("Editable, to {url}")),
        ),
        "disabled" if data["by_admin"] == true => ("Disabled by an admin".to_owned(), text("reason")),
        "expired" if data["scheduled"] == true => ("Reached its expiry".to_owned(), None),
        "title_changed" => set_or_removed("Title", text("title")),
        "expiry_changed" => set_or_removed("Expiry", time("expires_at")),
        "tags_changed" => {
            let tags: Vec<_> =
                data["tags"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
            set_or_removed("Tags", (!tags.is_empty()).then(|| tags.join(", ")))
        }
        kind => (words::capital(&kind.replace('_', " ")), text("reason")),
    };
    let rules: Vec<RuleSpec> = serde_json::from_value(data["rules"].clone()).unwrap_or_default();
    TimelineEntry {
        rules: rules.iter().map(|rule| format!("{}: {}", rules::describe(rule), rule.destination)).collect(),
        kind: event.kind.clone(),
        headline,
        detail,
        when: page.time(&event.at),
        by: event
            .actor
            .token_id
            .as_ref()
            .map(|_| event.actor.user.as_ref().unwrap_or(&event.actor.owner).clone()),
        id: event.actor.token_id.clone().unwrap_or_default(),
    }
}
