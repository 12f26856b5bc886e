//! One small interface over SQLite and PostgreSQL.
