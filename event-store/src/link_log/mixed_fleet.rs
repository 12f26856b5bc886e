//! No event is written while a redirect node that cannot read it holds a lease.
//!
//! Such a node would not answer wrongly: it refuses what it does not know, with 503. This check spares visitors that.
//! A node that starts later is not stopped by it, and refuses what it cannot read.

use linkstone_sql::sql;
use uuid::Uuid;

use super::{Append, LinkLog};
use crate::{Clock, Error, Result};

/// The previous release's format. No older node may share a store with this release.
const EVERY_NODE_UNDERSTANDS: u64 = 3;

impl LinkLog {
    pub(super) async fn check_understood(&self, appends: &[Append]) -> Result<()> {
        let needed = appends.iter().map(|append| append.format).max().unwrap_or(1);
        if needed <= EVERY_NODE_UNDERSTANDS {
            return Ok(());
        }
        match Box::pin(self.shared.oldest_node.read(self.oldest_node())).await? {
            Some((understands, node)) if understands < needed => Err(Error::OldNode(node)),
            _ => Ok(()),
        }
    }

    /// The format that every node understands, and a node that understands no more.
    async fn oldest_node(&self) -> Result<Option<(u64, String)>> {
        let now = Clock::now_in_sql(&self.db);
        let select = format!(
            "SELECT id, name, CAST(understands AS BIGINT) AS understands FROM leases WHERE ends_at > {now} ORDER BY understands LIMIT 1"
        );
        let Some(row) = self.db.fetch_optional(sql(select)).await? else { return Ok(None) };
        let node = format!("{} ({})", row.get::<Uuid>("id")?, row.get::<&str>("name")?);
        Ok(Some((row.count("understands")?, node)))
    }
}
