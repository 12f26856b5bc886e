//! Turning the backup on and off.

use std::time::Duration;

use linkstone_event_store::backup::{BackupPhase, BackupState};
use linkstone_operations::Key;
use linkstone_sql::Dialect;
use tokio::time::timeout;
use uuid::Uuid;

use super::Shipper;
use crate::{
    Bucket, Error, Result, Store, chain, journal,
    segment::{Header, Tip},
    state::{self, Beginning},
};

const LEAVE_TIMEOUT: Duration = Duration::from_secs(10);

impl Shipper {
    /// Makes this bucket the store's backup, unless it is another store's. Nothing in the store changes before that is
    /// known, so one process with a wrong URL does not harm the others.
    pub async fn attach(&mut self) -> Result<()> {
        let db = self.store.primary();
        let url = self.bucket.url();
        let is_attached = |state: &BackupState| state.is_on() && state.url.as_ref() == Some(&url);
        if let Some(state) = state::read(db).await?.filter(is_attached) {
            // PostgreSQL tells by itself when it may have lost commits. A file may have been put back at any time.
            if db.dialect() == Dialect::Sqlite || state.phase == BackupPhase::Stopped {
                state::begin_check(db, &state, &url).await?;
            }
            // A newer release may have added tables.
            journal::PRIMARY.start(db).await?;
            // The chain first: the probe would make a directory that is only not mounted.
            self.open().await?;
            return self.bucket.probe().await;
        }

        self.bucket.make_directory()?;
        let newest = chain::newest(&self.bucket).await?;
        let state = state::read(db).await?;
        if newest
            .as_ref()
            .is_some_and(|tip| Some(tip.header.backup) != state.as_ref().map(|state| state.backup))
        {
            return Err(Error::Foreign(url));
        }
        self.bucket.probe().await?;
        match (state, newest) {
            // Another process was quicker.
            (Some(state), _) if is_attached(&state) => {}
            (Some(state), Some(_)) => state::begin_check(db, &state, &url).await?,
            (state, _) => {
                if let Some(Err(error)) = tell_backup(state.as_ref(), self.bucket.key.clone()).await {
                    tracing::warn!(%error, "the backup so far cannot be told that it ends here; delete it when the new one is whole");
                }
                let header = Header {
                    backup: Uuid::new_v4(),
                    term: Uuid::new_v4(),
                    at: self.store.events.clock.now().await?,
                    wait_ms: state::milliseconds(self.wait),
                    ..Header::default()
                };
                let beginning = Beginning {
                    phase: BackupPhase::Shipping,
                    url: Some(url),
                    tip: &Tip { header, ..Tip::default() },
                    mark: self.store.events.log.head().await?,
                    click_position: 0,
                    has_gap: false,
                };
                state::begin(db, state.as_ref(), beginning, "backup_turned_on", "").await?;
            }
        }
        self.open().await.map(drop)
    }
}

/// Turns the backup off. It must hear of that, or a restore would take it for complete. With `in_any_case` that is the
/// operator's to remember.
pub(crate) async fn leave(
    store: &Store,
    state: &BackupState,
    key: Option<Key>,
    in_any_case: bool,
) -> Result<()> {
    let url = state.url.clone().unwrap_or_default();
    if state.phase == BackupPhase::Stopped && !in_any_case {
        return Err(Error::Stopped(state.error.clone().unwrap_or_default()));
    }
    match tell_backup(Some(state), key).await {
        Some(Err(Error::TakenOver)) if !in_any_case => return Err(Error::TakenOver),
        Some(Err(cause)) if !in_any_case => return Err(Error::CannotLeave(url, cause.into())),
        Some(Err(error)) => {
            tracing::warn!(%error, "the backup cannot be told that it ends here, so delete it")
        }
        _ => {}
    }
    state::turn_off(store.primary(), state).await?;
    tracing::warn!(
        "--backup-url is not set, so the backup at {url} is turned off, and will lack all that happens from now on"
    );
    journal::PRIMARY.stop(store.primary(), store.primary()).await?;
    if let Err(error) = journal::FEEDS.stop(store.clicks.db(), store.primary()).await {
        tracing::warn!(%error, "cannot stop noting the feeds' changes");
    }
    Ok(())
}

/// `None` if there is no backup that this store keeps.
async fn tell_backup(state: Option<&BackupState>, key: Option<Key>) -> Option<Result<()>> {
    let state = state.filter(|state| state.is_on() && state.phase != BackupPhase::Stopped)?;
    let url = state.url.clone()?;
    let tell = async {
        let bucket = Bucket::open_with_any_key(url.parse()?, key)?;
        let end = chain::end(&bucket).await?;
        if end == 0 {
            return Err(Error::NoBackup(url.clone()));
        }
        // Only segments that the store has not recorded need the key to be read.
        if end > state.number
            && chain::newest(&bucket).await?.is_some_and(|tip| tip.header.term != state.term)
        {
            return Err(Error::TakenOver);
        }
        bucket.put(&chain::left_name(end), bucket.seal(b"")?).await
    };
    Some(timeout(LEAVE_TIMEOUT, tell).await.unwrap_or(Err(Error::Unfit("does not answer"))))
}
