//! Chooses the command node for an owner's call, as a load balancer with health checks does.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread::sleep,
    time::{Duration, Instant},
};

use rand::{RngExt, rngs::StdRng, seq::IteratorRandom};

use crate::{Client, Request, Response};

const CHECK_EVERY: Duration = Duration::from_millis(100);
const CHECK_TIMEOUT: Duration = Duration::from_millis(500);
/// After this long a call is sent to a node that seems down.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// An owner's pause after a call that has failed. A 503 asks for a second.
const BACK_OFF_MS: std::ops::Range<u64> = 200..1200;

/// Only a call that fails takes a node out, so no fault is hidden from the calls.
pub struct Balancer {
    nodes: Vec<(Client, AtomicBool)>,
}

impl Balancer {
    pub fn new(nodes: Vec<Client>) -> Self {
        Self { nodes: nodes.into_iter().map(|node| (node, AtomicBool::new(true))).collect() }
    }

    pub fn first(&self) -> &Client {
        &self.nodes[0].0
    }

    /// Waits for a node that is up, and returns its number.
    pub fn choose(&self, random: &mut StdRng) -> usize {
        let began = Instant::now();
        loop {
            if let Some(up) = (0..self.nodes.len()).filter(|&n| self.nodes[n].1.load(Relaxed)).choose(random)
            {
                return up;
            }
            if began.elapsed() > LONGEST_WAIT {
                return random.random_range(0..self.nodes.len());
            }
            sleep(CHECK_EVERY / 4);
        }
    }

    /// `None` if the outcome is unknown. The caller should then [`back_off`].
    pub fn send<'a>(
        &'a self,
        node: usize,
        request: impl FnOnce(&'a Client) -> Request<'a>,
    ) -> Option<Response> {
        let (client, is_up) = &self.nodes[node];
        let response = request(client).try_send().ok().filter(|response| response.status != 503);
        is_up.fetch_and(response.is_some(), Relaxed);
        response
    }

    /// One round of health checks, and the pause after it.
    pub fn check_health(&self) {
        for (client, is_up) in self.nodes.iter().filter(|(_, is_up)| !is_up.load(Relaxed)) {
            let answer = client.request("GET", "/readyz").timeout(CHECK_TIMEOUT).try_send();
            is_up.store(answer.is_ok_and(|answer| answer.status == 200), Relaxed);
        }
        sleep(CHECK_EVERY);
    }
}

pub fn back_off(random: &mut StdRng) {
    sleep(Duration::from_millis(random.random_range(BACK_OFF_MS)));
}
