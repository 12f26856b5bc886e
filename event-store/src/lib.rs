//! The sources of truth: link log, click log, tokens and leases.
