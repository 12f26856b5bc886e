//! What was typed into a form or a query string, kept so that the form can be shown again with its problem.

use std::{convert::Infallible, time::Duration};

use axum::{
    body::{Body, to_bytes},
    extract::FromRequestParts,
    http::{StatusCode, request::Parts},
};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use chrono::{Datelike, NaiveDateTime};
use linkstone_analytics_projector::Zone;
use linkstone_api::status_of_problem;
use linkstone_api_types::Password;
use linkstone_domain::{Destination, InvalidDestination};
use linkstone_service_core::{Problem, ProblemKind};
use sha2::{Digest, Sha256};
use url::form_urlencoded;

use crate::{
    failure::{Failure, PageResult},
    words,
};

/// Room for the longest destination or abuse report, even if every character is escaped.
pub(crate) const MAX_FORM_BYTES: usize = 128 * 1024;
pub(crate) const BODY_TIMEOUT: Duration = Duration::from_secs(15);
/// The value of a `datetime-local` field.
pub(crate) const LOCAL_TIME: &str = "%Y-%m-%dT%H:%M";
/// What these hold is never sent back.
const SECRET_FIELDS: [&str; 5] = ["password", "current_password", "token", "code", "secret"];
const URL_FIELDS: [&str; 5] = ["destination", "rule_destination", "url", "root_url", "not_found_url"];

/// As an extractor, the query string.
#[derive(Clone, Default)]
pub(crate) struct Form {
    fields: Vec<(String, String)>,
    problem: Option<Problem>,
}

impl Form {
    pub fn parse(encoded: &[u8]) -> Self {
        Self { fields: form_urlencoded::parse(encoded).into_owned().collect(), problem: None }
    }

    pub async fn from_body(body: Body) -> PageResult<Self> {
        match tokio::time::timeout(BODY_TIMEOUT, to_bytes(body, MAX_FORM_BYTES)).await {
            Ok(Ok(body)) => Ok(Self::parse(&body)),
            Ok(Err(_)) => Err(Failure::new(ProblemKind::TooLarge, "the form is too large, or was cut off")),
            Err(_) => Err(Failure::new(ProblemKind::TooSlow, "the form took too long to arrive")),
        }
    }

    /// A field as it was typed. An absent one is empty.
    pub fn get(&self, name: &str) -> &str {
        self.all(name).next().unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    pub fn is(&self, name: &str, value: &str) -> bool {
        self.get(name) == value
    }

    pub fn all<'f>(&'f self, name: &str) -> impl Iterator<Item = &'f str> {
        self.fields.iter().filter(move |(field, _)| field == name).map(|(_, value)| value.as_str())
    }

    /// Every field that holds no secret, with its name.
    pub fn public_fields(&self) -> impl Iterator<Item = (&str, &str)> {
        let fields = self.fields.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        fields.filter(|(name, _)| !SECRET_FIELDS.contains(name))
    }

    pub fn has_secret(&self) -> bool {
        SECRET_FIELDS.into_iter().any(|name| !self.get(name).is_empty())
    }

    /// A field without its outer white space, unless that leaves nothing.
    pub fn filled(&self, name: &str) -> Option<String> {
        Some(self.get(name).trim()).filter(|text| !text.is_empty()).map(str::to_owned)
    }

    /// The value of a field, if it differs from that of `was_` and its name, which holds it as it was shown.
    pub fn edited(&self, name: &str) -> Option<Option<String>> {
        (self.get(name).trim() != self.get(&format!("was_{name}"))).then(|| self.filled(name))
    }

    /// Each field of this name that is filled in.
    pub fn all_filled(&self, name: &str) -> Vec<String> {
        self.all(name).map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned).collect()
    }

    /// Whether any of these fields, with spaces between their names, is filled in.
    pub fn has(&self, names: &str) -> bool {
        names.split(' ').any(|name| self.all(name).any(|text| !text.trim().is_empty()))
    }

    pub fn tags(&self) -> Vec<String> {
        self.get("tags").split(',').map(str::trim).filter(|tag| !tag.is_empty()).map(str::to_owned).collect()
    }

    /// A field that holds a time on the viewer's clock, as an RFC 3339 time.
    pub fn time(&self, name: &str, zone: Zone) -> Result<Option<String>, Problem> {
        let Some(text) = self.filled(name) else { return Ok(None) };
        let local = NaiveDateTime::parse_from_str(&text, LOCAL_TIME).or_else(|_| text.parse());
        let local = local.ok().filter(|local| (1..=9999).contains(&local.year()));
        let local = local
            .ok_or_else(|| Problem::invalid(name, "must be a date and time such as 2030-01-31T09:00"))?;
        let skipped = || Problem::invalid(name, format_args!("is a time that clocks in {zone} skip"));
        Ok(Some(local.and_local_timezone(zone).earliest().ok_or_else(skipped)?.to_utc().to_rfc3339()))
    }

    /// Exactly as it was typed, since its spaces count.
    pub fn password(&self) -> Result<Option<Password>, Problem> {
        match self.get("password") {
            "" if self.has("had_password") => Err(Problem::invalid("password", "must be typed again")),
            text => Ok((!text.is_empty()).then(|| text.to_owned().into())),
        }
    }

    /// The form with one more field of this name.
    pub fn and(mut self, name: &str, value: impl ToString) -> Self {
        self.fields.push((name.to_owned(), value.to_string()));
        self
    }

    /// The form with one field replaced.
    pub fn with(&self, name: &str, value: impl ToString) -> Self {
        let mut form = self.clone();
        form.fields.retain(|(field, _)| field != name);
        form.fields.push((name.to_owned(), value.to_string()));
        form
    }

    /// The form with every field of `other` in place of its own.
    pub fn overlaid_with(mut self, other: &Self) -> Self {
        self.fields.retain(|(name, _)| other.all(name).next().is_none());
        self.fields.extend(other.fields.iter().cloned());
        self
    }

    /// `path` with the fields that are not empty as its query.
    pub fn url(&self, path: &str) -> String {
        let filled = self.fields.iter().filter(|(_, value)| !value.is_empty());
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(filled).finish();
        if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
    }

    /// A password is never sent back. The form remembers that it had one, so that it cannot be lost unnoticed.
    pub fn failed(mut self, mut problem: Problem) -> Self {
        if problem.detail.ends_with(&InvalidDestination::Scheme.to_string()) && self.add_schemes() {
            problem.detail =
                "the address had no https://, so it has been added; if that is right, send the form again"
                    .into();
        }
        let form = if self.get("password").is_empty() {
            self
        } else {
            self.with("password", "").with("had_password", "yes")
        };
        Self { problem: Some(problem), ..form }
    }

    /// For a form that can show a problem beside these fields only. Any other stands above the form.
    pub fn failed_among(self, names: &[&str], problem: Problem) -> Self {
        self.failed(Problem { field: problem.field.filter(|field| names.contains(field)), ..problem })
    }

    /// Puts `https://` before each address that lacks nothing else, and says whether there was one.
    fn add_schemes(&mut self) -> bool {
        let mut has_added = false;
        for (_, typed) in self.fields.iter_mut().filter(|(name, _)| URL_FIELDS.contains(&name.as_str())) {
            let offer = format!("https://{}", typed.trim().trim_start_matches('/'));
            let is_plausible = |url: Destination| url.host().as_str().contains('.');
            if Destination::parse(typed).is_err() && Destination::parse(&offer).is_ok_and(is_plausible) {
                (*typed, has_added) = (offer, true);
            }
        }
        has_added
    }

    pub fn is_out_of_date(&self) -> bool {
        self.problem.as_ref().is_some_and(|problem| problem.kind == ProblemKind::OutOfDate)
    }

    pub fn status(&self) -> StatusCode {
        self.problem.as_ref().map_or(StatusCode::OK, |problem| status_of_problem(problem.kind))
    }

    /// The problem, if it is with this field. The empty name stands for the form as a whole.
    pub fn error(&self, name: &str) -> Option<String> {
        self.problem.as_ref().filter(|problem| problem.field.unwrap_or_default() == name).map(words::problem)
    }
}

