-- The keys of rows that have changed and are not in the backup yet. Triggers fill it while there is a backup.
CREATE TABLE backup_journal (
    id       BIGSERIAL PRIMARY KEY,
    -- A failover may give an id out again. With this, a late shipper cannot delete the newer entry.
    nonce    BIGINT NOT NULL DEFAULT (floor(random() * 2 ^ 52)),
    relation TEXT NOT NULL,
    key1     TEXT NOT NULL,
    key2     TEXT
);

-- It changes with every event that can take commits away: a failover, a restart, or a restored dump.
CREATE VIEW present_server AS
SELECT concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), oid, 'backup_state'::regclass::oid) AS name
FROM pg_database WHERE datname = current_database();

-- Has a row while the store may lack what its backup has. No command is taken meanwhile.
CREATE VIEW closed_store AS
SELECT phase FROM backup_state
WHERE phase IN ('checking', 'stopped') OR phase = 'shipping' AND server <> (SELECT name FROM present_server);
