//! Teams, and what managers do to their members.

use linkstone_domain::Time;
use linkstone_sql::sql;

use super::{
    Directory, Invite, NewInvitation, Offer, Person, change::Change, invitations::make_invitation,
    owners::KNOWN_OWNERS, searchable,
};
use crate::{Action, Email, Error, Owner, Principal, Result, Role, authorize, role::Rank};

const NO_SUCH_MEMBER: Error = Error::NotFound("this person is not in the team");
/// An invited address is named by so much of its invitation's hash. A person's id would stay the same from one invitation
/// to the next only if they had an account.
const INVITATION_ID_CHARS: usize = 16;

/// A member, or someone who is invited to become one. It says nothing of their other teams.
#[derive(Clone, Debug)]
pub struct Member {
    /// The person's, or the invitation's.
    pub id: String,
    pub email: String,
    pub role: Role,
    pub group: Option<String>,
    /// Whether the role is from a group, and the provider named no groups at their last sign-in.
    pub is_resting: bool,
    /// Present if they have yet to accept.
    pub invited_until: Option<Time>,
    pub disabled: bool,
    /// Whether a URL that the caller makes could set their password.
    pub may_reset: bool,
    person_id: String,
}

/// What it took to give someone a role in a team.
#[derive(Clone, Debug)]
pub enum Joined {
    /// They were a member, or invited.
    Before,
    Now,
    Invited(NewInvitation),
}

/// How a name that was typed relates to the teams that there are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TeamName {
    Known,
    New,
    /// It is new, and differs from this one only in case or by a slip.
    CloseTo(String),
}

impl Directory {
    /// Every owner that has a member, an invitation, a token, a group or a setting, by name.
    pub async fn teams(&self, caller: &Principal) -> Result<Vec<String>> {
        authorize(caller, Action::ManagePeople)?;
        let select = sql(format!("{KNOWN_OWNERS} ORDER BY owner"));
        self.db().fetch(select).await?.iter().map(|row| Ok(row.get("owner")?)).collect()
    }

    pub async fn judge_team_name(&self, caller: &Principal, name: &str) -> Result<TeamName> {
        Ok(TeamName::among(name.trim(), self.teams(caller).await?))
    }

