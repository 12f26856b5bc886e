//! The store flags, which `serve` and the operators' commands share.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use linkstone_backup::{BackupSettings, InvalidLocation, Target};
use linkstone_event_store::EventStore;
use linkstone_server::StoreSettings;
pub use linkstone_server::{OpenStores, Opening};

use crate::when::duration;

const KEY_VARIABLE: &str = "LINKSTONE_BACKUP_KEY";

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Store")]
pub struct StoreFlags {
    /// SQLite files (without --database-url) and the click spool
    #[arg(
        long,
        global = true,
        env = "LINKSTONE_DATA_DIR",
        default_value = "./linkstone-data",
        value_name = "DIR"
    )]
    pub data_dir: PathBuf,
    /// The PostgreSQL primary; add ?pgbouncer=true behind a transaction pooler
    #[arg(long, global = true, env = "LINKSTONE_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
    /// A read replica for redirect nodes
    #[arg(long, global = true, env = "LINKSTONE_REPLICA_URL", hide_env_values = true, value_name = "URL")]
    replica_url: Option<String>,
    /// A separate PostgreSQL for clicks
    #[arg(long, global = true, env = "LINKSTONE_ANALYTICS_URL", hide_env_values = true, value_name = "URL")]
    analytics_url: Option<String>,
    /// Redis, Valkey or a Redis Cluster: the redirect read model and shared rate limits
    #[arg(long, global = true, env = "LINKSTONE_REDIS_URL", hide_env_values = true, value_name = "URL")]
    redis_url: Option<String>,
    /// Keep the link streams in EventStoreDB or KurrentDB: esdb://…
    #[arg(
        long,
        global = true,
        env = "LINKSTONE_EVENT_STORE_URL",
        hide_env_values = true,
        value_name = "URL"
    )]
    event_store_url: Option<String>,
    /// Connections to each PostgreSQL server
    #[arg(long, global = true, env = "LINKSTONE_POOL_SIZE", default_value = "10", value_name = "N")]
    // A clicks rebuild holds its lock, writes and reads at the same time.
    #[arg(value_parser = clap::value_parser!(u32).range(3..=1000))]
    pool_size: u32,

    /// Keep a whole copy of the store at file:///DIR or s3://BUCKET/PREFIX, encrypted with LINKSTONE_BACKUP_KEY
    #[arg(help_heading = "Backup")]
    #[arg(long, global = true, env = "LINKSTONE_BACKUP_URL", value_parser = target, value_name = "URL")]
    backup_url: Option<Target>,
    /// How long a write waits for the backup before it gets 503; 0s never waits
    #[arg(help_heading = "Backup")]
    #[arg(long, global = true, env = "LINKSTONE_BACKUP_WAIT", default_value = "5s", value_parser = duration, value_name = "DURATION")]
    backup_wait: Duration,
    /// How far back a restore can go, and how long an erased text can last in the backup
    #[arg(help_heading = "Backup")]
    #[arg(long, global = true, env = "LINKSTONE_BACKUP_RETENTION", default_value = "30d", value_parser = duration, value_name = "DURATION")]
    backup_retention: Duration,
}

impl StoreFlags {
    pub async fn open(&self, opening: Opening) -> Result<OpenStores> {
        Ok(OpenStores::open(&self.settings()?, opening).await?)
    }

    /// Whether the flags lead to a database, or to a data directory that has one.
    pub fn names_a_store(&self) -> bool {
        self.database_url.is_some() || self.data_dir.join("links.db").exists()
    }

    pub async fn open_log(&self) -> Result<EventStore> {
        Ok(OpenStores::open_log(&self.settings()?).await?)
    }

    pub fn settings(&self) -> Result<StoreSettings> {
        let flags = self.clone();
        let key = secret_in(KEY_VARIABLE).map(|key| key.parse()).transpose().context(KEY_VARIABLE)?;
        Ok(StoreSettings {
            data_dir: flags.data_dir,
            database_url: flags.database_url,
            replica_url: flags.replica_url,
            analytics_url: flags.analytics_url,
            redis_url: flags.redis_url,
            event_store_url: flags.event_store_url,
            pool_size: flags.pool_size,
            new_click_log: false,
            backup: BackupSettings {
                target: flags.backup_url.unwrap_or(Target::Unset),
                key,
                wait: flags.backup_wait,
                retention: flags.backup_retention,
            },
        })
    }
}

/// A secret has no flag, since other users of a machine can read a command line.
pub fn secret_in(variable: &str) -> Option<String> {
    std::env::var(variable).ok().map(|secret| secret.trim().to_owned()).filter(|secret| !secret.is_empty())
}

fn target(text: &str) -> Result<Target, InvalidLocation> {
    match text.trim() {
        "" => Ok(Target::Unset),
        "none" => Ok(Target::Off),
        url => url.parse().map(Target::At),
    }
}
