//! Requests to the server, each with a deadline, through a client that is replaced when it fails.
//!
//! The `eventstore` client gives up for good once it cannot connect, and stays with a cluster's dead node. Its
//! background task outlives it, so each client gets a runtime of its own to end that task with.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use eventstore::{
    AppendToStreamOptions, BatchAppendClient, BatchAppendOptions, Client, ClientSettings,
    Error as ClientError, EventData, ReadAllOptions, ReadStream, ReadStreamOptions, RecordedEvent,
    StreamPosition, StreamState, SubscribeToAllOptions, Subscription, SubscriptionFilter,
};
use futures_util::{TryStreamExt, stream::FuturesOrdered};
use tokio::{
    runtime::{Builder, Runtime},
    sync::{Mutex, OnceCell},
    time::{Instant, timeout},
};
use tonic::Code;

use crate::{Error, Position, Result};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// After a client has failed without ever getting an answer, requests fail at once for this long.
const RECONNECT_PAUSE: Duration = Duration::from_millis(500);

pub(super) struct EsdbConnection {
    settings: ClientSettings,
    session: Mutex<Option<Arc<EsdbSession>>>,
    /// Whether the last request got an answer, so that an outage is logged once.
    up: AtomicBool,
    has_been_down: AtomicBool,
}

pub(super) struct EsdbSession {
    client: Client,
    /// Only one, since its gRPC stream stays open for as long as the connection.
    batches: OnceCell<BatchAppendClient>,
    runtime: Option<Runtime>,
    answered: AtomicBool,
    failure: OnceLock<(Instant, Error)>,
}

impl EsdbConnection {
    pub(super) fn new(settings: ClientSettings) -> Self {
        Self { settings, session: Mutex::default(), up: false.into(), has_been_down: false.into() }
    }

    /// `None` if the stream is not at the expected revision. The position is 0 if the server had these events already
    /// and did not say where.
    pub(super) async fn append(
        &self,
        stream: &str,
        expected: StreamState,
        events: Vec<EventData>,
    ) -> Result<Option<Position>> {
        let (options, events) = (&AppendToStreamOptions::default().stream_state(expected), &events);
        self.request(|session| async move {
            match session.client.append_to_stream(stream, options, events.clone()).await {
                Err(ClientError::WrongExpectedVersion { .. }) => Ok(None),
                written => Ok(Some(written?.position.prepare)),
            }
        })
        .await
    }

    /// Sends appends one behind the other without waiting for each, and returns their positions. A conflict is an error.
    pub(super) async fn append_in_order(
        &self,
        appends: &[(String, StreamState, EventData)],
    ) -> Result<Vec<Option<Position>>> {
        let options = &BatchAppendOptions::default();
        self.request(|session| async move {
            let batch = session.batches.get_or_try_init(|| session.client.batch_append(options)).await?;
            let sent: FuturesOrdered<_> = appends
                .iter()
                .map(|(stream, expected, event)| {
                    batch.append_to_stream(stream, *expected, vec![event.clone()])
                })
                .collect();
            sent.map_ok(|written| written.current_position().map(|at| at.prepare)).try_collect().await
        })
        .await
    }

    /// Empty if there is no such stream.
    pub(super) async fn read_stream(
        &self,
        stream: &str,
        from: StreamPosition<u64>,
        count: usize,
    ) -> Result<Vec<RecordedEvent>> {
        let options = &ReadStreamOptions::default().position(from).max_count(count);
        self.request(|session| async move {
            match collect(session.client.read_stream(stream, options).await).await {
                Err(ClientError::ResourceNotFound) => Ok(Vec::new()),
                records => records,
            }
        })
        .await
    }

    /// Forwards, with the record at the position. Empty if no record starts there.
    pub(super) async fn read_from(&self, from: Position, count: usize) -> Result<Vec<RecordedEvent>> {
        self.read_all(ReadAllOptions::default().position(offset(from)).max_count(count)).await
    }

    /// Backwards, without the record at the position; or from the end.
    pub(super) async fn read_before(
        &self,
        before: Option<Position>,
        count: usize,
    ) -> Result<Vec<RecordedEvent>> {
        let from = before.map_or(StreamPosition::End, offset);
        self.read_all(ReadAllOptions::default().position(from).backwards().max_count(count)).await
    }

    async fn read_all(&self, options: ReadAllOptions) -> Result<Vec<RecordedEvent>> {
        let options = &options;
        self.request(|session| async move {
            match collect(session.client.read_all(options).await).await {
                Err(cause) if is_invalid_position(&cause) => Ok(Vec::new()),
                records => records,
            }
        })
        .await
    }

    /// The events after a position in the streams with a prefix. The session keeps the subscription's client alive.
    pub(super) async fn subscribe(
        &self,
        after: Position,
        prefix: &str,
    ) -> Result<(Subscription, Arc<EsdbSession>)> {
        let filter = SubscriptionFilter::on_stream_name().add_prefix(prefix);
        let options = SubscribeToAllOptions::default().position(offset(after)).filter(filter);
        let session = self.session().await?;
        Ok((session.client.subscribe_to_all(&options).await, session))
    }

