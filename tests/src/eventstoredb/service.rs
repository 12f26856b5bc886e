//! The gRPC methods `Read` and `Append`, with the faults that a test has asked for.

use std::{
    convert::Infallible,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use tokio::sync::watch;
use tonic::{
    Request, Response, Status, Streaming,
    body::BoxBody,
    codec::ProstCodec,
    codegen::{BoxFuture, Context, Poll, Service, http},
    server::{ClientStreamingService, Grpc, NamedService, ServerStreamingService},
};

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

type Responses = BoxStream<'static, ReadResponse>;

impl Streams {
    async fn append(self, request: Streaming<AppendRequest>) -> Result<AppendResponse, Status> {
        let mut parts = request.try_collect::<Vec<_>>().await?.into_iter();
        let options = parts.next().and_then(|first| first.options).expect("options come first");
        if self.0.borrow().swallows_appends {
            self.0.send_modify(|state| state.appends_swallowed += 1);
            std::future::pending::<()>().await;
        }
        let mut outcome = None;
        let events = parts.filter_map(|part| part.event).collect();
        self.0.send_modify(|state| outcome = Some(state.log.append(options, events)));
        outcome.unwrap().map_err(Status::invalid_argument)
    }

    async fn read(self, options: ReadOptions) -> Result<Responses, Status> {
        let state = self.0.borrow();
        let (backwards, count) = (options.backwards, options.count.unwrap_or(0) as usize);
        let records = if let Some(from) = options.stream {
            let Some(records) = state.log.read_stream(&from, backwards, count) else {
                return Ok(
                    stream::iter([ReadResponse { stream_not_found: Some(()), ..Default::default() }]).boxed()
                );
            };
            records
        } else {
            let offset = state.log.offset(&options.all.expect("a stream or $all"));
            let offset = offset.ok_or_else(|| Status::invalid_argument("The position is not valid."))?;
            if options.count.is_none() {
                return Ok(self.subscribe(offset, options.filter.expect("a filter").streams.prefixes));
            }
            state.log.read_all(offset, backwards, count)
        };
        state.events_read.fetch_add(records.len(), Ordering::Relaxed);
        Ok(stream::iter(records).map(event).boxed())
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
        stream::iter([ReadResponse { confirmation: Some(()), ..Default::default() }]).chain(filtered).boxed()
    }

    fn refusal(&self, headers: &http::HeaderMap) -> Option<Status> {
        let state = self.0.borrow();
        if state
            .authorization
            .as_ref()
            .is_some_and(|wanted| headers.get("authorization").is_none_or(|given| given != wanted))
        {
            return Some(Status::unauthenticated(""));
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

impl NamedService for Streams {
    const NAME: &'static str = "event_store.client.streams.Streams";
}

impl Service<http::Request<BoxBody>> for Streams {
    type Response = http::Response<BoxBody>;
    type Error = Infallible;
    type Future = BoxFuture<Self::Response, Infallible>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<BoxBody>) -> Self::Future {
        let streams = self.clone();
        Box::pin(async move {
            Ok(match (streams.refusal(request.headers()), request.uri().path().rsplit('/').next()) {
                (Some(refusal), _) => refusal.into_http(),
                (_, Some("Read")) => {
                    Grpc::new(ProstCodec::default()).server_streaming(Method(streams), request).await
                }
                (_, Some("Append")) => {
                    Grpc::new(ProstCodec::default()).client_streaming(Method(streams), request).await
                }
                _ => Status::unimplemented("").into_http(),
            })
        })
    }
}

/// Hands a decoded request to the method that takes its type.
struct Method(Streams);

impl ServerStreamingService<ReadRequest> for Method {
    type Response = ReadResponse;
    type ResponseStream = BoxStream<'static, Result<ReadResponse, Status>>;
    type Future = BoxFuture<Response<Self::ResponseStream>, Status>;

    fn call(&mut self, request: Request<ReadRequest>) -> Self::Future {
        let responses = self.0.clone().read(request.into_inner().options);
        Box::pin(async { Ok(Response::new(responses.await?.map(Ok).boxed())) })
    }
}

impl ClientStreamingService<AppendRequest> for Method {
    type Response = AppendResponse;
    type Future = BoxFuture<Response<AppendResponse>, Status>;

    fn call(&mut self, request: Request<Streaming<AppendRequest>>) -> Self::Future {
        let response = self.0.clone().append(request.into_inner());
        Box::pin(async { response.await.map(Response::new) })
    }
}
