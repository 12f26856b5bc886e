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
        CoreAuthPrompt, CoreAuthenticationFlow, CoreClient, CoreErrorResponseType, CoreGenderClaim,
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
/// `profile`, and the one that is named like the groups claim.
const OPTIONAL_SCOPES: u8 = 2;
/// These show a list of accounts when asked to. Others may refuse that, and all can ask for a new login.
const ISSUERS_WITH_CHOOSER: [&str; 2] = ["https://accounts.google.com", "https://login.microsoftonline.com/"];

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
    pub(crate) groups: Groups,
}

#[derive(Debug)]
pub(crate) enum Groups {
    Named(Vec<String>),
    /// The provider did not name them. The text says so, and what to do.
    Unknown(String),
}

/// How a sign-in is asked for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attempt {
    /// Whether the provider is to ask who signs in, though the browser has a session there.
    pub other_account: bool,
    /// How often the provider has refused this sign-in's scopes. Each time, one is left out that it can do without.
    pub refused_scopes: u8,
}

/// A sign-in that is under way.
pub struct Begun {
    /// Where to send the browser.
    pub url: Url,
    /// The provider sends it back with the browser.
    pub state: String,
    /// The browser must keep it for [`Provider::finish`].
    pub secret: String,
}

impl Attempt {
    /// The next one after `invalid_scope`, unless nothing is left to do without.
    pub fn with_fewer_scopes(self) -> Option<Self> {
        if self.refused_scopes >= OPTIONAL_SCOPES {
            return None;
        }
        Some(Self { refused_scopes: self.refused_scopes + 1, ..self })
    }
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

    /// The state, the nonce and the PKCE verifier are all derived from one secret. So any node can finish the sign-in,
    /// and one that is abandoned leaves nothing behind.
    pub async fn start(&self, attempt: Attempt) -> Result<Begun> {
        self.on_own_thread(move |provider| {
            let (client, supported_scopes) = provider.discover()?;
            let secret = secret::new_secret();
            let state = CsrfToken::new(derive(&secret, "state"));
            let nonce = Nonce::new(derive(&secret, "nonce"));
            let mut request = client
                .authorize_url(CoreAuthenticationFlow::AuthorizationCode, || state, || nonce)
                .add_scopes(provider.scopes(&supported_scopes, attempt))
                .set_pkce_challenge(PkceCodeChallenge::from_code_verifier_sha256(&verifier(&secret)));
            if attempt.other_account {
                let has_chooser =
                    ISSUERS_WITH_CHOOSER.iter().any(|it| provider.settings.issuer.starts_with(it));
                request = request.add_prompt(if has_chooser {
                    CoreAuthPrompt::SelectAccount
                } else {
                    CoreAuthPrompt::Login
                });
            }
            let (url, state, _) = request.url();
            Ok(Begun { url, state: state.into_secret(), secret })
        })
        .await
    }

    /// `state` and `code` are what the browser has brought back.
    pub async fn finish(&self, secret: &str, state: &str, code: &str) -> Result<Assertion> {
        // Compared as hashes, so that the time taken says nothing of the expected value.
        if secret.is_empty() || secret::digest(state) != secret::digest(&derive(secret, "state")) {
            return Err(refused("this sign-in was begun in another browser, or too long ago; start again"));
        }
        let secret = secret.to_owned();
        let code = code.to_owned();
        self.on_own_thread(move |provider| provider.redeem(&secret, code)).await
    }

    /// Also returns the scopes that the provider says it has.
    fn discover(&self) -> Result<(Client, Vec<Scope>)> {
        let ProviderSettings { issuer, client_id, client_secret, .. } = &*self.settings;
        let issuer = IssuerUrl::new(issuer.clone()).map_err(failed("reading --oidc-issuer"))?;
        let metadata = CoreProviderMetadata::discover(&issuer, &|request| self.call(request));
        let metadata = metadata.map_err(failed("discovery"))?;
        let scopes = metadata.scopes_supported().cloned().unwrap_or_default();
        let secret = client_secret.clone().map(ClientSecret::new);
        let client = CoreClient::from_provider_metadata(metadata, ClientId::new(client_id.clone()), secret);
        let callback = RedirectUrl::new(self.callback.clone()).map_err(failed("reading --base-url"))?;
        Ok((client.set_redirect_uri(callback), scopes))
    }

