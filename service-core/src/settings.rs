//! What the operator lets owners and their links do.

use std::{path::PathBuf, time::Duration};

use linkstone_domain::{DestinationPolicy, RedirectStatus, Scheme};
use linkstone_identity::SignInRules;

#[derive(Clone, Debug)]
pub struct ServiceSettings {
    pub policy: DestinationPolicy,
    pub sign_in: SignInRules,
    /// How long browsers and CDNs may keep a permanent redirect, and a temporary one.
    pub permanent_copies_last: Duration,
    pub temporary_copies_last: Duration,
    /// Where a file is kept while it is imported, or clicks are exported. Not the system's temporary directory, which may be memory.
    pub upload_dir: PathBuf,
    /// For a create that does not say. It never applies to a permanent redirect, nor to an import.
    pub default_editable: bool,
    /// Whether YOURLS's `shorturl` asks for `reuse`.
    pub yourls_unique_urls: bool,
    /// Schemes that destinations may have beside `http` and `https`.
    pub more_schemes: Vec<Scheme>,
    /// Whether visitors' countries are known. If not, a rule on country gets a warning.
    pub knows_countries: bool,
}

impl ServiceSettings {
    pub fn copies_last(&self, status: RedirectStatus) -> Duration {
        match status {
            RedirectStatus::Permanent => self.permanent_copies_last,
            RedirectStatus::Temporary => self.temporary_copies_last,
        }
    }
}
