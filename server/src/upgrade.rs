//! What the plain port does beside HTTPS. Visitors are redirected as ever. Whatever has or asks for a secret is sent on.

use std::{
    net::{IpAddr, Ipv4Addr},
    sync::Arc,
};

use axum::{
    body::Body,
    http::{HeaderValue, Response, StatusCode, Uri, header, request::Parts, uri::Authority},
    response::IntoResponse,
};
use linkstone_api::Refused;
use linkstone_service_core::{Problem, ProblemKind};
use linkstone_tls::Certificates;
use url::Url;

pub struct Upgrade {
    certificates: Arc<Certificates>,
    /// That of `--base-url`, if it was given.
    base_host: Option<String>,
    /// As the world sees it.
    port: u16,
}

/// What was asked for. It is cheap to keep while a request is answered.
pub struct Asked {
    uri: Uri,
    host: Option<HeaderValue>,
    is_safe: bool,
}

impl Upgrade {
    pub fn new(certificates: Arc<Certificates>, base_url: Option<&Url>, listening_port: u16) -> Self {
        let public_port = base_url.filter(|url| url.scheme() == "https").and_then(Url::port_or_known_default);
        let base_host = base_url.and_then(Url::host_str).map(str::to_owned);
        Self { certificates, base_host, port: public_port.unwrap_or(listening_port) }
    }

    /// Whether a page with a form should move to HTTPS. On this machine it may stay, when it is asked for by address:
    /// that is the way in through a tunnel while there is no certificate.
    pub fn moves_page(request: &Asked, peer: IpAddr) -> bool {
        if !peer.is_loopback() {
            return true;
        }
        let is_name =
            |host: String| host.contains('.') && !host.starts_with('[') && host.parse::<Ipv4Addr>().is_err();
        request.is_safe && request.host().is_some_and(is_name)
    }

    /// A form that was sent in the clear is not sent again: the browser gets its page anew. A host without a certificate
    /// gives way to the base URL's, unless it is an added domain, whose paths mean other links.
    pub fn send_on(&self, request: &Asked, is_added_domain: bool) -> Response<Body> {
        let own = request.host();
        let keeps_host = own.as_ref().is_some_and(|host| is_added_domain || self.certificates.serves(host));
        let host = if keeps_host { own } else { self.base_host.clone().or(own) };
        let port = if self.port == 443 { String::new() } else { format!(":{}", self.port) };
        let target = request.uri.path_and_query().map_or("/", |target| target.as_str());
        let Some(Ok(location)) =
            host.map(|host| HeaderValue::try_from(format!("https://{host}{port}{target}")))
        else {
            return (StatusCode::BAD_REQUEST, "Ask for this over HTTPS.\n").into_response();
        };
        let status = if request.is_safe { StatusCode::PERMANENT_REDIRECT } else { StatusCode::SEE_OTHER };
        let no_store = HeaderValue::from_static("private, no-store");
        (status, [(header::LOCATION, location), (header::CACHE_CONTROL, no_store)]).into_response()
    }

    /// A client that was redirected would go on sending its token in the clear, and nobody would notice.
    pub fn refuse_api() -> Response<Body> {
        let detail = "the API takes requests only over HTTPS; a token that was sent here may have been read on the way";
        let problem = Problem::new(ProblemKind::Forbidden, "https_required", detail);
        ([(header::CACHE_CONTROL, "private, no-store")], Refused(problem)).into_response()
    }

    pub fn note_visit(&self, request: &Asked) {
        if let Some(host) = request.host() {
            self.certificates.note_visit(&host);
        }
    }
}

impl Asked {
    pub fn of(request: &Parts) -> Self {
        let host = request.headers.get(header::HOST).cloned();
        Self { uri: request.uri.clone(), host, is_safe: request.method.is_safe() }
    }

    /// In lower case, and without a port.
    pub fn host(&self) -> Option<String> {
        let authority = match self.uri.authority() {
            Some(authority) => authority.clone(),
            None => Authority::try_from(self.host.as_ref()?.as_bytes()).ok()?,
        };
        Some(authority.host().trim_end_matches('.').to_ascii_lowercase())
    }
}
