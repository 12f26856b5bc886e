-- The sources of truth for links. Times are Unix milliseconds; flags are 0 or 1.

CREATE TABLE events (
    position          INTEGER PRIMARY KEY,
    id                BLOB NOT NULL,
    stream            TEXT NOT NULL,
    version           INTEGER NOT NULL,
    type              TEXT NOT NULL,
    schema_version    INTEGER NOT NULL,
    at                INTEGER NOT NULL,
    actor             TEXT NOT NULL,
    token_id          TEXT,
    data              TEXT NOT NULL,
    affects_redirects INTEGER NOT NULL,
    -- The final judge of who owns an alias.
    UNIQUE (stream, version)
) STRICT;

-- Redirect nodes follow this index, so no number of creations delays a disable.
CREATE INDEX events_affecting_redirects ON events (position) WHERE affects_redirects = 1;

CREATE TRIGGER events_refuse_update BEFORE UPDATE ON events
BEGIN SELECT RAISE(ABORT, 'events are append-only'); END;
CREATE TRIGGER events_refuse_delete BEFORE DELETE ON events
BEGIN SELECT RAISE(ABORT, 'events are append-only'); END;

CREATE TABLE link_ids (
    id     BLOB PRIMARY KEY,
    stream TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE idempotency_records (
    owner       TEXT NOT NULL,
    key         TEXT NOT NULL,
    fingerprint BLOB NOT NULL,
    link_id     BLOB NOT NULL,
    alias       TEXT NOT NULL,
    created_at  INTEGER NOT NULL,
    PRIMARY KEY (owner, key)
) STRICT;
CREATE INDEX idempotency_records_by_age ON idempotency_records (created_at);

CREATE TABLE tokens (
    id         TEXT PRIMARY KEY,
    hash       BLOB NOT NULL UNIQUE,
    owner      TEXT NOT NULL,
    scope      TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    revoked_at INTEGER
) STRICT;

CREATE TABLE leases (
    id         BLOB PRIMARY KEY,
    name       TEXT NOT NULL,
    epoch      INTEGER NOT NULL,
    applied    INTEGER NOT NULL,
    applied_id BLOB NOT NULL,
    renewed_at INTEGER NOT NULL,
    ends_at    INTEGER NOT NULL
) STRICT;

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;

-- One row. The value is random, so that a restored store cannot come to a used epoch by counting up to it.
CREATE TABLE epoch (epoch INTEGER NOT NULL) STRICT;
INSERT INTO epoch VALUES (random() & 0xffffffffffff);
