//! Seeded traffic.

use std::ops::Range;

use linkstone_tests::{BROWSER, Client};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::{links, wrk::Requests};

const REQUESTS: usize = 400_000;
const CHECKED_LINKS: usize = 500;
/// Each is spelled with this many version numbers.
const VERSIONS: u32 = 40;
const USER_AGENTS: [&str; 6] = [
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/VERSION.0.0.0 Safari/537.36",
    "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/VERSION.0.0.0 Mobile Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Mobile/15E148 Instagram VERSION.0.0",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.5 Mobile/15EVERSION Safari/604.1",
    "Mozilla/5.0 (iPad; CPU OS 18_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) CriOS/VERSION.0 Mobile/15E148 Safari/604.1",
    "Mozilla/5.0 (X11; Linux x86_64; rv:VERSION.0) Gecko/20100101 Firefox/VERSION.0",
];
const BIG_REFERRERS: [&str; 4] = ["www.google.com", "t.co", "l.facebook.com", "www.linkedin.com"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pattern {
    /// The chance of the link of rank k is proportional to 1/k.
    Zipf,
    Uniform,
    /// Zipf, with `Connection: close`.
    NewConnections,
}

/// Visits by people only, so that every one must show in the totals. Two in five have no referrer, two come from a big
/// site, and one from any of a thousand small ones.
pub fn requests(link_count: usize, pattern: Pattern) -> Requests {
    requests_for(0..link_count, pattern, "")
}

/// The same for the links with these numbers, and with more header lines.
pub fn requests_for(numbers: Range<usize>, pattern: Pattern, headers: &str) -> Requests {
    let (mut rng, link_count) = (StdRng::seed_from_u64(1), numbers.len());
    Requests::new((0..REQUESTS).map(|_| {
        let n = match pattern {
            Pattern::Uniform => rng.random_range(0..link_count),
            Pattern::Zipf | Pattern::NewConnections => ((link_count as f64 + 1.0).powf(rng.random()) as usize - 1).min(link_count - 1),
        };
        let version = (100 + rng.random_range(0..VERSIONS)).to_string();
        let agent = USER_AGENTS[rng.random_range(0..USER_AGENTS.len())].replace("VERSION", &version);
        let referrer = match rng.random_range(0..5) {
            0 | 1 => String::new(),
            2 | 3 => format!("Referer: https://{}/\r\n", BIG_REFERRERS[rng.random_range(0..BIG_REFERRERS.len())]),
            _ => format!("Referer: https://blog{}.example/posts/{n}\r\n", rng.random_range(0..1000)),
        };
        let close = if pattern == Pattern::NewConnections { "Connection: close\r\n" } else { "" };
        format!("GET /{} HTTP/1.1\r\nHost: localhost\r\nUser-Agent: {agent}\r\nAccept: */*\r\n{headers}{referrer}{close}\r\n", links::alias(numbers.start + n))
    }))
}

/// Posts of the Continue form to the links with these numbers, each from a page of its own.
pub fn forms_for(numbers: Range<usize>, seed: u64) -> Requests {
    let mut rng = StdRng::seed_from_u64(seed);
    Requests::new((0..REQUESTS).map(|_| {
        let alias = links::alias(rng.random_range(numbers.clone()));
        let form = format!("form={:032x}", rng.random::<u128>());
        let length = form.len();
        format!("POST /{alias} HTTP/1.1\r\nHost: localhost\r\nUser-Agent: {BROWSER}\r\nContent-Length: {length}\r\n\r\n{form}")
    }))
}

/// One visit each to `visited` links, spread over all.
pub fn sweep(link_count: usize, visited: usize) -> Requests {
    let visit =
        |n| format!("GET /{} HTTP/1.1\r\nHost: localhost\r\nUser-Agent: {BROWSER}\r\n\r\n", links::alias(n));
    Requests::new((0..link_count).step_by(link_count.div_ceil(visited)).map(visit))
}

/// wrk checks only the status of each answer. This checks the destination of a sample, and returns its size.
pub fn check_destinations(client: &Client, link_count: usize) -> u64 {
    let sample = (0..link_count).step_by(link_count.div_ceil(CHECKED_LINKS)).inspect(|&n| {
        let answer = client
            .request("GET", &format!("/{}", links::alias(n)))
            .header("User-Agent", BROWSER)
            .send()
            .expect(302);
        assert_eq!(answer.header("location"), Some(links::destination(n).as_str()));
    });
    sample.fold(0, |count, _| count + 1)
}
