//! A request to create a link, checked and in normal form.

use linkstone_api_types::{LinkDraft, PropertiesView};
use linkstone_domain::{
    Alias, Created, Destination, Host, PlainLink, Properties, RedirectStatus, Tags, Time, Title,
};
use linkstone_event_store::Claim;
use linkstone_identity::Action;
use linkstone_service_core::{Caller, Problem, Result, input};
use serde_json::json;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::{Commands, draft, reuse::Wanted};

/// A request in normal form: two that mean the same are equal here.
pub(super) struct CheckedLink {
    pub destination: Destination,
    pub properties: Properties,
    pub alias: Option<Alias>,
    pub domain: Option<Host>,
    pub status: RedirectStatus,
    pub expires_at: Option<Time>,
    pub title: Option<Title>,
    pub tags: Tags,
    pub forward_query: bool,
    /// Whether it asks for `reuse`, and for a link that is plain.
    pub may_reuse: bool,
}

impl Commands {
    pub(super) async fn normalise(&self, caller: &Caller, request: &LinkDraft) -> Result<CheckedLink> {
        let settings = &self.core.settings;
        let destination = draft::destination(&request.destination, &settings.more_schemes)?;
        let parse_alias = if caller.can(Action::UseWideAlias) { Alias::parse_imported } else { Alias::parse };
        let alias = request
            .alias
            .as_deref()
            .map(parse_alias)
            .transpose()
            .map_err(|cause| Problem::invalid("alias", cause))?;
        let status = request.status_code.map_or(Some(RedirectStatus::default()), RedirectStatus::from_code);
        let status = status.ok_or_else(|| Problem::invalid("status_code", "must be 301 or 302"))?;
        let password = match request.password.clone() {
            Some(password) => Some(Box::pin(self.passwords.hash(caller, password, None)).await?),
            None => None,
        };
        // A link that the operator's default made editable could never be reused.
        let reuse = request.reuse == Some(true);
        let is_editable_by_default = settings.default_editable && !reuse;
        let properties =
            draft::properties(request, status, password, is_editable_by_default, &settings.more_schemes)?;
        Ok(CheckedLink {
            may_reuse: reuse && properties.is_plain(),
            destination,
            properties,
            alias,
            status,
            expires_at: input::expiry(request.expires_at.as_deref())?,
            title: input::title(request.title.as_deref())?,
            tags: input::tags(request.tags.as_deref())?,
            forward_query: request.forward_query.unwrap_or(false),
            domain: self.core.domain_named(request.domain.as_deref()).await?,
        })
    }
}

impl CheckedLink {
    pub(super) fn to_reuse(&self, caller: &Caller) -> Option<Wanted> {
        if !self.may_reuse {
            return None;
        }
        let link = PlainLink {
            owner: caller.owner().to_owned(),
            destination: self.destination.clone(),
            domain: self.domain.clone(),
            status: self.status,
            forward_query: self.forward_query,
            expires_at: self.expires_at,
        };
        Some(Wanted { link, alias: self.alias.clone() })
    }

    pub(super) fn to_created(&self, id: Uuid, alias: Alias, owner: &str) -> Box<Created> {
        Box::new(Created {
            id,
            domain: self.domain.clone(),
            alias,
            destination: self.destination.clone(),
            properties: self.properties.clone(),
            status: self.status,
            forward_query: self.forward_query,
            owner: owner.to_owned(),
            expires_at: self.expires_at,
            title: self.title.clone(),
            tags: self.tags.clone(),
            imported: None,
        })
    }

    /// If the request leaves `editable` to the operator's default, that may have changed since its first attempt.
    pub(super) fn is_request_of(&self, claim: &Claim, names_editable: bool) -> bool {
        let mut other_default = PropertiesView::from(&self.properties);
        other_default.editable ^= !names_editable;
        claim.fingerprint == self.fingerprint() || claim.fingerprint == self.fingerprint_with(&other_default)
    }

    pub(super) fn fingerprint(&self) -> Vec<u8> {
        self.fingerprint_with(&PropertiesView::from(&self.properties))
    }

    /// Stored for a day, so it must stay the same across an upgrade. These eight fields never change. A later one is
    /// appended by name, and only if it differs from its default.
    fn fingerprint_with(&self, properties: &PropertiesView) -> Vec<u8> {
        let fields = json!([
            self.destination.as_str(),
            self.alias.as_ref().map(Alias::as_str),
            self.domain.as_ref().map(Host::as_str),
            self.status.code(),
            self.expires_at.map(|time| time.timestamp_millis()),
            self.title.as_ref().map(Title::as_str),
            self.tags.as_slice(),
            self.forward_query,
        ]);
        let later = properties.without_defaults().into_iter().map(|field| json!(field).to_string());
        later.fold(Sha256::new_with_prefix(fields.to_string()), Sha256::chain_update).finalize().to_vec()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// If these change, a create that is retried across an upgrade is refused.
    #[test]
    fn fingerprints_never_change() {
        let hex = |link: &CheckedLink| {
            String::from_iter(link.fingerprint().iter().map(|byte| format!("{byte:02x}")))
        };
        let plain = CheckedLink {
            destination: Destination::parse("https://example.com/").unwrap(),
            properties: Properties::default(),
            alias: None,
            domain: None,
            status: RedirectStatus::Temporary,
            expires_at: None,
            title: None,
            tags: Tags::default(),
            forward_query: false,
            may_reuse: false,
        };
        assert_eq!(hex(&plain), "53952135ef590522d7ed6deee6fe84c5e828eec58bffc60ff04e9346039470e2");

        let rules = json!([{"if": {"os": ["ios"]}, "destination": "https://example.org/"}]);
        let draft: LinkDraft =
            serde_json::from_value(json!({"destination": "", "rules": rules, "forward_path": false}))
                .unwrap();
        let hash = linkstone_domain::PasswordHash::from_stored("never part of it".into());
        let properties = draft::properties(&draft, plain.status, Some(hash), false, &[]).unwrap();
        let guarded = CheckedLink { properties, ..plain };
        assert_eq!(hex(&guarded), "72175ac1bf106e8c618dcff892227986c5c27621c68c73413fc4ce28560bd8bd");

        let full = CheckedLink {
            destination: Destination::parse("https://example.com/").unwrap(),
            properties: Properties::default(),
            alias: Alias::parse("Promo").ok(),
            domain: "go.example".parse().ok(),
            status: RedirectStatus::Permanent,
            expires_at: Time::from_timestamp_millis(1_900_000_000_250),
            title: Title::parse("Spring").unwrap(),
            tags: Tags::parse(["mail", "print"]).unwrap(),
            forward_query: true,
            may_reuse: false,
        };
        assert_eq!(hex(&full), "6208d4584770c792d54708dbfeacd517cd0e02ea89522ccf32a11188d6688dd2");
    }
}
