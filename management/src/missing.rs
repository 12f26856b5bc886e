//! The aliases that people ask for in vain.

use linkstone_api_types::{MissingList, MissingQuery, MissingView, PageQuery};
use linkstone_event_store::{Error, click_log::ClickLog};
use linkstone_identity::{Action, Principal, authorize};
use linkstone_service_core::{Problem, Result};

use crate::{
    Management,
    domain_view::{domain_named, not_added},
    paging::limit_of,
};

/// This many aliases are looked for in the link log at once.
const CHECKED_AT_ONCE: usize = 100;

impl Management {
    /// The click log has the counts. Only the link log can say that an alias is still free.
    pub async fn missing_aliases(
        &self,
        caller: &Principal,
        name: &str,
        query: &MissingQuery,
        clicks: &ClickLog,
    ) -> Result<MissingList> {
        authorize(caller, Action::ManageDomains)?;
        let domain = domain_named(name)?;
        let limit = limit_of(&PageQuery { limit: query.limit.clone(), cursor: None })?;
        let log = &self.store.log;
        if let Some(host) = &domain
            && log.domains().await?.alias_case(Some(host)).is_none()
        {
            return Err(not_added(host));
        }

        let counted = clicks.missing(domain.as_ref()).await.map_err(Problem::unavailable)?;
        let mut aliases = Vec::new();
        for chunk in counted.chunks(CHECKED_AT_ONCE) {
            let keys = Vec::from_iter(chunk.iter().map(|missing| missing.key.clone()));
            let mut histories = log.histories(&keys).await?;
            for missing in chunk {
                let is_free = match histories.take(&missing.key).await {
                    Err(Error::BadEvent { .. }) => false,
                    history => history?.events.is_empty(),
                };
                if is_free {
                    let (_, alias) = missing.key.parts();
                    aliases.push(MissingView {
                        alias: alias.to_owned(),
                        requests: missing.requests,
                        last_requested_at: missing.last_requested_at,
                    });
                }
                if aliases.len() == limit {
                    return Ok(MissingList { aliases });
                }
            }
        }
        Ok(MissingList { aliases })
    }
}
