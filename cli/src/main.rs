//! A self-hosted, event-sourced URL shortener.

mod client;
mod output;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

#[derive(Parser)]
#[command(name = "linkstone", version, about)]
enum Cli {
    /// Create, inspect and switch off links, through the API
    #[command(subcommand)]
    Link(client::LinkCommand),
    /// Exit with 0 if the server is ready
    Health(client::Health),
    /// Print a completion script for a shell
    Completions(client::Completions),
}

fn main() -> ExitCode {
    rustls::crypto::ring::default_provider().install_default().ok();
    output::exit_code(match Cli::parse() {
        Cli::Link(command) => command.run(),
        Cli::Health(command) => command.run(),
        Cli::Completions(command) => command.run(Cli::command()),
    })
}
