//! The public ports and the metrics port. What answers on them changes as a server starts and stops.

use std::{net::IpAddr, sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use axum::http::Request;
use hyper::body::Incoming;
use linkstone_tls::Handshakes;

use crate::{
    Result, ServerSettings,
    connections::{self, Port, connection_limit},
    front::{Channel, Front, Reply},
    https,
    metrics::Metrics,
    tasks::Tasks,
    watchdog::Timeouts,
};

pub struct Ports {
    timeouts: Timeouts,
    /// Until they are first served.
    unserved: Option<Unserved>,
    handlers: Option<Handlers>,
}

pub struct Unserved {
    pub plain: Port,
    pub https: Option<(Port, Arc<Handshakes>)>,
    pub metrics: Option<Port>,
}

#[derive(Clone)]
struct Handlers {
    front: Arc<ArcSwap<Front>>,
    metrics: Arc<ArcSwap<Metrics>>,
}

impl Ports {
    pub fn new(settings: &ServerSettings, ports: Unserved) -> Self {
        let timeouts = Timeouts { header: settings.header_timeout, idle: settings.idle_timeout };
        Self { timeouts, unserved: Some(ports), handlers: None }
    }

    /// From now on these two answer every request, also on connections that are open already. Metrics are served in
    /// the `background`, so that they outlast the last visitor.
    pub fn serve(
        &mut self,
        front: Front,
        metrics: Metrics,
        serving: &mut Tasks,
        background: &mut Tasks,
    ) -> Result<()> {
        if let Some(handlers) = &self.handlers {
            handlers.front.store(front.into());
            handlers.metrics.store(metrics.into());
            return Ok(());
        }
        let Some(ports) = self.unserved.take() else { return Ok(()) };
        let handlers = Handlers {
            front: Arc::new(ArcSwap::from_pointee(front)),
            metrics: Arc::new(ArcSwap::from_pointee(metrics)),
        };
        let Handlers { front, metrics } = self.handlers.insert(handlers).clone();
        let timeouts = self.timeouts;
        // The two public ports share the process's files, and neither can take the other's.
        let limit = connection_limit();
        let plain_limit = if ports.https.is_some() { limit / 4 } else { limit };

        if let Some((port, handshakes)) = ports.https {
            let listener = port.listen()?;
            let front = front.clone();
            let handler = move |request, peer| front.load().handle(request, peer, Channel::Tls);
            serving.spawn("HTTPS listener", |shutdown| {
                connections::serve(listener, limit - plain_limit, shutdown, move |socket, peer, draining| {
                    https::converse(socket, peer, handshakes.clone(), timeouts, draining, handler.clone())
                })
            });
        }
        let handler = move |request, peer| front.load().handle(request, peer, Channel::Plain);
        self.serve_plain("listener", ports.plain, plain_limit, serving, handler)?;
        if let Some(port) = ports.metrics {
            let handler =
                move |request: Request<Incoming>, _| metrics.load_full().handle(request.uri().path());
            self.serve_plain("metrics listener", port, limit, background, handler)?;
        }
        Ok(())
    }

    fn serve_plain<H>(
        &self,
        name: &'static str,
        port: Port,
        limit: usize,
        tasks: &mut Tasks,
        handler: H,
    ) -> Result<()>
    where
        H: Fn(Request<Incoming>, IpAddr) -> Reply + Clone + Send + Sync + 'static,
    {
        let listener = port.listen()?;
        let timeouts = self.timeouts;
        tasks.spawn(name, |shutdown| {
            connections::serve(listener, limit, shutdown, move |socket, peer, draining| {
                connections::converse(socket, peer, timeouts, draining, handler.clone())
            })
        });
        Ok(())
    }

    /// Gives load balancers this long to notice that the server is not ready, while it goes on answering.
    pub async fn drain(&self, delay: Duration) {
        if let Some(Handlers { front, .. }) = self.handlers.as_ref().filter(|_| !delay.is_zero()) {
            front.store(Front { is_draining: true, ..Front::clone(&front.load()) }.into());
            tokio::time::sleep(delay).await;
        }
    }
}