/// A hash of several texts, in characters that are safe anywhere.
pub(crate) fn digest<'t>(parts: impl IntoIterator<Item = &'t str>) -> String {
    let add =
        |hash: Sha256, part: &str| hash.chain_update((part.len() as u64).to_le_bytes()).chain_update(part);
    BASE64_URL_SAFE_NO_PAD.encode(parts.into_iter().fold(Sha256::new(), add).finalize())
}

impl<S: Sync> FromRequestParts<S> for Form {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::parse(request.uri.query().unwrap_or_default().as_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expiry_is_read_on_the_viewers_clock() {
        let expiry = |text| {
            Form::default().with("expires_at", text).time("expires_at", "Europe/Berlin".parse().unwrap())
        };
        assert_eq!(expiry("2030-07-01T12:00").unwrap().unwrap(), "2030-07-01T10:00:00+00:00");
        assert_eq!(expiry("2030-01-01T12:00:30").unwrap().unwrap(), "2030-01-01T11:00:30+00:00");
        assert_eq!(expiry(" "), Ok(None));
        assert!(expiry("2030-03-31T02:30").unwrap_err().detail.contains("skip"));
        for text in ["tomorrow", "+262142-12-31T23:59"] {
            assert_eq!(expiry(text).unwrap_err().field, Some("expires_at"));
        }
    }

    #[test]
    fn an_address_without_a_scheme_is_offered_with_one() {
        let offer = |typed| {
            let refused = Problem::invalid("destination", InvalidDestination::Scheme);
            Form::default().with("destination", typed).failed(refused).get("destination").to_owned()
        };
        assert_eq!(
            [" example.com/a", "//example.com", "example.com:8080/?u=http://b"].map(offer),
            ["https://example.com/a", "https://example.com", "https://example.com:8080/?u=http://b"]
        );
        for typed in ["htps://example.com", "ftp://example.com/", "mailto:ada@example.com", "spring sale"] {
            assert_eq!(offer(typed), typed);
        }
    }

    #[test]
    fn a_url_keeps_the_filled_fields() {
        let form = Form::parse(b"q=a%26b&state=&cursor=old");
        assert_eq!(form.with("cursor", "new").url("x"), "x?q=a%26b&cursor=new");
        assert_eq!(Form::default().with("q", "").url("x"), "x");
    }
}
