//! The few values that all processes of an installation share.

use linkstone_domain::{AliasCase, Host, Time};
use linkstone_sql::{Db, sql};

use crate::Result;

/// Names one unbroken history of the log. When the log is found rewound, a new epoch starts, and whatever was derived
/// in an older one is dropped.
pub type Epoch = u64;

/// Each base host is a setting of its own, with this before its name.
const BASE_HOST: &str = "base_host ";

#[derive(Clone)]
pub struct Settings {
    db: Db,
}

impl Settings {
    pub(crate) fn new(db: Db) -> Self {
        Self { db }
    }

    pub async fn epoch(&self) -> Result<Epoch> {
        Ok(self.db.fetch_one(sql("SELECT epoch FROM epoch")).await?.count("epoch")?)
    }

    /// Ends an epoch, unless another process that saw the same rewind already has.
    pub async fn end_epoch(&self, ended: Epoch) -> Result<()> {
        let next = rand::random::<u64>() >> 16;
        if self.db.execute(sql("UPDATE epoch SET epoch = $1 WHERE epoch = $2").bind(next).bind(ended)).await?
            > 0
        {
            tracing::error!(
                epoch = next,
                "the link log was rewound; a new epoch starts, and derived state is dropped"
            );
        }
        Ok(())
    }

    /// The case rule that the default domain will get with its first link.
    pub async fn alias_case(&self) -> Result<AliasCase> {
        Ok(self.get("alias_case").await?.and_then(|case| case.parse().ok()).unwrap_or_default())
    }

    pub async fn set_alias_case(&self, case: AliasCase) -> Result<()> {
        self.set("alias_case", case.as_str()).await
    }

    /// Notes that the default domain's links are published on this host.
    pub async fn add_base_host(&self, host: &Host) -> Result<()> {
        self.set_once(&format!("{BASE_HOST}{host}"), host.as_str()).await.map(drop)
    }

    /// Forgets the other base hosts. Only for a default domain that has no links.
    pub async fn keep_only_base_host(&self, host: &Host) -> Result<()> {
        let delete = sql(format!("DELETE FROM settings WHERE name LIKE '{BASE_HOST}%' AND value <> $1"));
        Ok(self.db.execute(delete.bind(host.as_str())).await.map(drop)?)
    }

    pub(crate) async fn base_hosts(&self) -> Result<Vec<Host>> {
        let rows =
            self.db.fetch(sql(format!("SELECT value FROM settings WHERE name LIKE '{BASE_HOST}%'"))).await?;
        rows.iter().map(|row| Ok(Host::from_stored(row.get("value")?))).collect()
    }

    /// Notes where the dashboard is, for operators' commands that print one of its URLs.
    pub async fn set_base_url(&self, url: &str) -> Result<()> {
        if self.base_url().await?.as_deref() == Some(url) { Ok(()) } else { self.set("base_url", url).await }
    }

    /// The base URL of the command node that started last.
    pub async fn base_url(&self) -> Result<Option<String>> {
        self.get("base_url").await
    }

    /// The secret from which imports derive aliases. It is made when it is first asked for.
    pub async fn import_secret(&self) -> Result<String> {
        self.set_once("import_secret", &format!("{:032x}", rand::random::<u128>())).await
    }

    /// Stores a time that has certainly come, by which the next run can tell that the clock has jumped.
    pub async fn set_settled_time(&self, time: Time) -> Result<()> {
        self.set("settled_time", &time.to_rfc3339()).await
    }

    pub(crate) async fn settled_time(&self) -> Result<Option<Time>> {
        Ok(self.get("settled_time").await?.and_then(|time| time.parse().ok()))
    }

    async fn set(&self, name: &str, value: &str) -> Result<()> {
        let upsert =
            "INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value";
        self.db.execute(sql(upsert).bind(name).bind(value)).await?;
        Ok(())
    }

    pub(crate) async fn get(&self, name: &str) -> Result<Option<String>> {
        let row =
            self.db.fetch_optional(sql("SELECT value FROM settings WHERE name = $1").bind(name)).await?;
        Ok(row.map(|row| row.get("value")).transpose()?)
    }

    /// Gives a setting this value unless it has one, and returns the one that it has.
    pub(crate) async fn set_once(&self, name: &str, value: &str) -> Result<String> {
        if let Some(stored) = self.get(name).await? {
            return Ok(stored);
        }
        let insert = sql("INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO NOTHING");
        self.db.execute(insert.bind(name).bind(value)).await?;
        Ok(self.get(name).await?.unwrap_or_default())
    }
}
