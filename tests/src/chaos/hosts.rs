//! The names under which a run's links answer. An admin adds more while faults strike, and each needs a certificate.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use super::{
    balancer::{Balancer, back_off},
    fleet::machine,
    history::{Handshake, HostAnswer, HostChange, Shown, now},
    wire,
};
use crate::{Client, Pebble, TlsClient, TlsConnection, eventually};

const ADDED_DOMAIN: &str = "go.example";
const HOST_OF_THE_DEFAULT_DOMAIN: &str = "s.example";
const ADD_EVERY: Duration = Duration::from_secs(8);
/// A list that got no answer may still be on its way, and would take the next host out again.
const AFTER_AN_UNKNOWN: Duration = Duration::from_secs(15);
const MOST_ADDED: usize = 16;
const CALL_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Hosts {
    /// The domain of the run's links. `None` is the default one.
    pub domain: Option<&'static str>,
    pub tls_nodes: Vec<(usize, TlsClient)>,
    /// The domain's hosts. Only the last may not be in force yet.
    names: Mutex<Vec<(String, bool)>>,
    next_change: Mutex<Instant>,
    pub changes: Mutex<Vec<HostChange>>,
    pub handshakes: Mutex<Vec<Handshake>>,
}

impl Hosts {
    pub fn new(seed: u64, tls_nodes: Vec<(usize, TlsClient)>) -> Self {
        let domain = (seed / 4 % 2 == 1).then_some(ADDED_DOMAIN);
        let host = domain.unwrap_or(HOST_OF_THE_DEFAULT_DOMAIN).to_owned();
        Self {
            domain,
            tls_nodes,
            names: Mutex::new(vec![(host.clone(), true)]),
            next_change: Mutex::new(Instant::now()),
            changes: Mutex::new(vec![HostChange { end: 0, host, answer: HostAnswer::InForce }]),
            handshakes: Mutex::default(),
        }
    }

    /// Sets up both domains, and waits until every node has the first certificate.
    pub fn set_up(&self, pebble: &Pebble, admin: &Client) {
        let domains = [
            (ADDED_DOMAIN, ADDED_DOMAIN, json!({})),
            ("default", HOST_OF_THE_DEFAULT_DOMAIN, json!({"also": [HOST_OF_THE_DEFAULT_DOMAIN]})),
        ];
        for (n, (name, host, settings)) in domains.into_iter().enumerate() {
            self.point(pebble, host, n);
            eventually("the domain is in force", || {
                let answer = admin.put(&format!("/v1/domains/{name}"), settings.clone());
                matches!(answer.status, 200 | 201) && answer.json()["enforced_by"].is_null()
            });
        }
        for node in &self.tls_nodes {
            eventually("the node has a certificate", || self.shake_hands(node, &self.first()).is_some());
        }
    }

    pub fn first(&self) -> String {
        self.names.lock()[0].0.clone()
    }

    /// Any of the domain's hosts, also one that is just being added.
    pub fn any(&self, random: &mut StdRng) -> String {
        let host = self.names.lock().choose(random).expect("a host").0.clone();
        maybe_with_www(host, random)
    }

    pub fn any_in_force(&self, random: &mut StdRng) -> String {
        let names = self.names.lock();
        let in_force = &names[..names.partition_point(|(_, is_in_force)| *is_in_force)];
        maybe_with_www(in_force.choose(random).expect("a host").0.clone(), random)
    }

    /// One under which no link of the run may answer.
    pub fn foreign(&self, random: &mut StdRng) -> String {
        let other_domain = if self.domain.is_some() { HOST_OF_THE_DEFAULT_DOMAIN } else { ADDED_DOMAIN };
        (if random.random_bool(0.7) { other_domain } else { "stranger.example" }).to_owned()
    }

    /// If it is time, sends the list with one more host, or again the one that is not in force yet.
    pub fn add_one(&self, pebble: &Pebble, api: &Balancer, random: &mut StdRng) {
        let mut names = self.names.lock().clone();
        if names.last().is_some_and(|(_, is_in_force)| *is_in_force) {
            if Instant::now() < *self.next_change.lock() || names.len() > MOST_ADDED {
                return;
            }
            let host = format!("h{}.example", names.len());
            self.point(pebble, &host, names.len());
            names.push((host, false));
            self.names.lock().clone_from(&names);
            *self.next_change.lock() = Instant::now() + ADD_EVERY;
        }
        let also = Vec::from_iter(names.iter().map(|(host, _)| host).filter(|host| *host != ADDED_DOMAIN));
        let route = format!("/v1/domains/{}", self.domain.unwrap_or("default"));
        let response = api.send(api.choose(random), |node| {
            node.request("PUT", &route).json(json!({"also": also})).timeout(CALL_TIMEOUT)
        });
        let answer = match response {
            None => HostAnswer::Unknown,
            Some(response) if !matches!(response.status, 200 | 202) => {
                HostAnswer::Unexpected(format!("{response:?}"))
            }
            Some(response) if response.json()["enforced_by"] == Value::Null => HostAnswer::InForce,
            Some(_) => HostAnswer::Pending,
        };
        let last = names.len() - 1;
        self.changes.lock().push(HostChange {
            end: now(),
            host: names[last].0.clone(),
            answer: answer.clone(),
        });
        if answer == HostAnswer::Unknown {
            *self.next_change.lock() = Instant::now() + AFTER_AN_UNKNOWN;
        }
        if answer == HostAnswer::InForce {
            self.names.lock()[last].1 = true;
        } else {
            back_off(random);
        }
    }

    pub fn shake_hands(&self, (node, client): &(usize, TlsClient), host: &str) -> Option<TlsConnection> {
        let start = now();
        let connection = client.connect(host);
        let shown = connection.as_ref().map_or_else(wire::read_failed_handshake, |_| Shown::Trusted);
        self.handshakes.lock().push(Handshake {
            start,
            end: now(),
            node: *node,
            host: host.to_owned(),
            shown,
        });
        connection.ok()
    }

    /// The nodes take turns to get a host's challenges.
    fn point(&self, pebble: &Pebble, host: &str, turn: usize) {
        let address = machine(self.tls_nodes[turn % self.tls_nodes.len()].0);
        pebble.point(host, address);
        pebble.point(&format!("www.{host}"), address);
    }
}

fn maybe_with_www(host: String, random: &mut StdRng) -> String {
    if random.random_bool(0.2) { format!("www.{host}") } else { host }
}
