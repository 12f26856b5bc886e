//! What a visitor must get past before a link redirects: its password, and its limit on visits.
//!
//! A `GET` never passes either, so no preview, prefetch or mail scanner can use a visit or learn the destination.

use std::{net::IpAddr, time::Duration};

use http::request::Parts;
use linkstone_domain::{Event, Resolution, Target, Visit, evolve};
use linkstone_event_store::{VisitOutcome, VisitRequest, backup::BackupGate};
use tokio::time::timeout;

use super::Node;
use crate::{
    Response,
    form::Form,
    lookup::{CannotKnow, Match},
    passwords::Verdict,
};

const TAKE_VISIT_TIMEOUT: Duration = Duration::from_secs(5);
/// A link without a limit redirects even if the primary does not answer. Only a repeated form then counts twice.
const NOTE_FORM_TIMEOUT: Duration = Duration::from_millis(500);

pub(super) enum Passage {
    /// The visitor may go on. A repeat has been counted already.
    Open {
        is_repeat: bool,
    },
    Page(Response),
    NotFound,
}

impl Node {
    /// For a `GET` or `HEAD`.
    pub(super) async fn approach(
        &self,
        found: &Match,
        visit: &Visit<'_>,
        request: &Parts,
    ) -> Result<Passage, CannotKnow> {
        let page = match found.target.resolve(visit, self.now_ms(&found.target)) {
            Resolution::NeedsPassword(_) => self.page(request, |look| look.password_form(request)),
            Resolution::NeedsVisit => self.page(request, |look| look.continue_form(request)),
            Resolution::Redirect { .. } | Resolution::NotFound => {
                return Ok(Passage::Open { is_repeat: false });
            }
        };
        if self.lookups.is_used_up(found).await? {
            return Ok(Passage::NotFound);
        }
        Ok(Passage::Page(page))
    }

    /// For a `POST`. The link may have changed since its form was shown, and counts as it is now. What the visitor has
    /// passed is noted in `visit`.
    pub(super) async fn pass(
        &self,
        found: &mut Match,
        visit: &mut Visit<'_>,
        form: &Form,
        request: &Parts,
        address: IpAddr,
    ) -> Result<Passage, CannotKnow> {
        let now_ms = self.now_ms(&found.target);
        // Where only a visit is needed, taking it tells whether one is left.
        let needs_only_a_visit = found.target.resolve(visit, now_ms) == Resolution::NeedsVisit;
        let is_used_up = !needs_only_a_visit && self.lookups.is_used_up(found).await?;
        if is_used_up {
            let Some(target) = self.target_for_repeat(found, form, now_ms).await? else {
                return Ok(Passage::NotFound);
            };
            found.target = target;
        }

        match found.target.resolve(visit, now_ms) {
            Resolution::NotFound => return Ok(Passage::NotFound),
            // Only the form of a link that has since lost its password may post to a plain link.
            Resolution::Redirect { .. } if form.id.is_none() => return Ok(Passage::NotFound),
            Resolution::Redirect { .. } | Resolution::NeedsVisit => {}
            Resolution::NeedsPassword(hash) => {
                let Some(guess) = &form.password else {
                    return Ok(Passage::Page(self.page(request, |look| look.password_form(request))));
                };
                match self.passwords.check(found.target.id(), address, hash, guess).await {
                    Verdict::Right => visit.gave_password = true,
                    Verdict::Wrong => {
                        return Ok(Passage::Page(self.page(request, |look| look.wrong_password(request))));
                    }
                    Verdict::TryAgainIn(wait) => {
                        return Ok(Passage::Page(
                            self.page(request, |look| look.too_many_guesses(request, wait)),
                        ));
                    }
                }
            }
        }

        // A repeat waits for the backup too, since its first attempt may have ended without it.
        let is_limited = is_used_up || found.target.max_visits().is_some();
        let backup = if is_limited { Some(&self.lookups.primary()?.backup) } else { None };
        let pass = backup.map(BackupGate::admit).transpose().map_err(|_| CannotKnow)?;
        let outcome =
            if is_used_up { VisitOutcome::Repeat } else { self.take_visit(found, form, now_ms).await? };
        if outcome == VisitOutcome::NoneLeft {
            return Ok(Passage::NotFound);
        }
        if let Some((backup, pass)) = backup.zip(pass) {
            backup.acknowledge(pass).await.map_err(|_| CannotKnow)?;
        }
        visit.holds_visit = true;
        Ok(Passage::Open { is_repeat: outcome == VisitOutcome::Repeat })
    }

    /// A link that is used up, as it still stands for a form that has just had one of its visits.
    async fn target_for_repeat(
        &self,
        found: &Match,
        form: &Form,
        now_ms: i64,
    ) -> Result<Option<Target>, CannotKnow> {
        let Some(id) = form.id else { return Ok(None) };
        if !self.lookups.is_repeated_form(&found.key, id, now_ms).await? {
            return Ok(None);
        }
        if found.target.is_live(now_ms) {
            return Ok(Some(found.target.clone()));
        }
        // The sweeper expires a link soon after its last visit. Whatever else has stopped the link still holds.
        let mut link = None;
        for recorded in self.lookups.history(&found.key).await?.events {
            if !matches!(recorded.event, Event::Expired { .. }) {
                link = Some(evolve(link, recorded.event, recorded.stored.at).map_err(|_| CannotKnow)?);
            }
        }
        Ok(link.map(|link| Target::new(&link.redirect())))
    }

    async fn take_visit(&self, found: &Match, form: &Form, now_ms: i64) -> Result<VisitOutcome, CannotKnow> {
        let allowed = found.target.max_visits();
        let take = async |patience| {
            let request = VisitRequest { key: found.key.clone(), allowed, form: form.id, now_ms };
            let taken = timeout(patience, self.lookups.primary()?.log.take_visit(request)).await;
            taken.ok().and_then(Result::ok).ok_or(CannotKnow)
        };
        if allowed.is_some() {
            return take(TAKE_VISIT_TIMEOUT).await;
        }
        if form.id.is_none() {
            return Ok(VisitOutcome::Taken);
        }
        Ok(take(NOTE_FORM_TIMEOUT).await.unwrap_or(VisitOutcome::Taken))
    }
}
