//! Accepts connections, serves HTTP/1 on them, and drains them at shutdown.

use std::{
    future::poll_fn,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::Poll,
    time::Duration,
};

use axum::http::Request;
use futures_util::future::Either;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use rustix::{
    io::Errno,
    process::{Resource, Rlimit, getrlimit, setrlimit},
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpSocket, TcpStream},
    sync::watch,
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Error, Result,
    front::Reply,
    large_buffers::{BufferUse, room_to_finish},
    watchdog::{Activity, Timeouts, Watched},
};

const BACKLOG: u32 = 4096;
const MAX_CONNECTIONS: u64 = 65_536;
/// File descriptors that connections may not take, so that the stores always have theirs.
const RESERVED_FILES: u64 = 128;
/// Bounds the request line and headers together.
const MAX_HEAD_BYTES: usize = 64 * 1024;
const ACCEPT_RETRY_PAUSE: Duration = Duration::from_millis(100);
/// At shutdown, a connection that has yet to send its first request is given this long to do so.
const FIRST_REQUEST_GRACE: Duration = Duration::from_millis(500);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(8);

/// Where a server will take connections.
pub enum Port {
    /// Connections are refused so far, so a proxy tries another node.
    Bound(TcpSocket),
    Listening(TcpListener),
}

impl Port {
    pub fn bind(address: SocketAddr) -> Result<Self> {
        let bind = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            // Connections inherit it, which saves each a system call.
            socket.set_nodelay(true)?;
            socket.bind(address).map(|()| Self::Bound(socket))
        };
        match bind() {
            // `[::]` means every address, also on a machine without IPv6.
            Err(cause)
                if address.ip() == Ipv6Addr::UNSPECIFIED
                    && Errno::from_io_error(&cause) == Some(Errno::AFNOSUPPORT) =>
            {
                Self::bind((Ipv4Addr::UNSPECIFIED, address.port()).into())
            }
            bound => bound.map_err(|cause| Error::Listen(address, cause)),
        }
    }

    pub fn address(&self) -> Result<SocketAddr> {
        Ok(match self {
            Self::Bound(socket) => socket.local_addr(),
            Self::Listening(listener) => listener.local_addr(),
        }?)
    }

    pub fn listen(self) -> Result<TcpListener> {
        let address = self.address()?;
        match self {
            Self::Bound(socket) => socket.listen(BACKLOG).map_err(|cause| Error::Listen(address, cause)),
            Self::Listening(listener) => Ok(listener),
        }
    }
}

/// Serves up to `limit` connections at once, until `shutdown`. `converse` gets a receiver that is marked then. When this
/// returns, the last answer has been sent.
pub async fn serve<F: Future<Output = ()> + Send + 'static>(
    listener: TcpListener,
    limit: usize,
    shutdown: CancellationToken,
    converse: impl Fn(TcpStream, IpAddr, watch::Receiver<()>) -> F,
) {
    let draining = watch::Sender::new(());
    let (mut connections, mut cancelled) = (JoinSet::new(), pin!(shutdown.cancelled()));
    loop {
        tokio::select! {
            biased;
            () = &mut cancelled => break,
            Some(_) = connections.join_next() => {}
            // At the limit, newcomers wait in the kernel's backlog.
            accepted = listener.accept(), if connections.len() < limit => match accepted {
                Ok((stream, peer)) => {
                    connections.spawn(converse(stream, peer.ip().to_canonical(), draining.subscribe()));
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(ACCEPT_RETRY_PAUSE).await;
                }
            },
        }
    }
    // Closing the listener would reset the connections in its backlog, whose clients may have sent a request already.
    for (stream, peer) in close(listener) {
        connections.spawn(converse(stream, peer.ip().to_canonical(), draining.subscribe()));
    }
    draining.send_replace(());
    timeout(DRAIN_TIMEOUT, async { while connections.join_next().await.is_some() {} }).await.ok();
    connections.shutdown().await;
}

/// Stops listening, and returns the connections that were waiting to be accepted.
fn close(listener: TcpListener) -> Vec<(TcpStream, SocketAddr)> {
    let Ok(listener) = listener.into_std() else { return Vec::new() };
    let waiting: Vec<_> = (0..BACKLOG).map_while(|_| listener.accept().ok()).collect();
    drop(listener);
    let register = |(stream, peer): (std::net::TcpStream, _)| {
        stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream)).ok().zip(Some(peer))
    };
    waiting.into_iter().filter_map(register).collect()
}

