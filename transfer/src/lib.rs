//! Reads and writes other shorteners' files.
