//! The shared tables. All times in them are the store's own, so nodes with wrong clocks agree.

use std::time::Duration;

use chrono::TimeDelta;
use linkstone_domain::{Host, Time};
use linkstone_event_store::Clock;
use linkstone_sql::{Db, sql};
use uuid::Uuid;

use crate::{
    Result,
    certificate::Certificate,
    failure::{Cause, Failure, LONGEST_RETRY_AFTER, Pause},
};

/// How often a node notes that HTTPS is on.
pub const HEARD_EVERY: Duration = Duration::from_secs(600);
/// A holder extends its lock all the time, so this is how long a dead node holds a host up.
const LOCK_LASTS: TimeDelta = TimeDelta::seconds(20);
/// More than two nodes' readings of the store's clock differ by.
const CLOCK_MARGIN: TimeDelta = TimeDelta::seconds(10);

#[derive(Clone)]
pub struct Store {
    db: Db,
    clock: Clock,
}

/// A certificate as it is kept, in the store and on disk.
#[derive(Clone)]
pub struct Issued {
    /// The private key and the chain.
    pub pem: String,
    /// The directory of its authority.
    pub issued_by: String,
}

pub struct Schedule {
    pub host: Host,
    pub due_at: Time,
    pub earliest_at: Option<Time>,
    /// The furthest ahead that a row in its state is ever put off.
    longest_wait: TimeDelta,
}

/// The right to work on a host, with its row as it was then. A write under a lock that has been lost changes nothing.
pub struct Lock {
    pub host: Host,
    holder: String,
    pub issued: Option<Issued>,
    pub renew_at: Option<Time>,
    pub failures: u64,
    pub cause: Option<Cause>,
    pub prefers_http: bool,
}

pub struct StoredAccount {
    pub credentials: String,
    pub email: Option<String>,
}

impl Schedule {
    /// Whether a clock that was ahead has set `due_at`. Waiting for that time could let the certificate expire.
    pub fn is_from_wrong_clock(&self, now: Time) -> bool {
        self.due_at > now + self.longest_wait + CLOCK_MARGIN
    }
}

impl Issued {
    pub fn parse(&self) -> Option<Certificate> {
        Certificate::from_pem(self.pem.as_bytes(), self.pem.as_bytes()).ok()
    }
}

impl Store {
    pub fn new(db: Db) -> Self {
        Self { clock: Clock::new(db.clone()), db }
    }

    pub async fn now(&self) -> Result<Time> {
        Ok(self.clock.now().await?)
    }

    /// It changes whenever a certificate is stored.
    pub async fn last_serial(&self) -> Result<String> {
        Ok(self.db.fetch_one(sql("SELECT last_serial FROM https_state")).await?.get(0)?)
    }

    pub async fn serials(&self) -> Result<Vec<(Host, String)>> {
        let rows =
            self.db.fetch(sql("SELECT host, serial FROM certificates WHERE serial IS NOT NULL")).await?;
        rows.iter().map(|row| Ok((Host::from_stored(row.get("host")?), row.get("serial")?))).collect()
    }

    pub async fn issued(&self, host: &Host) -> Result<Option<Issued>> {
        let select = sql("SELECT pem, issued_by FROM certificates WHERE host = $1 AND pem IS NOT NULL");
        let Some(row) = self.db.fetch_optional(select.bind(host.as_str())).await? else { return Ok(None) };
        Ok(Some(Issued { pem: row.get("pem")?, issued_by: row.get("issued_by")? }))
    }

    /// Notes that HTTPS is on, and which hosts the operator's files cover.
    pub async fn announce(&self, is_ordering: bool, own: &[(&Host, &Certificate)]) -> Result<()> {
        let now = self.now().await?;
        let mut tx = self.db.begin_locked("own certificates").await?;
        tx.execute(sql("UPDATE https_state SET heard_at = $1, is_ordering = $2").bind(now).bind(is_ordering))
            .await?;
        tx.execute(sql("DELETE FROM own_certificates")).await?;
        for (host, certificate) in own {
            let insert = sql("INSERT INTO own_certificates VALUES ($1, $2, $3)").bind(host.as_str());
            tx.execute(insert.bind(certificate.issuer.as_str()).bind(certificate.expires_at)).await?;
        }
        Ok(tx.commit().await?)
    }

