//! The form that edits a link's details.

use linkstone_analytics_projector::Zone;
use linkstone_api_types::{LinkDetails, LinkEdit};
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
        // A page that an earlier release drew has no hidden fields.
        let shown = form.all(shown).next().unwrap_or(current.get(name));
        match form.all(name).next() {
            Some(typed) if typed != shown => edits.with(name, typed),
            _ => edits,
        }
    })
}

pub(crate) fn to_edit(edits: &Form, zone: Zone) -> Result<LinkEdit, Problem> {
    let (mut edit, typed) = (LinkEdit::default(), |name| edits.all(name).next());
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
