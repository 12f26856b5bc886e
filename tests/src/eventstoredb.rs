//! EventStoreDB for tests: a small gRPC server that follows the real one's rules, or a real one.

mod log;
mod messages;
mod service;

use std::{
    env,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use chrono::Utc;
use hyper::{Request, body::Incoming, server::conn::http2, service::service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::{
    net::TcpListener,
    runtime::{Builder, Runtime},
    sync::watch,
};

use self::service::{State, Streams, route};
use crate::Port;

/// Empty streams, on the server that `LINKSTONE_TEST_EVENT_STORE_URL` names, or else on a test server.
pub struct EventStoreDb {
    url: String,
    _server: Option<EventStoreServer>,
}

/// The test server, for tests that need faults. Like the real one with its standard projections, it writes events of its
/// own before and after everyone else's. Put a [`crate::Proxy`] in front of it to drop connections.
pub struct EventStoreServer {
    state: Arc<watch::Sender<State>>,
    runtime: Option<Runtime>,
    port: Port,
}

impl EventStoreDb {
    pub fn start() -> Self {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let Ok(url) = env::var("LINKSTONE_TEST_EVENT_STORE_URL") else {
            let server = EventStoreServer::start();
            return Self { url: server.url(), _server: Some(server) };
        };
        let (time, n) = (Utc::now().timestamp_micros(), STARTED.fetch_add(1, Ordering::Relaxed));
        let separator = if url.contains('?') { '&' } else { '?' };
        Self { url: format!("{url}{separator}namespace=linkstone_test_{time}_{n}"), _server: None }
    }

    pub fn url(&self) -> &str {
        &self.url
    }
}

impl EventStoreServer {
    pub fn start() -> Self {
        let (port, state) = (Port::reserve(), Arc::new(watch::Sender::new(State::default())));
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let (listener, streams) =
            (std::net::TcpListener::bind(port.address()).unwrap(), Streams(state.clone()));
        listener.set_nonblocking(true).unwrap();
        let address = port.address();
        runtime.spawn(async move {
            let listener = TcpListener::from_std(listener).unwrap();
            while let Ok((socket, _)) = listener.accept().await {
                socket.set_nodelay(true).ok();
                let streams = streams.clone();
                let service = service_fn(move |request: Request<Incoming>| {
                    route(streams.clone(), address, request.map(tonic::body::Body::new))
                });
                tokio::spawn(
                    http2::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(socket), service),
                );
            }
        });
        let server = Self { state, runtime: Some(runtime), port };
        server.write_foreign("$scavenges", 1);
        server
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn url(&self) -> String {
        Self::url_at(self.address())
    }

    /// The URL of a server that is reached through this address, such as a [`crate::Proxy`]'s.
    pub fn url_at(address: SocketAddr) -> String {
        format!("esdb://{address}?tls=false")
    }

    /// Appends events as another application would.
    pub fn write_foreign(&self, stream: &str, count: usize) {
        self.state.send_modify(|state| (0..count).for_each(|_| state.log.write_foreign(stream)));
    }

    /// Removes the events of every stream that does not have the prefix, as retention and a scavenge do.
    pub fn scavenge_all_but(&self, prefix: &str) {
        self.state.send_modify(|state| state.log.retain(|stream, _| stream.starts_with(prefix)));
    }

    /// Removes the events that truncation has taken off their streams, as a scavenge does.
    pub fn scavenge(&self) {
        self.state.send_modify(|state| state.log.scavenge_truncated());
    }

    pub fn holds_text(&self, text: &str) -> bool {
        self.state.borrow().log.holds_text(text)
    }

    /// Loses the event at a position and all after it, as a restore does.
    pub fn lose_from(&self, position: u64) {
        self.state.send_modify(|state| state.log.cut(position));
    }

    pub fn events_in(&self, stream: &str) -> usize {
        self.state.borrow().log.stream(stream).count()
    }

    /// Makes appends wait for ever, without effect; or lets new ones through again.
    pub fn swallow_appends(&self, swallow: bool) {
        self.state.send_modify(|state| state.swallows_appends = swallow);
    }

    pub fn appends_swallowed(&self) -> usize {
        self.state.borrow().appends_swallowed
    }

    /// Ends every subscription without an error, and refuses new ones; or takes them again.
    pub fn end_subscriptions(&self, end: bool) {
        self.state.send_modify(|state| state.ends_subscriptions = end);
    }

    /// How many subscriptions are open.
    pub fn subscriptions(&self) -> usize {
        self.state.receiver_count()
    }

    /// How many events it has sent in answer to reads.
    pub fn events_read(&self) -> usize {
        self.state.borrow().events_read.load(Ordering::Relaxed)
    }

    /// Refuses requests that lack this `Authorization` header.
    pub fn require_authorization(&self, header: &str) {
        self.state.send_modify(|state| state.authorization = Some(header.to_owned()));
    }

    /// Makes it a follower that is far behind, and sends requests that require the leader there.
    pub fn follow(&self, leader: &Self) {
        self.state.send_modify(|state| state.leader = Some(leader.address()));
    }
}

impl Drop for EventStoreServer {
    fn drop(&mut self) {
        self.runtime.take().expect("it is dropped once").shutdown_background();
    }
}
