//! `linkstone member`.

use anyhow::Result;
use linkstone_api_types::{MemberEdit, MemberView};
use linkstone_identity::{Email, Owner, Role};
use serde_json::json;
use url::Url;

use super::{Backend, MayWrite};
use crate::{
    output::{self, Table},
    serve::base_url,
};

#[derive(clap::Subcommand)]
pub enum MemberCommand {
    /// List a team's members, and those who are invited to it
    List {
        /// The team
        #[arg(long, value_name = "NAME")]
        owner: Owner,
    },
    /// Add a member or change their role, and print their invitation's URL if one is made. A repeat changes nothing
    Set {
        email: Email,
        /// The team; a new name makes a new one
        #[arg(long, value_name = "NAME")]
        owner: Owner,
        /// viewer, editor or manager [default: the one that they have, else editor]
        #[arg(long)]
        role: Option<Role>,
        /// Where the dashboard is [default: as the server was last started]
        #[arg(long, env = "LINKSTONE_BASE_URL", value_parser = base_url, value_name = "URL")]
        base_url: Option<Url>,
    },
    /// Take someone out of a team, with the tokens that they made for it, or withdraw their invitation
    Remove {
        email: Email,
        /// The team
        #[arg(long, value_name = "NAME")]
        owner: Owner,
    },
}

impl MayWrite for MemberCommand {
    fn writes(&self) -> bool {
        !matches!(self, Self::List { .. })
    }
}

impl MemberCommand {
    pub async fn run(self, backend: &Backend, as_json: bool) -> Result<()> {
        match self {
            Self::List { owner } if as_json => output::json(&backend.members(owner.as_str()).await?)?,
            Self::List { owner } => {
                let mut table = Table::new(&["EMAIL", "ROLE", "STATE", "GROUP"]);
                for member in backend.members(owner.as_str()).await? {
                    table.row([member.email, member.role, member.state, member.group.unwrap_or_default()]);
                }
                table.print()?;
            }
            Self::Set { email, owner, role, base_url } => {
                backend.note_if_new(&owner).await?;
                let edit = MemberEdit { role: role.as_ref().map(Role::to_string) };
                let member = backend.put_member(owner.as_str(), email.as_str(), &edit, base_url).await?;
                if as_json { output::json(&member) } else { print_member(member, &owner) }?;
            }
            Self::Remove { email, owner } => {
                backend.remove_member(owner.as_str(), email.as_str()).await?;
                if as_json {
                    return Ok(output::json(&json!({ "email": email.as_str(), "removed": true }))?);
                }
                output::note(format_args!("{email} is neither in {owner} nor invited to it now."));
            }
        }
        Ok(())
    }
}

fn print_member(member: MemberView, owner: &Owner) -> std::io::Result<()> {
    let MemberView { email, role, invited_until, invitation_url, .. } = member;
    let Some(end) = invited_until.map(output::time) else {
        output::note(format_args!("{email} is in {owner} as {role}."));
        return Ok(());
    };
    output::note(format_args!("{email} is invited to {owner} as {role}, until {end}."));
    match invitation_url {
        Some(url) => output::line(url)?,
        None => output::note("Their URL is still valid. `linkstone user invite` makes a new one."),
    }
    Ok(())
}
