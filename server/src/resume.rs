//! What a redirect node does with the lease that its last run left in the data directory.

use std::{sync::Arc, time::Duration};

use linkstone_event_store::{Leases, click_log::ClickLog};
use linkstone_projector::RedisModel;
use linkstone_query_redirect::{EarlierRun, LeaseDir, Node, NodeRun, clicks::Recorder};
use tokio::time::sleep;

use crate::{
    Result, Role, ServerSettings,
    roles::{Site, start_run},
    stores,
    tasks::Tasks,
};

const RETRY: Duration = Duration::from_secs(1);

pub struct SavedLease {
    pub dir: LeaseDir,
    earlier: Option<EarlierRun>,
}

impl SavedLease {
    /// `None` where no lease is saved. An embedded store is never away, and ends earlier leases by itself.
    pub fn open(settings: &ServerSettings, tasks: &mut Tasks) -> Option<Self> {
        if !settings.has(Role::Redirect) || settings.store.database_url.is_none() {
            return None;
        }
        let path = settings.store.data_dir.join("lease");
        let (dir, earlier) = LeaseDir::open(&path)
            .inspect_err(|error| tracing::warn!(%error, "cannot keep the lease in {}, so a restart will need the primary", path.display()))
            .ok()?;
        tasks.spawn("lease heartbeat", |shutdown| dir.clone().keep_alive(shutdown));
        Some(Self { dir, earlier })
    }

    /// Starts a node under the earlier run's lease, if that can be resumed. `run` is set to the clicks that it records,
    /// which the node that replaces it goes on with.
    pub async fn resume(
        &mut self,
        site: Site<'_>,
        run: &mut Option<NodeRun>,
        tasks: &mut Tasks,
    ) -> Result<Option<(Arc<Node>, Recorder)>> {
        let (replica, redis) = stores::read_models(&site.settings.store)?;
        let Some(earlier) =
            self.earlier.as_mut().filter(|run| run.is_resumable() && (replica.is_some() || redis.is_some()))
        else {
            return Ok(None);
        };
        self.dir.note_cut_off().await;
        let click_log = ClickLog::new(stores::click_database_unchecked(&site.settings.store)?);
        let run = run.insert(start_run(site.settings, click_log, tasks)?);
        let Some(node) = Node::resume(
            site.node_settings(run.id),
            earlier,
            replica,
            redis.map(RedisModel::new),
            run.clone(),
        ) else {
            return Ok(None);
        };
        tracing::warn!(
            "resumed the lease {}; links in Redis or the replica redirect until it ends",
            earlier.lease_id
        );

        let node = Arc::new(node.with_tag_header(site.tag_header()));
        let resumed = node.clone();
        tasks.spawn("resumed node", async move |shutdown| {
            // Once it is replaced and its last request is answered, its cache is freed.
            let is_unused = async {
                while Arc::strong_count(&resumed) > 1 {
                    sleep(RETRY).await;
                }
            };
            tokio::select! {
                () = resumed.run(shutdown.clone()) => {}
                () = is_unused => {}
            }
            drop(resumed);
            shutdown.cancelled().await;
        });
        Ok(Some((node, run.clicks.clone())))
    }

    /// Gives the earlier run's lease back, so that it holds up no command. No request may be answered under it any more.
    pub fn release_earlier(self, leases: Leases, tasks: &mut Tasks) {
        let Some(id) = self.earlier.map(|run| run.lease_id) else { return };
        let release = async move {
            while self.dir.withdraw(id).await.is_err() || leases.release(id).await.is_err() {
                sleep(RETRY).await;
            }
        };
        tasks.spawn("release of the earlier lease", async move |shutdown| {
            shutdown.run_until_cancelled(release).await;
            shutdown.cancelled().await;
        });
    }
}
