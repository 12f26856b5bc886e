//! `/-/keys`, which every role answers on every domain.

use std::{sync::Arc, time::Duration};

use axum::{
    body::Body,
    http::{Response, header},
    response::IntoResponse,
};
use bytes::Bytes;
use linkstone_event_store::{Coalesced, SigningKeys};
use linkstone_query_redirect::unavailable_page;

const READ_TIMEOUT: Duration = Duration::from_secs(2);

/// Anyone may ask, so a crowd shares one read. Nothing is kept longer, or a statement could name a key that is not listed yet.
pub struct PublicKeys {
    keys: SigningKeys,
    reads: Coalesced<Option<Bytes>>,
}

impl PublicKeys {
    pub fn new(keys: SigningKeys) -> Self {
        Self { keys, reads: Coalesced::default() }
    }

    pub async fn answer(self: Arc<Self>) -> Response<Body> {
        let read = async {
            let set = linkstone_management::key_set(&self.keys).await.ok()?;
            serde_json::to_vec(&set).ok().map(Bytes::from)
        };
        let Ok(Some(json)) = tokio::time::timeout(READ_TIMEOUT, self.reads.read(read)).await else {
            return unavailable_page().map(Body::from);
        };
        let headers = [
            (header::CONTENT_TYPE, "application/jwk-set+json"),
            (header::CACHE_CONTROL, "private, no-store"),
            (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
        ];
        (headers, json).into_response()
    }
}
