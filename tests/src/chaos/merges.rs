//! Counts the layers of clicks that merges have replaced, to show that a run had merges among its faults.

use crate::Deployment;

/// Each new layer gets the next id, so this is how many are gone.
const GONE: &str = "SELECT coalesce(max(id), 0) - count(*) FROM click_layers";

/// A rebuild replaces layers too, so the count stops for it.
pub struct Merges {
    pub merged_layers: u64,
    /// `None` while the count is stopped.
    gone_before: Option<u64>,
}

impl Merges {
    pub fn new() -> Self {
        Self { merged_layers: 0, gone_before: Some(0) }
    }

    pub fn stop(&mut self, deployment: &Deployment) {
        if let Some((before, now)) = self.gone_before.take().zip(layers_gone(deployment)) {
            self.merged_layers += now.saturating_sub(before);
        }
    }

    pub fn resume(&mut self, deployment: &Deployment) {
        self.gone_before = layers_gone(deployment);
    }
}

/// `None` while the database is down.
fn layers_gone(deployment: &Deployment) -> Option<u64> {
    if deployment.is_embedded() {
        return deployment.sql("analytics.db", GONE).parse().ok();
    }
    let output = deployment.postgres().psql().args(["--command", GONE]).output().ok()?;
    String::from_utf8_lossy(&output.stdout).trim().parse().ok()
}
