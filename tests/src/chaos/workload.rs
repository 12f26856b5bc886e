//! Owners and visitors, crowded onto a few aliases. Beside them, one owner makes links to use up or to erase.

use std::{
    collections::{HashMap, HashSet},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread::{self, Scope},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::{
    Run,
    balancer::{Balancer, back_off},
    history::{Answer, Call, Command, Micros, REPORTED, Report, Seen, Terms, Visit, Visitor, now},
    hosts::Hosts,
    wire,
};
use crate::{Client, Pebble, TlsClient, at_once};

const OWNERS: usize = 6;
const VISITORS_PER_NODE: usize = 3;
const OWNER_PAUSE_MS: u64 = 160;
const VISITOR_PAUSE_MS: u64 = 70;
const TLS_VISITOR_PAUSE_MS: u64 = 1500;
const READER_PAUSE_MS: u64 = 2000;
const ADMIN_PAUSE_MS: u64 = 1000;
/// Links expire for good, so the aliases in use are a window that moves on. It moves with the answers and not
/// with the clock, or on a slow machine owners would get no further than creating.
const ALIASES_IN_USE: u64 = 3;
const ANSWERS_PER_ALIAS: u64 = 30;
const CALL_TIMEOUT: Duration = Duration::from_secs(5);
/// It makes owners give up on calls that then take effect.
const HASTY_TIMEOUT: Duration = Duration::from_millis(30);
const HASTY_SHARE: f64 = 0.02;
const ATTEMPTS: usize = 6;
const LARGEST_VISIT_LIMIT: usize = 5;
/// Between two links that are used up or erased.
const SHORT_LIFE_PAUSE: Duration = Duration::from_millis(400);

pub struct Workload {
    pub owners: Balancer,
    pub hosts: Hosts,
    pub visitors: Vec<(usize, Client)>,
    pub calls: Mutex<Vec<Call>>,
    pub visits: Mutex<Vec<Visit>>,
    pub reports: Mutex<Vec<Report>>,
    run: Run,
    ids: Mutex<HashMap<String, String>>,
    /// Visitors favour the link that was changed last: that is where a stale answer shows.
    changed_last: Mutex<Option<String>>,
    answers: AtomicU64,
    next_tag: AtomicU64,
    used_times: Mutex<HashSet<Micros>>,
    /// The aliases for which an owner has sent a freeze.
    freezes: Mutex<HashSet<String>>,
    /// For each alias, every password that an owner has tried to set.
    passwords: Mutex<HashMap<String, Vec<u64>>>,
}

impl Workload {
    pub fn new(
        owners: Vec<Client>,
        visitors: Vec<(usize, Client)>,
        tls_nodes: Vec<(usize, TlsClient)>,
        run: Run,
    ) -> Self {
        Self {
            owners: Balancer::new(owners),
            hosts: Hosts::new(run.seed, tls_nodes),
            visitors,
            calls: Mutex::default(),
            visits: Mutex::default(),
            reports: Mutex::default(),
            run,
            ids: Mutex::default(),
            changed_last: Mutex::default(),
            answers: AtomicU64::new(0),
            next_tag: AtomicU64::new(1),
            used_times: Mutex::default(),
            freezes: Mutex::default(),
            passwords: Mutex::default(),
        }
    }

    /// Returns when they began.
    pub fn start_clients<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        pebble: &'scope Pebble,
    ) -> Instant {
        let mut seeds = StdRng::seed_from_u64(!self.run.seed);
        let began = Instant::now();
        let is_on = move || began.elapsed() < self.run.duration;
        let mut start = |longest_pause_ms: u64, act: Box<dyn Fn(&mut StdRng) + Send + 'scope>| {
            let mut random = StdRng::from_rng(&mut seeds);
            scope.spawn(move || {
                while is_on() {
                    act(&mut random);
                    thread::sleep(
                        Duration::from_millis(random.random_range(0..longest_pause_ms)) / self.run.pace,
                    );
                }
            });
        };
        for node in self.visitors.iter().flat_map(|node| [node; VISITORS_PER_NODE]) {
            start(VISITOR_PAUSE_MS, Box::new(move |random| self.act_as_visitor(node, random)));
        }
        for node in &self.hosts.tls_nodes {
            start(TLS_VISITOR_PAUSE_MS, Box::new(move |random| self.visit_securely(node, random)));
        }
        for _ in 0..OWNERS {
            start(OWNER_PAUSE_MS, Box::new(|random| self.act_as_owner(random)));
        }
        start(READER_PAUSE_MS, Box::new(|random| self.read_report(random)));
        start(ADMIN_PAUSE_MS, Box::new(move |random| self.hosts.add_one(pebble, &self.owners, random)));
        let mut random = StdRng::from_rng(&mut seeds);
        let short_lives = scope.spawn(move || {
            let lives = [Self::use_up_a_link, Self::erase_a_link].into_iter().cycle();
            for life in lives.take_while(|_| is_on()) {
                life(self, &mut random);
                thread::sleep(SHORT_LIFE_PAUSE / self.run.pace);
            }
        });
        scope.spawn(move || {
            while !short_lives.is_finished() {
                self.owners.check_health();
            }
        });
        began
    }

    pub fn visit(&self, node: &(usize, Client), alias: &str, visitor: Visitor) -> Seen {
        self.visit_under(self.hosts.first(), node, alias, visitor)
    }

    fn visit_under(
        &self,
        host: String,
        (node, client): &(usize, Client),
        alias: &str,
        visitor: Visitor,
    ) -> Seen {
        let (start, seen, end) = (now(), wire::visit(client, &host, alias, visitor), now());
        let visit =
            Visit { start, end, node: *node, host, alias: alias.to_owned(), visitor, seen: seen.clone() };
        self.visits.lock().push(visit);
        seen
    }

    /// On a new connection, so that the node has to show a certificate.
    fn visit_securely(&self, node: &(usize, TlsClient), random: &mut StdRng) {
        let host = self.hosts.any_in_force(random);
        let Some(mut connection) = self.hosts.shake_hands(node, &host) else { return };
        let alias = self.alias_to_visit(random);
        let (start, seen, end) = (now(), wire::visit_securely(&mut connection, &host, &alias), now());
        self.visits.lock().push(Visit {
            start,
            end,
            node: node.0,
            host,
            alias,
            visitor: Visitor::Person,
            seen,
        });
    }

    fn read_report(&self, random: &mut StdRng) {
        let Some(id) = self.ids.lock().get(REPORTED).cloned() else {
            // Every try has the same key.
            self.create(
                Some(REPORTED),
                Command::Create { key: 0, expires: None, terms: Terms::default() },
                random,
            );
            return;
        };
        let node = self.owners.choose(random);
        let start = now();
        let response =
            self.owners.send(node, |api| api.request("GET", &wire::report_route(&id)).timeout(CALL_TIMEOUT));
        // Any other answer than a report counts as one of no clicks, which the checker then refuses.
        let total = response.map(|response| response.json()["total"].as_u64().unwrap_or(0));
        self.reports.lock().push(Report { start, end: now(), total });
        if total.is_none() {
            back_off(random);
        }
    }

    fn tag(&self) -> u64 {
        self.next_tag.fetch_add(1, Relaxed)
    }

    fn oldest_in_use(&self) -> u64 {
        self.answers.load(Relaxed) / ANSWERS_PER_ALIAS
    }

    fn number_in_use(&self, random: &mut StdRng) -> u64 {
        self.oldest_in_use() + random.random_range(0..ALIASES_IN_USE)
    }

    fn alias_to_visit(&self, random: &mut StdRng) -> String {
        match (random.random_range(0..10), self.changed_last.lock().clone()) {
            (0..5, Some(alias)) => alias,
            (5..7, _) => format!("a{}", random.random_range(0..=self.oldest_in_use())),
            (7, _) => REPORTED.to_owned(),
            _ => format!("a{}", self.number_in_use(random)),
        }
    }

    /// Guesses are rare, as each costs a slow hash. They are the link's last password or the one before.
    fn act_as_visitor(&self, node: &(usize, Client), random: &mut StdRng) {
        let alias = self.alias_to_visit(random);
        let guess = self
            .passwords
            .lock()
            .get(&alias)
            .filter(|_| random.random_ratio(1, 10 * self.run.pace))
            .and_then(|all| all[all.len().saturating_sub(2)..].choose(random).copied());
        let host = if random.random_bool(0.02) { self.hosts.foreign(random) } else { self.hosts.any(random) };
        let seen = self.visit_under(host, node, &alias, guess.map_or(Visitor::Person, Visitor::Guesser));
        // Or a node that is down would swell the count of operations.
        if matches!(seen, Seen::Unavailable | Seen::NoAnswer) {
            thread::sleep(Duration::from_millis(VISITOR_PAUSE_MS));
        }
    }

    fn act_as_owner(&self, random: &mut StdRng) {
        let (number, tag) = (self.number_in_use(random), self.tag());
        let alias = format!("a{number}");
        // The number decides, so that even a short run has every kind of link.
        let (is_editable, is_scheduled, gets_passwords) = (number % 2 == 0, number % 3 == 1, number % 4 == 2);
        let create = |alias: Option<&str>, random: &mut StdRng| {
            let terms = Terms {
                editable: is_editable,
                starts: is_scheduled.then(|| self.soon(random)),
                password: (number % 8 == 2).then_some(tag),
                max_visits: None,
            };
            let expires = random.random_bool(0.2).then(|| self.expiry(random));
            self.create(alias, Command::Create { key: tag, expires, terms }, random);
        };
        let Some(id) = self.ids.lock().get(&alias).cloned() else { return create(Some(&alias), random) };
        let command = match random.random_range(0..100) {
            0..3 => return create(None, random),
            3..6 => return create(Some(&alias), random),
            6..7 => Command::Expire { tag },
            7..14 => Command::SetExpiry { expires: self.expiry(random) },
            14..20 => Command::Read,
            20..22 if self.freezes.lock().insert(alias.clone()) => Command::Freeze,
            20..25 => Command::Edit { tag },
            25..42 if is_editable => Command::Edit { tag },
            42..48 if is_scheduled => Command::SetStart { starts: self.soon(random) },
            48..56 if gets_passwords => Command::SetPassword { tag },
            56..60 if gets_passwords => Command::ClearPassword { tag },
            _ if random.random_bool(0.45) => Command::Disable { tag },
            _ => Command::Enable { tag },
        };
        if let Answer::Link { in_force: Some(_), .. } = self.call(Some(&alias), &id, command, random) {
            *self.changed_last.lock() = Some(alias);
        }
    }

    /// More people than the link admits come at the same moment, on all nodes. Each sends the form to two nodes.
    fn use_up_a_link(&self, random: &mut StdRng) {
        let (key, limit) = (self.tag(), random.random_range(1..=LARGEST_VISIT_LIMIT));
        let (alias, terms) = (format!("limited{key}"), Terms { max_visits: Some(limit), ..Terms::default() });
        self.create(Some(&alias), Command::Create { key, expires: None, terms }, random);
        self.visit_on_every_node(&alias, Visitor::Person);
        let forms = Vec::from_iter((0..limit + 2).map(|_| Visitor::Continuer(self.tag())));
        at_once(2 * forms.len(), |n| {
            self.visit(&self.visitors[n % self.visitors.len()], &alias, forms[n / 2])
        });
        self.visit_on_every_node(&alias, Visitor::Person);
        self.visit_on_every_node(&alias, Visitor::Continuer(self.tag()));
    }

    /// Erasure takes the tags out of the log. So the link gets only one command of each kind, and its events can still
    /// be told apart.
    fn erase_a_link(&self, random: &mut StdRng) {
        let key = self.tag();
        let alias = format!("erased{key}");
        let editable = random.random_bool(0.6);
        let terms = Terms { editable, starts: (!editable).then(|| self.soon(random)), ..Terms::default() };
        let Some(id) = self.create(Some(&alias), Command::Create { key, expires: None, terms }, random)
        else {
            return;
        };
        self.visit_on_every_node(&alias, Visitor::Person);
        self.call(Some(&alias), &id, Command::Edit { tag: self.tag() }, random);
        self.visit_on_every_node(&alias, Visitor::Person);
        for _ in 0..ATTEMPTS {
            if self.call(Some(&alias), &id, Command::Erase, random) != Answer::Unknown {
                break;
            }
        }
        self.visit_on_every_node(&alias, Visitor::Person);
        self.call(Some(&alias), &id, Command::Read, random);
        self.call(Some(&alias), "", Command::Create { key: self.tag(), expires: None, terms }, random);
    }

    fn visit_on_every_node(&self, alias: &str, visitor: Visitor) {
        at_once(self.visitors.len(), |n| self.visit(&self.visitors[n], alias, visitor));
    }

    /// Retries under one key until there is an answer, and sometimes beyond. Returns the link's id.
    fn create(&self, alias: Option<&str>, command: Command, random: &mut StdRng) -> Option<String> {
        let mut created = None;
        for _ in 0..ATTEMPTS {
            match self.call(alias, "", command, random) {
                Answer::Unknown => {}
                Answer::Created { id } | Answer::Replayed { id } => {
                    self.ids.lock().extend(alias.map(|alias| (alias.to_owned(), id.clone())));
                    created = Some(id);
                    if random.random_bool(0.7) {
                        break;
                    }
                }
                _ => break,
            }
        }
        created
    }

    /// Within the run, or long after it.
    fn expiry(&self, random: &mut StdRng) -> Micros {
        if random.random_bool(0.5) { self.soon(random) } else { self.unused_time(86_400_000) }
    }

    fn soon(&self, random: &mut StdRng) -> Micros {
        self.unused_time(random.random_range(100..2500))
    }

    /// A whole millisecond that no other call names.
    fn unused_time(&self, ahead_ms: i64) -> Micros {
        let mut used = self.used_times.lock();
        (now() / 1000 + ahead_ms..).map(|ms| ms * 1000).find(|&time| used.insert(time)).expect("a free time")
    }

    fn call(&self, alias: Option<&str>, id: &str, command: Command, random: &mut StdRng) -> Answer {
        let timeout = if random.random_bool(HASTY_SHARE) { HASTY_TIMEOUT } else { CALL_TIMEOUT };
        if let Command::SetPassword { tag } | Command::Create { terms: Terms { password: Some(tag), .. }, .. } =
            command
            && let Some(alias) = alias
        {
            self.passwords.lock().entry(alias.to_owned()).or_default().push(tag);
        }
        let node = self.owners.choose(random);
        let start = now();
        let response = self
            .owners
            .send(node, |api| wire::request(api, self.hosts.domain, alias, id, command).timeout(timeout));
        let end = now();
        let answer = response.map_or(Answer::Unknown, |response| wire::read_answer(command, &response, end));
        let is_in_window = alias.is_none_or(|alias| alias.starts_with('a'));
        self.answers.fetch_add((is_in_window && answer != Answer::Unknown).into(), Relaxed);
        self.calls.lock().push(Call {
            start,
            end,
            alias: alias.map(str::to_owned),
            command,
            answer: answer.clone(),
        });
        if answer == Answer::Unknown {
            back_off(random);
        }
        answer
    }
}
