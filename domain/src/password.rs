//! The password of a link. Only its Argon2id hash is ever kept.

use std::fmt;

use argon2::{Argon2, PasswordHasher, PasswordVerifier};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

const MAX_PASSWORD_CHARS: usize = 256;
/// It is stored in events, so it can never change.
const LOST: &str = "lost";

/// A PHC string, which names its salt and its cost. Making or checking one takes 19 MiB and tens of milliseconds, so
/// it belongs on a thread that answers no requests.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PasswordHash(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("must be 1 to {MAX_PASSWORD_CHARS} characters on one line")]
pub struct InvalidPassword;

impl PasswordHash {
    pub fn new(password: &str, salt: [u8; 16]) -> Result<Self, InvalidPassword> {
        let hash = Argon2::default().hash_password_with_salt(Self::check(password)?.as_bytes(), &salt);
        hash.map(|hash| Self(hash.to_string())).map_err(|_| InvalidPassword)
    }

    /// The password as it is hashed. Keyboards differ in whether they send an accent as a character of its own.
    pub fn check(password: &str) -> Result<String, InvalidPassword> {
        let is_valid = (1..=MAX_PASSWORD_CHARS).contains(&password.chars().count())
            && !password.contains(char::is_control);
        is_valid.then(|| password.nfc().collect()).ok_or(InvalidPassword)
    }

    pub fn accepts(&self, guess: &str) -> bool {
        Self::check(guess)
            .is_ok_and(|guess| Argon2::default().verify_password(guess.as_bytes(), self.0.as_str()).is_ok())
    }

    /// Stands for the password of an imported link whose file did not hold it. It accepts none.
    pub fn lost() -> Self {
        Self(LOST.to_owned())
    }

    pub fn is_lost(&self) -> bool {
        self.0 == LOST
    }

    pub fn from_stored(text: String) -> Self {
        Self(text)
    }

    /// For storage only. No answer, history, export or log may show it.
    pub fn to_stored(&self) -> String {
        self.0.clone()
    }
}

impl fmt::Debug for PasswordHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PasswordHash(..)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_password_is_accepted_however_its_accents_are_typed() {
        let hash = PasswordHash::new("caf\u{e9} au lait", [7; 16]).unwrap();
        assert!(hash.to_stored().starts_with("$argon2id$v=19$m=19456,t=2,p=1$"));
        assert!(hash.accepts("cafe\u{301} au lait"));
        assert!(!hash.accepts("cafe au lait") && !hash.accepts(""));
        assert!(!PasswordHash::from_stored(String::new()).accepts("anything"));
        assert!(!format!("{hash:?}").contains("argon2"));
    }
}
