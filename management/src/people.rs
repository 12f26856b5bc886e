//! People, named by their addresses.

use linkstone_api_types::{InvitationDraft, InvitationView, PageQuery, PersonList, PersonTeam, PersonView};
use linkstone_identity::{Action, Invite, Offer, Person, Principal, authorize};
use linkstone_service_core::{Problem, Result};
use url::Url;

use crate::{Management, paging::Page};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PersonChange {
    Disable,
    Enable,
    /// It disables them too.
    Forget,
    /// It signs them out.
    RemoveSecondFactor,
}

impl Management {
    pub async fn people(&self, caller: &Principal, query: &PageQuery) -> Result<PersonList> {
        authorize(caller, Action::ManagePeople)?;
        let page = Page::of(query)?;
        let after = page.after.as_deref().unwrap_or_default();
        let mut people = self.directory.people(caller, "", after, page.items_to_read()).await?;
        let next_cursor = page.cut(&mut people, Person::name);
        let offers = self.directory.offers_to(caller, &people).await?;
        Ok(PersonList { people: people.iter().map(|person| view(person, &offers)).collect(), next_cursor })
    }

    pub async fn person(&self, caller: &Principal, email: &str) -> Result<PersonView> {
        let person = self.find_person(caller, email).await?;
        self.person_view(caller, person).await
    }

    /// When this returns, it is in force in every process.
    pub async fn change_person(
        &self,
        caller: &Principal,
        email: &str,
        change: PersonChange,
    ) -> Result<PersonView> {
        let id = self.find_person(caller, email).await?.id;
        match change {
            PersonChange::Disable => self.directory.disable(caller, &id).await?,
            PersonChange::Enable => self.directory.enable(caller, &id).await?,
            PersonChange::RemoveSecondFactor => self.directory.remove_second_factor(caller, &id).await?,
            PersonChange::Forget => self.directory.forget(caller, &id).await?,
        }
        self.person_view(caller, self.directory.person(caller, &id).await?).await
    }

    /// Each call makes a new URL, in place of the one before.
    pub async fn invite(
        &self,
        caller: &Principal,
        email: &str,
        draft: &InvitationDraft,
        base_url: &Url,
    ) -> Result<InvitationView> {
        authorize(caller, Action::ManagePeople)?;
        let owner = draft.owner.as_deref().unwrap_or_default();
        let role = draft.role.as_deref().unwrap_or_default();
        let invite = Invite::parse(email, owner, role, draft.admin.unwrap_or(false))?;
        if invite.role.is_some() && invite.owner.is_none() {
            return Err(Problem::invalid("owner", "is needed with a role"));
        }
        let email = invite.email.to_string();
        let invitation = self.directory.invite(caller, invite).await?;
        Ok(InvitationView {
            email,
            url: invitation.url(base_url),
            expires_at: invitation.expires_at,
            in_force: invitation.in_force,
        })
    }

    async fn find_person(&self, caller: &Principal, email: &str) -> Result<Person> {
        authorize(caller, Action::ManagePeople)?;
        let email = email.parse()?;
        let person = self.directory.person_by_email(caller, &email).await?;
        person.ok_or_else(|| {
            Problem::not_found(format!(
                "nobody has the address {email}; `linkstone user list` shows who is there"
            ))
        })
    }

    async fn person_view(&self, caller: &Principal, person: Person) -> Result<PersonView> {
        let offers = self.directory.offers_to(caller, std::slice::from_ref(&person)).await?;
        Ok(view(&person, &offers))
    }
}

fn view(person: &Person, offers: &[Offer]) -> PersonView {
    let mut teams = Vec::new();
    for team in &person.teams {
        teams.push(PersonTeam {
            owner: team.owner.clone(),
            role: team.role.to_string(),
            group: team.group.clone(),
            invited: None,
        });
    }
    let mut admin = person.admin;
    for offer in offers.iter().filter(|offer| offer.person_id == person.id) {
        admin |= offer.admin && !person.has_joined();
        if let (Some(owner), Some(role)) = (&offer.owner, offer.role) {
            teams.push(PersonTeam {
                owner: owner.clone(),
                role: role.to_string(),
                group: None,
                invited: Some(true),
            });
        }
    }
    PersonView {
        id: person.id.clone(),
        email: person.email.clone(),
        state: person.state().to_owned(),
        admin,
        second_factor: person.recovery_codes_left.is_some(),
        teams,
        created_at: person.created_at,
        disabled_at: person.disabled_at,
    }
}
