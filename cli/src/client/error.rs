//! Why a request failed, and what to do about it.

use std::{io::ErrorKind, time::Duration};

use linkstone_api_types::ProblemBody;
use ureq::{
    Body,
    http::{Response, StatusCode, header},
};

use crate::output::printable;

const MAX_PROBLEM_BYTES: u64 = 64 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no answer from {server}: {cause}\n{}", transport_advice(.cause))]
    Transport { server: String, cause: ureq::Error },
    #[error("{} ({}){}", printable(&.problem.detail), printable(&.problem.code), advice(*.status, .problem))]
    Refused { status: StatusCode, problem: Box<ProblemBody>, retry_after: Option<Duration> },
    /// An answer that the API never gives: from a proxy, or from another program.
    #[error("{server} answered {what}\nCheck that --url is Linkstone's address, and that the server is up.")]
    Foreign { server: String, status: StatusCode, what: String, retry_after: Option<Duration> },
}

impl Error {
    pub(super) fn from_response(server: &str, response: Response<Body>) -> Self {
        let (head, body) = response.into_parts();
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        let (status, retry_after) = (head.status, header(header::RETRY_AFTER).and_then(parse_retry_after));
        let body = body.into_with_config().limit(MAX_PROBLEM_BYTES).read_to_vec().unwrap_or_default();
        if let Ok(problem) = serde_json::from_slice(&body) {
            return Self::Refused { status, problem, retry_after };
        }
        let what = match header(header::LOCATION) {
            Some(location) => format!("with a redirect to {location}, which the token must not follow"),
            None => status.to_string(),
        };
        Self::Foreign { server: server.to_owned(), status, what, retry_after }
    }

    /// Whether the request may have taken effect all the same.
    pub(super) fn is_in_doubt(&self) -> bool {
        match self {
            Self::Transport { cause, .. } => !never_connected(cause),
            Self::Refused { status, .. } | Self::Foreign { status, .. } => status.is_server_error(),
        }
    }

    /// The least time to wait before the same request is worth sending again, if it ever is.
    pub(super) fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Transport { cause, .. } => (!never_connected(cause)).then_some(Duration::ZERO),
            Self::Refused { status, retry_after, .. } | Self::Foreign { status, retry_after, .. } => {
                matches!(status.as_u16(), 429 | 502..=504).then(|| retry_after.unwrap_or_default())
            }
        }
    }
}

fn never_connected(cause: &ureq::Error) -> bool {
    match cause {
        // A failed TLS handshake arrives as invalid data.
        ureq::Error::Io(error) => {
            matches!(error.kind(), ErrorKind::ConnectionRefused | ErrorKind::InvalidData)
        }
        ureq::Error::Timeout(phase) => matches!(phase, ureq::Timeout::Resolve | ureq::Timeout::Connect),
        ureq::Error::Protocol(_) | ureq::Error::BodyStalled => false,
        _ => true,
    }
}

/// Seconds, or the date that a proxy may send instead.
fn parse_retry_after(text: &str) -> Option<Duration> {
    text.parse().map(Duration::from_secs).ok().or_else(|| {
        (chrono::DateTime::parse_from_rfc2822(text).ok()?.to_utc() - chrono::Utc::now()).to_std().ok()
    })
}

fn transport_advice(cause: &ureq::Error) -> &'static str {
    match cause {
        ureq::Error::Io(error) if error.kind() == ErrorKind::InvalidData => {
            "Check that the server speaks HTTPS. For a private certificate authority, set SSL_CERT_FILE."
        }
        _ if never_connected(cause) => {
            "Start the server with `linkstone serve`, or give its address with --url."
        }
        _ => "Check the network and the server's log, then try again.",
    }
}

fn advice(status: StatusCode, problem: &ProblemBody) -> &'static str {
    match (status.as_u16(), problem.code.as_str()) {
        (_, "alias_taken") => "\nChoose another --alias, or leave it out for a random one.",
        (_, "password_needed") => "\nUse `linkstone link edit` with --password or --no-password.",
        (_, "idempotency_key_reused") => "\nSend exactly the first request again, or use a new key.",
        (_, "domain_not_allowed") => "\n`linkstone domain list` shows the domains that this token may use.",
        (_, "owner_suspended") => "\nAn admin can end the suspension with `linkstone owner resume`.",
        (401, _) => {
            "\nCheck --token or LINKSTONE_TOKEN. On the server, `linkstone token create` makes a new one."
        }
        (403, _) => "\nAsk an admin to do this, or for a token with a wider scope.",
        (404, _) if problem.detail.split(' ').any(|word| word == "link") => {
            "\n`linkstone link list` shows the links that this token can see."
        }
        (429, _) => "\nWait a little, then try again.",
        (500.., _) => "\nTry again shortly. If it lasts, the server's log has the cause.",
        _ => "",
    }
}
