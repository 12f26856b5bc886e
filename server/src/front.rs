//! The fork in the road for every request. A redirect goes straight to the node, past all routing and middleware.

use std::{
    convert::Infallible,
    future::{Ready, ready},
    net::IpAddr,
    sync::Arc,
    time::Duration,
};

use axum::{
    Router,
    body::Body,
    http::{HeaderValue, Method, Request, Response, StatusCode, Uri, Version, header, request::Parts},
    response::IntoResponse,
};
use bytes::Bytes;
use futures_util::future::{BoxFuture, Either};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use linkstone_api::{ClientAddress, Meter, Refused, UntrustedProxies, is_for_other_clients};
use linkstone_event_store::{LinkLog, click_log::ClickLog};
use linkstone_query_redirect::{Answer, IsForm, Node, proxies::TrustedProxies, unavailable_page};
use linkstone_service_core::{Budget, Problem};
use linkstone_tls::Challenges;
use tower_service::Service;

use crate::{
    public_keys::PublicKeys,
    upgrade::{Asked, Upgrade},
};

/// A link's form: room for the longest password and referrer, however they are encoded.
const MAX_FORM_BYTES: usize = 4800;
const FORM_TIMEOUT: Duration = Duration::from_secs(10);
const READY_CHECK_TIMEOUT: Duration = Duration::from_secs(1);

pub type ReplyBody = http_body_util::Either<Full<Bytes>, Body>;
pub type Answered = Result<Response<ReplyBody>, Infallible>;

/// A hit is ready at once, and allocates no future.
pub type Reply = Either<Ready<Answered>, BoxFuture<'static, Answered>>;

/// A role that this process does not have is `None`.
#[derive(Clone)]
pub struct Front {
    pub phase: Phase,
    /// The server has been told to stop, and waits for load balancers to notice.
    pub is_draining: bool,
    pub node: Option<Arc<Node>>,
    pub api: Option<Router>,
    pub dashboard: Option<Router>,
    pub budget: Budget,
    /// The stores that the roles other than redirects cannot work without.
    pub link_log: Option<LinkLog>,
    pub click_log: Option<ClickLog>,
    pub proxies: TrustedProxies,
    pub untrusted_proxies: Arc<UntrustedProxies>,
    pub base_path: String,
    pub root_redirect: HeaderValue,
    /// With `--https-listen`.
    pub upgrade: Option<Arc<Upgrade>>,
    pub challenges: Option<Challenges>,
    pub keys: Option<Arc<PublicKeys>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Channel {
    Plain,
    Tls,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// The store has not answered since the start, so the roles are not running yet.
    Waiting,
    Running,
}

impl Front {
    pub fn handle(self: &Arc<Self>, request: Request<Incoming>, peer: IpAddr, channel: Channel) -> Reply {
        let reply = self.route(request, peer, channel);
        if !self.is_draining {
            return reply;
        }
        // A connection that is closed while it rests may just have been given a request. So clients are told to leave.
        Either::Right(Box::pin(async {
            let Ok(mut response) = reply.await;
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            Ok(response)
        }))
    }

