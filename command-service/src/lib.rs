//! The owner API: commands, queries, tokens and limits.
