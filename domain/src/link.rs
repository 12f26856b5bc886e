//! A link's state, and how events build it.

use uuid::Uuid;

use crate::{Alias, Destination, Event, Host, RedirectStatus, Tags, Time, Title};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    pub id: Uuid,
    pub domain: Option<Host>,
    pub alias: Alias,
    pub destination: Destination,
    pub status: RedirectStatus,
    pub forward_query: bool,
    pub owner: String,
    pub created_at: Time,
    pub expires_at: Option<Time>,
    pub title: Option<Title>,
    pub tags: Tags,
    pub imported_clicks: u64,
    pub disabled: Option<DisabledBy>,
    /// Whether the log records the expiry. Ask [`Link::state`] whether the link has expired.
    pub expiry_recorded: bool,
    /// The number of events so far.
    pub version: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DisabledBy {
    Owner,
    Admin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Active,
    Disabled,
    Expired,
}

/// The part of a link that answers a visitor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Redirect {
    pub id: Uuid,
    pub destination: Destination,
    pub status: RedirectStatus,
    pub forward_query: bool,
    pub expires_at: Option<Time>,
    /// Disabled, or recorded as expired.
    pub stopped: bool,
    pub version: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a link's first event, and only its first, must be its creation")]
pub struct OutOfOrder;

/// The state after one more event, which happened `at`.
pub fn evolve(state: Option<Link>, event: Event, at: Time) -> Result<Link, OutOfOrder> {
    let Some(mut link) = state else {
        let Event::Created(new) = event else { return Err(OutOfOrder) };
        let imported = new.imported.unwrap_or_default();
        return Ok(Link {
            id: new.id,
            domain: new.domain,
            alias: new.alias,
            destination: new.destination,
            status: new.status,
            forward_query: new.forward_query,
            owner: new.owner,
            created_at: imported.created_at.unwrap_or(at),
            expires_at: new.expires_at,
            title: new.title,
            tags: new.tags,
            imported_clicks: imported.clicks,
            disabled: None,
            expiry_recorded: false,
            version: 1,
        });
    };
    match event {
        Event::Created(_) => return Err(OutOfOrder),
        Event::Disabled { by_admin, .. } => link.disabled = Some(DisabledBy::of(by_admin)),
        Event::Enabled { .. } => link.disabled = None,
        Event::Expired { .. } => {
            link.expiry_recorded = true;
            link.expires_at = Some(link.expires_at.map_or(at, |expiry| expiry.min(at)));
        }
        Event::Lapsed => link.expiry_recorded = true,
        Event::ExpiryChanged { expires_at } => link.expires_at = expires_at,
        Event::TitleChanged { title } => link.title = title,
        Event::TagsChanged { tags } => link.tags = tags,
    }
    link.version += 1;
    Ok(link)
}

pub(crate) fn has_passed(expiry: Option<Time>, now: Time) -> bool {
    expiry.is_some_and(|expiry| expiry <= now)
}

impl Link {
    /// Expired wins over disabled.
    pub fn state(&self, now: Time) -> State {
        if self.expiry_recorded || has_passed(self.expires_at, now) {
            State::Expired
        } else if self.disabled.is_some() {
            State::Disabled
        } else {
            State::Active
        }
    }

    pub fn redirect(&self) -> Redirect {
        Redirect {
            id: self.id,
            destination: self.destination.clone(),
            status: self.status,
            forward_query: self.forward_query,
            expires_at: self.expires_at,
            stopped: self.disabled.is_some() || self.expiry_recorded,
            version: self.version,
        }
    }
}

impl DisabledBy {
    pub(crate) fn of(by_admin: bool) -> Self {
        if by_admin { Self::Admin } else { Self::Owner }
    }
}

impl State {
    pub fn parse(text: &str) -> Option<Self> {
        [Self::Active, Self::Disabled, Self::Expired].into_iter().find(|state| state.as_str() == text)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Disabled => "disabled",
            Self::Expired => "expired",
        }
    }
}
