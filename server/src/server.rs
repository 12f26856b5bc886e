//! A server's life: wait for the stores, start the roles, serve, and stop in an order that loses nothing.

use std::{
    convert::Infallible,
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use axum::http::HeaderValue;
use linkstone_backup::Keeper;
use linkstone_domain::Host;
use linkstone_event_store::backup::Standing;
use linkstone_identity::Provider;
use linkstone_query_redirect::{Node, proxies::TrustedProxies};
use linkstone_tls::Challenges;
use tokio::{
    net::TcpListener,
    time::{Instant, sleep, timeout},
};
use url::Url;

use crate::{
    Error, OpenStores, Opening, Result, Role, ServerSettings,
    connections::Port,
    first_run,
    front::{Front, Phase},
    full_disk::{self, StandIn},
    https::Https,
    metrics::Metrics,
    ports::{Ports, Unserved},
    public_keys::PublicKeys,
    resume::SavedLease,
    roles::{self, Roles, Site},
    stores,
    tasks::Tasks,
    tls::https_client_config,
    upgrade::Upgrade,
};

const FIRST_LEASE_WAIT: Duration = Duration::from_secs(2);
const STORE_RETRY: Duration = Duration::from_secs(1);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

/// Serves on `listener` until `shutdown`, and then drains requests and flushes clicks. It ends sooner, with an error,
/// if a setting is wrong or one of the server's tasks fails.
pub async fn run(
    settings: &ServerSettings,
    listener: TcpListener,
    shutdown: impl Future<Output = ()>,
) -> Result<()> {
    Server::new(settings, Port::Listening(listener))?.run(shutdown, |_| Ok(())).await
}

/// Like [`run`], and reports how the start goes. The address is bound first, so that one that is taken leaves no new
/// store behind. It refuses connections until the first report.
pub async fn run_on(
    settings: &ServerSettings,
    address: SocketAddr,
    shutdown: impl Future<Output = ()>,
    report: impl FnMut(&Progress) -> io::Result<()>,
) -> Result<()> {
    Server::new(settings, Port::bind(address)?)?.run(shutdown, report).await
}

/// How far a start has come. It is reported once the server runs, and once before that if it has to wait.
pub struct Progress {
    pub address: SocketAddr,
    pub https_address: Option<SocketAddr>,
    pub metrics_address: Option<SocketAddr>,
    /// How this machine reaches the server.
    pub local_url: Url,
    /// False while the server is live and waits for its store.
    pub is_running: bool,
    /// The store was restored, and takes no commands until it is promoted.
    pub is_in_recovery: bool,
    /// Only at the start that made the store: a URL that signs the admin in to the dashboard, once.
    pub first_sign_in: Option<String>,
}

struct Server<'a> {
    settings: &'a ServerSettings,
    base_url: Url,
    progress: Progress,
    ports: Ports,
    https: Option<Https>,
    upgrade: Option<Arc<Upgrade>>,
    stores: Option<OpenStores>,
    keeper: Option<Arc<Keeper>>,
    saved_lease: Option<SavedLease>,
    /// These two are set while an earlier run's lease is resumed.
    resumed: Option<Arc<Node>>,
    node_run: Option<linkstone_query_redirect::NodeRun>,
    stand_in: Option<StandIn>,
    serving: Tasks,
    background: Tasks,
}

struct Opened {
    stores: OpenStores,
    keeper: Arc<Keeper>,
    awaits_click_side: bool,
    /// A path in the dashboard.
    first_sign_in: Option<String>,
}

impl<'a> Server<'a> {
    fn new(settings: &'a ServerSettings, port: Port) -> Result<Self> {
        let metrics_port = settings.metrics_listen.map(Port::bind).transpose()?;
        let (address, metrics_address) =
            (port.address()?, metrics_port.as_ref().map(Port::address).transpose()?);
        let local_url = local_url(address);
        let mut background = Tasks::default();
        let mut ports = Unserved { plain: port, https: None, metrics: metrics_port };
        let mut https = None;
        let mut https_address = None;
        let mut upgrade = None;
        if let Some(wanted) = settings.https_listen {
            let port = Port::bind(wanted)?;
            let bound = https_address.insert(port.address()?);
            let handshakes = &https.insert(Https::open(settings, &mut background)?).handshakes;
            let certificates = handshakes.certificates.clone();
            upgrade = Some(Arc::new(Upgrade::new(certificates, settings.base_url.as_ref(), bound.port())));
            ports.https = Some((port, handshakes.clone()));
        }
        Ok(Self {
            settings,
            base_url: settings.base_url.as_ref().unwrap_or(&local_url).clone(),
            progress: Progress {
                address,
                https_address,
                metrics_address,
                local_url,
                is_running: false,
                is_in_recovery: false,
                first_sign_in: None,
            },
            ports: Ports::new(settings, ports),
            https,
            upgrade,
            stores: None,
            keeper: None,
            saved_lease: None,
            resumed: None,
            node_run: None,
            stand_in: None,
            serving: Tasks::default(),
            background,
        })
    }

