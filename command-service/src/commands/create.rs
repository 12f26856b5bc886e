//! Creating a link, once per idempotency key.

use linkstone_domain::{
    Alias, Command, Created, Destination, Host, Link, RedirectStatus, Refusal, Tags, Time, Title, decide,
};
use linkstone_event_store::{Append, Appended, Claim};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;
use uuid::Uuid;

use super::evolve_all;
use crate::{Action, Caller, LinkView, Problem, Result, Service, input, within_deadline};

const MAX_KEY_CHARS: usize = 128;
const ATTEMPTS: usize = 8;

#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewLink {
    /// An `http` or `https` URL of up to 16 KiB. It can never be changed.
    #[schema(example = "https://example.com/spring-sale")]
    pub destination: String,
    /// 1 to 64 of `A-Z a-z 0-9 _ -`. Generated if absent.
    #[schema(pattern = "^[A-Za-z0-9_-]{1,64}$", example = "spring")]
    pub alias: Option<String>,
    /// An added domain. The default one if absent.
    pub domain: Option<String>,
    /// 301 or 302, which is the default. It can never be changed.
    #[schema(minimum = 301, maximum = 302, default = 302)]
    pub status_code: Option<u16>,
    /// When it stops redirecting. Never if absent.
    #[schema(format = DateTime, example = "2035-06-01T00:00:00Z")]
    pub expires_at: Option<String>,
    /// One line, for owners only.
    #[schema(max_length = 512, example = "Spring sale")]
    pub title: Option<String>,
    /// Up to 32, of up to 64 characters each.
    #[schema(example = json!(["newsletter"]))]
    pub tags: Option<Vec<String>>,
    /// Append the visitor's query parameters to the destination.
    #[schema(default = false)]
    pub forward_query: Option<bool>,
}

#[derive(Clone, Debug)]
pub struct Creation {
    pub link: LinkView,
    /// Whether an earlier request under the same key made the link.
    pub replayed: bool,
}

/// A request in normal form: two that mean the same are equal here.
struct CheckedLink {
    destination: Destination,
    alias: Option<Alias>,
    domain: Option<Host>,
    status: RedirectStatus,
    expires_at: Option<Time>,
    title: Option<Title>,
    tags: Tags,
    forward_query: bool,
}

impl Service {
    pub async fn create(&self, caller: &Caller, request: NewLink, key: Option<&str>) -> Result<Creation> {
        caller.authorize(Action::WriteLinks)?;
        if key.is_some_and(|key| {
            !(1..=MAX_KEY_CHARS).contains(&key.chars().count()) || key.contains(char::is_control)
        }) {
            return Err(Problem::invalid(
                "Idempotency-Key",
                format_args!("must be 1 to {MAX_KEY_CHARS} printable characters"),
            ));
        }
        let (link, replayed) = within_deadline(self.create_once(caller, request, key)).await?;
        let created_at = link.created_at;
        Ok(Creation { link: self.view_with(link, 0, created_at), replayed })
    }

