//! The operators' commands. They open the store themselves, and work beside a running server.

mod audit;
mod audit_log;
mod backup;
mod dead_letter;
mod distribute;
mod domain;
mod group;
mod node;
mod projection;
mod scratch;
mod token;
mod user;

use anyhow::Result;
pub use audit::AuditCommand;
pub use audit_log::AuditLogCommand;
pub use backup::{BackupCommand, RestoreCommand};
pub use dead_letter::DeadLetterCommand;
pub use distribute::DistributeCommand;
pub use domain::DomainCommand;
pub use group::GroupCommand;
pub use node::NodeCommand;
pub use projection::ProjectionCommand;
pub use token::TokenCommand;
pub use user::UserCommand;

use crate::{
    logging::LogFlags,
    store::{OpenStores, Opening, StoreFlags},
};

/// A group of subcommands with the flags that they all take.
#[derive(clap::Args)]
pub struct Operator<C: clap::Subcommand> {
    #[command(subcommand)]
    command: C,
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    store: StoreFlags,
}

impl<C: clap::Subcommand> Operator<C> {
    /// Runs the subcommand on the open store, with the value of `--json`.
    pub async fn run(self, run: impl AsyncFnOnce(C, &OpenStores, bool) -> Result<()>) -> Result<()> {
        LogFlags::WARNINGS.start();
        let settings = self.store.settings();
        let stores = OpenStores::open_link_side(&settings, Opening::Existing).await?;
        match stores.open_click_side().await {
            // The command itself says so if it cannot do without a separate click server that is down.
            Err(error) if settings.analytics_url.is_some() && error.is_database_failure() => {
                tracing::warn!("{}", error.with_cause())
            }
            opened => opened?,
        }
        run(self.command, &stores, self.json).await
    }

    /// For commands that work whatever has become of the clicks.
    pub async fn run_on_link_side(
        self,
        run: impl AsyncFnOnce(C, &OpenStores, bool) -> Result<()>,
    ) -> Result<()> {
        LogFlags::WARNINGS.start();
        let stores = OpenStores::open_link_side(&self.store.settings(), Opening::Existing).await?;
        run(self.command, &stores, self.json).await
    }
}
