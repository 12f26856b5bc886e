//! Asks for one URL as a visitor's browser would follow it, and judges the outcome. No body is ever read.

use std::{
    io::ErrorKind,
    sync::{Arc, OnceLock},
    time::Duration,
};

use linkstone_domain::Verdict;
use rustls::CertificateError;
use ureq::{
    Agent,
    http::{Method, Request, StatusCode, header},
    unversioned::resolver::DefaultResolver,
};
use url::Url;

use super::pace::Pace;
use crate::outbound::{self, PrivateAddress, WebhookSettings};

const MAX_REDIRECTS: usize = 5;
/// For each of the lookup, the connection and the answer. Only a limit of its own tells which of them took too long.
const STEP_TIMEOUT: Duration = Duration::from_millis(4500);

pub struct Prober {
    settings: WebhookSettings,
    agent: OnceLock<Agent>,
    user_agent: String,
    pace: Pace,
}

enum Answer {
    Redirect(Url),
    Status(StatusCode),
    Error(Verdict),
}

impl Prober {
    pub fn new(settings: WebhookSettings, base_url: &Url) -> Self {
        let user_agent = format!("LinkstoneBot/{} (link check; +{base_url})", env!("CARGO_PKG_VERSION"));
        Self { settings, agent: OnceLock::new(), user_agent, pace: Pace::new() }
    }

    /// Each hop is a request of its own, so each passes the check of addresses and waits for its site's turn.
    pub async fn check(self: &Arc<Self>, mut url: Url) -> Verdict {
        for _ in 0..=MAX_REDIRECTS {
            // It leads on to an app, which is as far as anyone can follow.
            if !matches!(url.scheme(), "http" | "https") {
                return Verdict::Works;
            }
            let mut answer = self.ask(Method::HEAD, &url).await;
            if answer.may_differ_for_get() {
                answer = self.ask(Method::GET, &url).await;
            }
            match answer {
                Answer::Redirect(next) => url = next,
                Answer::Status(status) => return judge_status(status),
                Answer::Error(verdict) => return verdict,
            }
        }
        // A site that wants a cookie does this to a client that keeps none.
        Verdict::Unknown(format!("it redirects more than {MAX_REDIRECTS} times"))
    }

    async fn ask(self: &Arc<Self>, method: Method, url: &Url) -> Answer {
        let prober = self.clone();
        let target = url.clone();
        let request = outbound::on_a_thread(move || prober.send(method, &target));
        let answer = self.pace.in_turn(url, request).await;
        answer.unwrap_or_else(|_| Answer::Error(Verdict::Unknown("this server could not ask".into())))
    }

    fn send(&self, method: Method, url: &Url) -> Answer {
        let agent = self.agent.get_or_init(|| outbound::agent(DefaultResolver::default(), self.settings));
        let request = Request::builder()
            .method(method)
            .uri(&url[..url::Position::AfterQuery])
            .header(header::USER_AGENT, &self.user_agent)
            // A kept connection that the site has closed meanwhile would look like a failure.
            .header(header::CONNECTION, "close")
            .body(());
        let run = |request| {
            let step = Some(STEP_TIMEOUT);
            let config = agent.configure_request(request);
            agent.run(config.timeout_resolve(step).timeout_connect(step).timeout_recv_response(step).build())
        };
        let response = match request.map_err(ureq::Error::from).and_then(run) {
            Ok(response) => response,
            Err(error) => return Answer::Error(judge_error(&error)),
        };
        let location = response.headers().get(header::LOCATION);
        let next = location.and_then(|location| url.join(&String::from_utf8_lossy(location.as_bytes())).ok());
        match next {
            Some(next) if response.status().is_redirection() => Answer::Redirect(next),
            _ => Answer::Status(response.status()),
        }
    }
}

impl Answer {
    /// Many servers get `HEAD` wrong, in every way. One that asks for less traffic is not asked again.
    fn may_differ_for_get(&self) -> bool {
        match self {
            Self::Redirect(_) => false,
            Self::Status(status) => !status.is_success() && *status != StatusCode::TOO_MANY_REQUESTS,
            // These come before any request is sent.
            Self::Error(Verdict::Fails(_)) => false,
            Self::Error(_) => true,
        }
    }
}

fn judge_status(status: StatusCode) -> Verdict {
    let reason = format!("it answers {} {}", status.as_u16(), status.canonical_reason().unwrap_or_default());
    let reason = reason.trim_end().to_owned();
    match status.as_u16() {
        200..300 => Verdict::Works,
        404 | 410 | 500 | 502..600 => Verdict::Fails(reason),
        _ => Verdict::Unknown(reason),
    }
}

