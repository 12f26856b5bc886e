//! Talks to an ACME authority: the account, an order with its challenge, and advice on when to renew.

mod transport;

use std::{ops::Range, time::Duration};

use chrono::DateTime;
use http::StatusCode;
use instant_acme::{
    Account, AuthorizationStatus, CertificateIdentifier, ChallengeType, ExternalAccountKey, Identifier,
    NewAccount, NewOrder, Order, OrderStatus, Problem, RetryPolicy,
};
use linkstone_domain::Time;
use tokio::sync::Mutex;

use self::transport::Transport;
use crate::{
    AcmeSettings,
    certificate::Certificate,
    failure::{Cause, Failure},
    store::{Issued, Lock, Store, StoredAccount},
};

const POLLING: RetryPolicy = RetryPolicy::new()
    .initial_delay(Duration::from_millis(200))
    .backoff(1.5)
    .timeout(Duration::from_secs(120));

pub struct Authority {
    pub settings: AcmeSettings,
    store: Store,
    transport: Transport,
    /// Orders that start together make one account.
    registering: Mutex<()>,
}

/// What an authority says about a certificate's renewal (RFC 9773).
pub struct RenewalAdvice {
    pub window: Range<Time>,
    pub ask_again_in: Duration,
}

/// One conversation under the stored account.
pub struct Session<'a> {
    authority: &'a Authority,
    transport: Transport,
    account: Account,
    credentials: String,
}

impl Authority {
    pub fn new(settings: AcmeSettings, store: Store) -> crate::Result<Self> {
        Ok(Self { settings, store, transport: Transport::new()?, registering: Mutex::new(()) })
    }

    pub async fn session(&self) -> Result<Session<'_>, Failure> {
        let transport = self.transport.fresh();
        let stored = self.stored_account(&transport).await?;
        let credentials = serde_json::from_str(&stored.credentials)
            .map_err(|_| Failure::new(Cause::Account, "the stored account cannot be read"))?;
        let account =
            Account::builder_with_http(Box::new(transport.clone())).from_credentials(credentials).await;
        let account = account.map_err(|error| failure(error, &transport))?;
        if let Some(email) = &self.settings.email
            && stored.email.as_ref() != Some(email)
        {
            // An address that is refused must not cost a certificate.
            match account.update_contacts(&[&format!("mailto:{email}")]).await {
                Ok(()) => self.store.set_email(&self.settings.directory, email).await?,
                Err(error) => tracing::warn!(%error, "cannot tell the authority the new --acme-email"),
            }
        }
        Ok(Session { authority: self, transport, account, credentials: stored.credentials })
    }

    async fn stored_account(&self, transport: &Transport) -> Result<StoredAccount, Failure> {
        let AcmeSettings { directory, email, external_account } = &self.settings;
        let _alone = self.registering.lock().await;
        if let Some(stored) = self.store.account(directory).await? {
            return Ok(stored);
        }
        let contact = email.as_ref().map(|email| format!("mailto:{email}"));
        let contact = Vec::from_iter(contact.as_deref());
        let new =
            NewAccount { contact: &contact, terms_of_service_agreed: true, only_return_existing: false };
        let binding =
            external_account.as_ref().map(|it| ExternalAccountKey::new(it.key_id.clone(), &it.hmac_key));
        let builder = Account::builder_with_http(Box::new(transport.clone()));
        let (_, credentials) =
            builder.create(&new, directory.clone(), binding.as_ref()).await.map_err(|error| {
                let mut failure = failure(error, transport);
                let is_refused =
                    transport.last_refusal().is_some_and(|it| matches!(it.status.as_u16(), 400..=403));
                if is_refused && failure.cause != Cause::RateLimited {
                    failure.cause = Cause::Account;
                }
                failure
            })?;
        let credentials = serde_json::to_string(&credentials)
            .map_err(|_| Failure::new(Cause::Account, "the account cannot be stored"))?;
        self.store.add_account(directory, StoredAccount { credentials, email: email.clone() }).await?;
        let stored = self.store.account(directory).await?;
        stored.ok_or_else(|| Failure::new(Cause::Account, "the account was removed meanwhile"))
    }
}