    fn route(self: &Arc<Self>, request: Request<Incoming>, peer: IpAddr, channel: Channel) -> Reply {
        let (request, body) = request.into_parts();
        if self.dashboard.is_some() && !self.proxies.trusts(peer) {
            self.untrusted_proxies.note(peer, &request.headers);
        }
        // A trusted proxy has TLS of its own.
        let upgrade =
            self.upgrade.as_ref().filter(|_| channel == Channel::Plain && !self.proxies.trusts(peer));
        let path = self.below_base(request.uri.path());
        let first_segment = path.split('/').nth(1).unwrap_or("");
        let is_api = first_segment == "v1" || first_segment == "-" && is_for_other_clients(path);
        let router = match first_segment {
            "v1" | "-" if self.phase == Phase::Waiting => return now(waiting()),
            _ if is_api => &self.api,
            "-" if path == "/-/tls-check" => return now(self.tls_check(&request)),
            "-" if let ("/-/keys", Some(keys)) = (path, &self.keys) => return later(keys.clone().answer()),
            "-" => &self.dashboard,
            ".well-known" if path.starts_with(Challenges::PATH) => return self.challenge(path),
            "healthz" => return now(text(StatusCode::OK, "running\n")),
            "readyz" => return later(self.clone().readiness()),
            _ if self.phase == Phase::Waiting && self.node.is_none() => {
                return now(unavailable_page().map(Body::from));
            }
            "" if path.len() <= 1 && self.is_root(&request) => {
                let own = self.node.as_ref().and_then(|node| node.root_url(&request));
                let headers = [
                    (header::LOCATION, own.unwrap_or_else(|| self.root_redirect.clone())),
                    (header::CACHE_CONTROL, NO_STORE),
                ];
                return now((StatusCode::FOUND, headers).into_response());
            }
            _ => return self.redirect(request, body, peer, upgrade),
        };
        if let Some(upgrade) = upgrade {
            let asked = Asked::of(&request);
            upgrade.note_visit(&asked);
            if is_api && !peer.is_loopback() {
                return now(Upgrade::refuse_api());
            }
            if !is_api && Upgrade::moves_page(&asked, peer) {
                return now(upgrade.send_on(&asked, false));
            }
        }
        let Some(mut router) = router.clone() else {
            return now(text(StatusCode::NOT_FOUND, "This process does not have the command role.\n"));
        };
        let mut request = self.for_router(request, peer);
        let is_safe = request.method.is_safe();
        let meter = Meter::new(&self.budget, ClientAddress::of(&request));
        request.extensions.insert(meter.clone());
        let request = Request::from_parts(request, body);
        later(async move {
            let Ok(response) = router.call(request).await;
            let mut response = meter.finish(response, is_safe);
            // Some CDNs store an answer that says only `no-store`, and would give one owner's links to the next client.
            if is_api {
                response.headers_mut().insert(header::CACHE_CONTROL, NO_STORE);
            }
            response
        })
    }

    fn redirect(
        &self,
        request: Parts,
        body: Incoming,
        peer: IpAddr,
        upgrade: Option<&Arc<Upgrade>>,
    ) -> Reply {
        let is_post = request.method == Method::POST;
        if let Some(upgrade) = upgrade
            && is_post
            && !peer.is_loopback()
        {
            let is_added_domain = self.node.as_ref().is_some_and(|node| node.is_for_added_domain(&request));
            return now(upgrade.send_on(&Asked::of(&request), is_added_domain));
        }
        let Some(node) = &self.node else { return now(no_redirect_role()) };
        if is_post {
            let node = node.clone();
            return Either::Right(Box::pin(async move {
                match tokio::time::timeout(FORM_TIMEOUT, Limited::new(body, MAX_FORM_BYTES).collect()).await {
                    Ok(Ok(form)) => {
                        // A task of its own goes on when the visitor hangs up, as a second tap makes a browser do.
                        let submit = async move { node.submit(request, peer, &form.to_bytes()).await };
                        answered(tokio::spawn(submit).await.unwrap_or_else(|_| unavailable_page()))
                    }
                    _ => {
                        let refusal =
                            text(StatusCode::BAD_REQUEST, "The form is too large, or took too long.\n");
                        Ok(refusal.map(http_body_util::Either::Right))
                    }
                }
            }));
        }
        if let Some(upgrade) = upgrade {
            return redirect_beside_https(node, upgrade, request, peer);
        }
        match node.answer(request, peer) {
            Answer::Ready(response) => Either::Left(ready(answered(response))),
            Answer::Missed(visit) => {
                let node = node.clone();
                Either::Right(Box::pin(async move { answered(node.look_up(visit).await) }))
            }
        }
    }

    fn challenge(&self, path: &str) -> Reply {
        let challenges = self.challenges.clone();
        let token = path[Challenges::PATH.len()..].to_owned();
        later(async move {
            let Some(challenges) = challenges else { return waiting() };
            match challenges.proof(&token).await {
                Some(proof) => ([(header::CACHE_CONTROL, NO_STORE)], proof).into_response(),
                None => text(StatusCode::NOT_FOUND, "There is no such challenge.\n"),
            }
        })
    }

    /// Tells a proxy whether to get a certificate for a host. Any stranger's handshake makes the proxy ask, so the
    /// answer comes from memory.
    fn tls_check(&self, request: &Parts) -> Response<Body> {
        let Some(node) = &self.node else { return no_redirect_role() };
        let mut query = url::form_urlencoded::parse(request.uri.query().unwrap_or("").as_bytes());
        let host = query.find(|(name, _)| name == "domain").and_then(|(_, host)| host.parse().ok());
        match (host, node.domains()) {
            (None, _) => text(StatusCode::BAD_REQUEST, "Name a host with ?domain=HOST.\n"),
            (_, None) => text(StatusCode::SERVICE_UNAVAILABLE, "the store cannot be reached\n"),
            (Some(host), Some(domains)) if domains.is_own_host(&host) => {
                text(StatusCode::OK, "a short domain\n")
            }
            _ => text(StatusCode::NOT_FOUND, "This host has not been added with `linkstone domain add`.\n"),
        }
    }

