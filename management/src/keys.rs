//! The keys that sign statements about links.

use linkstone_api_types::{KeySet, SigningKeyView};
use linkstone_event_store::SigningKeys;
use linkstone_identity::Principal;
use linkstone_service_core::Result;

use crate::Management;

impl Management {
    pub async fn keys(&self) -> Result<KeySet> {
        key_set(&self.store.signing_keys).await
    }

    pub async fn rotate_key(&self, caller: &Principal) -> Result<KeySet> {
        self.directory.rotate_signing_key(caller).await?;
        self.keys().await
    }
}

/// It is public.
pub async fn key_set(keys: &SigningKeys) -> Result<KeySet> {
    let mut set = KeySet { keys: Vec::new() };
    for key in keys.list().await? {
        set.keys.push(SigningKeyView {
            kid: key.id,
            kty: "OKP".to_owned(),
            crv: "Ed25519".to_owned(),
            alg: "EdDSA".to_owned(),
            x: key.x,
            created_at: key.created_at,
        });
    }
    Ok(set)
}
