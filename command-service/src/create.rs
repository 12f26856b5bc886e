//! Creating a link, once per idempotency key.

use linkstone_api_types::{LinkDetails, LinkDraft};
use linkstone_domain::{Alias, Command, Event, Link, Refusal, Time, decide};
use linkstone_event_store::{Append, Appended, Claim};
use linkstone_identity::Action;
use linkstone_service_core::{Caller, Problem, Result, within_deadline};
use uuid::Uuid;

use super::evolve_all;
use crate::{Commands, checked_link::CheckedLink, reuse::Reuse};

const MAX_KEY_CHARS: usize = 128;
const ATTEMPTS: usize = 8;

#[derive(Clone, Debug)]
pub struct CreatedLink {
    pub link: LinkDetails,
    /// Whether an earlier request made the link: one under the same key, or any if this one has `reuse`.
    pub existed: bool,
}

/// A creation that has been decided, and whose append is yet to be answered.
pub(super) struct Decided {
    events: Vec<Event>,
    at: Time,
    /// Whether a conflict can only mean that the chosen alias is taken.
    is_conflict_final: bool,
}

/// What one attempt came to.
pub(super) type Attempt = Result<Outcome>;

pub(super) enum Outcome {
    Made(Box<Link>),
    Reused(Box<Link>),
    /// Another attempt may go through, or tell more.
    Conflict,
}

/// An attempt before its append.
pub(super) enum Decision {
    Append(Box<Append>, Decided),
    Reuse(Box<Link>),
}

impl Commands {
    pub async fn create_link(
        &self,
        caller: &Caller,
        request: LinkDraft,
        key: Option<&str>,
    ) -> Result<CreatedLink> {
        caller.authorize(Action::WriteLinks)?;
        let create = async {
            let key = self.stored_key(caller, "Idempotency-Key", key).await?;
            let wanted = self.normalise(caller, &request).await;
            self.create_once(caller, &request, &wanted, key.as_deref(), None).await
        };
        // Boxed, like each rare step within it, because every layer above copies the future that it wraps.
        within_deadline(Box::pin(create)).await
    }

    /// A first attempt reads nothing: the append itself finds out whether the alias and the key are free. Whatever
    /// stops it, the key's record has the last word, since a request that once succeeded may since have become invalid.
    /// A batch has made the `first` attempt already.
    pub(super) async fn create_once(
        &self,
        caller: &Caller,
        request: &LinkDraft,
        wanted: &Result<CheckedLink>,
        key: Option<&str>,
        mut first: Option<Attempt>,
    ) -> Result<CreatedLink> {
        let mut unfinished = None;
        for _ in 0..ATTEMPTS {
            let attempt = match (first.take(), wanted) {
                (Some(attempt), _) => attempt,
                (None, Ok(wanted)) => self.append_creation(caller, wanted, key, unfinished.take()).await,
                (None, Err(problem)) => Err(problem.clone()),
            };
            match attempt {
                Ok(Outcome::Made(link)) => return Ok(self.created(*link, false)),
                Err(problem) if problem.is_outage() => return Err(problem),
                _ => {}
            }
            if let Some(key) = key
                && let Some(claim) = Box::pin(self.core.stores.store.log.claim(caller.owner(), key)).await?
            {
                let Ok(wanted) = wanted else { return Err(key_reused()) };
                let made = Box::pin(self.as_created(claim.link_id)).await?;
                let is_repeat = match &made {
                    // Erasure blanks the fingerprint, which could confirm a guess. Only the alias is left to compare.
                    Some(link) if link.is_erased() => {
                        wanted.alias.as_ref().is_none_or(|alias| *alias == link.alias)
                    }
                    _ => wanted.is_request_of(&claim, request.editable.is_some()),
                };
                match made {
                    _ if !is_repeat => return Err(key_reused()),
                    Some(link) => {
                        // The fingerprint is a fast hash, so it says only whether there is a password.
                        if let (Some(password), Some(hash)) =
                            (request.password.clone(), link.properties.password.clone())
                            && !Box::pin(self.passwords.verify(caller, password, hash)).await?
                        {
                            return Err(key_reused());
                        }
                        return Ok(self.created(link, true));
                    }
                    // The back end could not commit key and link together, and the link is not there yet.
                    None => unfinished = Some(claim),
                }
            }
            if let Outcome::Reused(link) = attempt? {
                let now = self.core.stores.store.clock.now().await?;
                return Ok(CreatedLink { link: Box::pin(self.core.view(*link, now)).await?, existed: true });
            }
        }
        Err(Problem::unavailable("no attempt to create a link went through"))
    }

