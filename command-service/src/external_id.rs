//! Erasing all the links that an owner has made for one customer.

use linkstone_api_types::{LinkDetails, MAX_BATCH_LINKS};
use linkstone_domain::DisabledBy;
use linkstone_identity::Action;
use linkstone_projector::{Cursor, Filter, LinkPage};
use linkstone_service_core::{Caller, Problem, Result, input};
use uuid::Uuid;

use crate::{BulkChange, Commands, Transition};

pub struct Erasures {
    pub results: Vec<(Uuid, Result<LinkDetails>)>,
    /// Whether links are left that the same request would erase.
    pub has_more: bool,
}

impl Commands {
    /// Erases up to a batch of the links with this `external_id`, in any state. They are the caller's own unless `owner` is
    /// given, also for an admin, since two owners may use one id for different customers.
    pub async fn erase_by_external_id(
        &self,
        caller: &Caller,
        owner: Option<&str>,
        external_id: &str,
    ) -> Result<Erasures> {
        caller.authorize(Action::EraseLink)?;
        let owner = match owner {
            Some(name) => input::owner(name)?.to_string(),
            None => caller.owner().to_owned(),
        };
        if owner != caller.owner() {
            caller.authorize(Action::ReadAllLinks)?;
        }
        let given = Some(external_id.to_owned());
        let Some(external_id) = input::parameter("external_id", &given)? else {
            return Err(Problem::invalid("external_id", "is empty"));
        };

        // A link that was made just before the request must not be missed.
        self.core.projection.until_caught_up().await?;
        let find = Box::pin(self.links_with(caller, owner, external_id));
        let (ids, has_more) = self.core.query_limit.run(caller, find).await?;
        let erase = BulkChange::Switch { transition: Transition::Erase, reason: None };
        let results = self.change_links(caller, &ids, &erase).await?;
        Ok(Erasures { results: ids.into_iter().zip(results).collect(), has_more })
    }

    /// Links that the caller cannot erase come last. So the answer names them, and yet each repeat gets further.
    async fn links_with(
        &self,
        caller: &Caller,
        owner: String,
        external_id: &str,
    ) -> Result<(Vec<Uuid>, bool)> {
        let stores = &self.core.stores;
        let filter = Filter { owner: Some(owner), ..Filter::default() };
        let now = stores.store.clock.now().await?;
        let mut ids = Vec::new();
        let mut taken_down = Vec::new();
        let mut after = None;
        while ids.len() <= MAX_BATCH_LINKS {
            let LinkPage { rows, has_more } =
                stores.links.list(&filter, Some(external_id), after, MAX_BATCH_LINKS, now).await?;
            for row in &rows {
                if row.link.disabled != Some(DisabledBy::Admin) || caller.can(Action::TakeDown) {
                    ids.push(row.link.id);
                } else if taken_down.len() < MAX_BATCH_LINKS {
                    taken_down.push(row.link.id);
                }
            }
            match rows.last() {
                Some(last) if has_more => {
                    after = Some(Cursor { created_at: last.link.created_at, seq: last.seq })
                }
                _ => break,
            }
        }
        let has_more = ids.len() > MAX_BATCH_LINKS;
        ids.extend(taken_down);
        ids.truncate(MAX_BATCH_LINKS);
        Ok((ids, has_more))
    }
}
