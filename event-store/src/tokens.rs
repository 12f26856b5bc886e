//! API tokens. Only their hashes are stored; a token is random enough that a fast hash will do.

use std::{fmt, str::FromStr, time::Duration};

use linkstone_domain::Time;
use linkstone_sql::{Db, Row, Tx, sql};
use rand::distr::{Alphanumeric, SampleString};
use sha2::{Digest, Sha256};

use crate::{Clock, Error, Result};

const COLUMNS: &str = "id, owner, scope, created_at, revoked_at";
const MAX_OWNER_CHARS: usize = 64;

#[derive(Clone)]
pub struct Tokens {
    pub(crate) db: Db,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token {
    /// Names the token in histories and in `token revoke`. No part of the secret.
    pub id: String,
    pub owner: String,
    pub scope: Scope,
    pub created_at: Time,
    pub revoked_at: Option<Time>,
}

/// Each scope includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Read,
    Write,
    Admin,
}

/// A checked name for a new token's owner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an owner's name is 1 to {MAX_OWNER_CHARS} letters, digits, spaces or any of _ - . @ +")]
pub struct InvalidOwner;

impl Tokens {
    /// How long the answer of [`Tokens::find`] may be relied on, counted from the call. [`Tokens::revoke`] outwaits it.
    pub const TRUSTED_FOR: Duration = Duration::from_millis(500);

    pub(crate) fn new(db: Db) -> Self {
        Self { db }
    }

    /// A new secret: 238 random bits, after a prefix for secret scanners.
    pub fn new_secret() -> String {
        format!("lks_{}", Alphanumeric.sample_string(&mut rand::rng(), 40))
    }

    /// Makes a token. Its secret is returned here and never again.
    pub async fn create(&self, owner: &Owner, scope: Scope) -> Result<(Token, String)> {
        let mut tx = self.db.begin().await?;
        let created = self.create_in(&mut tx, owner, scope).await?;
        tx.commit().await?;
        Ok(created)
    }

    /// Like [`Tokens::create`], as part of a larger transaction.
    pub async fn create_in(&self, tx: &mut Tx, owner: &Owner, scope: Scope) -> Result<(Token, String)> {
        let secret = Self::new_secret();
        Ok((self.insert(tx, &owner.0, scope, &secret).await?, secret))
    }

    /// Makes the owner `admin` if the store has never had a token, and says whether it did. `keep` runs before the
    /// commit, so that no crash can leave a token that nobody knows.
    pub async fn create_first(
        &self,
        secret: &str,
        keep: impl FnOnce() -> std::io::Result<()>,
    ) -> Result<bool> {
        let mut tx = self.db.begin_locked("first token").await?;
        if tx.fetch_optional(sql("SELECT 1 FROM tokens LIMIT 1")).await?.is_some() {
            return Ok(false);
        }
        self.insert(&mut tx, "admin", Scope::Admin, secret).await?;
        keep().map_err(Error::unavailable)?;
        tx.commit().await?;
        Ok(true)
    }

    /// The token with this secret, unless it is revoked.
    pub async fn find(&self, secret: &str) -> Result<Option<Token>> {
        let query = sql(format!("SELECT {COLUMNS} FROM tokens WHERE hash = $1 AND revoked_at IS NULL"));
        self.db.fetch_optional(query.bind(hash(secret))).await?.as_ref().map(Token::from_row).transpose()
    }

    /// Every token, oldest first.
    pub async fn list(&self) -> Result<Vec<Token>> {
        self.db
            .fetch(sql(format!("SELECT {COLUMNS} FROM tokens ORDER BY created_at, id")))
            .await?
            .iter()
            .map(Token::from_row)
            .collect()
    }

    /// Revokes a token, and says whether there is one with this id. When this returns, no process accepts it.
    pub async fn revoke(&self, id: &str) -> Result<bool> {
        let update = format!(
            "UPDATE tokens SET revoked_at = coalesce(revoked_at, {}) WHERE id = $1",
            Clock::now_in_sql(&self.db)
        );
        let found = !id.contains('\0') && self.db.execute(sql(update).bind(id)).await? > 0;
        if found {
            tokio::time::sleep(Self::TRUSTED_FOR).await;
        }
        Ok(found)
    }

    async fn insert(&self, tx: &mut Tx, owner: &str, scope: Scope, secret: &str) -> Result<Token> {
        let insert = sql(format!(
            "INSERT INTO tokens (id, hash, owner, scope, created_at) VALUES ($1, $2, $3, $4, {}) RETURNING {COLUMNS}",
            Clock::now_in_sql(&self.db)
        ));
        let id = format!("{:012x}", rand::random::<u64>() >> 16);
        Token::from_row(
            &tx.fetch_one(insert.bind(id).bind(hash(secret)).bind(owner).bind(scope.as_str())).await?,
        )
    }
}

fn hash(secret: &str) -> Vec<u8> {
    Sha256::digest(secret).to_vec()
}

impl Token {
    /// From a row that has the columns of the `tokens` table.
    pub fn from_row(row: &Row) -> Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            owner: row.get("owner")?,
            scope: row.get::<&str>("scope")?.parse().map_err(Error::unavailable)?,
            created_at: row.time("created_at")?,
            revoked_at: row.optional_time("revoked_at")?,
        })
    }
}

impl Scope {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Admin => "admin",
        }
    }
}

impl FromStr for Scope {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        [Self::Read, Self::Write, Self::Admin]
            .into_iter()
            .find(|scope| scope.as_str() == text)
            .ok_or("expected 'read', 'write' or 'admin'")
    }
}

impl FromStr for Owner {
    type Err = InvalidOwner;

    fn from_str(text: &str) -> Result<Self, InvalidOwner> {
        let name = text.trim();
        let valid = (1..=MAX_OWNER_CHARS).contains(&name.chars().count())
            && name.chars().all(|c| c.is_alphanumeric() || " _-.@+".contains(c));
        valid.then(|| Self(name.to_owned())).ok_or(InvalidOwner)
    }
}

impl Owner {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
