//! Background tasks. One that ends before it is told to takes the process down: none stops quietly.

use std::time::Duration;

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
