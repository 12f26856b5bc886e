//! Answers an authority's challenges from the store, so that it does not matter which node it reaches.

use std::{sync::Arc, time::Duration};

use linkstone_sql::Db;
use rcgen::{CertificateParams, CustomExtension, KeyPair};
use rustls::{crypto::aws_lc_rs, pki_types::PrivateKeyDer, sign::CertifiedKey};
use sha2::{Digest, Sha256};
use tokio::{sync::Semaphore, time::timeout};

use crate::{Result, store::Store};

/// Any stranger can ask, so these reads take few of the store's connections.
const MAX_READS_AT_ONCE: usize = 2;
const READ_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_TOKEN_BYTES: usize = 256;

/// Cheap to clone.
#[derive(Clone)]
pub struct Challenges {
    store: Store,
    reads: Arc<Semaphore>,
}

impl Challenges {
    /// What a path of an `http-01` challenge starts with. Its token follows.
    pub const PATH: &str = "/.well-known/acme-challenge/";

    /// `db` is the primary.
    pub fn new(db: Db) -> Self {
        Self { store: Store::new(db), reads: Arc::new(Semaphore::new(MAX_READS_AT_ONCE)) }
    }

    /// The body that answers an `http-01` challenge.
    pub async fn proof(&self, token: &str) -> Option<String> {
        let is_base64 = token.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'));
        if token.len() > MAX_TOKEN_BYTES || !is_base64 {
            return None;
        }
        self.read(self.store.proof_for_token(token)).await
    }

    /// The certificate that answers a `tls-alpn-01` challenge.
    pub(crate) async fn certificate(&self, name: &str) -> Option<CertifiedKey> {
        let proof = self.read(self.store.proof_for_host(name)).await?;
        let mut parameters = CertificateParams::new([name.to_owned()]).ok()?;
        parameters.custom_extensions.push(CustomExtension::new_acme_identifier(&Sha256::digest(proof)));
        let key = KeyPair::generate().ok()?;
        let chain = vec![parameters.self_signed(&key).ok()?.der().clone()];
        let key =
            aws_lc_rs::sign::any_supported_type(&PrivateKeyDer::Pkcs8(key.serialize_der().into())).ok()?;
        Some(CertifiedKey::new(chain, key))
    }

    async fn read(&self, read: impl Future<Output = Result<Option<String>>>) -> Option<String> {
        let in_turn = async {
            let _turn = self.reads.acquire().await.ok()?;
            read.await.ok()?
        };
        timeout(READ_TIMEOUT, in_turn).await.ok()?
    }
}
