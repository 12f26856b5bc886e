//! The form that edits a link's details.

use linkstone_analytics_projector::Zone;
use linkstone_api_types::{LinkDetails, LinkEdit};
use linkstone_command_service::IfMatch;
use linkstone_domain::Time;
use linkstone_service_core::Problem;

use crate::form::{Form, LOCAL_TIME};

/// Each field that shows a value, and the hidden field that holds the value as the page first showed it.
pub(crate) const FIELDS: [(&str, &str); 5] = [
    ("destination", "shown_destination"),
    ("title", "shown_title"),
    ("tags", "shown_tags"),
    ("starts_at", "shown_starts_at"),
    ("expires_at", "shown_expires_at"),
];
const LABELS: [&str; 5] = ["Destination", "Title", "Tags", "Start", "Expiry"];
/// The fields that can show a problem.
pub(crate) const SHOWN: [&str; 6] = ["destination", "title", "tags", "starts_at", "expires_at", "password"];
/// These start empty, so whatever they hold is an edit.
const PASSWORD_FIELDS: [&str; 3] = ["password", "had_password", "remove_password"];

pub(crate) fn to_form(link: &LinkDetails, zone: Zone) -> Form {
    let local = |time: Option<Time>| {
        time.map(|time| time.with_timezone(&zone).format(LOCAL_TIME).to_string()).unwrap_or_default()
    };
    let form = Form::default()
        .with("version", link.version)
        .with("destination", &link.destination)
        .with("title", link.title.as_deref().unwrap_or_default())
        .with("tags", link.tags.join(", "))
        .with("starts_at", local(link.properties.starts_at))
        .with("expires_at", local(link.expires_at));
    FIELDS.into_iter().fold(form, |form, (name, shown)| form.with(shown, form.get(name)))
}

/// Only the fields that the person edited. Sending the others would undo what someone else has changed since, and would
/// spoil what the form cannot show: an expiry's seconds, or a tag with a comma.
pub(crate) fn edits(form: &Form, current: &Form) -> Form {
    let edits =
        PASSWORD_FIELDS.into_iter().fold(Form::default(), |edits, name| edits.with(name, form.get(name)));
    FIELDS.into_iter().fold(edits, |edits, (name, shown)| {
        let shown = form.all(shown).next().unwrap_or(current.get(name));
        match form.all(name).next() {
            Some(typed) if typed != shown => edits.with(name, typed),
            _ => edits,
        }
    })
}

pub(crate) fn shown_version(form: &Form) -> IfMatch {
    IfMatch::OneOf(form.get("version").parse().into_iter().collect())
}

/// Whether the form holds something for this field that is not saved. The page must then show it, or it would be lost.
pub(crate) fn is_edited(form: &Form, name: &str) -> bool {
    match FIELDS.into_iter().find(|(field, _)| *field == name) {
        Some((_, shown)) => form.get(name) != form.get(shown) || form.error(name).is_some(),
        None => form.has("had_password remove_password") || form.error(name).is_some(),
    }
}

/// After a conflict: each field that both this person and someone else have changed, with what the other has saved.
pub(crate) fn overtaken(sent: &Form, edits: &Form, current: &Form) -> Vec<(&'static str, String)> {
    let mut fields = Vec::new();
    for ((name, shown), label) in FIELDS.into_iter().zip(LABELS) {
        let Some(typed) = edits.all(name).next() else { continue };
        if current.get(name) != sent.get(shown) && current.get(name) != typed {
            fields.push((label, current.get(name).to_owned()));
        }
    }
    fields
}

/// What differs between the link before an edit and after it, as news.
pub(crate) fn saved(before: &LinkDetails, after: &LinkDetails, has_new_password: bool) -> String {
    let parts = [
        ("destination", before.destination != after.destination),
        ("title", before.title != after.title),
        ("tags", before.tags != after.tags),
        ("start", before.properties.starts_at != after.properties.starts_at),
        ("expiry", before.expires_at != after.expires_at),
        ("password", has_new_password),
        ("rules", before.properties.rules != after.properties.rules),
    ];
    let mut changed = Vec::from_iter(parts.into_iter().filter(|(_, differs)| *differs).map(|(name, _)| name));
    let mut sentences = Vec::new();
    if let Some(last) = changed.pop() {
        let others = if changed.is_empty() { String::new() } else { format!("{} and ", changed.join(", ")) };
        sentences.push(format!("Saved the {others}{last}."));
    }
    if before.properties.has_password && !after.properties.has_password {
        sentences.push("Removed the password.".to_owned());
    }
    if sentences.is_empty() {
        return "This form held no change.".to_owned();
    }
    sentences.join(" ")
}

pub(crate) fn to_edit(edits: &Form, zone: Zone) -> Result<LinkEdit, Problem> {
    let mut edit = LinkEdit::default();
    let typed = |name| edits.all(name).next();
    edit.destination = typed("destination").map(str::to_owned);
    edit.title = typed("title").map(|_| edits.filled("title"));
    edit.tags = typed("tags").map(|_| Some(edits.tags()));
    edit.starts_at = typed("starts_at").map(|_| edits.time("starts_at", zone)).transpose()?;
    edit.expires_at = typed("expires_at").map(|_| edits.time("expires_at", zone)).transpose()?;
    edit.password = match (edits.has("remove_password"), edits.get("password")) {
        (false, _) => edits.password()?.map(Some),
        (true, "") => Some(None),
        (true, _) => return Err(Problem::invalid("password", "cannot be both replaced and removed")),
    };
    Ok(edit)
}
