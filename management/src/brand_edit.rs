//! From what was asked of a domain's brand and well-known files to the events that make it so.

use std::collections::BTreeMap;

use linkstone_api_types::{BrandEdit, DomainEdit, logo_file};
use linkstone_domain::{Brand, Color, DomainEvent, Domains, Host, check_well_known, language_tag};
use linkstone_event_store::file_ref;
use linkstone_service_core::{Logo, Problem, Result};
use serde_json::Value;

/// Fields that are well formed. An outer `None` leaves one as it is.
#[derive(Default)]
pub(crate) struct CheckedBrand {
    name: Option<Option<String>>,
    logo: Option<Option<Vec<u8>>>,
    color: Option<Option<Color>>,
    language: Option<Option<String>>,
    well_known: Option<BTreeMap<String, String>>,
}

impl CheckedBrand {
    pub fn of(edit: &DomainEdit) -> Result<Self> {
        let mut checked = match &edit.brand {
            None => Self::default(),
            Some(None) => Self {
                name: Some(None),
                logo: Some(None),
                color: Some(None),
                language: Some(None),
                well_known: None,
            },
            Some(Some(brand)) => Self::of_brand(brand)?,
        };
        if let Some(files) = &edit.well_known {
            checked.well_known = Some(well_known(files.iter().flatten())?);
        }
        Ok(checked)
    }

    fn of_brand(edit: &BrandEdit) -> Result<Self> {
        let name =
            |text: &str| Brand::parse_name(text).map_err(|cause| Problem::invalid("brand.name", cause));
        let color = |text: &str| text.parse().map_err(|cause| Problem::invalid("brand.color", cause));
        let language =
            |text: &str| language_tag(text).map_err(|cause| Problem::invalid("brand.language", cause));
        Ok(Self {
            name: field(&edit.name, name)?.map(Option::flatten),
            logo: field(&edit.logo, logo)?,
            color: field(&edit.color, color)?,
            language: field(&edit.language, language)?,
            well_known: None,
        })
    }

    /// What must be kept before the events are written.
    pub fn files(&self) -> Vec<&[u8]> {
        let logo = self.logo.iter().flatten().map(Vec::as_slice);
        logo.chain(self.well_known.iter().flatten().map(|(_, text)| text.as_bytes())).collect()
    }

    pub fn events(&self, domains: &Domains, domain: Option<&Host>) -> Vec<DomainEvent> {
        let mut events = Vec::new();
        let before = domains.brand(domain).cloned().unwrap_or_default();
        let logo = self.logo.as_ref().map(|logo| logo.as_deref().map(file_ref));
        let brand = Brand {
            name: self.name.clone().unwrap_or(before.name.clone()),
            logo: logo.unwrap_or(before.logo.clone()),
            color: self.color.unwrap_or(before.color),
            language: self.language.clone().unwrap_or(before.language.clone()),
        };
        if brand != before {
            events.push(DomainEvent::BrandSet(domain.cloned(), brand));
        }
        if let Some(files) = &self.well_known {
            let files = files.iter().map(|(name, text)| (name.clone(), file_ref(text.as_bytes())));
            events.push(DomainEvent::WellKnownSet(domain.cloned(), files.collect()));
        }
        events
    }
}

/// Blank text clears a field, as `null` does.
fn field<T>(given: &Option<Option<String>>, parse: impl Fn(&str) -> Result<T>) -> Result<Option<Option<T>>> {
    let Some(given) = given else { return Ok(None) };
    match given.as_deref().map(str::trim) {
        None | Some("") => Ok(Some(None)),
        Some(text) => Ok(Some(Some(parse(text)?))),
    }
}

fn logo(text: &str) -> Result<Vec<u8>> {
    let Some(file) = logo_file(text) else {
        let cause =
            "must be the PNG file itself, in base64 or as a data: URL; the pages load nothing from elsewhere";
        return Err(Problem::invalid("brand.logo", cause));
    };
    Logo::decode(&file).map_err(|cause| Problem::invalid("brand.logo", cause))?;
    Ok(file)
}

fn well_known<'f>(given: impl Iterator<Item = (&'f String, &'f Value)>) -> Result<BTreeMap<String, String>> {
    let mut files = BTreeMap::new();
    for (name, content) in given {
        let text = match content {
            Value::Null => continue,
            // Some editors start a file with this mark, and readers of JSON refuse it.
            Value::String(text) => text.trim_start_matches('\u{feff}').to_owned(),
            Value::Array(_) | Value::Object(_) => content.to_string(),
            Value::Bool(_) | Value::Number(_) => {
                return Err(Problem::invalid(
                    "well_known",
                    "must give each file as text, a JSON object or a JSON list",
                ));
            }
        };
        files.insert(name.clone(), text);
    }
    check_well_known(&files).map_err(|cause| Problem::invalid("well_known", cause))?;
    Ok(files)
}
