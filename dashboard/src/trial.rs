//! "Try a visitor": where someone with a chosen device, country and language would go.

use linkstone_api::Service;
use linkstone_domain::{
    Conditions, Profile,
    click::{Country, Device, Dimension, Os},
    preferred_language,
};
use linkstone_queries::Trial;
use linkstone_service_core::{Caller, Problem};
use uuid::Uuid;

use crate::{form::Form, labels};

pub(crate) const VISITORS: [(&str, Os, Device); 7] = [
    ("An iPhone", Os::Ios, Device::Mobile),
    ("An iPad", Os::Ios, Device::Tablet),
    ("An Android phone", Os::Android, Device::Mobile),
    ("An Android tablet", Os::Android, Device::Tablet),
    ("A Windows PC", Os::Windows, Device::Desktop),
    ("A Mac", Os::Macos, Device::Desktop),
    ("A Linux PC", Os::Linux, Device::Desktop),
];

pub(crate) struct Tried {
    pub visitor: &'static str,
    pub country: Option<String>,
    /// Whether the service could not tell that a real visitor is from there.
    pub is_country_unseen: bool,
    pub language: Option<String>,
    pub trials: Vec<Trial>,
}

/// `None` unless the query names a visitor. The inner error says what is wrong with them.
pub(crate) async fn run(
    service: &Service,
    caller: &Caller,
    id: Uuid,
    query: &Form,
) -> Result<Option<Result<Tried, String>>, Problem> {
    let Some((visitor, os, device)) = VISITORS.into_iter().find(|(name, ..)| query.is("visitor", name))
    else {
        return Ok(None);
    };
    // The language is read as a browser's header is, and both are checked as a rule's values are.
    let language = preferred_language(query.get("language"));
    let languages = Vec::from_iter(query.filled("language").map(|_| language.to_owned()));
    let countries = Vec::from_iter(query.filled("country"));
    let checked = match Conditions::parse(&[os.as_str().to_owned()], &[], &countries, &languages, None) {
        Ok(checked) => checked,
        Err(cause) => return Ok(Some(Err(format!("This visitor {cause}.")))),
    };
    let country = checked.country.first().copied();
    let language = language.replace('_', "-");
    let profile = Profile {
        os: Some(os),
        device: Some(device),
        country: country.unwrap_or(Country::UNKNOWN),
        language: &language,
        lot: 0,
    };
    Ok(Some(Ok(Tried {
        trials: service.queries.try_visitor(caller, id, profile).await?,
        visitor,
        country: country.map(|country| labels::of(Dimension::Country, country.as_str())),
        is_country_unseen: country.is_some() && !service.core.settings.knows_countries,
        language: Some(language).filter(|language| !language.is_empty()),
    })))
}
