//! One-time URLs: to join a team, to set a password, and for the first admin.
//!
//! No mail is sent, so whoever invites sees the URL and could use it themselves. Two rules keep that from giving a
//! manager more than they have. A manager's invitation sets a password only for someone who has nothing beyond that
//! manager's team. And an account whose password came that way gains an admin's grant only through that admin's URL,
//! which replaces the password.

use chrono::TimeDelta;
use linkstone_domain::{Actor, PasswordHash, Time};
use linkstone_event_store::Owner;
use linkstone_sql::{Query, Row, sql};

use super::{
    Device, Directory, NewSignIn, Person,
    change::Change,
    passwords, searchable,
    sign_ins::{self, PASSWORD_SIGN_IN_LASTS},
};
use crate::{Action, Email, Error, Principal, Result, Role, authorize, role::Rank, secret};

const INVITATION_LASTS: TimeDelta = TimeDelta::days(7);
/// It is printed, and so may be kept in a log.
const FIRST_SIGN_IN_LASTS: TimeDelta = TimeDelta::days(1);
const MAX_OPEN_INVITATIONS_PER_TEAM: u64 = 1000;
const GONE: Error = Error::NotFound(
    "this invitation has been used, withdrawn or replaced, or has expired; ask for a new one",
);

#[derive(Clone, Debug)]
pub struct Invite {
    pub email: Email,
    /// Without one it makes an admin, or only resets a password.
    pub owner: Option<Owner>,
    /// Without one a member keeps theirs, and anyone else becomes an editor.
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

/// What the holder of a URL is told. It is the same whether or not the address has an account.
#[derive(Clone, Debug)]
pub struct Invitation {
    pub person_id: String,
    pub email: String,
    pub owner: Option<String>,
    pub by_admin: bool,
    hash: String,
    role: Option<Role>,
    admin: bool,
}

impl Invite {
    /// From a form, in which `owner` and `role` may be empty.
    pub fn parse(email: &str, owner: &str, role: &str, admin: bool) -> Result<Self> {
        Ok(Self {
            email: email.parse()?,
            owner: (!owner.trim().is_empty()).then(|| owner.parse()).transpose()?,
            role: (!role.is_empty()).then(|| role.parse()).transpose()?,
            admin,
        })
    }
}

impl Directory {
    /// It replaces the person's earlier invitation to the same team.
    pub async fn invite(&self, caller: &Principal, invite: Invite) -> Result<NewInvitation> {
        let owner = invite.owner.as_ref().map(Owner::as_str);
        let action = owner.filter(|_| !invite.admin).map_or(Action::ManagePeople, Action::ManageTeam);
        let mut change = self.begin_as(caller, action).await?;
        let person = change.find_or_add_person(&invite.email).await?;
        let by_admin = caller.rank() == Rank::Admin;
        if by_admin && person.disabled_at.is_some() {
            return Err(Error::Conflict(format!("{} is disabled; enable them first", invite.email)));
        }
        if owner.is_none() && !invite.admin && !person.may_sign_in() {
            return Err(Error::Invalid {
                field: "owner",
                cause: "is needed for someone who is in no team".into(),
            });
        }
        let mut role = owner.and_then(|owner| match person.membership(owner) {
            Some(_) => invite.role.filter(|_| by_admin),
            None => invite.role.or(Some(Role::Editor)),
        });
        let mut admin = invite.admin && !person.admin;
        change.record("person_invited", &person.id, &offer(owner, role, admin)).await?;
        let at_once = by_admin && person.is_safe_to_grant();
        if at_once {
            grant(&mut change, &person, owner, role.take(), std::mem::take(&mut admin)).await?;
        }

        let earlier = sql("DELETE FROM invitations WHERE invitee = $1 AND coalesce(owner, '') = $2");
        change.run(earlier.bind(person.id.as_str()).bind(owner.unwrap_or_default())).await?;
        let open = sql("SELECT count(*) FROM invitations WHERE owner = $1 AND expires_at > $2");
        if change.tx.fetch_one(open.bind(owner).bind(change.now)).await?.count(0)?
            >= MAX_OPEN_INVITATIONS_PER_TEAM
        {
            return Err(Error::Conflict(format!(
                "the team has {MAX_OPEN_INVITATIONS_PER_TEAM} open invitations; withdraw some first"
            )));
        }
        let (secret, expires_at) = (secret::new_secret(), change.now + INVITATION_LASTS);
        let insert =
            insert(&secret, &person.id, expires_at).bind(owner).bind(role.map(Role::as_str)).bind(admin);
        change.run(insert.bind(change.actor.token_id.clone()).bind(by_admin)).await?;
        change.commit().await?;
        Ok(NewInvitation {
            path: format!("join/{secret}"),
            expires_at,
            in_force: at_once && person.has_joined(),
        })
    }