    async fn run(
        mut self,
        shutdown: impl Future<Output = ()>,
        report: impl FnMut(&Progress) -> io::Result<()>,
    ) -> Result<()> {
        let outcome = tokio::select! {
            () = shutdown => Ok(()),
            Err(failure) = Box::pin(self.start_and_watch(report)) => Err(failure),
        };
        tracing::info!("stopping");
        if outcome.is_ok() {
            self.ports.drain(self.settings.drain_delay).await;
        }
        // The lease goes back and the clicks are flushed only after the last answer.
        self.serving.stop().await;
        self.background.stop().await;
        if let Some(keeper) = self.keeper {
            Box::pin(keeper.stop()).await;
        }
        if let Some(stand_in) = self.stand_in {
            stand_in.stop().await;
        }
        if let Some(stores) = self.stores {
            timeout(CLOSE_TIMEOUT, stores.databases.close()).await.ok();
        }
        outcome
    }

    async fn start_and_watch(
        &mut self,
        mut report: impl FnMut(&Progress) -> io::Result<()>,
    ) -> Result<Infallible> {
        let (settings, address) = (self.settings, self.progress.address);
        stores::create_data_dir(&settings.store.data_dir)?;
        self.saved_lease = SavedLease::open(settings, &mut self.background);
        let Opened { stores, keeper, awaits_click_side, first_sign_in } =
            self.wait_for_stores(&mut report).await?;
        let stores = self.stores.insert(stores);
        warn_of_likely_mistakes(settings, address, &self.base_url);

        let site = Site { settings, base_url: &self.base_url, address };
        let lease_dir = self.saved_lease.as_ref().map(|saved| saved.dir.clone());
        let keeper = self.keeper.insert(keeper).clone();
        let roles =
            roles::start(site, stores, keeper, self.node_run.take(), lease_dir, &mut self.background)?;
        if let Some((node, _)) = &roles.redirect {
            wait_for_first_lease(node, self.resumed.take()).await;
        }
        if let Some(https) = &self.https {
            let node = roles.redirect.as_ref().map(|(node, _)| node.clone());
            https.follow(&stores.store, node, Host::of(&self.base_url), &mut self.background)?;
        }
        let front = front(settings, Some(stores), &roles, &self.base_url, self.upgrade.clone());
        self.progress.is_in_recovery = *stores.store.backup.standing().borrow() == Standing::InRecovery;
        let stores_to_watch = Some(&*stores).filter(|_| settings.metrics_listen.is_some());
        let metrics =
            Metrics::start(settings, stores_to_watch, roles, self.https.clone(), &mut self.background);
        self.ports.serve(front, metrics, &mut self.serving, &mut self.background)?;
        if let Some(saved) = self.saved_lease.take() {
            saved.release_earlier(stores.store.leases.clone(), &mut self.background);
        }

        self.progress.is_running = true;
        self.progress.first_sign_in =
            first_sign_in.map(|path| linkstone_dashboard::url_of(&self.base_url, &path));
        report(&self.progress)?;
        tokio::select! {
            failure = self.serving.failure() => Err(failure),
            failure = self.background.failure() => Err(failure),
            failure = await_click_side(stores), if awaits_click_side => failure,
        }
    }

