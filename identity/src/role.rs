//! A person's role in a team, and the one scale on which roles and tokens' scopes compare.

use std::{fmt, str::FromStr};

use crate::{Error, Scope};

/// Each role includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Viewer,
    Editor,
    /// Also looks after the team's members, tokens and feeds.
    Manager,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    Read,
    Write,
    Manage,
    Admin,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Viewer, Self::Editor, Self::Manager];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Editor => "editor",
            Self::Manager => "manager",
        }
    }
}

impl FromStr for Role {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let role = Self::ALL.into_iter().find(|role| role.as_str().eq_ignore_ascii_case(text));
        role.ok_or_else(|| Error::invalid("role", "expected 'viewer', 'editor' or 'manager'"))
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Rank {
    /// The lowest scope that gives a token this rank.
    pub(crate) fn scope(self) -> Scope {
        match self {
            Self::Read => Scope::Read,
            Self::Write => Scope::Write,
            Self::Manage | Self::Admin => Scope::Admin,
        }
    }

    /// Who has this rank, among people.
    pub(crate) fn holders(self) -> &'static str {
        match self {
            Self::Read => "the team's members",
            Self::Write => "the team's editors and managers",
            Self::Manage => "the team's managers",
            Self::Admin => "admins",
        }
    }
}

impl From<Role> for Rank {
    fn from(role: Role) -> Self {
        match role {
            Role::Viewer => Self::Read,
            Role::Editor => Self::Write,
            Role::Manager => Self::Manage,
        }
    }
}

impl From<Scope> for Rank {
    fn from(scope: Scope) -> Self {
        match scope {
            Scope::Read => Self::Read,
            Scope::Write => Self::Write,
            Scope::Admin => Self::Admin,
        }
    }
}