    /// Ready while the process can do one of its jobs.
    async fn readiness(self: Arc<Self>) -> Response<Body> {
        if self.is_draining {
            return text(StatusCode::SERVICE_UNAVAILABLE, "stopping\n");
        }
        let link_log = async { self.link_log.as_ref()?.head().await.ok() };
        let click_log = async { self.click_log.as_ref()?.head().await.ok() };
        let ready = self.node.as_ref().is_some_and(|node| node.is_ready())
            || matches!(tokio::time::timeout(READY_CHECK_TIMEOUT, link_log).await, Ok(Some(_)))
            || matches!(tokio::time::timeout(READY_CHECK_TIMEOUT, click_log).await, Ok(Some(_)));
        if ready {
            text(StatusCode::OK, "ready\n")
        } else {
            text(StatusCode::SERVICE_UNAVAILABLE, "the store cannot be reached\n")
        }
    }

    /// The service's own routes answer both with and without the base URL's path, which a proxy may have cut.
    fn below_base<'p>(&self, path: &'p str) -> &'p str {
        // An empty `String` points nowhere. With AVX-512, `memcmp` still loads from there, under a mask, and the fault
        // that the processor has to suppress costs over 1% of a redirect.
        if self.base_path.is_empty() {
            return path;
        }
        path.strip_prefix(&self.base_path)
            .filter(|rest| rest.is_empty() || rest.starts_with(['/', '?']))
            .unwrap_or(path)
    }

    /// On an added domain, the base URL's path is an alias like any other.
    fn is_root(&self, request: &Parts) -> bool {
        request.uri.path() == "/" || !self.node.as_ref().is_some_and(|node| node.is_for_added_domain(request))
    }

    fn for_router(&self, mut request: Parts, peer: IpAddr) -> Parts {
        if request.version == Version::HTTP_2 {
            as_in_http1(&mut request);
        }
        request.extensions.insert(ClientAddress(self.proxies.client_address(peer, &request.headers)));
        let untrusted_peer = Some(peer).filter(|peer| !self.proxies.trusts(*peer));
        if let Some(proxy) = self.untrusted_proxies.seen(untrusted_peer, &request.headers) {
            request.extensions.insert(proxy);
        }
        let target = request.uri.path_and_query().filter(|_| !self.base_path.is_empty());
        if let Some(Ok(uri)) = target.map(|target| self.below_base(target.as_str()).parse::<Uri>()) {
            request.uri = uri;
        }
        request
    }
}

/// A link that shows a form does so over HTTPS. Any other takes no extra hop.
fn redirect_beside_https(node: &Arc<Node>, upgrade: &Arc<Upgrade>, request: Parts, peer: IpAddr) -> Reply {
    let asked = Asked::of(&request);
    let is_form = |response: &Response<Bytes>| response.extensions().get::<IsForm>().is_some();
    let answer = match node.answer(request, peer) {
        Answer::Ready(response) if !is_form(&response) => return Either::Left(ready(answered(response))),
        answer => answer,
    };
    let node = node.clone();
    let upgrade = upgrade.clone();
    Either::Right(Box::pin(async move {
        upgrade.note_visit(&asked);
        let response = match answer {
            Answer::Ready(response) => response,
            Answer::Missed(visit) => node.look_up(visit).await,
        };
        if !is_form(&response) || !Upgrade::moves_page(&asked, peer) {
            return answered(response);
        }
        let is_added_domain = asked.host().is_some_and(|host| node.is_added_domain(&host));
        Ok(upgrade.send_on(&asked, is_added_domain).map(http_body_util::Either::Right))
    }))
}

fn answered(response: Response<Bytes>) -> Answered {
    Ok(response.map(|page| http_body_util::Either::Left(Full::new(page))))
}

