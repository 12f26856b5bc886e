//! The short domains.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use crate::{BrandEdit, BrandView, UnconfirmedNode, present};

/// A field that is left out stays as it is, and `null` clears one. The read-only fields of a domain are ignored.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = DomainChange)]
pub struct DomainEdit {
    /// `insensitive`, which a new domain has by default, or `sensitive`. It cannot change once the domain is added.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(example = "insensitive")]
    pub alias_case: Option<String>,
    /// The other hosts on which it answers. The default domain may have `*` for any.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<String>>, max_items = 101, example = json!(["go.example.org"]))]
    pub also: Option<Option<Vec<String>>>,
    /// Where `/` leads.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, example = "https://example.com/")]
    pub root_url: Option<Option<String>>,
    /// Where visitors go who would get the 404 page.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, example = "https://example.com/not-found")]
    pub not_found_url: Option<Option<String>>,
    /// The teams that may make links on it, beside admins. With none, every team may.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<String>>, max_items = 1000, example = json!(["marketing"]))]
    pub owners: Option<Option<Vec<String>>>,
    /// The look and the language of its visitors' pages.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<BrandEdit>)]
    pub brand: Option<Option<BrandEdit>>,
    /// All its files under `/.well-known/` by name, in place of those so far. Each is given as text, or as JSON itself. A
    /// domain has up to 16 files of 128 KiB each, and 256 KiB in all.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<BTreeMap<String, Value>>, example = json!({"security.txt": "Contact: mailto:security@example.com\n"}))]
    pub well_known: Option<Option<BTreeMap<String, Value>>>,
    /// Your word that no link was published on these hosts, which only the default domain's `*` has covered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unused: Option<bool>,
    /// Lets owners choose aliases again, after `promote --after-loss`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unlock_aliases: Option<bool>,
}

impl DomainEdit {
    /// What a [`DomainView`] has beside these, so that one can be read, changed and sent back.
    pub const READ_ONLY: [&str; 6] =
        ["host", "aliases_locked", "certificate", "certificates", "enforced_by", "waiting_for"];
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Domain)]
pub struct DomainView {
    /// In lower case and Punycode. `null` for the default domain, which is `default` in a path.
    #[schema(required, example = "go.example")]
    pub host: Option<String>,
    /// `insensitive` or `sensitive`.
    #[schema(example = "insensitive")]
    pub alias_case: String,
    pub also: Vec<String>,
    #[schema(required)]
    pub root_url: Option<String>,
    #[schema(required)]
    pub not_found_url: Option<String>,
    /// Empty if every team may use it. Only an admin sees other teams' names.
    pub owners: Vec<String>,
    pub brand: BrandView,
    /// The text of each file under `/.well-known/`, by name.
    pub well_known: BTreeMap<String, String>,
    /// Whether only an admin may choose an alias, as after `promote --after-loss`.
    pub aliases_locked: bool,
    /// That of its own host. `null` unless the caller is an admin.
    #[schema(required)]
    pub certificate: Option<CertificateView>,
    /// The same for its own host and then each in `also`.
    pub certificates: Vec<CertificateView>,
    /// After a change that a redirect node has not confirmed: the time from which it is in force whatever happens.
    #[schema(required)]
    pub enforced_by: Option<DateTime<Utc>>,
    /// Those nodes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting_for: Vec<UnconfirmedNode>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Certificate)]
pub struct CertificateView {
    #[schema(example = "go.example")]
    pub host: String,
    /// `pending`, `valid`, `failing` or `expired`; or `off` if Linkstone will get none, as behind a proxy.
    #[schema(example = "valid")]
    pub state: String,
    /// Whether it is the operator's own, from `--tls-cert`.
    pub own: bool,
    #[schema(required)]
    pub issuer: Option<String>,
    #[schema(required)]
    pub expires_at: Option<DateTime<Utc>>,
    /// Why the last order failed. A valid certificate has one if its renewal fails.
    #[schema(required)]
    pub error: Option<String>,
    /// What to do about that, or why it is `off`.
    #[schema(required)]
    pub advice: Option<String>,
    #[schema(required)]
    pub next_attempt_at: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = DomainPage)]
pub struct DomainList {
    /// The default domain first, then the others by name. A page also ends at about 2 MiB of logos and files.
    pub domains: Vec<DomainView>,
    /// `null` on the last page.
    #[schema(required)]
    pub next_cursor: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct MissingQuery {
    /// Aliases in the answer, at most.
    #[param(value_type = Option<u32>, minimum = 1, maximum = 1000, default = 50)]
    pub limit: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = MissingAliases)]
pub struct MissingList {
    /// The most requested first.
    pub aliases: Vec<MissingView>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = MissingAlias)]
pub struct MissingView {
    /// In lower case, unless the domain's aliases are case-sensitive. Any visitor can choose this text.
    #[schema(example = "sprign")]
    pub alias: String,
    /// By people, on all nodes. It falls short under a flood of other aliases.
    pub requests: u64,
    #[schema(example = "2027-01-05T10:00:00Z")]
    pub last_requested_at: DateTime<Utc>,
}

impl DomainView {
    /// Its well-known files as an edit gives them, with some of them set or, for `None`, removed.
    pub fn well_known_with<'n>(
        &self,
        changes: impl IntoIterator<Item = (&'n str, Option<String>)>,
    ) -> BTreeMap<String, Value> {
        let mut files = BTreeMap::new();
        for (name, text) in &self.well_known {
            files.insert(name.clone(), Value::from(text.as_str()));
        }
        for (name, text) in changes {
            files.insert(name.to_owned(), Value::from(text));
        }
        files
    }
}
