//! From a link and a visit to the answer, as a pure function.

use std::{borrow::Cow, sync::Arc};

use uuid::Uuid;

use super::{Redirect, forwarding};
use crate::{
    Destination, PasswordHash, Profile, Properties, RedirectStatus, Rules, click::Route, properties::PLAIN,
};

/// A [`Redirect`] as a node keeps it in memory: in 48 bytes, and one allocation for a plain link.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    id: Uuid,
    lead: Lead,
    /// Unix milliseconds. `i64::MIN` for a link that is stopped.
    ends_ms: i64,
    version: u32,
    status: RedirectStatus,
    forward_query: bool,
}

/// Where a link leads, and on what terms. Most links are plain, and keep no room for properties.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Lead {
    Plain(Destination),
    WithProperties(Arc<(Destination, Properties)>),
}

/// What a visitor brings. The default is a bot that asks for the bare alias.
#[derive(Clone, Copy, Debug, Default)]
pub struct Visit<'a> {
    pub query: Option<&'a str>,
    /// What follows the alias in the path, from its slash on and still percent-encoded.
    pub rest_of_path: &'a str,
    /// Only what [`Target::rules`] ask for is looked at.
    pub profile: Profile<'a>,
    /// Whether the visitor has just given the link's password.
    pub gave_password: bool,
    /// Whether one of the link's visits has been taken for this visitor.
    pub holds_visit: bool,
}

/// The answer, or what the node must do before it asks again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Resolution<'a> {
    /// Just as for an alias that no link has.
    NotFound,
    Redirect {
        location: Cow<'a, str>,
        status: RedirectStatus,
        /// No copy of the answer may be kept for longer.
        ms_left: u64,
        /// Whether every visitor of this URL gets the same, so that a CDN may keep it.
        is_shared: bool,
        /// What the click keeps in place of the location.
        route: Route,
    },
    NeedsPassword(&'a PasswordHash),
    /// One of the link's visits must be taken first.
    NeedsVisit,
}

impl Target {
    pub fn new(redirect: &Redirect) -> Self {
        let Redirect {
            id,
            ref destination,
            ref properties,
            status,
            forward_query,
            expires_at,
            stopped,
            version,
        } = *redirect;
        let expiry_ms = expires_at.map_or(i64::MAX, |time| time.timestamp_millis());
        let ends_ms = if stopped { i64::MIN } else { expiry_ms };
        let lead = if properties.is_plain() {
            Lead::Plain(destination.clone())
        } else {
            Lead::WithProperties(Arc::new((destination.clone(), properties.clone())))
        };
        let version = version.try_into().unwrap_or(u32::MAX);
        Self { id, lead, ends_ms, version, status, forward_query }
    }

    /// The link's id, under which its clicks are counted.
    pub fn id(&self) -> Uuid {
        self.id
    }

    /// About how much memory it takes beyond its own 48 bytes.
    pub fn heap_bytes(&self) -> usize {
        match &self.lead {
            Lead::Plain(destination) => destination.as_str().len(),
            Lead::WithProperties(both) => both.0.as_str().len() + both.1.size_bytes(),
        }
    }

    fn destination(&self) -> &Destination {
        match &self.lead {
            Lead::Plain(destination) => destination,
            Lead::WithProperties(both) => &both.0,
        }
    }

    fn properties(&self) -> &Properties {
        match &self.lead {
            Lead::Plain(_) => &PLAIN,
            Lead::WithProperties(both) => &both.1,
        }
    }

    pub fn rules(&self) -> &Rules {
        &self.properties().rules
    }

    /// Whether visitors get a form before they get the destination.
    pub fn has_gate(&self) -> bool {
        self.properties().protects_destinations()
    }

    pub fn forwards_paths(&self) -> bool {
        self.properties().forward_path
    }

    pub fn is_live(&self, now_ms: i64) -> bool {
        now_ms < self.ends_ms && !self.is_scheduled(now_ms)
    }

    fn is_scheduled(&self, now_ms: i64) -> bool {
        self.properties().starts_at.is_some_and(|start| now_ms < start.timestamp_millis())
    }

    /// The limit on visits, for a node that must find out whether any are left.
    pub fn max_visits(&self) -> Option<u32> {
        self.properties().max_visits
    }

    pub fn resolve(&self, visit: &Visit, now_ms: i64) -> Resolution<'_> {
        let properties = self.properties();
        let is_path_allowed = visit.rest_of_path.is_empty()
            || properties.forward_path && forwarding::stays_below(visit.rest_of_path);
        if !self.is_live(now_ms) || !is_path_allowed {
            return Resolution::NotFound;
        }
        if let Some(hash) = &properties.password
            && !visit.gave_password
        {
            return Resolution::NeedsPassword(hash);
        }
        if properties.max_visits.is_some() && !visit.holds_visit {
            return Resolution::NeedsVisit;
        }

        let matched = properties.rules.first_match(&visit.profile);
        let rule = matched.map(|index| &properties.rules.as_slice()[index]);
        let mut location = Cow::from(rule.map_or(self.destination(), |rule| &rule.destination).as_str());
        if !visit.rest_of_path.is_empty() {
            location = forwarding::with_path(&location, visit.rest_of_path).into();
        }
        if let Some(query) = visit.query.filter(|_| self.forward_query) {
            location = Destination::forwarding(&location, query).into();
        }
        let (status, ms_left) = (self.status, self.ends_ms.abs_diff(now_ms));
        let route = Route { version: self.version, rule: matched.map(|index| index as u16) };
        Resolution::Redirect { location, status, ms_left, is_shared: !properties.depends_on_visitor(), route }
    }
}
