//! `linkstone node`.

use anyhow::{Context, Result, bail};
use linkstone_event_store::{Eviction, Lease};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{
    output::{self, Table},
    store::OpenStores,
};

#[derive(clap::Subcommand)]
pub enum NodeCommand {
    /// List the redirect nodes that hold a lease
    List,
    /// End the lease of a node whose process is dead, so that disables stop waiting for it
    ///
    /// If the process is only cut off, it goes on redirecting until its lease would have ended, disables or not.
    /// One that was cut off when it stopped can resume that lease if it is started again within two minutes.
    Evict {
        /// From `node list`
        id: Uuid,
    },
}

impl super::MayWrite for NodeCommand {
    fn writes(&self) -> bool {
        false
    }
}

impl NodeCommand {
    pub async fn run(self, stores: &OpenStores, as_json: bool) -> Result<()> {
        let leases = &stores.store.leases;
        match self {
            Self::List if as_json => {
                output::json(&leases.live().await?.iter().map(record).collect::<Value>())?
            }
            Self::List => {
                let mut table = Table::new(&["ID", "NAME", "STATE", "APPLIED", "RENEWED", "LEASE ENDS"])
                    .right_align(&[3]);
                for lease in leases.live().await? {
                    let (state, applied) = (state(&lease).to_owned(), lease.applied.position.to_string());
                    table.row([
                        lease.id.to_string(),
                        lease.name,
                        state,
                        applied,
                        output::time(lease.renewed_at),
                        output::time(lease.ends_at),
                    ]);
                }
                table.print()?;
            }
            Self::Evict { id } => {
                match leases.evict(id).await? {
                    Eviction::StillRenewing => {
                        bail!(
                            "node {id} renewed its lease a moment ago; stop it, or if it is dead, wait until `linkstone node list` shows it as silent"
                        )
                    }
                    Eviction::Unknown => {
                        bail!("no node {id} holds a lease; `linkstone node list` shows those that do")
                    }
                    Eviction::Evicted => {
                        stores
                            .open_click_side()
                            .await
                            .context("the node was evicted, but analytics still waits for it")?;
                        stores.click_log.close_producer(id).await?
                    }
                }
                if as_json {
                    return Ok(output::json(&json!({ "id": id, "evicted": true }))?);
                }
                output::note(format_args!("Evicted node {id}."));
            }
        }
        Ok(())
    }
}

fn state(lease: &Lease) -> &'static str {
    if lease.silent { "silent" } else { "renewing" }
}

fn record(lease: &Lease) -> Value {
    json!({
        "id": lease.id,
        "name": lease.name,
        "state": state(lease),
        "epoch": lease.epoch,
        "applied": lease.applied.position,
        "renewed_at": lease.renewed_at,
        "lease_ends_at": lease.ends_at,
    })
}