/// HTTP/2 has the host in the URI, and may give each cookie a header of its own.
fn as_in_http1(request: &mut Parts) {
    if let Some(Ok(host)) = request.uri.authority().map(|host| HeaderValue::from_str(host.as_str())) {
        request.headers.insert(header::HOST, host);
    }
    if let Some(target) = request.uri.path_and_query() {
        request.uri = target.clone().into();
    }
    let cookies: Vec<_> = request.headers.get_all(header::COOKIE).iter().map(HeaderValue::as_bytes).collect();
    if cookies.len() > 1
        && let Ok(joined) = HeaderValue::from_bytes(&cookies.join(&b"; "[..]))
    {
        request.headers.insert(header::COOKIE, joined);
    }
}

const NO_STORE: HeaderValue = HeaderValue::from_static("private, no-store");

fn text(status: StatusCode, text: &'static str) -> Response<Body> {
    (status, [(header::CACHE_CONTROL, NO_STORE)], text).into_response()
}

fn no_redirect_role() -> Response<Body> {
    text(StatusCode::NOT_FOUND, "This process does not have the redirect role.\n")
}

fn waiting() -> Response<Body> {
    (
        [(header::CACHE_CONTROL, NO_STORE)],
        Refused(Problem::unavailable("the server is waiting for its store")),
    )
        .into_response()
}

pub fn now(response: Response<Body>) -> Reply {
    Either::Left(ready(Ok(response.map(http_body_util::Either::Right))))
}

pub fn later(response: impl Future<Output = Response<Body>> + Send + 'static) -> Reply {
    Either::Right(Box::pin(async move { Ok(response.await.map(http_body_util::Either::Right)) }))
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use linkstone_tls::{Certificates, TlsSettings};
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        sync::watch,
    };

    use super::*;
    use crate::{connections::speak_http1, watchdog::Timeouts};

    const PROXY: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 0, 2, 1));
    const STRANGER: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 0, 2, 2));
    const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

    /// The answer to a request that comes through a pipe in memory, as if from `peer`.
    async fn ask(request: &str, peer: IpAddr, channel: Channel) -> String {
        let dir = tempfile::tempdir().unwrap();
        let certificates =
            Certificates::open(&TlsSettings { own: Vec::new(), acme: None }, dir.path()).unwrap();
        let base_url = "https://s.example".parse().unwrap();
        let router = Router::new().fallback(async || "reached");
        let front = Arc::new(Front {
            phase: Phase::Running,
            is_draining: false,
            node: None,
            api: Some(router.clone()),
            dashboard: Some(router),
            budget: Budget::default(),
            link_log: None,
            click_log: None,
            proxies: TrustedProxies::new(vec![PROXY.into()]),
            untrusted_proxies: Arc::default(),
            base_path: String::new(),
            root_redirect: HeaderValue::from_static("/-/"),
            upgrade: Some(Arc::new(Upgrade::new(Arc::new(certificates), Some(&base_url), 8443))),
            challenges: None,
            keys: None,
        });
        let (mut client, stream) = tokio::io::duplex(4096);
        let head = format!(
            "{request} HTTP/1.1\r\nHost: 192.0.2.9\r\nX-Forwarded-Proto: https\r\nConnection: close\r\n\r\n"
        );
        client.write_all(head.as_bytes()).await.unwrap();
        let timeouts = Timeouts { header: Duration::from_secs(600), idle: Duration::from_secs(600) };
        let draining = watch::Sender::new(());
        let handler = |request, peer| front.handle(request, peer, channel);
        speak_http1(stream, peer, timeouts, false, draining.subscribe(), handler).await;
        let mut answer = String::new();
        client.read_to_string(&mut answer).await.unwrap();
        answer
    }

    #[tokio::test]
    async fn beside_https_no_secret_is_taken_in_the_clear_from_a_stranger() {
        for (request, expected) in [
            ("GET /v1/links", "https_required"),
            ("GET /-/yourls/yourls-api.php?signature=x", "https_required"),
            ("GET /-/links?q=a", "location: https://s.example/-/links?q=a\r"),
            ("POST /-/sign-in", "303 See Other"),
        ] {
            let answer = ask(request, STRANGER, Channel::Plain).await;
            assert!(answer.contains(expected) && !answer.contains("reached"), "{answer}");
            for (peer, channel) in
                [(STRANGER, Channel::Tls), (PROXY, Channel::Plain), (LOOPBACK, Channel::Plain)]
            {
                assert!(ask(request, peer, channel).await.contains("reached"), "{request} from {peer}");
            }
        }
        let answer = ask("POST /secret", STRANGER, Channel::Plain).await;
        assert!(answer.contains("303 See Other") && answer.contains("https://s.example/secret"), "{answer}");
    }
}
