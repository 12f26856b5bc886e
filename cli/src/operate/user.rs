//! `linkstone user`.

use anyhow::{Context, Result, ensure};
use linkstone_identity::{Directory, Email, Invite, Offer, Owner, Person, Principal, Role, TeamName};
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

impl super::MayWrite for UserCommand {
    fn writes(&self) -> bool {
        !matches!(self, Self::List)
    }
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
            Self::List => {
                let people = directory.people(&operator, "", "", usize::MAX).await?;
                return list(&people, &directory.offers_to(&operator, &people).await?, as_json);
            }
            Self::Disable { email } => {
                let id = find(&email).await?.id;
                directory.disable(&operator, &id).await?;
                (
                    id,
                    format!(
                        "Disabled {email}. Their sign-ins and tokens have ended, and their webhooks are paused."
                    ),
                )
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
            return Ok(output::json(&record(&directory.person(&operator, &id).await?, &[]))?);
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
    let directory = Directory::new(&stores.store);
    if let Some(owner) = &invite.owner {
        note_if_new(&directory, owner).await?;
    }
    let invitation = directory.invite(&Principal::operator(), invite).await?;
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

/// A new name makes a new team, and so does a slip.
pub(super) async fn note_if_new(directory: &Directory, owner: &Owner) -> Result<()> {
    match directory.judge_team_name(&Principal::operator(), owner.as_str()).await? {
        TeamName::Known => {}
        TeamName::New => output::note(format_args!("{owner} is a new team.")),
        TeamName::CloseTo(known) => {
            output::note(format_args!("{owner} is a new team, and not the same as {known}."));
        }
    }
    Ok(())
}

fn list(people: &[Person], offers: &[Offer], as_json: bool) -> Result<()> {
    if as_json {
        return Ok(output::json(&people.iter().map(|person| record(person, offers)).collect::<Value>())?);
    }
    let mut table = Table::new(&["EMAIL", "STATE", "ADMIN", "TEAMS"]);
    for person in people {
        let mut teams =
            Vec::from_iter(person.teams.iter().map(|team| format!("{} ({})", team.owner, team.role)));
        for (owner, role) in offered_roles(person, offers) {
            teams.push(format!("{owner} ({role}, invited)"));
        }
        let admin = if is_or_joins_as_admin(person, offers) { "yes" } else { "" };
        table.row([person.name(), person.state(), admin, &teams.join(", ")]);
    }
    Ok(table.print()?)
}

fn record(person: &Person, offers: &[Offer]) -> Value {
    let mut teams = Vec::new();
    for team in &person.teams {
        teams.push(json!({ "owner": team.owner, "role": team.role.as_str(), "group": team.group }));
    }
    for (owner, role) in offered_roles(person, offers) {
        teams.push(json!({ "owner": owner, "role": role.as_str(), "group": null, "invited": true }));
    }
    json!({
        "id": person.id,
        "email": person.email,
        "state": person.state(),
        "admin": is_or_joins_as_admin(person, offers),
        "teams": teams,
        "created_at": person.created_at,
        "disabled_at": person.disabled_at,
    })
}

fn offered_roles<'o>(person: &Person, offers: &'o [Offer]) -> impl Iterator<Item = (&'o String, Role)> {
    let own = offers.iter().filter(|offer| offer.person_id == person.id);
    own.filter_map(|offer| offer.owner.as_ref().zip(offer.role))
}

fn is_or_joins_as_admin(person: &Person, offers: &[Offer]) -> bool {
    person.admin
        || !person.has_joined() && offers.iter().any(|offer| offer.person_id == person.id && offer.admin)
}
