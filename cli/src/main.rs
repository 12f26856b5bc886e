//! The `linkstone` binary: flags, the API's client and the operators' commands.

mod client;
mod completions;
mod logging;
mod man;
mod operate;
mod output;
mod pending;
mod serve;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod static_glibc;
mod store;
mod when;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use tokio::runtime;

/// A redirect allocates little, but the system's allocator makes that little a visible part of its cost. This one
/// takes over `malloc` too, which SQLite calls for each value that it returns. Huge pages are off: with a
/// heap for each thread, they would double the memory of an idle server.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(name = "linkstone", version, about)]
enum Cli {
    /// Run the server
    ///
    /// On an empty store, the admin's token is LINKSTONE_ADMIN_TOKEN, or else a new one in the data directory's file admin-token.
    Serve(Box<serve::ServeFlags>),
    /// Create, inspect and switch off links, through the API
    #[command(subcommand)]
    Link(client::LinkCommand),
    /// Chart the clicks of many links, with their best tags and links, through the API
    Report(client::ReportCommand),
    /// Let anyone with a URL read the report of one link or tag, through the API
    #[command(subcommand)]
    Share(client::ShareCommand),
    /// Bring links in from another shortener, a spreadsheet or a list, through the API
    Import(client::Import),
    /// Write every link, or those that a filter finds, to stdout, through the API
    Export(client::Export),
    /// Create and read feeds of events and clicks, through the API
    #[command(subcommand)]
    Feed(client::FeedCommand),
    /// Block a host and disable every link to it, through the API
    #[command(subcommand)]
    Block(client::BlockCommand),
    /// List, set up, suspend and resume owners, through the API
    #[command(subcommand)]
    Owner(client::OwnerCommand),
    /// Create, list and revoke API tokens
    Token(operate::Managing<operate::TokenCommand>),
    /// Invite, list, disable and forget people
    User(operate::Managing<operate::UserCommand>),
    /// List, add and remove the members of a team
    Member(operate::Managing<operate::MemberCommand>),
    /// Give the single sign-on provider's groups roles in teams
    Group(operate::Operator<operate::GroupCommand>),
    /// Add, set up, list and remove short domains
    Domain(operate::Managing<operate::DomainCommand>),
    /// List and rotate the keys that sign statements about links
    Key(operate::Managing<operate::KeyCommand>),
    /// List, retry and discard click batches that could not be counted
    DeadLetter(operate::Operator<operate::DeadLetterCommand>),
    /// Watch, rebuild and verify the read models
    Projection(operate::Operator<operate::ProjectionCommand>),
    /// Replay one alias from the event log alone: who did what, when and why
    Audit(operate::AuditCommand),
    /// List the changes to people, roles, tokens, domains and blocks, newest first
    AuditLog(operate::AuditLogCommand),
    /// Write an archive of everything that cannot be derived, while the server runs
    Backup(operate::BackupCommand),
    /// Print a new key for LINKSTONE_BACKUP_KEY
    Keygen,
    /// Say whether the continuous backup is whole, and what holds it up
    BackupStatus(operate::BackupCheck),
    /// Read the continuous backup whole, and compare its history with the store's
    VerifyBackup(operate::BackupCheck),
    /// Fill an empty store, of any kind, from an archive or a continuous backup
    ///
    /// The backup is checked first, and is not changed. If a restore is interrupted, run it again. The store is then in
    /// recovery until `linkstone promote`.
    Restore(operate::RestoreCommand),
    /// End a restored store's recovery, and take its backup over from the old store
    Promote(operate::PromoteCommand),
    /// Spread a store, new or in use, over the workers of a Citus cluster
    ///
    /// Servers go on running, and notice by themselves. It is safe to interrupt, and to run again.
    Distribute(operate::DistributeCommand),
    /// List redirect nodes, and evict dead ones
    Node(operate::Operator<operate::NodeCommand>),
    /// Exit with 0 if the server is ready
    Health(client::Health),
    /// Print a completion script for a shell
    Completions(completions::Completions),
    /// Write a man page for each command into a directory
    Man(man::ManPages),
}

fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if cfg!(target_feature = "crt-static") {
        static_glibc::load_no_plug_ins();
    }
    output::exit_code(match Cli::parse() {
        Cli::Serve(flags) => block_on(serve::run(*flags)),
        Cli::Link(command) => command.run(),
        Cli::Report(command) => command.run(),
        Cli::Share(command) => command.run(),
        Cli::Import(command) => command.run(),
        Cli::Export(command) => command.run(),
        Cli::Feed(command) => command.run(),
        Cli::Block(command) => command.run(),
        Cli::Owner(command) => command.run(),
        Cli::Token(command) => block_on(command.run(operate::TokenCommand::run)),
        Cli::User(command) => block_on(command.run(operate::UserCommand::run)),
        Cli::Member(command) => block_on(command.run(operate::MemberCommand::run)),
        Cli::Group(command) => block_on(command.run_on_link_side(operate::GroupCommand::run)),
        Cli::Domain(command) => block_on(command.run(operate::DomainCommand::run)),
        Cli::Key(command) => block_on(command.run(operate::KeyCommand::run)),
        Cli::DeadLetter(command) => block_on(command.run(operate::DeadLetterCommand::run)),
        Cli::Projection(command) => block_on(command.run(operate::ProjectionCommand::run)),
        Cli::Audit(command) => block_on(command.run()),
        Cli::AuditLog(command) => block_on(command.run()),
        Cli::Backup(command) => block_on(command.run()),
        Cli::Keygen => operate::keygen(),
        Cli::BackupStatus(command) => block_on(command.status()),
        Cli::VerifyBackup(command) => block_on(command.verify()),
        Cli::Promote(command) => block_on(command.run()),
        Cli::Restore(command) => block_on(command.run()),
        Cli::Distribute(command) => block_on(command.run()),
        Cli::Node(command) => block_on(command.run_on_link_side(operate::NodeCommand::run)),
        Cli::Health(command) => command.run(),
        Cli::Completions(command) => command.run(Cli::command()),
        Cli::Man(command) => command.run(Cli::command()),
    })
}

fn block_on(work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    // On one core, work stealing is all cost.
    let one_core = std::thread::available_parallelism().is_ok_and(|cores| cores.get() == 1);
    let mut builder =
        if one_core { runtime::Builder::new_current_thread() } else { runtime::Builder::new_multi_thread() };
    // An unoptimised build needs nearly the usual 2 MiB for its deepest request. Only what is used takes memory.
    builder.thread_stack_size(8 << 20).enable_all().build()?.block_on(work)
}
