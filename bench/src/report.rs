//! Medians and Markdown tables.

use std::time::{Duration, Instant};

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    percentile(values, 50)
}

pub fn percentile(values: impl IntoIterator<Item = f64>, percent: usize) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent / 100).min(values.len() - 1)]
}

pub fn timed<T>(work: impl FnOnce() -> T) -> Duration {
    let began = Instant::now();
    work();
    began.elapsed()
}

pub fn milliseconds<T>(work: impl FnOnce() -> T) -> f64 {
    timed(work).as_secs_f64() * 1e3
}

/// Starts a table. `headings` and every later row have ` | ` between their cells.
pub fn table(headings: &str) {
    println!("\n| {headings} |\n|{}", " --- |".repeat(headings.split('|').count()));
}
