//! Creating a link, once per idempotency key.

use linkstone_api_types::{LinkDetails, LinkDraft, PropertiesView};
use linkstone_domain::{
    Alias, Command, Created, Destination, Event, Host, Link, Properties, RedirectStatus, Refusal, Tags, Time,
    Title, decide,
};
use linkstone_event_store::{Append, Appended, Claim};
use linkstone_identity::Action;
use linkstone_service_core::{Caller, Problem, Result, input, within_deadline};
use serde_json::json;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::evolve_all;
use crate::{Commands, draft};

const MAX_KEY_CHARS: usize = 128;
const ATTEMPTS: usize = 8;

#[derive(Clone, Debug)]
pub struct CreatedLink {
    pub link: LinkDetails,
    /// Whether an earlier request under the same key made the link.
    pub replayed: bool,
}

/// A request in normal form: two that mean the same are equal here.
pub(super) struct CheckedLink {
    destination: Destination,
    properties: Properties,
    alias: Option<Alias>,
    domain: Option<Host>,
    status: RedirectStatus,
    expires_at: Option<Time>,
    title: Option<Title>,
    tags: Tags,
    forward_query: bool,
}

/// A creation that has been decided, and whose append is yet to be answered.
pub(super) struct Decided {
    events: Vec<Event>,
    at: Time,
    /// Whether a conflict can only mean that the chosen alias is taken.
    is_conflict_final: bool,
}

