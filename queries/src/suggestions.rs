//! What an owner's links can tell someone who is making another.

use std::cmp::Reverse;

use linkstone_api_types::{LinkDetails, UtmValues};
use linkstone_domain::{Destination, Utm};
use linkstone_identity::Action;
use linkstone_service_core::{Caller, Result, input};

use crate::Queries;

const NEWEST_LINKS: usize = 500;
const MAX_VALUES: usize = 20;
/// A longer value is an id, and no name that anyone would choose again.
const MAX_VALUE_BYTES: usize = 100;
const MAX_LINKS_TO_A_DESTINATION: usize = 8;

impl Queries {
    /// Of the caller's own owner unless another is given.
    pub async fn utm_values(&self, caller: &Caller, owner: Option<&str>) -> Result<UtmValues> {
        let owner = match owner {
            Some(name) => input::owner(name)?.to_string(),
            None => caller.owner().to_owned(),
        };
        if owner != caller.owner() {
            caller.authorize(Action::ReadAllLinks)?;
        }
        let read = async { Ok(self.core.stores.links.destinations_with_utm(&owner, NEWEST_LINKS).await?) };
        let destinations = self.core.query_limit.run(caller, Box::pin(read)).await?;

        let mut uses: [Vec<(String, usize)>; 5] = Default::default();
        for destination in destinations {
            for (counts, value) in uses.iter_mut().zip(Utm::of(&destination).0) {
                if let Some((_, count)) = counts.iter_mut().find(|(known, _)| *known == value) {
                    *count += 1;
                } else if (1..=MAX_VALUE_BYTES).contains(&value.len()) && !value.contains(char::is_control) {
                    counts.push((value, 1));
                }
            }
        }
        let [utm_source, utm_medium, utm_campaign, utm_term, utm_content] = uses.map(|mut counts| {
            // The sort is stable, so of values that are used equally often the newest comes first.
            counts.sort_by_key(|(_, count)| Reverse(*count));
            counts.into_iter().take(MAX_VALUES).map(|(value, _)| value).collect()
        });
        Ok(UtmValues { utm_source, utm_medium, utm_campaign, utm_term, utm_content })
    }

    /// A few of the caller's owner's active links to exactly this destination, on any domain. Like a list, it may lack
    /// the newest.
    pub async fn links_to(&self, caller: &Caller, destination: &str) -> Result<Vec<LinkDetails>> {
        let Ok(destination) = Destination::parse_allowing(destination, &self.core.settings.more_schemes)
        else {
            return Ok(Vec::new());
        };
        let stores = &self.core.stores;
        let read = async {
            let links =
                stores.links.leading_to(caller.owner(), &destination, MAX_LINKS_TO_A_DESTINATION).await?;
            self.core.views(links, stores.store.clock.now().await?).await
        };
        let mut links = self.core.query_limit.run(caller, Box::pin(read)).await?;
        links.retain(|link| link.state == "active");
        Ok(links)
    }
}
