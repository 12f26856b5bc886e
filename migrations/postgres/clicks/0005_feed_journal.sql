-- What `backup_journal` is for the primary, for the feeds' tables.
CREATE TABLE feed_journal (
    id       BIGSERIAL PRIMARY KEY,
    -- A failover may give an id out again. With this, a late shipper cannot delete the newer entry.
    nonce    BIGINT NOT NULL DEFAULT (floor(random() * 2 ^ 52)),
    relation TEXT NOT NULL,
    key1     TEXT NOT NULL,
    key2     TEXT
);
