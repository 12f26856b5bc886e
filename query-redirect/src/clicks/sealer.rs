//! Turns recorded visits into numbered batches. Addresses and user agents end here.

use foldhash::HashMap;
use linkstone_domain::click::{Click, Referrer, Visitor};
use linkstone_event_store::click_log::{ClickBatch, EncodedBatch};
use uuid::Uuid;

use super::{
    geoip::GeoIp,
    recorder::{Recorder, Visits},
};

/// About 2 MB at most. The table starts afresh when it is full.
const MAX_REMEMBERED_USER_AGENTS: usize = 4096;

pub(super) struct Sealer {
    pub recorder: Recorder,
    spare: Visits,
    geoip: Option<GeoIp>,
    visitors: HashMap<Box<[u8]>, Visitor>,
    open: OpenBatch,
}

struct OpenBatch {
    batch: ClickBatch,
    /// Each origin seen in this batch, with its place among the batch's referrers.
    origins: HashMap<Box<[u8]>, u16>,
}

impl Sealer {
    pub fn new(producer: Uuid, recorder: Recorder, geoip: Option<GeoIp>) -> Self {
        let open = OpenBatch {
            batch: ClickBatch { producer, ..ClickBatch::default() },
            origins: HashMap::default(),
        };
        Self { recorder, spare: Visits::default(), geoip, visitors: HashMap::default(), open }
    }

    /// Everything recorded before this call.
    pub fn seal(&mut self) -> Vec<EncodedBatch> {
        let Self { recorder, spare, geoip, visitors, open } = self;
        let mut sealed = Vec::new();
        recorder.drain(spare, |visit, user_agent, origin| {
            let visitor = visitors.get(user_agent).copied().unwrap_or_else(|| {
                if visitors.len() == MAX_REMEMBERED_USER_AGENTS {
                    visitors.clear();
                }
                *visitors.entry(user_agent.into()).or_insert(Visitor::from_user_agent(user_agent))
            });
            let country = match (visit.address, &mut *geoip) {
                (Some(address), Some(geoip)) if visitor != Visitor::Bot => geoip.country(address),
                _ => visit.country,
            };
            let referrer = open.referrer(origin);
            open.batch.clicks.push(Click {
                link: visit.link,
                at_ms: visit.at_ms,
                visitor,
                country,
                referrer,
            });
            if open.batch.clicks.len() == ClickBatch::MAX_CLICKS {
                sealed.push(open.seal());
            }
        });
        if !open.batch.clicks.is_empty() {
            sealed.push(open.seal());
        }
        sealed
    }

    /// Gives back what a burst made the buffers grow to.
    pub fn shrink(&mut self) {
        self.spare = Visits::default();
        self.recorder.shrink();
    }
}

impl OpenBatch {
    fn referrer(&mut self, origin: &[u8]) -> u16 {
        self.origins.get(origin).copied().unwrap_or_else(|| {
            let index = self.batch.referrers.len() as u16;
            self.batch.referrers.push(Referrer::from_header(origin));
            self.origins.insert(origin.into(), index);
            index
        })
    }

    fn seal(&mut self) -> EncodedBatch {
        let encoded = self.batch.encode();
        self.batch.first_sequence = self.batch.sequences().end;
        self.batch.clicks.clear();
        self.batch.referrers.clear();
        self.origins.clear();
        encoded
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, atomic::Ordering::Relaxed};

    use http::{HeaderName, Request, request::Builder};
    use linkstone_domain::click::{Country, Device};

    use super::*;
    use crate::proxies::TrustedProxies;

    const PHONE: &str = "Mozilla/5.0 (Android 15; Mobile; rv:143.0) Gecko/143.0 Firefox/143.0";
    const PROXY: [u8; 4] = [10, 0, 0, 1];

    fn sealer() -> Sealer {
        let proxies = TrustedProxies::new(vec!["10.0.0.0/8".parse().unwrap()]);
        let header = Some(HeaderName::from_static("cf-ipcountry"));
        Sealer::new(Uuid::nil(), Recorder::new(proxies, header, false, Arc::default()), None)
    }

    fn record(sealer: &Sealer, request: Builder, peer: [u8; 4]) {
        sealer.recorder.record(Uuid::nil(), 1, &request.body(()).unwrap().into_parts().0, peer.into());
    }

    fn phone() -> Builder {
        Request::get("/a?secret").header("user-agent", PHONE)
    }

    fn decode(sealed: &[EncodedBatch]) -> Vec<ClickBatch> {
        sealed.iter().map(|batch| ClickBatch::decode(&batch.bytes).unwrap()).collect()
    }

    #[test]
    fn heads_and_prefetches_are_bots_whatever_their_user_agent() {
        let mut sealer = sealer();
        record(&sealer, phone().method("HEAD"), PROXY);
        record(&sealer, phone().header("sec-purpose", "prefetch;prerender"), PROXY);
        record(&sealer, phone().header("x-purpose", "Preview"), PROXY);
        record(&sealer, Request::get("/a"), PROXY);
        record(&sealer, phone().header("purpose", "reading"), PROXY);
        let visitors: Vec<_> = decode(&sealer.seal())[0].clicks.iter().map(|click| click.visitor).collect();
        assert_eq!(visitors[..4], [Visitor::Bot; 4]);
        assert_eq!(visitors[4], Visitor::Person(Device::Mobile));
    }

    #[test]
    fn the_country_header_is_believed_from_trusted_proxies_only() {
        let mut sealer = sealer();
        record(&sealer, phone().header("cf-ipcountry", "se"), PROXY);
        record(&sealer, phone().header("cf-ipcountry", "se"), [192, 0, 2, 1]);
        let countries: Vec<_> = decode(&sealer.seal())[0].clicks.iter().map(|click| click.country).collect();
        assert_eq!(countries, [Country::parse(b"SE"), Country::UNKNOWN]);
    }

    #[test]
    fn a_full_buffer_drops_and_counts_and_numbers_leave_no_gap() {
        let mut sealer = sealer();
        let (request, ()) = phone().body(()).unwrap().into_parts();
        (0..140_000).for_each(|_| sealer.recorder.record(Uuid::nil(), 1, &request, PROXY.into()));
        let dropped = sealer.recorder.stats().dropped.load(Relaxed);
        let mut batches = decode(&sealer.seal());
        record(&sealer, phone(), PROXY);
        batches.extend(decode(&sealer.seal()));
        assert!(dropped > 0);
        assert!(batches.iter().flat_map(ClickBatch::sequences).eq(0..140_001 - dropped));
    }

    #[test]
    fn a_million_distinct_user_agents_and_referrers_stay_bounded() {
        let mut sealer = sealer();
        let mut clicks = 0;
        for round in 0..50 {
            for n in round * 20_000..(round + 1) * 20_000 {
                let request =
                    Request::get("/").header("user-agent", n).header("referer", format!("a://h{n}"));
                record(&sealer, request, PROXY);
            }
            clicks += sealer.seal().iter().map(|batch| batch.clicks).sum::<u64>();
            assert!(sealer.visitors.len() <= MAX_REMEMBERED_USER_AGENTS && sealer.open.origins.is_empty());
        }
        assert_eq!(clicks, 1_000_000);
    }
}
