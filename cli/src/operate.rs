//! The operators' commands. They open the store themselves, and work beside a running server. Those that the API has
//! too can go through a server instead.

mod audit;
mod audit_log;
mod backend;
mod backup;
mod backup_status;
mod brand;
mod dead_letter;
mod distribute;
mod domain;
mod group;
mod key;
mod member;
mod node;
mod projection;
mod promote;
mod restore;
mod scratch;
mod token;
mod user;

use anyhow::Result;
pub use audit::AuditCommand;
pub use audit_log::AuditLogCommand;
use backend::Backend;
pub use backup::{BackupCommand, keygen};
pub use backup_status::BackupCheck;
pub use dead_letter::DeadLetterCommand;
pub use distribute::DistributeCommand;
pub use domain::DomainCommand;
pub use group::GroupCommand;
pub use key::KeyCommand;
use linkstone_backup::OperatorWrite;
pub use member::MemberCommand;
pub use node::NodeCommand;
pub use projection::ProjectionCommand;
pub use promote::PromoteCommand;
pub use restore::RestoreCommand;
pub use token::TokenCommand;
pub use user::UserCommand;

use crate::{
    client::RemoteFlags,
    logging::LogFlags,
    store::{OpenStores, Opening, StoreFlags},
};

pub trait MayWrite {
    /// Whether it changes what a backup holds.
    fn writes(&self) -> bool;

    /// The other commands on domains, people and tokens work while the click log is away.
    fn reads_clicks(&self) -> bool {
        false
    }
}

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
        let settings = self.store.settings()?;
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

    /// For commands that work whatever has become of the clicks. One that writes ends well only once the backup has that.
    pub async fn run_on_link_side(
        self,
        run: impl AsyncFnOnce(C, &OpenStores, bool) -> Result<()>,
    ) -> Result<()>
    where
        C: MayWrite,
    {
        LogFlags::WARNINGS.start();
        let settings = self.store.settings()?;
        let stores = OpenStores::open_link_side(&settings, Opening::Existing).await?;
        if !self.command.writes() {
            return run(self.command, &stores, self.json).await;
        }
        let write = OperatorWrite::begin(stores.for_backup(&settings.data_dir), &settings.backup).await?;
        run(self.command, &stores, self.json).await?;
        Ok(write.acknowledge().await?)
    }
}

/// The same for subcommands that work on the store or through a server.
#[derive(clap::Args)]
pub struct Managing<C: clap::Subcommand> {
    #[command(flatten)]
    remote: RemoteFlags,
    #[command(flatten)]
    operator: Operator<C>,
}

impl<C: clap::Subcommand + MayWrite> Managing<C> {
    pub async fn run(self, run: impl AsyncFnOnce(C, &Backend, bool) -> Result<()>) -> Result<()> {
        if let Some(api) = self.remote.connect(&self.operator.store)? {
            return run(self.operator.command, &Backend::Server(api), self.operator.json).await;
        }
        let on_store = async |command: C, stores: &OpenStores, as_json| {
            let mut backend = Backend::of_store(&stores.store);
            if command.reads_clicks() {
                stores.open_click_side().await?;
                backend = backend.with_click_log(&stores.click_log);
            }
            run(command, &backend, as_json).await
        };
        self.operator.run_on_link_side(on_store).await
    }
}
