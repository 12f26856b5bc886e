//! The work on one host, under its lock: ask when to renew, order, and store the outcome.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use chrono::TimeDelta;
use linkstone_domain::Time;
use tokio::time::{sleep, timeout};

use super::OrderStats;
use crate::{
    Certificates, Result,
    acme::{Authority, RenewalAdvice, Session},
    certificate::Certificate,
    failure::{Cause, Failure},
    store::{Issued, Lock, Store},
};

const EXTEND_LOCK_EVERY: Duration = Duration::from_secs(4);
const ORDER_TIMEOUT: Duration = Duration::from_secs(300);
const SAVE_ATTEMPTS: u32 = 300;
const SAVE_RETRY: Duration = Duration::from_secs(2);
const USUAL_ADVICE_PAUSE: TimeDelta = TimeDelta::hours(6);
const SHORTEST_ADVICE_PAUSE: TimeDelta = TimeDelta::seconds(5);
/// Whatever a wrong clock or the authority says, a new certificate is kept for a tenth of its life, or this long.
const SHORTEST_USE: TimeDelta = TimeDelta::hours(1);

pub struct Job {
    pub lock: Lock,
    pub is_optional: bool,
    pub store: Store,
    pub authority: Arc<Authority>,
    pub certificates: Arc<Certificates>,
    pub stats: Arc<OrderStats>,
}

#[derive(Debug, PartialEq, Eq)]
struct Plan {
    renew_at: Time,
    /// When to ask the authority again, or to renew.
    due_at: Time,
}

enum Outcome {
    NotDue(Plan),
    Issued(Issued, Certificate),
}

impl Job {
    pub async fn run(self) {
        if let Err(error) = Box::pin(self.work()).await {
            tracing::warn!(%error, "the work on the certificate of {} starts again when its lock lapses", self.lock.host);
        }
    }

    async fn work(&self) -> Result<()> {
        let now = self.store.now().await?;
        let present = match &self.lock.issued {
            Some(issued) => issued.parse().map(|certificate| (issued.clone(), certificate)),
            None => self.adopt_copy(now).await?,
        };
        let expires_at = present.as_ref().map(|(_, certificate)| certificate.expires_at);
        let to_renew = present.filter(|(issued, _)| issued.issued_by == self.authority.settings.directory);
        let to_renew = to_renew.map(|(_, certificate)| certificate);
        let attempt = timeout(ORDER_TIMEOUT, self.attempt(to_renew.as_ref(), now));
        let outcome = tokio::select! {
            outcome = attempt => outcome.unwrap_or_else(|_| Err(Failure::new(Cause::Authority, "the order took too long"))),
            () = self.hold_lock() => return Ok(()),
        };
        match outcome {
            Ok(Outcome::NotDue(plan)) => self.store.unlock(&self.lock, plan.renew_at, plan.due_at).await,
            Ok(Outcome::Issued(issued, certificate)) => self.keep(&issued, &certificate).await,
            Err(failure) => self.back_off(&failure, expires_at.map(|expiry| expiry - now)).await,
        }
    }

    /// A store that was restored has no certificates. This node's copy saves an order, and a gap.
    async fn adopt_copy(&self, now: Time) -> Result<Option<(Issued, Certificate)>> {
        let Some(issued) = self.certificates.disk.read(&self.lock.host) else { return Ok(None) };
        let Some(certificate) = issued.parse() else { return Ok(None) };
        if certificate.expires_at <= now || !certificate.covers(self.lock.host.as_str()) {
            return Ok(None);
        }
        self.store.save(&self.lock, &issued, &certificate, certificate.usual_renewal()).await?;
        Ok(Some((issued, certificate)))
    }

    async fn attempt(&self, present: Option<&Certificate>, now: Time) -> Result<Outcome, Failure> {
        let session = self.authority.session().await;
        if let Some(present) = present {
            let advice = match &session {
                Ok(session) => session.advice(present).await,
                Err(_) => None,
            };
            // Only a clock that was ahead plans a renewal for later than this.
            let latest = present.expires_at.max(now + SHORTEST_USE);
            let planned = self.lock.renew_at.filter(|renew_at| *renew_at <= latest);
            let renew_at = planned.unwrap_or_else(|| present.usual_renewal());
            let plan = plan(renew_at, advice, present.expires_at, now);
            if plan.renew_at > now {
                return Ok(Outcome::NotDue(plan));
            }
        }
        self.order(&session?, present).await
    }

