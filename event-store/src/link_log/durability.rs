//! Acknowledging what was only read.
//!
//! A commit becomes visible without its synchronous standby if its wait is cancelled, or if the primary restarts. A
//! replay or a repeat that finds such a commit must not answer 200, since a failover would lose it.

use linkstone_sql::{Dialect, sql};

use super::{LinkLog, Mark};
use crate::{Error, Result};

impl LinkLog {
    /// Returns once an event that was read before this call, and all before it, is as durable as a new append.
    pub async fn confirm_durable(&self, read: Mark) -> Result<()> {
        if self.db.dialect() == Dialect::Sqlite {
            return Ok(());
        }
        // A standby confirms commits in order. Only one that changes a row waits for it.
        let write = sql("UPDATE settings SET value = value WHERE name = 'streams'");
        self.shared.confirmations.read(async { Ok(self.db.execute(write).await.map(drop)?) }).await?;
        // The write may have gone to a new primary, which never had the event.
        if self.holds(&[read]).await? { Ok(()) } else { Err(Error::Rewound(read.position)) }
    }
}
