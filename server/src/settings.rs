//! What a server can be told. Each field is the flag of the same name, which docs/configuration.md describes.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use axum::http::{HeaderName, HeaderValue};
use ipnet::IpNet;
use linkstone_backup::BackupSettings;
use linkstone_domain::{AliasCase, Host, Scheme};
use linkstone_feeds::PurgeSettings;
use linkstone_identity::{ProviderSettings, SignInRules};
use linkstone_tls::TlsSettings;
use url::Url;

const DAY: Duration = Duration::from_secs(24 * 3600);

/// Start from the default, and set what differs. More fields will come.
#[derive(Clone, PartialEq)]
pub struct ServerSettings {
    pub roles: Vec<Role>,
    pub store: StoreSettings,
    /// The first admin's token. Without it, a new one is written to the data directory.
    pub admin_token: Option<String>,
    /// The `--oidc-*` flags.
    pub oidc: Option<ProviderSettings>,
    /// `--sign-in` and `--require-second-factor`.
    pub sign_in: SignInRules,
    pub base_url: Option<Url>,
    pub root_redirect: Option<HeaderValue>,
    pub https_listen: Option<SocketAddr>,
    /// The `--acme-*` and `--tls-*` flags.
    pub tls: TlsSettings,
    pub metrics_listen: Option<SocketAddr>,
    pub trusted_proxies: Vec<IpNet>,
    pub cors_origins: Vec<HeaderValue>,
    pub header_timeout: Duration,
    pub idle_timeout: Duration,
    pub drain_delay: Duration,
    pub max_stale: Duration,
    pub cache_bytes: u64,
    pub change_memory: usize,
    pub permanent_max_age: Duration,
    pub edge_max_age: Duration,
    /// The `--purge*` flags.
    pub purge: Option<PurgeSettings>,
    pub rate_limit: u32,
    pub allow_hosts: Vec<Host>,
    pub deny_hosts: Vec<Host>,
    pub allow_private_destinations: bool,
    pub allow_private_webhooks: bool,
    pub check_destinations_every: Duration,
    pub allow_schemes: Vec<Scheme>,
    pub default_editable: bool,
    pub yourls_unique_urls: bool,
    pub alias_case: Option<AliasCase>,
    pub languages_dir: Option<PathBuf>,
    pub geoip_db: Option<PathBuf>,
    pub country_header: Option<HeaderName>,
    pub count_visitors: bool,
    pub click_retention: Duration,
    pub hourly_retention: Duration,
}

/// Where the store is. Without `database_url` it is SQLite files in `data_dir`.
#[derive(Clone, PartialEq)]
pub struct StoreSettings {
    pub data_dir: PathBuf,
    pub database_url: Option<String>,
    pub replica_url: Option<String>,
    pub analytics_url: Option<String>,
    pub redis_url: Option<String>,
    pub event_store_url: Option<String>,
    pub pool_size: u32,
    pub new_click_log: bool,
    pub backup: BackupSettings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Command,
    Projector,
    Redirect,
    Analytics,
}

impl ServerSettings {
    pub fn has(&self, role: Role) -> bool {
        self.roles.contains(&role)
    }
}

impl Default for ServerSettings {
    fn default() -> Self {
        Self {
            roles: vec![Role::Command, Role::Projector, Role::Redirect, Role::Analytics],
            store: StoreSettings::default(),
            admin_token: None,
            oidc: None,
            sign_in: SignInRules::default(),
            base_url: None,
            root_redirect: None,
            https_listen: None,
            tls: TlsSettings::default(),
            metrics_listen: None,
            trusted_proxies: Vec::new(),
            cors_origins: Vec::new(),
            header_timeout: Duration::from_secs(10),
            idle_timeout: Duration::from_secs(75),
            drain_delay: Duration::ZERO,
            max_stale: Duration::from_secs(3600),
            cache_bytes: 256_000_000,
            change_memory: 50_000,
            permanent_max_age: Duration::from_secs(90),
            edge_max_age: Duration::ZERO,
            purge: None,
            rate_limit: 100,
            allow_hosts: Vec::new(),
            deny_hosts: Vec::new(),
            allow_private_destinations: false,
            allow_private_webhooks: false,
            check_destinations_every: Duration::from_secs(24 * 3600),
            allow_schemes: Vec::new(),
            default_editable: false,
            yourls_unique_urls: false,
            alias_case: None,
            languages_dir: None,
            geoip_db: None,
            country_header: None,
            count_visitors: true,
            click_retention: 30 * DAY,
            hourly_retention: 90 * DAY,
        }
    }
}

impl Default for StoreSettings {
    fn default() -> Self {
        Self {
            data_dir: "./linkstone-data".into(),
            database_url: None,
            replica_url: None,
            analytics_url: None,
            redis_url: None,
            event_store_url: None,
            pool_size: 10,
            new_click_log: false,
            backup: BackupSettings::default(),
        }
    }
}
