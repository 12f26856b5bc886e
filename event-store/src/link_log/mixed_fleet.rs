//! No event is written while a redirect node that cannot read it holds a lease.
//!
//! Such a node would not answer wrongly: it refuses what it does not know, with 503. This check spares visitors that.
//! A node that starts later is not stopped by it, and refuses what it cannot read.

use std::sync::atomic::Ordering::Relaxed;

use linkstone_domain::Event;
use linkstone_sql::sql;
use uuid::Uuid;

use super::{Append, LinkLog, format};
use crate::{Clock, Error, Result};

/// The previous release's format. No older node may share a store with this release.
const EVERY_NODE_UNDERSTANDS: u64 = 3;
const HAS_SHORT_CREATIONS: u64 = 4;

impl LinkLog {
    /// Creates cannot wait for an upgrade to end. So they are written in their long form until every node reads the short one.
    pub(super) async fn spell_out_for_old_nodes(&self, appends: &mut [Append]) -> Result<()> {
        let is_creation = |append: &Append| append.creates.is_some() && !append.is_replay;
        if self.shared.are_all_nodes_current.load(Relaxed) || !appends.iter().any(is_creation) {
            return Ok(());
        }
        let oldest = Box::pin(self.shared.oldest_node.read(self.oldest_node())).await?;
        if oldest.is_none_or(|(understands, _)| understands >= HAS_SHORT_CREATIONS) {
            // An older binary does not start on this store any more, so this stays true.
            self.shared.are_all_nodes_current.store(true, Relaxed);
            return Ok(());
        }
        for append in appends.iter_mut().filter(|append| is_creation(append)) {
            let first = &mut append.events[0];
            if let Event::Created(link) = first.event()? {
                let long = format::encode_in_full(&link);
                first.schema_version = long.schema_version;
                first.data = long.data;
            }
        }
        Ok(())
    }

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