    /// By address. An invited address looks the same whether or not it has an account.
    pub async fn members(&self, caller: &Principal, owner: &str) -> Result<Vec<Member>> {
        authorize(caller, Action::ReadTeam(owner))?;
        let owner = searchable(owner);
        let mut members = Vec::new();
        let people =
            Person::select("p.id IN (SELECT person_id FROM memberships WHERE owner = $1)").bind(owner);
        for person in Person::read(&self.db().fetch(people).await?)? {
            let Some(held) = person.membership(owner) else { continue };
            let is_disabled = person.disabled_at.is_some();
            members.push(Member {
                id: person.id.clone(),
                person_id: person.id.clone(),
                email: person.name().to_owned(),
                role: held.role,
                group: held.group.clone(),
                is_resting: held.group.is_some() && !person.groups_confirmed,
                invited_until: None,
                disabled: is_disabled,
                may_reset: !is_disabled && (caller.rank() == Rank::Admin || person.is_wholly_in(owner)),
            });
        }
        let invited = sql("SELECT i.hash, i.invitee, p.email, i.role, i.expires_at FROM invitations i JOIN people p ON p.id = i.invitee
                           WHERE i.owner = $1 AND i.expires_at > $2 AND i.role IS NOT NULL AND p.email IS NOT NULL");
        for row in self.db().fetch(invited.bind(owner).bind(self.store.clock.now().await?)).await? {
            members.push(Member {
                id: row.get::<&str>("hash")?.chars().take(INVITATION_ID_CHARS).collect(),
                person_id: row.get("invitee")?,
                email: row.get("email")?,
                role: row.get::<&str>("role")?.parse()?,
                group: None,
                is_resting: false,
                invited_until: Some(row.time("expires_at")?),
                disabled: false,
                may_reset: false,
            });
        }
        members.sort_by(|a, b| a.email.cmp(&b.email));
        Ok(members)
    }

    /// `id` is that of the person, or of their invitation.
    pub async fn member(&self, caller: &Principal, owner: &str, id: &str) -> Result<Member> {
        let mut members = self.members(caller, owner).await?.into_iter();
        members.find(|member| member.id == id || member.person_id == id).ok_or(NO_SUCH_MEMBER)
    }

    /// Changes a member's role, or the one that an invitation offers.
    pub async fn set_role(&self, caller: &Principal, owner: &str, id: &str, role: Role) -> Result<()> {
        let mut change = self.begin_as(caller, Action::ManageTeam(owner)).await?;
        change_role(&mut change, caller, owner, id, role).await?;
        change.commit().await
    }

    /// Sees to it that someone is in the team, or invited to it. A repeat changes nothing, so an invitation that was passed
    /// on stays valid. Without a `role` they keep theirs, and anyone new becomes an editor.
    pub async fn put_member(
        &self,
        caller: &Principal,
        owner: &Owner,
        email: &Email,
        role: Option<Role>,
    ) -> Result<Joined> {
        let team = owner.as_str();
        let mut change = self.begin_as(caller, Action::ManageTeam(team)).await?;
        let person = change.find_or_add_person(email).await?;
        let offered = find_offer(&mut change, team, &person.id).await?.and_then(|offer| offer.role);
        let needs_no_accepting =
            caller.rank() == Rank::Admin && person.is_vouched_for() && person.disabled_at.is_none();

        let joined = if let Some(held) = offered.or(person.membership(team).map(|held| held.role)) {
            if let Some(role) = role.filter(|role| *role != held) {
                change_role(&mut change, caller, team, &person.id, role).await?;
            }
            Joined::Before
        } else if needs_no_accepting {
            change.set_role(&person, team, role.unwrap_or(Role::Editor), None).await?;
            Joined::Now
        } else {
            let invite = Invite { email: email.clone(), owner: Some(owner.clone()), role, admin: false };
            Joined::Invited(make_invitation(&mut change, caller, &invite).await?)
        };
        change.commit().await?;
        Ok(joined)
    }

    /// Takes someone out of the team, with the tokens that they made for it, or withdraws their invitation. No group
    /// brings a member back; only a new invitation does.
    pub async fn remove_member(&self, caller: &Principal, owner: &str, id: &str) -> Result<()> {
        let mut change = self.begin_as(caller, Action::ManageTeam(owner)).await?;
        if let Some(offer) = find_offer(&mut change, owner, id).await? {
            let person = change.person(&offer.person_id).await?;
            change.end_invitation(&person, owner).await?;
            change.record("invitation_withdrawn", &person.id, &format!("to {owner}")).await?;
            change.drop_if_unused(&person).await?;
            return change.commit().await;
        }
        let person = find_member(&mut change, owner, id).await?;
        change.leave_team(&person, owner).await?;
        let insert = sql("INSERT INTO removals (person_id, owner) VALUES ($1, $2) ON CONFLICT DO NOTHING");
        change.run(insert.bind(person.id.as_str()).bind(owner)).await?;
        keep_a_manager(&mut change, caller, owner).await?;
        change.commit().await
    }
}

impl TeamName {
    pub fn among(name: &str, teams: Vec<String>) -> Self {
        if teams.iter().any(|team| team == name) {
            return Self::Known;
        }
        let name = name.to_lowercase();
        let slips = |team: &String| strsim::damerau_levenshtein(&name, &team.to_lowercase());
        // Short names are close to each other by chance.
        let allowed_slips = (name.chars().count() / 4).min(2);
        match teams.into_iter().min_by_key(slips) {
            Some(nearest) if slips(&nearest) <= allowed_slips => Self::CloseTo(nearest),
            _ => Self::New,
        }
    }
}

async fn change_role(
    change: &mut Change,
    caller: &Principal,
    owner: &str,
    id: &str,
    role: Role,
) -> Result<()> {
    if let Some(offer) = find_offer(change, owner, id).await? {
        let update = sql("UPDATE invitations SET role = $2 WHERE hash = $1");
        change.run(update.bind(offer.hash).bind(role.as_str())).await?;
        return change.record("invitation_changed", &offer.person_id, &format!("as {role} in {owner}")).await;
    }
    let person = find_member(change, owner, id).await?;
    if let Some(group) = person.membership(owner).and_then(|held| held.group.as_ref()) {
        return Err(Error::Conflict(format!(
            "their role comes from the group {group}; change it at the provider"
        )));
    }
    change.set_role(&person, owner, role, None).await?;
    keep_a_manager(change, caller, owner).await
}

/// `id` is that of the invitation, or of its person.
async fn find_offer(change: &mut Change, owner: &str, id: &str) -> Result<Option<Offer>> {
    let condition = format!(
        "owner = $2 AND role IS NOT NULL AND $3 IN (invitee, substr(hash, 1, {INVITATION_ID_CHARS}))"
    );
    let select = Offer::select(&condition, change.now).bind(searchable(owner)).bind(searchable(id));
    change.tx.fetch_optional(select).await?.as_ref().map(Offer::read).transpose()
}

async fn find_member(change: &mut Change, owner: &str, id: &str) -> Result<Person> {
    let person = change.find_person("p.id = $1", id).await?;
    person.filter(|person| person.membership(owner).is_some()).ok_or(NO_SUCH_MEMBER)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_known_new_or_a_likely_slip() {
        let judge = |name| TeamName::among(name, ["hr", "marketing"].map(str::to_owned).into());
        assert_eq!(judge("marketing"), TeamName::Known);
        assert_eq!(["it", "sales"].map(judge), [TeamName::New, TeamName::New]);
        assert_eq!(judge("HR"), TeamName::CloseTo("hr".into()));
        for slip in ["Marketing", "marketng", "makreting"] {
            assert_eq!(judge(slip), TeamName::CloseTo("marketing".into()));
        }
    }
}
