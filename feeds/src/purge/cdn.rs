//! How each CDN is asked to purge tags, and how it says that it has.

use std::{
    fmt,
    sync::{Arc, OnceLock},
    thread,
    time::Duration,
};

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use ureq::{
    Agent,
    http::{Request, Response, StatusCode},
    tls::TlsConfig,
};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ANSWER_BYTES: u64 = 256 * 1024;
const MAX_CAUSE_CHARS: usize = 300;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(600);
/// Cloudflare's code for its limit on purges.
const CLOUDFLARE_RATE_LIMIT: u64 = 1134;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cdn {
    Cloudflare,
    Fastly,
    /// With the `xkey` module, and `packaging/varnish.vcl`.
    Varnish,
}

/// Start from [`PurgeSettings::new`], and set what differs.
#[derive(Clone)]
pub struct PurgeSettings {
    pub cdn: Cdn,
    /// One for each zone, service or server. Each gets every purge.
    pub urls: Vec<String>,
    pub token: Option<String>,
    /// The longest that a node's answer can take to be stored by the CDN.
    pub repeat_after: Duration,
    /// Says which certificate authorities are trusted. It is called once, for the first purge.
    pub tls: fn() -> TlsConfig,
}

pub(super) struct Client {
    settings: PurgeSettings,
    agent: OnceLock<Agent>,
}

pub(super) struct Failure {
    pub cause: String,
    pub is_rate_limit: bool,
    /// Zero unless the CDN has said.
    pub retry_after: Duration,
}

impl Cdn {
    /// The name of the header that carries an answer's tags, and what stands between them.
    pub fn tag_header(self) -> (&'static str, char) {
        match self {
            Self::Cloudflare => ("cache-tag", ','),
            Self::Fastly => ("surrogate-key", ' '),
            Self::Varnish => ("xkey", ' '),
        }
    }

    /// In one request. Varnish takes them in a header, which by default may have 8 KiB.
    pub(super) fn max_tags(self) -> usize {
        match self {
            Self::Cloudflare => 100,
            Self::Fastly => 256,
            Self::Varnish => 200,
        }
    }

    /// The least time between requests. Cloudflare's Pro plan allows five a second, and a lower limit shows as 429.
    pub(super) fn request_interval(self) -> Duration {
        match self {
            Self::Cloudflare | Self::Fastly => Duration::from_millis(200),
            Self::Varnish => Duration::ZERO,
        }
    }
}

impl PurgeSettings {
    pub fn new(cdn: Cdn, urls: Vec<String>) -> Self {
        // The shipped VCL keeps no answer whose fetch was slow, so a second is enough there.
        let repeat_after = Duration::from_secs(if cdn == Cdn::Varnish { 1 } else { 15 });
        Self { cdn, urls, token: None, repeat_after, tls: TlsConfig::default }
    }
}

impl PartialEq for PurgeSettings {
    fn eq(&self, other: &Self) -> bool {
        (self.cdn, &self.urls, &self.token, self.repeat_after)
            == (other.cdn, &other.urls, &other.token, other.repeat_after)
    }
}

/// Leaves out the token.
impl fmt::Debug for PurgeSettings {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("PurgeSettings").field("cdn", &self.cdn).finish_non_exhaustive()
    }
}

impl Client {
    pub(super) fn new(settings: PurgeSettings) -> Self {
        Self { settings, agent: OnceLock::new() }
    }

    /// Succeeds only if every URL has confirmed every tag.
    ///
    /// The client blocks, so each request gets a thread of its own. One from the runtime's pool would hold up a shutdown.
    pub(super) async fn purge(self: Arc<Self>, tags: Vec<String>) -> Result<(), Failure> {
        let purge_at = async |url: &String| {
            let (client, url, tags, (done, outcome)) =
                (self.clone(), url.clone(), tags.clone(), oneshot::channel());
            let request = move || drop(done.send(client.purge_at(&url, &tags)));
            thread::Builder::new().name("purge".into()).spawn(request).map_err(Failure::new)?;
            outcome.await.map_err(Failure::new)?
        };
        let outcomes = join_all(self.settings.urls.iter().map(purge_at)).await;
        outcomes
            .into_iter()
            .filter_map(Result::err)
            .max_by_key(|failure| failure.retry_after)
            .map_or(Ok(()), Err)
    }

