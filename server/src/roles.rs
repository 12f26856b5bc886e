//! Builds each role from the settings and the stores, and starts its background work.

use std::{net::SocketAddr, sync::Arc};

use axum::http::HeaderName;
use linkstone_analytics_projector::{ClickProjector, ProjectorStats, Retention};
use linkstone_command_service::{LinkSettings, Service, ServiceSettings};
use linkstone_domain::{DestinationPolicy, RedirectStatus};
use linkstone_projector::RedisModel;
use linkstone_query_redirect::{
    CachePolicy, Node, NodeSettings, TagHeader,
    clicks::{self, ClickSettings, Recorder},
    proxies::TrustedProxies,
};
use url::Url;
use uuid::Uuid;

use crate::{OpenStores, Result, Role, ServerSettings, tasks::Tasks};

/// The running roles. One that this process does not have is `None`.
#[derive(Default)]
pub struct Roles {
    pub service: Option<Arc<Service>>,
    pub redirect: Option<(Arc<Node>, Recorder)>,
    pub analytics: Option<Arc<ProjectorStats>>,
}

pub fn start(
    settings: &ServerSettings,
    stores: &OpenStores,
    base_url: &Url,
    address: SocketAddr,
    tasks: &mut Tasks,
) -> Result<Roles> {
    let has = |role| settings.has(role);
    let redirect =
        has(Role::Redirect).then(|| redirect(settings, stores, base_url, address, tasks)).transpose()?;
    if has(Role::Projector) {
        tasks.spawn("links projector", |shutdown| stores.links_projector().run(shutdown));
        tasks.spawn("eraser", |shutdown| stores.links_projector().finish_erasures(shutdown));
        let projector = stores.links_projector();
        tasks.spawn("links table upgrade", async move |shutdown| {
            shutdown.run_until_cancelled(Box::pin(projector.upgrade_layout())).await;
            shutdown.cancelled().await;
        });
    }
    Ok(Roles {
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
        rate_limit: settings.rate_limit,
        upload_dir: settings.store.data_dir.clone(),
        permanent_copies_last: cache_policy(settings).longest_copy(RedirectStatus::Permanent),
        temporary_copies_last: cache_policy(settings).longest_copy(RedirectStatus::Temporary),
    };
    let stores = linkstone_command_service::ServiceStores {
        store: stores.store.clone(),
        links: stores.links.clone(),
        analytics: stores.analytics.clone(),
        click_log: stores.click_log.clone(),
        redis: stores.redis.clone(),
    };
    let mut link_settings = LinkSettings::default();
    link_settings.default_editable = settings.default_editable;
    link_settings.webhooks.allow_private = settings.allow_private_webhooks;
    link_settings.webhooks.tls = crate::tls::https_client_config;
    link_settings.purge = settings.purge.clone();
    link_settings.purge.iter_mut().for_each(|purge| purge.tls = crate::tls::https_client_config);
    link_settings.more_schemes = settings.allow_schemes.clone();
    // The header is believed only from a trusted proxy.
    link_settings.knows_countries = settings.geoip_db.is_some()
        || settings.country_header.is_some() && !settings.trusted_proxies.is_empty();
    let service = Service::with_link_settings(service_settings, link_settings, stores);
    let sweeper = service.clone();
    tasks.spawn("sweeper", async move |shutdown| sweeper.sweep(shutdown).await);
    let takedowns = service.clone();
    tasks.spawn("takedowns", async move |shutdown| takedowns.run_takedowns(shutdown).await);
    tasks.spawn("webhooks", |shutdown| service.clone().deliver_webhooks(shutdown));
    if let Some(purges) = service.purges.clone() {
        tasks.spawn("CDN purger", |shutdown| purges.run(shutdown));
    }
    service
}

fn redirect(
    settings: &ServerSettings,
    stores: &OpenStores,
    base_url: &Url,
    address: SocketAddr,
    tasks: &mut Tasks,
) -> Result<(Arc<Node>, Recorder)> {
    let id = Uuid::now_v7();
    let click_settings = ClickSettings {
        producer: id,
        spool_dir: settings.store.data_dir.join("spool"),
        proxies: TrustedProxies::new(settings.trusted_proxies.clone()),
        geoip_db: settings.geoip_db.clone(),
        country_header: settings.country_header.clone(),
        max_stale: settings.max_stale,
    };
    let (recorder, batcher) = clicks::pipeline(click_settings, stores.click_log.clone())?;
    let node_settings = NodeSettings {
        id,
        name: format!("{} {address}", host_name()),
        max_stale: settings.max_stale,
        cache_bytes: settings.cache_bytes,
        remembered_changes: settings.change_memory,
        cache_policy: cache_policy(settings),
        base_path: base_path(base_url),
    };
    let stores = linkstone_query_redirect::NodeStores {
        store: stores.store.clone(),
        links: stores.replica.as_ref().unwrap_or(&stores.links).clone(),
        redis: stores.redis.clone().map(RedisModel::new),
    };
    let node = Arc::new(Node::new(node_settings, stores, recorder.clone()).with_tag_header(tag_header(settings)));
    let follower = node.clone();
    tasks.spawn("redirect node", async move |shutdown| follower.run(shutdown).await);
    tasks.spawn("click batcher", |shutdown| batcher.run(shutdown));
    Ok((node, recorder))
}

fn analytics(settings: &ServerSettings, stores: &OpenStores, tasks: &mut Tasks) -> Arc<ProjectorStats> {
    let retention = Retention { raw: settings.click_retention, hourly: settings.hourly_retention };
    let projector = ClickProjector::new(stores.click_log.clone(), stores.analytics.clone(), retention);
    let stats = projector.stats();
    tasks.spawn("clicks projector", |shutdown| projector.run(shutdown));
    tasks.spawn("feed collector", |shutdown| stores.feeds().collect(shutdown));
    tasks.spawn("feed trimmer", |shutdown| stores.feeds().trim(shutdown));
    stats
}

fn cache_policy(settings: &ServerSettings) -> CachePolicy {
    CachePolicy { permanent_max_age: settings.permanent_max_age, edge_max_age: settings.edge_max_age }
}

fn tag_header(settings: &ServerSettings) -> Option<TagHeader> {
    let (name, separator) = settings.purge.as_ref()?.cdn.tag_header();
    Some(TagHeader { name: HeaderName::from_static(name), separator })
}

fn host_name() -> String {
    let name = ["/proc/sys/kernel/hostname", "/etc/hostname"]
        .into_iter()
        .find_map(|file| std::fs::read_to_string(file).ok());
    name.as_deref().unwrap_or("localhost").trim().to_owned()
}
