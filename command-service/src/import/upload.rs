//! Keeps a file on disk while it is imported, since it is read more than once.

use std::{fmt::Display, fs::File, pin::pin, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use linkstone_identity::Action;
use linkstone_service_core::{Caller, Problem, Result, Slot};
use linkstone_transfer::{MAX_FILE_BYTES, Unreadable};
use parking_lot::{Mutex, MutexGuard};
use tokio::{
    io::{AsyncWriteExt, BufWriter},
    time::{Instant, timeout_at},
};

use crate::Commands;

const FIRST_BYTE_TIMEOUT: Duration = Duration::from_secs(4);
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
const UPLOAD_DEADLINE: Duration = Duration::from_secs(3600);
const TOKEN_CHECK_INTERVAL: Duration = Duration::from_secs(1);
const BUFFER_BYTES: usize = 256 << 10;
const REPORT_BYTES: usize = 256 << 10;

/// A received file. It has no name, so not even a crash leaves it behind. Clones share it, and one of the few places
/// for uploads: a preview may keep one for the import that follows, but not for long.
#[derive(Clone)]
pub struct Upload {
    shared: Arc<(Mutex<File>, Slot)>,
}

impl Commands {
    pub async fn receive<E: Display>(
        &self,
        caller: &Caller,
        body: impl Stream<Item = Result<Bytes, E>>,
    ) -> Result<Upload> {
        caller.authorize(Action::WriteLinks)?;
        // The report cannot be refused later. So the import is, while earlier answers lie unread.
        self.core.budget.reserve(&caller.payer(), REPORT_BYTES)?;
        let place = self.imports.uploads.try_acquire(caller.owner()).ok_or_else(|| {
            Problem::over_limit(
                "too_many_imports",
                "too many imports are under way, of this owner or in all",
                IDLE_TIMEOUT,
            )
        })?;
        let dir = &self.core.settings.upload_dir;
        let no_room =
            |cause| Problem::unavailable(format_args!("cannot keep an upload in {}: {cause}", dir.display()));
        let file = tokio::fs::File::from_std(tempfile::tempfile_in(dir).map_err(no_room)?);

        let (mut file, mut body) = (BufWriter::with_capacity(BUFFER_BYTES, file), pin!(body));
        let (mut bytes, deadline) = (0, Instant::now() + UPLOAD_DEADLINE);
        let (mut patience, mut token_checked) = (FIRST_BYTE_TIMEOUT, Instant::now());
        let too_slow = |_| {
            Problem::timed_out(
                "body_too_slow",
                "the upload did not begin within 4 s, stood still for a minute, or took an hour",
            )
        };
        while let Some(chunk) =
            timeout_at(deadline.min(Instant::now() + patience), body.next()).await.map_err(too_slow)?
        {
            let chunk = chunk.map_err(Problem::broken_upload)?;
            bytes += chunk.len() as u64;
            Upload::check_size(bytes)?;
            if bytes > 0 {
                patience = IDLE_TIMEOUT;
            }
            if token_checked.elapsed() > TOKEN_CHECK_INTERVAL {
                self.core.check_not_revoked(caller).await?;
                token_checked = Instant::now();
            }
            file.write_all(&chunk).await.map_err(no_room)?;
        }
        file.flush().await.map_err(no_room)?;
        Ok(Upload { shared: Arc::new((Mutex::new(file.into_inner().into_std().await), place)) })
    }
}

impl Upload {
    pub fn check_size(bytes: u64) -> Result<()> {
        if bytes > MAX_FILE_BYTES { Err(Unreadable::TooLarge.into()) } else { Ok(()) }
    }

    /// Blocks while another import reads the file.
    pub(super) fn file(&self) -> MutexGuard<'_, File> {
        self.shared.0.lock()
    }
}
