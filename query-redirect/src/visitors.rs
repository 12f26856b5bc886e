//! What a request says about who sent it. Rules and clicks both ask here, so they never disagree.

use std::{net::IpAddr, path::PathBuf};

use http::{HeaderName, header, request::Parts};
use linkstone_domain::{
    Profile,
    click::{Country, Os, Visitor},
    preferred_language, split,
};
use quick_cache::sync::Cache;
use uuid::Uuid;

use crate::{geoip::GeoIp, proxies::TrustedProxies};

/// The rest of a longer user agent is ignored.
pub(crate) const MAX_USER_AGENT_BYTES: usize = 512;
const KNOWN_USER_AGENTS: usize = 2048;

#[derive(Default)]
pub struct VisitorSettings {
    pub proxies: TrustedProxies,
    pub geoip_db: Option<PathBuf>,
    /// Believed from trusted proxies only. Where it names no country, `geoip_db` is asked.
    pub country_header: Option<HeaderName>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot read the GeoIP database {0}: {1}")]
pub struct UnreadableGeoIp(PathBuf, maxminddb::MaxMindDbError);

pub struct Visitors {
    proxies: TrustedProxies,
    country_header: Option<HeaderName>,
    pub(crate) geoip: Option<GeoIp>,
    /// Reading a user agent takes a microsecond, and few of them make up most visits.
    known_user_agents: Cache<Box<[u8]>, (Visitor, Option<Os>)>,
}

impl Visitors {
    pub fn new(settings: VisitorSettings) -> Result<Self, UnreadableGeoIp> {
        let geoip = match settings.geoip_db {
            Some(path) => Some(GeoIp::open(&path).map_err(|cause| UnreadableGeoIp(path, cause))?),
            None => None,
        };
        Ok(Self {
            proxies: settings.proxies,
            country_header: settings.country_header,
            geoip,
            known_user_agents: Cache::new(KNOWN_USER_AGENTS),
        })
    }

    /// What a link's rules can ask about a visitor, but for their lot.
    pub(crate) fn profile<'r>(&self, request: &'r Parts, peer: IpAddr) -> Profile<'r> {
        let (visitor, os) = self.read_user_agent(user_agent(request));
        let languages = request.headers.get(header::ACCEPT_LANGUAGE).and_then(|value| value.to_str().ok());
        let device = match visitor {
            Visitor::Person(device) => Some(device),
            Visitor::Bot => None,
        };
        let country = match (self.stated_country(request, peer), &self.geoip) {
            (Country::UNKNOWN, Some(geoip)) => geoip.country(self.address(request, peer)),
            (country, _) => country,
        };
        Profile { os, device, country, language: preferred_language(languages.unwrap_or("")), lot: 0 }
    }

    pub(crate) fn lot(&self, link: Uuid, request: &Parts, peer: IpAddr) -> u32 {
        split::lot(link, self.address(request, peer), user_agent(request))
    }

    pub(crate) fn address(&self, request: &Parts, peer: IpAddr) -> IpAddr {
        self.proxies.client_address(peer, &request.headers)
    }

    /// The country that a trusted proxy names.
    pub(crate) fn stated_country(&self, request: &Parts, peer: IpAddr) -> Country {
        if let Some(name) = &self.country_header
            && self.proxies.trusts(peer)
            && let Some(code) = request.headers.get(name)
        {
            return Country::parse(code.as_bytes());
        }
        Country::UNKNOWN
    }

    pub(crate) fn read_user_agent(&self, whole: &[u8]) -> (Visitor, Option<Os>) {
        let user_agent = &whole[..whole.len().min(MAX_USER_AGENT_BYTES)];
        if let Some(known) = self.known_user_agents.get(user_agent) {
            return known;
        }
        let read = Visitor::with_os(user_agent);
        self.known_user_agents.insert(user_agent.into(), read);
        read
    }
}

fn user_agent(request: &Parts) -> &[u8] {
    request.headers.get(header::USER_AGENT).map_or(&[], |value| value.as_bytes())
}
