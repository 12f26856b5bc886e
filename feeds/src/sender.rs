//! One signed HTTP request, as Standard Webhooks specifies, to an address that is not private.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, SystemTime},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use ureq::{
    Agent,
    http::{StatusCode, header},
    unversioned::resolver::DefaultResolver,
};

use crate::outbound::{TIMEOUT, WebhookSettings, agent, on_a_thread};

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

pub fn new_secret() -> String {
    format!("{SECRET_PREFIX}{}", BASE64_STANDARD.encode(rand::random::<[u8; 32]>()))
}

impl Sender {
    pub fn new(settings: WebhookSettings) -> Self {
        Self { settings, agent: OnceLock::new() }
    }

    pub async fn post(self: Arc<Self>, message: Message) -> Result<(), Failure> {
        let post = move || {
            let agent = self.agent.get_or_init(|| agent(DefaultResolver::default(), self.settings));
            post(agent, &message)
        };
        on_a_thread(post).await?
    }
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

#[cfg(test)]
mod tests {
    use std::{
        io::{self, BufRead, BufReader, Write},
        net::{SocketAddr, TcpListener},
        thread,
    };

    use ureq::{
        config::Config,
        http::Uri,
        unversioned::{
            resolver::{ResolvedSocketAddrs, Resolver},
            transport::NextTimeout,
        },
    };

    use super::*;
    use crate::outbound::PrivateAddress;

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
}
