//! HTTPS: its connections, and the tasks that keep its certificates.

use std::{net::IpAddr, pin::pin, sync::Arc, time::Duration};

use axum::http::Request;
use hyper::body::Incoming;
use linkstone_domain::Host;
use linkstone_event_store::{EventStore, LinkLog};
use linkstone_query_redirect::Node;
use linkstone_tls::{AcmeSettings, Certificates, Challenges, Handshakes, Hosts, OrderStats, Orderer};
use tokio::{
    net::TcpStream,
    sync::watch,
    time::{sleep, timeout},
};

use crate::{
    Result, ServerSettings,
    connections::{self, connection_limit},
    front::Reply,
    http2,
    tasks::Tasks,
    watchdog::Timeouts,
};

const MAX_HANDSHAKES: usize = 8192;
/// At shutdown, a connection that has yet to send its first request is given this long for it and its handshake.
const OPENING_GRACE: Duration = Duration::from_secs(1);
const HOSTS_FROM_MEMORY_EVERY: Duration = Duration::from_millis(200);
const HOSTS_FROM_LOG_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Https {
    pub handshakes: Arc<Handshakes>,
    pub orders: Arc<OrderStats>,
    acme: Option<AcmeSettings>,
}

impl Https {
    /// It can serve at once, with the operator's files and the copies on disk.
    pub fn open(settings: &ServerSettings, tasks: &mut Tasks) -> Result<Self> {
        let certificates = Arc::new(Certificates::open(&settings.tls, &settings.store.data_dir)?);
        let max_handshakes = MAX_HANDSHAKES.min(connection_limit() / 4);
        let handshakes = Handshakes::new(certificates.clone(), settings.header_timeout, max_handshakes)?;
        tasks.spawn("reader of --tls-cert", async move |shutdown| {
            shutdown.run_until_cancelled(certificates.follow_files()).await;
        });
        Ok(Self { handshakes: Arc::new(handshakes), orders: Arc::default(), acme: settings.tls.acme.clone() })
    }

    /// From now on the node follows the store's domains and certificates, and takes its share of the orders.
    pub fn follow(
        &self,
        store: &EventStore,
        node: Option<Arc<Node>>,
        base_host: Option<Host>,
        tasks: &mut Tasks,
    ) -> Result<()> {
        let db = store.db().clone();
        self.handshakes.answer_challenges(Challenges::new(db.clone()));
        let certificates = self.handshakes.certificates.clone();
        let orderer = Orderer::new(db.clone(), certificates.clone(), self.acme.clone(), self.orders.clone())?;
        tasks.spawn_while_open("certificate orderer", &store.backup, Arc::new(orderer), Orderer::run);

        let log = store.log.clone();
        tasks.spawn("certificate follower", async move |shutdown| {
            let hosts = Box::pin(follow_hosts(&certificates, &log, node.as_deref(), base_host.as_ref()));
            let stored = Box::pin(certificates.follow_store(db));
            shutdown.run_until_cancelled(async { tokio::join!(hosts, stored) }).await;
        });
        Ok(())
    }
}

/// A redirect node has the domains in memory. Any other process reads the log.
async fn follow_hosts(
    certificates: &Certificates,
    log: &LinkLog,
    node: Option<&Node>,
    base_host: Option<&Host>,
) {
    let mut last = None;
    loop {
        let (domains, pause) = match node {
            Some(node) => (node.domains(), HOSTS_FROM_MEMORY_EVERY),
            None => (log.domains().await.ok().map(Arc::new), HOSTS_FROM_LOG_EVERY),
        };
        if let Some(known) = &domains
            && domains != last
        {
            certificates.set_hosts(Hosts::of(known, base_host));
        }
        last = domains;
        sleep(pause).await;
    }
}

pub async fn converse<H>(
    socket: TcpStream,
    peer: IpAddr,
    handshakes: Arc<Handshakes>,
    timeouts: Timeouts,
    mut draining: watch::Receiver<()>,
    handler: H,
) where
    H: Fn(Request<Incoming>, IpAddr) -> Reply,
{
    let (stream, is_draining) = {
        let mut opening = pin!(async {
            let mut stream = handshakes.accept(socket).await?;
            stream.first_byte(timeouts.header).await.ok()?;
            Some(stream)
        });
        tokio::select! {
            biased;
            _ = draining.changed() => (timeout(OPENING_GRACE, opening).await.ok().flatten(), true),
            stream = &mut opening => (stream, false),
        }
    };
    let Some(stream) = stream else { return };
    if stream.is_http2() {
        Box::pin(http2::converse(stream, peer, timeouts, is_draining, draining, handler)).await;
    } else {
        Box::pin(connections::speak_http1(stream, peer, timeouts, is_draining, draining, handler)).await;
    }
}
