//! One read for many callers.

use std::time::Instant;

use tokio::sync::Mutex;

/// Lets concurrent callers share a read, so that a burst of requests that all find a cached value too old costs the
/// database two reads and not one each. It is no cache: every caller gets the outcome of a read that began after it
/// asked, whether that is a value or an error.
pub struct Coalesced<T>(Mutex<Option<(Instant, T)>>);

impl<T: Clone> Coalesced<T> {
    /// `read` is dropped unstarted if another caller's will do.
    pub async fn read(&self, read: impl Future<Output = T>) -> T {
        let asked = Instant::now();
        let mut last = self.0.lock().await;
        match &*last {
            Some((began, outcome)) if *began > asked => outcome.clone(),
            _ => last.insert((Instant::now(), read.await)).1.clone(),
        }
    }
}

impl<T> Default for Coalesced<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

#[cfg(test)]
mod tests {
    use std::{cell::Cell, time::Duration};

    use futures_util::future::join_all;

    use super::*;

    #[tokio::test]
    async fn callers_who_arrive_during_a_read_share_the_next() {
        let (coalesced, reads) = (Coalesced::default(), Cell::new(0));
        let ask = || {
            coalesced.read(async {
                tokio::time::sleep(Duration::from_millis(1)).await;
                reads.update(|count| count + 1);
                reads.get()
            })
        };
        assert_eq!(join_all([ask(), ask(), ask(), ask()]).await, [1, 2, 2, 2]);
        assert_eq!(ask().await, 3);
    }
}
