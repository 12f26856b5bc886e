//! `linkstone user`.

use anyhow::{Result, ensure};
use linkstone_api_types::{InvitationDraft, InvitationView, PersonView};
use linkstone_identity::{Email, Owner, Role};
use linkstone_management::PersonChange;
use url::Url;

use super::Backend;
use crate::{
    output::{self, Table},
    serve::base_url,
};

#[derive(clap::Subcommand)]
pub enum UserCommand {
    /// Print a one-time URL at which a person sets their password; also the way to reset one
    Invite {
        email: Email,
        /// The team that they join; a new name makes a new one
        #[arg(long, value_name = "NAME")]
        owner: Option<Owner>,
        /// viewer, editor or manager [default: the one that they have, else editor]
        #[arg(long, requires = "owner")]
        role: Option<Role>,
        /// Let them act for every team, and run the service
        #[arg(long)]
        admin: bool,
        /// Where the dashboard is [default: as the server was last started]
        #[arg(long, env = "LINKSTONE_BASE_URL", value_parser = base_url, value_name = "URL")]
        base_url: Option<Url>,
    },
    /// List people with their teams
    List,
    /// Show one person
    Show { email: Email },
    /// End a person's sign-ins and the tokens that they made, on every node; links stay with the team
    Disable { email: Email },
    /// Let a disabled person sign in again; their tokens stay revoked
    Enable { email: Email },
    /// Let a person who has lost their authenticator app in with their password alone; it signs them out
    RemoveSecondFactor { email: Email },
    /// Remove a disabled person's address for good; histories keep an id in its place
    Forget { email: Email },
}

impl super::MayWrite for UserCommand {
    fn writes(&self) -> bool {
        !matches!(self, Self::List | Self::Show { .. })
    }
}

impl UserCommand {
    pub async fn run(self, backend: &Backend, as_json: bool) -> Result<()> {
        match self {
            Self::Invite { email, owner, role, admin, base_url } => {
                if let Some(owner) = &owner {
                    backend.note_if_new(owner).await?;
                }
                let draft = InvitationDraft {
                    owner: owner.as_ref().map(Owner::to_string),
                    role: role.as_ref().map(Role::to_string),
                    admin: Some(admin),
                };
                print_invitation(backend.invite(email.as_str(), &draft, base_url).await?, as_json)
            }
            Self::List if as_json => Ok(output::json(&backend.people().await?)?),
            Self::List => print_people(&backend.people().await?),
            Self::Show { email } if as_json => Ok(output::json(&backend.person(email.as_str()).await?)?),
            Self::Show { email } => print_people(&[backend.person(email.as_str()).await?]),
            Self::Disable { email } => change(backend, &email, PersonChange::Disable, as_json).await,
            Self::Enable { email } => change(backend, &email, PersonChange::Enable, as_json).await,
            Self::RemoveSecondFactor { email } => {
                change(backend, &email, PersonChange::RemoveSecondFactor, as_json).await
            }
            Self::Forget { email } => {
                ensure!(
                    backend.person(email.as_str()).await?.disabled_at.is_some(),
                    "this cannot be undone, so run `linkstone user disable {email}` first"
                );
                change(backend, &email, PersonChange::Forget, as_json).await
            }
        }
    }
}

async fn change(backend: &Backend, email: &Email, change: PersonChange, as_json: bool) -> Result<()> {
    let person = backend.change_person(email.as_str(), change).await?;
    if as_json {
        return Ok(output::json(&person)?);
    }
    output::note(match change {
        PersonChange::Disable => {
            format!("Disabled {email}. Their sign-ins and tokens have ended, and their webhooks are paused.")
        }
        PersonChange::RemoveSecondFactor => format!("{email} has no second factor now."),
        PersonChange::Enable => format!("Enabled {email}."),
        PersonChange::Forget => format!("Removed the address {email}. Histories now show {}.", person.id),
    });
    Ok(())
}

fn print_invitation(invitation: InvitationView, as_json: bool) -> Result<()> {
    if as_json {
        return Ok(output::json(&invitation)?);
    }
    let InvitationView { email, url, expires_at, in_force } = invitation;
    output::line(url)?;
    let use_of_it = if in_force {
        "can sign in already; this URL resets their password"
    } else {
        "sets a password at this URL"
    };
    output::note(format_args!("{email} {use_of_it}. It works once, until {}.", output::time(expires_at)));
    Ok(())
}

fn print_people(people: &[PersonView]) -> Result<()> {
    let mut table = Table::new(&["EMAIL", "STATE", "ADMIN", "TEAMS"]);
    for person in people {
        let mut teams = Vec::new();
        for team in &person.teams {
            let invited = if team.invited == Some(true) { ", invited" } else { "" };
            teams.push(format!("{} ({}{invited})", team.owner, team.role));
        }
        let name = person.email.as_deref().unwrap_or(&person.id);
        table.row([name, &person.state, if person.admin { "yes" } else { "" }, &teams.join(", ")]);
    }
    Ok(table.print()?)
}
