//! A team's members, named by their addresses.

use linkstone_api_types::{MemberEdit, MemberList, MemberView, PageQuery};
use linkstone_identity::{Action, Email, Joined, Member, Owner, Principal, authorize};
use linkstone_service_core::{Problem, Result, input};
use url::Url;

use crate::{Management, Put, paging::Page};

impl Management {
    pub async fn members(&self, caller: &Principal, owner: &str, query: &PageQuery) -> Result<MemberList> {
        authorize(caller, Action::ReadTeam(owner))?;
        let page = Page::of(query)?;
        let mut members = self.directory.members(caller, input::owner(owner)?.as_str()).await?;
        members.retain(|member| page.starts_before(&member.email));
        let next_cursor = page.cut(&mut members, |member| &member.email);
        Ok(MemberList { members: members.into_iter().map(view).collect(), next_cursor })
    }

    pub async fn put_member(
        &self,
        caller: &Principal,
        owner: &str,
        email: &str,
        edit: &MemberEdit,
        base_url: &Url,
    ) -> Result<Put<MemberView>> {
        authorize(caller, Action::ManageTeam(owner))?;
        let owner = input::owner(owner)?;
        let email = email.parse()?;
        let role = edit.role.as_deref().map(str::parse).transpose()?;
        let joined = self.directory.put_member(caller, &owner, &email, role).await?;
        let mut view = view(self.find_member(caller, &owner, &email).await?);
        if let Joined::Invited(invitation) = &joined {
            view.invitation_url = Some(invitation.url(base_url));
        }
        Ok(Put { view, is_new: !matches!(joined, Joined::Before) })
    }

    /// Takes them out of the team, or withdraws their invitation.
    pub async fn remove_member(&self, caller: &Principal, owner: &str, email: &str) -> Result<()> {
        authorize(caller, Action::ManageTeam(owner))?;
        let owner = input::owner(owner)?;
        let member = self.find_member(caller, &owner, &email.parse()?).await?;
        Ok(self.directory.remove_member(caller, owner.as_str(), &member.id).await?)
    }

    async fn find_member(&self, caller: &Principal, owner: &Owner, email: &Email) -> Result<Member> {
        let members = self.directory.members(caller, owner.as_str()).await?;
        let member = members.into_iter().find(|member| member.email == email.as_str());
        member.ok_or_else(|| Problem::not_found(format!("{email} is neither in {owner} nor invited to it")))
    }
}

fn view(member: Member) -> MemberView {
    let state = if member.disabled {
        "disabled"
    } else if member.invited_until.is_some() {
        "invited"
    } else {
        "active"
    };
    MemberView {
        email: member.email,
        role: member.role.to_string(),
        state: state.to_owned(),
        group: member.group,
        invited_until: member.invited_until,
        invitation_url: None,
    }
}
