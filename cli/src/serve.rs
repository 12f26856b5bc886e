//! `linkstone serve`: open the stores, start the roles, serve, and stop in an order that loses nothing.

mod connections;
mod first_run;
mod flags;
mod front;
mod metrics;
mod roles;
mod tasks;
mod watchdog;

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
pub use flags::ServeFlags;
use linkstone_query_redirect::proxies::TrustedProxies;
use tokio::{
    signal::unix::{SignalKind, signal},
    time::{sleep, timeout},
};
use url::Url;

use self::{connections::Port, flags::Role, front::Front, roles::Roles, tasks::Tasks, watchdog::Timeouts};
use crate::store::{Opening, Stores};

const FIRST_LEASE_WAIT: Duration = Duration::from_secs(2);
const CLICK_SERVER_RETRY: Duration = Duration::from_secs(1);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn run(flags: ServeFlags) -> Result<()> {
    flags.log.start();
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // Ports first, so that one that is taken leaves no new store behind. They refuse connections until it is open.
    let (port, metrics_port) = (Port::bind(flags.listen)?, flags.metrics_listen.map(Port::bind).transpose()?);
    let stores = open(&flags).await?;
    let (listener, metrics_listener) = (port.listen()?, metrics_port.map(Port::listen).transpose()?);
    let address = listener.local_addr()?;
    let metrics_address = metrics_listener.as_ref().map(|listener| listener.local_addr()).transpose()?;
    let local_url = local_url(address)?;
    let base_url = flags.base_url.as_ref().unwrap_or(&local_url);
    first_run::store_base_host(&stores.store, &flags, base_url).await?;
    warn_of_likely_mistakes(&flags, base_url);

    let (mut serving, mut background) = (Tasks::default(), Tasks::default());
    let roles = roles::start(&flags, &stores, base_url, address, &mut background)?;
    if let Some((node, _)) = &roles.redirect {
        timeout(FIRST_LEASE_WAIT, async {
            while !node.is_ready() {
                sleep(Duration::from_millis(2)).await
            }
        })
        .await
        .ok();
    }
    let front = Arc::new(front(&flags, &stores, &roles, base_url)?);
    let timeouts = Timeouts { header: flags.header_timeout, idle: flags.idle_timeout };
    serving.spawn("listener", |shutdown| {
        connections::serve(listener, timeouts, shutdown, move |request, peer| front.handle(request, peer))
    });

    if let Some(listener) = metrics_listener {
        metrics::start(listener, timeouts, &flags, &stores, roles, &mut background);
    }

    let outcome = match first_run::greet(&flags, address, &local_url, metrics_address) {
        Err(error) => Err(error),
        Ok(()) => tokio::select! {
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
            failure = serving.failure() => Err(failure),
            failure = background.failure() => Err(failure),
        },
    };
    // The lease goes back and the clicks are flushed only after the last answer.
    tracing::info!("stopping");
    serving.stop().await;
    background.stop().await;
    timeout(CLOSE_TIMEOUT, stores.databases.close()).await.ok();
    outcome
}

async fn open(flags: &ServeFlags) -> Result<Stores> {
    flags.store.create_data_dir()?;
    let stores = flags.store.open_link_side(Opening::CreateAndOwn).await?;
    match stores.databases.migrate_click_side().await {
        // Redirects must not depend on analytics, so they start without it, and clicks spool.
        Err(error) if flags.store.has_own_click_server() && !error.is::<linkstone_migrations::Error>() => {
            tracing::warn!("{error:#}; trying again every second");
            let databases = stores.databases.clone();
            tokio::spawn(async move {
                while databases.migrate_click_side().await.is_err() {
                    sleep(CLICK_SERVER_RETRY).await;
                }
            });
        }
        migrated => migrated?,
    }
    // The lock on an embedded store proves that earlier runs are dead, so nothing need wait for them.
    if stores.sole_owner.is_some() {
        for earlier_run in stores.store.leases.clear().await? {
            stores.click_log.close_producer(earlier_run).await?;
        }
    }
    first_run::store_alias_case(&stores.store, flags.alias_case).await?;
    first_run::create_admin(&stores.store, &flags.store.data_dir).await?;
    Ok(stores)
}

fn front(flags: &ServeFlags, stores: &Stores, roles: &Roles, base_url: &Url) -> Result<Front> {
    let (has, base_path) = (|role| flags.roles.contains(&role), roles::base_path(base_url));
    Ok(Front {
        node: roles.redirect.as_ref().map(|(node, _)| node.clone()),
        api: roles.service.clone().map(linkstone_command_service::http::router),
        dashboard: roles.service.clone().map(linkstone_dashboard::router),
        link_log: (has(Role::Command) || has(Role::Projector)).then(|| stores.store.log.clone()),
        click_log: has(Role::Analytics).then(|| stores.click_log.clone()),
        proxies: TrustedProxies::new(flags.trusted_proxies.clone()),
        root_redirect: flags.root_redirect.clone().unwrap_or(format!("{base_path}/-/").try_into()?),
        base_path,
    })
}

/// How this machine reaches the server.
fn local_url(address: SocketAddr) -> Result<Url> {
    let ip = if address.ip().is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { address.ip() };
    Ok(format!("http://{}", SocketAddr::new(ip, address.port())).parse()?)
}

fn warn_of_likely_mistakes(flags: &ServeFlags, base_url: &Url) {
    let short_urls_are_local = matches!(base_url.host_str(), Some("127.0.0.1" | "[::1]" | "localhost"));
    if flags.roles.contains(&Role::Command) && !flags.listen.ip().is_loopback() && short_urls_are_local {
        tracing::warn!(
            "listening on {}, but short URLs start with {base_url}; set --base-url to the public address",
            flags.listen
        );
    }
    if flags.country_header.is_some() && flags.trusted_proxies.is_empty() {
        tracing::warn!("--country-header is believed only from --trusted-proxies, and there are none");
    }
}
