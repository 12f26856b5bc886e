//! From a request to its answer.

use std::{
    net::IpAddr,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use http::{HeaderValue, Method, request::Parts};
use linkstone_domain::{
    Alias, Candidate, Domains, LinkKey, Purpose, Resolution, Target, Visit, candidates, wanted_alias,
};

use super::{Node, authority, gate::Passage};
use crate::{
    Outcome, Response, Tier,
    clock::Moment,
    files,
    form::Form,
    lookup::{CannotKnow, Match},
    response,
};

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
    /// The body of a `POST`.
    form: Option<Box<Form>>,
    /// Where the alias begins in the request's path, once the domain is known.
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
        {
            self.stats().tier(Tier::Memory).answers.fetch_add(1, Relaxed);
            let visit = self.visit(&target, &request, peer);
            let resolution = target.resolve(&visit, self.clock.ms_for(&target, arrived));
            match resolution {
                Resolution::Redirect { route, .. } => {
                    self.clicks.record(target.id(), route, self.clock.time_ms(arrived), &request, peer)
                }
                Resolution::NeedsPassword(_) => {
                    return Answer::Ready(self.page(&request, |look| look.password_form(&request)));
                }
                Resolution::NeedsVisit | Resolution::NotFound => {}
            }
            return Answer::Ready(self.respond(&target, Purpose::Visit, resolution, &mut request, arrived));
        }
        if files::may_serve(request.uri.path())
            && let Some(file) = files::serve(
                &self.memory.domains.load(),
                &self.memory.files.load(),
                authority(&request),
                &request.uri,
            )
        {
            return Answer::Ready(file);
        }
        Answer::Missed(self.pending(request, peer, arrived, None))
    }

    /// Answers a `POST` of a link's form. Run it to its end even if the visitor leaves: a second tap ends the first
    /// request, and only the first counts the click.
    pub async fn submit(&self, mut request: Parts, peer: IpAddr, body: &[u8]) -> Response {
        let mut form = Form::parse(body);
        form.restore_referrer(&mut request);
        self.look_up(self.pending(request, peer, Moment::now(), Some(Box::new(form)))).await
    }

    /// Answers from the stores.
    pub async fn look_up(&self, mut visit: Box<PendingVisit>) -> Response {
        let answer = match self.find(&mut visit).await {
            Ok(Some(found)) if found.purpose == Purpose::About && visit.form.is_some() => {
                Ok(self.refuse(&visit))
            }
            Ok(Some(found)) if found.purpose == Purpose::About => {
                let page = Box::pin(self.about(found, &visit.request)).await;
                page.map(|page| page.unwrap_or_else(|| self.refuse(&visit)))
            }
            Ok(Some(found)) => self.serve(found, &mut visit).await,
            Ok(None) => Ok(self.refuse(&visit)),
            Err(cause) => Err(cause),
        };
        answer.unwrap_or_else(|CannotKnow| {
            self.count(
                Outcome::Unavailable,
                visit.arrived,
                self.page(&visit.request, |look| look.unavailable()),
            )
        })
    }

    pub fn is_for_added_domain(&self, request: &Parts) -> bool {
        self.is_added_domain(authority(request))
    }

    pub fn is_added_domain(&self, host: &str) -> bool {
        self.memory.domains.load().pick(host).is_some()
    }

    /// Where the operator has said that `/` leads on this request's domain.
    pub fn root_url(&self, request: &Parts) -> Option<HeaderValue> {
        let domains = self.memory.domains.load();
        domains.urls(domains.serving(authority(request))?)?.root.as_ref()?.as_str().try_into().ok()
    }

    /// The link with exactly the request's path, if memory has it.
    fn cached(&self, domains: &Domains, request: &Parts) -> Option<Target> {
        let links = &self.memory.fills.caches.links;
        let domain = domains.serving(authority(request))?;
        let path = domains.alias_path(domain, request.uri.path());
        // On the default domain most paths are their own key, and need no parsing.
        if domain.is_none()
            && let Some(target) = links.get(path)
        {
            return Some(target);
        }
        let key = domains.key(domain, &Alias::from_path(path.strip_prefix('/')?)?)?;
        (key.as_str() != path).then(|| links.get(&key))?
    }

    async fn find(&self, visit: &mut PendingVisit) -> Result<Option<Match>, CannotKnow> {
        let authority = authority(&visit.request);
        let path = visit.request.uri.path();
        let domains = match &visit.leased {
            // The default domain is added with its first link, which the node may not have heard of yet.
            Some(known) if known.alias_case(None).is_some() || known.serving(authority) != Some(None) => {
                known.clone()
            }
            _ if candidates(path.get(1..).unwrap_or("")).is_empty() => return Ok(None),
            _ => Box::pin(self.lookups.domains_in_log()).await?,
        };
        let Some(domain) = domains.serving(authority) else { return Ok(None) };
        visit.alias_at = path.len() - domains.alias_path(domain, path).len() + 1;

        let candidates = candidates(visit.path());
        let case = domains.alias_case(domain);
        let mut found = None;
        if let Some(case) = case {
            let reading = |it: &Candidate| (LinkKey::new(domain, &it.alias, case), it.purpose);
            found = self.first_link(candidates.iter().map(reading).collect(), visit.leased.is_some()).await?;
        }
        if found.is_none() && visit.form.is_none() {
            let key = || Some(LinkKey::new(domain, wanted_alias(&candidates)?, case.unwrap_or_default()));
            self.clicks.record_missing(&visit.request, key);
        }
        Ok(found)
    }

    async fn first_link(
        &self,
        readings: Vec<(LinkKey, Purpose)>,
        is_leased: bool,
    ) -> Result<Option<Match>, CannotKnow> {
        if is_leased {
            return self.lookups.find(readings).await;
        }
        let asked = Moment::now().instant;
        let (found, time) = Box::pin(self.lookups.find_in_log(readings)).await?;
        self.clock.set(time, asked, Moment::now());
        Ok(found)
    }

    async fn serve(&self, mut found: Match, pending: &mut PendingVisit) -> Result<Response, CannotKnow> {
        let request = &pending.request;
        let mut visit = self.visit(&found.target, request, pending.peer);
        if let Purpose::Forward(rest_at) = found.purpose {
            visit.rest_of_path = &pending.path()[rest_at..];
        }
        let passage = if let Some(form) = &pending.form {
            let address = self.visitors.address(request, pending.peer);
            Box::pin(self.pass(&mut found, &mut visit, form, request, address)).await?
        } else if found.target.has_gate() {
            Box::pin(self.approach(&found, &visit, request)).await?
        } else {
            Passage::Open { is_repeat: false }
        };
        let is_repeat = match passage {
            Passage::Open { is_repeat } => is_repeat,
            Passage::Page(page) => return Ok(page),
            Passage::NotFound => return Ok(self.refuse(pending)),
        };

        let target = &found.target;
        let resolution = target.resolve(&visit, self.now_ms(target));
        if let Resolution::Redirect { route, .. } = resolution
            && !is_repeat
        {
            self.clicks.record(
                target.id(),
                route,
                self.clock.time_ms(pending.arrived),
                request,
                pending.peer,
            );
        }
        Ok(self.respond(target, found.purpose, resolution, &mut pending.request, pending.arrived))
    }

    fn visit<'r>(&self, target: &Target, request: &'r Parts, peer: IpAddr) -> Visit<'r> {
        let mut visit = Visit { query: request.uri.query(), ..Visit::default() };
        let rules = target.rules();
        if rules.reads_profile() {
            visit.profile = self.visitors.profile(request, peer);
        }
        if rules.has_split() {
            visit.profile.lot = self.visitors.lot(target.id(), request, peer);
        }
        visit
    }

    fn respond(
        &self,
        target: &Target,
        purpose: Purpose,
        resolution: Resolution,
        request: &mut Parts,
        arrived: Moment,
    ) -> Response {
        let Resolution::Redirect { location, status, ms_left, is_shared, .. } = resolution else {
            return self.not_found(request, arrived);
        };
        let headers = std::mem::take(&mut request.headers);
        let mut response = self.responses.redirect(&location, status, ms_left / 1000, is_shared, headers);
        if request.method == Method::POST {
            response::answer_a_post(&mut response);
        }
        self.responses.tag(&mut response, Some(target.id()), purpose != Purpose::Visit);
        self.count(Outcome::Redirected, arrived, response)
    }

    /// The answer is the same whether the link is unknown, has ended or takes no `POST`, so it gives no link away.
    fn refuse(&self, pending: &PendingVisit) -> Response {
        if pending.form.as_ref().is_some_and(|form| form.id.is_none()) {
            return response::method_not_allowed();
        }
        self.not_found(&pending.request, pending.arrived)
    }

    fn not_found(&self, request: &Parts, arrived: Moment) -> Response {
        let domains = self.memory.domains.load();
        let mut response = match domains.serving(authority(request)) {
            Some(domain) => {
                let instead = domains.urls(domain).and_then(|urls| urls.not_found.as_ref());
                self.responses.not_found(instead, || self.page(request, |look| look.not_found()))
            }
            None => self.responses.unknown_host(),
        };
        if request.method == Method::POST {
            response::answer_a_post(&mut response);
        }
        self.count(Outcome::NotFound, arrived, response)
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
        form: Option<Box<Form>>,
    ) -> Box<PendingVisit> {
        let leased = self.memory.lease.covers(arrived).then(|| self.memory.domains.load_full());
        Box::new(PendingVisit { request, peer, arrived, leased, form, alias_at: 0 })
    }
}
