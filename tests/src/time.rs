//! Waiting for conditions, and for times that the service has named.

use std::{
    fmt::Debug,
    panic,
    sync::Barrier,
    thread,
    time::{Duration, Instant},
};

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::Value;

/// How long anything may take before it counts as stuck. Generous, because only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// Waits until `holds` is true. `what` completes "timed out waiting until".
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    eventually_some(what, || holds().then_some(()));
}

/// Waits until `attempt` gives something.
#[track_caller]
pub fn eventually_some<T>(what: &str, attempt: impl FnMut() -> Option<T>) -> T {
    let Some(found) = poll(attempt) else { panic!("timed out waiting until {what}") };
    found
}

/// Waits until `read` gives `expected`, and shows the last value if it never does.
#[track_caller]
pub fn eventually_eq<T: PartialEq<E> + Debug, E: Debug>(mut read: impl FnMut() -> T, expected: E) {
    if poll(|| (read() == expected).then_some(())).is_none() {
        assert_eq!(read(), expected, "timed out waiting for these to be equal");
    }
}

fn poll<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + PATIENCE;
    let mut pause = FIRST_PAUSE;
    loop {
        match attempt() {
            None if Instant::now() < deadline => thread::sleep(pause),
            outcome => return outcome,
        }
        pause = LONGEST_PAUSE.min(pause * 3 / 2);
    }
}

/// Runs `job(0)` to `job(count - 1)` on threads that start together, and returns the results in that order.
pub fn at_once<T: Send>(count: usize, job: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let start = Barrier::new(count);
    let when_all_are_ready = |n| {
        start.wait();
        job(n)
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..count).map(|n| scope.spawn(move || when_all_are_ready(n))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap_or_else(|p| panic::resume_unwind(p))).collect()
    })
}

/// The time this many seconds ahead, as the API takes it.
pub fn from_now(seconds: u64) -> String {
    (Utc::now() + Duration::from_secs(seconds)).to_rfc3339_opts(SecondsFormat::Millis, true)
}

/// A time in an answer.
#[track_caller]
pub fn time_of(field: &Value) -> DateTime<Utc> {
    let Some(Ok(time)) = field.as_str().map(str::parse) else { panic!("{field} is not a time") };
    time
}

pub fn sleep_until(time: DateTime<Utc>) {
    while let Ok(left) = (time - Utc::now()).to_std() {
        thread::sleep(left);
    }
}
