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
    Sealer::new(
        Uuid::nil(),
        Recorder::new(Arc::new(visitors), true, Arc::default()),
        None,
        Some(Keys::default()),
    )
}

fn record(sealer: &Sealer, request: Builder, peer: [u8; 4]) {
    sealer.recorder.record(
        Uuid::nil(),
        Route::default(),
        1,
        &request.body(()).unwrap().into_parts().0,
        peer.into(),
    );
}

fn phone() -> Builder {
    Request::get("/a?secret").header("user-agent", PHONE)
}

fn decode(sealed: &[EncodedBatch]) -> Vec<ClickBatch> {
    sealed.iter().map(|batch| ClickBatch::decode(&batch.bytes).unwrap()).collect()
}

#[test]
fn a_click_has_a_value_in_every_dimension() {
    let mut sealer = sealer();
    let request = phone().uri("/a?secret&utm_source=Poster").header("referer", "https://a.example/x");
    let (request, ()) = request.body(()).unwrap().into_parts();
    sealer.recorder.record(Uuid::nil(), Route { version: 4, rule: Some(2) }, 1, &request, PROXY.into());
    let batch = &decode(&sealer.seal())[0];
    let texts = batch.texts.texts(&batch.clicks[0].values);
    for (dimension, expected) in [
        (Dimension::Device, "mobile"),
        (Dimension::Os, "android"),
        (Dimension::Browser, "firefox"),
        (Dimension::Referrer, "a.example"),
        (Dimension::Source, "poster"),
        (Dimension::Destination, "4.2"),
    ] {
        assert_eq!(texts[dimension], expected);
    }
}

#[test]
fn a_hash_follows_the_address_the_user_agent_the_day_and_the_key() {
    let mut other_node = sealer();
    let mut sealer = sealer();
    let home = [192, 0, 2, 1];
    record(&sealer, phone(), home);
    record(&sealer, phone().uri("/b").header("x-forwarded-for", "192.0.2.1"), PROXY);
    record(&sealer, phone().header("x-forwarded-for", "192.0.2.9"), home);
    record(&sealer, phone(), [192, 0, 2, 2]);
    record(&sealer, Request::get("/a").header("user-agent", PHONE.replace("143", "144")), home);
    let (request, ()) = phone().body(()).unwrap().into_parts();
    sealer.recorder.record(Uuid::nil(), Route::default(), 86_400_000, &request, home.into());
    record(&sealer, phone().method("HEAD"), home);
    record(&other_node, phone(), home);

    let mut hashes = Vec::from_iter(decode(&sealer.seal())[0].clicks.iter().map(|click| click.visitor));
    hashes.push(decode(&other_node.seal())[0].clicks[0].visitor);
    let first_with_same = hashes.iter().map(|hash| hashes.iter().position(|it| it == hash).unwrap());
    assert_eq!(Vec::from_iter(first_with_same), [0, 0, 0, 3, 4, 5, 6, 7]);
    assert_eq!(hashes.iter().position(Option::is_none), Some(6));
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
    (0..140_000)
        .for_each(|_| sealer.recorder.record(Uuid::nil(), Route::default(), 1, &request, PROXY.into()));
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
                let request =
                    Request::get("/").header("user-agent", visits[kind].0).header("referer", visits[kind].1);
                sealer.recorder.record(
                    Uuid::nil(),
                    Route::default(),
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
    (0..20_000)
        .for_each(|n| record(&sealer, Request::get("/").header("user-agent", format!("{n:<900}")), PROXY));
    let kept: u64 = sealer.seal().iter().map(|batch| batch.clicks).sum();
    assert_eq!((kept, sealer.recorder.stats().dropped.load(Relaxed)), (16_384, 3616));
}

#[test]
fn a_million_distinct_user_agents_and_referrers_stay_bounded() {
    let mut sealer = sealer();
    let mut clicks = 0;
    for round in 0..50 {
        for n in round * 20_000..(round + 1) * 20_000 {
            let request = Request::get(format!("/?utm_source={n}"))
                .header("user-agent", n)
                .header("referer", format!("a://h{n}"));
            record(&sealer, request, PROXY);
        }
        clicks += sealer.seal().iter().map(|batch| batch.clicks).sum::<u64>();
        assert!(sealer.agents.known.len().max(sealer.referrers.known.len()) <= MAX_REMEMBERED);
    }
    assert_eq!(clicks, 1_000_000);
}
