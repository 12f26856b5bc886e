//! One request for many callers, for what nearly every command reads.

use std::time::Instant;

use tokio::sync::Mutex;

use crate::Result;

/// The last answer, and when its read began.
pub(super) struct SharedRead<T>(Mutex<Option<(T, Instant)>>);

impl<T: Clone> SharedRead<T> {
    pub(super) fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// Takes another caller's answer only if that read began after this call, so it is as fresh as one's own.
    pub(super) async fn get(&self, read: impl Future<Output = Result<T>>) -> Result<T> {
        let called = Instant::now();
        let mut last = self.0.lock().await;
        if let Some((answer, _)) = last.as_ref().filter(|(_, began)| *began > called) {
            return Ok(answer.clone());
        }
        let began = Instant::now();
        Ok(last.insert((read.await?, began)).0.clone())
    }
}
