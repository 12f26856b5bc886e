//! While segments are merged and rebuilt, a report neither loses a click that it has shown nor has one too many.

use std::collections::HashMap;

use super::{
    Rule, Violation,
    clocks::{Clocks, LARGEST_BELIEVED},
};
use crate::chaos::history::{History, REPORTED, Report, Seen, Visit};

pub(super) fn check(history: &History, clocks: Clocks) -> Vec<Violation> {
    let visits = history.visits.iter().filter(|visit| visit.alias == REPORTED && may_count(visit));
    let mut starts = Vec::from_iter(visits.map(|visit| visit.start));
    starts.sort_unstable();

    let mut found = Vec::new();
    let mut last: Option<&Report> = None;
    for report in &history.reports {
        let Some(total) = report.total else { continue };
        let at_most = starts.partition_point(|&start| start <= report.end) as u64;
        if total > at_most {
            found.push(Rule::ExtraClicks.broken(format!("{report:?} after at most {at_most} redirects")));
        }
        // A report leaves out what its clock takes for the future.
        let skew = clocks.skew(report.start, report.end);
        if skew.behind > 0 || skew.ahead > 0 {
            continue;
        }
        if let Some(last) = last.replace(report).filter(|last| last.total > report.total) {
            // A failover may lose a flush that the standby had not confirmed. Its clicks are counted again.
            if !history.failovers.iter().any(|&(start, end)| start <= report.end && last.start <= end) {
                found.push(Rule::ReportDiffers.broken(format!("{report:?} follows {last:?}")));
            }
        }
    }
    found
}

/// The lifetime total is held against the redirects, so this holds the reports against them too. A report lacks only clicks
/// that are still in the future, because the store's clock was far ahead when they were made.
pub fn check_final_reports(history: &History) -> Vec<Violation> {
    let clocks = Clocks(&history.jumps);
    let mut dated_ahead = HashMap::<&str, u64>::new();
    for visit in history.visits.iter().filter(|visit| may_count(visit)) {
        if clocks.skew(visit.start, visit.end).ahead > LARGEST_BELIEVED {
            *dated_ahead.entry(&visit.alias).or_default() += 1;
        }
    }
    let mut found = Vec::new();
    for (alias, link) in history.links.iter().flatten() {
        let at_least = link.clicks.saturating_sub(dated_ahead.get(alias.as_str()).copied().unwrap_or(0));
        if let Some(reported) = link.reported.filter(|total| !(at_least..=link.clicks).contains(total)) {
            found.push(
                Rule::ReportDiffers
                    .broken(format!("{alias}: the report has {reported} of {} clicks", link.clicks)),
            );
        }
    }
    found
}

fn may_count(visit: &Visit) -> bool {
    matches!(visit.seen, Seen::Redirect(_) | Seen::NoAnswer)
}
