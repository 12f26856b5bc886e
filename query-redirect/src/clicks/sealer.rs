//! Turns recorded visits into numbered batches. Addresses, user agents and queries end here.
//!
//! Each distinct header is read once for a buffer, and each text gets its number once for a batch. A click then costs
//! a few look-ups by number, and the hash of its visitor.

use std::net::Ipv6Addr;

use foldhash::HashMap;
use linkstone_domain::click::{
    Click, Country, Device, Dictionaries, Dimension, OTHER, Os, Referrer, Route, Source, Values, Visitor,
    VisitorHash, browser_of,
};
use linkstone_event_store::click_log::{ClickBatch, EncodedBatch, utc_day};
use siphasher::sip::SipHasher13;
use uuid::Uuid;

use super::{
    keys::Keys,
    recorder::Recorder,
    visits::{RecordedVisit, Visits},
};
use crate::geoip::{GeoIp, Place};

/// About 2 MB at most. A table starts afresh when it is full.
const MAX_REMEMBERED: usize = 4096;

pub(super) struct Sealer {
    pub recorder: Recorder,
    spare: Visits,
    geoip: Option<GeoIp>,
    keys: Option<Keys>,
    agents: Remembered<Agent>,
    referrers: Remembered<Referrer>,
    open: ClickBatch,
}

/// What a user agent says.
#[derive(Clone, Copy)]
struct Agent {
    is_bot: bool,
    device: &'static str,
    os: &'static str,
    browser: &'static str,
    /// Stands for the whole user agent in a visitor's hash. It is the same on every node.
    digest: u64,
}

/// What recent headers were read as.
struct Remembered<T> {
    read: fn(&[u8]) -> T,
    known: HashMap<Box<[u8]>, T>,
}

/// A buffer's texts as they were read, by their numbers in it.
struct Readings {
    agents: Vec<Agent>,
    referrers: Vec<Referrer>,
    sources: Vec<Source>,
}

/// Gives one buffer's visits their values in one batch.
struct Numbering<'a> {
    readings: &'a Readings,
    texts: &'a mut Dictionaries,
    agents: Vec<Option<[u32; 3]>>,
    referrers: Vec<Option<u32>>,
    sources: Vec<Option<u32>>,
    routes: HashMap<Route, u32>,
    /// By the country that a proxy has named, and the record of the address.
    places: HashMap<(Country, Option<usize>), Values>,
}

/// Hashes visitors with the key of their click's day.
struct VisitorHasher<'a> {
    keys: &'a Keys,
    current: Option<(i64, SipHasher13)>,
}

impl Sealer {
    pub fn new(producer: Uuid, recorder: Recorder, geoip: Option<GeoIp>, keys: Option<Keys>) -> Self {
        Self {
            recorder,
            spare: Visits::default(),
            geoip,
            keys,
            agents: Remembered { read: Agent::read, known: HashMap::default() },
            referrers: Remembered { read: Referrer::from_header, known: HashMap::default() },
            open: ClickBatch { producer, ..ClickBatch::default() },
        }
    }

    /// Everything recorded before this call.
    pub fn seal(&mut self) -> Vec<EncodedBatch> {
        let Self { recorder, spare, geoip, keys, agents, referrers, open } = self;
        let mut hasher = keys.as_ref().map(|keys| VisitorHasher { keys, current: None });
        let mut sealed = Vec::new();
        recorder.drain(spare, |visits| {
            let readings = Readings {
                agents: visits.user_agents.map(|user_agent| agents.read(user_agent)),
                referrers: visits.origins.map(|origin| referrers.read(origin)),
                sources: visits.sources.map(Source::from_parameter),
            };
            let mut waiting = &visits.list[..];
            while !waiting.is_empty() {
                let room = ClickBatch::MAX_CLICKS - open.clicks.len();
                let (fitting, rest) = waiting.split_at(room.min(waiting.len()));
                add(open, fitting, &readings, geoip.as_mut(), hasher.as_mut());
                if open.clicks.len() == ClickBatch::MAX_CLICKS {
                    sealed.push(close(open));
                }
                waiting = rest;
            }
        });
        if !open.clicks.is_empty() {
            sealed.push(close(open));
        }
        sealed
    }

    /// Gives back what a burst made the buffers grow to.
    pub fn shrink(&mut self) {
        self.spare = Visits::default();
        self.open.clicks = Vec::new();
        self.recorder.shrink();
    }
}