    /// At a start, settings may have been put right. Another authority replaces every certificate at once.
    pub async fn reconsider(&self, directory: &str) -> Result<()> {
        let now = self.now().await?;
        let retry =
            "UPDATE certificates SET due_at = earliest_at WHERE earliest_at < due_at AND cause IN ($1, $2)";
        self.db.execute(sql(retry).bind(Cause::Account.as_str()).bind(Cause::Authority.as_str())).await?;
        let replace =
            "UPDATE certificates SET directory = $1, due_at = $2, holder = NULL, earliest_at = NULL,
                                               failures = 0, cause = NULL, error = NULL
                       WHERE directory <> $1";
        self.db.execute(sql(replace).bind(directory).bind(now)).await?;
        Ok(())
    }

    /// Every host, the most overdue first.
    pub async fn schedules(&self) -> Result<Vec<Schedule>> {
        let mut schedules = Vec::new();
        let select =
            "SELECT host, due_at, earliest_at, holder, serial, cause FROM certificates ORDER BY due_at";
        for row in self.db.fetch(sql(select)).await? {
            let has = |column: &str| row.get::<Option<&str>>(column).map(|value| value.is_some());
            let longest_wait = if has("holder")? {
                LOCK_LASTS
            } else if has("serial")? || has("cause")? {
                LONGEST_RETRY_AFTER
            } else {
                TimeDelta::zero()
            };
            schedules.push(Schedule {
                host: Host::from_stored(row.get("host")?),
                due_at: row.time("due_at")?,
                earliest_at: row.optional_time("earliest_at")?,
                longest_wait,
            });
        }
        Ok(schedules)
    }

    pub async fn add(&self, host: &Host, directory: &str, due_at: Time) -> Result<()> {
        let insert =
            "INSERT INTO certificates (host, directory, due_at) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        self.db.execute(sql(insert).bind(host.as_str()).bind(directory).bind(due_at)).await?;
        Ok(())
    }

    pub async fn remove(&self, seen: &Schedule) -> Result<()> {
        let delete = sql("DELETE FROM certificates WHERE host = $1 AND due_at = $2");
        let mut tx = self.db.begin().await?;
        tx.execute(delete.bind(seen.host.as_str()).bind(seen.due_at)).await?;
        // Any new value makes the nodes look, and so delete their copies of its key.
        tx.execute(sql("UPDATE https_state SET last_serial = $1").bind(Uuid::new_v4().to_string())).await?;
        tx.commit().await?;
        Ok(())
    }

