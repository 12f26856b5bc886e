//! `linkstone token`.

use anyhow::Result;
use linkstone_api_types::{TokenDraft, TokenView};
use linkstone_domain::Time;
use linkstone_identity::{Owner, Scope};
use serde_json::json;

use super::Backend;
use crate::{
    output::{self, Table},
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
    pub async fn run(self, backend: &Backend, as_json: bool) -> Result<()> {
        match self {
            Self::Create { owner, scope, name, expires, uuid } => {
                backend.note_if_new(&owner).await?;
                let scope = scope.as_str();
                let draft = TokenDraft {
                    owner: owner.to_string(),
                    scope: Some(scope.to_owned()),
                    name,
                    expires_at: expires.map(|time| time.to_rfc3339()),
                    uuid: Some(uuid),
                };
                let made = backend.create_token(&draft).await?;
                if as_json {
                    return Ok(output::json(&made)?);
                }
                output::line(made.token.unwrap_or_default())?;
                output::note(format_args!("Made token {} for {owner}, with the scope {scope}.", made.id));
            }
            Self::List if as_json => output::json(&backend.tokens().await?)?,
            Self::List => print(backend.tokens().await?)?,
            Self::Revoke { id } => {
                backend.revoke_token(&id).await?;
                if as_json {
                    return Ok(output::json(&json!({ "id": id, "revoked": true }))?);
                }
                output::note(format_args!("Revoked token {id}."));
            }
        }
        Ok(())
    }
}

fn print(tokens: Vec<TokenView>) -> Result<()> {
    let mut table =
        Table::new(&["ID", "OWNER", "SCOPE", "CREATED", "REVOKED", "EXPIRES", "LAST USED", "NAME"]);
    let time = |time: Option<Time>| time.map(output::time).unwrap_or_default();
    for token in tokens {
        table.row([
            token.id,
            token.owner,
            token.scope,
            output::time(token.created_at),
            time(token.revoked_at),
            time(token.expires_at),
            time(token.last_used_at),
            token.name.unwrap_or_default(),
        ]);
    }
    Ok(table.print()?)
}
