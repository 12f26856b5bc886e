//! Turns the fields of a create or an edit into the domain's checked values.

use linkstone_api_types::{LinkDraft, LinkEdit};
use linkstone_domain::{
    Destination, Edit, ExternalId, PasswordHash, Properties, RedirectStatus, RuleSpec, Rules, Scheme, Time,
};
use linkstone_service_core::{Problem, Result, input};

/// `password` is the hash of the draft's. `is_editable_by_default` is the operator's choice for a draft that does not say.
pub(crate) fn properties(
    draft: &LinkDraft,
    status: RedirectStatus,
    password: Option<PasswordHash>,
    is_editable_by_default: bool,
    more_schemes: &[Scheme],
) -> Result<Properties> {
    let external_id = ExternalId::parse(draft.external_id.as_deref().unwrap_or(""));
    Ok(Properties {
        editable: draft.editable.unwrap_or(is_editable_by_default && status != RedirectStatus::Permanent),
        rules: rules(draft.rules.as_deref(), more_schemes)?,
        starts_at: start(draft.starts_at.as_deref())?,
        password,
        max_visits: draft.max_visits,
        forward_path: draft.forward_path.unwrap_or(false),
        external_id: external_id.map_err(|cause| Problem::invalid("external_id", cause))?,
        erased: false,
    })
}

/// `password` is the hash of the request's new one.
pub(crate) fn edit(
    request: &LinkEdit,
    password: Option<PasswordHash>,
    more_schemes: &[Scheme],
) -> Result<Edit> {
    let mut edit = Edit::default();
    if let Some(time) = &request.expires_at {
        edit.expires_at = Some(input::expiry(time.as_deref())?);
    }
    if let Some(title) = &request.title {
        edit.title = Some(input::title(title.as_deref())?);
    }
    if let Some(tags) = &request.tags {
        edit.tags = Some(input::tags(tags.as_deref())?);
    }
    if let Some(url) = &request.destination {
        edit.destination = Some(destination(url, more_schemes)?);
    }
    if let Some(specs) = &request.rules {
        edit.rules = Some(rules(specs.as_deref(), more_schemes)?);
    }
    if let Some(time) = &request.starts_at {
        edit.starts_at = Some(start(time.as_deref())?);
    }
    if request.password.is_some() {
        edit.password = Some(password);
    }
    Ok(edit)
}

pub(crate) fn destination(text: &str, more_schemes: &[Scheme]) -> Result<Destination> {
    Destination::parse_allowing(text, more_schemes).map_err(|cause| Problem::invalid("destination", cause))
}

fn rules(specs: Option<&[RuleSpec]>, more_schemes: &[Scheme]) -> Result<Rules> {
    Rules::parse(specs.unwrap_or(&[]), more_schemes).map_err(|cause| Problem::invalid("rules", cause))
}

fn start(text: Option<&str>) -> Result<Option<Time>> {
    text.map(|text| input::time("starts_at", text)).transpose()
}
