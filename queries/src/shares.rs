//! Making and listing shares. The directory keeps and revokes them; here they meet their links.

use linkstone_api_types::{PageQuery, ShareDraft, ShareFilter, ShareList, ShareView};
use linkstone_domain::{Event, Link, Tags};
use linkstone_event_store::History;
use linkstone_identity::{Action, Share, Shared};
use linkstone_service_core::{
    Caller, Problem, Result,
    input::{self, parameter},
};

use crate::Queries;

const USUAL_PAGE: usize = 100;
const MAX_PAGE: usize = 1000;

impl Queries {
    pub async fn create_share(&self, caller: &Caller, draft: &ShareDraft) -> Result<ShareView> {
        caller.authorize(Action::WriteLinks)?;
        let expires_at = input::expiry(draft.expires_at.as_deref())?;
        let named_owner = parameter("owner", &draft.owner)?.map(input::owner).transpose()?;
        let (owner, subject, link) = match (&draft.tag, draft.link_id) {
            (Some(tag), None) => {
                let tags = Tags::parse([tag]).map_err(|cause| Problem::invalid("tag", cause))?;
                let owner = named_owner.as_ref().map_or(caller.owner(), |owner| owner.as_str());
                if !caller.can(Action::ReadLinksOf(owner)) {
                    return Err(Problem::invalid("owner", "can be another than your own only for admins"));
                }
                (owner.to_owned(), Shared::Tag(tags.as_slice().concat()), None)
            }
            (None, Some(id)) => {
                let link = self.core.load(caller, id).await?.link;
                if link.is_erased() {
                    return Err(Problem::conflict(
                        "link_erased",
                        "the link has been erased, and cannot be shared",
                    ));
                }
                if named_owner.is_some_and(|owner| owner.as_str() != link.owner) {
                    return Err(Problem::invalid("owner", "is not the link's owner"));
                }
                (link.owner.clone(), Shared::Link { id, version: link.version }, Some(link))
            }
            _ => {
                return Err(Problem::unprocessable(
                    "invalid_body",
                    "give either tag or link_id, and not both",
                ));
            }
        };
        let (share, secret) = self.core.directory.create_share(caller, &owner, subject, expires_at).await?;
        let url = format!("{}/-/shared/{secret}", self.core.base_url().as_str().trim_end_matches('/'));
        Ok(ShareView { url: Some(url), ..self.share_view(share, link) })
    }

    pub async fn list_shares(
        &self,
        caller: &Caller,
        filter: &ShareFilter,
        page: &PageQuery,
    ) -> Result<ShareList> {
        let limit = input::number("limit", parameter("limit", &page.limit)?, USUAL_PAGE, 1..=MAX_PAGE)?;
        let after = parameter("cursor", &page.cursor)?.map(str::parse).transpose();
        let after = after.map_err(|_| Problem::invalid("cursor", "is not the next_cursor of a page"))?;
        let owner = parameter("owner", &filter.owner)?;
        let list = async {
            let mut found = self.core.directory.shares(caller, owner, after, limit + 1).await?;
            let next_cursor = (found.len() > limit).then(|| found[limit - 1].id.to_string());
            found.truncate(limit);
            let mut shares = Vec::new();
            for share in found {
                let link = self.shared_link(&share).await?;
                shares.push(self.share_view(share, link));
            }
            Ok(ShareList { shares, next_cursor })
        };
        self.core.query_limit.run(caller, Box::pin(list)).await
    }

    /// The link of a share, unless it has since been erased or transferred, even if that was there and back.
    pub(crate) async fn shared_link(&self, share: &Share) -> Result<Option<Link>> {
        let Shared::Link { id, version } = share.subject else { return Ok(None) };
        let Some((_, history)) = self.core.stores.store.log.history_by_id(id).await? else { return Ok(None) };
        if history.is_erased() || is_transferred_after(&history, version) {
            return Ok(None);
        }
        Ok(history.link()?.filter(|link| link.owner == share.owner))
    }

    fn share_view(&self, share: Share, link: Option<Link>) -> ShareView {
        let (tag, link_id) = match share.subject {
            Shared::Tag(tag) => (Some(tag), None),
            Shared::Link { id, .. } => (None, Some(id)),
        };
        ShareView {
            id: share.id,
            owner: share.owner,
            ended: share.has_expired || link_id.is_some() && link.is_none(),
            tag,
            link_id,
            short_url: link.map(|link| self.core.short_url(&link)),
            made_by: share.made_by,
            created_at: share.created_at,
            expires_at: share.expires_at,
            url: None,
        }
    }
}

fn is_transferred_after(history: &History, version: u64) -> bool {
    let mut later = history.events.iter().filter(|recorded| recorded.stored.version > version);
    later.any(|recorded| matches!(recorded.event, Event::Transferred { .. }))
}
