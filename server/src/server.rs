//! A server's life: open the stores, start the roles, serve, and stop in an order that loses nothing.

use std::{
    convert::Infallible,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use axum::http::HeaderValue;
use linkstone_identity::Provider;
use linkstone_query_redirect::proxies::TrustedProxies;
use tokio::{
    net::TcpListener,
    time::{sleep, timeout},
};
use url::Url;

use crate::{
    Error, OpenStores, Opening, Result, Role, ServerSettings,
    connections::{self, Port},
    first_run,
    front::Front,
    metrics,
    roles::{self, Roles},
    stores,
    tasks::Tasks,
    tls::https_client_config,
    watchdog::Timeouts,
};

const FIRST_LEASE_WAIT: Duration = Duration::from_secs(2);
const CLICK_SERVER_RETRY: Duration = Duration::from_secs(1);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

/// Serves on `listener` until `shutdown`, and then drains requests and flushes clicks.
pub async fn run(
    settings: &ServerSettings,
    listener: TcpListener,
    shutdown: impl Future<Output = ()>,
) -> Result<()> {
    Server::start(settings, || Ok(listener)).await?.run_until(shutdown).await
}

/// A server that answers requests. End it with [`Server::run_until`]: dropping it loses the last clicks.
pub struct Server {
    pub address: SocketAddr,
    pub metrics_address: Option<SocketAddr>,
    /// How this machine reaches the server.
    pub local_url: Url,
    /// Only at the start that made the store: a URL that signs the admin in to the dashboard, once.
    pub first_sign_in: Option<String>,
    stores: OpenStores,
    awaits_click_side: bool,
    serving: Tasks,
    background: Tasks,
}

impl Server {
    /// The address is bound first, so that one that is taken leaves no new store behind. It refuses connections until
    /// the store is open.
    pub async fn start_on(address: SocketAddr, settings: &ServerSettings) -> Result<Self> {
        let port = Port::bind(address)?;
        Self::start(settings, || port.listen()).await
    }

    async fn start(settings: &ServerSettings, listen: impl FnOnce() -> Result<TcpListener>) -> Result<Self> {
        let metrics_port = settings.metrics_listen.map(Port::bind).transpose()?;
        let (stores, awaits_click_side) = Box::pin(open(settings)).await?;
        let first_sign_in = Box::pin(first_run::create_admin(&stores.store, settings)).await?;
        let (listener, metrics_listener) = (listen()?, metrics_port.map(Port::listen).transpose()?);
        let address = listener.local_addr()?;
        let metrics_address = metrics_listener.as_ref().map(TcpListener::local_addr).transpose()?;
        let local_url = local_url(address);
        let base_url = settings.base_url.as_ref().unwrap_or(&local_url);
        first_run::store_base_host(&stores.store, settings, base_url).await?;
        warn_of_likely_mistakes(settings, address, base_url);

        let (mut serving, mut background) = (Tasks::default(), Tasks::default());
        let roles = roles::start(settings, &stores, base_url, address, &mut background)?;
        if let Some((node, _)) = &roles.redirect {
            let first_lease = async {
                while !node.is_ready() {
                    sleep(Duration::from_millis(2)).await
                }
            };
            timeout(FIRST_LEASE_WAIT, first_lease).await.ok();
        }

        let front = Arc::new(front(settings, &stores, &roles, base_url));
        let timeouts = Timeouts { header: settings.header_timeout, idle: settings.idle_timeout };
        serving.spawn("listener", |shutdown| {
            connections::serve(listener, timeouts, shutdown, move |request, peer| front.handle(request, peer))
        });
        if let Some(listener) = metrics_listener {
            metrics::start(listener, timeouts, settings, &stores, roles, &mut background);
        }

        let first_sign_in = first_sign_in.map(|path| linkstone_dashboard::url_of(base_url, &path));
        Ok(Self {
            address,
            metrics_address,
            local_url,
            first_sign_in,
            stores,
            awaits_click_side,
            serving,
            background,
        })
    }

    /// Ends sooner, with an error, if one of the server's tasks does.
    pub async fn run_until(self, shutdown: impl Future<Output = ()>) -> Result<()> {
        let Self { stores, mut serving, mut background, .. } = self;
        let outcome = tokio::select! {
            () = shutdown => Ok(()),
            failure = serving.failure() => Err(failure),
            failure = background.failure() => Err(failure),
            Err(failure) = await_click_side(&stores), if self.awaits_click_side => Err(failure),
        };
        // The lease goes back and the clicks are flushed only after the last answer.
        tracing::info!("stopping");
        serving.stop().await;
        background.stop().await;
        timeout(CLOSE_TIMEOUT, stores.databases.close()).await.ok();
        outcome
    }
}

/// Also says whether the click side is still to be opened.
async fn open(settings: &ServerSettings) -> Result<(OpenStores, bool)> {
    let data_dir = &settings.store.data_dir;
    stores::create_data_dir(data_dir)?;
    let stores = OpenStores::open_link_side(&settings.store, Opening::CreateAndOwn).await?;
    let needs_clicks = settings.roles.iter().any(|&role| role != Role::Projector);
    let opened = if needs_clicks { stores.open_click_side().await } else { Ok(()) };
    let awaits_click_side = match opened {
        // Redirects must not depend on analytics, so they start without it, and clicks spool.
        Err(error) if settings.store.analytics_url.is_some() && error.is_outage() => {
            tracing::warn!("{}; trying again every second", error.with_cause());
            true
        }
        opened => opened.map(|()| false)?,
    };
    if stores.sole_owner.is_some() {
        // The lock on an embedded store proves that earlier runs are dead, so nothing need wait for them.
        for earlier_run in stores.store.leases.clear().await? {
            stores.click_log.close_producer(earlier_run).await?;
        }
    } else {
        stores::mark_as_postgres(data_dir)?;
    }
    first_run::store_alias_case(&stores.store, settings.alias_case).await?;
    Ok((stores, awaits_click_side))
}

/// Returns only if the click server turns out to be the wrong one.
async fn await_click_side(stores: &OpenStores) -> Result<Infallible, Error> {
    loop {
        match stores.open_click_side().await {
            Ok(()) => std::future::pending().await,
            Err(error) if error.is_outage() => sleep(CLICK_SERVER_RETRY).await,
            Err(error) => return Err(error),
        }
    }
}

fn front(settings: &ServerSettings, stores: &OpenStores, roles: &Roles, base_url: &Url) -> Front {
    let base_path = roles::base_path(base_url);
    let dashboard =
        || HeaderValue::try_from(format!("{base_path}/-/")).expect("a URL's path is printable ASCII");
    Front {
        node: roles.redirect.as_ref().map(|(node, _)| node.clone()),
        api: roles.service.clone().map(linkstone_command_service::http::router),
        dashboard: roles.service.clone().map(|service| match settings.oidc.clone() {
            Some(oidc) => {
                let callback = linkstone_dashboard::url_of(base_url, linkstone_dashboard::CALLBACK_PATH);
                linkstone_dashboard::router_with_provider(
                    service,
                    Provider::new(oidc, callback, https_client_config()),
                )
            }
            None => linkstone_dashboard::router(service),
        }),
        link_log: (settings.has(Role::Command) || settings.has(Role::Projector))
            .then(|| stores.store.log.clone()),
        click_log: settings.has(Role::Analytics).then(|| stores.click_log.clone()),
        proxies: TrustedProxies::new(settings.trusted_proxies.clone()),
        root_redirect: settings.root_redirect.clone().unwrap_or_else(dashboard),
        base_path,
    }
}

fn local_url(address: SocketAddr) -> Url {
    let ip = if address.ip().is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { address.ip() };
    format!("http://{}", SocketAddr::new(ip, address.port()))
        .parse()
        .expect("an address and a port make a URL")
}

fn warn_of_likely_mistakes(settings: &ServerSettings, address: SocketAddr, base_url: &Url) {
    let short_urls_are_local = matches!(base_url.host_str(), Some("127.0.0.1" | "[::1]" | "localhost"));
    if settings.has(Role::Command) && !address.ip().is_loopback() && short_urls_are_local {
        tracing::warn!(
            "listening on {address}, but short URLs start with {base_url}; set --base-url to the public address"
        );
    }
    if settings.country_header.is_some() && settings.trusted_proxies.is_empty() {
        tracing::warn!("--country-header is believed only from --trusted-proxies, and there are none");
    }
}
