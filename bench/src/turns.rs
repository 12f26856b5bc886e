//! Short runs in turns, for differences that are smaller than the machine's drift.

use std::time::Duration;

use linkstone_tests::Server;

use crate::{machine, report::median, wrk::Run};

#[derive(Clone, Copy)]
pub struct Turn {
    pub run: Run,
    cpu_time: Duration,
}

/// One side's turns, a round each.
pub struct Turns(Vec<Turn>);

impl Turn {
    /// Its CPU time includes the work that the server puts off until just after the load.
    pub fn take(server: &Server, load: impl FnOnce() -> Run) -> Self {
        let before = machine::cpu_time(server.id());
        let run = load();
        machine::wait_until_idle(server.id());
        Self { run, cpu_time: machine::cpu_time(server.id()) - before }
    }

    pub fn rate(self) -> f64 {
        self.run.per_second
    }

    pub fn cpu_micros(self) -> f64 {
        self.cpu_time.as_secs_f64() * 1e6 / self.run.answers as f64
    }
}

/// Every other round goes backwards, so that a steady drift favours no side.
pub fn alternate<const SIDES: usize>(rounds: usize, take_turn: impl Fn(usize) -> Turn) -> [Turns; SIDES] {
    let mut sides = [(); SIDES].map(|()| Turns(Vec::new()));
    for round in 0..rounds {
        for n in 0..SIDES {
            let side = if round % 2 == 0 { n } else { SIDES - 1 - n };
            sides[side].0.push(take_turn(side));
        }
    }
    sides
}

impl Turns {
    pub fn median(&self, figure: fn(Turn) -> f64) -> f64 {
        median(self.0.iter().copied().map(figure))
    }

    /// The median of the rounds' own ratios, and in parentheses the lowest and the highest.
    pub fn ratio_to(&self, baseline: &Self, figure: fn(Turn) -> f64) -> String {
        let ratios = || self.0.iter().zip(&baseline.0).map(|(&own, &other)| figure(own) / figure(other));
        let (lowest, highest) = (ratios().fold(f64::INFINITY, f64::min), ratios().fold(0.0, f64::max));
        format!("{:.3} ({lowest:.2} to {highest:.2})", median(ratios()))
    }
}
