//! Reading one link. These go to its stream, so they work the moment it exists, however far the projector lags.

use std::time::Duration;

use linkstone_api_types::LinkDetails;
use linkstone_domain::{Profile, Resolution, Target, Time, Visit};
use linkstone_feeds::EdgeState;
use linkstone_service_core::{Caller, LoadedLink, Result};
use uuid::Uuid;

use crate::Queries;

/// How far a link's last change has spread.
#[derive(Clone, Copy, Debug)]
pub struct InForce {
    /// While a redirect node has not confirmed: the time from which it is in force whatever happens.
    pub pending_until: Option<Time>,
    /// How much longer a browser or a CDN may hold the earlier answer.
    pub copies_last: Duration,
}

/// What some made-up visitors would get.
#[derive(Clone, Debug)]
pub struct Trial {
    /// `None` if the link does not redirect now.
    pub location: Option<String>,
    /// Counted from 1.
    pub rule: Option<usize>,
    /// Of all such visitors. It is below 100 only in a split test.
    pub percent: u32,
}

impl Queries {
    /// Asks as a redirect node does, for someone who knows the password, and with each lot in turn. It uses no visit, and
    /// counts no click.
    pub async fn try_visitor(&self, caller: &Caller, id: Uuid, profile: Profile<'_>) -> Result<Vec<Trial>> {
        let LoadedLink { link, now, _room, .. } = self.core.load(caller, id).await?;
        let target = Target::new(&link.redirect());
        let mut trials = Vec::<Trial>::new();
        for lot in 0..100 {
            let profile = Profile { lot, ..profile };
            let rule = link.properties.rules.first_match(&profile).map(|index| index + 1);
            if let Some(trial) = trials.iter_mut().find(|trial| trial.rule == rule) {
                trial.percent += 1;
                continue;
            }
            let visit = Visit { profile, gave_password: true, holds_visit: true, ..Visit::default() };
            let Resolution::Redirect { location, .. } = target.resolve(&visit, now.timestamp_millis()) else {
                return Ok(vec![Trial { location: None, rule, percent: 100 }]);
            };
            trials.push(Trial { location: Some(location.into_owned()), rule, percent: 1 });
        }
        Ok(trials)
    }

    pub async fn get_link(&self, caller: &Caller, id: Uuid) -> Result<LinkDetails> {
        let LoadedLink { link, now, _room, .. } = self.core.load(caller, id).await?;
        self.core.view(link, now).await
    }

    /// Looks once, without waiting for the nodes.
    pub async fn in_force(&self, caller: &Caller, id: Uuid) -> Result<InForce> {
        let LoadedLink { history, link, _room, .. } = self.core.load(caller, id).await?;
        let pending_until =
            self.core.stores.store.enforcement(history.last_change(), Duration::ZERO).await?.pending_until();
        Ok(InForce { pending_until, copies_last: self.core.settings.copies_last(link.status) })
    }

    /// Whether the CDN is rid of the link's earlier answers. `None` if none is purged. Looks once, like [`Queries::in_force`].
    pub async fn edge_state(&self, caller: &Caller, id: Uuid) -> Result<Option<EdgeState>> {
        let Some(purges) = &self.purges else { return Ok(None) };
        Ok(purges.state(self.core.load(caller, id).await?.history.last_change(), Duration::ZERO).await)
    }
}
