//! Hints of changes, from a subscription that is renewed whenever it ends.

use std::{
    convert::Infallible,
    panic::{AssertUnwindSafe, resume_unwind},
    time::Duration,
};

use futures_util::FutureExt;
use tokio::time::{sleep, timeout};
use tracing::{
    Event, Level, Metadata, Subscriber, instrument::WithSubscriber, level_filters::LevelFilter, span,
};

use super::Esdb;
use crate::{Error, Result};

const RESUBSCRIBE_PAUSE: Duration = Duration::from_millis(250);
/// How often a quiet subscription checks that other requests have not found its server gone.
const CHECK_EVERY: Duration = Duration::from_secs(1);

impl Esdb {
    pub(crate) async fn listen(&self, hint: impl Fn()) -> Infallible {
        let breaker = tracing::Dispatch::new(SpinBreaker);
        loop {
            // Ends in an error or, through the breaker or a message that the client does not expect, by unwinding.
            if let Ok(Err(error)) = AssertUnwindSafe(self.relay(&hint, &breaker)).catch_unwind().await {
                tracing::debug!(%error, "the subscription to EventStoreDB ended");
            }
            sleep(RESUBSCRIBE_PAUSE).await;
        }
    }

    async fn relay(&self, hint: impl Fn(), breaker: &tracing::Dispatch) -> Result<()> {
        // No gap: this hint stands for whatever came before the head, and the subscription has all after it.
        let head = self.head().await?;
        hint();
        let (mut subscription, session) =
            self.connection.subscribe(head.position, &self.namespace.stream("")).await?;
        loop {
            let mut next = std::pin::pin!(subscription.next().with_subscriber(breaker.clone()));
            let resolved = loop {
                match timeout(CHECK_EVERY, &mut next).await {
                    Ok(resolved) => break resolved.map_err(Error::unavailable)?,
                    Err(_) if session.has_failed() => return Ok(()),
                    Err(_) => {}
                }
            };
            if resolved.event.is_some_and(|record| self.change_in(&record).is_some()) {
                hint();
            }
        }
    }
}

/// When the server ends a subscription without an error, `eventstore` 4.0 loops for ever and never yields, so no
/// timeout can stop it. Each turn logs a warning, which is the only way in: this subscriber unwinds at the first.
struct SpinBreaker;

impl Subscriber for SpinBreaker {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target() == "kurrentdb::commands" && *metadata.level() == Level::WARN
    }

    fn event(&self, event: &Event<'_>) {
        if self.enabled(event.metadata()) {
            resume_unwind(Box::new(()));
        }
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::WARN)
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}
