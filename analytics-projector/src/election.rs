//! When a projector may take the lead.
//!
//! Leading only saves standbys from doing the same work. Safety comes from [`Checkpoint::lock_unchanged`], so taking
//! over too early costs nothing but a repeated read.

use std::time::{Duration, Instant};

use linkstone_domain::Time;
use uuid::Uuid;

use crate::checkpoint::Checkpoint;

/// How long the lead lasts after each write of the checkpoint.
pub const LEAD: Duration = Duration::from_secs(5);

pub struct Candidate {
    pub id: Uuid,
    /// The checkpoint's revision, and when this process first saw it.
    watched: Option<(u64, Instant)>,
}

impl Candidate {
    pub fn new() -> Self {
        Self { id: Uuid::new_v4(), watched: None }
    }

    /// The stored end of the lead may come from a wrong clock. So a leader also loses the lead when its checkpoint has
    /// stood still for [`LEAD`] on this machine's monotonic clock.
    pub fn may_lead(&mut self, checkpoint: &Checkpoint, now: Time) -> bool {
        self.watched.take_if(|(revision, _)| *revision != checkpoint.revision);
        let (_, since) = self.watched.get_or_insert((checkpoint.revision, Instant::now()));
        checkpoint.leader == Some(self.id)
            || now.timestamp_millis() >= checkpoint.leader_until_ms
            || since.elapsed() >= LEAD
    }
}