/// What one append came to: `None` if another attempt may go through, or tell more.
pub(super) type Attempt = Result<Option<Link>>;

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
            let refusal = match attempt {
                Ok(Some(link)) => return Ok(self.created(link, false)),
                Err(problem) if problem.is_outage() => return Err(problem),
                other => other.err(),
            };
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
            if let Some(problem) = refusal {
                return Err(problem);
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

    fn created(&self, link: Link, replayed: bool) -> CreatedLink {
        let created_at = link.created_at;
        CreatedLink { link: self.core.view_with(link, 0, Some(0), created_at), replayed }
    }

    async fn append_creation(
        &self,
        caller: &Caller,
        wanted: &CheckedLink,
        key: Option<&str>,
        unfinished: Option<Claim>,
    ) -> Attempt {
        let (append, decided) = self.decide_creation(caller, wanted, key, unfinished).await?;
        decided.after(self.core.stores.store.log.append(append).await?)
    }

    pub(super) async fn decide_creation(
        &self,
        caller: &Caller,
        wanted: &CheckedLink,
        key: Option<&str>,
        unfinished: Option<Claim>,
    ) -> Result<(Append, Decided)> {
        self.core.authorize_domain(caller, wanted.domain.as_ref()).await?;
        self.check_policy(Some(&wanted.destination), Some(&wanted.properties.rules)).await?;
        if wanted.alias.is_some() && self.core.alias_locks(caller).await?.covers(wanted.domain.as_ref()) {
            return Err(Problem::aliases_locked());
        }
        let now = self.core.stores.store.clock.now().await?;
        let (id, alias) = match &unfinished {
            Some(claim) => (claim.link_id, claim.alias.clone()),
            None => {
                (Uuid::now_v7(), wanted.alias.clone().unwrap_or_else(|| Alias::generate(&mut rand::rng())))
            }
        };
        let link = wanted.to_created(id, alias.clone(), caller.owner());

        self.check_not_hidden(wanted.domain.as_ref(), &alias, &wanted.destination).await?;
        let stream = self.key_for_new(wanted.domain.as_ref(), &alias).await?;
        let domains = self.core.domains().await?;
        let case = domains.alias_case(link.domain.as_ref()).unwrap_or_default();
        let free = self.clear(&domains, &[(&link, case)]).await?.remove(0)?;
        let events = decide(None, Command::Create(link), now)?;
        let claim = unfinished.or_else(|| {
            let (owner, key) = (caller.owner().to_owned(), key?.to_owned());
            // Dated by a clock that has just been set back, the record would be pruned too soon.
            let created_at = self.core.stores.store.clock.steady().unwrap_or(now).max(now);
            Some(Claim { owner, key, fingerprint: wanted.fingerprint(), link_id: id, alias, created_at })
        });
        let append =
            Append::new(&stream, 0, &events, now, &caller.actor()).with_claim(claim).while_free(&free);
        Ok((
            append,
            Decided { events, at: now, is_conflict_final: wanted.alias.is_some() && free.is_empty() },
        ))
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

    pub(super) async fn normalise(&self, caller: &Caller, request: &LinkDraft) -> Result<CheckedLink> {
        let settings = &self.core.settings;
        let destination = draft::destination(&request.destination, &settings.more_schemes)?;
        let parse_alias = if caller.can(Action::UseWideAlias) { Alias::parse_imported } else { Alias::parse };
        let alias = request
            .alias
            .as_deref()
            .map(parse_alias)
            .transpose()
            .map_err(|cause| Problem::invalid("alias", cause))?;
        let status = request.status_code.map_or(Some(RedirectStatus::default()), RedirectStatus::from_code);
        let status = status.ok_or_else(|| Problem::invalid("status_code", "must be 301 or 302"))?;
        let password = match request.password.clone() {
            Some(password) => Some(Box::pin(self.passwords.hash(caller, password, None)).await?),
            None => None,
        };
        let properties =
            draft::properties(request, status, password, settings.default_editable, &settings.more_schemes)?;
        Ok(CheckedLink {
            destination,
            properties,
            alias,
            status,
            expires_at: input::expiry(request.expires_at.as_deref())?,
            title: input::title(request.title.as_deref())?,
            tags: input::tags(request.tags.as_deref())?,
            forward_query: request.forward_query.unwrap_or(false),
            domain: self.core.domain_named(request.domain.as_deref()).await?,
        })
    }
}

impl Decided {
    pub(super) fn after(self, appended: Appended) -> Attempt {
        match appended {
            Appended::At(_) => evolve_all(None, self.events, self.at).map(Some),
            Appended::Conflict if self.is_conflict_final => Err(Refusal::AliasTaken.into()),
            Appended::Conflict | Appended::KeyTaken => Ok(None),
        }
    }
}

fn key_reused() -> Problem {
    let detail = "the Idempotency-Key was used for a different request; use a new key for a new link";
    Problem::unprocessable("idempotency_key_reused", detail)
}

impl CheckedLink {
    fn to_created(&self, id: Uuid, alias: Alias, owner: &str) -> Box<Created> {
        Box::new(Created {
            id,
            domain: self.domain.clone(),
            alias,
            destination: self.destination.clone(),
            properties: self.properties.clone(),
            status: self.status,
            forward_query: self.forward_query,
            owner: owner.to_owned(),
            expires_at: self.expires_at,
            title: self.title.clone(),
            tags: self.tags.clone(),
            imported: None,
        })
    }

    /// If the request leaves `editable` to the operator's default, that may have changed since its first attempt.
    fn is_request_of(&self, claim: &Claim, names_editable: bool) -> bool {
        let mut other_default = PropertiesView::from(&self.properties);
        other_default.editable ^= !names_editable;
        claim.fingerprint == self.fingerprint() || claim.fingerprint == self.fingerprint_with(&other_default)
    }

    fn fingerprint(&self) -> Vec<u8> {
        self.fingerprint_with(&PropertiesView::from(&self.properties))
    }

    /// Stored for a day, so it must stay the same across an upgrade. These eight fields never change. A later one is
    /// appended by name, and only if it differs from its default.
    fn fingerprint_with(&self, properties: &PropertiesView) -> Vec<u8> {
        let fields = json!([
            self.destination.as_str(),
            self.alias.as_ref().map(Alias::as_str),
            self.domain.as_ref().map(Host::as_str),
            self.status.code(),
            self.expires_at.map(|time| time.timestamp_millis()),
            self.title.as_ref().map(Title::as_str),
            self.tags.as_slice(),
            self.forward_query,
        ]);
        let later = properties.without_defaults().into_iter().map(|field| json!(field).to_string());
        later.fold(Sha256::new_with_prefix(fields.to_string()), Sha256::chain_update).finalize().to_vec()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// If these change, a create that is retried across an upgrade is refused.
    #[test]
    fn fingerprints_never_change() {
        let hex = |link: &CheckedLink| {
            String::from_iter(link.fingerprint().iter().map(|byte| format!("{byte:02x}")))
        };
        let plain = CheckedLink {
            destination: Destination::parse("https://example.com/").unwrap(),
            properties: Properties::default(),
            alias: None,
            domain: None,
            status: RedirectStatus::Temporary,
            expires_at: None,
            title: None,
            tags: Tags::default(),
            forward_query: false,
        };
        assert_eq!(hex(&plain), "53952135ef590522d7ed6deee6fe84c5e828eec58bffc60ff04e9346039470e2");

        let rules = json!([{"if": {"os": ["ios"]}, "destination": "https://example.org/"}]);
        let draft: LinkDraft =
            serde_json::from_value(json!({"destination": "", "rules": rules, "forward_path": false}))
                .unwrap();
        let hash = linkstone_domain::PasswordHash::from_stored("never part of it".into());
        let properties = draft::properties(&draft, plain.status, Some(hash), false, &[]).unwrap();
        let guarded = CheckedLink { properties, ..plain };
        assert_eq!(hex(&guarded), "72175ac1bf106e8c618dcff892227986c5c27621c68c73413fc4ce28560bd8bd");

        let full = CheckedLink {
            destination: Destination::parse("https://example.com/").unwrap(),
            properties: Properties::default(),
            alias: Alias::parse("Promo").ok(),
            domain: "go.example".parse().ok(),
            status: RedirectStatus::Permanent,
            expires_at: Time::from_timestamp_millis(1_900_000_000_250),
            title: Title::parse("Spring").unwrap(),
            tags: Tags::parse(["mail", "print"]).unwrap(),
            forward_query: true,
        };
        assert_eq!(hex(&full), "6208d4584770c792d54708dbfeacd517cd0e02ea89522ccf32a11188d6688dd2");
    }
}
