//! Owners that an admin has suspended. `authorize` refuses their commands.

use linkstone_domain::{Actor, Time};
use linkstone_sql::sql;

use super::Directory;
use crate::Result;

impl Directory {
    /// When this returns, no process takes the owner's commands. The caller has authorized `actor`.
    pub async fn suspend(&self, actor: &Actor, owner: &str) -> Result<()> {
        let mut change = self.begin(actor.clone()).await?;
        let insert =
            sql("INSERT INTO suspended_owners (owner, suspended_at) VALUES ($1, $2) ON CONFLICT DO NOTHING");
        if change.run(insert.bind(owner).bind(change.now)).await? {
            change.record("owner_suspended", owner, "").await?;
        }
        change.outdates_caches = true;
        change.commit().await
    }

    pub async fn resume(&self, actor: &Actor, owner: &str) -> Result<()> {
        let mut change = self.begin(actor.clone()).await?;
        if change.run(sql("DELETE FROM suspended_owners WHERE owner = $1").bind(owner)).await? {
            change.record("owner_resumed", owner, "").await?;
        }
        change.outdates_caches = true;
        change.commit().await
    }

    /// By name, each with the time of its suspension.
    pub async fn suspended_owners(&self) -> Result<Vec<(String, Time)>> {
        let rows =
            self.db().fetch(sql("SELECT owner, suspended_at FROM suspended_owners ORDER BY owner")).await?;
        rows.iter().map(|row| Ok((row.get("owner")?, row.time("suspended_at")?))).collect()
    }
}
