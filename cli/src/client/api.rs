//! HTTP to a Linkstone server, with bounded retries.

use std::{io::Read, thread, time::Duration};

use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::{
    Agent, AsSendBody, Body, SendBody,
    http::{Method, Request, Response, header, request},
};
use url::{Host, Url};

use super::error::Error;
use crate::output;

const MAX_ATTEMPTS: u32 = 5;
/// Doubles with each attempt.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// A server that asks for a longer pause gets no retry.
const MAX_PAUSE: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const CALL_TIMEOUT: Duration = Duration::from_secs(30);
const READY_TIMEOUT: Duration = Duration::from_secs(5);
/// A file may take any time in all, but may not stand still for longer than this.
const STREAM_IDLE_TIMEOUT: Duration = Duration::from_secs(600);
/// Room for a full page of links with the longest destinations.
const MAX_JSON_BYTES: u64 = 64 * 1024 * 1024;

/// Names and values. A pair without a value is left out.
pub type QueryPairs<'a> = [(&'a str, Option<&'a str>)];

pub struct Api {
    agent: Agent,
    /// Without a trailing slash.
    server: String,
    token: Option<String>,
}

impl Api {
    pub(super) fn new(url: Url, token: Option<String>) -> Self {
        Self { agent: agent(&url), server: url.as_str().trim_end_matches('/').to_owned(), token }
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str, query: &QueryPairs) -> Result<T, Error> {
        retrying(|| self.json(self.run(self.request(Method::GET, path, query), (), Some(CALL_TIMEOUT))?))
    }

    /// The items that every page of a list has in `field`.
    pub fn get_all(&self, path: &str, field: &str, query: &QueryPairs) -> Result<Vec<Value>, Error> {
        let mut items = Vec::new();
        let mut cursor = None;
        loop {
            let page: Value = self.get(path, &[query, &[("cursor", cursor.as_deref())]].concat())?;
            items.extend(page[field].as_array().into_iter().flatten().cloned());
            cursor = page["next_cursor"].as_str().map(str::to_owned);
            if cursor.is_none() {
                return Ok(items);
            }
        }
    }

    /// Sends a command that is safe to repeat: by its nature, or through `idempotency_key`.
    pub fn send(
        &self,
        method: Method,
        path: &str,
        body: &Value,
        idempotency_key: Option<&str>,
    ) -> Result<Value, Error> {
        retrying(|| {
            let mut request =
                self.request(method.clone(), path, &[]).header(header::CONTENT_TYPE, "application/json");
            if let Some(key) = idempotency_key {
                request = request.header("Idempotency-Key", key);
            }
            self.json(self.run(request, body.to_string(), Some(CALL_TIMEOUT))?)
        })
    }

    /// Sends a command that a repeat would carry out again.
    pub fn post_once(&self, path: &str, body: &Value) -> Result<Value, Error> {
        let request = self.request(Method::POST, path, &[]).header(header::CONTENT_TYPE, "application/json");
        self.json(self.run(request, body.to_string(), Some(CALL_TIMEOUT))?)
    }

    pub fn delete(&self, path: &str) -> Result<(), Error> {
        let mut may_be_deleted = false;
        retrying(|| match self.run(self.request(Method::DELETE, path, &[]), (), Some(CALL_TIMEOUT)) {
            // An earlier attempt went through, and only its answer was lost.
            Err(Error::Refused { status, .. }) if status == 404 && may_be_deleted => Ok(()),
            answer => answer.map(drop).inspect_err(|error| may_be_deleted |= error.is_in_doubt()),
        })
    }

    /// Streams a file to the server and its answer back. A reader cannot be read twice, so there is no retry.
    pub fn upload(
        &self,
        path: &str,
        query: &QueryPairs,
        file: &mut dyn Read,
    ) -> Result<impl Read + use<>, Error> {
        // Waiting for the go-ahead turns a wrong token into a 401, not a connection reset in mid-file.
        let request = self
            .request(Method::POST, path, query)
            .header(header::CONTENT_TYPE, "application/octet-stream")
            .header(header::EXPECT, "100-continue");
        Ok(self.run(request, SendBody::from_reader(file), None)?.into_body().into_reader())
    }

    /// Streams an answer of any length. Reading fails if the server breaks off before the end.
    pub fn download(&self, path: &str, query: &QueryPairs) -> Result<impl Read + use<>, Error> {
        retrying(|| self.run(self.request(Method::GET, path, query), (), None))
            .map(|response| response.into_body().into_reader())
    }

