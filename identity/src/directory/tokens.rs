//! Making, listing and revoking tokens, with what is known about each beyond its owner and scope.

use linkstone_domain::Time;
use linkstone_event_store::{Owner, Scope, Token};
use linkstone_sql::{Query, Row, sql};

use super::{Directory, searchable};
use crate::{Action, Error, Principal, Result, authorize, role::Rank};

const MAX_NAME_CHARS: usize = 100;
/// For managers. An admin may make more.
const MAX_LIVE_TOKENS_PER_TEAM: u64 = 200;
const NO_SUCH_TOKEN: Error = Error::NotFound("there is no token with this id");

#[derive(Clone, Debug)]
pub struct NewToken {
    pub owner: Owner,
    pub scope: Scope,
    pub name: Option<String>,
    pub expires_at: Option<Time>,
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

impl NewToken {
    /// A token without a name or an expiry.
    pub fn parse(owner: &str, scope: &str) -> Result<Self> {
        Ok(Self {
            owner: owner.parse()?,
            scope: scope.parse().map_err(|cause| Error::invalid("scope", cause))?,
            name: None,
            expires_at: None,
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

    pub async fn token(&self, caller: &Principal, id: &str) -> Result<TokenDetails> {
        authorize(caller, Action::ReadTeam(caller.owner()))?;
        let select = visible_to(caller).and("AND t.id = ?", [searchable(id).into()]);
        self.db().fetch_optional(select).await?.as_ref().map(details).ok_or(NO_SUCH_TOKEN)?
    }

    /// Returns the token with its secret, which is not stored. It lasts only while its maker has its rights.
    pub async fn create_token(&self, caller: &Principal, new: NewToken) -> Result<(TokenDetails, String)> {
        let NewToken { owner, scope, name, expires_at } = new;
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
        let (token, secret) = self.store.tokens.create_in(&mut change.tx, &owner, scope).await?;
        let insert =
            sql("INSERT INTO token_details (token_id, name, made_by, expires_at) VALUES ($1, $2, $3, $4)");
        let insert = insert.bind(token.id.as_str()).bind(name.clone()).bind(caller.holder.person_id.clone());
        change.run(insert.bind(expires_at)).await?;
        change.record("token_created", &token.id, &format!("{}, for {owner}", scope.as_str())).await?;
        change.commit().await?;
        let made_by = caller.email().map(str::to_owned);
        Ok((TokenDetails { token, name, made_by, expires_at, last_used_at: None }, secret))
    }

    pub async fn revoke_token(&self, caller: &Principal, id: &str) -> Result<()> {
        authorize(caller, Action::ManageTeam(caller.owner()))?;
        let token = self.token(caller, id).await?.token;
        let mut change = self.begin_as(caller, Action::ManageTeam(&token.owner)).await?;
        change.revoke_token(&token.id, "").await?;
        change.commit().await
    }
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
        token: Token::from_row(row)?,
        name: row.get("name")?,
        made_by: row.get("email")?,
        expires_at: row.optional_time("expires_at")?,
        last_used_at: row.optional_time("last_used_at")?,
    })
}
