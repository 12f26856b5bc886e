//! The gRPC methods that read, append and gossip, with the faults that a test has asked for.

use std::{
    convert::Infallible,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use futures_util::{
    StreamExt, TryFutureExt, TryStreamExt, future,
    stream::{self, BoxStream},
};
use tokio::sync::watch;
use tonic::{
    Code, Request, Response, Status, Streaming, body::Body, codec::ProstCodec, codegen::http, server::Grpc,
};
use tower::service_fn;

use super::{log::Log, messages::*};

#[derive(Default)]
pub struct State {
    pub log: Log,
    pub events_read: AtomicUsize,
    pub swallows_appends: bool,
    pub appends_swallowed: usize,
    pub ends_subscriptions: bool,
    pub authorization: Option<String>,
    pub leader: Option<SocketAddr>,
}

/// Subscriptions watch the state.
#[derive(Clone)]
pub struct Streams(pub Arc<watch::Sender<State>>);

type Responses = BoxStream<'static, Result<ReadResponse, Status>>;

impl Streams {
    async fn append(self, request: Streaming<AppendRequest>) -> Result<AppendResponse, Status> {
        let mut parts = request.try_collect::<Vec<_>>().await?.into_iter();
        let options = parts.next().and_then(|first| first.options);
        let events: Vec<_> = parts.filter_map(|part| part.event).collect();
        // A client that gives up leaves its request unfinished.
        let options = options.filter(|_| !events.is_empty()).ok_or_else(|| Status::cancelled(""))?;
        self.write(options, events).await
    }

    async fn append_in_batch(self, request: BatchRequest) -> Result<BatchResponse, Status> {
        let stream = request.options.stream.clone();
        let AppendResponse { success, conflict } = self.write(request.options, request.events).await?;
        let error = conflict.map(|_| BatchError { code: Code::AlreadyExists.into() });
        Ok(BatchResponse { correlation: request.correlation, error, success, stream })
    }

    async fn write(self, options: AppendOptions, events: Vec<Proposed>) -> Result<AppendResponse, Status> {
        if self.0.borrow().swallows_appends {
            self.0.send_modify(|state| state.appends_swallowed += 1);
            std::future::pending::<()>().await;
        }
        let mut outcome = None;
        self.0.send_modify(|state| outcome = Some(state.log.append(options, events)));
        outcome.unwrap().map_err(Status::invalid_argument)
    }

    #[expect(clippy::result_large_err, reason = "tonic takes a `Status` as it is")]
    fn read(&self, options: ReadOptions) -> Result<Responses, Status> {
        let state = self.0.borrow();
        let (backwards, count) = (options.backwards, options.count.unwrap_or(0) as usize);
        let records = if let Some(from) = options.stream {
            let Some(records) = state.log.read_stream(&from, backwards, count) else {
                return Ok(stream::iter([ReadResponse { stream_not_found: Some(()), ..Default::default() }])
                    .map(Ok)
                    .boxed());
            };
            records
        } else {
            let offset = state.log.offset(&options.all.expect("a stream or $all"));
            let offset = offset.ok_or_else(|| match options.count {
                Some(_) => {
                    Status::unknown("Unexpected ReadAllResult: InvalidPosition >> No record starts here.")
                }
                None => Status::invalid_argument("Trying to read from an invalid position."),
            })?;
            if options.count.is_none() {
                return Ok(self.subscribe(offset, options.filter.expect("a filter").streams.prefixes));
            }
            state.log.read_all(offset, backwards, count)
        };
        state.events_read.fetch_add(records.len(), Ordering::Relaxed);
        Ok(stream::iter(records).map(event).map(Ok).boxed())
    }

    /// Excludes the start, and sends a checkpoint for what the filter leaves out.
    fn subscribe(&self, after: u64, prefixes: Vec<String>) -> Responses {
        let records = stream::unfold((self.0.subscribe(), after), async |(mut watching, after)| {
            let next = |state: &State| state.log.read_all(after + 1, false, 1).pop();
            let state =
                watching.wait_for(|state| state.ends_subscriptions || next(state).is_some()).await.ok()?;
            let record = next(&state).filter(|_| !state.ends_subscriptions)?;
            drop(state);
            let after = record.commit;
            Some((record, (watching, after)))
        });
        let filtered = records.map(move |record| {
            if prefixes.iter().any(|prefix| record.stream.name.starts_with(prefix)) {
                return event(record);
            }
            let checkpoint = Some(Position { commit: record.commit, prepare: record.prepare });
            ReadResponse { checkpoint, ..Default::default() }
        });
        stream::iter([ReadResponse { confirmation: Some(()), ..Default::default() }])
            .chain(filtered)
            .map(Ok)
            .boxed()
    }

    fn refusal(&self, headers: &http::HeaderMap, is_gossip: bool) -> Option<Status> {
        let state = self.0.borrow();
        match (&state.authorization, headers.get("authorization")) {
            (Some(_), None) => return Some(Status::permission_denied("Access Denied")),
            (Some(wanted), Some(given)) if given != wanted => return Some(Status::unauthenticated("")),
            // Any node answers gossip.
            _ if is_gossip => return None,
            _ => {}
        }
        let leader =
            state.leader.filter(|_| headers.get("requires-leader").is_some_and(|flag| flag == "true"))?;
        let mut status = Status::not_found("");
        let metadata = status.metadata_mut();
        metadata.insert("exception", "not-leader".parse().unwrap());
        metadata.insert("leader-endpoint-host", leader.ip().to_string().parse().unwrap());
        metadata.insert("leader-endpoint-port", leader.port().into());
        Some(status)
    }
}

fn event(record: Record) -> ReadResponse {
    ReadResponse { event: Some(ReadEvent { record }), ..Default::default() }
}

/// Answers a request for any service.
pub async fn route(
    streams: Streams,
    address: SocketAddr,
    request: http::Request<Body>,
) -> Result<http::Response<Body>, Infallible> {
    let method = request.uri().path().rsplit('/').next().unwrap_or_default().to_owned();
    let is_gossip = request.uri().path().contains(".gossip.");
    Ok(match (&*method, streams.refusal(request.headers(), is_gossip)) {
        ("GetSupportedMethods", _) => {
            let features = service_fn(async |_: Request<()>| Ok(Response::new(features())));
            Grpc::new(ProstCodec::default()).unary(features, request).await
        }
        (_, Some(refusal)) => refusal.into_http(),
        ("Read", _) if is_gossip => {
            let leader = streams.0.borrow().leader.unwrap_or(address);
            let gossip = service_fn(move |_: Request<()>| future::ok(Response::new(cluster(leader))));
            Grpc::new(ProstCodec::default()).unary(gossip, request).await
        }
        ("Read", _) => {
            let read = service_fn(|request: Request<ReadRequest>| {
                future::ready(streams.read(request.into_inner().options).map(Response::new))
            });
            Grpc::new(ProstCodec::default()).server_streaming(read, request).await
        }
        ("Append", _) => {
            let append = service_fn(|request: Request<_>| {
                streams.clone().append(request.into_inner()).map_ok(Response::new)
            });
            Grpc::new(ProstCodec::default()).client_streaming(append, request).await
        }
        ("BatchAppend", _) => {
            let append = service_fn(|request: Request<Streaming<BatchRequest>>| {
                let streams = streams.clone();
                future::ok(Response::new(
                    request.into_inner().and_then(move |one| streams.clone().append_in_batch(one)),
                ))
            });
            Grpc::new(ProstCodec::default()).streaming(append, request).await
        }
        _ => Status::unimplemented("").into_http(),
    })
}

fn cluster(leader: SocketAddr) -> Cluster {
    const LEADER: i32 = 8;
    let endpoint = Endpoint { host: leader.ip().to_string(), port: leader.port().into() };
    Cluster { members: vec![Member { state: LEADER, is_alive: true, endpoint }] }
}

fn features() -> Features {
    let batches =
        Feature { method: "batchappend".into(), service: "event_store.client.streams.streams".into() };
    Features { methods: vec![batches], version: "24.10.0".into() }
}
