//! Someone who has proved who they are.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use linkstone_domain::Actor;

use crate::{
    Denied,
    holder::{Holder, Team},
    role::Rank,
};

/// How long a lookup of a token or a sign-in is relied on, counted from its start. A change of rights outwaits it.
pub const TRUSTED_FOR: Duration = Duration::from_millis(500);

/// A token, or a person in one of their teams. Its rank is private, so that only [`crate::authorize`] can judge it.
#[derive(Clone, Debug)]
pub struct Principal {
    pub(crate) holder: Arc<Holder>,
    /// The one of the holder's teams that they act for.
    team: usize,
    /// When the lookup that found them began.
    looked_up: Instant,
}

impl Principal {
    pub(crate) fn new(holder: Holder, looked_up: Instant) -> Self {
        Self { holder: Arc::new(holder), team: 0, looked_up }
    }

    /// Whoever runs a command that opens the store itself. They may do anything.
    pub fn operator() -> Self {
        let team = Team {
            owner: Actor::system("operator").owner,
            rank: Rank::Admin,
            suspended: false,
            may_erase: false,
        };
        Self::new(Holder { teams: vec![team], ..Holder::default() }, Instant::now())
    }

    /// The same person, acting for another of their teams.
    pub fn in_team(&self, owner: &str) -> Option<Self> {
        Some(Self { team: self.teams().position(|team| team == owner)?, ..self.clone() })
    }

    /// The owner that they act for.
    pub fn owner(&self) -> &str {
        &self.team().owner
    }

    /// Every owner that they could act for.
    pub fn teams(&self) -> impl ExactSizeIterator<Item = &str> {
        self.holder.teams.iter().map(|team| team.owner.as_str())
    }

    /// The person's id, or the token's.
    pub fn id(&self) -> &str {
        &self.holder.id
    }

    /// `None` for a token.
    pub fn email(&self) -> Option<&str> {
        self.holder.email.as_deref()
    }

    pub fn sign_in_id(&self) -> Option<&str> {
        self.holder.sign_in_id.as_deref()
    }

    /// Whether their team's suspension holds them back. It never holds an admin, who must be able to end it.
    pub fn is_suspended(&self) -> bool {
        self.team().suspended && self.rank() < Rank::Admin
    }

    /// How histories name them. An address is never stored there, so that it can be forgotten.
    pub fn actor(&self) -> Actor {
        Actor { owner: self.owner().to_owned(), token_id: self.holder.proof.map(|_| self.id().to_owned()) }
    }

    pub(crate) fn rank(&self) -> Rank {
        self.team().rank
    }

    pub(crate) fn is_in_erasing_team(&self) -> bool {
        self.team().may_erase
    }

    /// Whether the lookup is so recent that no change to their rights can have returned since.
    pub(crate) fn is_fresh(&self) -> bool {
        self.looked_up.elapsed() < TRUSTED_FOR
    }

    /// Fails if a later lookup has found them with less than they had, or not at all.
    pub(crate) fn check_against(&self, later: Option<Self>) -> Result<(), Denied> {
        match later.and_then(|later| later.in_team(self.owner())) {
            Some(later) if later.is_suspended() && !self.is_suspended() => Err(Denied::Suspended),
            Some(later) if later.rank() >= self.rank() => Ok(()),
            _ => Err(Denied::Revoked),
        }
    }

    fn team(&self) -> &Team {
        &self.holder.teams[self.team]
    }
}
