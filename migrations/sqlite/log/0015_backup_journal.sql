-- The keys of rows that have changed and are not in the backup yet. Triggers fill it while there is a backup.
CREATE TABLE backup_journal (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    -- A failover may give an id out again. With this, a late shipper cannot delete the newer entry.
    nonce    BIGINT NOT NULL DEFAULT (random()),
    relation TEXT NOT NULL,
    key1     TEXT NOT NULL,
    key2     TEXT
);

-- A file cannot be exchanged under a running server, and each start checks it.
CREATE VIEW present_server AS SELECT 'file' AS name;

-- Has a row while the store may lack what its backup has. No command is taken meanwhile.
CREATE VIEW closed_store AS
SELECT phase FROM backup_state
WHERE phase IN ('checking', 'stopped') OR phase = 'shipping' AND server <> (SELECT name FROM present_server);
