//! The settings of `linkstone serve`.

use std::{
    net::{IpAddr, SocketAddr, ToSocketAddrs},
    path::PathBuf,
    time::Duration,
};

use axum::http::{HeaderName, HeaderValue};
use bytesize::ByteSize;
use clap::builder::BoolishValueParser;
use ipnet::IpNet;
use linkstone_domain::{AliasCase, Destination, Host, Scheme};
use linkstone_identity::SignInRules;
use linkstone_server::{ProviderSettings, Role, ServerSettings};
use url::Url;

use super::{
    cache_size,
    https::{self, CertificateFlags},
    purge::{self, PurgeFlags},
};
use crate::{
    client::is_loopback,
    logging::LogFlags,
    store::{StoreFlags, secret_in},
    when::duration,
};

/// It has no flag, since other users of a machine can read a command line.
pub const TOKEN_VARIABLE: &str = "LINKSTONE_ADMIN_TOKEN";
const OIDC_SECRET_VARIABLE: &str = "LINKSTONE_OIDC_CLIENT_SECRET";

#[derive(clap::Args)]
pub struct ServeFlags {
    /// The jobs of this process
    #[arg(
        long,
        env = "LINKSTONE_ROLES",
        value_delimiter = ',',
        default_value = "command,projector,redirect,analytics"
    )]
    pub roles: Vec<RoleName>,
    #[arg(long, env = "LINKSTONE_LISTEN", default_value = "127.0.0.1:8080", value_parser = address, value_name = "ADDRESS")]
    pub listen: SocketAddr,
    /// The prefix of short URLs on the default domain; may have a path [default: from --listen]
    #[arg(long, env = "LINKSTONE_BASE_URL", value_parser = base_url, value_name = "URL")]
    pub base_url: Option<Url>,
    /// Where GET / goes [default: the dashboard]
    #[arg(long, env = "LINKSTONE_ROOT_REDIRECT", value_parser = location, value_name = "URL")]
    pub root_redirect: Option<HeaderValue>,
    /// Serve /metrics here; it is never on the public port
    #[arg(long, env = "LINKSTONE_METRICS_LISTEN", value_parser = address, value_name = "ADDRESS")]
    pub metrics_listen: Option<SocketAddr>,
    /// Networks whose X-Forwarded-For and --country-header are believed
    #[arg(long, env = "LINKSTONE_TRUSTED_PROXIES", value_delimiter = ',', value_parser = network, value_name = "NETWORKS")]
    pub trusted_proxies: Vec<IpNet>,
    /// Let pages on these origins call the API, such as https://app.example; * for any
    #[arg(long, env = "LINKSTONE_CORS_ORIGINS", value_delimiter = ',', value_name = "ORIGINS", value_parser = origin)]
    pub cors_origins: Vec<HeaderValue>,
    /// How long a client may take for a TLS handshake, and to send a request's headers
    #[arg(long, env = "LINKSTONE_HEADER_TIMEOUT", default_value = "10s", value_parser = duration, value_name = "DURATION")]
    pub header_timeout: Duration,
    /// How long a connection may rest between requests
    #[arg(long, env = "LINKSTONE_IDLE_TIMEOUT", default_value = "75s", value_parser = duration, value_name = "DURATION")]
    pub idle_timeout: Duration,
    /// After SIGTERM, answer /readyz with 503 and everything else as usual for this long
    #[arg(long, env = "LINKSTONE_DRAIN_DELAY", default_value = "0s", value_parser = duration, value_name = "DURATION")]
    pub drain_delay: Duration,

    /// How long a node that has lost the log may go on serving what it knows
    #[arg(help_heading = "Redirects")]
    #[arg(long, env = "LINKSTONE_MAX_STALE", default_value = "1h", value_parser = duration, value_name = "DURATION")]
    pub max_stale: Duration,
    /// Memory for links [default: 256MB, or an eighth of the memory if that is less]
    #[arg(help_heading = "Redirects")]
    #[arg(long, env = "LINKSTONE_CACHE_SIZE", value_name = "SIZE")]
    pub cache_size: Option<ByteSize>,
    /// How many recent changes a node remembers, to tell stale answers from good ones
    #[arg(help_heading = "Redirects")]
    #[arg(long, env = "LINKSTONE_CHANGE_MEMORY", default_value = "50000", value_name = "N")]
    pub change_memory: u32,
    /// How long a browser may keep a permanent redirect
    #[arg(help_heading = "Redirects")]
    #[arg(long, env = "LINKSTONE_PERMANENT_MAX_AGE", default_value = "90s", value_parser = duration, value_name = "DURATION")]
    pub permanent_max_age: Duration,
    /// How long a CDN may keep any redirect; its hits are not counted
    #[arg(help_heading = "Redirects")]
    #[arg(long, env = "LINKSTONE_EDGE_MAX_AGE", default_value = "0s", value_parser = duration, value_name = "DURATION")]
    pub edge_max_age: Duration,

    /// API requests a second per owner, with a burst of ten seconds' worth; 0 is off
    #[arg(help_heading = "Links")]
    #[arg(long, env = "LINKSTONE_RATE_LIMIT", default_value = "100", value_name = "N")]
    pub rate_limit: u32,
    /// Accept destinations only on these hosts and their subdomains
    #[arg(help_heading = "Links")]
    #[arg(long, env = "LINKSTONE_ALLOW_HOSTS", value_delimiter = ',', value_name = "HOSTS")]
    pub allow_hosts: Vec<Host>,
    /// Refuse destinations on these hosts and their subdomains
    #[arg(help_heading = "Links")]
    #[arg(long, env = "LINKSTONE_DENY_HOSTS", value_delimiter = ',', value_name = "HOSTS")]
    pub deny_hosts: Vec<Host>,
    /// Accept destinations on loopback, private and link-local hosts
    #[arg(help_heading = "Links")]
    #[arg(long, env = "LINKSTONE_ALLOW_PRIVATE_DESTINATIONS", value_parser = BoolishValueParser::new())]
    pub allow_private_destinations: bool,
    /// Let webhooks and checks of destinations connect to loopback, private and link-local addresses
    #[arg(help_heading = "Links")]
    #[arg(long, env = "LINKSTONE_ALLOW_PRIVATE_WEBHOOKS", value_parser = BoolishValueParser::new())]
    pub allow_private_webhooks: bool,
    /// How often the destinations of owners with check_destinations are asked for; three failures in a row break a link
    #[arg(help_heading = "Links")]
    #[arg(long, env = "LINKSTONE_CHECK_DESTINATIONS_EVERY", default_value = "24h", value_parser = check_period, value_name = "DURATION")]
    pub check_destinations_every: Duration,
    /// Accept destinations with these schemes beside http and https, such as mailto,tel
    #[arg(help_heading = "Links")]
    #[arg(long, env = "LINKSTONE_ALLOW_SCHEMES", value_delimiter = ',', value_name = "SCHEMES")]
    pub allow_schemes: Vec<Scheme>,
    /// Make new links editable unless their request says otherwise. Permanent and imported links stay fixed
    #[arg(help_heading = "Links")]
    #[arg(long, env = "LINKSTONE_DEFAULT_EDITABLE", value_parser = BoolishValueParser::new())]
    pub default_editable: bool,
    /// Answer YOURLS's clients with the link that they already have to a URL, as YOURLS_UNIQUE_URLS does
    #[arg(help_heading = "Links")]
    #[arg(long, env = "LINKSTONE_YOURLS_UNIQUE_URLS", value_parser = BoolishValueParser::new())]
    pub yourls_unique_urls: bool,
    /// insensitive or sensitive, for the default domain. Stored, and fixed by its first link [default: insensitive]
    #[arg(help_heading = "Links")]
    #[arg(long, env = "LINKSTONE_ALIAS_CASE", value_name = "RULE")]
    pub alias_case: Option<AliasCase>,

    /// The ways into the dashboard
    #[arg(help_heading = "Signing in")]
    #[arg(
        long,
        env = "LINKSTONE_SIGN_IN",
        value_delimiter = ',',
        default_value = "password,oidc,token",
        value_name = "WAYS"
    )]
    pub sign_in: Vec<WayIn>,
    /// Demand a code from an authenticator app with every password
    #[arg(help_heading = "Signing in")]
    #[arg(long, env = "LINKSTONE_REQUIRE_SECOND_FACTOR", value_parser = BoolishValueParser::new())]
    pub require_second_factor: bool,
    /// The OpenID Connect provider's issuer URL. Give the client's secret in LINKSTONE_OIDC_CLIENT_SECRET
    #[arg(help_heading = "Signing in")]
    #[arg(long, env = "LINKSTONE_OIDC_ISSUER", requires = "oidc_client_id", value_parser = issuer, value_name = "URL")]
    pub oidc_issuer: Option<String>,
    /// The client's id there. Register BASE_URL/-/oidc/callback as its redirect URI
    #[arg(help_heading = "Signing in")]
    #[arg(long, env = "LINKSTONE_OIDC_CLIENT_ID", requires = "oidc_issuer", value_name = "ID")]
    pub oidc_client_id: Option<String>,
    /// The claim that lists a person's groups; see `linkstone group`
    #[arg(help_heading = "Signing in")]
    #[arg(long, env = "LINKSTONE_OIDC_GROUPS_CLAIM", default_value = "groups", value_name = "NAME")]
    pub oidc_groups_claim: String,

    /// A directory of Fluent files such as nl.ftl, which add languages to visitors' pages or correct them
    #[arg(help_heading = "Redirects")]
    #[arg(long, env = "LINKSTONE_LANGUAGES_DIR", value_name = "DIR")]
    pub languages_dir: Option<PathBuf>,
    /// An .mmdb file that gives visitors' countries, and perhaps their cities
    #[arg(help_heading = "Clicks")]
    #[arg(long, env = "LINKSTONE_GEOIP_DB", value_name = "FILE")]
    pub geoip_db: Option<PathBuf>,
    /// A trusted proxy's header with the visitor's country, such as CF-IPCountry
    #[arg(help_heading = "Clicks")]
    #[arg(long, env = "LINKSTONE_COUNTRY_HEADER", value_name = "NAME")]
    pub country_header: Option<HeaderName>,
    /// Tell people apart, by a hash of address and user agent whose key is destroyed each day
    #[arg(help_heading = "Clicks")]
    #[arg(long, env = "LINKSTONE_COUNT_VISITORS", default_value = "true", action = clap::ArgAction::Set)]
    #[arg(value_parser = BoolishValueParser::new(), value_name = "BOOL")]
    pub count_visitors: bool,
    /// How long raw clicks are kept; aggregates outlive them
    #[arg(help_heading = "Clicks")]
    #[arg(long, env = "LINKSTONE_CLICK_RETENTION", default_value = "30d", value_parser = duration, value_name = "DURATION")]
    pub click_retention: Duration,
    /// The age at which aggregates by the quarter of an hour are rolled up to days
    #[arg(help_heading = "Clicks")]
    #[arg(long, env = "LINKSTONE_HOURLY_RETENTION", default_value = "90d", value_parser = duration, value_name = "DURATION")]
    pub hourly_retention: Duration,
    /// Go on with an empty or another click log, after the store's own was lost or moved. Aggregates are kept
    #[arg(help_heading = "Clicks")]
    #[arg(long, env = "LINKSTONE_NEW_CLICK_LOG", value_parser = BoolishValueParser::new())]
    pub new_click_log: bool,

    /// Serve HTTPS here, such as [::]:443. Certificates for every domain come and renew by themselves
    #[arg(help_heading = "HTTPS")]
    #[arg(long, env = "LINKSTONE_HTTPS_LISTEN", value_parser = address, value_name = "ADDRESS")]
    pub https_listen: Option<SocketAddr>,
    #[command(flatten)]
    pub certificates: CertificateFlags,

    #[command(flatten)]
    pub purge: PurgeFlags,
    #[command(flatten)]
    pub store: StoreFlags,
    #[command(flatten)]
    pub log: LogFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum RoleName {
    /// The API, the dashboard and the expiry sweeper
    Command,
    /// Keeps the links read model
    Projector,
    /// Answers visitors
    Redirect,
    /// Turns clicks into aggregates
    Analytics,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum WayIn {
    Password,
    Oidc,
    Token,
}

impl ServeFlags {
    /// The error is a wrong usage that no flag shows by itself.
    pub fn into_settings(self) -> Result<ServerSettings, String> {
        let role = |name| match name {
            RoleName::Command => Role::Command,
            RoleName::Projector => Role::Projector,
            RoleName::Redirect => Role::Redirect,
            RoleName::Analytics => Role::Analytics,
        };
        let sign_in = SignInRules {
            password: self.sign_in.contains(&WayIn::Password),
            oidc: self.sign_in.contains(&WayIn::Oidc),
            token: self.sign_in.contains(&WayIn::Token),
            requires_second_factor: self.require_second_factor,
        };
        if !sign_in.password && !sign_in.token && self.oidc_issuer.is_none() {
            return Err("--sign-in oidc needs --oidc-issuer, or nobody could sign in".into());
        }
        let mut settings = ServerSettings {
            sign_in,
            roles: self.roles.into_iter().map(role).collect(),
            store: self.store.settings().map_err(|cause| format!("{cause:#}"))?,
            admin_token: secret_in(TOKEN_VARIABLE),
            oidc: self.oidc_issuer.zip(self.oidc_client_id).map(|(issuer, client_id)| ProviderSettings {
                issuer,
                client_id,
                client_secret: secret_in(OIDC_SECRET_VARIABLE),
                groups_claim: self.oidc_groups_claim,
            }),
            cache_bytes: self.cache_size.map_or_else(cache_size::default_bytes, |size| size.as_u64()),
            change_memory: self.change_memory as usize,
            base_url: self.base_url,
            root_redirect: self.root_redirect,
            https_listen: self.https_listen,
            tls: self.certificates.into_settings(secret_in(https::HMAC_KEY_VARIABLE))?,
            metrics_listen: self.metrics_listen,
            trusted_proxies: self.trusted_proxies,
            header_timeout: self.header_timeout,
            idle_timeout: self.idle_timeout,
            drain_delay: self.drain_delay,
            max_stale: self.max_stale,
            permanent_max_age: self.permanent_max_age,
            edge_max_age: self.edge_max_age,
            rate_limit: self.rate_limit,
            allow_hosts: self.allow_hosts,
            deny_hosts: self.deny_hosts,
            allow_private_destinations: self.allow_private_destinations,
            allow_private_webhooks: self.allow_private_webhooks,
            check_destinations_every: self.check_destinations_every,
            allow_schemes: self.allow_schemes,
            cors_origins: self.cors_origins,
            default_editable: self.default_editable,
            yourls_unique_urls: self.yourls_unique_urls,
            alias_case: self.alias_case,
            languages_dir: self.languages_dir,
            geoip_db: self.geoip_db,
            country_header: self.country_header,
            count_visitors: self.count_visitors,
            click_retention: self.click_retention,
            hourly_retention: self.hourly_retention,
            ..ServerSettings::default()
        };
        settings.store.new_click_log = self.new_click_log;
        settings.purge =
            self.purge.into_settings(secret_in(purge::TOKEN_VARIABLE), settings.has(Role::Command))?;
        Ok(settings)
    }
}

/// It is kept as it was typed, since the provider's own spelling must match it exactly.
fn issuer(text: &str) -> Result<String, &'static str> {
    let url = Url::parse(text).map_err(|_| "write it like https://accounts.example.com")?;
    if text.contains("/.well-known/") {
        Err("leave out /.well-known/openid-configuration")
    } else if url.scheme() == "https" || url.scheme() == "http" && is_loopback(&url) {
        Ok(text.trim().to_owned())
    } else {
        Err("it must be https, since the client's secret is sent there")
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.to_socket_addrs()
        .ok()
        .and_then(|mut found| found.next())
        .ok_or("write it like 127.0.0.1:8080 or [::]:8080")
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    let text = text.trim();
    text.parse()
        .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
        .map_err(|_| "write it like 10.0.0.0/8 or 127.0.0.1")
}

fn location(text: &str) -> Result<HeaderValue, String> {
    let destination = Destination::parse(text).map_err(|cause| format!("it {cause}"))?;
    HeaderValue::from_str(destination.as_str()).map_err(|cause| cause.to_string())
}

pub fn base_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(location(text)?.to_str().unwrap_or_default()).map_err(|cause| cause.to_string())?;
    let first_segment = url.path_segments().and_then(|mut segments| segments.next()).unwrap_or_default();
    if url.query().is_some() || url.fragment().is_some() {
        Err("it cannot have a query or a fragment".into())
    } else if linkstone_domain::is_reserved(first_segment) {
        Err(format!("its path cannot start with {first_segment}, which is one of the service's own routes"))
    } else {
        Ok(url)
    }
}

