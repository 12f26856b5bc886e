//! The OpenID Connect provider: the code flow with PKCE, up to a verified address and its groups.
//!
//! The provider's metadata and keys are fetched for each step and never kept. Sign-ins are rare, and so a key that
//! was rotated a moment ago is already known, and a provider that was down at the start is no obstacle later.

use std::{collections::HashMap, error::Error as StdError, iter::successors, sync::Arc, time::Duration};

use openidconnect::{
    AdditionalClaims, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet,
    EndpointSet, HttpRequest, HttpResponse, IdToken, IssuerUrl, Nonce, OAuth2TokenResponse,
    PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RequestTokenError, Scope, UserInfoClaims,
    core::{
        CoreAuthenticationFlow, CoreClient, CoreErrorResponseType, CoreGenderClaim,
        CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm, CoreProviderMetadata,
    },
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::{sync::Semaphore, time::timeout};
use ureq::tls::TlsConfig;
use url::Url;

use crate::{Email, Error, Result, secret};

const CALL_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ANSWER_BYTES: u64 = 1024 * 1024;
/// Each holds a thread. Further sign-ins wait for as long as one call may take.
const STEPS_AT_ONCE: usize = 8;

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;
type TokenWithAllClaims =
    IdToken<OtherClaims, CoreGenderClaim, CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm>;

#[derive(Clone, PartialEq, Eq)]
pub struct ProviderSettings {
    /// Exactly as the provider spells it, with or without a closing slash.
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    pub groups_claim: String,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Provider {
    settings: Arc<ProviderSettings>,
    callback: String,
    agent: ureq::Agent,
    steps: Arc<Semaphore>,
}

/// What the provider says of someone who has signed in there.
#[derive(Debug)]
pub struct Assertion {
    issuer: String,
    id: String,
    pub(crate) email: Email,
    pub(crate) groups: Vec<String>,
}

/// The claims that the standard does not name.
#[derive(Debug, Deserialize, Serialize)]
struct OtherClaims {
    #[serde(flatten)]
    by_name: HashMap<String, Value>,
}

impl AdditionalClaims for OtherClaims {}

impl Provider {
    /// `callback` is where the provider sends the browser back to. `tls` says which certificates to trust.
    pub fn new(settings: ProviderSettings, callback: String, tls: TlsConfig) -> Self {
        let config =
            ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).tls_config(tls);
        // Plain HTTP is allowed only on loopback, where a proxy would carry the secret off the machine.
        let config =
            if settings.issuer.starts_with("https:") { config.https_only(true) } else { config.proxy(None) };
        let agent = config.timeout_global(Some(CALL_TIMEOUT)).max_idle_connections(0).build().into();
        Self { settings: Arc::new(settings), callback, agent, steps: Arc::new(Semaphore::new(STEPS_AT_ONCE)) }
    }

    /// Returns where to send the browser, and a secret that the browser must keep for [`Provider::finish`].
    ///
    /// The state, the nonce and the PKCE verifier are all derived from that secret. So any node can finish the
    /// sign-in, and one that is abandoned leaves nothing behind.
    pub async fn start(&self) -> Result<(Url, String)> {
        self.on_own_thread(|provider| {
            let (secret, (client, scopes)) = (secret::new_secret(), provider.discover()?);
            let (state, nonce) = (derive(&secret, "state"), derive(&secret, "nonce"));
            let request = client
                .authorize_url(
                    CoreAuthenticationFlow::AuthorizationCode,
                    || CsrfToken::new(state),
                    || Nonce::new(nonce),
                )
                .add_scopes(scopes)
                .set_pkce_challenge(PkceCodeChallenge::from_code_verifier_sha256(&verifier(&secret)));
            Ok((request.url().0, secret))
        })
        .await
    }

    /// `state` and `code` are what the browser has brought back.
    pub async fn finish(&self, secret: &str, state: &str, code: &str) -> Result<Assertion> {
        // Compared as hashes, so that the time taken says nothing of the expected value.
        if secret.is_empty() || secret::digest(state) != secret::digest(&derive(secret, "state")) {
            return Err(refused("this sign-in was begun in another browser, or too long ago; start again"));
        }
        let (secret, code) = (secret.to_owned(), code.to_owned());
        self.on_own_thread(move |provider| provider.redeem(&secret, code)).await
    }

    fn discover(&self) -> Result<(Client, Vec<Scope>)> {
        let ProviderSettings { issuer, client_id, client_secret, groups_claim } = &*self.settings;
        let issuer = IssuerUrl::new(issuer.clone()).map_err(failed("reading --oidc-issuer"))?;
        let metadata = CoreProviderMetadata::discover(&issuer, &|request| self.call(request));
        let metadata = metadata.map_err(failed("discovery"))?;
        // Some providers give groups only for a scope of that name, and others refuse a scope that they do not know.
        let for_groups =
            metadata.scopes_supported().into_iter().flatten().find(|scope| ***scope == *groups_claim);
        let scopes = [Scope::new("email".into())].into_iter().chain(for_groups.cloned()).collect();
        let (id, secret) = (ClientId::new(client_id.clone()), client_secret.clone().map(ClientSecret::new));
        let client = CoreClient::from_provider_metadata(metadata, id, secret);
        let callback = RedirectUrl::new(self.callback.clone()).map_err(failed("reading --base-url"))?;
        Ok((client.set_redirect_uri(callback), scopes))
    }

    fn redeem(&self, secret: &str, code: String) -> Result<Assertion> {
        let (client, http) = (self.discover()?.0, |request| self.call(request));
        let exchange = client.exchange_code(AuthorizationCode::new(code)).map_err(failed("discovery"))?;
        let tokens =
            exchange.set_pkce_verifier(verifier(secret)).request(&http).map_err(|error| match error {
                RequestTokenError::ServerResponse(answer)
                    if *answer.error() == CoreErrorResponseType::InvalidGrant =>
                {
                    refused("the provider's code has been used already, or has expired; start again")
                }
                error => failed("redeeming the code")(error),
            })?;
        let id_token = tokens.extra_fields().id_token().map(ToString::to_string).unwrap_or_default();
        let id_token: TokenWithAllClaims = id_token.parse().map_err(failed("reading the ID token"))?;
        let claims = id_token.claims(&client.id_token_verifier(), &Nonce::new(derive(secret, "nonce")));
        let claims = claims.map_err(failed("verifying the ID token"))?;

        // Entra has no `email_verified`. Its optional claim `xms_edov` says that the tenant owns the address's domain.
        let by_entra = claims.additional_claims().by_name.get("xms_edov").is_some_and(is_true);
        let mut email = claims.email().filter(|_| by_entra || claims.email_verified() == Some(true)).cloned();
        let mut groups = self.groups_in(claims.additional_claims());
        // A provider may keep the ID token small, and give the other claims only here.
        if let Ok(request) = client.user_info(tokens.access_token().clone(), Some(claims.subject().clone()))
            && (claims.email().is_none() || groups.is_none())
        {
            let info: UserInfoClaims<OtherClaims, CoreGenderClaim> =
                request.request(&http).map_err(failed("reading the user's info"))?;
            email = email.or(info.email().filter(|_| info.email_verified() == Some(true)).cloned());
            groups = groups.or(self.groups_in(info.additional_claims()));
        }
        let email = email.and_then(|email| email.parse().ok());
        Ok(Assertion {
            issuer: self.settings.issuer.clone(),
            id: claims.subject().escape_default().to_string(),
            email: email
                .ok_or_else(|| refused("the provider has not verified an email address for this account"))?,
            groups: groups.unwrap_or_default(),
        })
    }

    /// Some providers write a single group without its list.
    fn groups_in(&self, claims: &OtherClaims) -> Option<Vec<String>> {
        let claim = claims.by_name.get(&self.settings.groups_claim)?;
        let groups = claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice);
        Some(groups.iter().filter_map(Value::as_str).map(str::to_owned).collect())
    }

    fn call(&self, request: HttpRequest) -> Result<HttpResponse, ureq::Error> {
        let (head, body) = request.into_parts();
        let answer = if body.is_empty() {
            self.agent.run(ureq::http::Request::from_parts(head, ()))
        } else {
            self.agent.run(HttpRequest::from_parts(head, body))
        };
        let (head, body) = answer?.into_parts();
        Ok(HttpResponse::from_parts(head, body.into_with_config().limit(MAX_ANSWER_BYTES).read_to_vec()?))
    }

    async fn on_own_thread<T: Send + 'static>(
        &self,
        step: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let slot = timeout(CALL_TIMEOUT, self.steps.clone().acquire_owned())
            .await
            .map_err(failed("waiting for a turn"))?;
        let provider = self.clone();
        let thread = tokio::task::spawn_blocking(move || {
            let _slot = slot;
            step(&provider)
        });
        thread.await.map_err(Error::unavailable)?
    }
}

impl Assertion {
    /// The account, as it is stored. Unlike an address, it is never given to someone else.
    pub(crate) fn subject(&self) -> String {
        format!("{} {}", self.issuer, self.id)
    }

    pub(crate) fn is_issuer_of(&self, subject: &str) -> bool {
        subject.split_once(' ').is_some_and(|(issuer, _)| issuer == self.issuer)
    }
}

fn derive(secret: &str, purpose: &str) -> String {
    secret::hash(&format!("{purpose} {secret}"))
}

fn verifier(secret: &str) -> PkceCodeVerifier {
    PkceCodeVerifier::new(derive(secret, "verifier"))
}

fn is_true(claim: &Value) -> bool {
    *claim == true || *claim == "true" || *claim == "1"
}

fn refused(why: &str) -> Error {
    Error::SignInRefused(why.to_owned())
}

/// The cause is for the operator. A stranger learns only that the provider failed.
fn failed<E: StdError>(step: &'static str) -> impl Fn(E) -> Error {
    move |error| {
        let causes =
            successors(Some(&error as &dyn StdError), |&error| error.source()).map(ToString::to_string);
        tracing::warn!("single sign-on failed in {step}: {}", causes.collect::<Vec<_>>().join(": "));
        Error::Provider
    }
}
