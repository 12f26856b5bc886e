//! Background tasks. One that ends before it is told to takes the process down: none stops quietly.

use std::time::Duration;

use linkstone_event_store::backup::BackupGate;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::Error;

const STOP_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Tasks {
    running: JoinSet<&'static str>,
    shutdown: CancellationToken,
}

impl Tasks {
    pub fn spawn<F: Future<Output = ()> + Send + 'static>(
        &mut self,
        name: &'static str,
        task: impl FnOnce(CancellationToken) -> F,
    ) {
        let task = task(self.shutdown.clone());
        self.running.spawn(async move {
            task.await;
            name
        });
    }

    /// For a task that writes or sends something by itself. It rests while the store is in recovery, or may be behind its
    /// backup, and then starts anew.
    pub fn spawn_while_open<S: Clone + Send + 'static, F: Future<Output = ()> + Send + 'static>(
        &mut self,
        name: &'static str,
        gate: &BackupGate,
        state: S,
        task: fn(S, CancellationToken) -> F,
    ) {
        let mut standing = gate.standing();
        self.spawn(name, |shutdown| async move {
            loop {
                let opens = async { standing.wait_for(|it| it.takes_commands()).await.is_ok() };
                if shutdown.run_until_cancelled(opens).await != Some(true) {
                    return;
                }
                let stop = shutdown.child_token();
                let mut running = Box::pin(task(state.clone(), stop.clone()));
                tokio::select! {
                    () = &mut running => return,
                    _ = async { standing.wait_for(|it| !it.takes_commands()).await.is_ok() } => stop.cancel(),
                }
                running.await;
            }
        });
    }

    /// Waits for a task to end or panic.
    pub async fn failure(&mut self) -> Error {
        match self.running.join_next().await {
            Some(Ok(name)) => Error::TaskEnded(name),
            Some(Err(panic)) => Error::TaskPanicked(panic),
            None => std::future::pending().await,
        }
    }

    pub async fn stop(self) {
        self.shutdown.cancel();
        let mut running = self.running;
        if tokio::time::timeout(STOP_TIMEOUT, async { while running.join_next().await.is_some() {} })
            .await
            .is_err()
        {
            tracing::warn!("a background task did not stop within {STOP_TIMEOUT:?}");
        }
    }
}
