//! Server-rendered pages over the same commands and queries.
