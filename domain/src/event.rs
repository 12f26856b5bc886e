//! What can happen to a link.

use uuid::Uuid;

use crate::{Alias, Destination, Host, Reason, Tags, Time, Title};

/// No event but the first names a destination or a redirect status, which is why an alias cannot change its meaning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Created(Box<Created>),
    Disabled {
        by_admin: bool,
        reason: Option<Reason>,
    },
    Enabled {
        reason: Option<Reason>,
    },
    /// Ended by a command, ahead of any expiry time.
    Expired {
        reason: Option<Reason>,
    },
    /// The record that the expiry time has passed. From here on the link is expired whatever any clock says.
    Lapsed,
    ExpiryChanged {
        expires_at: Option<Time>,
    },
    TitleChanged {
        title: Option<Title>,
    },
    TagsChanged {
        tags: Tags,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Created {
    pub id: Uuid,
    /// `None` is the default domain.
    pub domain: Option<Host>,
    pub alias: Alias,
    pub destination: Destination,
    pub status: RedirectStatus,
    pub forward_query: bool,
    pub owner: String,
    pub expires_at: Option<Time>,
    pub title: Option<Title>,
    pub tags: Tags,
    pub imported: Option<Imported>,
}

/// What a link brought along from another shortener.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Imported {
    pub created_at: Option<Time>,
    pub clicks: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum RedirectStatus {
    Permanent,
    #[default]
    Temporary,
}

/// Who gave a command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Actor {
    pub owner: String,
    /// `None` for the service itself and for operator commands.
    pub token_id: Option<String>,
}

impl Event {
    /// Whether a redirect node that holds the link must learn of this event before it is in force.
    pub fn affects_redirects(&self) -> bool {
        match self {
            Self::Disabled { .. }
            | Self::Enabled { .. }
            | Self::Expired { .. }
            | Self::Lapsed
            | Self::ExpiryChanged { .. } => true,
            Self::Created(_) | Self::TitleChanged { .. } | Self::TagsChanged { .. } => false,
        }
    }
}

impl RedirectStatus {
    pub fn from_code(code: u16) -> Option<Self> {
        [Self::Permanent, Self::Temporary].into_iter().find(|status| status.code() == code)
    }

    pub fn code(self) -> u16 {
        match self {
            Self::Permanent => 301,
            Self::Temporary => 302,
        }
    }
}

impl Actor {
    /// The service or its operator. The parentheses keep the name apart from every owner's.
    pub fn system(name: &str) -> Self {
        Self { owner: format!("({name})"), token_id: None }
    }
}
