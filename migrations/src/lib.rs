//! The database schemas and their upgrades.
