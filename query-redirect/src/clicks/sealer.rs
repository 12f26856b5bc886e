//! Turns recorded visits into numbered batches. Addresses and user agents end here.

use foldhash::HashMap;
use linkstone_domain::click::{ByDimension, Click, Device, Dimension, Referrer, UNKNOWN, Visitor};
use linkstone_event_store::click_log::{ClickBatch, EncodedBatch};
use uuid::Uuid;

use super::{recorder::Recorder, visits::Visits};
use crate::geoip::GeoIp;

/// About 2 MB at most. A table starts afresh when it is full.
const MAX_REMEMBERED: usize = 4096;

pub(super) struct Sealer {
    pub recorder: Recorder,
    spare: Visits,
    geoip: Option<GeoIp>,
    visitors: Remembered<Visitor>,
    referrers: Remembered<Referrer>,
    open: ClickBatch,
}

/// What recent headers were read as.
struct Remembered<T> {
    read: fn(&[u8]) -> T,
    known: HashMap<Box<[u8]>, T>,
}

impl Sealer {
    pub fn new(producer: Uuid, recorder: Recorder, geoip: Option<GeoIp>) -> Self {
        Self {
            recorder,
            spare: Visits::default(),
            geoip,
            visitors: Remembered { read: Visitor::from_user_agent, known: HashMap::default() },
            referrers: Remembered { read: Referrer::from_header, known: HashMap::default() },
            open: ClickBatch { producer, ..ClickBatch::default() },
        }
    }

    /// Everything recorded before this call.
    pub fn seal(&mut self) -> Vec<EncodedBatch> {
        let Self { recorder, spare, geoip, visitors, referrers, open } = self;
        let mut sealed = Vec::new();
        recorder.drain(spare, |visits| {
            let visitors = visits.user_agents.map(|user_agent| visitors.read(user_agent));
            let referrers = visits.origins.map(|origin| referrers.read(origin));
            for visit in &visits.list {
                let (visitor, origin) = (visitors[visit.user_agent as usize], visit.origin as usize);
                let country = match (visit.address, &mut *geoip) {
                    (Some(address), Some(geoip)) if visitor != Visitor::Bot => {
                        geoip.remembered_country(address)
                    }
                    _ => visit.country,
                };
                let device = if let Visitor::Person(device) = visitor { device } else { Device::Other };
                let texts = ByDimension::from_fn(|dimension| match dimension {
                    Dimension::Country => country.as_str(),
                    Dimension::Device => device.as_str(),
                    Dimension::Referrer => referrers[origin].as_str(),
                    _ => UNKNOWN,
                });
                let is_bot = visitor == Visitor::Bot;
                open.push(Click { link: visit.link, at_ms: visit.at_ms, is_bot, ..Click::default() }, texts);
                if open.clicks.len() == ClickBatch::MAX_CLICKS {
                    sealed.push(close(open));
                }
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
        self.recorder.shrink();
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

/// Encodes a batch, and makes it the empty one that follows.
fn close(batch: &mut ClickBatch) -> EncodedBatch {
    let encoded = batch.encode();
    batch.first_sequence = batch.sequences().end;
    batch.clicks.clear();
    batch.texts = Default::default();
    encoded
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, atomic::Ordering::Relaxed};

    use http::{HeaderName, Request, request::Builder};

    use super::*;
    use crate::{VisitorSettings, Visitors, proxies::TrustedProxies};

    const PHONE: &str = "Mozilla/5.0 (Android 15; Mobile; rv:143.0) Gecko/143.0 Firefox/143.0";
    const PROXY: [u8; 4] = [10, 0, 0, 1];

    fn sealer() -> Sealer {
        let proxies = TrustedProxies::new(vec!["10.0.0.0/8".parse().unwrap()]);
        let country_header = Some(HeaderName::from_static("cf-ipcountry"));
        let visitors = Visitors::new(VisitorSettings { proxies, country_header, geoip_db: None }).unwrap();
        Sealer::new(Uuid::nil(), Recorder::new(Arc::new(visitors), Arc::default()), None)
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
        let are_bots: Vec<_> = decode(&sealer.seal())[0].clicks.iter().map(|click| click.is_bot).collect();
        assert_eq!(are_bots, [true, true, true, true, false]);
    }

    #[test]
    fn the_country_header_is_believed_from_trusted_proxies_only() {
        let mut sealer = sealer();
        record(&sealer, phone().header("cf-ipcountry", "se"), PROXY);
        record(&sealer, phone().header("cf-ipcountry", "se"), [192, 0, 2, 1]);
        let batch = &decode(&sealer.seal())[0];
        let countries = batch.clicks.iter().map(|click| batch.texts.texts(&click.values)[Dimension::Country]);
        assert_eq!(Vec::from_iter(countries), ["SE", "ZZ"]);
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
    fn each_click_keeps_its_headers_across_threads_and_batches() {
        let mut sealer = sealer();
        let visits = [
            (PHONE, "https://a.example/x", Visitor::Person(Device::Mobile), "a.example"),
            ("curl/8.5.0", "", Visitor::Bot, "direct"),
            (PHONE, "https://b.example/", Visitor::Person(Device::Mobile), "b.example"),
        ];
        for first in 0..visits.len() {
            let record_many = || {
                for kind in (first..first + 7000).map(|n| n % visits.len()) {
                    let request = Request::get("/")
                        .header("user-agent", visits[kind].0)
                        .header("referer", visits[kind].1);
                    sealer.recorder.record(
                        Uuid::nil(),
                        kind as i64,
                        &request.body(()).unwrap().into_parts().0,
                        PROXY.into(),
                    );
                }
            };
            std::thread::scope(|scope| drop(scope.spawn(record_many)));
        }
        let batches = decode(&sealer.seal());
        assert_eq!(Vec::from_iter(batches.iter().map(|batch| batch.clicks.len())), [16_384, 4616]);
        for batch in &batches {
            for click in &batch.clicks {
                let (.., visitor, referrer) = visits[click.at_ms as usize];
                assert_eq!(
                    (click.is_bot, batch.texts.texts(&click.values)[Dimension::Referrer]),
                    (visitor == Visitor::Bot, referrer)
                );
            }
        }
    }

    #[test]
    fn long_distinct_headers_fill_the_buffer_early() {
        let mut sealer = sealer();
        (0..20_000).for_each(|n| {
            record(&sealer, Request::get("/").header("user-agent", format!("{n:<900}")), PROXY)
        });
        let kept: u64 = sealer.seal().iter().map(|batch| batch.clicks).sum();
        assert_eq!((kept, sealer.recorder.stats().dropped.load(Relaxed)), (16_384, 3616));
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
            assert!(sealer.visitors.known.len().max(sealer.referrers.known.len()) <= MAX_REMEMBERED);
        }
        assert_eq!(clicks, 1_000_000);
    }
}
