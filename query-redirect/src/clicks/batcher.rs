//! When batches are sealed. Sealing goes on while the shipper waits for the database.

use std::{sync::Arc, time::Duration};

use tokio::{sync::mpsc, time::sleep};
use tokio_util::sync::CancellationToken;

use super::{
    sealer::Sealer,
    shipper::{Parcel, Shipper},
};

use crate::clock::{Moment, NodeClock};

/// How long a batch gathers clicks. Longer means fewer commits; shorter, briefer pauses for requests on the same core.
const GATHER: Duration = Duration::from_millis(50);
/// How often an idle node reports its watermark.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// Over ten seconds of parcels, which outlasts an append that times out.
const MAX_QUEUED_PARCELS: usize = 256;

pub struct Batcher {
    pub(super) sealer: Sealer,
    pub(super) shipper: Shipper,
    /// The clock that dates the clicks must also date the watermarks behind them.
    pub(super) clock: Arc<NodeClock>,
}

impl Batcher {
    /// Runs until `shutdown`, which must come after the last click. It then delivers or spools what is left.
    pub async fn run(self, shutdown: CancellationToken) {
        let (queue, parcels) = mpsc::channel(MAX_QUEUED_PARCELS);
        tokio::join!(seal_until(self.sealer, &self.clock, queue, shutdown), self.shipper.run(parcels));
    }
}

async fn seal_until(
    mut sealer: Sealer,
    clock: &NodeClock,
    queue: mpsc::Sender<Parcel>,
    shutdown: CancellationToken,
) {
    loop {
        // While the queue is full, clicks wait in the recorder's buffers.
        let Ok(place) = queue.reserve().await else { return };
        let is_last = shutdown.is_cancelled();
        // The time comes first: a click that was served before it is in the buffers by now.
        let watermark_ms = clock.time_ms(Moment::now());
        place.send(Parcel { batches: sealer.seal(), watermark_ms, is_last });
        if is_last {
            return;
        }
        tokio::select! {
            () = shutdown.cancelled() => {}
            () = sealer.recorder.visited() => sleep(GATHER).await,
            () = sleep(HEARTBEAT) => sealer.shrink(),
        }
    }
}
