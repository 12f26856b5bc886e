//! Hosts, certificates and reports.

use super::*;
use crate::chaos::history::{Handshake, HostAnswer, HostChange, REPORTED, Report, Shown};

impl History {
    /// Moves the last visit to this host. `h.example` is asked for at 5, and in force at 10.
    fn under(mut self, host: &str) -> Self {
        let change = |end, answer| HostChange { end: end * SECOND, host: "h.example".into(), answer };
        self.host_changes = vec![change(5, HostAnswer::Pending), change(10, HostAnswer::InForce)];
        self.visits.last_mut().unwrap().host = host.into();
        self
    }
}

#[test]
fn a_link_answers_under_its_domains_hosts_once_they_are_in_force_and_under_no_other() {
    created(None).visit(9, Seen::NotFound).under("h.example").breaks(&[]);
    created(None).visit(11, Seen::NotFound).under("www.h.example").breaks(&[FalseNotFound]);
    disabled(3).redirect(12).under("h.example").breaks(&[ForbiddenRedirect]);
    created(None).visit(11, Seen::NotFound).under("other.example").breaks(&[]);
    created(None).redirect(11).under("other.example").breaks(&[WrongHost, ExtraClicks]);
}

#[test]
fn a_node_that_has_shown_a_certificate_goes_on_showing_it() {
    let after_a_good_one = |start, node, shown| {
        let handshake =
            |start, node, shown| Handshake { start, end: start + 1, node, host: "h".into(), shown };
        let handshakes = vec![handshake(5, 0, Shown::Trusted), handshake(start, node, shown)];
        History { handshakes, ..History::default() }
    };
    after_a_good_one(1, 0, Shown::Alert).breaks(&[]);
    after_a_good_one(9, 1, Shown::Alert).breaks(&[]);
    after_a_good_one(9, 0, Shown::NoAnswer).breaks(&[]);
    after_a_good_one(9, 0, Shown::Alert).breaks(&[CertificateLost]);
    after_a_good_one(1, 0, Shown::Unexpected("expired".into())).breaks(&[UnexpectedAnswer]);
}

#[test]
fn a_report_never_falls_never_runs_ahead_and_ends_at_the_lifetime_total() {
    let reports = |totals: [u64; 2]| {
        let mut history = History { links: None, ..created(None).redirect(2).redirect(15) };
        history.visits.iter_mut().for_each(|visit| visit.alias = REPORTED.into());
        let report = |(at, total)| Report { start: at * SECOND, end: (at + 1) * SECOND, total: Some(total) };
        History { reports: [10, 20].into_iter().zip(totals).map(report).collect(), ..history }
    };
    reports([1, 2]).breaks(&[]);
    reports([2, 2]).breaks(&[ExtraClicks]);
    reports([1, 0]).breaks(&[ReportDiffers]);
    reports([1, 0]).failover(12, 14).breaks(&[]);
    reports([1, 0]).failover(2, 4).breaks(&[ReportDiffers]);

    let mut history = created(None).redirect(2);
    history.link().reported = Some(0);
    history.clone().jump(1, 4, DAY, None).breaks(&[]);
    history.clone().jump(1, 4, DAY, Some(0)).breaks(&[ReportDiffers]);
    history.breaks(&[ReportDiffers]);
}