impl Session<'_> {
    /// `None` if the authority gives none, or cannot just now.
    pub async fn advice(&self, certificate: &Certificate) -> Option<RenewalAdvice> {
        let (info, ask_again_in) = self.account.renewal_info(&identifier_of(certificate)?).await.ok()?;
        let start = DateTime::from_timestamp(info.suggested_window.start.unix_timestamp(), 0)?;
        let end = DateTime::from_timestamp(info.suggested_window.end.unix_timestamp(), 0)?;
        (start < end).then_some(RenewalAdvice { window: start..end, ask_again_in })
    }

    /// Each certificate gets a new P-256 key.
    pub async fn order(&self, lock: &Lock, replaces: Option<&Certificate>) -> Result<Issued, Failure> {
        let mut order = self.place_order(lock, replaces).await?;
        self.offer_challenges(lock, &mut order).await?;
        match order.poll_ready(&POLLING).await {
            Ok(OrderStatus::Ready) => {}
            Ok(_) => return Err(self.why_invalid(&mut order, None).await),
            Err(instant_acme::Error::Api(problem)) if self.transport.last_refusal().is_none() => {
                return Err(self.why_invalid(&mut order, Some(problem)).await);
            }
            Err(error) => return Err(self.failure(error)),
        }
        let key = order.finalize().await.map_err(|error| self.failure(error))?;
        let chain = order.poll_certificate(&POLLING).await.map_err(|error| self.failure(error))?;
        Ok(Issued { pem: format!("{key}\n{chain}"), issued_by: self.authority.settings.directory.clone() })
    }

    async fn place_order(&self, lock: &Lock, replaces: Option<&Certificate>) -> Result<Order, Failure> {
        let names = [Identifier::Dns(lock.host.to_string())];
        // An order that names its predecessor is spared rate limits. An authority may refuse that, as for a second try.
        if let Some(replaced) = replaces.and_then(identifier_of) {
            match self.account.new_order(&NewOrder::new(&names).replaces(replaced)).await {
                Ok(order) => return Ok(order),
                Err(error) if self.transport.last_refusal().is_some_and(|it| it.retry_after.is_some()) => {
                    return Err(self.failure(error));
                }
                Err(_) => {}
            }
        }
        let error = match self.account.new_order(&NewOrder::new(&names)).await {
            Ok(order) => return Ok(order),
            Err(error) => error,
        };
        let is_account_gone =
            matches!(&error, instant_acme::Error::Api(problem) if says_account_is_gone(problem));
        let mut failure = self.failure(error);
        // No challenge has been tried yet, so it is the name that is refused.
        if failure.cause == Cause::Challenge {
            failure.cause = Cause::Name;
        }
        // The next try makes a new one. On any other refusal it must stay, as a binding's key may work only once.
        if is_account_gone {
            failure.cause = Cause::Account;
            self.authority
                .store
                .forget_account(&self.authority.settings.directory, &self.credentials)
                .await?;
        }
        Err(failure)
    }

    async fn offer_challenges(&self, lock: &Lock, order: &mut Order) -> Result<(), Failure> {
        let mut kinds = [ChallengeType::TlsAlpn01, ChallengeType::Http01];
        if lock.prefers_http {
            kinds.reverse();
        }
        let mut authorizations = order.authorizations();
        while let Some(authorization) = authorizations.next().await {
            let mut authorization = authorization.map_err(|error| self.failure(error))?;
            if authorization.status != AuthorizationStatus::Pending {
                continue;
            }
            let kind =
                kinds.iter().find(|kind| authorization.challenges.iter().any(|it| it.r#type == **kind));
            let Some(mut challenge) = kind.and_then(|kind| authorization.challenge(kind.clone())) else {
                return Err(Failure::new(
                    Cause::Name,
                    "the authority offers neither tls-alpn-01 nor http-01",
                ));
            };
            let proof = challenge.key_authorization();
            self.authority.store.offer_challenge(lock, &challenge.token, proof.as_str()).await?;
            challenge.set_ready().await.map_err(|error| self.failure(error))?;
        }
        Ok(())
    }

    /// The challenge says more than its order does.
    async fn why_invalid(&self, order: &mut Order, of_order: Option<Problem>) -> Failure {
        let mut problem = of_order;
        if let Some(Ok(mut authorization)) = order.authorizations().next().await
            && let Ok(state) = authorization.refresh().await
            && let Some(of_challenge) = state.challenges.iter().find_map(|it| it.error.clone())
        {
            problem = Some(of_challenge);
        }
        let Some(problem) = problem else { return Failure::new(Cause::Challenge, "the challenge failed") };
        let mut failure = failure_of(&problem);
        if failure.cause == Cause::Authority {
            failure.cause = Cause::Challenge;
        }
        failure
    }

    fn failure(&self, error: instant_acme::Error) -> Failure {
        failure(error, &self.transport)
    }
}

fn identifier_of(certificate: &Certificate) -> Option<CertificateIdentifier<'static>> {
    Some(CertificateIdentifier::try_from(certificate.key.cert.first()?).ok()?.into_owned())
}

fn failure(error: instant_acme::Error, transport: &Transport) -> Failure {
    let refusal = transport.last_refusal();
    let mut failure = match (&error, refusal) {
        (instant_acme::Error::Api(problem), _) => failure_of(problem),
        (_, Some(refusal)) => {
            Failure::new(Cause::Authority, &format!("the authority answered {}", refusal.status))
        }
        (_, None) => {
            let causes =
                std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
            let causes: Vec<_> = causes.map(ToString::to_string).collect();
            Failure::new(Cause::Authority, &causes.join(": "))
        }
    };
    if let Some(refusal) = refusal {
        failure.retry_after = refusal.retry_after;
        if refusal.status == StatusCode::TOO_MANY_REQUESTS {
            failure.cause = Cause::RateLimited;
        }
    }
    failure
}

/// A deactivated account has no type of problem of its own.
fn says_account_is_gone(problem: &Problem) -> bool {
    let kind = problem.r#type.as_deref().unwrap_or("");
    let is_deactivated = problem.detail.as_deref().is_some_and(|detail| detail.contains("deactivated"));
    kind.ends_with(":accountDoesNotExist") || kind.ends_with(":unauthorized") && is_deactivated
}

fn failure_of(problem: &Problem) -> Failure {
    let (kind, detail) = match problem.subproblems.first() {
        Some(first) => (&first.r#type, &first.detail),
        None => (&problem.r#type, &problem.detail),
    };
    let kind = kind.as_deref().unwrap_or("");
    Failure::new(Cause::of_problem(kind), detail.as_deref().unwrap_or(kind))
}

impl From<crate::Error> for Failure {
    fn from(error: crate::Error) -> Self {
        Self::new(Cause::Authority, &format!("the order was cut short, since the store failed: {error}"))
    }
}