    /// Sends a request, and once more if its connection broke or the leader has moved. Repeating an append is safe: the
    /// server knows its events by their ids.
    async fn request<T, F>(&self, send: impl Fn(Arc<EsdbSession>) -> F) -> Result<T>
    where
        F: Future<Output = eventstore::Result<T>>,
    {
        let mut may_repeat = true;
        loop {
            let session = self.session().await?;
            let answer = timeout(REQUEST_TIMEOUT, send(session.clone())).await;
            let cause = match answer.unwrap_or(Err(ClientError::DeadlineExceeded)) {
                Ok(answer) => {
                    session.answered.store(true, Relaxed);
                    if !self.up.swap(true, Relaxed) && self.has_been_down.load(Relaxed) {
                        tracing::info!("EventStoreDB answers again");
                    }
                    return Ok(answer);
                }
                Err(cause) => cause,
            };
            let (error, lost) = (self.describe(&cause), is_connection_lost(&cause));
            if lost {
                session.failure.get_or_init(|| (Instant::now(), error.clone()));
            }
            let repeat = match cause {
                ClientError::DeadlineExceeded => false,
                ClientError::NotLeaderException(_) => true,
                _ => lost && session.answered.load(Relaxed),
            };
            if repeat && std::mem::take(&mut may_repeat) {
                continue;
            }
            if lost && self.up.swap(false, Relaxed) {
                self.has_been_down.store(true, Relaxed);
                tracing::error!(%error, "lost EventStoreDB; commands fail until it is back");
            }
            return Err(error);
        }
    }

    async fn session(&self) -> Result<Arc<EsdbSession>> {
        let mut current = self.session.lock().await;
        if let Some(session) = &*current {
            match session.failure.get() {
                None => return Ok(session.clone()),
                Some((at, error)) if !session.answered.load(Relaxed) && at.elapsed() < RECONNECT_PAUSE => {
                    return Err(error.clone());
                }
                Some(_) => {}
            }
        }
        // Making a client reads the system's certificates.
        let settings = self.settings.clone();
        let started = tokio::task::spawn_blocking(|| EsdbSession::start(settings)).await;
        Ok(current.insert(Arc::new(started.map_err(Error::unavailable)??)).clone())
    }

    fn describe(&self, cause: &ClientError) -> Error {
        let problem = match cause {
            ClientError::AccessDenied => {
                "denies access: check the password, and that the user may read $all".into()
            }
            ClientError::DeadlineExceeded => format!("did not answer within {REQUEST_TIMEOUT:?}"),
            ClientError::NotLeaderException(_) => "is changing its leader".into(),
            ClientError::ResourceDeleted => "says that one of Linkstone's streams was deleted".into(),
            // The client does not say why its discovery failed.
            ClientError::GrpcConnectionError(_)
                if self.settings.hosts().len() > 1 || self.settings.is_dns_discovery_enabled() =>
            {
                format!("cannot be reached, has no leader, or denies this user its gossip: {cause}")
            }
            _ if is_connection_lost(cause) => format!("cannot be reached: {cause}"),
            _ => format!("refused a request: {cause}"),
        };
        let hosts: Vec<_> =
            self.settings.hosts().iter().map(|at| format!("{}:{}", at.host, at.port)).collect();
        let message = format!("EventStoreDB at {} {problem}", hosts.join(","));
        // The client does not tell a certificate that it rejects from a server that is down.
        if is_connection_lost(cause) || matches!(cause, ClientError::NotLeaderException(_)) {
            Error::unavailable(crate::Away(message))
        } else {
            Error::unavailable(message)
        }
    }
}

impl EsdbSession {
    fn start(settings: ClientSettings) -> Result<Self> {
        let runtime =
            Builder::new_multi_thread().worker_threads(1).thread_name("eventstore").enable_all().build();
        let runtime = runtime.map_err(Error::unavailable)?;
        let client =
            Client::with_runtime_handle(runtime.handle().clone(), settings).map_err(Error::unavailable)?;
        Ok(Self {
            client,
            batches: OnceCell::new(),
            runtime: Some(runtime),
            answered: false.into(),
            failure: OnceLock::new(),
        })
    }

    pub(super) fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }
}

impl Drop for EsdbSession {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// A read of `$all` reports a position inside a record as status UNKNOWN, which the client keeps only as text. The
/// server also has an INVALID_ARGUMENT for it, which subscriptions use.
fn is_invalid_position(cause: &ClientError) -> bool {
    match cause {
        ClientError::ServerError(status) => status.contains("InvalidPosition"),
        ClientError::Grpc { code: Code::InvalidArgument, message } => message.contains("invalid position"),
        _ => false,
    }
}

fn is_connection_lost(cause: &ClientError) -> bool {
    use ClientError::*;
    matches!(
        cause,
        ServerError(_)
            | ConnectionClosed
            | GrpcConnectionError(_)
            | DeadlineExceeded
            | Grpc { code: Code::Cancelled, .. }
    )
}

fn offset(position: Position) -> StreamPosition<eventstore::Position> {
    StreamPosition::Position(eventstore::Position { commit: position, prepare: position })
}

async fn collect(read: eventstore::Result<ReadStream>) -> eventstore::Result<Vec<RecordedEvent>> {
    let (mut read, mut records) = (read?, Vec::new());
    while let Some(resolved) = read.next().await? {
        records.extend(resolved.event);
    }
    Ok(records)
}
