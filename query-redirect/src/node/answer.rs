//! From a request to its answer.

use std::{
    net::IpAddr,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use http::{HeaderValue, Method, StatusCode, header, request::Parts};
use linkstone_domain::{Alias, Domains, Host, Purpose, Resolution, Target, Visit, candidates};
use tokio::time::timeout;

use super::Node;
use crate::{
    Outcome, Response, Tier, after_base,
    clock::Moment,
    lookup::{CannotKnow, Match},
    pages,
    passwords::Verdict,
    response,
};

const TAKE_VISIT_TIMEOUT: Duration = Duration::from_secs(5);

/// A response, or a request that has to wait for [`Node::look_up`].
pub enum Answer {
    Ready(Response),
    Missed(Box<PendingVisit>),
}

pub struct PendingVisit {
    request: Parts,
    peer: IpAddr,
    arrived: Moment,
    /// The domains that the node knew, if it held its lease when the request arrived.
    leased: Option<Arc<Domains>>,
    /// What the visitor typed into a link's password form.
    guess: Option<String>,
    /// Where the alias begins in the request's path.
    alias_at: usize,
}

impl PendingVisit {
    fn path(&self) -> &str {
        self.request.uri.path().get(self.alias_at..).unwrap_or("")
    }
}

impl Node {
    /// Answers from memory if it can.
    pub fn answer(&self, mut request: Parts, peer: IpAddr) -> Answer {
        if !matches!(request.method, Method::GET | Method::HEAD) {
            return Answer::Ready(response::method_not_allowed());
        }
        let arrived = Moment::now();
        if self.memory.lease.covers(arrived)
            && let Some(target) = self.cached(&self.memory.domains.load(), &request)
            && target.max_visits().is_none()
            && !target.is_scheduled(self.clicks.clock().time_ms(arrived))
        {
            self.stats().tier(Tier::Memory).answers.fetch_add(1, Relaxed);
            let resolution = target
                .resolve(&self.visit(&target, &request, peer), self.clicks.clock().ms_for(&target, arrived));
            return Answer::Ready(self.respond(
                &target,
                Purpose::Visit,
                resolution,
                &mut request,
                peer,
                arrived,
            ));
        }
        Answer::Missed(self.pending(request, peer, arrived, None))
    }

    /// Answers a `POST` of a link's password form, whose body this is.
    pub async fn submit(&self, request: Parts, peer: IpAddr, form: &[u8]) -> Response {
        let field = form_urlencoded::parse(form).find(|(name, _)| name == "password");
        let guess = field.map(|(_, value)| value.into_owned()).unwrap_or_default();
        self.look_up(self.pending(request, peer, Moment::now(), Some(guess))).await
    }

    /// Answers from the stores.
    pub async fn look_up(&self, mut visit: Box<PendingVisit>) -> Response {
        let answer = match self.find(&visit).await {
            Ok(Some(found)) if found.purpose == Purpose::About => Box::pin(self.about(found, &visit)).await,
            Ok(Some(found)) => self.serve(found, &mut visit).await,
            Ok(None) => Ok(self.not_found(&visit.request, visit.arrived)),
            Err(cause) => Err(cause),
        };
        answer.unwrap_or_else(|CannotKnow| {
            self.count(Outcome::Unavailable, visit.arrived, response::unavailable_page())
        })
    }

    pub fn is_for_added_domain(&self, request: &Parts) -> bool {
        pick(&self.memory.domains.load(), request).is_some()
    }

    /// Where the operator has said that `/` leads on this request's domain.
    pub fn root_url(&self, request: &Parts) -> Option<HeaderValue> {
        let domains = self.memory.domains.load();
        domains.urls(pick(&domains, request))?.root.as_ref()?.as_str().try_into().ok()
    }

    /// The link with exactly the request's path, if memory has it.
    fn cached(&self, domains: &Domains, request: &Parts) -> Option<Target> {
        let (domain, links) = (pick(domains, request), &self.memory.fills.caches.links);
        let path = self.alias_path(domain, request);
        // On the default domain most paths are their own key, and need no parsing.
        if domain.is_none()
            && let Some(target) = links.get(path)
        {
            return Some(target);
        }
        let key = domains.key(domain, &Alias::from_path(path.strip_prefix('/')?)?)?;
        (key.as_str() != path).then(|| links.get(&key))?
    }

    async fn find(&self, visit: &PendingVisit) -> Result<Option<Match>, CannotKnow> {
        let candidates = candidates(visit.path());
        match visit.leased.as_deref().map(|domains| (domains, pick(domains, &visit.request))) {
            _ if candidates.is_empty() => Ok(None),
            // The default domain is added with its first link, which the node may not have heard of yet.
            Some((domains, domain)) if domains.alias_case(domain).is_some() => {
                // A start goes by the steady time, so that a wall clock which jumps ahead opens no link early.
                self.lookups
                    .find(domains, domain, &candidates, self.clicks.clock().time_ms(visit.arrived))
                    .await
            }
            _ => {
                let authority = authority(&visit.request);
                let (found, time) = Box::pin(self.lookups.find_in_log(authority, &candidates)).await?;
                self.clicks.clock().set(time, Moment::now());
                Ok(found)
            }
        }
    }

    /// Takes the visitor through whatever the link asks for, until it has an answer.
    async fn serve(
        &self,
        Match { key, target, purpose }: Match,
        pending: &mut PendingVisit,
    ) -> Result<Response, CannotKnow> {
        let (guess, peer, arrived) = (pending.guess.take(), pending.peer, pending.arrived);
        let mut visit = self.visit(&target, &pending.request, peer);
        if let Purpose::Forward(rest_at) = purpose {
            visit.rest_of_path = &pending.path()[rest_at..];
        }
        let resolution = loop {
            match (target.resolve(&visit, self.now_ms(&target)), &guess) {
                (Resolution::NeedsPassword(_) | Resolution::Withheld, _) if self.is_gone(&target).await? => {
                    break Resolution::NotFound;
                }
                (Resolution::NeedsPassword(hash), Some(guess)) => {
                    let address = self.clicks.client_address(&pending.request, peer);
                    match self.passwords.check(target.id(), address, hash, guess.clone()).await {
                        Verdict::Right => visit.gave_password = true,
                        Verdict::Wrong => return Ok(pages::wrong_password()),
                        Verdict::TryAgainIn(wait) => return Ok(pages::too_many_guesses(wait)),
                    }
                }
                (_, Some(_)) if !visit.gave_password => break Resolution::NotFound,
                (Resolution::NeedsVisit(allowed), _) => {
                    let take = Box::pin(self.lookups.primary()?.log.take_visit(&key, allowed));
                    visit.holds_visit = timeout(TAKE_VISIT_TIMEOUT, take)
                        .await
                        .ok()
                        .and_then(Result::ok)
                        .ok_or(CannotKnow)?;
                    if !visit.holds_visit {
                        break Resolution::NotFound;
                    }
                }
                (resolution, _) => break resolution,
            }
        };
        Ok(self.respond(&target, purpose, resolution, &mut pending.request, peer, arrived))
    }

    /// The page about a link. It is the usual 404 wherever the link is.
    async fn about(
        &self,
        Match { key, target, .. }: Match,
        pending: &PendingVisit,
    ) -> Result<Response, CannotKnow> {
        if pending.guess.is_none() && !self.is_gone(&target).await? {
            let history = self.lookups.history(&key).await?;
            // The stream may be ahead of the cache, and may say that the link has just ended.
            if let Some(link) = history.link().map_err(|_| CannotKnow)?
                && Target::new(&link.redirect()).is_live(self.now_ms(&target))
            {
                return Ok(pages::about(&link, &history));
            }
        }
        Ok(self.not_found(&pending.request, pending.arrived))
    }

    async fn is_gone(&self, target: &Target) -> Result<bool, CannotKnow> {
        Ok(!target.is_live(self.now_ms(target)) || Box::pin(self.lookups.is_used_up(target)).await?)
    }

    fn now_ms(&self, target: &Target) -> i64 {
        self.clicks.clock().ms_for(target, Moment::now())
    }

    fn visit<'r>(&self, target: &Target, request: &'r Parts, peer: IpAddr) -> Visit<'r> {
        let mut visit = Visit { query: request.uri.query(), ..Visit::default() };
        if target.depends_on_visitor() {
            visit.profile = self.clicks.profile(request, peer);
        }
        visit
    }

    fn respond(
        &self,
        target: &Target,
        purpose: Purpose,
        resolution: Resolution,
        request: &mut Parts,
        peer: IpAddr,
        arrived: Moment,
    ) -> Response {
        match resolution {
            Resolution::Redirect { location, status, ms_left, is_shared } => {
                self.clicks.record(target.id(), self.clicks.clock().time_ms(arrived), request, peer);
                let headers = std::mem::take(&mut request.headers);
                let mut response =
                    self.responses.redirect(&location, status, ms_left / 1000, is_shared, headers);
                self.responses.tag(&mut response, Some(target.id()), purpose != Purpose::Visit);
                if request.method == Method::POST && response.status().is_redirection() {
                    *response.status_mut() = StatusCode::SEE_OTHER;
                }
                self.count(Outcome::Redirected, arrived, response)
            }
            Resolution::NeedsPassword(_) => pages::password_form(),
            Resolution::Withheld => pages::withheld(),
            Resolution::NotFound | Resolution::NeedsVisit(_) => self.not_found(request, arrived),
        }
    }

    /// A `POST` gets the same whether its link is unknown or has no password, so that it gives no link away.
    fn not_found(&self, request: &Parts, arrived: Moment) -> Response {
        if request.method == Method::POST {
            return response::method_not_allowed();
        }
        let domains = self.memory.domains.load();
        let instead = domains.not_found_url(authority(request), request.uri.path());
        self.count(Outcome::NotFound, arrived, self.responses.not_found(instead))
    }

    fn count(&self, outcome: Outcome, arrived: Moment, response: Response) -> Response {
        self.stats().outcome(outcome).fetch_add(1, Relaxed);
        self.stats().latency.observe(arrived.instant.elapsed());
        response
    }

    fn pending(
        &self,
        request: Parts,
        peer: IpAddr,
        arrived: Moment,
        guess: Option<String>,
    ) -> Box<PendingVisit> {
        let (is_leased, domains) = (self.memory.lease.covers(arrived), self.memory.domains.load_full());
        let alias_at =
            request.uri.path().len() - self.alias_path(pick(&domains, &request), &request).len() + 1;
        Box::new(PendingVisit {
            request,
            peer,
            arrived,
            leased: is_leased.then_some(domains),
            guess,
            alias_at,
        })
    }

    /// The path below the base URL, which is the default domain's alone. A proxy may have cut the prefix already.
    fn alias_path<'r>(&self, domain: Option<&Host>, request: &'r Parts) -> &'r str {
        let path = request.uri.path();
        after_base(&self.settings.base_path, path)
            .filter(|rest| domain.is_none() && rest.starts_with('/'))
            .unwrap_or(path)
    }
}

fn pick<'d>(domains: &'d Domains, request: &Parts) -> Option<&'d Host> {
    domains.added().next()?;
    domains.pick(authority(request))
}

fn authority(request: &Parts) -> &str {
    request.uri.host().or_else(|| request.headers.get(header::HOST)?.to_str().ok()).unwrap_or("")
}
