//! The few values that all processes of an installation share.

use linkstone_domain::AliasCase;
use linkstone_sql::{Db, sql};

use crate::Result;

/// Names one unbroken history of the log. When the log is found rewound, a new epoch starts, and whatever was derived
/// in an older one is dropped.
pub type Epoch = u64;

#[derive(Clone)]
pub struct Settings {
    db: Db,
}

impl Settings {
    pub(crate) fn new(db: Db) -> Self {
        Self { db }
    }

    pub async fn epoch(&self) -> Result<Epoch> {
        Ok(self.db.fetch_one(sql("SELECT epoch FROM epoch")).await?.count(0)?)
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
        let row = self.db.fetch_optional(sql("SELECT value FROM settings WHERE name = 'alias_case'")).await?;
        Ok(row.and_then(|row| row.get::<&str>(0).ok()?.parse().ok()).unwrap_or_default())
    }

    pub async fn set_alias_case(&self, case: AliasCase) -> Result<()> {
        let upsert = "INSERT INTO settings VALUES ('alias_case', $1) ON CONFLICT (name) DO UPDATE SET value = excluded.value";
        self.db.execute(sql(upsert).bind(case.as_str())).await?;
        Ok(())
    }
}
