//! One signed HTTP request, as Standard Webhooks specifies, to an address that is not private.

use std::{
    io,
    net::IpAddr,
    sync::{Arc, OnceLock},
    thread,
    time::{Duration, SystemTime},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use linkstone_domain::is_private_address;
use sha2::Sha256;
use tokio::sync::oneshot;
use ureq::{
    Agent,
    config::Config,
    http::{StatusCode, Uri, header},
    tls::TlsConfig,
    unversioned::{
        resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver},
        transport::{DefaultConnector, NextTimeout},
    },
};

/// From the lookup of the name to the end of the answer, as Standard Webhooks advises.
pub const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_HEADER_BYTES: usize = 16 * 1024;
/// So much of an answer is read and dropped, so that the connection can be used again.
const MAX_ANSWER_BYTES: u64 = 4096;
const MAX_ERROR_CHARS: usize = 200;
const SECRET_PREFIX: &str = "whsec_";

pub struct Message {
    pub url: String,
    pub secret: String,
    /// The same for each attempt.
    pub id: String,
    pub body: Vec<u8>,
}

/// Start from the default, and set what differs.
#[derive(Clone, Copy, Debug)]
pub struct WebhookSettings {
    /// Whether to post to loopback, private and link-local addresses.
    pub allow_private: bool,
    /// Says which certificate authorities are trusted. It is called once, for the first message.
    pub tls: fn() -> TlsConfig,
}

impl Default for WebhookSettings {
    fn default() -> Self {
        Self { allow_private: false, tls: TlsConfig::default }
    }
}

/// Why a message was not accepted.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Failure {
    /// For the feed's owner. It holds nothing of the answer but its status.
    pub cause: String,
    pub status: Option<StatusCode>,
    pub retry_after: Option<Duration>,
}

impl<T: Into<String>> From<T> for Failure {
    fn from(cause: T) -> Self {
        Self { cause: cause.into(), ..Self::default() }
    }
}

pub struct Sender {
    settings: WebhookSettings,
    agent: OnceLock<Agent>,
}

/// Refuses a name if any of its addresses is private. The connection goes to the very addresses that were checked, so a
/// name that changes its answer gains nothing.
#[derive(Debug)]
struct Guard<R> {
    resolver: R,
    allow_private: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("the URL's host has a private address; the operator can accept these with --allow-private-webhooks")]
struct PrivateAddress;

pub fn new_secret() -> String {
    format!("{SECRET_PREFIX}{}", BASE64_STANDARD.encode(rand::random::<[u8; 32]>()))
}

impl Sender {
    pub fn new(settings: WebhookSettings) -> Self {
        Self { settings, agent: OnceLock::new() }
    }

    /// The client blocks, so it gets a thread of its own. One from the runtime's pool would hold up a shutdown.
    pub async fn post(self: Arc<Self>, message: Message) -> Result<(), Failure> {
        let (done, outcome) = oneshot::channel();
        let post = move || {
            let agent = self.agent.get_or_init(|| agent(DefaultResolver::default(), self.settings));
            done.send(post(agent, &message)).ok();
        };
        thread::Builder::new()
            .name("webhook".into())
            .spawn(post)
            .map_err(|cause| format!("the server is overloaded: {cause}"))?;
        outcome.await.map_err(|_| "the server failed to make the request")?
    }
}

fn agent(resolver: impl Resolver, WebhookSettings { allow_private, tls }: WebhookSettings) -> Agent {
    let config = Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        // A proxy would resolve the name itself, past the guard.
        .proxy(None)
        .timeout_global(Some(TIMEOUT))
        .max_response_header_size(MAX_HEADER_BYTES)
        .user_agent(concat!("linkstone/", env!("CARGO_PKG_VERSION")))
        .tls_config(tls());
    Agent::with_parts(config.build(), DefaultConnector::default(), Guard { resolver, allow_private })
}

fn post(agent: &Agent, message: &Message) -> Result<(), Failure> {
    let timestamp = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().to_string();
    let answer = agent
        .post(&message.url)
        .content_type("application/json")
        .header("webhook-id", &message.id)
        .header("webhook-timestamp", &timestamp)
        .header("webhook-signature", signature(message, &timestamp).ok_or("the feed's secret is damaged")?)
        .send(&message.body[..]);
    let answer = answer.map_err(|cause| match cause {
        ureq::Error::Timeout(_) => format!("no answer within {} s", TIMEOUT.as_secs()),
        ureq::Error::Io(cause) => cause.to_string(),
        cause => cause.to_string(),
    });
    let answer = answer.map_err(|cause| {
        String::from_iter(cause.chars().filter(|c| !c.is_control()).take(MAX_ERROR_CHARS))
    })?;
    let status = answer.status();
    let retry_after =
        answer.headers().get(header::RETRY_AFTER).and_then(|value| wait_asked_for(value.to_str().ok()?));
    answer.into_body().into_with_config().limit(MAX_ANSWER_BYTES).read_to_vec().ok();
    let cause = match status.as_u16() {
        200..300 => return Ok(()),
        300..400 => format!("the receiver answered {status}, and no redirect is followed"),
        _ => format!("the receiver answered {status}"),
    };
    Err(Failure { cause, status: Some(status), retry_after })
}

