//! Opening a store: check that its parts belong together, bring their schemas up to date, and hand them out.

mod databases;
mod pairing;

use std::{path::Path, sync::Arc, time::Duration};

pub use databases::{Databases, Opening};
pub(crate) use databases::{click_database_unchecked, create_data_dir};
use linkstone_analytics_projector::Analytics;
use linkstone_backup::{Keeper, Target};
use linkstone_event_store::{EventStore, click_log::ClickLog};
use linkstone_feeds::Feeds;
use linkstone_migrations::{Schema, migrate};
use linkstone_operations::ensure_whole;
use linkstone_projector::{Links, Projector, Redis, RedisModel};
use linkstone_sql::{Db, Hold};
pub(crate) use pairing::mark_as_postgres;

use crate::{Error, Result, StoreSettings, tls::ensure_tls_provider};

pub struct OpenStores {
    pub databases: Databases,
    pub store: EventStore,
    pub links: Links,
    pub redis: Option<Redis>,
    pub click_log: ClickLog,
    pub analytics: Analytics,
    pub(crate) replica: Option<Links>,
    /// Held by the one server of an embedded store.
    pub(crate) sole_owner: Option<Hold>,
    settings: StoreSettings,
    opening: Opening,
}

impl OpenStores {
    pub async fn open(settings: &StoreSettings, opening: Opening) -> Result<Self> {
        let stores = Self::open_link_side(settings, opening).await?;
        stores.open_click_side().await?;
        Ok(stores)
    }

    /// Leaves [`OpenStores::open_click_side`] to the caller, who can do without clicks for a while.
    pub async fn open_link_side(settings: &StoreSettings, opening: Opening) -> Result<Self> {
        let (replica, redis) = read_models(settings)?;
        let (databases, sole_owner) = Databases::open(settings, opening).await?;
        let Databases { log, links, clicks, analytics } = &databases;

        // Everything is looked at before anything is migrated, so a store that is refused is left as it was.
        pairing::check_part(settings, log, links, Schema::Links).await?;
        if settings.analytics_url.is_none() {
            pairing::check_part(settings, log, clicks, Schema::Clicks).await?;
            pairing::check_part(settings, log, analytics, Schema::Analytics).await?;
        }
        if !may_catch_up(settings, opening) {
            pairing::check_not_ahead(settings, log, links).await?;
        }

        migrate(log, Schema::Log).await?;
        if opening != Opening::Restore {
            ensure_whole(log).await?;
        }
        migrate(links, Schema::Links).await?;
        pairing::pair(log, links, Schema::Links).await?;

        let store = EventStore::open(log.clone(), settings.event_store_url.as_deref()).await?;
        let links = Links::new(links.clone());
        links.prepare(store.settings.epoch().await?).await?;
        Ok(Self {
            store,
            links,
            redis,
            click_log: ClickLog::new(clicks.clone()),
            analytics: Analytics::new(analytics.clone()),
            replica,
            sole_owner,
            settings: settings.clone(),
            opening,
            databases,
        })
    }

    /// Refuses another click log than the one that the store has used so far, unless the settings accept it.
    pub async fn open_click_side(&self) -> Result<()> {
        let (settings, Databases { log, clicks, analytics, .. }) = (&self.settings, &self.databases);
        // Without a server of their own, these parts were checked with the link side.
        if settings.analytics_url.is_some() {
            let cannot_connect = |cause| {
                Error::Database("cannot connect to the PostgreSQL that holds the clicks".into(), cause)
            };
            clicks.check_connection().await.map_err(cannot_connect)?;
            pairing::check_part(settings, log, clicks, Schema::Clicks).await?;
            pairing::check_part(settings, log, analytics, Schema::Analytics).await?;
        }
        let is_new_log = match pairing::check_click_log(settings, log, clicks, analytics).await {
            Err(Error::Mismatch(_)) if settings.new_click_log => true,
            checked => checked.map(|()| false)?,
        };
        if is_new_log {
            // The aggregates are now the only record of past clicks, so no rebuild may replace them.
            migrate(analytics, Schema::Analytics).await?;
            self.analytics
                .keep_hours_before(self.store.clock.now().await? + Duration::from_secs(3600))
                .await?;
        }
        migrate(clicks, Schema::Clicks).await?;
        migrate(analytics, Schema::Analytics).await?;
        // An operator's command may lack a flag that the servers have, so it does not decide where the clicks belong.
        if self.opening != Opening::Existing {
            pairing::pair_click_side(log, clicks, analytics).await?;
        }
        Ok(())
    }

    /// Opens the link log alone, whatever has become of the read models.
    pub async fn open_log(settings: &StoreSettings) -> Result<EventStore> {
        let db = databases::open_log(settings, Opening::Existing).await?;
        migrate(&db, Schema::Log).await?;
        ensure_whole(&db).await?;
        Ok(EventStore::open(db, settings.event_store_url.as_deref()).await?)
    }

    pub fn data_dir(&self) -> &Path {
        &self.settings.data_dir
    }

    pub fn for_backup(&self, scratch_dir: &Path) -> linkstone_backup::Store {
        linkstone_backup::Store {
            events: self.store.clone(),
            clicks: self.click_log.clone(),
            analytics: self.databases.analytics.clone(),
            has_click_server: self.settings.analytics_url.is_some(),
            scratch_dir: scratch_dir.to_owned(),
        }
    }

    /// Starts the backup's keeper, which brings a log that is behind its backup up to date.
    pub(crate) async fn start_keeper(&self, takes_commands: bool) -> Result<Arc<Keeper>> {
        let store = self.for_backup(self.data_dir());
        let keeper = Box::pin(Keeper::start(store, self.settings.backup.clone(), takes_commands)).await?;
        if may_catch_up(&self.settings, self.opening) {
            pairing::check_not_ahead(&self.settings, &self.databases.log, &self.databases.links).await?;
        }
        Ok(keeper)
    }

    pub(crate) fn feeds(&self) -> Feeds {
        Feeds::new(self.store.clone(), self.click_log.clone())
    }

    pub fn links_projector(&self) -> Projector {
        Projector {
            store: self.store.clone(),
            links: self.links.clone(),
            redis: self.redis.clone().map(RedisModel::new),
        }
    }
}

/// What a redirect node needs of an embedded store, on a disk that takes no write.
pub(crate) async fn open_without_room(settings: &StoreSettings) -> Result<(Databases, EventStore)> {
    let databases = Databases::open_without_room(&settings.data_dir).await?;
    let Databases { log, links, .. } = &databases;
    pairing::check_part(settings, log, links, Schema::Links).await?;
    pairing::check_not_ahead(settings, log, links).await?;
    ensure_whole(log).await?;
    let store = EventStore::open(log.clone(), settings.event_store_url.as_deref()).await?;
    Ok((databases, store))
}

/// The replica and Redis. Nothing is connected to or checked, so a node can use them before the store is open.
pub(crate) fn read_models(settings: &StoreSettings) -> Result<(Option<Links>, Option<Redis>)> {
    ensure_tls_provider();
    let redis = settings.redis_url.as_deref().map(Redis::new).transpose().map_err(Error::RedisUrl)?;
    let replica = settings.replica_url.as_deref().map(|url| Db::postgres(url, settings.pool_size));
    let replica = replica.transpose().map_err(|cause| Error::Database("--replica-url".into(), cause))?;
    Ok((replica.map(Links::new), redis))
}

/// A log that is older than the links table may get what it lacks from the backup.
fn may_catch_up(settings: &StoreSettings, opening: Opening) -> bool {
    opening == Opening::CreateAndOwn && matches!(settings.backup.target, Target::At(_))
}
