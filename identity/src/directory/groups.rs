//! The roles that the provider's groups give.
//!
//! In each team a person has the highest role of their groups. A role that came by invitation stands whatever the groups
//! say, and so does a removal.

use std::collections::BTreeMap;

use linkstone_sql::{Row, sql};

use super::{Directory, change::Change, searchable};
use crate::{Action, Error, Owner, Principal, Result, Role, authorize};

/// So many of a person's groups are kept between their sign-ins.
const MAX_KEPT_GROUPS: usize = 1000;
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

    /// Gives the group's members this role in the team: at once if they are in it through a group, and else from
    /// their next sign-in.
    pub async fn map_group(&self, caller: &Principal, group: &str, owner: &str, role: Role) -> Result<()> {
        let owner: Owner = owner.parse()?;
        let group = group.trim();
        let owner = owner.as_str();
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
        judge_members_again(&mut change, owner).await?;
        change.commit().await
    }

    /// Whoever is in the team through this group leaves it at once, unless another of their groups gives them a role.
    pub async fn unmap_group(&self, caller: &Principal, group: &str, owner: &str) -> Result<()> {
        let group = searchable(group);
        let owner = searchable(owner);
        let mut change = self.begin_as(caller, Action::ManagePeople).await?;
        if !change
            .run(sql("DELETE FROM group_roles WHERE group_name = $1 AND owner = $2").bind(group).bind(owner))
            .await?
        {
            return Err(Error::NotFound("this group is not mapped to this team"));
        }
        change.record("group_unmapped", group, &format!("from {owner}")).await?;
        judge_members_again(&mut change, owner).await?;
        change.commit().await
    }
}

/// Gives a person who signs in the roles of these groups, and takes those of any other.
pub(super) async fn follow(change: &mut Change, id: &str, groups: &[String]) -> Result<()> {
    let could_be_mapped = |group: &&String| group.chars().count() <= MAX_GROUP_CHARS;
    let kept =
        serde_json::Value::from_iter(groups.iter().filter(could_be_mapped).take(MAX_KEPT_GROUPS).cloned());
    let upsert = sql("INSERT INTO provider_groups (person_id, names, confirmed) VALUES ($1, $2, 1)
                      ON CONFLICT (person_id) DO UPDATE SET names = $2, confirmed = 1");
    change.run(upsert.bind(id).bind(kept.to_string())).await?;

    let person = change.person(id).await?;
    let mut roles = roles_from(change, groups).await?;
    for removal in change.tx.fetch(sql("SELECT owner FROM removals WHERE person_id = $1").bind(id)).await? {
        roles.remove(removal.get::<&str>("owner")?);
    }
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

/// For a sign-in at which the provider has named no groups. Keycloak does so for someone who is in none, and any provider
/// that is set up wrongly for everyone. So the person's roles from groups can neither be used nor be taken away.
pub(super) async fn let_rest(change: &mut Change, id: &str) -> Result<()> {
    let person = change.person(id).await?;
    if !person.groups_confirmed || person.teams.iter().all(|team| team.group.is_none()) {
        return Ok(());
    }
    let upsert = sql("INSERT INTO provider_groups (person_id, names, confirmed) VALUES ($1, '[]', 0)
                      ON CONFLICT (person_id) DO UPDATE SET confirmed = 0");
    change.run(upsert.bind(id)).await?;
    change.outdates_caches = true;
    change.record("groups_unconfirmed", id, "the provider named none, so their roles from groups rest").await
}

/// After a mapping has changed, goes by the groups that each member had at their last sign-in.
async fn judge_members_again(change: &mut Change, owner: &str) -> Result<()> {
    let members = sql("SELECT m.person_id, m.group_name, g.names FROM memberships m
                       LEFT JOIN provider_groups g ON g.person_id = m.person_id
                       WHERE m.owner = $1 AND m.group_name IS NOT NULL");
    for member in change.tx.fetch(members.bind(owner)).await? {
        let names: Option<&str> = member.get("names")?;
        let mut groups: Vec<String> =
            serde_json::from_str(names.unwrap_or("[]")).map_err(Error::unavailable)?;
        groups.push(member.get("group_name")?);
        let person = change.person(member.get("person_id")?).await?;
        match roles_from(change, &groups).await?.remove(owner) {
            Some(mapped) => change.set_role(&person, owner, mapped.role, Some(&mapped.group)).await?,
            None => change.leave_team(&person, owner).await?,
        }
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

fn group_role(row: &Row) -> Result<GroupRole> {
    Ok(GroupRole {
        group: row.get("group_name")?,
        owner: row.get("owner")?,
        role: row.get::<&str>("role")?.parse()?,
    })
}