/// As a browser sends it: without a default port or a final slash.
fn origin(text: &str) -> Result<HeaderValue, &'static str> {
    let url = Url::parse(text.trim()).ok().filter(|url| url.has_host() && matches!(url.path(), "" | "/"));
    let origin = url.map(|url| url[..url::Position::BeforePath].to_owned());
    let origin = origin.or((text.trim() == "*").then(|| "*".to_owned()));
    origin
        .and_then(|origin| origin.parse().ok())
        .ok_or("write a scheme and a host, such as https://app.example, or *")
}

fn check_period(text: &str) -> Result<Duration, String> {
    let period = duration(text)?;
    if period < Duration::from_secs(1) {
        return Err("it must be 1s or more".to_owned());
    }
    Ok(period)
}

#[cfg(test)]
mod tests {
    use clap::{Args, FromArgMatches};

    use super::*;

    #[test]
    fn the_flags_have_the_librarys_defaults() {
        let command = ServeFlags::augment_args(clap::Command::new("serve")).mut_args(|flag| flag.env(None));
        let mut settings = ServeFlags::from_arg_matches(&command.get_matches_from(["serve"]))
            .unwrap()
            .into_settings()
            .unwrap();
        settings.admin_token = None;
        let cache_bytes = cache_size::default_bytes();
        assert!(settings == ServerSettings { cache_bytes, ..ServerSettings::default() });
    }
}
