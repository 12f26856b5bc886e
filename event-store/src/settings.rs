//! The few values that all processes of an installation share.

use linkstone_domain::{AliasCase, Base, Host, Time};
use linkstone_sql::{Db, sql};

use crate::Result;

/// Names one unbroken history of the log. When the log is found rewound, a new epoch starts, and whatever was derived
/// in an older one is dropped.
pub type Epoch = u64;

/// A store of format 2 has each base host as a setting of its own, with this before its name.
const BASE_HOST: &str = "base_host ";

/// While this setting is there, only an admin chooses aliases. One with a host after this name lifts that for its domain.
const ALIASES_LOCKED: &str = "aliases_locked";
const ALIASES_UNLOCKED: &str = "aliases_unlocked ";

/// The domains on which an alias may have been given out that the store has lost.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AliasLocks {
    is_locked: bool,
    /// The default domain is the empty name.
    unlocked: Vec<String>,
}

impl AliasLocks {
    pub fn covers(&self, domain: Option<&Host>) -> bool {
        self.is_locked && !self.unlocked.iter().any(|name| name == domain.map_or("", Host::as_str))
    }
}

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

    /// The base URLs that a store of format 2 has noted here: every host, and the whole of the last. Later ones are events.
    pub(crate) async fn earlier_bases(&self) -> Result<Vec<Base>> {
        let select =
            format!("SELECT name, value FROM settings WHERE name = 'base_url' OR name LIKE '{BASE_HOST}%'");
        let mut last = None;
        let mut hosts = Vec::new();
        for row in self.db.fetch(sql(select)).await? {
            let value: &str = row.get("value")?;
            match row.get("name")? {
                "base_url" => last = value.parse().ok().as_ref().and_then(Base::of),
                _ => hosts.push(Host::from_stored(value.to_owned())),
            }
        }
        let base_on = |host| match &last {
            Some(last) if last.host == host => last.clone(),
            Some(last) => Base { host, port: None, path: last.path.clone() },
            None => Base { host, port: None, path: String::new() },
        };
        Ok(hosts.into_iter().map(base_on).collect())
    }

    /// Notes where the dashboard is, for operators' commands that print one of its URLs.
    pub async fn set_base_url(&self, url: &str) -> Result<()> {
        if self.base_url().await?.as_deref() == Some(url) {
            Ok(())
        } else {
            self.set("dashboard_url", url).await
        }
    }

    /// A store of format 2 has it under another name, which is left as it is for [`Settings::earlier_bases`].
    pub async fn base_url(&self) -> Result<Option<String>> {
        match self.get("dashboard_url").await? {
            None => self.get("base_url").await,
            url => Ok(url),
        }
    }

    /// The secret from which imports derive aliases. It is made when it is first asked for.
    pub async fn import_secret(&self) -> Result<String> {
        self.set_once("import_secret", &format!("{:032x}", rand::random::<u128>())).await
    }

    pub async fn alias_locks(&self) -> Result<AliasLocks> {
        let mut locks = AliasLocks::default();
        for row in self.db.fetch(sql("SELECT name FROM settings WHERE name LIKE 'aliases%'")).await? {
            let name: &str = row.get("name")?;
            locks.is_locked |= name == ALIASES_LOCKED;
            locks.unlocked.extend(name.strip_prefix(ALIASES_UNLOCKED).map(str::to_owned));
        }
        Ok(locks)
    }

    /// Locks every domain, also those that are added later, since their first addition may be among what was lost.
    pub async fn lock_aliases(&self) -> Result<()> {
        self.db.execute(sql(format!("DELETE FROM settings WHERE name LIKE '{ALIASES_UNLOCKED}%'"))).await?;
        self.set(ALIASES_LOCKED, "").await
    }

    pub async fn unlock_aliases(&self, domain: Option<&Host>) -> Result<()> {
        self.set(&[ALIASES_UNLOCKED, domain.map_or("", Host::as_str)].concat(), "").await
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
