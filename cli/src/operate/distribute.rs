//! `linkstone distribute`.

use anyhow::{Context, Result, ensure};
use linkstone_event_store::shards::{self, Log, Mover};
use linkstone_server::Databases;
use serde_json::json;

use super::projection::{rebuild_links, show};
use crate::{
    logging::LogFlags,
    output,
    store::{Opening, StoreFlags},
};

const DEFAULT_SHARDS: u32 = 32;
const HOW_TO: &str = "docs/scaling.md says how to set one up";

#[derive(clap::Args)]
pub struct DistributeCommand {
    /// How many shards each table gets, and so the most workers that can share it. It is for good [default: 32]
    // With one shard, Citus would commit without the two phases that keep it in step with the coordinator.
    #[arg(long, env = "LINKSTONE_SHARDS", value_name = "N", value_parser = clap::value_parser!(u32).range(2..=1024))]
    shards: Option<u32>,
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreFlags,
}

impl DistributeCommand {
    pub async fn run(self) -> Result<()> {
        LogFlags::WARNINGS.start();
        let settings = self.store.settings()?;
        ensure!(settings.database_url.is_some(), "--database-url must name a Citus coordinator; {HOW_TO}");
        ensure!(
            settings.event_store_url.is_none(),
            "a store with its streams in EventStoreDB cannot be distributed"
        );

        // Before the store is opened, which would make one.
        let Databases { log, clicks, .. } = Databases::connect(&settings).await?;
        let workers = log.citus_workers().await?;
        let workers = workers.with_context(|| format!("--database-url is no Citus coordinator; {HOW_TO}"))?;
        ensure!(workers > 0, "this Citus coordinator has no workers; add them with citus_add_node");
        let shards = if log.check_sharded(Log::Links.group()).await? {
            let count = u32::try_from(log.shard_count(Log::Links.group()).await?)?;
            ensure!(
                self.shards.is_none_or(|asked| asked == count),
                "this store has {count} shards already, for good"
            );
            count
        } else {
            self.shards.unwrap_or(DEFAULT_SHARDS)
        };
        let with_clicks = clicks.citus_workers().await?.is_some_and(|workers| workers > 0);

        let stores = self.store.open(Opening::CreateAndOwn).await?;
        let mut logs = vec![(&log, Log::Links, "Moving events")];
        logs.extend(with_clicks.then_some((&clicks, Log::Clicks, "Moving raw clicks")));
        let work = async {
            for (db, log, phase) in logs {
                let bar = output::phase(phase);
                shards::distribute(db, log, shards).await?;
                Mover::new(db, log).catch_up(|done, total| show(&bar, done, Some(total))).await?;
                shards::compact(db, log).await?;
            }
            if with_clicks {
                let bar = output::phase("Moving click aggregates");
                stores.analytics.distribute(shards, |done, total| show(&bar, done, Some(total))).await?;
            }
            if !stores.links.distribute(shards).await? {
                rebuild_links(&stores).await?;
            }
            anyhow::Ok(())
        };
        work.await.context("the store works, but is not wholly distributed; run this command again")?;

        if !with_clicks {
            output::note(
                "The clicks stay where they are: --analytics-url is no Citus coordinator with workers.",
            );
        }
        Ok(if self.json {
            output::json(&json!({ "shards": shards, "workers": workers, "clicks": with_clicks }))
        } else {
            let workers = output::count(workers, "worker");
            output::line(format_args!(
                "The store is distributed, in {shards} shards. The cluster has {workers}."
            ))
        }?)
    }
}
