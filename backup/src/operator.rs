//! The backup for a process that does not ship: a redirect node, or an operator's command.

use std::time::Duration;

use linkstone_event_store::backup::{BackupPhase, BackupState, Standing, Unacknowledged};
use linkstone_sql::Db;
use tokio::time::{Instant, sleep, timeout};
use uuid::Uuid;

use crate::{
    BackupSettings, Bucket, Error, Result, Store, Target,
    shipper::{Occasion, Shipper},
    state, upkeep,
};

const SHORTEST_POLL: Duration = Duration::from_millis(2);
const LONGEST_POLL: Duration = Duration::from_millis(50);
/// How long a command waits for a server that is catching up.
const CLOSED_WAIT: Duration = Duration::from_secs(5);

/// An operator's command that changes the store. A running server ships it, and without one the command itself does.
pub struct OperatorWrite {
    store: Store,
    /// The writer and the wait. `None` if nothing is to be waited for.
    admitted: Option<(Uuid, Duration)>,
    own: Option<(Shipper, Bucket)>,
}

impl OperatorWrite {
    /// Fails before anything is changed if the store may be behind its backup.
    pub async fn begin(store: Store, settings: &BackupSettings) -> Result<Self> {
        let mut write = Self { store, admitted: None, own: None };
        let Some(state) = write.state().await? else { return Ok(write) };
        let url = state.url.clone().unwrap_or_default();
        if !state.is_attended {
            let location = match &settings.target {
                Target::At(location) if location.to_string() == url => location.clone(),
                // No server has run since the promotion, which has just been at this place.
                _ if state.shipper.is_none() => url.parse()?,
                _ if state.wait.is_zero() => return Ok(write),
                _ => return Err(Error::Unattended(url)),
            };
            let bucket = Bucket::open(location, settings.key.clone())?;
            let mut shipper = Shipper::new(write.store.clone(), bucket.clone(), state.wait);
            shipper.attach().await?;
            write.own = Some((shipper, bucket));
        }
        let deadline = Instant::now() + CLOSED_WAIT;
        loop {
            let Some(state) = write.state().await? else { return Ok(write) };
            if let Standing::Open { writer, wait } = state.standing() {
                write.admitted = Some((writer, wait));
                return Ok(write);
            }
            if state.phase == BackupPhase::Stopped || Instant::now() >= deadline {
                return Err(state.error.map_or(Unacknowledged::Closed.into(), Error::Stopped));
            }
            sleep(LONGEST_POLL).await;
        }
    }

    /// Returns once the backup has the change.
    pub async fn acknowledge(self) -> Result<()> {
        let Some((writer, wait)) = self.admitted else { return Ok(()) };
        let shipped_under = match self.own {
            Some((mut shipper, bucket)) => {
                let header = shipper.round(Occasion::Everything).await?.header;
                upkeep::mark_as_last(&bucket, header.clone()).await.ok();
                header.writer
            }
            None if wait.is_zero() => writer,
            None => {
                let answer = timeout(wait, ask_shipper(self.store.primary())).await;
                answer.unwrap_or(Ok(None))?.ok_or(Unacknowledged::Late)?
            }
        };
        if shipped_under == writer { Ok(()) } else { Err(Unacknowledged::Late.into()) }
    }

    async fn state(&self) -> Result<Option<BackupState>> {
        Ok(state::read(self.store.primary()).await?.filter(BackupState::is_on))
    }
}

/// Has the process on duty ship all that is committed. Returns the writer under which it did, or `None` if it has not.
pub(crate) async fn ask_shipper(db: &Db) -> Result<Option<Uuid>> {
    let Some((ticket, writer)) = state::ask(db).await? else { return Ok(None) };
    let began = Instant::now();
    loop {
        sleep((began.elapsed() / 8).clamp(SHORTEST_POLL, LONGEST_POLL)).await;
        let Some(state) = state::read(db).await?.filter(|state| state.writer == writer) else {
            return Ok(None);
        };
        if state.answered >= ticket {
            return Ok(Some(writer));
        }
        if !state.is_attended || !state.standing().takes_commands() || began.elapsed() >= state.wait {
            return Ok(None);
        }
    }
}
