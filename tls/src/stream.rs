//! A TLS connection that sends only when it is flushed or full.
//!
//! Beside the cryptography, system calls are most of what a short visit costs. Here the session ticket waits for the first
//! answer and leaves with it, where a general adapter would send it by itself.

use std::{
    future::poll_fn,
    io::{self, BufRead, ErrorKind, IoSlice, Read, Write},
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use rustls::ServerConnection;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    time::timeout,
};

/// A client that connects ahead of its request gets its ticket after this long.
const TICKET_WAIT: Duration = Duration::from_millis(100);

pub struct TlsStream {
    pub(crate) socket: TcpStream,
    pub(crate) session: ServerConnection,
}

impl TlsStream {
    pub fn is_http2(&self) -> bool {
        self.session.alpn_protocol() == Some(b"h2")
    }

    /// Ends once the client has begun a request, and fails if it leaves or stays silent for `limit`.
    pub async fn first_byte(&mut self, limit: Duration) -> io::Result<()> {
        if let Ok(outcome) = timeout(TICKET_WAIT, poll_fn(|context| self.poll_first_byte(context))).await {
            return outcome;
        }
        let waiting = poll_fn(|context| {
            ready!(self.poll_send(context))?;
            self.poll_first_byte(context)
        });
        timeout(limit, waiting).await?
    }

    fn poll_first_byte(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while self.session.wants_read() {
            if ready!(self.poll_receive(context))? == 0 {
                return Poll::Ready(Err(ErrorKind::UnexpectedEof.into()));
            }
        }
        Poll::Ready(Ok(()))
    }

    /// Reads once from the socket, and decrypts what has come. Returns 0 if the client has gone.
    pub(crate) fn poll_receive(&mut self, context: &mut Context<'_>) -> Poll<io::Result<usize>> {
        let mut socket = Blocking { socket: &mut self.socket, context };
        let received = ready!(pending_if_blocked(self.session.read_tls(&mut socket)))?;
        if let Err(error) = self.session.process_new_packets() {
            // The alert tells the client why.
            self.session.write_tls(&mut socket).ok();
            return Poll::Ready(Err(io::Error::new(ErrorKind::InvalidData, error)));
        }
        Poll::Ready(Ok(received))
    }

    pub(crate) fn poll_send(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut socket = Blocking { socket: &mut self.socket, context };
        while self.session.wants_write() {
            if ready!(pending_if_blocked(self.session.write_tls(&mut socket)))? == 0 {
                return Poll::Ready(Err(ErrorKind::WriteZero.into()));
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for TlsStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        loop {
            let mut reader = self.session.reader();
            match reader.fill_buf() {
                Ok(text) => {
                    let length = text.len().min(buffer.remaining());
                    buffer.put_slice(&text[..length]);
                    reader.consume(length);
                    return Poll::Ready(Ok(()));
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) => return Poll::Ready(Err(error)),
            }
            ready!(self.poll_receive(context))?;
        }
    }
}

impl AsyncWrite for TlsStream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        // rustls takes no more than 64 KiB that have not been sent.
        let taken = self.session.writer().write(bytes)?;
        if taken > 0 || bytes.is_empty() {
            return Poll::Ready(Ok(taken));
        }
        ready!(self.poll_send(context))?;
        Poll::Ready(self.session.writer().write(bytes))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_send(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        // A client that has said goodbye reads nothing more.
        let has_left = self.session.process_new_packets().is_ok_and(|state| state.peer_has_closed());
        if has_left && !self.session.wants_write() {
            return Poll::Ready(Ok(()));
        }
        self.session.send_close_notify();
        self.poll_send(context)
    }
}

/// A socket as rustls takes it. `WouldBlock` means that the task will be woken.
pub(crate) struct Blocking<'a, 'b> {
    pub socket: &'a mut TcpStream,
    pub context: &'a mut Context<'b>,
}

impl Read for Blocking<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut buffer = ReadBuf::new(buffer);
        blocked_if_pending(Pin::new(&mut *self.socket).poll_read(self.context, &mut buffer))?;
        Ok(buffer.filled().len())
    }
}

impl Write for Blocking<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        blocked_if_pending(Pin::new(&mut *self.socket).poll_write(self.context, bytes))
    }

    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        if let [bytes] = slices {
            return self.write(bytes);
        }
        blocked_if_pending(Pin::new(&mut *self.socket).poll_write_vectored(self.context, slices))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn blocked_if_pending<T>(poll: Poll<io::Result<T>>) -> io::Result<T> {
    match poll {
        Poll::Ready(outcome) => outcome,
        Poll::Pending => Err(ErrorKind::WouldBlock.into()),
    }
}

pub(crate) fn pending_if_blocked<T>(outcome: io::Result<T>) -> Poll<io::Result<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Poll::Pending,
        outcome => Poll::Ready(outcome),
    }
}
