//! Logs go to stderr, as text or as JSON lines.

use std::io::{self, IsTerminal};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

#[derive(clap::Args)]
#[command(next_help_heading = "Logging")]
pub struct LogFlags {
    #[arg(long, env = "LINKSTONE_LOG_FORMAT", default_value = "text")]
    log_format: LogFormat,
    /// One of off, error, warn, info, debug
    #[arg(long, env = "LINKSTONE_LOG_LEVEL", default_value = "info", value_name = "LEVEL")]
    log_level: LevelFilter,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl LogFlags {
    pub const WARNINGS: Self = Self { log_format: LogFormat::Text, log_level: LevelFilter::WARN };

    pub fn start(&self) {
        // Libraries stay at errors: below that they may quote requests or URLs, which are never logged.
        let filter = Targets::new()
            .with_default(self.log_level.min(LevelFilter::ERROR))
            // Its errors come back to the event store, which logs an outage once.
            .with_target("eventstore", LevelFilter::OFF)
            // It would log each attempt to connect. The cause comes back in the error.
            .with_target("sqlx_core::pool", LevelFilter::OFF)
            .with_target("linkstone", self.log_level);
        let lines = fmt::layer().with_writer(io::stderr).log_internal_errors(false);
        let lines = match self.log_format {
            LogFormat::Text => lines.with_target(false).with_ansi(io::stderr().is_terminal()).boxed(),
            LogFormat::Json => lines.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(lines.with_filter(filter)).init();
    }
}