fn add(
    batch: &mut ClickBatch,
    visits: &[RecordedVisit],
    readings: &Readings,
    mut geoip: Option<&mut GeoIp>,
    mut hasher: Option<&mut VisitorHasher>,
) {
    let mut numbering = Numbering::new(readings, &mut batch.texts);
    for visit in visits {
        let Agent { is_bot, digest, .. } = readings.agents[visit.user_agent as usize];
        let mut place = None;
        let mut visitor = None;
        if !is_bot {
            place = geoip.as_mut().and_then(|geoip| geoip.place(visit.address.to_canonical()));
            visitor = hasher.as_mut().map(|hasher| hasher.hash(visit.at_ms, visit.address, digest));
        }
        let values = numbering.values(visit, place);
        batch.clicks.push(Click { link: visit.link, at_ms: visit.at_ms, is_bot, visitor, values });
    }
}

/// Encodes a batch, and makes it the empty one that follows.
fn close(batch: &mut ClickBatch) -> EncodedBatch {
    let encoded = batch.encode();
    batch.first_sequence = batch.sequences().end;
    batch.clicks.clear();
    batch.texts = Dictionaries::default();
    encoded
}

impl<'a> Numbering<'a> {
    fn new(readings: &'a Readings, texts: &'a mut Dictionaries) -> Self {
        Self {
            agents: vec![None; readings.agents.len()],
            referrers: vec![None; readings.referrers.len()],
            sources: vec![None; readings.sources.len()],
            routes: HashMap::default(),
            places: HashMap::default(),
            readings,
            texts,
        }
    }

    /// Every dimension gets its value here.
    fn values(&mut self, visit: &RecordedVisit, place: Option<&Place>) -> Values {
        let Self { readings, texts, agents, referrers, sources, routes, places } = self;
        let mut values =
            *places.entry((visit.country, place.map(|place| place.record))).or_insert_with(|| {
                let country = match place {
                    Some(place) if visit.country == Country::UNKNOWN => place.country,
                    _ => visit.country,
                };
                let mut values = Values::default();
                values[Dimension::Country] = texts[Dimension::Country].number(country.as_str());
                // A proxy's word on the country wins, and a city in another country would contradict it.
                if let Some(Place { city: Some(city), .. }) = place.filter(|place| place.country == country) {
                    values[Dimension::City] = texts[Dimension::City].number(city);
                }
                values
            });

        let index = visit.user_agent as usize;
        let [device, os, browser] = *agents[index].get_or_insert_with(|| {
            let agent = &readings.agents[index];
            [
                texts[Dimension::Device].number(agent.device),
                texts[Dimension::Os].number(agent.os),
                texts[Dimension::Browser].number(agent.browser),
            ]
        });
        values[Dimension::Device] = device;
        values[Dimension::Os] = os;
        values[Dimension::Browser] = browser;

        let index = visit.origin as usize;
        let number = || texts[Dimension::Referrer].number(readings.referrers[index].as_str());
        values[Dimension::Referrer] = *referrers[index].get_or_insert_with(number);

        let index = visit.source as usize;
        let number = || texts[Dimension::Source].number(readings.sources[index].as_str());
        values[Dimension::Source] = *sources[index].get_or_insert_with(number);

        let number = || texts[Dimension::Destination].number(&visit.route.to_string());
        values[Dimension::Destination] = *routes.entry(visit.route).or_insert_with(number);
        values
    }
}

impl VisitorHasher<'_> {
    fn hash(&mut self, at_ms: i64, address: Ipv6Addr, user_agent_digest: u64) -> VisitorHash {
        let day = utc_day(at_ms);
        self.current.take_if(|(keyed_for, _)| *keyed_for != day);
        let (_, hasher) =
            self.current.get_or_insert_with(|| (day, SipHasher13::new_with_key(&self.keys.of_day(day))));
        let mut visitor = [0; 24];
        visitor[..16].copy_from_slice(&address.octets());
        visitor[16..].copy_from_slice(&user_agent_digest.to_le_bytes());
        VisitorHash::new(hasher.hash(&visitor) as u32).unwrap_or(VisitorHash::MIN)
    }
}

impl Agent {
    fn read(user_agent: &[u8]) -> Self {
        let (Visitor::Person(device), os) = Visitor::with_os(user_agent) else {
            return Self {
                is_bot: true,
                device: Device::Other.as_str(),
                os: OTHER,
                browser: OTHER,
                digest: 0,
            };
        };
        Self {
            is_bot: false,
            device: device.as_str(),
            os: os.map_or(OTHER, Os::as_str),
            browser: browser_of(user_agent),
            digest: SipHasher13::new().hash(user_agent),
        }
    }
}

impl<T: Clone> Remembered<T> {
    fn read(&mut self, header: &[u8]) -> T {
        self.known.get(header).cloned().unwrap_or_else(|| {
            if self.known.len() == MAX_REMEMBERED {
                self.known.clear();
            }
            self.known.entry(header.into()).or_insert((self.read)(header)).clone()
        })
    }
}

#[cfg(test)]
mod tests;
