//! Making, listing and revoking API tokens. Only their hashes are stored.

use linkstone_domain::{Actor, Time};
use linkstone_sql::{Query, Row, sql};

use super::{Directory, change::Change, searchable};
use crate::{Action, Error, Owner, Principal, Result, Scope, authorize, role::Rank, secret};

const MAX_NAME_CHARS: usize = 100;
/// For managers. An admin may make more.
const MAX_LIVE_TOKENS_PER_TEAM: u64 = 200;
const ANY_TOKEN: &str = "SELECT 1 FROM tokens LIMIT 1";
const NO_SUCH_TOKEN: Error = Error::NotFound("there is no token with this id");

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token {
    /// Names the token in histories and in `token revoke`. No part of the secret.
    pub id: String,
    pub owner: String,
    pub scope: Scope,
    pub created_at: Time,
    pub revoked_at: Option<Time>,
}

#[derive(Clone, Debug)]
pub struct NewToken {
    pub owner: Owner,
    pub scope: Scope,
    pub name: Option<String>,
    pub expires_at: Option<Time>,
    /// Makes the secret a random UUID, since Shlink's browser extension takes no other key.
    pub as_uuid: bool,
}

#[derive(Clone, Debug)]
pub struct TokenDetails {
    pub token: Token,
    pub name: Option<String>,
    /// The address of the person who made it.
    pub made_by: Option<String>,
    pub expires_at: Option<Time>,
    /// To the minute.
    pub last_used_at: Option<Time>,
}

impl Token {
    /// It has a prefix for secret scanners.
    pub fn new_secret() -> String {
        format!("lks_{}", secret::new_secret())
    }
}

impl NewToken {
    /// A token without a name or an expiry.
    pub fn parse(owner: &str, scope: &str) -> Result<Self> {
        Ok(Self {
            owner: owner.parse()?,
            scope: scope.parse().map_err(|cause| Error::invalid("scope", cause))?,
            name: None,
            expires_at: None,
            as_uuid: false,
        })
    }
}

impl Directory {
    /// Oldest first: every token for an admin, and for a manager their team's, but for those that are an admin's.
    pub async fn tokens(&self, caller: &Principal) -> Result<Vec<TokenDetails>> {
        authorize(caller, Action::ReadTeam(caller.owner()))?;
        let select = visible_to(caller).and("ORDER BY t.created_at, t.id", []);
        self.db().fetch(select).await?.iter().map(details).collect()
    }

