//! Clicks into hourly aggregates, and their readers.
