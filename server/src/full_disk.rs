//! An embedded server that starts on a full disk redirects until there is room again.
//!
//! Its node cannot record a lease, so it answers every visit from the log. Nothing else runs.

use std::{
    io::{self, Write},
    path::Path,
    sync::Arc,
};

use linkstone_event_store::{LinkLog, click_log::ClickLog};
use linkstone_projector::Links;
use linkstone_query_redirect::{Node, NodeStores};
use tokio_util::sync::CancellationToken;

use crate::{
    Databases, Result,
    roles::{self, Roles, Site},
    stores,
    tasks::Tasks,
};

/// Enough for a start, and for the first writes after it.
const ROOM_BYTES: usize = 1 << 20;

pub struct StandIn {
    pub log: LinkLog,
    databases: Databases,
    tasks: Tasks,
}

impl StandIn {
    pub async fn start(site: Site<'_>) -> Result<(Self, Roles)> {
        let (databases, store) = stores::open_without_room(&site.settings.store).await?;
        let mut tasks = Tasks::default();
        let run = roles::start_run(site.settings, ClickLog::new(databases.clicks.clone()), &mut tasks)?;
        let log = store.log.clone();
        let recorder = run.clicks.clone();
        let stores = NodeStores { store, links: Links::new(databases.links.clone()), redis: None };
        let node =
            Arc::new(Node::new(site.node_settings(run.id), stores, run).with_tag_header(site.tag_header()));
        let running = node.clone();
        // It is dropped and not stopped, since it has no lease to give back.
        tasks.spawn("node on a full disk", async move |shutdown| {
            shutdown.run_until_cancelled(running.run(CancellationToken::new())).await;
        });
        Ok((Self { log, databases, tasks }, Roles { redirect: Some((node, recorder)), ..Roles::default() }))
    }

    /// Spools the clicks that it can, and lets go of the files.
    pub async fn stop(self) {
        self.tasks.stop().await;
        self.databases.close().await;
    }
}

/// Errors reach the server through too many layers to say this themselves, so it tries a write of its own.
pub fn is_full(dir: &Path) -> bool {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    let written = tempfile::tempfile_in(dir).and_then(|mut file| file.write_all(&vec![1; ROOM_BYTES]));
    written.is_err_and(|error| matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge))
}
