//! The store flags, and opening what they name. This is the one place that knows which deployment is running.

use std::{fs::DirBuilder, os::unix::fs::DirBuilderExt, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use linkstone_analytics_projector::Analytics;
use linkstone_event_store::{EventStore, click_log::ClickLog};
use linkstone_migrations::{Schema, migrate, version};
use linkstone_operations::ensure_whole;
use linkstone_projector::{Links, Projector, Redis, RedisModel};
use linkstone_sql::{Db, Durability, Hold, Tuning};

const LOG_FILE: &str = "links.db";
/// Aliases and idempotency keys come in no order, so each rewrites a page of its index, and that is most of what a
/// busy store writes. Pages any smaller would waste much room on events.
const LOG_TUNING: Tuning = Tuning { page_bytes: 2048, cache_mb: 8, checkpoint_mb: 64 };
const PROJECTION_TUNING: Tuning = Tuning { cache_mb: 24, ..LOG_TUNING };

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

/// Only `serve` and `restore` make a store.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opening {
    Existing,
    /// Also keeps every other such process out of an embedded store.
    CreateAndOwn,
    /// The same, and takes a store that a restore has left unfinished.
    Restore,
}

/// Where each schema lives. In PostgreSQL several are the same pool.
#[derive(Clone)]
pub struct Databases {
    pub log: Db,
    pub links: Db,
    pub clicks: Db,
    pub analytics: Db,
}

pub struct Stores {
    pub data_dir: PathBuf,
    pub databases: Databases,
    pub store: EventStore,
    pub links: Links,
    pub replica: Option<Links>,
    pub redis: Option<Redis>,
    pub click_log: ClickLog,
    pub analytics: Analytics,
    /// Held by the one server of an embedded store.
    pub sole_owner: Option<Hold>,
}

impl StoreFlags {
    /// Opens the stores and brings every schema up to date.
    pub async fn open(&self, opening: Opening) -> Result<Stores> {
        let stores = self.open_link_side(opening).await?;
        stores.databases.migrate_click_side().await?;
        Ok(stores)
    }

    /// Leaves [`Databases::migrate_click_side`] to the caller, who can do without clicks for a while.
    pub async fn open_link_side(&self, opening: Opening) -> Result<Stores> {
        let redis =
            self.redis_url.as_deref().map(Redis::new).transpose().context("--redis-url is not valid")?;
        let replica = self
            .replica_url
            .as_deref()
            .map(|url| Db::postgres(url, self.pool_size))
            .transpose()
            .context("--replica-url")?;
        let (databases, sole_owner) = match &self.database_url {
            Some(url) => (self.open_postgres(url, opening).await?, None),
            None => self.open_sqlite(opening).await?,
        };
        // Every version is looked at before anything is migrated, so a newer store is left whole.
        for (db, schema) in
            databases.schemas().into_iter().take(if self.has_own_click_server() { 2 } else { 4 })
        {
            version(db, schema).await?;
        }
        migrate(&databases.log, Schema::Log).await?;
        if opening != Opening::Restore {
            ensure_whole(&databases.log).await?;
        }
        migrate(&databases.links, Schema::Links).await?;

        let store = EventStore::open(databases.log.clone(), self.event_store_url.as_deref()).await?;
        crate::tls::ensure_provider();
        let links = Links::new(databases.links.clone());
        links.prepare(store.settings.epoch().await?).await?;
        let (click_log, analytics) =
            (ClickLog::new(databases.clicks.clone()), Analytics::new(databases.analytics.clone()));
        Ok(Stores {
            data_dir: self.data_dir.clone(),
            databases,
            store,
            links,
            replica: replica.map(Links::new),
            redis,
            click_log,
            analytics,
            sole_owner,
        })
    }

    /// Opens the link log alone, whatever has become of the read models.
    pub async fn open_log(&self) -> Result<EventStore> {
        let db = match &self.database_url {
            Some(url) => self.open_postgres(url, Opening::Existing).await?.log,
            None => self.open_log_file(Opening::Existing).await?,
        };
        migrate(&db, Schema::Log).await?;
        ensure_whole(&db).await?;
        Ok(EventStore::open(db, self.event_store_url.as_deref()).await?)
    }

