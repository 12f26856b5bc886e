//! The keys that sign statements about links. The newest signs, and all stay listed, so a statement can be verified for good.

use std::sync::Arc;

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use linkstone_domain::Time;
use linkstone_sql::{Db, Query, Tx, sql};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::{DIRECTORY_LOCK, Error, Result, backup::BackupGate, clock::Clock};

/// The list of keys is sent whole to anyone who asks.
const MAX_KEYS: u64 = 1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey {
    /// Its thumbprint, by RFC 7638.
    pub id: String,
    /// In base64url.
    pub x: String,
    pub created_at: Time,
}

#[derive(Clone)]
pub struct SigningKeys {
    db: Db,
    clock: Clock,
    backup: BackupGate,
    /// The id of the key that the backup is known to have.
    backed_up: Arc<Mutex<String>>,
}

impl SigningKeys {
    pub(crate) fn new(db: Db, clock: Clock, backup: BackupGate) -> Self {
        Self { db, clock, backup, backed_up: Arc::default() }
    }

    /// Newest first. There is none until the first statement.
    pub async fn list(&self) -> Result<Vec<PublicKey>> {
        let select = sql("SELECT public_key, created_at FROM signing_keys ORDER BY number DESC");
        let mut keys = Vec::new();
        for row in self.db.fetch(select).await? {
            let x: String = row.get("public_key")?;
            keys.push(PublicKey { id: thumbprint(&x), x, created_at: row.time("created_at")? });
        }
        Ok(keys)
    }

    /// The claims as a compact JWS.
    pub async fn sign(&self, claims: &impl Serialize) -> Result<String> {
        let pair = match self.newest().await? {
            Some(pair) => pair,
            None => self.make_first().await?,
        };
        let id = thumbprint(&encode(pair.public_key()));
        // A key that could still be lost signs nothing.
        if *self.backed_up.lock() != id {
            self.backup.acknowledge(self.backup.admit()?).await?;
            self.backed_up.lock().clone_from(&id);
        }
        let header = json!({"alg": "EdDSA", "kid": id});
        let claims = serde_json::to_vec(claims).map_err(Error::unavailable)?;
        let signed = format!("{}.{}", encode(header.to_string()), encode(claims));
        let signature = encode(pair.sign(signed.as_bytes()));
        Ok(format!("{signed}.{signature}"))
    }

    /// Adds a key, destroys the secrets of the others, and returns the new one's id. `None` if there is no room for it.
    pub async fn rotate(tx: &mut Tx, now: Time) -> Result<Option<String>> {
        let newest =
            tx.fetch_optional(sql("SELECT number FROM signing_keys ORDER BY number DESC LIMIT 1")).await?;
        let number = newest.map(|row| row.count("number")).transpose()?.unwrap_or(0) + 1;
        if number > MAX_KEYS {
            return Ok(None);
        }
        let (insert, id) = insert_new_key(number, now)?;
        tx.execute(sql("UPDATE signing_keys SET secret = NULL WHERE secret IS NOT NULL")).await?;
        tx.execute(insert).await?;
        Ok(Some(id))
    }

    async fn newest(&self) -> Result<Option<Ed25519KeyPair>> {
        let select = sql("SELECT secret FROM signing_keys ORDER BY number DESC LIMIT 1");
        let Some(row) = self.db.fetch_optional(select).await? else { return Ok(None) };
        let seed = BASE64_URL_SAFE_NO_PAD.decode(row.get::<&str>("secret")?).map_err(Error::unavailable)?;
        Ok(Some(Ed25519KeyPair::from_seed_unchecked(&seed).map_err(Error::unavailable)?))
    }

    /// Of several nodes that do this at once, one makes the key, and all use that one.
    async fn make_first(&self) -> Result<Ed25519KeyPair> {
        self.backup.admit()?;
        let (insert, _) = insert_new_key(1, self.clock.now().await?)?;
        let mut tx = self.db.begin_locked(DIRECTORY_LOCK).await?;
        tx.execute(insert).await?;
        tx.commit().await?;
        self.newest().await?.ok_or_else(|| Error::unavailable("the signing key has vanished"))
    }
}

/// The statement that stores a new key, and that key's id.
fn insert_new_key(number: u64, now: Time) -> Result<(Query, String)> {
    let seed: [u8; 32] = rand::random();
    let x = encode(Ed25519KeyPair::from_seed_unchecked(&seed).map_err(Error::unavailable)?.public_key());
    let id = thumbprint(&x);
    let insert = sql("INSERT INTO signing_keys VALUES ($1, $2, $3, $4) ON CONFLICT (number) DO NOTHING");
    Ok((insert.bind(number).bind(x).bind(encode(seed)).bind(now), id))
}

fn thumbprint(x: &str) -> String {
    encode(Sha256::digest(format!(r#"{{"crv":"Ed25519","kty":"OKP","x":"{x}"}}"#)))
}

fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}
