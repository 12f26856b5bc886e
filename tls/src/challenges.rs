//! Answers an authority's challenges from the store, so that it does not matter which node it reaches.

use std::{sync::Arc, time::Duration};

use linkstone_sql::Db;
use rcgen::{CertificateParams, CustomExtension, KeyPair};
use rustls::{crypto::aws_lc_rs, pki_types::PrivateKeyDer, sign::CertifiedKey};
use sha2::{Digest, Sha256};
use tokio::{
    sync::Mutex,
    time::{Instant, timeout},
};

use crate::store::{OpenChallenge, Store};

const READ_TIMEOUT: Duration = Duration::from_secs(5);

/// Cheap to clone.
#[derive(Clone)]
pub struct Challenges {
    store: Store,
    /// What the last read found, and when it began.
    last_read: Arc<Mutex<(Instant, Vec<OpenChallenge>)>>,
}

impl Challenges {
    /// What a path of an `http-01` challenge starts with. Its token follows.
    pub const PATH: &str = "/.well-known/acme-challenge/";

    /// `db` is the primary.
    pub fn new(db: Db) -> Self {
        Self { store: Store::new(db), last_read: Arc::new(Mutex::new((Instant::now(), Vec::new()))) }
    }

    /// The body that answers an `http-01` challenge.
    pub async fn proof(&self, token: &str) -> Option<String> {
        self.find_proof(|open| open.token.as_deref() == Some(token)).await
    }

    /// The certificate that answers a `tls-alpn-01` challenge.
    pub(crate) async fn certificate(&self, name: &str) -> Option<CertifiedKey> {
        let proof = self.find_proof(|open| open.host == name).await?;
        let mut parameters = CertificateParams::new([name.to_owned()]).ok()?;
        parameters.custom_extensions.push(CustomExtension::new_acme_identifier(&Sha256::digest(proof)));
        let key = KeyPair::generate().ok()?;
        let chain = vec![parameters.self_signed(&key).ok()?.der().clone()];
        let key =
            aws_lc_rs::sign::any_supported_type(&PrivateKeyDer::Pkcs8(key.serialize_der().into())).ok()?;
        Some(CertifiedKey::new(chain, key))
    }

    /// Any stranger can ask. So all who are waiting share one read, and a flood cannot crowd out the authority.
    async fn find_proof(&self, is_wanted: impl Fn(&OpenChallenge) -> bool) -> Option<String> {
        let asked_at = Instant::now();
        let in_turn = async {
            let mut last_read = self.last_read.lock().await;
            if last_read.0 <= asked_at {
                *last_read = (Instant::now(), self.store.open_challenges().await.ok()?);
            }
            last_read.1.iter().find(|open| is_wanted(open)).map(|open| open.proof.clone())
        };
        timeout(READ_TIMEOUT, in_turn).await.ok()?
    }
}
