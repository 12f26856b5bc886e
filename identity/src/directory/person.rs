//! One person with their teams, as it is stored.

use linkstone_domain::{PasswordHash, Time};
use linkstone_sql::{Query, Row, sql};

use crate::{Result, Role, role::Rank, secret};

const ID_PREFIX: &str = "user-";

#[derive(Clone, Debug)]
pub struct Person {
    /// Names them in histories, where a token's id would stand.
    pub id: String,
    /// `None` once they have been forgotten.
    pub email: Option<String>,
    pub admin: bool,
    pub created_at: Time,
    pub disabled_at: Option<Time>,
    pub teams: Vec<Membership>,
    /// `None` without a second factor.
    pub recovery_codes_left: Option<u64>,
    pub(super) password: Option<PasswordHash>,
    pub(super) oidc_subject: Option<String>,
    /// Whether whoever can sign in as them came through an admin's invitation or the provider. A manager sees the URLs
    /// of their own invitations, and could have used one.
    vouched_for: bool,
    /// False if the provider did not name their groups at their last single sign-on. Roles from groups then rest: they
    /// open no team to the person, and nothing that was made under them ends.
    pub groups_confirmed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Membership {
    pub owner: String,
    pub role: Role,
    /// The provider's group that it comes from.
    pub group: Option<String>,
}

impl Person {
    /// Whether an actor's id is a person's. A token's has no hyphen.
    pub fn is_id(id: &str) -> bool {
        id.starts_with(ID_PREFIX)
    }

    pub(super) fn new_id() -> String {
        format!("{ID_PREFIX}{}", secret::new_id())
    }

    /// Whether they have a password, or have signed in through the provider.
    pub fn has_joined(&self) -> bool {
        self.password.is_some() || self.oidc_subject.is_some()
    }

    /// `invited`, `active` or `disabled`.
    pub fn state(&self) -> &'static str {
        match self.disabled_at {
            Some(_) => "disabled",
            None if self.has_joined() => "active",
            None => "invited",
        }
    }

    pub fn has_password(&self) -> bool {
        self.password.is_some()
    }

    /// Their address, or their id if they have been forgotten.
    pub fn name(&self) -> &str {
        self.email.as_deref().unwrap_or(&self.id)
    }

    pub(super) fn membership(&self, owner: &str) -> Option<&Membership> {
        self.teams.iter().find(|team| team.owner == owner)
    }

    pub(super) fn rank_in(&self, owner: &str) -> Option<Rank> {
        let rank = if self.admin { Rank::Admin } else { self.membership(owner)?.role.into() };
        self.disabled_at.is_none().then_some(rank)
    }

    pub fn may_sign_in(&self) -> bool {
        let has_team = self.teams.iter().any(|team| team.group.is_none() || self.groups_confirmed);
        self.disabled_at.is_none() && (self.admin || has_team)
    }

    /// Whether a new right would reach nobody but the holder of their address.
    pub fn is_vouched_for(&self) -> bool {
        self.vouched_for && self.has_joined()
    }

    /// Whether their account opens nothing but this team, so that its managers gain nothing by setting the password.
    pub(super) fn is_wholly_in(&self, owner: &str) -> bool {
        let has_other_team = self.teams.iter().any(|team| team.owner != owner);
        !has_other_team && !self.admin && self.oidc_subject.is_none() && self.disabled_at.is_none()
    }

    /// Selects the people for whom `condition` holds, a row for each membership. [`Person::read`] reads them.
    pub(super) fn select(condition: &str) -> Query {
        sql(format!(
            "SELECT p.id, p.email, p.password_hash, p.oidc_subject, p.admin, p.vouched_for, p.created_at, p.disabled_at,
                    m.owner, m.role, m.group_name, coalesce(g.confirmed, 1) AS groups_confirmed, f.recovery_codes
             FROM people p LEFT JOIN memberships m ON m.person_id = p.id
             LEFT JOIN provider_groups g ON g.person_id = p.id
             LEFT JOIN second_factors f ON f.person_id = p.id
             WHERE {condition} ORDER BY p.email, p.id, m.owner"
        ))
    }

    pub(super) fn read(rows: &[Row]) -> Result<Vec<Self>> {
        let mut people: Vec<Self> = Vec::new();
        for row in rows {
            let id: &str = row.get("id")?;
            let mut person =
                people.pop_if(|last| last.id == id).map_or_else(|| Self::without_teams(row), Ok)?;
            if let Some(owner) = row.get("owner")? {
                let role = row.get::<&str>("role")?.parse()?;
                let group = row.get("group_name")?;
                person.teams.push(Membership { owner, role, group });
            }
            people.push(person);
        }
        Ok(people)
    }

    fn without_teams(row: &Row) -> Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            email: row.get("email")?,
            admin: row.flag("admin")?,
            created_at: row.time("created_at")?,
            disabled_at: row.optional_time("disabled_at")?,
            teams: Vec::new(),
            recovery_codes_left: row
                .get::<Option<&str>>("recovery_codes")?
                .map(|hashes| hashes.split_whitespace().count() as u64),
            password: row.get::<Option<String>>("password_hash")?.map(PasswordHash::from_stored),
            oidc_subject: row.get("oidc_subject")?,
            vouched_for: row.flag("vouched_for")?,
            groups_confirmed: row.flag("groups_confirmed")?,
        })
    }
}
