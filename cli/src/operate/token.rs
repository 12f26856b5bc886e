//! `linkstone token`.

use anyhow::{Result, bail};
use linkstone_domain::Time;
use linkstone_identity::{Directory, Error, NewToken, Owner, Principal, Scope, Token, TokenDetails};
use serde_json::{Value, json};

use crate::{
    output::{self, Table},
    store::OpenStores,
    when::ahead,
};

#[derive(clap::Subcommand)]
pub enum TokenCommand {
    /// Make a token and print it; it cannot be shown again
    Create {
        /// Whose links it acts on; a new name makes a new owner
        #[arg(long, value_name = "NAME")]
        owner: Owner,
        /// read may query, write may also command, admin may act on every owner's links
        #[arg(long, default_value = "write")]
        scope: Scope,
        /// What it is for
        #[arg(long)]
        name: Option<String>,
        /// When it stops working: a time (2030-01-31T18:00:00Z), a date, or so long from now (90d)
        #[arg(long, value_name = "WHEN", value_parser = ahead)]
        expires: Option<Time>,
        /// Shape it as a UUID, which Shlink's browser extension needs
        #[arg(long)]
        uuid: bool,
    },
    /// List tokens, without their secrets
    List,
    /// End a token, on every node
    Revoke {
        /// From `token list`
        id: String,
    },
}

impl super::MayWrite for TokenCommand {
    fn writes(&self) -> bool {
        !matches!(self, Self::List)
    }
}

impl TokenCommand {
    pub async fn run(self, stores: &OpenStores, as_json: bool) -> Result<()> {
        let (directory, operator) = (Directory::new(&stores.store), Principal::operator());
        match self {
            Self::Create { owner, scope, name, expires, uuid } => {
                super::user::note_if_new(&directory, &owner).await?;
                let new = NewToken { owner, scope, name, expires_at: expires, as_uuid: uuid };
                let (details, secret) = directory.create_token(&operator, new).await?;
                if as_json {
                    let mut record = record(&details);
                    record["token"] = secret.into();
                    return Ok(output::json(&record)?);
                }
                output::line(secret)?;
                let Token { id, owner, .. } = details.token;
                output::note(format_args!("Made token {id} for {owner}, with the scope {}.", scope.as_str()));
            }
            Self::List if as_json => {
                output::json(&directory.tokens(&operator).await?.iter().map(record).collect::<Value>())?
            }
            Self::List => print(directory.tokens(&operator).await?)?,
            Self::Revoke { id } => {
                match directory.revoke_token(&operator, &id).await {
                    Err(Error::NotFound(what)) => bail!("{what}; `linkstone token list` shows them"),
                    revoked => revoked?,
                }
                if as_json {
                    return Ok(output::json(&json!({ "id": id, "revoked": true }))?);
                }
                output::note(format_args!("Revoked token {id}."));
            }
        }
        Ok(())
    }
}

fn print(tokens: Vec<TokenDetails>) -> Result<()> {
    let mut table =
        Table::new(&["ID", "OWNER", "SCOPE", "CREATED", "REVOKED", "EXPIRES", "LAST USED", "NAME"]);
    let time = |time: Option<Time>| time.map(output::time).unwrap_or_default();
    for TokenDetails { token, name, expires_at, last_used_at, .. } in tokens {
        table.row([
            token.id,
            token.owner,
            token.scope.as_str().into(),
            output::time(token.created_at),
            time(token.revoked_at),
            time(expires_at),
            time(last_used_at),
            name.unwrap_or_default(),
        ]);
    }
    Ok(table.print()?)
}

fn record(details: &TokenDetails) -> Value {
    let Token { id, owner, scope, created_at, revoked_at } = &details.token;
    json!({
        "id": id,
        "owner": owner,
        "scope": scope.as_str(),
        "name": details.name,
        "made_by": details.made_by,
        "created_at": created_at,
        "expires_at": details.expires_at,
        "last_used_at": details.last_used_at,
        "revoked_at": revoked_at,
    })
}
