//! When batches are sealed. Sealing goes on while the shipper waits for the database.

use std::{sync::Arc, time::Duration};

use linkstone_event_store::click_log::ClickLog;
use tokio::{sync::mpsc, time::sleep};
use tokio_util::sync::CancellationToken;

use super::{
    keys::Keys,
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
    /// The same as the sealer has, if visitors are counted.
    pub(super) keys: Option<Keys>,
    pub(super) log: ClickLog,
    /// The clock that dates the clicks must also date the watermarks behind them.
    pub(super) clock: Arc<NodeClock>,
}

impl Batcher {
    /// Runs until `shutdown`, which must come after the last click. It then delivers or spools what is left.
    pub async fn run(self, shutdown: CancellationToken) {
        let (queue, parcels) = mpsc::channel(MAX_QUEUED_PARCELS);
        let Self { sealer, shipper, keys, log, clock } = self;
        let keep_keys = async {
            let Some(keys) = &keys else { return };
            shutdown.run_until_cancelled(keys.keep_current(&log, &clock)).await;
        };
        let recorder = sealer.recorder.clone();
        let send_missing = recorder.missing().send_until(&log, &shutdown);
        let seal = seal_until(sealer, keys.as_ref(), &log, &clock, queue, &shutdown);
        tokio::join!(seal, shipper.run(parcels), keep_keys, send_missing);
    }
}

async fn seal_until(
    mut sealer: Sealer,
    keys: Option<&Keys>,
    log: &ClickLog,
    clock: &NodeClock,
    queue: mpsc::Sender<Parcel>,
    shutdown: &CancellationToken,
) {
    loop {
        // While the queue is full, clicks wait in the recorder's buffers.
        let Ok(place) = queue.reserve().await else { return };
        if let Some(keys) = keys {
            keys.prepare(log, clock.time_ms(Moment::now())).await;
        }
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
