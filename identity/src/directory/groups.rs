//! Single sign-on: whom the provider's word lets in, and the roles that its groups give.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use linkstone_domain::Actor;
use linkstone_event_store::Owner;
use linkstone_sql::{Row, sql};

use super::{
    Device, Directory, NewSignIn, Person, change::Change, invitations, passwords, searchable, sign_ins,
};
use crate::{Action, Assertion, Error, Principal, Result, Role, authorize};

/// Groups are read at sign-in only, so this is how long a removal at the provider may take to count.
const PROVIDER_SIGN_IN_LASTS: TimeDelta = TimeDelta::hours(12);
const MAX_GROUP_CHARS: usize = 255;

#[derive(Clone, Debug)]
pub struct GroupRole {
    pub group: String,
    pub owner: String,
    pub role: Role,
}

impl Directory {
    pub async fn group_roles(&self, caller: &Principal) -> Result<Vec<GroupRole>> {
        authorize(caller, Action::ManagePeople)?;
        let select = sql("SELECT group_name, owner, role FROM group_roles ORDER BY group_name, owner");
        self.db().fetch(select).await?.iter().map(group_role).collect()
    }

    /// Gives the group's members this role in the team: at once if they are in it through this group, and else from
    /// their next sign-in.
    pub async fn map_group(&self, caller: &Principal, group: &str, owner: &str, role: Role) -> Result<()> {
        let owner: Owner = owner.parse()?;
        let (group, owner) = (group.trim(), owner.as_str());
        let mut change = self.begin_as(caller, Action::ManagePeople).await?;
        if !(1..=MAX_GROUP_CHARS).contains(&group.chars().count()) || group.contains(char::is_control) {
            return Err(Error::invalid(
                "group",
                format_args!("write 1 to {MAX_GROUP_CHARS} characters on one line"),
            ));
        }
        let upsert = sql("INSERT INTO group_roles (group_name, owner, role) VALUES ($1, $2, $3)
                          ON CONFLICT (group_name, owner) DO UPDATE SET role = $3");
        change.run(upsert.bind(group).bind(owner).bind(role.as_str())).await?;
        change.record("group_mapped", group, &format!("{role} in {owner}")).await?;
        for person in members_through(&mut change, group, owner).await? {
            change.set_role(&person, owner, role, Some(group)).await?;
        }
        change.commit().await
    }

    /// Whoever is in the team through this group leaves it at once.
    pub async fn unmap_group(&self, caller: &Principal, group: &str, owner: &str) -> Result<()> {
        let (group, owner) = (searchable(group), searchable(owner));
        let mut change = self.begin_as(caller, Action::ManagePeople).await?;
        if !change
            .run(sql("DELETE FROM group_roles WHERE group_name = $1 AND owner = $2").bind(group).bind(owner))
            .await?
        {
            return Err(Error::NotFound("this group is not mapped to this team"));
        }
        change.record("group_unmapped", group, &format!("from {owner}")).await?;
        for person in members_through(&mut change, group, owner).await? {
            change.leave_team(&person, owner).await?;
        }
        change.commit().await
    }

    /// Signs in someone who is known, is invited, or is in a mapped group.
    pub async fn sign_in_with_provider(&self, assertion: &Assertion, device: &Device) -> Result<NewSignIn> {
        let refused = |why: &str| Error::SignInRefused(format!("{} {why}", assertion.email));
        let not_invited = || refused("is in no team here; ask a manager or an admin to invite you");
        let mut change = self.begin(Actor::system("single sign-on")).await?;
        let linked = change.find_person("p.oidc_subject = $1", &assertion.subject()).await?;
        let namesake = change.find_person("p.email = $1", assertion.email.as_str()).await?;
        let roles = roles_from(&mut change, &assertion.groups).await?;
        let address_is_free = namesake.is_none();
        let person = match (linked, namesake) {
            (Some(person), _) => person,
            // A provider can give a former colleague's address to a new one, who must not inherit the account.
            (None, Some(other))
                if other.oidc_subject.as_deref().is_some_and(|it| assertion.is_issuer_of(it)) =>
            {
                return Err(refused(
                    "belongs to another of the provider's accounts; an admin can forget that person",
                ));
            }
            (None, Some(person)) => person,
            (None, None) if roles.is_empty() => return Err(not_invited()),
            (None, None) => change.find_or_add_person(&assertion.email).await?,
        };
        if person.disabled_at.is_some() {
            return Err(refused("has been disabled by an admin"));
        }
        link(&mut change, &person, assertion, address_is_free).await?;
        invitations::accept_all(&mut change, &person).await?;
        follow_groups(&mut change, &person.id, roles).await?;
        if !change.person(&person.id).await?.may_sign_in() {
            // The roles that they have lost stay lost.
            return change.commit().await.and(Err(not_invited()));
        }
        let sign_in = sign_ins::start(&mut change, &person.id, device, PROVIDER_SIGN_IN_LASTS).await?;
        change.commit().await.map(|()| sign_in)
    }
}

/// Ties the person to the provider's account, and follows a change of their address there.
async fn link(
    change: &mut Change,
    person: &Person,
    assertion: &Assertion,
    address_is_free: bool,
) -> Result<()> {
    if !person.is_safe_to_grant() {
        passwords::replace(change, person, None).await?;
    }
    let (subject, id) = (assertion.subject(), person.id.as_str());
    if person.oidc_subject.as_ref() != Some(&subject) {
        change
            .run(
                sql("UPDATE people SET oidc_subject = $2, vouched_for = 1 WHERE id = $1")
                    .bind(id)
                    .bind(subject),
            )
            .await?;
        change.record("provider_linked", id, "").await?;
    }
    if address_is_free && person.name() != assertion.email.as_str() {
        change
            .run(sql("UPDATE people SET email = $2 WHERE id = $1").bind(id).bind(assertion.email.as_str()))
            .await?;
        change.record("address_changed", id, "at the provider").await?;
    }
    Ok(())
}

/// The highest role that these groups give in each team.
async fn roles_from(change: &mut Change, groups: &[String]) -> Result<BTreeMap<String, GroupRole>> {
    let select =
        sql("SELECT group_name, owner, role FROM group_roles WHERE group_name IN ($1) ORDER BY group_name");
    let rows = change.tx.fetch(select.bind_list(groups.iter().map(|group| searchable(group)))).await?;
    let mut roles = rows.iter().map(group_role).collect::<Result<Vec<_>>>()?;
    roles.sort_by_key(|mapped| mapped.role);
    Ok(roles.into_iter().map(|mapped| (mapped.owner.clone(), mapped)).collect())
}

/// A role that came by invitation stands, whatever the groups say.
async fn follow_groups(change: &mut Change, id: &str, roles: BTreeMap<String, GroupRole>) -> Result<()> {
    let person = change.person(id).await?;
    for GroupRole { group, owner, role } in roles.values() {
        if person.membership(owner).is_none_or(|held| held.group.is_some()) {
            change.set_role(&person, owner, *role, Some(group)).await?;
        }
    }
    for held in person.teams.iter().filter(|held| held.group.is_some() && !roles.contains_key(&held.owner)) {
        change.leave_team(&person, &held.owner).await?;
    }
    Ok(())
}

async fn members_through(change: &mut Change, group: &str, owner: &str) -> Result<Vec<Person>> {
    let select = Person::select("m.owner = $1 AND m.group_name = $2").bind(owner).bind(group);
    Person::read(&change.tx.fetch(select).await?)
}

fn group_role(row: &Row) -> Result<GroupRole> {
    Ok(GroupRole {
        group: row.get("group_name")?,
        owner: row.get("owner")?,
        role: row.get::<&str>("role")?.parse()?,
    })
}
