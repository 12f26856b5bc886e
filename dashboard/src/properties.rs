//! A link's properties in the form that creates one. `properties.html` has their inputs.

use linkstone_analytics_projector::Zone;
use linkstone_api_types::LinkDraft;
use linkstone_domain::Utm;
use linkstone_service_core::Problem;

use crate::{form::Form, rules};

/// The fields of the form that are folded away.
pub(crate) const OPTIONS: &[&str] = &[
    "alias",
    "domain",
    "title",
    "tags",
    "expires_at",
    "status_code",
    "forward_query",
    "editable",
    "starts_at",
    "max_visits",
    "forward_path",
    "external_id",
];

/// How a problem's field is called on the page, where that is not its name in the API.
pub(crate) const LABELS: &[(&str, &str)] = &[
    ("expires_at ", "Expiry "),
    ("starts_at ", "Start "),
    ("editable ", "An editable link "),
    ("max_visits ", "A visit limit "),
    ("forward_path ", "Passing on paths "),
    ("external_id ", "External ID "),
];

/// The label and the hint for each of [`Utm::NAMES`].
pub(crate) const UTM_LABELS: [(&str, &str); 5] = [
    ("Source", "Who sends the visitors, such as newsletter."),
    ("Medium", "Such as email, social or print."),
    ("Campaign", "Such as spring-sale."),
    ("Term", "The keyword of a paid search."),
    ("Content", "To tell two links of one message apart."),
];

pub(crate) fn utm(form: &Form) -> Utm {
    Utm(Utm::NAMES.map(|name| form.get(name).to_owned()))
}

pub(crate) fn draft(form: &Form, zone: Zone) -> Result<LinkDraft, Problem> {
    let not_a_number = |_| Problem::invalid("max_visits", "must be a whole number, such as 100");
    let mut destination = form.get("destination").to_owned();
    let mut rules = rules::from_form(form)?;
    utm(form).add_to(&mut destination, &mut rules);
    Ok(LinkDraft {
        destination,
        alias: form.filled("alias"),
        domain: form.filled("domain"),
        status_code: form.is("status_code", "301").then_some(301),
        expires_at: form.time("expires_at", zone)?,
        title: form.filled("title"),
        tags: Some(form.tags()),
        forward_query: Some(form.has("forward_query")),
        editable: form.filled("editable").map(|choice| choice == "yes"),
        rules: Some(rules),
        starts_at: form.time("starts_at", zone)?,
        password: form.password()?,
        max_visits: form.filled("max_visits").map(|text| text.parse()).transpose().map_err(not_a_number)?,
        forward_path: Some(form.has("forward_path")),
        external_id: form.filled("external_id"),
        reuse: None,
    })
}
