//! The store flags, which `serve` and the operators' commands share.

use std::path::PathBuf;

use linkstone_event_store::EventStore;
pub use linkstone_server::{OpenStores, Opening};
use linkstone_server::{Result, StoreSettings};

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
}

impl StoreFlags {
    pub async fn open(&self, opening: Opening) -> Result<OpenStores> {
        OpenStores::open(&self.settings(), opening).await
    }

    pub async fn open_log(&self) -> Result<EventStore> {
        OpenStores::open_log(&self.settings()).await
    }

    pub fn settings(&self) -> StoreSettings {
        let (flags, mut settings) = (self.clone(), StoreSettings::default());
        settings.data_dir = flags.data_dir;
        settings.database_url = flags.database_url;
        settings.replica_url = flags.replica_url;
        settings.analytics_url = flags.analytics_url;
        settings.redis_url = flags.redis_url;
        settings.event_store_url = flags.event_store_url;
        settings.pool_size = flags.pool_size;
        settings
    }
}
