//! Owners and visitors, crowded onto a few aliases.

use std::{
    collections::{HashMap, HashSet},
    io::ErrorKind,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread::{self, Scope},
    time::{Duration, Instant},
};

use chrono::DateTime;
use parking_lot::Mutex;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use super::history::{Answer, Call, Command, Micros, Seen, Visit, destination, now};
use crate::{Client, Request, Response, time_of};

const OWNERS: usize = 6;
const VISITORS_PER_NODE: usize = 2;
const OWNER_PAUSE_MS: u64 = 160;
const VISITOR_PAUSE_MS: u64 = 60;
/// Links expire for good, so the aliases in use are a window that moves on. It moves with the answers and not
/// with the clock, or on a slow machine owners would get no further than creating.
const ALIASES_IN_USE: u64 = 3;
const ANSWERS_PER_ALIAS: u64 = 30;
/// The short one makes owners give up on calls that then take effect.
const CALL_TIMEOUTS_MS: [u64; 4] = [30, 1000, 3000, 3000];
const CREATE_ATTEMPTS: usize = 6;

pub struct Workload {
    pub owners: Vec<Client>,
    pub visitors: Vec<(usize, Client)>,
    pub calls: Mutex<Vec<Call>>,
    pub visits: Mutex<Vec<Visit>>,
    started: Instant,
    duration: Duration,
    ids: Mutex<HashMap<String, String>>,
    /// Visitors favour the link that was changed last: that is where a stale answer shows.
    changed_last: Mutex<Option<String>>,
    answers: AtomicU64,
    next_tag: AtomicU64,
    used_expiries: Mutex<HashSet<Micros>>,
}

impl Workload {
    pub fn new(owners: Vec<Client>, visitors: Vec<(usize, Client)>, duration: Duration) -> Self {
        Self {
            owners,
            visitors,
            calls: Mutex::default(),
            visits: Mutex::default(),
            started: Instant::now(),
            duration,
            ids: Mutex::default(),
            changed_last: Mutex::default(),
            answers: AtomicU64::new(0),
            next_tag: AtomicU64::new(1),
            used_expiries: Mutex::default(),
        }
    }

    pub fn start_clients<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>, seed: u64) {
        let mut seeds = StdRng::seed_from_u64(!seed);
        let visitors = self.visitors.iter().flat_map(|visitor| [Some(visitor); VISITORS_PER_NODE]);
        for visitor in visitors.chain([None; OWNERS]) {
            let mut random = StdRng::from_rng(&mut seeds);
            scope.spawn(move || {
                while self.started.elapsed() < self.duration {
                    match visitor {
                        Some(visitor) => drop(self.visit(visitor, &self.alias_to_visit(&mut random))),
                        None => self.act_as_owner(&mut random),
                    }
                    let longest_ms = if visitor.is_some() { VISITOR_PAUSE_MS } else { OWNER_PAUSE_MS };
                    thread::sleep(Duration::from_millis(random.random_range(0..longest_ms)));
                }
            });
        }
    }

    pub fn visit(&self, (node, client): &(usize, Client), alias: &str) -> Seen {
        let start = now();
        let seen = match client.visit_request(alias).try_send() {
            Ok(answer) => match (answer.status, answer.header("location")) {
                (302, Some(location)) => Seen::Redirect(location.to_owned()),
                (404, _) => Seen::NotFound,
                (503, _) => Seen::Unavailable,
                _ => Seen::Unexpected(format!("{answer:?}")),
            },
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => Seen::Unavailable,
            Err(_) => Seen::NoAnswer,
        };
        let visit = Visit { start, end: now(), node: *node, alias: alias.to_owned(), seen: seen.clone() };
        self.visits.lock().push(visit);
        seen
    }

    fn oldest_in_use(&self) -> u64 {
        self.answers.load(Relaxed) / ANSWERS_PER_ALIAS
    }

    fn alias_in_use(&self, random: &mut StdRng) -> String {
        format!("a{}", self.oldest_in_use() + random.random_range(0..ALIASES_IN_USE))
    }

    fn alias_to_visit(&self, random: &mut StdRng) -> String {
        match (random.random_range(0..10), self.changed_last.lock().clone()) {
            (0..5, Some(alias)) => alias,
            (5..7, _) => format!("a{}", random.random_range(0..=self.oldest_in_use())),
            _ => self.alias_in_use(random),
        }
    }

    fn act_as_owner(&self, random: &mut StdRng) {
        let (alias, tag) = (self.alias_in_use(random), self.next_tag.fetch_add(1, Relaxed));
        let Some(id) = self.ids.lock().get(&alias).cloned() else {
            return self.create(Some(alias), tag, random);
        };
        let command = match random.random_range(0..100) {
            0..3 => return self.create(None, tag, random),
            3..6 => return self.create(Some(alias), tag, random),
            6..7 => Command::Expire { tag },
            7..17 => Command::SetExpiry { expires: self.expiry(random) },
            17..25 => Command::Read,
            25..60 => Command::Disable { tag },
            _ => Command::Enable { tag },
        };
        if let Answer::Link { in_force: Some(_), .. } = self.call(Some(&alias), &id, command, random) {
            *self.changed_last.lock() = Some(alias);
        }
    }

    /// Retries under one key until there is an answer, and sometimes beyond.
    fn create(&self, alias: Option<String>, key: u64, random: &mut StdRng) {
        let command = Command::Create { key, expires: random.random_bool(0.2).then(|| self.expiry(random)) };
        for _ in 0..CREATE_ATTEMPTS {
            match self.call(alias.as_deref(), "", command, random) {
                Answer::Unknown => {
                    thread::sleep(Duration::from_millis(random.random_range(0..OWNER_PAUSE_MS)))
                }
                Answer::Created { id } | Answer::Replayed { id } => {
                    self.ids.lock().extend(alias.clone().map(|alias| (alias, id)));
                    if random.random_bool(0.7) {
                        return;
                    }
                }
                _ => return,
            }
        }
    }

    /// A whole millisecond that no other call names: within the run, or long after it.
    fn expiry(&self, random: &mut StdRng) -> Micros {
        let ahead_ms = if random.random_bool(0.5) { random.random_range(100..2500) } else { 86_400_000 };
        let mut used = self.used_expiries.lock();
        (now() / 1000 + ahead_ms..).map(|ms| ms * 1000).find(|&time| used.insert(time)).expect("a free time")
    }

    fn call(&self, alias: Option<&str>, id: &str, command: Command, random: &mut StdRng) -> Answer {
        let timeout = Duration::from_millis(*CALL_TIMEOUTS_MS.choose(random).expect("time-outs"));
        let request = request(self.owners.choose(random).expect("a command node"), alias, id, command);
        let (start, response, end) = (now(), request.timeout(timeout).try_send(), now());
        let answer = response.map_or(Answer::Unknown, |response| read_answer(command, &response, end));
        self.answers.fetch_add((answer != Answer::Unknown).into(), Relaxed);
        self.calls.lock().push(Call {
            start,
            end,
            alias: alias.map(str::to_owned),
            command,
            answer: answer.clone(),
        });
        answer
    }
}

