//! Serves HTTP/2 on one connection, within bounds on its streams, resets, headers and buffers.

mod frames;

use std::{
    convert::Infallible,
    future::poll_fn,
    io,
    net::IpAddr,
    pin::{Pin, pin},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::http::{Method, Request, Response, header};
use http_body_util::{Either, Full};
use hyper::{
    body::{Body, Incoming},
    server::conn::http2,
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use linkstone_tls::TlsStream;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    sync::{Notify, watch},
    task::yield_now,
    time::{sleep, timeout},
};

use self::frames::{DATA, Frames, HEADERS, RST_STREAM};
use crate::{
    front::{Reply, ReplyBody},
    watchdog::Timeouts,
};

const MAX_STREAMS: u32 = 100;
const MAX_HEADER_BYTES: u32 = 64 * 1024;
/// Of request bodies that no handler has read yet.
const STREAM_WINDOW_BYTES: u32 = 256 * 1024;
const CONNECTION_WINDOW_BYTES: u32 = 512 * 1024;
/// For each stream.
const MAX_UNSENT_BYTES: usize = 64 * 1024;
/// A stream that is reset no longer counts against `MAX_STREAMS`, so resets need a bound of their own. After this many
/// the client is told to go, and after twice as many it is cut off.
const MAX_RESETS: u32 = 200;
/// A client that is told to go must confirm it. One that does not, and has no request open, gets this long.
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(1);

/// What the connection and the tasks of its streams know of each other.
#[derive(Default)]
struct Shared {
    /// Nothing is sent while this is set.
    is_held: AtomicBool,
    /// Part of an answer was sent since the watchdog last looked. Pings do not count, or they would keep any client in.
    wrote: AtomicBool,
    has_had_request: AtomicBool,
    running_handlers: AtomicU32,
    /// The client should go: it has reset too many streams, or an answer said so.
    dismissed: Notify,
}

pub async fn converse<H>(
    stream: TlsStream,
    peer: IpAddr,
    timeouts: Timeouts,
    is_draining: bool,
    mut draining: watch::Receiver<()>,
    handler: H,
) where
    H: Fn(Request<Incoming>, IpAddr) -> Reply,
{
    let shared = Arc::new(Shared::default());
    let service = service_fn(|request: Request<Incoming>| {
        let is_head = request.method() == Method::HEAD;
        answer(handler(request, peer), is_head, Handling::begin(&shared))
    });
    let connection = http2::Builder::new(TokioExecutor::new())
        .max_concurrent_streams(MAX_STREAMS)
        .max_header_list_size(MAX_HEADER_BYTES)
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_send_buf_size(MAX_UNSENT_BYTES)
        .max_pending_accept_reset_streams(MAX_RESETS as usize)
        .max_local_error_reset_streams(MAX_RESETS as usize)
        .serve_connection(
            TokioIo::new(Wire {
                stream,
                received: Frames::from_client(),
                sent: Frames::default(),
                resets: 0,
                shared: shared.clone(),
            }),
            service,
        );
    let mut connection = pin!(connection);

    // The first request usually comes with the preface. Holding back until its task has had a turn puts the session
    // ticket, the settings and the redirect into one packet rather than three.
    shared.is_held.store(true, Relaxed);
    let has_ended = poll_fn(|context| Poll::Ready(connection.as_mut().poll(context).is_ready())).await;
    if has_ended {
        return;
    }
    yield_now().await;
    shared.is_held.store(false, Relaxed);

    if !is_draining {
        tokio::select! {
            biased;
            _ = &mut connection => return,
            () = shared.stalled(timeouts) => {}
            () = shared.dismissed.notified() => {}
            _ = draining.changed() => {}
        }
    }
    connection.as_mut().graceful_shutdown();
    let mut quiet = Duration::ZERO;
    while timeout(GOODBYE_TIMEOUT, &mut connection).await.is_err() {
        quiet = if shared.wrote.swap(false, Relaxed) { Duration::ZERO } else { quiet + GOODBYE_TIMEOUT };
        // This function and the `Wire` have a `Shared` each. So has every stream, until its answer is sent.
        let has_streams = Arc::strong_count(&shared) > 2;
        let is_stalled = quiet >= timeouts.idle && shared.running_handlers.load(Relaxed) == 0;
        if !has_streams && !quiet.is_zero() || is_stalled {
            return;
        }
    }
}

async fn answer(reply: Reply, is_head: bool, handling: Handling) -> Result<Response<Sent>, Infallible> {
    let Ok(mut response) = reply.await;
    if response.headers_mut().remove(header::CONNECTION).is_some() {
        handling.shared.dismissed.notify_one();
    }
    // hyper leaves the body out only in HTTP/1.
    if is_head {
        if let Some(length) = response.body().size_hint().exact() {
            response.headers_mut().entry(header::CONTENT_LENGTH).or_insert(length.into());
        }
        *response.body_mut() = Either::Left(Full::default());
    }
    Ok(response.map(|body| Sent { body, _shared: handling.shared.clone() }))
}

/// Lasts as long as a handler. hyper drops it early when the client resets the stream.
struct Handling {
    shared: Arc<Shared>,
}

impl Handling {
    fn begin(shared: &Arc<Shared>) -> Self {
        shared.has_had_request.store(true, Relaxed);
        shared.running_handlers.fetch_add(1, Relaxed);
        Self { shared: shared.clone() }
    }
}

impl Drop for Handling {
    fn drop(&mut self) {
        self.shared.running_handlers.fetch_sub(1, Relaxed);
    }
}

impl Shared {
    /// Ends if no first request comes in time, or once nothing has been handled or sent for the idle timeout.
    async fn stalled(&self, timeouts: Timeouts) {
        let interval = timeouts.check_interval();
        let mut age = Duration::ZERO;
        let mut quiet = Duration::ZERO;
        while quiet < timeouts.idle && (age < timeouts.header || self.has_had_request.load(Relaxed)) {
            sleep(interval).await;
            age += interval;
            let is_active = self.wrote.swap(false, Relaxed) || self.running_handlers.load(Relaxed) > 0;
            quiet = if is_active { Duration::ZERO } else { quiet + interval };
        }
    }
}

/// A body that shows the connection that it is still being sent.
struct Sent {
    body: ReplyBody,
    _shared: Arc<Shared>,
}

impl Body for Sent {
    type Data = <ReplyBody as Body>::Data;
    type Error = <ReplyBody as Body>::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<hyper::body::Frame<Self::Data>, Self::Error>>> {
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> hyper::body::SizeHint {
        self.body.size_hint()
    }
}

/// The stream as hyper sees it.
struct Wire {
    stream: TlsStream,
    received: Frames,
    sent: Frames,
    resets: u32,
    shared: Arc<Shared>,
}

impl AsyncRead for Wire {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.resets > 2 * MAX_RESETS {
            return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
        }
        let known = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        let resets = self.received.scan(&buffer.filled()[known..], &[RST_STREAM]);
        self.resets += resets;
        if self.resets > MAX_RESETS {
            self.shared.dismissed.notify_one();
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Wire {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.stream).poll_write(context, bytes))?;
        if self.sent.scan(&bytes[..written], &[DATA, HEADERS]) > 0 {
            self.shared.wrote.store(true, Relaxed);
        }
        Poll::Ready(Ok(written))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.shared.is_held.load(Relaxed) {
            return Poll::Ready(Ok(()));
        }
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
