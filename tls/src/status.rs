//! Each host's certificate, or why there is none. It reads no key.

use std::collections::HashMap;

use chrono::TimeDelta;
use linkstone_domain::{Host, Time};
use linkstone_event_store::Clock;
use linkstone_sql::{Db, Row, sql};

use crate::{Result, failure::Cause, store::HEARD_EVERY};

const NO_HTTPS: &str =
    "No server runs with --https-listen, so a proxy in front must provide the certificate.";
const NOT_COVERED: &str = "No --tls-cert covers this host, and --acme-directory is off.";
const NOT_A_NAME: &str = "No certificate is ordered for an address, or for localhost.";
const REPLACE_THE_FILE: &str = "Replace the files that --tls-cert and --tls-key name. No restart is needed.";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CertificateStatus {
    pub host: Host,
    pub state: CertificateState,
    /// Whether it comes from `--tls-cert`.
    pub is_own: bool,
    pub issuer: Option<String>,
    pub expires_at: Option<Time>,
    /// Why the last order failed. A valid certificate has one while its renewal fails.
    pub error: Option<String>,
    pub advice: Option<&'static str>,
    pub next_attempt_at: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CertificateState {
    /// No server will get a certificate for the host.
    Off,
    Pending,
    Valid,
    /// There has never been a certificate, and the last order failed.
    Failing,
    Expired,
}

impl CertificateState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Pending => "pending",
            Self::Valid => "valid",
            Self::Failing => "failing",
            Self::Expired => "expired",
        }
    }
}

/// One status for each host, in order. `db` is the primary.
pub async fn statuses(db: &Db, hosts: &[Host]) -> Result<Vec<CertificateStatus>> {
    if hosts.is_empty() {
        return Ok(Vec::new());
    }
    let now = Clock::new(db.clone()).now().await?;
    let https = db.fetch_one(sql("SELECT heard_at, is_ordering FROM https_state")).await?;
    if now - https.time("heard_at")? > TimeDelta::seconds(3 * HEARD_EVERY.as_secs() as i64) {
        return Ok(hosts.iter().map(|host| CertificateStatus::off(host, NO_HTTPS)).collect());
    }
    let own = by_host(db, "SELECT host, issuer, expires_at FROM own_certificates WHERE host IN ($1)", hosts)
        .await?;
    let select =
        "SELECT host, issuer, expires_at, cause, error, due_at, holder FROM certificates WHERE host IN ($1)";
    let ordered = by_host(db, select, hosts).await?;

    let mut statuses = Vec::new();
    for host in hosts {
        let status = if let Some(row) = own.get(host.as_str()) {
            CertificateStatus::of_own(host, row, now)?
        } else if !https.flag("is_ordering")? {
            CertificateStatus::off(host, NOT_COVERED)
        } else if !crate::hosts::can_be_ordered(host) {
            CertificateStatus::off(host, NOT_A_NAME)
        } else if let Some(row) = ordered.get(host.as_str()) {
            CertificateStatus::of_ordered(host, row, now)?
        } else {
            CertificateStatus::pending(host)
        };
        statuses.push(status);
    }
    Ok(statuses)
}

async fn by_host(db: &Db, select: &'static str, hosts: &[Host]) -> Result<HashMap<String, Row>> {
    let rows = db.fetch(sql(select).bind_list(hosts.iter().map(Host::as_str))).await?;
    rows.into_iter().map(|row| Ok((row.get("host")?, row))).collect()
}

impl CertificateStatus {
    fn pending(host: &Host) -> Self {
        Self {
            host: host.clone(),
            state: CertificateState::Pending,
            is_own: false,
            issuer: None,
            expires_at: None,
            error: None,
            advice: None,
            next_attempt_at: None,
        }
    }

    fn off(host: &Host, advice: &'static str) -> Self {
        Self { state: CertificateState::Off, advice: Some(advice), ..Self::pending(host) }
    }

    fn of_own(host: &Host, row: &Row, now: Time) -> Result<Self> {
        let expires_at = row.time("expires_at")?;
        let is_expired = expires_at <= now;
        Ok(Self {
            state: if is_expired { CertificateState::Expired } else { CertificateState::Valid },
            is_own: true,
            issuer: row.get("issuer")?,
            expires_at: Some(expires_at),
            advice: is_expired.then_some(REPLACE_THE_FILE),
            ..Self::pending(host)
        })
    }

    fn of_ordered(host: &Host, row: &Row, now: Time) -> Result<Self> {
        let expires_at = row.optional_time("expires_at")?;
        let cause = row.get::<Option<&str>>("cause")?.and_then(Cause::from_stored);
        let state = match expires_at {
            Some(expiry) if expiry > now => CertificateState::Valid,
            Some(_) => CertificateState::Expired,
            None if cause.is_some() => CertificateState::Failing,
            None => CertificateState::Pending,
        };
        let is_waiting = cause.is_some() && row.get::<Option<&str>>("holder")?.is_none();
        Ok(Self {
            state,
            issuer: row.get("issuer")?,
            expires_at,
            error: row.get("error")?,
            advice: cause.map(Cause::advice),
            next_attempt_at: if is_waiting { Some(row.time("due_at")?) } else { None },
            ..Self::pending(host)
        })
    }
}
