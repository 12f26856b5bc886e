//! Inviting people: one-time URLs to join a team, to become an admin, or to set a password.
//!
//! An invitation is an offer. It gives nothing until it is accepted, and a newer one to the same team replaces it.
//!
//! No mail is sent, so whoever invites sees the URL and could use it themselves. Therefore a URL sets a password only
//! if its maker could already do all that the person can. For the same reason an admin's offer needs no accepting only
//! if an admin or the provider has vouched for whoever signs in as that person.

use chrono::TimeDelta;
use linkstone_domain::Time;
use linkstone_sql::{Query, Row, sql};
use url::Url;

use super::{Directory, Person, change::Change, searchable};
use crate::{Action, Email, Error, Owner, Principal, Result, Role, authorize, role::Rank, secret};

const INVITATION_LASTS: TimeDelta = TimeDelta::days(7);
const MAX_OPEN_INVITATIONS_PER_TEAM: u64 = 1000;

#[derive(Clone, Debug)]
pub struct Invite {
    pub email: Email,
    /// Without one it makes an admin, or only resets a password.
    pub owner: Option<Owner>,
    /// Without one they keep the role that they have or were offered, and anyone else becomes an editor.
    pub role: Option<Role>,
    pub admin: bool,
}

#[derive(Clone, Debug)]
pub struct NewInvitation {
    /// After the dashboard's root. It holds the secret, which is not stored.
    pub path: String,
    pub expires_at: Time,
    /// Whether they have the rights already and can sign in, so that the URL is only a way to a new password.
    pub in_force: bool,
}

/// What an open invitation gives. With neither a role nor `admin`, it only sets a password.
#[derive(Clone, Debug)]
pub struct Offer {
    pub person_id: String,
    pub owner: Option<String>,
    pub role: Option<Role>,
    pub admin: bool,
    pub by_admin: bool,
    pub(super) hash: String,
}

impl NewInvitation {
    pub fn url(&self, base_url: &Url) -> String {
        format!("{}/-/{}", base_url.as_str().trim_end_matches('/'), self.path)
    }
}

impl Invite {
    /// From a form, in which `owner` and `role` may be empty.
    pub fn parse(email: &str, owner: &str, role: &str, admin: bool) -> Result<Self> {
        let mut invite = Self { email: email.parse()?, owner: None, role: None, admin };
        if !owner.trim().is_empty() {
            invite.owner = Some(owner.parse()?);
        }
        if !role.is_empty() {
            invite.role = Some(role.parse()?);
        }
        Ok(invite)
    }
}

impl Directory {
    pub async fn invite(&self, caller: &Principal, invite: Invite) -> Result<NewInvitation> {
        let owner = invite.owner.as_ref().map(Owner::as_str);
        let action = match owner {
            Some(owner) if !invite.admin => Action::ManageTeam(owner),
            _ => Action::ManagePeople,
        };
        let mut change = self.begin_as(caller, action).await?;
        let invitation = make_invitation(&mut change, caller, &invite).await?;
        change.commit().await?;
        Ok(invitation)
    }

    /// The open invitations of these people.
    pub async fn offers_to(&self, caller: &Principal, people: &[Person]) -> Result<Vec<Offer>> {
        authorize(caller, Action::ManagePeople)?;
        if people.is_empty() {
            return Ok(Vec::new());
        }
        let select = Offer::select("invitee IN ($2)", self.store.clock.now().await?);
        let select = select.bind_list(people.iter().map(|person| person.id.as_str()));
        self.db().fetch(select).await?.iter().map(Offer::read).collect()
    }

    /// Someone who has never joined is then no longer known.
    pub async fn withdraw_invitations(&self, caller: &Principal, id: &str) -> Result<()> {
        let mut change = self.begin_as(caller, Action::ManagePeople).await?;
        let person = change.person(id).await?;
        if change.run(sql("DELETE FROM invitations WHERE invitee = $1").bind(searchable(id))).await? {
            change.record("invitation_withdrawn", id, "all of them").await?;
        }
        change.drop_if_unused(&person).await?;
        change.commit().await
    }
}

