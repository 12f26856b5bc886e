//! Bounds the handshakes that are under way. A newcomer ends the oldest, so clients that stall keep nobody out.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use tokio::sync::oneshot;

pub struct Queue {
    limit: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    arrivals: u64,
    /// By arrival. Dropping a sender ends its handshake.
    under_way: BTreeMap<u64, oneshot::Sender<()>>,
}

pub struct Place<'q> {
    queue: &'q Queue,
    arrival: u64,
    /// Ends when the place is lost.
    pub lost: oneshot::Receiver<()>,
}

impl Queue {
    pub fn new(limit: usize) -> Self {
        Self { limit, state: Mutex::default() }
    }

    pub fn enter(&self) -> Place<'_> {
        let (sender, lost) = oneshot::channel();
        let mut state = self.state.lock();
        if state.under_way.len() >= self.limit {
            state.under_way.pop_first();
        }
        state.arrivals += 1;
        let arrival = state.arrivals;
        state.under_way.insert(arrival, sender);
        Place { queue: self, arrival, lost }
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.queue.state.lock().under_way.remove(&self.arrival);
    }
}