/// `Retry-After` holds seconds or a date.
fn wait_asked_for(retry_after: &str) -> Option<Duration> {
    if let Ok(seconds) = retry_after.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    httpdate::parse_http_date(retry_after).ok()?.duration_since(SystemTime::now()).ok()
}

fn signature(message: &Message, timestamp: &str) -> Option<String> {
    let key = BASE64_STANDARD.decode(message.secret.strip_prefix(SECRET_PREFIX)?).ok()?;
    let mac = Hmac::<Sha256>::new_from_slice(&key).ok()?.chain_update(format!("{}.{timestamp}.", message.id));
    Some(format!("v1,{}", BASE64_STANDARD.encode(mac.chain_update(&message.body).finalize().into_bytes())))
}

impl<R: Resolver> Resolver for Guard<R> {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let addresses = self.resolver.resolve(uri, config, timeout)?;
        if !self.allow_private && !addresses.iter().all(|address| is_public(address.ip())) {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, PrivateAddress).into());
        }
        Ok(addresses)
    }
}

/// Stricter than the rule for destinations, since here the service itself connects.
fn is_public(address: IpAddr) -> bool {
    let is_reserved = match address.to_canonical() {
        IpAddr::V4(address) => {
            matches!(address.octets(), [192, 0, 0, _] | [198, 18 | 19, ..] | [224..=255, ..])
        }
        // Multicast, Teredo, and translation for local use.
        IpAddr::V6(address) => {
            matches!(address.segments(), [0xff00..=0xffff, ..] | [0x2001, 0, ..] | [0x64, 0xff9b, 1, ..])
        }
    };
    !is_reserved && !is_private_address(address)
}

#[cfg(test)]
mod tests {
    use std::{
        io::{BufRead, BufReader, Write},
        net::{SocketAddr, TcpListener},
    };

    use super::*;

    /// Answers every name with one address.
    #[derive(Debug)]
    struct StandIn(SocketAddr);

    impl Resolver for StandIn {
        fn resolve(&self, _: &Uri, _: &Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
            let mut addresses = self.empty();
            addresses.push(self.0);
            Ok(addresses)
        }
    }

    #[test]
    fn a_public_name_that_resolves_to_a_private_address_gets_no_connection() {
        let receiver = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = receiver.local_addr().unwrap();
        let message = Message {
            url: "http://hooks.example/".into(),
            secret: new_secret(),
            id: "msg".into(),
            body: Vec::new(),
        };

        let refusal = post(&agent(StandIn(address), WebhookSettings::default()), &message).unwrap_err();
        assert_eq!(refusal.cause, PrivateAddress.to_string());
        receiver.set_nonblocking(true).unwrap();
        assert_eq!(receiver.accept().unwrap_err().kind(), io::ErrorKind::WouldBlock);

        receiver.set_nonblocking(false).unwrap();
        thread::spawn(move || {
            let (mut connection, _) = receiver.accept().unwrap();
            BufReader::new(&connection).lines().find(|line| line.as_ref().unwrap().is_empty());
            connection.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
        });
        assert_eq!(
            post(
                &agent(StandIn(address), WebhookSettings { allow_private: true, ..Default::default() }),
                &message
            ),
            Ok(())
        );
    }

    /// Only judged, and never connected to.
    #[test]
    fn only_addresses_of_the_public_internet_pass() {
        let private = "127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 192.0.0.8 198.18.0.1 224.0.0.1 \
            255.255.255.255 :: ::1 ::ffff:10.0.0.1 ::ffff:224.0.0.1 fd00::1 fe80::1 ff02::1 64:ff9b::a00:1 64:ff9b:1::1 2002:a00:1:: 2001::1";
        for address in private.split_whitespace() {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        assert!(
            ["203.0.113.7", "172.32.0.1", "2001:db8::1"]
                .iter()
                .all(|address| is_public(address.parse().unwrap()))
        );
    }
}