    async fn order(&self, session: &Session<'_>, present: Option<&Certificate>) -> Result<Outcome, Failure> {
        let issued = session.order(&self.lock, present).await?;
        match issued.parse() {
            Some(certificate) if certificate.covers(self.lock.host.as_str()) => {
                Ok(Outcome::Issued(issued, certificate))
            }
            _ => {
                Err(Failure::new(Cause::Name, "the authority sent a certificate that does not fit the order"))
            }
        }
    }

    /// Ends if another node has taken the host over.
    async fn hold_lock(&self) {
        loop {
            sleep(EXTEND_LOCK_EVERY).await;
            if let Ok(false) = self.store.extend(&self.lock).await {
                return;
            }
        }
    }

    async fn keep(&self, issued: &Issued, certificate: &Certificate) -> Result<()> {
        self.stats.issued.fetch_add(1, Relaxed);
        // Authorities limit how often they issue one name, so the certificate waits out an outage of the store.
        let mut attempts = 1;
        while let Err(error) = self.save(issued, certificate).await {
            if attempts == SAVE_ATTEMPTS {
                return Err(error);
            }
            attempts += 1;
            sleep(SAVE_RETRY).await;
        }
        tracing::info!(
            "got a certificate for {}, which lasts until {}",
            self.lock.host,
            certificate.expires_at
        );
        self.certificates.catch_up().await;
        Ok(())
    }

    async fn save(&self, issued: &Issued, certificate: &Certificate) -> Result<()> {
        let kept_until =
            self.store.now().await? + SHORTEST_USE.min(certificate.life() / 10).max(SHORTEST_ADVICE_PAUSE);
        let renew_at = certificate.usual_renewal().max(kept_until);
        self.store.save(&self.lock, issued, certificate, renew_at).await?;
        self.store.unlock(&self.lock, renew_at, kept_until).await
    }

    async fn back_off(&self, failure: &Failure, time_left: Option<TimeDelta>) -> Result<()> {
        self.stats.failed.fetch_add(1, Relaxed);
        // Once an outage or a wrong setting is over, its failures no longer count against the host.
        let is_new_trouble = matches!(self.lock.cause, Some(cause @ (Cause::Authority | Cause::Account)) if cause != failure.cause);
        let failures = if is_new_trouble { 1 } else { self.lock.failures + 1 };
        let pause =
            failure.pause(failures, self.is_optional, time_left.filter(|left| *left > TimeDelta::zero()));
        let host = &self.lock.host;
        let seconds = pause.usual.num_seconds();
        if self.is_optional {
            tracing::info!(
                "no certificate for {host}, which need not exist: {}; next try in {seconds} s",
                failure.message
            );
        } else {
            let advice = failure.cause.advice();
            tracing::warn!(
                "cannot get a certificate for {host}: {}; next try in {seconds} s. {advice}",
                failure.message
            );
        }
        self.store.unlock_after(&self.lock, failure, failures, &pause).await
    }
}

/// The authority's window wins over the planned time, but never leads past the expiry.
fn plan(mut renew_at: Time, advice: Option<RenewalAdvice>, expires_at: Time, now: Time) -> Plan {
    let mut pause = USUAL_ADVICE_PAUSE;
    if let Some(RenewalAdvice { window, ask_again_in }) = advice {
        let end = window.end.min(expires_at);
        if window.start < end && !(window.start..end).contains(&renew_at) {
            // A random time spreads the authority's load.
            renew_at = window.start
                + TimeDelta::milliseconds(rand::random_range(0..(end - window.start).num_milliseconds()));
        }
        let asked = TimeDelta::from_std(ask_again_in).unwrap_or(pause);
        pause = asked.clamp(SHORTEST_ADVICE_PAUSE, TimeDelta::days(1));
    }
    Plan { renew_at, due_at: renew_at.min(now + pause) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(n: i64) -> Time {
        Time::UNIX_EPOCH + TimeDelta::days(n)
    }

    fn renewal_with(window: std::ops::Range<i64>) -> Time {
        let advice =
            RenewalAdvice { window: day(window.start)..day(window.end), ask_again_in: Duration::ZERO };
        plan(day(60), Some(advice), day(90), day(10)).renew_at
    }

    #[test]
    fn without_advice_the_planned_time_holds() {
        let due_at = day(10) + USUAL_ADVICE_PAUSE;
        assert_eq!(plan(day(60), None, day(90), day(10)), Plan { renew_at: day(60), due_at });
    }

    #[test]
    fn the_authoritys_window_moves_the_renewal_but_not_past_the_expiry() {
        assert_eq!(renewal_with(59..61), day(60));
        assert!((day(1)..day(2)).contains(&renewal_with(1..2)));
        assert!((day(80)..day(90)).contains(&renewal_with(80..500)));
        assert_eq!(renewal_with(95..99), day(60));
    }
}
