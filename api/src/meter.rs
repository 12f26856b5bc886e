//! Counts a request's body and its answer against the memory budget, for as long as each is held.

use std::{
    net::IpAddr,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use axum::{
    body::{Body, HttpBody},
    http::Extensions,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use hyper::body::{Frame, SizeHint};
use linkstone_service_core::{Budget, Caller, Payer, Result, Room, UNCOUNTED_BYTES};
use parking_lot::Mutex;

use crate::Refused;

/// What an answer of unknown length, such as an export, holds at a time.
const STREAM_BYTES: usize = 2 << 20;

/// One request's account. Whoever serves the API or the dashboard puts it among the request's extensions.
#[derive(Clone)]
pub struct Meter(Arc<(Budget, Mutex<Account>)>);

struct Account {
    payer: Payer,
    body: Room,
}

/// A connection copies each frame into a buffer that it keeps. So an answer goes out in small ones, and holds its room
/// until the last.
struct Paced {
    body: Body,
    unsent: Bytes,
    _room: Room,
}

impl Meter {
    pub fn new(budget: &Budget, address: IpAddr) -> Self {
        let account = Account { payer: Payer::stranger(address), body: Room::default() };
        Self(Arc::new((budget.clone(), Mutex::new(account))))
    }

    /// From here on the request is the caller's, and no longer a stranger's.
    pub fn charge_to(request: &Extensions, caller: &Caller) {
        if let Some(Self(meter)) = request.get() {
            meter.1.lock().payer = caller.payer();
        }
    }

    /// Call it before a body is read into memory. One that does not tell its length counts as `max_bytes`.
    pub fn admit_body(request: &Extensions, body: &Body, max_bytes: usize) -> Result<()> {
        let Some(Self(meter)) = request.get() else { return Ok(()) };
        let bytes =
            body.size_hint().exact().map_or(max_bytes, |length| length.min(max_bytes as u64) as usize);
        let mut account = meter.1.lock();
        account.body = meter.0.reserve(&account.payer, bytes)?;
        Ok(())
    }

    /// An answer to a request that changed nothing is replaced by a refusal if there is no room for it.
    pub fn finish(self, response: Response, is_safe: bool) -> Response {
        let bytes = response.body().size_hint().exact().map_or(STREAM_BYTES, |length| length as usize);
        if bytes <= UNCOUNTED_BYTES {
            return response;
        }
        let (budget, account) = &*self.0;
        let account = account.lock();
        let room = if is_safe {
            match budget.reserve(&account.payer, bytes) {
                Ok(room) => room,
                Err(problem) => return Refused(problem).into_response(),
            }
        } else {
            budget.overdraw(&account.payer, bytes)
        };
        response.map(|body| Body::new(Paced { body, unsent: Bytes::new(), _room: room }))
    }
}

impl HttpBody for Paced {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        while self.unsent.is_empty() {
            match ready!(Pin::new(&mut self.body).poll_frame(context)) {
                Some(Ok(frame)) => self.unsent = frame.into_data().unwrap_or_default(),
                end_or_error => return Poll::Ready(end_or_error),
            }
        }
        let length = self.unsent.len().min(UNCOUNTED_BYTES);
        Poll::Ready(Some(Ok(Frame::data(self.unsent.split_to(length)))))
    }

    fn size_hint(&self) -> SizeHint {
        match self.body.size_hint().exact() {
            Some(unread) => SizeHint::with_exact(unread + self.unsent.len() as u64),
            None => SizeHint::default(),
        }
    }
}
