//! How far the service's idea of the time may be from the true time, given the jumps of a run.

use crate::chaos::history::{Call, Jump, Micros};

const SECOND: Micros = 1_000_000;
/// A reading of a clock is used for 2 s, and a node that is cut off goes on with it for its lease of 3 s.
const READING_LINGERS: Micros = 6 * SECOND;
/// A jump up to this size may be taken for a correction, or for the length of a restart. A larger one would have to
/// last longer than any fault does.
pub const LARGEST_BELIEVED: Micros = 120 * SECOND;
/// Setting a clock takes a moment, within the recorded times of its jump.
const SETTING_TAKES: Micros = SECOND / 10;
/// Far more than a lease.
const LATEST_ENFORCEMENT: Micros = 30 * SECOND;

#[derive(Clone, Copy, Default)]
pub struct Clocks<'h>(pub &'h [Jump]);

/// How wrong the store's clock may have seemed during a call or a visit. None of these is negative.
#[derive(Clone, Copy, Debug, Default)]
pub struct Skew {
    pub behind: Micros,
    pub ahead: Micros,
    /// The part of `ahead` on which something irreversible may rest.
    pub believed_ahead: Micros,
}

impl Clocks<'_> {
    pub fn skew(self, start: Micros, end: Micros) -> Skew {
        let offsets = || self.felt(None, start, end).map(|jump| jump.offset).chain([0]);
        Skew {
            behind: -offsets().min().unwrap_or(0),
            ahead: offsets().max().unwrap_or(0),
            believed_ahead: offsets().filter(|&offset| offset <= LARGEST_BELIEVED).max().unwrap_or(0),
        }
    }

    /// A node cannot tell a step forward of its own clock from a suspension, so it may end a link early until it has
    /// asked the primary. The end of a jump back is such a step too.
    pub fn node_ahead(self, node: usize, start: Micros, end: Micros) -> Micros {
        self.felt(Some(node), start, end).map(|jump| jump.offset.abs()).max().unwrap_or(0)
    }

    /// The earliest true time of a lapse that is dated `at`.
    pub fn lapse_time(self, at: Micros) -> Micros {
        at - self.skew(at - LARGEST_BELIEVED, at).believed_ahead
    }

    /// The earliest true time of an event that is dated `at`, and that a call first asked for at `asked`.
    pub fn event_time(self, at: Micros, asked: Micros) -> Micros {
        if self.skew(asked, at.max(asked)).ahead > 0 { asked } else { at.max(asked) }
    }

    /// The true time of a call's `in_force`. A 202 names it by the primary's clock at some moment of the call.
    pub fn in_force_time(self, call: &Call, in_force: Micros) -> Micros {
        if in_force == call.end {
            return in_force;
        }
        let during = || self.felt(None, call.start, call.end).filter(|jump| call.start <= jump.end);
        let was_wrong_throughout = during()
            .any(|jump| jump.start + SETTING_TAKES < call.start && call.end + SETTING_TAKES < jump.end);
        let offsets = during().map(|jump| jump.offset).chain((!was_wrong_throughout).then_some(0));
        let latest = call.end + LATEST_ENFORCEMENT;
        offsets.map(|offset| in_force - offset).filter(|&time| time <= latest).max().unwrap_or(latest)
    }

    fn felt(self, process: Option<usize>, start: Micros, end: Micros) -> impl Iterator<Item = Jump> {
        let is_felt = move |jump: &Jump| {
            jump.process == process && jump.start <= end && start <= jump.end + READING_LINGERS
        };
        self.0.iter().copied().filter(is_felt)
    }
}
