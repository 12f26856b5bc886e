//! The Linkstone processes of a run, with their clocks and links, and how each fault is done to them.

use std::{collections::HashMap, mem, os::unix::process::ExitStatusExt, sync::Arc, thread, time::Duration};

use chrono::TimeDelta;
use rustix::process::Signal;

use super::{
    faults::Victim,
    history::now,
    schedule::{Kind, Planned, Target},
};
use crate::{FakeClock, Fault, Proxy, Server};

const SLOW_LINK: Duration = Duration::from_millis(80);
/// Time for the node to confirm changes that the copy lacks.
const COPY_AGE: Duration = Duration::from_millis(400);

pub struct Processes {
    pub nodes: Vec<Node>,
    pub proxies: Arc<HashMap<Target, Proxy>>,
    pub clocks: HashMap<Target, FakeClock>,
    /// Deaths by a signal that no fault sent. They leave nothing in a log.
    pub crashes: Vec<String>,
}

pub struct Node {
    pub roles: &'static str,
    pub server: Server,
    stays_down: bool,
    is_meant_to_end: bool,
}

impl Node {
    pub fn new(roles: &'static str, server: Server) -> Self {
        Self { roles, server, stays_down: false, is_meant_to_end: false }
    }

    fn is_running(&self) -> bool {
        self.server.exit_status().is_none()
    }

    /// Returns whether it was running.
    fn kill(&mut self) -> bool {
        let was_running = self.is_running();
        self.is_meant_to_end |= was_running;
        self.server.kill();
        was_running
    }

    /// A service manager asks only once. Returns whether this was that once.
    fn terminate(&mut self) -> bool {
        if self.is_meant_to_end || !self.is_running() {
            return false;
        }
        self.is_meant_to_end = true;
        self.server.signal(Signal::TERM);
        true
    }
}

impl Processes {
    /// Starts what has ended, as a service manager does.
    pub fn supervise(&mut self) {
        for (n, node) in self.nodes.iter_mut().enumerate().filter(|(_, node)| !node.stays_down) {
            let Some(status) = node.server.exit_status() else { continue };
            if !mem::take(&mut node.is_meant_to_end) && status.signal().is_some() {
                self.crashes.push(format!("process {n} died at {} of {status}, which no fault sent", now()));
            }
            node.server.respawn();
        }
    }

    pub fn is_ready(&self) -> bool {
        let is_ready = |node: &Node| {
            node.server.visitor.request("GET", "/readyz").try_send().is_ok_and(|answer| answer.status == 200)
        };
        self.nodes.iter().all(is_ready)
    }

    pub fn logs(&self) -> String {
        let log =
            |(n, node): (usize, &Node)| format!("---- process {n}: {}\n{}", node.roles, node.server.log());
        self.nodes.iter().enumerate().map(log).collect()
    }

    fn restart_cut_off(&mut self, n: usize, kind: Kind) {
        let copy = (kind == Kind::RestartFromCopy).then(|| self.nodes[n].server.copy_saved_lease());
        if copy.is_some() {
            thread::sleep(COPY_AGE);
        }
        self.proxies[&Target::LinkToPostgres(n)].inject(Fault::Cut);
        self.nodes[n].kill();
        if let Some(copy) = copy {
            self.nodes[n].server.put_back_saved_lease(&copy);
        }
        self.supervise();
    }
}

impl Victim for Processes {
    fn begin(&mut self, Planned { kind, target, jump, .. }: Planned) -> bool {
        match (kind, target) {
            (Kind::Kill, Target::Process(n)) => {
                self.nodes[n].stays_down = true;
                self.nodes[n].kill()
            }
            (Kind::Terminate, Target::Process(n)) => self.nodes[n].terminate(),
            (Kind::Pause, Target::Process(n)) => {
                self.nodes[n].server.pause();
                self.nodes[n].is_running()
            }
            (Kind::RestartCutOff | Kind::RestartFromCopy, Target::LinkToPostgres(n)) => {
                self.restart_cut_off(n, kind);
                true
            }
            (Kind::JumpClock, _) => {
                self.clocks[&target].set_offset(jump);
                !matches!(target, Target::ClockOf(n) if !self.nodes[n].is_running())
            }
            _ => {
                break_link(&self.proxies[&target], kind);
                false
            }
        }
    }

    fn end(&mut self, Planned { kind, target, .. }: Planned) -> bool {
        match (kind, target) {
            (Kind::Kill, Target::Process(n)) => self.nodes[n].stays_down = false,
            (Kind::Pause, Target::Process(n)) => self.nodes[n].server.resume(),
            (Kind::JumpClock, _) => self.clocks[&target].set_offset(TimeDelta::zero()),
            _ => {}
        }
        let Some(proxy) = self.proxies.get(&target) else { return false };
        proxy.heal();
        proxy.take_harm()
    }

    fn tend(&mut self) {
        self.supervise();
    }
}

fn break_link(proxy: &Proxy, kind: Kind) {
    proxy.take_harm();
    match kind {
        Kind::Cut => proxy.inject(Fault::Cut),
        Kind::BlackHole => proxy.inject(Fault::BlackHole),
        Kind::Slow => proxy.inject(Fault::Delay(SLOW_LINK)),
        Kind::LoseReplies => proxy.inject(Fault::LoseReplies),
        Kind::LoseCommitReply => proxy.lose_reply_to(b"COMMIT\0"),
        _ => unreachable!("{kind:?} cannot strike a link"),
    }
}
