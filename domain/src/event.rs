//! What can happen to a link.

use uuid::Uuid;

use crate::{
    Alias, Destination, Host, PasswordHash, Properties, Reason, RedirectStatus, Rules, Tags, Time, Title,
};

/// Only a link that was created editable ever gets an event that changes where it leads.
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
    DestinationChanged {
        destination: Destination,
    },
    RulesChanged {
        rules: Rules,
    },
    /// An editable link has become fixed for good.
    Frozen,
    StartChanged {
        starts_at: Option<Time>,
    },
    PasswordChanged {
        password: Option<PasswordHash>,
    },
    /// The link has another owner, who gets its clicks and its history too.
    Transferred {
        from: String,
        to: String,
    },
    /// The link has ended, and all that its owner wrote is to go, from the earlier events too.
    Erased,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Created {
    pub id: Uuid,
    /// `None` is the default domain.
    pub domain: Option<Host>,
    pub alias: Alias,
    pub destination: Destination,
    pub properties: Properties,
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

/// Who gave a command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Actor {
    pub owner: String,
    /// `None` for the service itself and for operator commands.
    pub token_id: Option<String>,
}

impl Event {
    /// What is left of the event once its link is erased: that it happened, but nothing that its owner wrote.
    pub fn masked(self) -> Self {
        let nowhere = Destination::from_stored(String::new());
        match self {
            Self::Created(link) => Self::Created(Box::new(Created {
                destination: nowhere,
                properties: link.properties.masked(),
                title: None,
                tags: Tags::default(),
                ..*link
            })),
            Self::Disabled { by_admin, .. } => Self::Disabled { by_admin, reason: None },
            Self::Enabled { .. } => Self::Enabled { reason: None },
            Self::Expired { .. } => Self::Expired { reason: None },
            Self::TitleChanged { .. } => Self::TitleChanged { title: None },
            Self::TagsChanged { .. } => Self::TagsChanged { tags: Tags::default() },
            Self::DestinationChanged { .. } => Self::DestinationChanged { destination: nowhere },
            Self::RulesChanged { .. } => Self::RulesChanged { rules: Rules::default() },
            Self::PasswordChanged { .. } => Self::PasswordChanged { password: None },
            Self::Lapsed
            | Self::ExpiryChanged { .. }
            | Self::Frozen
            | Self::StartChanged { .. }
            | Self::Transferred { .. }
            | Self::Erased => self,
        }
    }

    /// Whether a redirect node that holds the link must learn of this event before it is in force.
    pub fn affects_redirects(&self) -> bool {
        match self {
            Self::Disabled { .. }
            | Self::Enabled { .. }
            | Self::Expired { .. }
            | Self::Lapsed
            | Self::ExpiryChanged { .. }
            | Self::DestinationChanged { .. }
            | Self::RulesChanged { .. }
            | Self::Frozen
            | Self::StartChanged { .. }
            | Self::PasswordChanged { .. }
            | Self::Erased => true,
            Self::Created(_)
            | Self::TitleChanged { .. }
            | Self::TagsChanged { .. }
            | Self::Transferred { .. } => false,
        }
    }
}

impl Created {
    /// The main destination, and those of the rules.
    pub fn destinations(&self) -> impl Iterator<Item = &Destination> {
        std::iter::once(&self.destination).chain(self.properties.rules.destinations())
    }
}

impl Actor {
    /// The service or its operator. The parentheses keep the name apart from every owner's.
    pub fn system(name: &str) -> Self {
        Self { owner: format!("({name})"), token_id: None }
    }
}