/// It fails only what a visitor would meet too. This server's own trouble, such as having no network, is unknown.
fn judge_error(error: &ureq::Error) -> Verdict {
    let fails = |reason: &str| Verdict::Fails(reason.to_owned());
    let unknown = |reason: &str| Verdict::Unknown(reason.to_owned());
    let cause = match error {
        ureq::Error::Io(cause) => cause,
        ureq::Error::HostNotFound => return fails("its host's name does not exist"),
        ureq::Error::Timeout(ureq::Timeout::Resolve) => {
            return unknown("its host's name cannot be looked up");
        }
        ureq::Error::Timeout(ureq::Timeout::Connect) => return fails("its host does not answer"),
        // Guards against bots often hold a request without an answer.
        ureq::Error::Timeout(_) => return unknown("it accepts, and is slow to answer"),
        _ => return unknown("its answer cannot be read"),
    };
    if cause.get_ref().is_some_and(|inner| inner.is::<PrivateAddress>()) {
        return unknown("it has a private address, which is never asked");
    }
    if let Some(rustls::Error::InvalidCertificate(fault)) =
        cause.get_ref().and_then(|inner| inner.downcast_ref())
    {
        return match fault {
            CertificateError::Expired | CertificateError::ExpiredContext { .. } => {
                fails("its certificate has expired")
            }
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
                fails("its certificate is for another name")
            }
            // Browsers fetch the missing part of a chain, and know other authorities.
            _ => unknown("its certificate cannot be verified"),
        };
    }
    // The standard library keeps only the resolver's text. These are glibc's and musl's for a name that does not exist.
    let text = cause.to_string();
    if ["not known", "No address associated", "does not resolve"].iter().any(|part| text.contains(part)) {
        return fails("its host's name does not exist");
    }
    match cause.kind() {
        ErrorKind::ConnectionRefused => fails("its host refuses connections"),
        ErrorKind::HostUnreachable => fails("its host cannot be reached"),
        _ => unknown("no connection could be made"),
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::{BufRead, BufReader, Write},
        net::{SocketAddr, TcpListener},
    };

    use ureq::{
        config::Config,
        http::Uri,
        unversioned::{
            resolver::{ResolvedSocketAddrs, Resolver},
            transport::{DefaultConnector, NextTimeout},
        },
    };

    use super::*;
    use crate::outbound::Guard;

    /// Lets a server on loopback stand for the public site `public.test`. Every other host meets the real guard.
    #[derive(Debug)]
    struct OnePublicSite(SocketAddr);

    impl Resolver for OnePublicSite {
        fn resolve(
            &self,
            uri: &Uri,
            config: &Config,
            timeout: NextTimeout,
        ) -> Result<ResolvedSocketAddrs, ureq::Error> {
            if uri.host() != Some("public.test") {
                let guard = Guard { resolver: DefaultResolver::default(), allow_private: false };
                return guard.resolve(uri, config, timeout);
            }
            let mut addresses = self.empty();
            addresses.push(self.0);
            Ok(addresses)
        }
    }

    #[tokio::test]
    async fn a_redirect_from_a_public_site_to_a_private_address_is_not_followed() {
        let private = TcpListener::bind("127.0.0.1:0").unwrap();
        let public = TcpListener::bind("127.0.0.1:0").unwrap();
        let prober = Arc::new(Prober::new(WebhookSettings::default(), &"https://s.example".parse().unwrap()));
        let config = outbound::agent(DefaultResolver::default(), WebhookSettings::default()).config().clone();
        let resolver = OnePublicSite(public.local_addr().unwrap());
        prober.agent.set(Agent::with_parts(config, DefaultConnector::default(), resolver)).unwrap();
        let redirect =
            format!("HTTP/1.1 302 Found\r\nLocation: http://{}/\r\n\r\n", private.local_addr().unwrap());
        std::thread::spawn(move || {
            let (mut connection, _) = public.accept().unwrap();
            BufReader::new(&connection).lines().find(|line| line.as_ref().unwrap().is_empty());
            connection.write_all(redirect.as_bytes()).unwrap();
        });

        let verdict = prober.check("http://public.test/".parse().unwrap()).await;

        assert_eq!(verdict, Verdict::Unknown("it has a private address, which is never asked".into()));
        private.set_nonblocking(true).unwrap();
        assert_eq!(private.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    }

    #[test]
    fn a_site_that_accepts_and_never_answers_is_unknown() {
        let silent = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/", silent.local_addr().unwrap()).parse().unwrap();
        let prober = Prober::new(WebhookSettings { allow_private: true, ..Default::default() }, &url);

        let Answer::Error(verdict) = prober.send(Method::HEAD, &url) else { panic!("it has answered") };

        assert_eq!(verdict, Verdict::Unknown("it accepts, and is slow to answer".into()));
    }

    #[test]
    fn a_name_that_does_not_exist_fails_but_a_resolver_that_is_away_does_not() {
        let lookup = |text: &str| {
            judge_error(
                &std::io::Error::other(format!("failed to lookup address information: {text}")).into(),
            )
        };
        assert!(matches!(lookup("Name or service not known"), Verdict::Fails(_)));
        assert!(matches!(lookup("Temporary failure in name resolution"), Verdict::Unknown(_)));
    }
}
