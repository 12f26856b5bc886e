//! A link's state, and how events build it.

use url::Url;
use uuid::Uuid;

use crate::{Alias, Destination, Event, Host, Properties, Redirect, RedirectStatus, Tags, Time, Title};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    pub id: Uuid,
    pub domain: Option<Host>,
    pub alias: Alias,
    pub destination: Destination,
    pub properties: Properties,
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
    /// Its start time has not come.
    Scheduled,
    Erased,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a link's first event, and only its first, must be its creation")]
pub struct OutOfOrder;

/// The state after one more event, which happened `at`.
pub fn evolve(state: Option<Link>, event: Event, at: Time) -> Result<Link, OutOfOrder> {
    let Some(mut link) = state else {
        let Event::Created(new) = event else { return Err(OutOfOrder) };
        let imported = new.imported.unwrap_or_default();
        let mut link = Link {
            id: new.id,
            domain: new.domain,
            alias: new.alias,
            destination: new.destination,
            properties: new.properties,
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
        };
        // Only a masked creation has no destination. At no time in its history may such a link seem to work.
        if link.destination.as_str().is_empty() {
            link.erase();
        }
        return Ok(link);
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
        Event::DestinationChanged { destination } => link.destination = destination,
        Event::RulesChanged { rules } => link.properties.rules = rules,
        Event::Frozen => link.properties.editable = false,
        Event::StartChanged { starts_at } => link.properties.starts_at = starts_at,
        Event::PasswordChanged { password } => link.properties.password = password,
        Event::Transferred { to, .. } => link.owner = to,
        Event::Erased => link.erase(),
    }
    link.version += 1;
    Ok(link)
}

pub(crate) fn has_passed(expiry: Option<Time>, now: Time) -> bool {
    expiry.is_some_and(|expiry| expiry <= now)
}

impl Link {
    /// Erased wins over expired, that over disabled, and that over scheduled.
    pub fn state(&self, now: Time) -> State {
        if self.is_erased() {
            State::Erased
        } else if self.expiry_recorded || has_passed(self.expires_at, now) {
            State::Expired
        } else if self.disabled.is_some() {
            State::Disabled
        } else if self.properties.starts_at.is_some_and(|start| now < start) {
            State::Scheduled
        } else {
            State::Active
        }
    }

    pub fn is_erased(&self) -> bool {
        self.properties.erased
    }

    pub fn short_url(&self, base_url: &Url) -> String {
        format!("{}/{}", self.site(base_url), self.alias.to_path())
    }

    /// What comes before the slash and the alias in its short URL.
    pub fn site(&self, base_url: &Url) -> String {
        match &self.domain {
            None => base_url.as_str().trim_end_matches('/').to_owned(),
            Some(host) => format!("{}://{host}", base_url.scheme()),
        }
    }

    /// The main destination, and those of the rules.
    pub fn destinations(&self) -> impl Iterator<Item = &Destination> {
        std::iter::once(&self.destination).chain(self.properties.rules.destinations())
    }

    /// The size of the texts that its owner wrote, which is nearly all that a large link takes.
    pub fn text_bytes(&self) -> usize {
        let tags: usize = self.tags.as_slice().iter().map(String::len).sum();
        let title = self.title.as_ref().map_or(0, |title| title.as_str().len());
        let properties = if self.properties.is_plain() { 0 } else { self.properties.size_bytes() };
        self.destination.as_str().len() + title + tags + properties
    }

    fn erase(&mut self) {
        self.destination = Destination::from_stored(String::new());
        self.properties = Properties { erased: true, ..self.properties.masked() };
        self.title = None;
        self.tags = Tags::default();
        self.expiry_recorded = true;
    }

    pub fn redirect(&self) -> Redirect {
        Redirect {
            id: self.id,
            destination: self.destination.clone(),
            properties: self.properties.clone(),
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
        [Self::Active, Self::Disabled, Self::Expired, Self::Scheduled, Self::Erased]
            .into_iter()
            .find(|state| state.as_str() == text)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Disabled => "disabled",
            Self::Expired => "expired",
            Self::Scheduled => "scheduled",
            Self::Erased => "erased",
        }
    }
}
