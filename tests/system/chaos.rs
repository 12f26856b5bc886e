//! A short run under faults in each mode. `scripts/chaos` makes long ones.

use std::time::Duration;

use linkstone_tests::chaos::{Losses, Mode, Run, check};

#[test]
#[ignore = "needs Pebble and a C compiler"]
fn embedded() {
    keeps_its_promises(Run { seed: 1, duration: Duration::from_secs(15), mode: Mode::Embedded, pace: 1 });
}

#[test]
#[ignore = "needs PostgreSQL, Redis, Pebble and a C compiler"]
fn cluster() {
    keeps_its_promises(Run { seed: 2, duration: Duration::from_secs(20), mode: Mode::Cluster, pace: 1 });
}

#[test]
fn embedded_store_lost_in_each_way() {
    let report = Losses { seed: 1, count: 4, is_embedded: true }.run();
    assert!(report.violations.is_empty(), "{:#?}", report.violations);
}

#[test]
#[ignore = "needs PostgreSQL and minio"]
fn cluster_store_lost_in_each_way() {
    let report = Losses { seed: 2, count: 4, is_embedded: false }.run();
    assert!(report.violations.is_empty(), "{:#?}", report.violations);
}

fn keeps_its_promises(run: Run) {
    let (history, logs) = run.record();
    let violations = check(&history);
    assert!(violations.is_empty(), "{logs}\n{run:?}\n{history}\n{violations:#?}");
    let has_worked = history.redirects() > 0 && history.merged_layers > 0;
    assert!(has_worked && !history.faults.is_empty(), "the run proves nothing:\n{history}");
}