    fn purge_at(&self, url: &str, tags: &[String]) -> Result<(), Failure> {
        let request = self.request(url, tags).map_err(Failure::new)?;
        let server = request.uri().host().unwrap_or_default().to_owned();
        let answer = self.agent.get_or_init(|| agent(&self.settings)).run(request);
        let (head, body) =
            answer.map_err(|cause| Failure::new(format_args!("{server}: {cause}")))?.into_parts();
        let body = body.into_with_config().limit(MAX_ANSWER_BYTES).read_to_vec().unwrap_or_default();
        let answer = Response::from_parts(head, serde_json::from_slice(&body).unwrap_or(Value::Null));
        check(self.settings.cdn, &answer, tags).map_err(|problem| Failure {
            is_rate_limit: answer.status() == StatusCode::TOO_MANY_REQUESTS
                || answer.body()["errors"][0]["code"] == CLOUDFLARE_RATE_LIMIT,
            retry_after: retry_after(&answer).unwrap_or_default(),
            ..Failure::new(format_args!("{server} answered {}: {problem}", answer.status()))
        })
    }

    fn request(&self, url: &str, tags: &[String]) -> Result<Request<String>, ureq::http::Error> {
        let PurgeSettings { cdn, token, .. } = &self.settings;
        let request = match (cdn, token) {
            (_, None) => Request::builder(),
            (Cdn::Fastly, Some(token)) => Request::builder().header("fastly-key", token),
            (_, Some(token)) => Request::builder().header("authorization", format!("Bearer {token}")),
        };
        let body = match cdn {
            Cdn::Cloudflare => json!({"tags": tags}),
            Cdn::Fastly => json!({"surrogate_keys": tags}),
            Cdn::Varnish => {
                return request
                    .method("PURGE")
                    .uri(url)
                    .header("xkey-purge", tags.join(" "))
                    .body(String::new());
            }
        };
        let request = request.method("POST").uri(url).header("accept", "application/json");
        request.header("content-type", "application/json").body(body.to_string())
    }
}

impl Failure {
    fn new(cause: impl fmt::Display) -> Self {
        let cause = cause.to_string().chars().filter(|c| !c.is_control()).take(MAX_CAUSE_CHARS).collect();
        Self { cause, is_rate_limit: false, retry_after: Duration::ZERO }
    }
}

fn agent(settings: &PurgeSettings) -> Agent {
    let config = Agent::config_builder()
        .http_status_as_error(false)
        .allow_non_standard_methods(true)
        // The token goes to the operator's URL and nowhere else.
        .max_redirects(0)
        .proxy(None)
        .timeout_global(Some(TIMEOUT))
        .user_agent(concat!("linkstone/", env!("CARGO_PKG_VERSION")))
        .tls_config((settings.tls)());
    config.build().into()
}

/// A 200 alone proves nothing, since any server at a mistyped URL may give it.
fn check(cdn: Cdn, answer: &Response<Value>, tags: &[String]) -> Result<(), String> {
    let body = answer.body();
    let (is_confirmed, message) = match cdn {
        Cdn::Cloudflare => (body["success"] == true, body["errors"][0]["message"].as_str()),
        Cdn::Fastly => (tags.iter().all(|tag| body[tag].is_string()), body["msg"].as_str()),
        Cdn::Varnish => (answer.headers().contains_key("xkey-purged"), None),
    };
    if answer.status().is_success() && is_confirmed {
        Ok(())
    } else {
        Err(message.unwrap_or("it did not confirm the purge").to_owned())
    }
}

fn retry_after(answer: &Response<Value>) -> Option<Duration> {
    let seconds = answer.headers().get("retry-after")?.to_str().ok()?.trim().parse().ok()?;
    Some(Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER))
}
