//! What managers do to their team's members.

use linkstone_domain::Time;
use linkstone_sql::{Row, sql};

use super::{Directory, Person, change::Change, searchable};
use crate::{Action, Error, Principal, Result, Role, authorize, role::Rank};

const NO_SUCH_MEMBER: Error = Error::NotFound("this person is not in the team");

/// A member, or someone who is invited to become one. It says nothing of their other teams.
#[derive(Clone, Debug)]
pub struct Member {
    pub id: String,
    pub email: String,
    pub role: Role,
    pub group: Option<String>,
    /// Whether they have yet to accept.
    pub invited: bool,
    /// When their latest invitation ends, if they have one.
    pub invitation_ends: Option<Time>,
    pub disabled: bool,
}

impl Directory {
    /// Every owner that has a member or a token, by name.
    pub async fn teams(&self, caller: &Principal) -> Result<Vec<String>> {
        authorize(caller, Action::ManagePeople)?;
        let select =
            sql("SELECT owner FROM memberships UNION SELECT owner FROM tokens WHERE revoked_at IS NULL
                          UNION SELECT owner FROM group_roles ORDER BY owner");
        self.db().fetch(select).await?.iter().map(|row| Ok(row.get("owner")?)).collect()
    }

    /// By address. An invited address looks the same whether or not it has an account.
    pub async fn members(&self, caller: &Principal, owner: &str) -> Result<Vec<Member>> {
        authorize(caller, Action::ReadTeam(owner))?;
        let select = sql("SELECT p.id, p.email, coalesce(m.role, i.role) AS role, m.group_name, i.expires_at,
                CAST(CASE WHEN m.role IS NULL OR coalesce(p.password_hash, p.oidc_subject) IS NULL THEN 1 ELSE 0 END
                     AS BIGINT) AS invited,
                CASE WHEN m.role IS NOT NULL THEN p.disabled_at END AS disabled_at
            FROM people p
            LEFT JOIN memberships m ON m.person_id = p.id AND m.owner = $1
            LEFT JOIN invitations i ON i.invitee = p.id AND i.owner = $1 AND i.expires_at > $2
            WHERE p.id IN (SELECT person_id FROM memberships WHERE owner = $1
                           UNION SELECT invitee FROM invitations WHERE owner = $1)
              AND coalesce(m.role, i.role) IS NOT NULL
            ORDER BY p.email");
        let now = self.store.clock.now().await?;
        self.db().fetch(select.bind(searchable(owner)).bind(now)).await?.iter().map(member).collect()
    }

    pub async fn set_role(&self, caller: &Principal, owner: &str, id: &str, role: Role) -> Result<()> {
        let mut change = self.begin_as(caller, Action::ManageTeam(owner)).await?;
        let person = changeable_member(&mut change, owner, id).await?;
        person.membership(owner).ok_or(NO_SUCH_MEMBER)?;
        change.set_role(&person, owner, role, None).await?;
        keep_a_manager(&mut change, caller, owner).await?;
        change.commit().await
    }

    /// Takes someone out of the team, with the tokens that they made for it, or withdraws their invitation.
    pub async fn remove_member(&self, caller: &Principal, owner: &str, id: &str) -> Result<()> {
        let mut change = self.begin_as(caller, Action::ManageTeam(owner)).await?;
        let person = changeable_member(&mut change, owner, id).await?;
        change.leave_team(&person, searchable(owner)).await?.then_some(()).ok_or(NO_SUCH_MEMBER)?;
        keep_a_manager(&mut change, caller, owner).await?;
        change.commit().await
    }
}

async fn changeable_member(change: &mut Change, owner: &str, id: &str) -> Result<Person> {
    let person = change.find_person("p.id = $1", id).await?.ok_or(NO_SUCH_MEMBER)?;
    match person.membership(owner).and_then(|held| held.group.as_ref()) {
        Some(group) => Err(Error::Conflict(format!(
            "their role comes from the group {group}, and would return at their next sign-in; change it at the provider"
        ))),
        None => Ok(person),
    }
}

/// An admin may leave a team without a manager, since an admin can give it another.
async fn keep_a_manager(change: &mut Change, caller: &Principal, owner: &str) -> Result<()> {
    if caller.rank() == Rank::Admin {
        return Ok(());
    }
    let managers = Person::select("m.owner = $1 AND m.role = 'manager' AND p.disabled_at IS NULL");
    if Person::read(&change.tx.fetch(managers.bind(owner)).await?)?.iter().any(Person::has_joined) {
        return Ok(());
    }
    Err(Error::Conflict("that would leave the team without a manager; first make someone else one".into()))
}

fn member(row: &Row) -> Result<Member> {
    Ok(Member {
        id: row.get("id")?,
        email: row.get("email")?,
        role: row.get::<&str>("role")?.parse()?,
        group: row.get("group_name")?,
        invited: row.flag("invited")?,
        invitation_ends: row.optional_time("expires_at")?,
        disabled: row.optional_time("disabled_at")?.is_some(),
    })
}
