//! Audit, verify, backup and restore.