    /// Tries for as long as the store is away. From the first failure on, the server is live, and ready only
    /// if it has resumed a lease.
    async fn wait_for_stores(
        &mut self,
        mut report: impl FnMut(&Progress) -> io::Result<()>,
    ) -> Result<Opened> {
        let (settings, mut last_cause) = (self.settings, None);
        let has_store_server =
            settings.store.database_url.is_some() || settings.store.event_store_url.is_some();
        loop {
            let cause = match Box::pin(open(settings, &self.base_url)).await {
                Err(error) if has_store_server && error.is_outage() => error.with_cause(),
                Err(error) if self.may_be_for_lack_of_room(&error) => {
                    Box::pin(self.redirect_until_there_is_room(error, &mut report)).await?;
                    continue;
                }
                opened => return opened,
            };
            if last_cause.as_ref() != Some(&cause) {
                tracing::warn!("{cause}; waiting for the store, and trying again every second");
            }
            if last_cause.replace(cause).is_none() {
                self.serve_without_stores().await?;
                report(&self.progress)?;
            }
            tokio::select! {
                () = sleep(STORE_RETRY) => {}
                failure = self.serving.failure() => return Err(failure),
                failure = self.background.failure() => return Err(failure),
            }
        }
    }

    fn may_be_for_lack_of_room(&self, error: &Error) -> bool {
        let store = &self.settings.store;
        let is_of_a_write = error.is_database_failure()
            || matches!(error, Error::Log(_) | Error::Links(_) | Error::AdminToken(..));
        is_of_a_write
            && store.database_url.is_none()
            && self.settings.has(Role::Redirect)
            && full_disk::is_full(&store.data_dir)
    }

    /// Fails with `cause` if the store cannot even be read.
    async fn redirect_until_there_is_room(
        &mut self,
        cause: Error,
        mut report: impl FnMut(&Progress) -> io::Result<()>,
    ) -> Result<()> {
        let settings = self.settings;
        let dir = &settings.store.data_dir;
        let site = Site { settings, base_url: &self.base_url, address: self.progress.address };
        let (stand_in, roles) = match StandIn::start(site).await {
            Ok(started) => started,
            Err(mismatch @ Error::Mismatch(_)) => return Err(mismatch),
            Err(_) => return Err(cause),
        };
        tracing::error!(
            "the disk of {} is full ({}); links redirect, and everything else waits until there is room",
            dir.display(),
            cause.with_cause()
        );
        let front = Front {
            link_log: Some(stand_in.log.clone()),
            ..front(settings, None, &roles, &self.base_url, self.upgrade.clone())
        };
        self.stand_in = Some(stand_in);
        let metrics = Metrics::start(settings, None, roles, self.https.clone(), &mut self.background);
        self.ports.serve(front, metrics, &mut self.serving, &mut self.background)?;
        report(&self.progress)?;
        loop {
            tokio::select! {
                () = sleep(STORE_RETRY) => {}
                failure = self.serving.failure() => return Err(failure),
            }
            if !full_disk::is_full(dir) {
                break;
            }
        }
        if let Some(stand_in) = self.stand_in.take() {
            stand_in.stop().await;
        }
        Ok(())
    }

    async fn serve_without_stores(&mut self) -> Result<()> {
        let site = Site { settings: self.settings, base_url: &self.base_url, address: self.progress.address };
        let mut roles = Roles::default();
        if let Some(saved) = &mut self.saved_lease {
            roles.redirect = saved.resume(site, &mut self.node_run, &mut self.background).await?;
            self.resumed = roles.redirect.as_ref().map(|(node, _)| node.clone());
        }
        let front = front(self.settings, None, &roles, &self.base_url, self.upgrade.clone());
        let metrics = Metrics::start(self.settings, None, roles, self.https.clone(), &mut self.background);
        self.ports.serve(front, metrics, &mut self.serving, &mut self.background)
    }
}

/// A `resumed` node is not replaced by one that cannot answer yet, since the primary may have gone again.
async fn wait_for_first_lease(node: &Node, resumed: Option<Arc<Node>>) {
    let deadline = Instant::now() + FIRST_LEASE_WAIT;
    while !node.is_ready()
        && (Instant::now() < deadline || resumed.as_ref().is_some_and(|node| node.is_ready()))
    {
        sleep(Duration::from_millis(2)).await
    }
}

