//! Builds each role from the settings and the stores, and starts its background work.

use std::{net::SocketAddr, sync::Arc};

use axum::http::HeaderName;
use linkstone_analytics_projector::{ClickProjector, ProjectorStats, Retention};
use linkstone_api::Service;
use linkstone_backup::Keeper;
use linkstone_domain::{DestinationPolicy, RedirectStatus};
use linkstone_event_store::{
    click_log::ClickLog,
    consumer,
    shards::{Log, Mover},
};
use linkstone_feeds::{Checks, FeedService, Feeds, Purges, WebhookSettings};
use linkstone_identity::Authenticator;
use linkstone_projector::RedisModel;
use linkstone_query_redirect::{
    CachePolicy, Languages, LeaseDir, Node, NodeClock, NodeRun, NodeSettings, Pages, TagHeader,
    VisitorSettings, Visitors,
    clicks::{self, ClickSettings, Recorder},
    proxies::TrustedProxies,
};
use linkstone_service_core::{Core, ServiceSettings, ServiceStores};
use url::Url;
use uuid::Uuid;

use crate::{OpenStores, Result, Role, ServerSettings, tasks::Tasks};

/// The running roles. One that this process does not have is `None`.
#[derive(Default)]
pub struct Roles {
    pub service: Option<Arc<Service>>,
    pub redirect: Option<(Arc<Node>, Recorder)>,
    pub analytics: Option<Arc<ProjectorStats>>,
    pub keeper: Option<Arc<Keeper>>,
}

/// A server's settings, and where it has come to listen.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub settings: &'a ServerSettings,
    pub base_url: &'a Url,
    pub address: SocketAddr,
}

/// `run` is given if a resumed node has begun it already.
pub fn start(
    site: Site,
    stores: &OpenStores,
    keeper: Arc<Keeper>,
    run: Option<NodeRun>,
    lease_dir: Option<LeaseDir>,
    tasks: &mut Tasks,
) -> Result<Roles> {
    let running = keeper.clone();
    tasks.spawn("backup's keeper", async move |shutdown| {
        shutdown.run_until_cancelled(running.run()).await;
    });
    let Site { settings, base_url, .. } = site;
    let has = |role| settings.has(role);
    let redirect = has(Role::Redirect).then(|| redirect(site, stores, run, lease_dir, tasks)).transpose()?;
    if has(Role::Command) {
        let log = stores.databases.log.clone();
        tasks.spawn("WAL checkpointer", async move |shutdown| {
            let report = |error| tracing::warn!(%error, "cannot checkpoint links.db in the background");
            shutdown.run_until_cancelled(log.checkpoint_in_background(report)).await;
        });
    }
    if has(Role::Redirect) || has(Role::Analytics) {
        // Also in recovery, and where visitors are no longer counted: no key may outlive its day.
        let log = stores.click_log.clone();
        tasks.spawn("visitor key destroyer", async move |shutdown| {
            shutdown.run_until_cancelled(Box::pin(log.destroy_old_visitor_keys())).await;
        });
    }
    if has(Role::Projector) {
        tasks.spawn("links projector", |shutdown| stores.links_projector().run(shutdown));
        tasks.spawn("eraser", |shutdown| stores.links_projector().finish_erasures(shutdown));
        move_to_shards("link log mover", Mover::new(&stores.databases.log, Log::Links), tasks);
        let projector = stores.links_projector();
        tasks.spawn("links table upgrade", async move |shutdown| {
            shutdown.run_until_cancelled(Box::pin(projector.upgrade_layout())).await;
            shutdown.cancelled().await;
        });
    }
    Ok(Roles {
        keeper: Some(keeper),
        redirect,
        service: has(Role::Command).then(|| command(settings, stores, base_url, tasks)),
        analytics: has(Role::Analytics).then(|| analytics(settings, stores, tasks)),
    })
}

pub fn base_path(base_url: &Url) -> String {
    base_url.path().trim_end_matches('/').to_owned()
}

fn command(
    settings: &ServerSettings,
    stores: &OpenStores,
    base_url: &Url,
    tasks: &mut Tasks,
) -> Arc<Service> {
    let service_settings = ServiceSettings {
        policy: DestinationPolicy {
            base_url: base_url.clone(),
            allow_hosts: settings.allow_hosts.clone(),
            deny_hosts: settings.deny_hosts.clone(),
            allow_private: settings.allow_private_destinations,
        },
        sign_in: settings.sign_in,
        upload_dir: settings.store.data_dir.clone(),
        permanent_copies_last: cache_policy(settings).longest_copy(RedirectStatus::Permanent),
        temporary_copies_last: cache_policy(settings).longest_copy(RedirectStatus::Temporary),
        default_editable: settings.default_editable,
        yourls_unique_urls: settings.yourls_unique_urls,
        more_schemes: settings.allow_schemes.clone(),
        // The header is believed only from a trusted proxy.
        knows_countries: settings.geoip_db.is_some()
            || settings.country_header.is_some() && !settings.trusted_proxies.is_empty(),
    };
    let shared_limit = stores.redis.clone().map(crate::shared_limit::in_redis);
    let authenticator = Authenticator::new(&stores.store, settings.rate_limit, shared_limit);
    let stores = ServiceStores {
        store: stores.store.clone(),
        links: stores.links.clone(),
        analytics: stores.analytics.clone(),
        click_log: stores.click_log.clone(),
    };
    let webhooks = WebhookSettings {
        allow_private: settings.allow_private_webhooks,
        tls: crate::tls::https_client_config,
    };
    let mut purge = settings.purge.clone();
    if let Some(purge) = &mut purge {
        purge.tls = crate::tls::https_client_config;
    }
    let service = Arc::new(Service::new(Core::new(service_settings, stores, authenticator), webhooks, purge));
    let gate = &service.core.stores.store.backup;
    tasks.spawn_while_open("sweeper", gate, service.clone(), |service, stop| async move {
        service.commands.sweep(stop).await
    });
    tasks.spawn_while_open("takedowns", gate, service.abuse.clone(), |abuse, stop| async move {
        abuse.run_takedowns(stop).await
    });
    tasks.spawn_while_open("webhooks", gate, service.feeds.clone(), FeedService::deliver_webhooks);
    let checks = Arc::new(Checks::new(service.core.clone(), webhooks, settings.check_destinations_every));
    tasks.spawn_while_open("destination checker", gate, checks, Checks::run);
    if let Some(purges) = service.purges.clone() {
        tasks.spawn_while_open("CDN purger", gate, purges, Purges::run);
    }
    service
}

