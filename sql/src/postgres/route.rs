//! The ways to reach one server, as libpq reads `sslmode` and `sslrootcert`.
//!
//! The driver's own TLS differs from libpq's in two things that cannot be set. It trusts the system's authorities beside
//! a root file, and it cannot speak to a server with a version 1 certificate, which Citus makes for itself. In those two
//! cases the connection goes through a [`Relay`].

use std::{env, io};

use sqlx::{
    ConnectOptions, PgConnection,
    postgres::{PgConnectOptions, PgSslMode},
};
use url::Url;

use super::{
    relay::{REFUSED, Relay, Remote},
    tls::{self, Check},
};
use crate::{Error, Result};

/// Where libpq looks for a root file, below the home directory.
const DEFAULT_ROOT_FILE: &str = ".postgresql/root.crt";

pub(crate) struct Route {
    pub options: PgConnectOptions,
    relay: Option<Relay>,
}

impl Route {
    /// At least one, in the order in which they are to be tried.
    pub fn all_to(url: &Url) -> Result<Vec<Self>> {
        let options = PgConnectOptions::from_url(url).map_err(|cause| Error::Url(cause.to_string()))?;
        let name = options.get_application_name().unwrap_or("linkstone").to_owned();
        let options = options.application_name(&name).extra_float_digits(None).disable_statement_logging();
        let mode = options.get_ssl_mode();
        let direct = |mode| Self {
            options: options.clone().ssl_root_cert_from_pem(Vec::new()).ssl_mode(mode),
            relay: None,
        };
        if is_local(&options) || matches!(mode, PgSslMode::Disable) {
            return Ok(vec![direct(PgSslMode::Disable)]);
        }

        let root_file = root_file(url);
        if root_file.as_deref() == Some("system") {
            // Anyone can get a certificate from a public authority, so only the host name in it proves anything.
            let names_mode = parameter(url, &["sslmode", "ssl-mode"], "PGSSLMODE").is_some();
            if names_mode && !matches!(mode, PgSslMode::VerifyFull) {
                return Err(Error::Url("sslrootcert=system needs sslmode=verify-full".into()));
            }
            return Ok(vec![direct(PgSslMode::VerifyFull)]);
        }
        let mut routes = match (root_file, mode) {
            (None, PgSslMode::VerifyFull) => vec![direct(mode)],
            (None, PgSslMode::VerifyCa) => {
                let advice = "sslmode=verify-ca needs sslrootcert=FILE, since anyone can get a certificate from a \
                              public authority; to trust those, use sslmode=verify-full";
                return Err(Error::Url(advice.into()));
            }
            (None, _) => {
                let first = if matches!(mode, PgSslMode::Prefer) { mode } else { PgSslMode::Require };
                vec![direct(first), Self::relayed(url, &options, Check::Nothing)?]
            }
            (Some(file), PgSslMode::VerifyFull) => {
                vec![Self::relayed(url, &options, Check::IssuerAndName(file))?]
            }
            (Some(file), _) => vec![Self::relayed(url, &options, Check::Issuer(file))?],
        };
        match mode {
            PgSslMode::Allow => routes.insert(0, direct(PgSslMode::Disable)),
            PgSslMode::Prefer => routes.push(direct(PgSslMode::Disable)),
            _ => {}
        }
        Ok(routes)
    }

    fn relayed(url: &Url, options: &PgConnectOptions, check: Check) -> Result<Self> {
        let certificate = parameter(url, &["sslcert", "ssl-cert"], "PGSSLCERT");
        let key = parameter(url, &["sslkey", "ssl-key"], "PGSSLKEY");
        let host = options.get_host().trim_matches(['[', ']']).to_owned();
        let relay = Relay::new(Remote {
            address: parameter(url, &["hostaddr"], "PGHOSTADDR").unwrap_or_else(|| host.clone()),
            port: options.get_port(),
            host,
            tls: tls::Settings { check, client: certificate.zip(key) },
        });
        let options = options.clone().socket(relay.directory()).ssl_mode(PgSslMode::Disable);
        Ok(Self { options, relay: Some(relay) })
    }

    /// Makes the route ready for the driver. It stays so for as long as it exists.
    pub fn open(&self) -> Result<()> {
        self.relay.as_ref().map_or(Ok(()), Relay::start)
    }

    pub async fn connect(&self) -> Result<PgConnection> {
        self.open()?;
        match self.options.connect().await {
            // A stopped server leaves no Unix socket, which must not be taken for a missing certificate file.
            Err(sqlx::Error::Io(cause))
                if is_local(&self.options) && cause.kind() == io::ErrorKind::NotFound =>
            {
                Err(sqlx::Error::from(io::Error::other("the server's socket does not exist")).into())
            }
            connected => Ok(connected?),
        }
    }
}

/// Whether the server is there, and has turned down only this way of speaking to it.
pub(crate) fn may_another_do(error: &Error) -> bool {
    match error {
        Error::Driver(sqlx::Error::Tls(_)) => true,
        Error::Driver(sqlx::Error::Io(cause)) => cause.kind() == io::ErrorKind::InvalidData,
        Error::Driver(sqlx::Error::Database(cause)) => cause.code().as_deref() == Some(REFUSED),
        _ => false,
    }
}

fn root_file(url: &Url) -> Option<String> {
    if let Some(named) = parameter(url, &["sslrootcert", "ssl-root-cert", "ssl-ca"], "PGSSLROOTCERT") {
        return Some(named);
    }
    let default = env::home_dir()?.join(DEFAULT_ROOT_FILE);
    default.is_file().then(|| default.display().to_string())
}

fn parameter(url: &Url, names: &[&str], variable: &str) -> Option<String> {
    let in_url = url.query_pairs().into_owned().filter(|(name, _)| names.contains(&name.as_str())).last();
    let value = match in_url {
        Some((_, value)) => value,
        None => env::var(variable).ok()?,
    };
    (!value.is_empty()).then_some(value)
}

fn is_local(options: &PgConnectOptions) -> bool {
    options.get_socket().is_some() || options.get_host().starts_with('/')
}
