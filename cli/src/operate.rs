//! The operators' commands. They open the store themselves, and work beside a running server.

mod audit;
mod backup;
mod dead_letter;
mod domain;
mod node;
mod projection;
mod scratch;
mod token;

use anyhow::Result;
pub use audit::AuditCommand;
pub use backup::{BackupCommand, RestoreCommand};
pub use dead_letter::DeadLetterCommand;
pub use domain::DomainCommand;
pub use node::NodeCommand;
pub use projection::ProjectionCommand;
pub use token::TokenCommand;

use crate::{
    logging::LogFlags,
    store::{Opening, StoreFlags, Stores},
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
    pub async fn run(self, run: impl AsyncFnOnce(C, &Stores, bool) -> Result<()>) -> Result<()> {
        LogFlags::WARNINGS.start();
        let stores = self.store.open_link_side(Opening::Existing).await?;
        // Tokens, domains and nodes stay within reach while a separate click server is down.
        match stores.databases.migrate_click_side().await {
            Err(error) if self.store.has_own_click_server() => tracing::warn!("{error:#}"),
            migrated => migrated?,
        }
        run(self.command, &stores, self.json).await
    }
}
