//! Header and idle timeouts. A timer for each request would be a visible part of a redirect's cost, so a connection
//! only sets flags, and one slow timer checks them.

use std::{
    io,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
    time::Duration,
};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::large_buffers::BufferUse;

/// A connection is closed up to two checks later than its timeout, never sooner.
const CHECKS_PER_TIMEOUT: u32 = 8;
const SHORTEST_CHECK_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub struct Timeouts {
    pub header: Duration,
    /// Also for a client that stops reading its answer.
    pub idle: Duration,
}

#[derive(Default)]
pub struct Activity {
    /// Something was sent since the last check.
    wrote: AtomicBool,
    /// The last thing that happened was a write: no next request has begun.
    resting: AtomicBool,
    /// A handler is running. It has timeouts of its own.
    busy: AtomicBool,
}

pub struct Watched<S> {
    pub stream: S,
    pub activity: Arc<Activity>,
    pub buffer: BufferUse,
}

impl Timeouts {
    pub fn check_interval(self) -> Duration {
        (self.header.min(self.idle) / CHECKS_PER_TIMEOUT).max(SHORTEST_CHECK_INTERVAL)
    }
}

impl Activity {
    /// Ends when the connection has been stalled for too long. Reading a request drop by drop is no progress.
    pub async fn stalled(&self, timeouts: Timeouts) {
        let interval = timeouts.check_interval();
        let (mut quiet, mut was_resting) = (Duration::ZERO, false);
        loop {
            tokio::time::sleep(interval).await;
            let resting = self.resting.load(Relaxed);
            let progressed =
                self.wrote.swap(false, Relaxed) || self.busy.load(Relaxed) || resting != was_resting;
            (quiet, was_resting) = (if progressed { Duration::ZERO } else { quiet + interval }, resting);
            if !progressed && quiet >= if resting { timeouts.idle } else { timeouts.header } {
                return;
            }
        }
    }

    /// Whether a request has begun that no handler has got.
    pub fn awaits_head(&self) -> bool {
        !self.resting.load(Relaxed) && !self.busy.load(Relaxed)
    }

    pub async fn while_busy<T>(self: Arc<Self>, handler: impl Future<Output = T>) -> T {
        self.busy.store(true, Relaxed);
        let answer = handler.await;
        self.busy.store(false, Relaxed);
        answer
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Watched<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        self.buffer.note_read(buffer.filled().len() - before, context.waker());
        self.activity.resting.store(false, Relaxed);
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Watched<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.stream).poll_write(context, bytes))?;
        self.buffer.note_write();
        self.activity.wrote.store(true, Relaxed);
        self.activity.resting.store(true, Relaxed);
        Poll::Ready(Ok(written))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