    pub fn has_own_click_server(&self) -> bool {
        self.analytics_url.is_some()
    }

    pub fn create_data_dir(&self) -> Result<()> {
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&self.data_dir);
        created.with_context(|| format!("cannot create the data directory {}", self.data_dir.display()))
    }

    async fn open_postgres(&self, url: &str, opening: Opening) -> Result<Databases> {
        let primary = self.postgres("--database-url", url)?;
        primary.check_connection().await.context("cannot connect to PostgreSQL at --database-url")?;
        if opening == Opening::Existing && version(&primary, Schema::Log).await? == 0 {
            bail!("there is no store in this database; `linkstone serve` makes one");
        }
        let clicks = self
            .analytics_url
            .as_deref()
            .map_or(Ok(primary.clone()), |url| self.postgres("--analytics-url", url))?;
        Ok(Databases { log: primary.clone(), links: primary, analytics: clicks.clone(), clicks })
    }

    /// A file for each schema, so that neither clicks nor a projection ever queue ahead of a disable.
    async fn open_sqlite(&self, opening: Opening) -> Result<(Databases, Option<Hold>)> {
        ensure!(
            self.replica_url.is_none() && self.analytics_url.is_none(),
            "--replica-url and --analytics-url need --database-url"
        );
        let directory = self.data_dir.display();
        let log = self.open_log_file(opening).await?;
        let in_use = || {
            format!("another Linkstone server is using {directory}; stop it, or choose another --data-dir")
        };
        let sole_owner = match opening {
            Opening::CreateAndOwn | Opening::Restore => {
                Some(log.try_hold("server").await?.with_context(in_use)?)
            }
            Opening::Existing => None,
        };
        let databases = Databases {
            log,
            links: self.open_file("projection.db", Durability::Relaxed, PROJECTION_TUNING).await?,
            clicks: self.open_file("clicks.db", Durability::Full, Tuning::USUAL).await?,
            analytics: self.open_file("analytics.db", Durability::Relaxed, Tuning::USUAL).await?,
        };
        Ok((databases, sole_owner))
    }

    async fn open_log_file(&self, opening: Opening) -> Result<Db> {
        let directory = self.data_dir.display();
        match opening {
            Opening::CreateAndOwn | Opening::Restore => self.create_data_dir()?,
            Opening::Existing => ensure!(
                self.data_dir
                    .join(LOG_FILE)
                    .try_exists()
                    .with_context(|| format!("cannot read {directory}"))?,
                "there is no store in {directory}; name it with --data-dir or --database-url, or make one with `linkstone serve`"
            ),
        }
        self.open_file(LOG_FILE, Durability::Full, LOG_TUNING).await
    }

    async fn open_file(&self, name: &str, durability: Durability, tuning: Tuning) -> Result<Db> {
        let opened = Db::sqlite_tuned(&self.data_dir.join(name), durability, tuning).await;
        opened.with_context(|| format!("cannot open {name} in {}", self.data_dir.display()))
    }

    fn postgres(&self, flag: &'static str, url: &str) -> Result<Db> {
        Db::postgres_primary(url, self.pool_size).context(flag)
    }
}

impl Databases {
    pub async fn migrate_click_side(&self) -> Result<()> {
        self.clicks
            .check_connection()
            .await
            .context("cannot connect to the PostgreSQL that holds the clicks")?;
        migrate(&self.clicks, Schema::Clicks).await?;
        Ok(migrate(&self.analytics, Schema::Analytics).await?)
    }

    pub async fn close(&self) {
        for (db, _) in self.schemas() {
            db.close().await;
        }
    }

    fn schemas(&self) -> [(&Db, Schema); 4] {
        [
            (&self.log, Schema::Log),
            (&self.links, Schema::Links),
            (&self.clicks, Schema::Clicks),
            (&self.analytics, Schema::Analytics),
        ]
    }
}

impl Stores {
    pub fn links_projector(&self) -> Projector {
        Projector {
            store: self.store.clone(),
            links: self.links.clone(),
            redis: self.redis.clone().map(RedisModel::new),
        }
    }
}