    /// Asks once: whoever checks health has a retry policy of their own.
    pub(super) fn check_ready(&self) -> anyhow::Result<()> {
        match self.run(self.request(Method::GET, "/readyz", &[]), (), Some(READY_TIMEOUT)) {
            Ok(_) => Ok(()),
            Err(Error::Refused { status, .. } | Error::Foreign { status, .. }) => {
                anyhow::bail!("{} is not ready: /readyz answered {status}", self.server)
            }
            Err(error) => Err(error.into()),
        }
    }

    fn request(&self, method: Method, path: &str, query: &QueryPairs) -> request::Builder {
        let pairs = query.iter().filter_map(|&(name, value)| Some((name, value?)));
        let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        let mark = if query.is_empty() { "" } else { "?" };
        let request = Request::builder().method(method).uri(format!("{}{path}{mark}{query}", self.server));
        match &self.token {
            Some(token) => request.header(header::AUTHORIZATION, format!("Bearer {token}")),
            None => request,
        }
    }

    fn run(
        &self,
        request: request::Builder,
        body: impl AsSendBody,
        timeout: Option<Duration>,
    ) -> Result<Response<Body>, Error> {
        let request = request.body(body).map_err(|cause| self.transport(cause.into()))?;
        let request = self.agent.configure_request(request).timeout_global(timeout).build();
        let response = self.agent.run(request).map_err(|cause| self.transport(cause))?;
        if response.status().is_success() {
            // Only a client that is newer than its server sends any.
            if let Some(names) = response.headers().get("linkstone-ignored-parameters") {
                let names = String::from_utf8_lossy(names.as_bytes());
                output::note(format_args!(
                    "warning: the server does not know these, and has ignored them: {names}"
                ));
            }
            Ok(response)
        } else {
            Err(Error::from_response(&self.server, response))
        }
    }

    fn json<T: DeserializeOwned>(&self, response: Response<Body>) -> Result<T, Error> {
        let status = response.status();
        let body = response.into_body().into_with_config().limit(MAX_JSON_BYTES).read_to_vec();
        serde_json::from_slice(&body.map_err(|cause| self.transport(cause))?).map_err(|cause| {
            let what = format!("with something else than the API's JSON ({cause})");
            Error::Foreign { server: self.server.clone(), status, what, retry_after: None }
        })
    }

    fn transport(&self, cause: ureq::Error) -> Error {
        Error::Transport { server: self.server.clone(), cause }
    }
}

/// A client for this URL's host. It follows no redirect.
pub(super) fn agent(url: &Url) -> Agent {
    let mut config = Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .user_agent(concat!("linkstone/", env!("CARGO_PKG_VERSION")))
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_per_read(Some(STREAM_IDLE_TIMEOUT))
        .timeout_per_write(Some(STREAM_IDLE_TIMEOUT));
    if is_loopback(url) {
        // HTTP_PROXY would carry the local admin token off the machine.
        config = config.proxy(None);
    }
    if url.scheme() == "https" {
        config = config.tls_config(linkstone_server::https_client_config());
    }
    config.build().into()
}

/// Any text as one segment of a path.
pub fn segment(text: &str) -> String {
    String::from_iter(url::form_urlencoded::byte_serialize(text.as_bytes())).replace('+', "%20")
}

/// A server that was never reached fails at once. One that was, and may be restarting, gets every attempt.
fn retrying<T>(mut attempt: impl FnMut() -> Result<T, Error>) -> Result<T, Error> {
    let mut in_doubt = None;
    let mut attempts = 0;
    loop {
        let error = match attempt() {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        attempts += 1;
        let restarting = attempts > 1 && matches!(error, Error::Transport { .. });
        let Some(asked) = error.retry_after().or(restarting.then_some(Duration::ZERO)) else {
            return Err(error);
        };
        if attempts == MAX_ATTEMPTS || asked > MAX_PAUSE {
            // A later refusal to connect must not hide that an earlier attempt may have taken effect.
            return Err(in_doubt.filter(|_| !error.is_in_doubt()).unwrap_or(error));
        }
        let pause = asked.max(FIRST_PAUSE * 2u32.pow(attempts - 1));
        let cause = error.to_string();
        output::note(format_args!(
            "{}; trying again in {pause:.1?}",
            cause.lines().next().unwrap_or_default()
        ));
        thread::sleep(pause);
        if error.is_in_doubt() {
            in_doubt = Some(error);
        }
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