    /// `None` if another node has come first: every lock and every outcome moves `due_at`.
    pub async fn lock(&self, seen: &Schedule, directory: &str) -> Result<Option<Lock>> {
        let holder = Uuid::new_v4().to_string();
        let until = self.now().await? + LOCK_LASTS;
        let update =
            sql("UPDATE certificates SET holder = $1, due_at = $2, earliest_at = NULL, directory = $3
                          WHERE host = $4 AND due_at = $5");
        let update = update.bind(holder.as_str()).bind(until).bind(directory).bind(seen.host.as_str());
        if self.db.execute(update.bind(seen.due_at)).await? == 0 {
            return Ok(None);
        }
        let select = sql("SELECT renew_at, failures, cause, prefers_http FROM certificates WHERE host = $1");
        let row = self.db.fetch_one(select.bind(seen.host.as_str())).await?;
        Ok(Some(Lock {
            host: seen.host.clone(),
            holder,
            issued: self.issued(&seen.host).await?,
            renew_at: row.optional_time("renew_at")?,
            failures: row.count("failures")?,
            cause: row.get::<Option<&str>>("cause")?.and_then(Cause::from_stored),
            prefers_http: row.flag("prefers_http")?,
        }))
    }

    /// Returns whether the lock is still held.
    pub async fn extend(&self, lock: &Lock) -> Result<bool> {
        let until = self.now().await? + LOCK_LASTS;
        let update = lock.update("due_at = $3").bind(until);
        Ok(self.db.execute(update).await? == 1)
    }

    pub async fn offer_challenge(&self, lock: &Lock, token: &str, proof: &str) -> Result<()> {
        self.db
            .execute(lock.update("challenge_token = $3, challenge_proof = $4").bind(token).bind(proof))
            .await?;
        Ok(())
    }

    pub async fn open_challenges(&self) -> Result<Vec<OpenChallenge>> {
        let select = "SELECT host, challenge_token, challenge_proof FROM certificates WHERE challenge_proof IS NOT NULL";
        let mut challenges = Vec::new();
        for row in self.db.fetch(sql(select)).await? {
            challenges.push(OpenChallenge { host: row.get(0)?, token: row.get(1)?, proof: row.get(2)? });
        }
        Ok(challenges)
    }

    /// Stores a certificate even if the lock has lapsed, since authorities limit how many they issue.
    pub async fn save(
        &self,
        lock: &Lock,
        issued: &Issued,
        certificate: &Certificate,
        renew_at: Time,
    ) -> Result<()> {
        let update = sql(
            "UPDATE certificates SET pem = $1, issued_by = $2, serial = $3, issuer = $4, expires_at = $5,
                                                  renew_at = $6, failures = 0, cause = NULL, error = NULL
                          WHERE host = $7",
        );
        let update = update
            .bind(issued.pem.as_str())
            .bind(issued.issued_by.as_str())
            .bind(certificate.serial.as_str())
            .bind(certificate.issuer.as_str())
            .bind(certificate.expires_at)
            .bind(renew_at)
            .bind(lock.host.as_str());
        let mut tx = self.db.begin().await?;
        tx.execute(update).await?;
        tx.execute(sql("UPDATE https_state SET last_serial = $1").bind(certificate.serial.as_str())).await?;
        Ok(tx.commit().await?)
    }

    pub async fn unlock(&self, lock: &Lock, renew_at: Time, due_at: Time) -> Result<()> {
        let set = format!("{UNLOCKED}, renew_at = $3, due_at = $4, failures = 0, cause = NULL, error = NULL");
        self.db.execute(lock.update(&set).bind(renew_at).bind(due_at)).await?;
        Ok(())
    }

    pub async fn unlock_after(
        &self,
        lock: &Lock,
        failure: &Failure,
        failures: u64,
        pause: &Pause,
    ) -> Result<()> {
        let now = self.now().await?;
        let set = format!(
            "{UNLOCKED}, due_at = $3, earliest_at = $4, failures = $5, cause = $6, error = $7, prefers_http = $8"
        );
        let update = lock
            .update(&set)
            .bind(now + pause.usual)
            .bind(now + pause.shortest)
            .bind(failures)
            .bind(failure.cause.as_str())
            .bind(failure.message.as_str())
            .bind(lock.prefers_http != (failure.cause == Cause::Challenge));
        self.db.execute(update).await?;
        Ok(())
    }

    pub async fn account(&self, directory: &str) -> Result<Option<StoredAccount>> {
        let select = sql("SELECT credentials, email FROM acme_accounts WHERE directory = $1");
        let Some(row) = self.db.fetch_optional(select.bind(directory)).await? else { return Ok(None) };
        Ok(Some(StoredAccount { credentials: row.get("credentials")?, email: row.get("email")? }))
    }

    /// If two nodes register at once, the first account is kept.
    pub async fn add_account(&self, directory: &str, account: StoredAccount) -> Result<()> {
        let insert =
            sql("INSERT INTO acme_accounts VALUES ($1, $2, $3) ON CONFLICT DO NOTHING").bind(directory);
        self.db.execute(insert.bind(account.credentials).bind(account.email)).await?;
        Ok(())
    }

    pub async fn set_email(&self, directory: &str, email: &str) -> Result<()> {
        let update = sql("UPDATE acme_accounts SET email = $1 WHERE directory = $2");
        self.db.execute(update.bind(email).bind(directory)).await?;
        Ok(())
    }

    pub async fn forget_account(&self, directory: &str, credentials: &str) -> Result<()> {
        let delete = sql("DELETE FROM acme_accounts WHERE directory = $1 AND credentials = $2");
        self.db.execute(delete.bind(directory).bind(credentials)).await?;
        Ok(())
    }
}

pub struct OpenChallenge {
    pub host: String,
    pub token: Option<String>,
    pub proof: String,
}

const UNLOCKED: &str = "holder = NULL, challenge_token = NULL, challenge_proof = NULL";

impl Lock {
    /// The parameters of `set` start at `$3`.
    fn update(&self, set: &str) -> linkstone_sql::Query {
        let update = sql(format!("UPDATE certificates SET {set} WHERE host = $1 AND holder = $2"));
        update.bind(self.host.as_str()).bind(self.holder.as_str())
    }
}