    pub async fn invitation(&self, secret: &str) -> Result<Invitation> {
        let select =
            open_invitations("i.hash = $2", self.store.clock.now().await?).bind(secret::hash(secret));
        self.db().fetch_optional(select).await?.as_ref().map(invitation).ok_or(GONE)?
    }

    /// Uses up an invitation, and signs its person in. `password` becomes theirs if the invitation may set one, and
    /// must be theirs if not. Someone who is signed in as that person may leave it empty, and keeps the sign-in that they
    /// have: a new one would outlast the 12 hours of a single sign-on.
    pub async fn accept(
        &self,
        secret: &str,
        password: &str,
        signed_in: Option<&Principal>,
        device: &Device,
    ) -> Result<Option<NewSignIn>> {
        let invitation = self.invitation(secret).await?;
        let before = self.find_person("p.id = $1", &invitation.person_id).await?.ok_or(GONE)?;
        let signed_in = signed_in.filter(|caller| password.is_empty() && caller.id() == before.id);
        let new_password = if signed_in.is_some() && (before.vouched_for || !invitation.by_admin) {
            None
        } else if invitation.may_set_password(&before) {
            Some(self.hash_new_password(password).await?)
        } else {
            // A short password is refused in the same words as for an address without an account.
            passwords::check_length(password)?;
            self.check_password(&invitation.email, Some(&before), password, device.address).await?;
            None
        };

        // Hashing took long, and held no lock. So all that was judged before it must still be so.
        let mut change = match signed_in {
            Some(caller) => self.begin_for(caller).await?,
            None => self.begin(Actor::system("invitation")).await?,
        };
        change.actor =
            Actor { owner: invitation.owner.clone().unwrap_or_default(), token_id: Some(before.id.clone()) };
        let person = change.person(&before.id).await?;
        let is_unchanged = person.password == before.password
            && person.disabled_at.is_none()
            && (new_password.is_none() || invitation.may_set_password(&person));
        if !is_unchanged || !invitation.use_up(&mut change, &person).await? {
            return Err(GONE);
        }
        if let Some(hash) = new_password {
            set_password(&mut change, &person, &hash, invitation.by_admin).await?;
        }
        if !change.person(&person.id).await?.may_sign_in() {
            return Err(GONE);
        }
        let sign_in = match signed_in {
            Some(_) => None,
            None => Some(sign_ins::start(&mut change, &person.id, device, PASSWORD_SIGN_IN_LASTS).await?),
        };
        change.commit().await.map(|()| sign_in)
    }

    /// What each of a person's open invitations offers, such as `as editor in sales`.
    pub async fn offers_to(&self, caller: &Principal, id: &str) -> Result<Vec<String>> {
        authorize(caller, Action::ManagePeople)?;
        let select = open_invitations("i.invitee = $2", self.store.clock.now().await?).bind(searchable(id));
        let describe = |it: Invitation| offer(it.owner.as_deref(), it.role, it.admin);
        self.db().fetch(select).await?.iter().map(|row| invitation(row).map(describe)).collect()
    }

    pub async fn withdraw_invitations(&self, caller: &Principal, id: &str) -> Result<()> {
        let mut change = self.begin_as(caller, Action::ManagePeople).await?;
        if change.run(sql("DELETE FROM invitations WHERE invitee = $1").bind(searchable(id))).await? {
            change.record("invitation_withdrawn", id, "all of them").await?;
        }
        change.commit().await
    }

    /// The path of a URL that signs in once with this token, for the greeting of a new server.
    pub async fn offer_first_sign_in(&self, token_id: &str) -> Result<String> {
        let mut change = self.begin(Actor::system("service")).await?;
        let (secret, nothing) = (secret::new_secret(), None::<&str>);
        let insert = insert(&secret, token_id, change.now + FIRST_SIGN_IN_LASTS).bind(nothing).bind(nothing);
        change.run(insert.bind(false).bind(nothing).bind(true)).await?;
        change.record("token_created", token_id, "admin, for admin, at the first start").await?;
        change.commit().await.map(|()| format!("welcome/{secret}"))
    }