/// The caller has been authorized for it.
pub(super) async fn make_invitation(
    change: &mut Change,
    caller: &Principal,
    invite: &Invite,
) -> Result<NewInvitation> {
    let owner = invite.owner.as_ref().map(Owner::as_str);
    let person = change.find_or_add_person(&invite.email).await?;
    let by_admin = caller.rank() == Rank::Admin;
    if by_admin && person.disabled_at.is_some() {
        return Err(Error::Conflict(format!("{} is disabled; enable them first", invite.email)));
    }
    let secret = secret::new_secret();
    let expires_at = change.now + INVITATION_LASTS;
    let mut offer = Offer {
        person_id: person.id.clone(),
        owner: owner.map(str::to_owned),
        role: None,
        admin: invite.admin && !person.admin,
        by_admin,
        hash: secret::hash(&secret),
    };
    match owner {
        Some(owner) => make_room_in_team(change, &person, owner, invite, &mut offer).await?,
        None => make_room_without_team(change, &person, invite.admin, expires_at).await?,
    }
    change.record("person_invited", &person.id, &offer.describe()).await?;
    if by_admin && person.is_vouched_for() {
        offer.grant(change).await?;
        offer.role = None;
        offer.admin = false;
    }
    let insert =
        sql("INSERT INTO invitations (hash, invitee, expires_at, owner, role, admin, invited_by, by_admin)
                          VALUES ($1, $2, $3, $4, $5, $6, $7, $8)");
    let insert = insert.bind(offer.hash.as_str()).bind(person.id.as_str()).bind(expires_at).bind(owner);
    let insert = insert.bind(offer.role.map(Role::as_str)).bind(offer.admin);
    change.run(insert.bind(change.actor.token_id.clone()).bind(by_admin)).await?;
    let in_force = person.has_joined() && !offer.gives_rights();
    Ok(NewInvitation { path: format!("join/{secret}"), expires_at, in_force })
}

/// Ends the earlier invitation to the team, and settles the role to offer. A member needs none.
async fn make_room_in_team(
    change: &mut Change,
    person: &Person,
    owner: &str,
    invite: &Invite,
    offer: &mut Offer,
) -> Result<()> {
    let by_admin = offer.by_admin;
    let earlier =
        Offer::all_to(change, person).await?.into_iter().find(|it| it.owner.as_deref() == Some(owner));
    change.end_invitation(person, owner).await?;
    let open = sql("SELECT count(*) FROM invitations WHERE owner = $1 AND expires_at > $2");
    if change.tx.fetch_one(open.bind(owner).bind(change.now)).await?.count(0)?
        >= MAX_OPEN_INVITATIONS_PER_TEAM
    {
        return Err(Error::Conflict(format!(
            "the team has {MAX_OPEN_INVITATIONS_PER_TEAM} open invitations; withdraw some first"
        )));
    }
    if by_admin {
        // What a manager's invitation would leave of the earlier one, an admin's replaces too.
        let detached = sql("DELETE FROM invitations WHERE hash = $1");
        change.run(detached.bind(earlier.as_ref().map(|it| it.hash.as_str()))).await?;
        offer.admin |= invite.role.is_none() && earlier.as_ref().is_some_and(|it| it.admin);
    }
    if person.membership(owner).is_none() || !person.has_joined() {
        let offered_before = earlier.and_then(|it| it.role);
        offer.role = Some(invite.role.or(offered_before).unwrap_or(Role::Editor));
        return Ok(());
    }
    if !by_admin && !person.is_wholly_in(owner) {
        return Err(Error::Conflict(format!(
            "{} is a member already, and only an admin can reset their password",
            invite.email
        )));
    }
    if by_admin && let Some(role) = invite.role {
        change.set_role(person, owner, role, None).await?;
    }
    Ok(())
}

/// Ends the earlier URL that names no team. For someone who has yet to join, the new one stands for all their offers.
async fn make_room_without_team(
    change: &mut Change,
    person: &Person,
    admin: bool,
    expires_at: Time,
) -> Result<()> {
    let offers = Offer::all_to(change, person).await?;
    if !admin && !person.may_sign_in() && !offers.iter().any(Offer::gives_rights) {
        return Err(Error::Invalid {
            field: "owner",
            cause: "is needed for someone who is in no team".into(),
        });
    }
    let earlier =
        sql("DELETE FROM invitations WHERE invitee = $1 AND owner IS NULL AND (admin = 0 OR $2 = 1)");
    change.run(earlier.bind(person.id.as_str()).bind(admin)).await?;
    for offer in offers.iter().filter(|offer| !person.has_joined() || offer.by_admin) {
        // The offer stays, under a hash that no URL has.
        let renew = sql(
            "UPDATE invitations SET hash = $2, expires_at = $3, by_admin = 1, invited_by = $4 WHERE hash = $1",
        );
        let renew =
            renew.bind(offer.hash.as_str()).bind(secret::hash(&secret::new_secret())).bind(expires_at);
        change.run(renew.bind(change.actor.token_id.clone())).await?;
    }
    Ok(())
}

impl Offer {
    pub fn gives_rights(&self) -> bool {
        self.role.is_some() || self.admin
    }

    /// Such as `as editor in sales`.
    pub fn describe(&self) -> String {
        match (&self.owner, self.role, self.admin) {
            (Some(owner), Some(role), true) => format!("as {role} in {owner}, and as admin"),
            (Some(owner), Some(role), false) => format!("as {role} in {owner}"),
            (_, _, true) => "as admin".to_owned(),
            (_, _, false) => "to set a password".to_owned(),
        }
    }

    pub(super) async fn all_to(change: &mut Change, person: &Person) -> Result<Vec<Self>> {
        let select = Self::select("invitee = $2", change.now).bind(person.id.as_str());
        change.tx.fetch(select).await?.iter().map(Self::read).collect()
    }

    /// Uses the invitation up, and gives what it offers.
    pub(super) async fn accept(&self, change: &mut Change) -> Result<()> {
        change.run(sql("DELETE FROM invitations WHERE hash = $1").bind(self.hash.as_str())).await?;
        self.grant(change).await
    }

    async fn grant(&self, change: &mut Change) -> Result<()> {
        let person = change.person(&self.person_id).await?;
        if self.admin {
            change.set_admin(&person, true).await?;
        }
        if let (Some(owner), Some(role)) = (&self.owner, self.role) {
            change.set_role(&person, owner, role, None).await?;
        }
        Ok(())
    }

    /// Selects the open invitations for which `condition` holds. Its values begin at `$2`.
    pub(super) fn select(condition: &str, now: Time) -> Query {
        sql(format!(
            "SELECT hash, invitee, owner, role, admin, by_admin FROM invitations
             WHERE expires_at > $1 AND {condition} ORDER BY owner"
        ))
        .bind(now)
    }

    pub(super) fn read(row: &Row) -> Result<Self> {
        Ok(Self {
            person_id: row.get("invitee")?,
            owner: row.get("owner")?,
            role: row.get::<Option<&str>>("role")?.map(str::parse).transpose()?,
            admin: row.flag("admin")?,
            by_admin: row.flag("by_admin")?,
            hash: row.get("hash")?,
        })
    }
}
