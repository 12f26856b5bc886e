//! Links that do more than a plain one, beside plain links on the same server and with the same headers.

use std::{
    net::Ipv4Addr,
    ops::Range,
    sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    thread,
};

use linkstone_tests::{BROWSER, Deployment, Server, at_once};
use serde_json::{Value, json};

use crate::{
    Options, links,
    machine::{self, BOTH_CORES, LOAD_CORE, SERVER_CORE},
    redirects, report,
    turns::{Turn, alternate},
    visits::{self, Pattern},
    wrk::Run,
};

const LINKS_OF_A_KIND: usize = 2000;
/// Together they allow more wrong guesses than one core can hash.
const PASSWORD_LINKS: usize = 40;
const GUESSERS: usize = 16;
const CREATORS: usize = 16;
const ACCEPT_LANGUAGE: &str = "Accept-Language: en-GB,en;q=0.9,de;q=0.8\r\n";
const ROWS: [&str; 5] = [
    "Plain links",
    "8 rules, of which none matches",
    "Plain links beside password guesses",
    "`max_visits`",
    "A split in three",
];

pub fn run(options: &Options) {
    machine::pin_self(BOTH_CORES);
    let count = options.links.min(LINKS_OF_A_KIND);
    let [plain, ruled, split, limited] = [0, 1, 2, 3].map(|kind| kind * count..(kind + 1) * count);
    let protected = limited.end..limited.end + PASSWORD_LINKS;
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--roles", "command,projector"]);
    create(&server, &plain, json!({}));
    create(&server, &ruled, json!({"rules": rules()}));
    create(&server, &split, json!({"rules": shares()}));
    create(&server, &limited, json!({"max_visits": 1_000_000}));
    create(&server, &protected, json!({"password": "never guessed"}));
    links::id(&server.admin, protected.end - 1);
    assert!(server.terminate().success());

    machine::pin_self(LOAD_CORE);
    let flags = ["--roles", "redirect", "--trusted-proxies", "127.0.0.1/32"];
    let node = redirects::pinned(&deployment, &flags, SERVER_CORE);
    visits::check_destinations(&node.visitor, ruled.end);
    node.visitor.visit_and_continue(&links::alias(limited.start)).expect(303);
    let plain = visits::requests_for(plain, Pattern::Zipf, ACCEPT_LANGUAGE);
    let ruled = visits::requests_for(ruled, Pattern::Zipf, ACCEPT_LANGUAGE);
    let split = visits::requests_for(split, Pattern::Zipf, ACCEPT_LANGUAGE);
    let guesses = Guesses { links: protected, sent: 0.into(), hashed: 0.into() };
    let turns: [_; ROWS.len()] = alternate(options.rounds, |row| {
        // A form of an earlier round would be a repeat, which writes nothing.
        let forms = (row == 3).then(|| visits::forms_for(limited.clone(), rand::random()));
        let requests = forms.as_ref().unwrap_or(match row {
            1 => &ruled,
            4 => &split,
            _ => &plain,
        });
        let load = || requests.send(node.address(), options.seconds);
        Turn::take(&node, || if row == 2 { guesses.beside(&node, load) } else { load() })
    });

    report::table("Work | Redirects/s | Of plain links | CPU µs a redirect | p99 ms");
    for (name, own) in ROWS.iter().zip(&turns) {
        println!(
            "| {name} | {:.0} | {} | {:.1} | {:.2} |",
            own.median(Turn::rate),
            own.ratio_to(&turns[0], Turn::rate),
            own.median(Turn::cpu_micros),
            own.median(|turn| turn.run.p99_ms),
        );
    }
    let (sent, hashed) = (guesses.sent.into_inner(), guesses.hashed.into_inner());
    assert!(hashed > 0, "the run does not count: no guess was checked");
    println!("\nOf {sent} guesses, {hashed} were hashed and the rest refused.");
}

/// The worst case: every visitor passes each rule's first conditions, and fails only its last.
fn rules() -> Value {
    let rule = |language: &str| {
        let conditions = json!({
            "os": ["macos", "linux", "windows", "android", "ios"],
            "device": ["tablet", "desktop", "mobile"],
            "language": [language, format!("{language}-CH")],
        });
        json!({"if": conditions, "destination": format!("https://www.site.example/{language}")})
    };
    json!(["de", "fr", "it", "es", "pt", "nl", "pl", "sv"].map(rule))
}

fn shares() -> Value {
    let rule = |name| json!({"if": {"percent": 33}, "destination": format!("{}&variant={name}", links::destination(0))});
    json!(["b", "c"].map(rule))
}

fn create(server: &Server, numbers: &Range<usize>, fields: Value) {
    at_once(CREATORS, |creator| {
        for n in numbers.clone().skip(creator).step_by(CREATORS) {
            let mut body = fields.clone();
            (body["alias"], body["destination"]) = (json!(links::alias(n)), json!(links::destination(n)));
            server.admin.create(body);
        }
    });
}

/// Wrong passwords. Each claims an address of its own, so that the limit per address does not spare the node the hash.
struct Guesses {
    links: Range<usize>,
    sent: AtomicU32,
    hashed: AtomicU32,
}

impl Guesses {
    fn beside(&self, node: &Server, load: impl FnOnce() -> Run + Send) -> Run {
        let (visitor, stop) = (&node.visitor, AtomicBool::new(false));
        let guess = || {
            let n = self.sent.fetch_add(1, Relaxed);
            let alias = links::alias(self.links.start + n as usize % self.links.len());
            let answer = visitor
                .request("POST", &format!("/{alias}"))
                .header("User-Agent", BROWSER)
                .header("X-Forwarded-For", &Ipv4Addr::from_bits(0x0a00_0000 + n).to_string())
                .body("application/x-www-form-urlencoded", format!("password={n}"))
                .send();
            assert!(matches!(answer.status, 403 | 429), "{answer:?}");
            self.hashed.fetch_add((answer.status == 403).into(), Relaxed);
        };
        thread::scope(|scope| {
            for _ in 0..GUESSERS {
                scope.spawn(|| {
                    while !stop.load(Relaxed) {
                        guess();
                    }
                });
            }
            // On a thread of its own, so that the guessers stop even if it panics.
            let run = scope.spawn(load).join();
            stop.store(true, Relaxed);
            run.unwrap()
        })
    }
}
