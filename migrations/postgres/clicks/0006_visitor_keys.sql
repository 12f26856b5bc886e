-- The secret behind visitors' hashes, for each UTC day since 1970. It is empty while it is being destroyed.
-- The table is unlogged, so no key reaches the write-ahead log, a standby or a base backup. After a crash or a
-- failover it is empty, and the nodes put back the key that they hold.
CREATE UNLOGGED TABLE visitor_keys (
    day    BIGINT PRIMARY KEY,
    secret BYTEA NOT NULL
);
