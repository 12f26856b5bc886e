//! `linkstone user`.

use anyhow::{Context, Result, ensure};
use linkstone_event_store::Owner;
use linkstone_identity::{Directory, Email, Invite, Person, Principal, Role};
use serde_json::{Value, json};
use url::Url;

use crate::{
    output::{self, Table},
    serve::base_url,
    store::OpenStores,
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
    /// End a person's sign-ins and the tokens that they made, on every node; links stay with the team
    Disable { email: Email },
    /// Let a disabled person sign in again; their tokens stay revoked
    Enable { email: Email },
    /// Remove a disabled person's address for good; histories keep an id in its place
    Forget { email: Email },
}

impl UserCommand {
    pub async fn run(self, stores: &OpenStores, as_json: bool) -> Result<()> {
        let (directory, operator) = (Directory::new(&stores.store), Principal::operator());
        let find = async |email: &Email| {
            let person = directory.person_by_email(&operator, email).await?;
            person.with_context(|| {
                format!("nobody has the address {email}; `linkstone user list` shows who is there")
            })
        };
        let (id, note) = match self {
            Self::Invite { email, owner, role, admin, base_url } => {
                return invite(stores, Invite { email, owner, role, admin }, base_url, as_json).await;
            }
            Self::List => return list(&directory.people(&operator, "", "", usize::MAX).await?, as_json),
            Self::Disable { email } => {
                let id = find(&email).await?.id;
                directory.disable(&operator, &id).await?;
                (id, format!("Disabled {email}. Their sign-ins and the tokens that they made have ended."))
            }
            Self::Enable { email } => {
                let id = find(&email).await?.id;
                directory.enable(&operator, &id).await?;
                (id, format!("Enabled {email}."))
            }
            Self::Forget { email } => {
                let person = find(&email).await?;
                ensure!(
                    person.disabled_at.is_some(),
                    "this cannot be undone, so run `linkstone user disable {email}` first"
                );
                directory.forget(&operator, &person.id).await?;
                let note = format!("Removed the address {email}. Histories now show {}.", person.id);
                (person.id, note)
            }
        };
        if as_json {
            return Ok(output::json(&record(&directory.person(&operator, &id).await?))?);
        }
        output::note(note);
        Ok(())
    }
}

async fn invite(stores: &OpenStores, invite: Invite, base_url: Option<Url>, as_json: bool) -> Result<()> {
    let stored = stores.store.settings.base_url().await?.and_then(|url| url.parse().ok());
    let base_url =
        base_url.or(stored).context("no server has said where its dashboard is; give --base-url")?;
    let email = invite.email.clone();
    let invitation = Directory::new(&stores.store).invite(&Principal::operator(), invite).await?;
    let url = linkstone_dashboard::url_of(&base_url, &invitation.path);
    if as_json {
        return Ok(output::json(
            &json!({ "email": email.as_str(), "url": url, "expires_at": invitation.expires_at }),
        )?);
    }
    output::line(url)?;
    let use_of_it = if invitation.in_force {
        "can sign in already; this URL resets their password"
    } else {
        "sets a password at this URL"
    };
    output::note(format_args!(
        "{email} {use_of_it}. It works once, until {}.",
        output::time(invitation.expires_at)
    ));
    Ok(())
}

fn list(people: &[Person], as_json: bool) -> Result<()> {
    if as_json {
        return Ok(output::json(&people.iter().map(record).collect::<Value>())?);
    }
    let mut table = Table::new(&["EMAIL", "STATE", "ADMIN", "TEAMS"]);
    for person in people {
        let teams: Vec<_> =
            person.teams.iter().map(|team| format!("{} ({})", team.owner, team.role)).collect();
        table.row([person.name(), person.state(), if person.admin { "yes" } else { "" }, &teams.join(", ")]);
    }
    Ok(table.print()?)
}

fn record(person: &Person) -> Value {
    let teams = person
        .teams
        .iter()
        .map(|it| json!({ "owner": it.owner, "role": it.role.as_str(), "group": it.group }));
    json!({
        "id": person.id,
        "email": person.email,
        "state": person.state(),
        "admin": person.admin,
        "teams": teams.collect::<Value>(),
        "created_at": person.created_at,
        "disabled_at": person.disabled_at,
    })
}
