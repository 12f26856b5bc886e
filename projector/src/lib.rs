//! The links read model in SQL and Redis.