    /// Checks an idempotency key, and gives it the form that the log has. `name` is the header or field that it came in.
    pub(super) async fn stored_key(
        &self,
        caller: &Caller,
        name: &str,
        key: Option<&str>,
    ) -> Result<Option<String>> {
        let Some(key) = key else { return Ok(None) };
        if !(1..=MAX_KEY_CHARS).contains(&key.chars().count()) || key.contains(char::is_control) {
            return Err(Problem::invalid(
                name,
                format_args!("must be 1 to {MAX_KEY_CHARS} printable characters"),
            ));
        }
        Ok(Some(self.core.stores.store.log.stored_key(caller.owner(), key).await?))
    }

    fn created(&self, link: Link, existed: bool) -> CreatedLink {
        let created_at = link.created_at;
        CreatedLink { link: self.core.view_with(link, 0, Some(0), created_at), existed }
    }

    async fn append_creation(
        &self,
        caller: &Caller,
        wanted: &CheckedLink,
        key: Option<&str>,
        unfinished: Option<Claim>,
    ) -> Attempt {
        let mut reuse = None;
        if let Some(plain) = wanted.to_reuse(caller) {
            reuse = Box::pin(self.reuse(&[plain])).await?.pop();
        }
        match self.decide_creation(caller, wanted, key, unfinished, reuse).await? {
            Decision::Append(append, decided) => {
                decided.after(self.core.stores.store.log.append(*append).await?)
            }
            Decision::Reuse(link) => Ok(Outcome::Reused(link)),
        }
    }

    pub(super) async fn decide_creation(
        &self,
        caller: &Caller,
        wanted: &CheckedLink,
        key: Option<&str>,
        unfinished: Option<Claim>,
        reuse: Option<Reuse>,
    ) -> Result<Decision> {
        self.core.authorize_domain(caller, wanted.domain.as_ref()).await?;
        self.check_policy(Some(&wanted.destination), Some(&wanted.properties.rules)).await?;
        let alias = match reuse {
            None => wanted.alias.clone(),
            Some(Reuse::New(alias)) => Some(alias),
            Some(Reuse::Existing(link)) => return Ok(Decision::Reuse(link)),
            Some(Reuse::Refused(refusal)) => return Err(refusal.into()),
        };
        if wanted.alias.is_some() && self.core.alias_locks(caller).await?.covers(wanted.domain.as_ref()) {
            return Err(Problem::aliases_locked());
        }
        let now = self.core.stores.store.clock.now().await?;
        let (id, alias) = match &unfinished {
            Some(claim) => (claim.link_id, claim.alias.clone()),
            None => (Uuid::now_v7(), alias.unwrap_or_else(|| Alias::generate(&mut rand::rng()))),
        };
        let link = wanted.to_created(id, alias.clone(), caller.owner());

        self.check_not_hidden(wanted.domain.as_ref(), &alias, &wanted.destination).await?;
        let stream = self.key_for_new(wanted.domain.as_ref(), &alias).await?;
        let domains = self.core.domains().await?;
        let case = domains.alias_case(link.domain.as_ref()).unwrap_or_default();
        let free = self.clear(&domains, &[(&link, case)]).await?.remove(0)?;
        let events = decide(None, Command::Create(link), now)?;
        let append = match unfinished {
            Some(_) => Append::of_claimed_link(&stream, &events, now, &caller.actor()),
            None => Append::new(&stream, 0, &events, now, &caller.actor()),
        };
        let claim = unfinished.or_else(|| {
            let (owner, key) = (caller.owner().to_owned(), key?.to_owned());
            // Dated by a clock that has just been set back, the record would be pruned too soon.
            let created_at = self.core.stores.store.clock.steady().unwrap_or(now).max(now);
            Some(Claim { owner, key, fingerprint: wanted.fingerprint(), link_id: id, alias, created_at })
        });
        let append = append.with_claim(claim).while_free(&free);
        let is_conflict_final = wanted.alias.is_some() && free.is_empty() && !wanted.may_reuse;
        Ok(Decision::Append(Box::new(append), Decided { events, at: now, is_conflict_final }))
    }

    /// The link as its first event made it, which is what the first answer showed, unless it has been erased.
    async fn as_created(&self, id: Uuid) -> Result<Option<Link>> {
        let log = &self.core.stores.store.log;
        let Some((_, mut history)) = log.history_by_id(id).await? else { return Ok(None) };
        if !history.is_erased() {
            history.events.truncate(1);
        }
        Box::pin(log.confirm_durable(history.last_mark())).await?;
        Ok(history.link()?)
    }
}

impl Decided {
    pub(super) fn after(self, appended: Appended) -> Attempt {
        match appended {
            Appended::At(_) => {
                evolve_all(None, self.events, self.at).map(|link| Outcome::Made(Box::new(link)))
            }
            Appended::Conflict if self.is_conflict_final => Err(Refusal::AliasTaken.into()),
            Appended::Conflict | Appended::KeyTaken => Ok(Outcome::Conflict),
        }
    }
}

fn key_reused() -> Problem {
    let detail = "the Idempotency-Key was used for a different request; use a new key for a new link";
    Problem::unprocessable("idempotency_key_reused", detail)
}
