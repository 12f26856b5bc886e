//! Owners and their settings. Whether one is suspended is for `linkstone_abuse` to say, so callers pass that in.

use linkstone_api_types::{
    OwnerList, OwnerSettingsEdit, OwnerSettingsView, OwnerStanding, OwnerView, PageQuery,
};
use linkstone_identity::{Action, OwnerEdit, OwnerSettings, Principal, authorize};
use linkstone_service_core::{Result, input};

use crate::{Management, Put, paging::Page};

impl Management {
    pub async fn owners(
        &self,
        caller: &Principal,
        query: &PageQuery,
        suspended: &[OwnerStanding],
    ) -> Result<OwnerList> {
        authorize(caller, Action::ManagePeople)?;
        let page = Page::of(query)?;
        let after = page.after.as_deref().unwrap_or_default();
        let mut found = self.directory.owners(caller, after, page.items_to_read()).await?;
        let next_cursor = page.cut(&mut found, |(owner, _)| owner);
        let mut owners = Vec::new();
        for (owner, settings) in found {
            let standing = match suspended.iter().find(|standing| standing.owner == owner) {
                Some(standing) => standing.clone(),
                None => OwnerStanding { owner, suspended: false, takedown: None },
            };
            owners.push(OwnerView { standing, settings: view(settings) });
        }
        Ok(OwnerList { owners, next_cursor })
    }

    pub async fn owner_settings(&self, caller: &Principal, owner: &str) -> Result<OwnerSettingsView> {
        authorize(caller, Action::ReadTeam(owner))?;
        Ok(view(self.directory.owner_settings(owner).await?))
    }

    pub async fn put_owner(
        &self,
        caller: &Principal,
        owner: &str,
        edit: &OwnerSettingsEdit,
    ) -> Result<Put<OwnerSettingsView>> {
        authorize(caller, Action::ManagePeople)?;
        let erase_expired_after = match &edit.erase_expired_after {
            Some(Some(text)) => Some(Some(text.parse()?)),
            Some(None) => Some(None),
            None => None,
        };
        let edit = OwnerEdit {
            may_erase: edit.may_erase,
            erase_expired_after,
            check_destinations: edit.check_destinations,
        };
        let (settings, is_new) = self.directory.put_owner(caller, &input::owner(owner)?, edit).await?;
        Ok(Put { view: view(settings), is_new })
    }
}

fn view(settings: OwnerSettings) -> OwnerSettingsView {
    OwnerSettingsView {
        may_erase: settings.may_erase,
        erase_expired_after: settings.erase_expired_after.map(|retention| retention.to_string()),
        check_destinations: settings.check_destinations,
    }
}
