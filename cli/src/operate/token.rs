//! `linkstone token`.

use anyhow::{Result, ensure};
use linkstone_event_store::{Owner, Scope, Token};
use serde_json::{Value, json};

use crate::{
    output::{self, Table},
    store::OpenStores,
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
    },
    /// List tokens, without their secrets
    List,
    /// End a token, on every node
    Revoke {
        /// From `token list`
        id: String,
    },
}

impl TokenCommand {
    pub async fn run(self, stores: &OpenStores, as_json: bool) -> Result<()> {
        let tokens = &stores.store.tokens;
        match self {
            Self::Create { owner, scope } => {
                let (token, secret) = tokens.create(&owner, scope).await?;
                if as_json {
                    let mut record = record(&token);
                    record["token"] = secret.into();
                    return Ok(output::json(&record)?);
                }
                output::line(secret)?;
                output::note(format_args!(
                    "Made token {} for {owner}, with the scope {}.",
                    token.id,
                    scope.as_str()
                ));
            }
            Self::List if as_json => {
                output::json(&tokens.list().await?.iter().map(record).collect::<Value>())?
            }
            Self::List => {
                let mut table = Table::new(&["ID", "OWNER", "SCOPE", "CREATED", "REVOKED"]);
                for token in tokens.list().await? {
                    let revoked = token.revoked_at.map(output::time).unwrap_or_default();
                    table.row([
                        token.id,
                        token.owner,
                        token.scope.as_str().into(),
                        output::time(token.created_at),
                        revoked,
                    ]);
                }
                table.print()?;
            }
            Self::Revoke { id } => {
                ensure!(
                    tokens.revoke(&id).await?,
                    "there is no token with this id; `linkstone token list` shows them"
                );
                if as_json {
                    return Ok(output::json(&json!({ "id": id, "revoked": true }))?);
                }
                output::note(format_args!("Revoked token {id}."));
            }
        }
        Ok(())
    }
}

fn record(token: &Token) -> Value {
    let Token { id, owner, scope, created_at, revoked_at } = token;
    json!({ "id": id, "owner": owner, "scope": scope.as_str(), "created_at": created_at, "revoked_at": revoked_at })
}
