-- At most one row: where the continuous backup stands, or that the store is in recovery. backup/src/state.rs writes it.
CREATE TABLE backup_state (
    id             BIGINT PRIMARY KEY CHECK (id = 1),
    -- shipping, checking, stopped, off or recovery.
    phase          TEXT NOT NULL,
    -- NULL in a store that was restored from a file.
    url            TEXT,
    backup_id      TEXT NOT NULL,
    term           TEXT NOT NULL,
    writer         TEXT NOT NULL,
    -- The name in `present_server` when the store was last checked against its backup.
    server         TEXT NOT NULL,
    -- The last segment that was recorded here, and how far it reaches in this store's two logs.
    number         BIGINT NOT NULL,
    checksum       TEXT NOT NULL,
    shipped_at     BIGINT,
    event_position BIGINT NOT NULL,
    event_id       TEXT NOT NULL,
    click_position BIGINT NOT NULL,
    wait_ms        BIGINT NOT NULL,
    -- 1 if the store has changed in ways that no segment tells.
    has_gap        BIGINT NOT NULL DEFAULT 0,
    is_whole       BIGINT NOT NULL DEFAULT 0,
    -- The process that ships, and when it last showed that it lives.
    shipper        TEXT,
    heard_at       BIGINT NOT NULL DEFAULT 0,
    -- Other processes raise the first to ask for a round of shipping. The shipper then raises the second.
    asked          BIGINT NOT NULL DEFAULT 0,
    answered       BIGINT NOT NULL DEFAULT 0,
    error          TEXT,
    upkeep_error   TEXT
);

-- Segments with rows that this store is writing. A segment that is named here has nothing that the store lacks.
CREATE TABLE backup_intents (
    checksum TEXT PRIMARY KEY,
    number   BIGINT NOT NULL
);