    /// A first attempt reads nothing: the append itself finds out whether the alias and the key are free. Whatever
    /// stops it, the key's record has the last word, since a request that once succeeded may since have become invalid.
    async fn create_once(
        &self,
        caller: &Caller,
        request: NewLink,
        key: Option<&str>,
    ) -> Result<(Link, bool)> {
        let wanted = self.normalise(request).await;
        let mut unfinished = None;
        for _ in 0..ATTEMPTS {
            let attempt = match &wanted {
                Ok(wanted) => self.append_creation(caller, wanted, key, unfinished.take()).await,
                Err(problem) => Err(problem.clone()),
            };
            let refusal = match attempt {
                Ok(Some(link)) => return Ok((link, false)),
                Err(problem) if problem.is_outage() => return Err(problem),
                other => other.err(),
            };
            if let Some(key) = key
                && let Some(claim) = self.stores.store.log.claim(caller.owner(), key).await?
            {
                if !wanted.as_ref().is_ok_and(|wanted| wanted.fingerprint() == claim.fingerprint) {
                    let detail =
                        "the Idempotency-Key was used for a different request; use a new key for a new link";
                    return Err(Problem::unprocessable("idempotency_key_reused", detail));
                }
                match self.as_created(claim.link_id).await? {
                    Some(link) => return Ok((link, true)),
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

    /// `None` if the key or a generated alias was taken.
    async fn append_creation(
        &self,
        caller: &Caller,
        wanted: &CheckedLink,
        key: Option<&str>,
        unfinished: Option<Claim>,
    ) -> Result<Option<Link>> {
        self.check_policy(&wanted.destination).await?;
        let now = self.stores.store.clock.now().await?;
        let (id, alias) = match &unfinished {
            Some(claim) => (claim.link_id, claim.alias.clone()),
            None => {
                (Uuid::now_v7(), wanted.alias.clone().unwrap_or_else(|| Alias::generate(&mut rand::rng())))
            }
        };
        let events =
            decide(None, Command::Create(wanted.to_created(id, alias.clone(), caller.owner())), now)?;

        self.check_not_hidden(wanted.domain.as_ref(), &alias, &wanted.destination).await?;
        let stream = self.key_for_new(wanted.domain.as_ref(), &alias).await?;
        let claim = unfinished.or_else(|| {
            let (owner, key) = (caller.owner().to_owned(), key?.to_owned());
            // Dated by a clock that has just been set back, the record would be pruned too soon.
            let created_at = self.stores.store.clock.steady().unwrap_or(now).max(now);
            Some(Claim { owner, key, fingerprint: wanted.fingerprint(), link_id: id, alias, created_at })
        });
        match self
            .stores
            .store
            .log
            .append(Append::new(&stream, 0, &events, now, &caller.actor()).with_claim(claim))
            .await?
        {
            Appended::At(_) => evolve_all(None, events, now).map(Some),
            Appended::Conflict if wanted.alias.is_some() => Err(Refusal::AliasTaken.into()),
            Appended::Conflict | Appended::KeyTaken => Ok(None),
        }
    }

    pub(crate) async fn check_policy(&self, destination: &Destination) -> Result<()> {
        self.settings
            .policy
            .check(destination, &*self.domains().await?)
            .map_err(|cause| Problem::invalid("destination", cause))
    }

    /// The link as its first event made it, which is what the first answer showed.
    async fn as_created(&self, id: Uuid) -> Result<Option<Link>> {
        let log = &self.stores.store.log;
        let Some((_, mut history)) = log.history_by_id(id).await? else { return Ok(None) };
        history.events.truncate(1);
        Box::pin(log.confirm_durable(history.last_mark())).await?;
        Ok(history.link()?)
    }

    async fn normalise(&self, request: NewLink) -> Result<CheckedLink> {
        let status = request.status_code.map_or(Some(RedirectStatus::default()), RedirectStatus::from_code);
        Ok(CheckedLink {
            destination: Destination::parse(&request.destination)
                .map_err(|cause| Problem::invalid("destination", cause))?,
            alias: request
                .alias
                .as_deref()
                .map(Alias::parse)
                .transpose()
                .map_err(|cause| Problem::invalid("alias", cause))?,
            status: status.ok_or_else(|| Problem::invalid("status_code", "must be 301 or 302"))?,
            expires_at: input::expiry(request.expires_at.as_deref())?,
            title: input::title(request.title.as_deref())?,
            tags: input::tags(request.tags.as_deref())?,
            forward_query: request.forward_query.unwrap_or(false),
            domain: self.domain_named(request.domain.as_deref()).await?,
        })
    }
}

impl CheckedLink {
    fn to_created(&self, id: Uuid, alias: Alias, owner: &str) -> Box<Created> {
        Box::new(Created {
            id,
            domain: self.domain.clone(),
            alias,
            destination: self.destination.clone(),
            status: self.status,
            forward_query: self.forward_query,
            owner: owner.to_owned(),
            expires_at: self.expires_at,
            title: self.title.clone(),
            tags: self.tags.clone(),
            imported: None,
        })
    }

    /// Stored for a day, so it must stay the same across an upgrade. These eight fields never change. A later one is
    /// appended by name, and only if it differs from its default.
    fn fingerprint(&self) -> Vec<u8> {
        let fields = serde_json::json!([
            self.destination.as_str(),
            self.alias.as_ref().map(Alias::as_str),
            self.domain.as_ref().map(Host::as_str),
            self.status.code(),
            self.expires_at.map(|time| time.timestamp_millis()),
            self.title.as_ref().map(Title::as_str),
            self.tags.as_slice(),
            self.forward_query,
        ]);
        Sha256::digest(fields.to_string()).to_vec()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// If these change, a create that is retried across an upgrade is refused.
    #[test]
    fn the_fingerprints_of_the_first_release_never_change() {
        let hex = |link: &CheckedLink| {
            String::from_iter(link.fingerprint().iter().map(|byte| format!("{byte:02x}")))
        };
        let plain = CheckedLink {
            destination: Destination::parse("https://example.com/").unwrap(),
            alias: None,
            domain: None,
            status: RedirectStatus::Temporary,
            expires_at: None,
            title: None,
            tags: Tags::default(),
            forward_query: false,
        };
        assert_eq!(hex(&plain), "53952135ef590522d7ed6deee6fe84c5e828eec58bffc60ff04e9346039470e2");
        let full = CheckedLink {
            alias: Alias::parse("Promo").ok(),
            domain: "go.example".parse().ok(),
            status: RedirectStatus::Permanent,
            expires_at: Time::from_timestamp_millis(1_900_000_000_250),
            title: Title::parse("Spring").unwrap(),
            tags: Tags::parse(["mail", "print"]).unwrap(),
            forward_query: true,
            ..plain
        };
        assert_eq!(hex(&full), "6208d4584770c792d54708dbfeacd517cd0e02ea89522ccf32a11188d6688dd2");
    }
}
