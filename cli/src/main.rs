//! A self-hosted, event-sourced URL shortener.

fn main() {}
