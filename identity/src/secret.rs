//! Random secrets and ids. A secret is too random to be guessed from its hash, so a fast hash stores it safely.

use rand::distr::{Alphanumeric, SampleString};
use sha2::{Digest, Sha256};

/// 238 random bits, in characters that are safe in a URL and a cookie.
pub(crate) fn new_secret() -> String {
    Alphanumeric.sample_string(&mut rand::rng(), 40)
}

/// 122 random bits, from the same generator as other secrets.
pub(crate) fn new_uuid() -> String {
    uuid::Builder::from_random_bytes(rand::random()).into_uuid().to_string()
}

pub(crate) fn new_id() -> String {
    format!("{:016x}", rand::random::<u64>())
}

pub(crate) fn digest(secret: &str) -> [u8; 32] {
    Sha256::digest(secret).into()
}

pub(crate) fn hex(digest: [u8; 32]) -> String {
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A secret as it is stored.
pub(crate) fn hash(secret: &str) -> String {
    hex(digest(secret))
}
