//! What a node is given.

use std::{sync::Arc, time::Duration};

use linkstone_event_store::EventStore;
use linkstone_projector::{Links, RedisModel};
use uuid::Uuid;

use crate::{CachePolicy, NodeClock, Pages, Visitors, clicks::Recorder};

#[derive(Clone, Debug)]
pub struct NodeSettings {
    /// Names this run of the process: its lease, and the producer of its clicks.
    pub id: Uuid,
    /// For operators.
    pub name: String,
    pub max_stale: Duration,
    pub cache_bytes: u64,
    pub remembered_changes: usize,
    pub cache_policy: CachePolicy,
}

/// One run of the redirect role. A node that has resumed a lease shares it with the node that replaces it.
#[derive(Clone)]
pub struct NodeRun {
    /// Names the lease, and the producer of the clicks.
    pub id: Uuid,
    pub clock: Arc<NodeClock>,
    pub visitors: Arc<Visitors>,
    pub pages: Arc<Pages>,
    pub clicks: Recorder,
}

#[derive(Clone)]
pub struct NodeStores {
    /// On the primary, for heads, streams and the lease.
    pub store: EventStore,
    /// May be on a replica.
    pub links: Links,
    pub redis: Option<RedisModel>,
}

/// The stores that a node may ask. One that has resumed a lease has no primary, and a table only if that is on a replica.
#[derive(Clone)]
pub(crate) struct Sources {
    pub(crate) primary: Option<EventStore>,
    pub(crate) links: Option<Links>,
    pub(crate) redis: Option<RedisModel>,
}
