//! HTTPS to the authority, with bounds in time and bytes.

use std::{
    pin::Pin,
    sync::Arc,
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use chrono::TimeDelta;
use http::{HeaderMap, Request, StatusCode, header::RETRY_AFTER};
use http_body_util::{BodyExt, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use instant_acme::{BodyWrapper, BytesResponse, Error, HttpClient};
use parking_lot::Mutex;
use rustls::{ClientConfig, RootCertStore, crypto::aws_lc_rs};
use tokio::time::timeout;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 256 * 1024;

#[derive(Clone)]
pub struct Transport {
    client: Client<HttpsConnector<HttpConnector>, BodyWrapper<Bytes>>,
    last_refusal: Arc<Mutex<Option<Refusal>>>,
}

/// What the ACME client's errors leave out of an answer of 400 or above.
#[derive(Clone, Copy)]
pub struct Refusal {
    pub status: StatusCode,
    pub retry_after: Option<TimeDelta>,
}

impl Transport {
    /// Trusts the system's authorities, or those in `SSL_CERT_FILE`. An image without any gets Mozilla's.
    pub fn new() -> Result<Self, rustls::Error> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        if roots.is_empty() {
            roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
        }
        let config = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let connector =
            HttpsConnectorBuilder::new().with_tls_config(config).https_only().enable_http1().build();
        // Orders are rare, and a connection that has rested may be dead.
        let client = Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build(connector);
        Ok(Self { client, last_refusal: Arc::default() })
    }

    /// The same client, for a conversation of its own.
    pub fn fresh(&self) -> Self {
        Self { client: self.client.clone(), last_refusal: Arc::default() }
    }

    /// `None` unless the last request was answered with one.
    pub fn last_refusal(&self) -> Option<Refusal> {
        *self.last_refusal.lock()
    }

    async fn send(self, request: Request<BodyWrapper<Bytes>>) -> Result<BytesResponse, Error> {
        *self.last_refusal.lock() = None;
        let response = self.client.request(request).await.map_err(|cause| Error::Other(cause.into()))?;
        let (parts, body) = response.into_parts();
        if parts.status.as_u16() >= 400 {
            let refusal = Refusal { status: parts.status, retry_after: retry_after(&parts.headers) };
            *self.last_refusal.lock() = Some(refusal);
        }
        let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await.map_err(Error::Other)?;
        Ok(BytesResponse { parts, body: Box::new(body.to_bytes()) })
    }
}

impl HttpClient for Transport {
    fn request(
        &self,
        request: Request<BodyWrapper<Bytes>>,
    ) -> Pin<Box<dyn Future<Output = Result<BytesResponse, Error>> + Send>> {
        let sending = timeout(REQUEST_TIMEOUT, self.clone().send(request));
        Box::pin(async move {
            let mut response =
                sending.await.map_err(|_| Error::Other("the authority does not answer".into()))??;
            // The ACME client adds this to the time, which a huge number would overflow.
            if retry_after(&response.parts.headers).is_none() {
                response.parts.headers.remove(RETRY_AFTER);
            }
            Ok(response)
        })
    }
}

fn retry_after(headers: &HeaderMap) -> Option<TimeDelta> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(seconds) = text.parse::<u32>() {
        return Some(TimeDelta::seconds(seconds.into()));
    }
    let time = httpdate::parse_http_date(text).ok()?;
    TimeDelta::from_std(time.duration_since(SystemTime::now()).unwrap_or_default()).ok()
}
