//! What a page shows if it can, and otherwise does without.

use std::time::Duration;

use linkstone_service_core::Result;

/// A link can be made or disabled while the links table is slow or away, so no page waits long for it.
const PATIENCE: Duration = Duration::from_secs(1);

pub(crate) async fn or_none<T: Default>(query: impl Future<Output = Result<T>>) -> T {
    match tokio::time::timeout(PATIENCE, query).await {
        Ok(Ok(hint)) => hint,
        _ => T::default(),
    }
}