fn redirect(
    site: Site,
    stores: &OpenStores,
    run: Option<NodeRun>,
    lease_dir: Option<LeaseDir>,
    tasks: &mut Tasks,
) -> Result<(Arc<Node>, Recorder)> {
    let run = match run {
        Some(run) => run,
        None => start_run(site.settings, stores.click_log.clone(), tasks)?,
    };
    let stores = linkstone_query_redirect::NodeStores {
        store: stores.store.clone(),
        links: stores.replica.as_ref().unwrap_or(&stores.links).clone(),
        redis: stores.redis.clone().map(RedisModel::new),
    };
    let recorder = run.clicks.clone();
    let node = Node::new(site.node_settings(run.id), stores, run);
    let node = Arc::new(node.with_tag_header(site.tag_header()).with_lease_dir(lease_dir));
    let follower = node.clone();
    tasks.spawn("redirect node", async move |shutdown| follower.run(shutdown).await);
    Ok((node, recorder))
}

pub fn start_run(settings: &ServerSettings, click_log: ClickLog, tasks: &mut Tasks) -> Result<NodeRun> {
    let id = Uuid::now_v7();
    let clock = Arc::new(NodeClock::default());
    let visitors = Arc::new(Visitors::new(VisitorSettings {
        proxies: TrustedProxies::new(settings.trusted_proxies.clone()),
        geoip_db: settings.geoip_db.clone(),
        country_header: settings.country_header.clone(),
    })?);
    let languages = Languages::load(settings.languages_dir.as_deref())?;
    let pages =
        Arc::new(Pages::new(languages, settings.base_url.as_ref().map(base_path).unwrap_or_default()));
    let click_settings = ClickSettings {
        producer: id,
        spool_dir: settings.store.data_dir.join("spool"),
        max_stale: settings.max_stale,
        count_visitors: settings.count_visitors,
    };
    let (clicks, batcher) = clicks::pipeline(click_settings, click_log, visitors.clone(), clock.clone())?;
    tasks.spawn("click batcher", |shutdown| batcher.run(shutdown));
    Ok(NodeRun { id, clock, visitors, pages, clicks })
}

impl Site<'_> {
    pub fn node_settings(self, id: Uuid) -> NodeSettings {
        NodeSettings {
            id,
            name: format!("{} {}", rustix::system::uname().nodename().to_string_lossy(), self.address),
            max_stale: self.settings.max_stale,
            cache_bytes: self.settings.cache_bytes,
            remembered_changes: self.settings.change_memory,
            cache_policy: cache_policy(self.settings),
        }
    }

    pub fn tag_header(self) -> Option<TagHeader> {
        let (name, separator) = self.settings.purge.as_ref()?.cdn.tag_header();
        Some(TagHeader { name: HeaderName::from_static(name), separator })
    }
}

fn analytics(settings: &ServerSettings, stores: &OpenStores, tasks: &mut Tasks) -> Arc<ProjectorStats> {
    let retention = Retention { raw: settings.click_retention, hourly: settings.hourly_retention };
    let projector = ClickProjector::new(stores.click_log.clone(), stores.analytics.clone(), retention);
    let stats = projector.stats();
    tasks.spawn("clicks projector", |shutdown| projector.run(shutdown));
    tasks.spawn_while_open("feed collector", &stores.store.backup, stores.feeds(), Feeds::collect);
    tasks.spawn_while_open("feed trimmer", &stores.store.backup, stores.feeds(), Feeds::trim);
    move_to_shards("click log mover", Mover::new(&stores.databases.clicks, Log::Clicks), tasks);
    stats
}

fn move_to_shards(name: &'static str, mut mover: Mover, tasks: &mut Tasks) {
    tasks.spawn(name, async move |shutdown| {
        shutdown.run_until_cancelled(Box::pin(consumer::follow(&mut mover, None))).await;
    });
}

fn cache_policy(settings: &ServerSettings) -> CachePolicy {
    CachePolicy { permanent_max_age: settings.permanent_max_age, edge_max_age: settings.edge_max_age }
}