/// Every step can be repeated, so a failure at any of them may be retried from the top.
async fn open(settings: &ServerSettings, base_url: &Url) -> Result<Opened> {
    let stores = OpenStores::open_link_side(&settings.store, Opening::CreateAndOwn).await?;
    let needs_clicks = settings.roles.iter().any(|&role| role != Role::Projector);
    let opened = if needs_clicks { stores.open_click_side().await } else { Ok(()) };
    let awaits_click_side = match opened {
        // Redirects must not depend on analytics, so they start without it, and clicks spool.
        Err(error) if settings.store.analytics_url.is_some() && error.is_database_failure() => {
            tracing::warn!("{}; trying again every second", error.with_cause());
            true
        }
        opened => opened.map(|()| false)?,
    };
    if stores.sole_owner.is_some() {
        // The lock on an embedded store proves that earlier runs are dead, so nothing need wait for them.
        stores.store.leases.clear().await?;
        // A run that died while it stopped may have given its lease back, and not yet have closed its producer.
        if needs_clicks && !awaits_click_side {
            stores.click_log.close_all_producers().await?;
        }
    } else {
        stores::mark_as_postgres(&settings.store.data_dir)?;
    }
    // Before the first token, so that an empty store beside a full backup stays empty for its restore.
    let keeper = stores.start_keeper(settings.has(Role::Command)).await?;
    first_run::store_alias_case(&stores.store, settings.alias_case).await?;
    let first_sign_in = Box::pin(first_run::create_admin(&stores.store, settings)).await?;
    first_run::store_base_url(&stores.store, settings, base_url).await?;
    Ok(Opened { stores, keeper, awaits_click_side, first_sign_in })
}

/// Returns only if the click server turns out to be the wrong one.
async fn await_click_side(stores: &OpenStores) -> Result<Infallible, Error> {
    loop {
        match stores.open_click_side().await {
            Ok(()) => std::future::pending().await,
            Err(error) if error.is_database_failure() => sleep(STORE_RETRY).await,
            Err(error) => return Err(error),
        }
    }
}

/// `stores` is `None` while the server waits for them.
fn front(
    settings: &ServerSettings,
    stores: Option<&OpenStores>,
    roles: &Roles,
    base_url: &Url,
    upgrade: Option<Arc<Upgrade>>,
) -> Front {
    let base_path = roles::base_path(base_url);
    let dashboard =
        || HeaderValue::try_from(format!("{base_path}/-/")).expect("a URL's path is printable ASCII");
    Front {
        node: roles.redirect.as_ref().map(|(node, _)| node.clone()),
        api: roles
            .service
            .clone()
            .map(linkstone_api::router)
            .map(|api| crate::cors::allow(api, &settings.cors_origins)),
        dashboard: roles.service.clone().map(|service| {
            match settings.oidc.clone().filter(|_| settings.sign_in.oidc) {
                Some(oidc) => {
                    let callback = linkstone_dashboard::url_of(base_url, linkstone_dashboard::CALLBACK_PATH);
                    linkstone_dashboard::router_with_provider(
                        service,
                        Provider::new(oidc, callback, https_client_config()),
                    )
                }
                None => linkstone_dashboard::router(service),
            }
        }),
        budget: roles.service.as_ref().map(|service| service.core.budget.clone()).unwrap_or_default(),
        link_log: stores
            .filter(|_| settings.has(Role::Command) || settings.has(Role::Projector))
            .map(|stores| stores.store.log.clone()),
        click_log: stores.filter(|_| settings.has(Role::Analytics)).map(|stores| stores.click_log.clone()),
        phase: if stores.is_some() { Phase::Running } else { Phase::Waiting },
        is_draining: false,
        proxies: TrustedProxies::new(settings.trusted_proxies.clone()),
        untrusted_proxies: Arc::default(),
        root_redirect: settings.root_redirect.clone().unwrap_or_else(dashboard),
        base_path,
        upgrade,
        keys: stores.map(|stores| Arc::new(PublicKeys::new(stores.store.signing_keys.clone()))),
        challenges: stores.map(|stores| Challenges::new(stores.store.db().clone())),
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
    if settings.https_listen.is_some() && settings.has(Role::Command) && base_url.scheme() != "https" {
        tracing::warn!(
            "HTTPS is on, but short URLs start with {base_url}; set --base-url to https://YOUR.HOST"
        );
    }
    if settings.country_header.is_some() && settings.trusted_proxies.is_empty() {
        tracing::warn!("--country-header is believed only from --trusted-proxies, and there are none");
    }
}
