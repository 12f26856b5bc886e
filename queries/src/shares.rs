//! Making and listing shares. The directory keeps and revokes them; here they meet their links.

use std::collections::HashMap;

use linkstone_api_types::{PageQuery, ShareDraft, ShareFilter, ShareList, ShareView};
use linkstone_domain::{Event, Link, Tags};
use linkstone_event_store::History;
use linkstone_identity::{Action, Share, Shared};
use linkstone_service_core::{
    Caller, Core, Problem, Result,
    input::{self, parameter},
};
use uuid::Uuid;

use crate::Queries;

const USUAL_PAGE: usize = 100;
const MAX_PAGE: usize = 1000;

/// What a share needs to know of its link.
struct SharedLink {
    short_url: String,
    owner: String,
    /// The version of its erasure or its last transfer, or 0.
    given_up_at: u64,
}

impl Queries {
    pub async fn create_share(&self, caller: &Caller, draft: &ShareDraft) -> Result<ShareView> {
        caller.authorize(Action::WriteLinks)?;
        let expires_at = input::expiry(draft.expires_at.as_deref())?;
        let named_owner = parameter("owner", &draft.owner)?.map(input::owner).transpose()?;
        let (owner, subject, short_url) = match (&draft.tag, draft.link_id) {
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
                (
                    link.owner.clone(),
                    Shared::Link { id, version: link.version },
                    Some(self.core.short_url(&link)),
                )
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
        Ok(ShareView { url: Some(url), ..view(share, short_url) })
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
            let ids: Vec<_> = found.iter().filter_map(link_id).collect();
            let mut histories = self.core.stores.store.log.histories_by_id(&ids).await?;
            let mut links = HashMap::new();
            for id in ids {
                if let Some((link, history)) = histories.take(id).await? {
                    links.insert(id, SharedLink::of(&self.core, &link, &history));
                }
            }
            let mut shares = Vec::new();
            for share in found {
                let link =
                    link_id(&share).and_then(|id| links.get(&id)).filter(|link| link.is_still_in(&share));
                shares.push(view(share, link.map(|link| link.short_url.clone())));
            }
            Ok(ShareList { shares, next_cursor })
        };
        self.core.query_limit.run(caller, Box::pin(list)).await
    }

    /// `None` for a share of a tag, and for one that has ended with its link.
    pub(crate) async fn shared_link(&self, share: &Share) -> Result<Option<Link>> {
        let Some(id) = link_id(share) else { return Ok(None) };
        let Some((_, history)) = self.core.stores.store.log.history_by_id(id).await? else { return Ok(None) };
        Ok(history.link()?.filter(|link| SharedLink::of(&self.core, link, &history).is_still_in(share)))
    }
}

impl SharedLink {
    fn of(core: &Core, link: &Link, history: &History) -> Self {
        let last =
            history.events.iter().rfind(|it| matches!(it.event, Event::Transferred { .. } | Event::Erased));
        let given_up_at = last.map_or(0, |recorded| recorded.stored.version);
        Self { short_url: core.short_url(link), owner: link.owner.clone(), given_up_at }
    }

    /// A transfer ends a share for good, even if the link comes back.
    fn is_still_in(&self, share: &Share) -> bool {
        self.owner == share.owner
            && matches!(share.subject, Shared::Link { version, .. } if self.given_up_at <= version)
    }
}

fn link_id(share: &Share) -> Option<Uuid> {
    if let Shared::Link { id, .. } = share.subject { Some(id) } else { None }
}

/// `short_url` is that of its link, while the share lasts.
fn view(share: Share, short_url: Option<String>) -> ShareView {
    let link_id = link_id(&share);
    ShareView {
        id: share.id,
        owner: share.owner,
        ended: share.has_expired || link_id.is_some() && short_url.is_none(),
        tag: if let Shared::Tag(tag) = share.subject { Some(tag) } else { None },
        link_id,
        short_url,
        made_by: share.made_by,
        created_at: share.created_at,
        expires_at: share.expires_at,
        url: None,
    }
}