pub async fn converse<H>(
    stream: TcpStream,
    peer: IpAddr,
    timeouts: Timeouts,
    mut draining: watch::Receiver<()>,
    handler: H,
) where
    H: Fn(Request<Incoming>, IpAddr) -> Reply,
{
    // A client cannot tell whether a request on a new connection that is then closed was carried out.
    let is_draining = tokio::select! {
        biased;
        _ = draining.changed() => true,
        () = first_byte(&stream) => false,
        () = sleep(timeouts.header) => return,
    };
    if is_draining && timeout(FIRST_REQUEST_GRACE, first_byte(&stream)).await.is_err() {
        return;
    }
    speak_http1(stream, peer, timeouts, is_draining, draining, handler).await;
}

/// For a connection whose first request has begun.
pub async fn speak_http1<H>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    peer: IpAddr,
    timeouts: Timeouts,
    is_draining: bool,
    mut draining: watch::Receiver<()>,
    handler: H,
) where
    H: Fn(Request<Incoming>, IpAddr) -> Reply,
{
    let activity = Arc::new(Activity::default());
    let must_leave = Arc::new(AtomicBool::new(false));
    let io = TokioIo::new(Watched {
        stream,
        activity: activity.clone(),
        buffer: BufferUse::new(must_leave.clone()),
    });
    let handling = activity.clone();
    let service = service_fn(move |request| match handler(request, peer) {
        Either::Right(answer) => Either::Right(handling.clone().while_busy(answer)),
        Either::Left(ready) => Either::Left(ready),
    });
    // Responses are small, so one copy into the write buffer is cheaper than a vectored write.
    let connection = http1::Builder::new()
        .header_read_timeout(None)
        .max_buf_size(MAX_HEAD_BYTES)
        .writev(false)
        .keep_alive(!is_draining)
        .serve_connection(io, service);
    let mut connection = pin!(connection);
    let _room = tokio::select! {
        biased;
        _ = &mut connection => return,
        () = activity.stalled(timeouts) => return,
        _ = draining.changed() => None,
        // Whoever sets the flag wakes this task.
        () = poll_fn(|_| if must_leave.load(Relaxed) { Poll::Ready(()) } else { Poll::Pending }) => {
            let room = room_to_finish();
            if room.is_none() || activity.awaits_head() {
                return;
            }
            room
        }
    };
    connection.as_mut().graceful_shutdown();
    tokio::select! {
        _ = connection => {}
        () = activity.stalled(timeouts) => {}
    }
}

/// Ends once the client has sent something, or has gone. `readable` would not tell: Tokio assumes it of a new connection.
async fn first_byte(stream: &TcpStream) {
    stream.peek(&mut [0]).await.ok();
}

/// Raises the limit on open files as far as allowed, and takes most of it for connections.
pub fn connection_limit() -> usize {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(MAX_CONNECTIONS + RESERVED_FILES).max(current.unwrap_or(0));
    let raised = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).is_ok();
    let files = if raised { wanted } else { current.unwrap_or(u64::MAX) };
    files.saturating_sub(RESERVED_FILES).max(files / 4).min(MAX_CONNECTIONS) as usize
}

#[cfg(test)]
mod tests {
    use axum::{body::Body, http::Response};
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;
    use crate::front::now;

    const REQUEST: &[u8] = b"GET / HTTP/1.1\r\nHost: s.example\r\nConnection: close\r\n\r\n";

    async fn status_line(mut connection: TcpStream) -> String {
        let mut answer = String::new();
        connection.read_to_string(&mut answer).await.unwrap();
        answer.lines().next().unwrap_or_default().to_owned()
    }

    /// There is one thread, so the server learns of the shutdown before it learns of the request.
    #[tokio::test]
    async fn a_first_request_that_arrives_with_the_shutdown_is_answered() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, shutdown) = (listener.local_addr().unwrap(), CancellationToken::new());
        let timeouts = Timeouts { header: Duration::from_secs(600), idle: Duration::from_secs(600) };
        tokio::spawn(serve(listener, 10, shutdown.clone(), move |stream, peer, draining| {
            converse(stream, peer, timeouts, draining, |_, _| now(Response::new(Body::empty())))
        }));

        let early = TcpStream::connect(address).await.unwrap();
        // Connections are accepted in order, so this answer shows that the server holds the early one.
        let mut later = TcpStream::connect(address).await.unwrap();
        later.write_all(REQUEST).await.unwrap();
        assert_eq!(status_line(later).await, "HTTP/1.1 200 OK");

        shutdown.cancel();
        early.try_write(REQUEST).unwrap();
        assert_eq!(status_line(early).await, "HTTP/1.1 200 OK");
    }
}
