//! Readers queue behind a wait for PostgreSQL's exclusive lock on a table. So whoever needs one waits briefly, many times.

use std::time::Duration;

use crate::{Result, Tx};

pub const LOCK_TIMEOUT: &str = "SET LOCAL lock_timeout = '200ms'";
pub const LOCK_ATTEMPTS: usize = 100;
pub const LOCK_PAUSE: Duration = Duration::from_millis(200);

impl Tx {
    /// Waits until nobody uses these tables of the coordinator, and keeps everybody out until the commit.
    pub async fn lock_exclusively(&mut self, tables: &str) -> Result<()> {
        let lock = format!(
            "SAVEPOINT locking; {LOCK_TIMEOUT}; LOCK TABLE {tables}; SET LOCAL lock_timeout = 0; RELEASE locking"
        );
        for _ in 1..LOCK_ATTEMPTS {
            if self.script(&lock).await.is_ok() {
                return Ok(());
            }
            self.script("ROLLBACK TO locking; RELEASE locking").await?;
            tokio::time::sleep(LOCK_PAUSE).await;
        }
        self.script(&lock).await
    }
}
