//! Builds each role from the flags and the stores, and starts its background work.

use std::{net::SocketAddr, sync::Arc};

use anyhow::Result;
use linkstone_analytics_projector::{Projector as ClickProjector, ProjectorStats, Retention};
use linkstone_command_service::{Service, ServiceSettings};
use linkstone_domain::{DestinationPolicy, RedirectStatus};
use linkstone_projector::RedisModel;
use linkstone_query_redirect::{
    CachePolicy, Node, NodeSettings,
    clicks::{self, ClickSettings, Recorder},
    proxies::TrustedProxies,
};
use url::Url;
use uuid::Uuid;

use super::{
    flags::{Role, ServeFlags},
    tasks::Tasks,
};
use crate::store::Stores;

/// The running roles. One that this process does not have is `None`.
pub struct Roles {
    pub service: Option<Arc<Service>>,
    pub redirect: Option<(Arc<Node>, Recorder)>,
    pub analytics: Option<Arc<ProjectorStats>>,
}

pub fn start(
    flags: &ServeFlags,
    stores: &Stores,
    base_url: &Url,
    address: SocketAddr,
    tasks: &mut Tasks,
) -> Result<Roles> {
    let has = |role| flags.roles.contains(&role);
    let redirect =
        has(Role::Redirect).then(|| redirect(flags, stores, base_url, address, tasks)).transpose()?;
    if has(Role::Projector) {
        tasks.spawn("links projector", |shutdown| stores.links_projector().run(shutdown));
    }
    Ok(Roles {
        redirect,
        service: has(Role::Command).then(|| command(flags, stores, base_url, tasks)),
        analytics: has(Role::Analytics).then(|| analytics(flags, stores, tasks)),
    })
}

pub fn base_path(base_url: &Url) -> String {
    base_url.path().trim_end_matches('/').to_owned()
}

fn command(flags: &ServeFlags, stores: &Stores, base_url: &Url, tasks: &mut Tasks) -> Arc<Service> {
    let settings = ServiceSettings {
        policy: DestinationPolicy {
            base_url: base_url.clone(),
            allow_hosts: flags.allow_hosts.clone(),
            deny_hosts: flags.deny_hosts.clone(),
            allow_private: flags.allow_private_destinations,
        },
        rate_limit: flags.rate_limit,
        upload_dir: flags.store.data_dir.clone(),
        permanent_copies_last: cache_policy(flags).longest_copy(RedirectStatus::Permanent),
        temporary_copies_last: cache_policy(flags).longest_copy(RedirectStatus::Temporary),
    };
    let stores = linkstone_command_service::Stores {
        store: stores.store.clone(),
        links: stores.links.clone(),
        analytics: stores.analytics.clone(),
        click_log: stores.click_log.clone(),
        redis: stores.redis.clone(),
    };
    let service = Service::new(settings, stores);
    let sweeper = service.clone();
    tasks.spawn("sweeper", async move |shutdown| sweeper.sweep(shutdown).await);
    service
}

fn redirect(
    flags: &ServeFlags,
    stores: &Stores,
    base_url: &Url,
    address: SocketAddr,
    tasks: &mut Tasks,
) -> Result<(Arc<Node>, Recorder)> {
    let id = Uuid::now_v7();
    let click_settings = ClickSettings {
        producer: id,
        spool_dir: flags.store.data_dir.join("spool"),
        proxies: TrustedProxies::new(flags.trusted_proxies.clone()),
        geoip_db: flags.geoip_db.clone(),
        country_header: flags.country_header.clone(),
        max_stale: flags.max_stale,
    };
    let (recorder, batcher) = clicks::pipeline(click_settings, stores.click_log.clone())?;
    let settings = NodeSettings {
        id,
        name: format!("{} {address}", host_name()),
        max_stale: flags.max_stale,
        cache_bytes: flags.cache_size.as_u64(),
        remembered_changes: flags.change_memory as usize,
        cache_policy: cache_policy(flags),
        base_path: base_path(base_url),
    };
    let stores = linkstone_query_redirect::Stores {
        store: stores.store.clone(),
        links: stores.replica.as_ref().unwrap_or(&stores.links).clone(),
        redis: stores.redis.clone().map(RedisModel::new),
    };
    let node = Arc::new(Node::new(settings, stores, recorder.clone()));
    let follower = node.clone();
    tasks.spawn("redirect node", async move |shutdown| follower.run(shutdown).await);
    tasks.spawn("click batcher", |shutdown| batcher.run(shutdown));
    Ok((node, recorder))
}

fn analytics(flags: &ServeFlags, stores: &Stores, tasks: &mut Tasks) -> Arc<ProjectorStats> {
    let retention = Retention { raw: flags.click_retention, hourly: flags.hourly_retention };
    let projector = ClickProjector::new(stores.click_log.clone(), stores.analytics.clone(), retention);
    let stats = projector.stats();
    tasks.spawn("clicks projector", |shutdown| projector.run(shutdown));
    stats
}

fn cache_policy(flags: &ServeFlags) -> CachePolicy {
    CachePolicy { permanent_max_age: flags.permanent_max_age, edge_max_age: flags.edge_max_age }
}

fn host_name() -> String {
    let name = ["/proc/sys/kernel/hostname", "/etc/hostname"]
        .into_iter()
        .find_map(|file| std::fs::read_to_string(file).ok());
    name.as_deref().unwrap_or("localhost").trim().to_owned()
}
