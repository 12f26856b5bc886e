//! Figures that must be read from a store, which may be slow or away.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{Notify, watch},
    time::timeout,
};

use crate::tasks::Tasks;

/// After this, a scrape makes do with the reading before.
const SCRAPE_WAIT: Duration = Duration::from_millis(500);
const READ_TIMEOUT: Duration = Duration::from_secs(10);

/// Reads only when scraped, and once at a time however many scrapers there are.
pub struct Probe<T>(Option<(Arc<Notify>, watch::Receiver<Option<T>>)>);

impl<T: Clone + Send + Sync + 'static> Probe<T> {
    /// Without a `store` the probe is off.
    pub fn start<S: Clone + Send + 'static, F: Future<Output = Option<T>> + Send + 'static>(
        tasks: &mut Tasks,
        store: Option<S>,
        read: fn(S) -> F,
    ) -> Self {
        let Some(store) = store else { return Self(None) };
        let (wanted, (publish, readings)) = (Arc::new(Notify::new()), watch::channel(None));
        let probe = Self(Some((wanted.clone(), readings)));
        let reading = async move {
            loop {
                let reading = read(store.clone());
                publish.send_replace(timeout(READ_TIMEOUT, reading).await.ok().flatten());
                wanted.notified().await;
            }
        };
        tasks.spawn("metrics probe", async move |shutdown| _ = shutdown.run_until_cancelled(reading).await);
        probe
    }

    /// `None` if the probe is off, and `Some(None)` if the store did not answer.
    pub async fn read(&self) -> Option<Option<T>> {
        let (wanted, mut readings) = self.0.clone()?;
        readings.mark_unchanged();
        wanted.notify_one();
        timeout(SCRAPE_WAIT, readings.changed()).await.ok();
        Some(readings.borrow().clone())
    }
}
