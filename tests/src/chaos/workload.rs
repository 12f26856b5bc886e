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
    history::{Answer, Call, Command, Micros, Seen, Terms, Visit, Visitor, now},
    wire,
};
use crate::{Client, at_once};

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
const ATTEMPTS: usize = 6;
const LARGEST_VISIT_LIMIT: usize = 5;
/// Between two links that are used up or erased.
const SHORT_LIFE_PAUSE: Duration = Duration::from_millis(400);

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
    used_times: Mutex<HashSet<Micros>>,
    /// The aliases for which an owner has sent a freeze.
    freezes: Mutex<HashSet<String>>,
    /// For each alias, every password that an owner has tried to set.
    passwords: Mutex<HashMap<String, Vec<u64>>>,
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
            used_times: Mutex::default(),
            freezes: Mutex::default(),
            passwords: Mutex::default(),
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
                        Some(node) => self.act_as_visitor(node, &mut random),
                        None => self.act_as_owner(&mut random),
                    }
                    let longest_ms = if visitor.is_some() { VISITOR_PAUSE_MS } else { OWNER_PAUSE_MS };
                    thread::sleep(Duration::from_millis(random.random_range(0..longest_ms)));
                }
            });
        }
        let mut random = StdRng::from_rng(&mut seeds);
        scope.spawn(move || {
            let lives = [Self::use_up_a_link, Self::erase_a_link].into_iter().cycle();
            for life in lives.take_while(|_| self.started.elapsed() < self.duration) {
                life(self, &mut random);
                thread::sleep(SHORT_LIFE_PAUSE);
            }
        });
    }

    pub fn visit(&self, (node, client): &(usize, Client), alias: &str, visitor: Visitor) -> Seen {
        let (start, seen, end) = (now(), wire::visit(client, alias, visitor), now());
        let visit = Visit { start, end, node: *node, alias: alias.to_owned(), visitor, seen: seen.clone() };
        self.visits.lock().push(visit);
        seen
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
            .filter(|_| random.random_bool(0.1))
            .and_then(|all| all[all.len().saturating_sub(2)..].choose(random).copied());
        self.visit(node, &alias, guess.map_or(Visitor::Person, Visitor::Guesser));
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
                Answer::Unknown => {
                    thread::sleep(Duration::from_millis(random.random_range(0..OWNER_PAUSE_MS)))
                }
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
        let timeout = Duration::from_millis(*CALL_TIMEOUTS_MS.choose(random).expect("time-outs"));
        if let Command::SetPassword { tag } | Command::Create { terms: Terms { password: Some(tag), .. }, .. } =
            command
            && let Some(alias) = alias
        {
            self.passwords.lock().entry(alias.to_owned()).or_default().push(tag);
        }
        let request = wire::request(self.owners.choose(random).expect("a command node"), alias, id, command);
        let (start, response, end) = (now(), request.timeout(timeout).try_send(), now());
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
        answer
    }
}