fn request<'c>(client: &'c Client, alias: Option<&str>, id: &str, command: Command) -> Request<'c> {
    let time = |micros| DateTime::from_timestamp_micros(micros).expect("a time").to_rfc3339();
    let route = format!("/v1/links/{id}");
    let post = |verb, tag: u64| {
        client.request("POST", &format!("{route}/{verb}")).json(json!({"reason": tag.to_string()}))
    };
    match command {
        Command::Create { key, expires } => client
            .request("POST", "/v1/links")
            .header("Idempotency-Key", &key.to_string())
            .json(json!({"alias": alias, "destination": destination(key), "expires_at": expires.map(time)})),
        Command::Disable { tag } => post("disable", tag),
        Command::Enable { tag } => post("enable", tag),
        Command::Expire { tag } => post("expire", tag),
        Command::SetExpiry { expires } => {
            client.request("PATCH", &route).json(json!({"expires_at": time(expires)}))
        }
        Command::Read | Command::Lapse => client.request("GET", &route),
    }
}

fn read_answer(command: Command, response: &Response, end: Micros) -> Answer {
    let body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
    let id = || Some(body["id"].as_str()?.to_owned());
    let link = |in_force| {
        let state = serde_json::from_value(body["state"].clone()).ok()?;
        Some(Answer::Link { version: body["version"].as_u64()?, state, in_force })
    };
    let answer = match (command, response.status, body["code"].as_str()) {
        (_, 503, _) => Some(Answer::Unknown),
        (_, 422, Some("invalid_expiry")) => Some(Answer::ExpiryInThePast),
        (Command::Create { .. }, 201, _) => id().map(|id| Answer::Created { id }),
        (Command::Create { .. }, 200, _) => id().map(|id| Answer::Replayed { id }),
        (Command::Create { .. }, 409, Some("alias_taken")) => Some(Answer::AliasTaken),
        (Command::Read, 200, _) => link(None),
        (_, 200, _) => link(Some(end)),
        (_, 202, _) => link(Some(time_of(&body["enforcement"]["enforced_by"]).timestamp_micros())),
        (Command::Enable { .. } | Command::SetExpiry { .. }, 409, _) => Some(Answer::Expired),
        _ => None,
    };
    answer.unwrap_or_else(|| Answer::Unexpected(format!("{response:?}")))
}
