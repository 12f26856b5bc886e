-- What `backup_journal` is for the primary, for the feeds' tables.
CREATE TABLE feed_journal (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    -- A failover may give an id out again. With this, a late shipper cannot delete the newer entry.
    nonce    BIGINT NOT NULL DEFAULT (random()),
    relation TEXT NOT NULL,
    key1     TEXT NOT NULL,
    key2     TEXT
);