    /// Up to `limit` of the same, from after the token with this id, and only one owner's if `owner` is given.
    pub async fn tokens_after(
        &self,
        caller: &Principal,
        owner: Option<&str>,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<TokenDetails>> {
        authorize(caller, Action::ReadTeam(caller.owner()))?;
        let mut select = visible_to(caller);
        if let Some(owner) = owner {
            select = select.and("AND t.owner = ?", [searchable(owner).into()]);
        }
        if let Some(id) = after {
            let later = "AND (t.created_at, t.id) > (SELECT created_at, id FROM tokens WHERE id = ?)";
            select = select.and(later, [searchable(id).into()]);
        }
        let select = select.and("ORDER BY t.created_at, t.id LIMIT ?", [limit.into()]);
        self.db().fetch(select).await?.iter().map(details).collect()
    }

    pub async fn token(&self, caller: &Principal, id: &str) -> Result<TokenDetails> {
        authorize(caller, Action::ReadTeam(caller.owner()))?;
        let select = visible_to(caller).and("AND t.id = ?", [searchable(id).into()]);
        self.db().fetch_optional(select).await?.as_ref().map(details).ok_or(NO_SUCH_TOKEN)?
    }

    /// Returns the token with its secret, which is not stored. It lasts only while its maker has its rights.
    pub async fn create_token(&self, caller: &Principal, new: NewToken) -> Result<(TokenDetails, String)> {
        let NewToken { owner, scope, name, expires_at, as_uuid } = new;
        let action =
            if scope == Scope::Admin { Action::ManageTokens } else { Action::ManageTeam(owner.as_str()) };
        let mut change = self.begin_as(caller, action).await?;
        let name = name.map(|name| name.trim().to_owned()).filter(|name| !name.is_empty());
        if name
            .as_ref()
            .is_some_and(|name| name.chars().count() > MAX_NAME_CHARS || name.contains(char::is_control))
        {
            return Err(Error::invalid(
                "name",
                format_args!("write up to {MAX_NAME_CHARS} characters on one line"),
            ));
        }
        if expires_at.is_some_and(|time| time <= change.now) {
            return Err(Error::Invalid { field: "expires_at", cause: "is in the past".into() });
        }
        let live =
            sql("SELECT count(*) FROM tokens WHERE owner = $1 AND revoked_at IS NULL").bind(owner.as_str());
        if caller.rank() < Rank::Admin
            && change.tx.fetch_one(live).await?.count(0)? >= MAX_LIVE_TOKENS_PER_TEAM
        {
            return Err(Error::Conflict(format!(
                "the team has {MAX_LIVE_TOKENS_PER_TEAM} tokens; revoke some first"
            )));
        }
        let secret = if as_uuid { secret::new_uuid() } else { Token::new_secret() };
        let token = insert(&mut change, owner.as_str(), scope, &secret).await?;
        let insert =
            sql("INSERT INTO token_details (token_id, name, made_by, expires_at) VALUES ($1, $2, $3, $4)");
        let insert = insert.bind(token.id.as_str()).bind(name.clone()).bind(caller.holder.person_id.clone());
        change.run(insert.bind(expires_at)).await?;
        change.record("token_created", &token.id, &format!("{}, for {owner}", scope.as_str())).await?;
        change.commit().await?;
        let made_by = caller.email().map(str::to_owned);
        Ok((TokenDetails { token, name, made_by, expires_at, last_used_at: None }, secret))
    }

    /// Makes the owner `admin` if the store has never had a token, and returns that token. `keep` runs before the
    /// commit, so that no crash can leave a token that nobody knows.
    pub async fn create_first_token(
        &self,
        secret: &str,
        keep: impl FnOnce() -> std::io::Result<()>,
    ) -> Result<Option<Token>> {
        // Nearly every start finds one, and then needs neither the lock nor room on the disk.
        if self.db().fetch_optional(sql(ANY_TOKEN)).await?.is_some() {
            return Ok(None);
        }
        let mut change = self.begin(Actor::system("service")).await?;
        if change.tx.fetch_optional(sql(ANY_TOKEN)).await?.is_some() {
            return Ok(None);
        }
        let token = insert(&mut change, "admin", Scope::Admin, secret).await?;
        change.record("token_created", &token.id, "admin, for admin, at the first start").await?;
        keep().map_err(Error::unavailable)?;
        change.commit().await?;
        Ok(Some(token))
    }

    /// Whether a token that has not been revoked has this secret.
    pub async fn has_token(&self, secret: &str) -> Result<bool> {
        let select = sql("SELECT 1 FROM tokens WHERE hash = $1 AND revoked_at IS NULL");
        Ok(self.db().fetch_optional(select.bind(secret::digest(secret).to_vec())).await?.is_some())
    }

    pub async fn revoke_token(&self, caller: &Principal, id: &str) -> Result<()> {
        authorize(caller, Action::ManageTeam(caller.owner()))?;
        let token = self.token(caller, id).await?.token;
        let mut change = self.begin_as(caller, Action::ManageTeam(&token.owner)).await?;
        change.revoke_token(&token.id, "").await?;
        change.commit().await
    }

    /// For a store that may have lost revocations. It ends every token, invitation, share and sign-in, and returns the
    /// secret of a new admin's token.
    pub async fn start_over_after_loss(&self) -> Result<String> {
        let mut change = self.begin(Actor::system("operator")).await?;
        for token in change.tx.fetch(sql("SELECT id FROM tokens WHERE revoked_at IS NULL")).await? {
            change.revoke_token(token.get("id")?, "the store was promoted after a loss").await?;
        }
        for share in change.tx.fetch(sql("SELECT id FROM shares")).await? {
            change.revoke_share(share.get("id")?, "the store was promoted after a loss").await?;
        }
        change.run(sql("DELETE FROM invitations")).await?;
        change.run(sql("DELETE FROM sign_ins")).await?;
        let secret = Token::new_secret();
        let token = insert(&mut change, "admin", Scope::Admin, &secret).await?;
        change.record("token_created", &token.id, "admin, for admin, after a loss").await?;
        change.commit().await?;
        Ok(secret)
    }
}

async fn insert(change: &mut Change, owner: &str, scope: Scope, secret: &str) -> Result<Token> {
    let id = format!("{:012x}", rand::random::<u64>() >> 16);
    let insert = sql("INSERT INTO tokens (id, hash, owner, scope, created_at) VALUES ($1, $2, $3, $4, $5)
                      RETURNING id, owner, scope, created_at, revoked_at");
    let insert = insert.bind(id).bind(secret::digest(secret).to_vec()).bind(owner).bind(scope.as_str());
    token(&change.tx.fetch_one(insert.bind(change.now)).await?)
}

fn visible_to(caller: &Principal) -> Query {
    let select = sql("SELECT t.id, t.owner, t.scope, t.created_at, t.revoked_at, d.name, p.email, d.expires_at, d.last_used_at
                      FROM tokens t LEFT JOIN token_details d ON d.token_id = t.id LEFT JOIN people p ON p.id = d.made_by");
    match authorize(caller, Action::ManageTokens) {
        Ok(()) => select.and("WHERE true", []),
        Err(_) => select.and("WHERE t.owner = ? AND t.scope <> 'admin'", [caller.owner().into()]),
    }
}

fn details(row: &Row) -> Result<TokenDetails> {
    Ok(TokenDetails {
        token: token(row)?,
        name: row.get("name")?,
        made_by: row.get("email")?,
        expires_at: row.optional_time("expires_at")?,
        last_used_at: row.optional_time("last_used_at")?,
    })
}

fn token(row: &Row) -> Result<Token> {
    Ok(Token {
        id: row.get("id")?,
        owner: row.get("owner")?,
        scope: row.get::<&str>("scope")?.parse().map_err(Error::unavailable)?,
        created_at: row.time("created_at")?,
        revoked_at: row.optional_time("revoked_at")?,
    })
}