    /// Authentik gives groups for the scope `profile`, and Okta for `groups`. Keycloak lists the scopes of the whole realm,
    /// and refuses one that this client has not been given.
    fn scopes(&self, supported: &[Scope], attempt: Attempt) -> Vec<Scope> {
        let mut optional = vec![Scope::new("profile".into()), Scope::new(self.settings.groups_claim.clone())];
        optional.retain(|scope| supported.contains(scope));
        optional.truncate(optional.len().saturating_sub(attempt.refused_scopes.into()));
        [vec![Scope::new("email".into())], optional].concat()
    }

    fn redeem(&self, secret: &str, code: String) -> Result<Assertion> {
        let client = self.discover()?.0;
        let http = |request| self.call(request);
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
        // Zitadel also names the project and its other clients. Such a token must say that it was issued to this one.
        let token_verifier = client.id_token_verifier().set_other_audience_verifier_fn(|_| true);
        let claims = id_token.claims(&token_verifier, &Nonce::new(derive(secret, "nonce")));
        let claims = claims.map_err(failed("verifying the ID token"))?;
        let is_for_this_client = match claims.authorized_party() {
            Some(party) => **party == self.settings.client_id,
            None => claims.audiences().len() == 1,
        };
        if !is_for_this_client {
            tracing::warn!(
                "single sign-on failed: the ID token has another audience, and its azp is not this client"
            );
            return Err(Error::Provider);
        }

        // Entra has no `email_verified`. Its optional claim `xms_edov` says that the tenant owns the address's domain.
        let by_entra = claims.additional_claims().by_name.get("xms_edov").is_some_and(is_true);
        let mut email = claims.email().filter(|_| by_entra || claims.email_verified() == Some(true)).cloned();
        let mut groups = self.groups_in(claims.additional_claims());
        // A provider may keep the ID token small. Okta's has the address, and says only here that it is verified.
        if let Ok(request) = client.user_info(tokens.access_token().clone(), Some(claims.subject().clone()))
            && (email.is_none() || groups.is_none())
        {
            let info: UserInfoClaims<OtherClaims, CoreGenderClaim> =
                request.request(&http).map_err(failed("reading the user's info"))?;
            if email.is_none() && info.email_verified() == Some(true) {
                email = info.email().cloned();
            }
            groups = groups.or(self.groups_in(info.additional_claims()));
        }
        let Some(email) = email.and_then(|email| email.parse().ok()) else {
            return Err(refused(
                "the provider has not verified an email address for this account; it must send email_verified as true \
                 (in Authentik, by a scope mapping of your own for email; in Keycloak, by the user's \"Email verified\"; \
                 in Entra, by the optional claims email and xms_edov)",
            ));
        };
        let groups = match groups {
            Some(names) => Groups::Named(names),
            None => Groups::Unknown(self.why_no_groups(claims.additional_claims())),
        };
        let id = claims.subject().escape_default().to_string();
        Ok(Assertion { issuer: self.settings.issuer.clone(), id, email, groups })
    }

    fn groups_in(&self, claims: &OtherClaims) -> Option<Vec<String>> {
        match claims.by_name.get(&self.settings.groups_claim)? {
            Value::Array(groups) => {
                Some(groups.iter().filter_map(Value::as_str).map(str::to_owned).collect())
            }
            // Some providers write a single group without its list.
            Value::String(group) => Some(vec![group.clone()]),
            // Zitadel's roles are the keys of an object.
            Value::Object(roles) => Some(roles.keys().cloned().collect()),
            _ => None,
        }
    }

    fn why_no_groups(&self, claims: &OtherClaims) -> String {
        let claim = &self.settings.groups_claim;
        let is_elsewhere = claims.by_name.get("_claim_names").is_some_and(|names| names.get(claim).is_some());
        if is_elsewhere || claims.by_name.contains_key("hasgroups") {
            return "this account has more groups than the provider puts in a token; an admin can have it send only the \
                    groups that are assigned to this application, or invite you"
                .to_owned();
        }
        format!(
            "the provider sent no claim \"{claim}\"; either this account is in no group, or an admin must have the \
             provider send that claim"
        )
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