    pub async fn first_sign_in(&self, secret: &str, device: &Device) -> Result<NewSignIn> {
        let gone = Error::NotFound(
            "this address signs in only once, within a day of the first start; sign in with the admin's token",
        );
        let select = sql("SELECT t.id FROM invitations i JOIN tokens t ON t.id = i.invitee
                          WHERE i.hash = $1 AND i.expires_at > $2 AND t.revoked_at IS NULL");
        let select = select.bind(secret::hash(secret)).bind(self.store.clock.now().await?);
        let Some(token) = self.db().fetch_optional(select).await? else { return Err(gone) };
        let mut change = self.begin(Actor::system("service")).await?;
        if !change.run(sql("DELETE FROM invitations WHERE hash = $1").bind(secret::hash(secret))).await? {
            return Err(gone);
        }
        let sign_in = sign_ins::start(&mut change, token.get("id")?, device, PASSWORD_SIGN_IN_LASTS).await?;
        change.commit().await.map(|()| sign_in)
    }
}

impl Invitation {
    fn may_set_password(&self, person: &Person) -> bool {
        let has_only_this_team = person.teams.iter().all(|team| Some(&team.owner) == self.owner.as_ref());
        self.by_admin
            || has_only_this_team
                && !person.admin
                && person.oidc_subject.is_none()
                && person.disabled_at.is_none()
    }

    /// Grants what it offers, unless it has just been used.
    async fn use_up(&self, change: &mut Change, person: &Person) -> Result<bool> {
        let was_open =
            change.run(sql("DELETE FROM invitations WHERE hash = $1").bind(self.hash.as_str())).await?;
        if was_open {
            // A role that was given since then stands, unless an admin invited.
            let is_member = self.owner.as_ref().is_some_and(|owner| person.membership(owner).is_some());
            let role = self.role.filter(|_| self.by_admin || !is_member);
            grant(change, person, self.owner.as_deref(), role, self.admin).await?;
        }
        Ok(was_open)
    }
}

/// For a person whom the provider has vouched for, who needs no URL. `person` is as they were before that.
pub(super) async fn accept_all(change: &mut Change, person: &Person) -> Result<()> {
    let select = open_invitations("i.invitee = $2", change.now).bind(person.id.as_str());
    let open = change.tx.fetch(select).await?.iter().map(invitation).collect::<Result<Vec<_>>>()?;
    // An admin's invitation gives a newcomer their rights at once. They must end with it, as the URL does.
    if !person.has_joined() && !open.iter().any(|invitation| invitation.by_admin) {
        change.set_admin(person, false).await?;
        for team in &person.teams {
            change.leave_team(person, &team.owner).await?;
        }
    }
    let person = change.person(&person.id).await?;
    for invitation in open {
        invitation.use_up(change, &person).await?;
    }
    Ok(())
}

async fn grant(
    change: &mut Change,
    person: &Person,
    owner: Option<&str>,
    role: Option<Role>,
    admin: bool,
) -> Result<()> {
    if admin {
        change.set_admin(person, true).await?;
    }
    match owner.zip(role) {
        Some((owner, role)) => change.set_role(person, owner, role, None).await,
        None => Ok(()),
    }
}

async fn set_password(
    change: &mut Change,
    person: &Person,
    hash: &PasswordHash,
    vouched_for: bool,
) -> Result<()> {
    let update = sql("UPDATE people SET vouched_for = $2 WHERE id = $1");
    change.run(update.bind(person.id.as_str()).bind(vouched_for)).await?;
    passwords::replace(change, person, Some(hash)).await
}

fn offer(owner: Option<&str>, role: Option<Role>, admin: bool) -> String {
    match (owner.zip(role), admin) {
        (Some((owner, role)), true) => format!("as {role} in {owner}, and as admin"),
        (Some((owner, role)), false) => format!("as {role} in {owner}"),
        (None, true) => "as admin".to_owned(),
        (None, false) => "to set a password".to_owned(),
    }
}

/// The caller binds the columns from `owner` on.
fn insert(secret: &str, invitee: &str, expires_at: Time) -> Query {
    sql("INSERT INTO invitations (hash, invitee, expires_at, owner, role, admin, invited_by, by_admin)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8)")
    .bind(secret::hash(secret))
    .bind(invitee)
    .bind(expires_at)
}

fn open_invitations(condition: &str, now: Time) -> Query {
    sql(format!(
        "SELECT i.hash, i.invitee, p.email, i.owner, i.role, i.admin, i.by_admin
         FROM invitations i JOIN people p ON p.id = i.invitee WHERE i.expires_at > $1 AND {condition}"
    ))
    .bind(now)
}

fn invitation(row: &Row) -> Result<Invitation> {
    Ok(Invitation {
        person_id: row.get("invitee")?,
        email: row.get("email")?,
        owner: row.get("owner")?,
        by_admin: row.flag("by_admin")?,
        hash: row.get("hash")?,
        role: row.get::<Option<&str>>("role")?.map(str::parse).transpose()?,
        admin: row.flag("admin")?,
    })
}
