//! The public port and the metrics port. What answers on them changes as a server starts and stops.

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwap;

use crate::{
    Result, ServerSettings,
    connections::{self, Port},
    front::Front,
    metrics::Metrics,
    tasks::Tasks,
    watchdog::Timeouts,
};

pub struct Ports {
    timeouts: Timeouts,
    /// The public port and the metrics port, until they are first served.
    unserved: Option<(Port, Option<Port>)>,
    handlers: Option<Handlers>,
}

#[derive(Clone)]
struct Handlers {
    front: Arc<ArcSwap<Front>>,
    metrics: Arc<ArcSwap<Metrics>>,
}

impl Ports {
    pub fn new(settings: &ServerSettings, public: Port, metrics: Option<Port>) -> Self {
        let timeouts = Timeouts { header: settings.header_timeout, idle: settings.idle_timeout };
        Self { timeouts, unserved: Some((public, metrics)), handlers: None }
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
        } else if let Some((port, metrics_port)) = self.unserved.take() {
            let handlers = Handlers {
                front: Arc::new(ArcSwap::from_pointee(front)),
                metrics: Arc::new(ArcSwap::from_pointee(metrics)),
            };
            let (Handlers { front, metrics }, timeouts) =
                (self.handlers.insert(handlers).clone(), self.timeouts);
            let (listener, metrics_listener) = (port.listen()?, metrics_port.map(Port::listen).transpose()?);
            serving.spawn("listener", |shutdown| {
                connections::serve(listener, timeouts, shutdown, move |request, peer| {
                    front.load().handle(request, peer)
                })
            });
            if let Some(listener) = metrics_listener {
                background.spawn("metrics listener", |shutdown| {
                    connections::serve(listener, timeouts, shutdown, move |request, _| {
                        metrics.load_full().handle(request.uri().path())
                    })
                });
            }
        }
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
