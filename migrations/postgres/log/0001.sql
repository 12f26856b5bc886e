-- The sources of truth for links. Times are Unix milliseconds; flags are 0 or 1.

CREATE TABLE events (
    position          BIGINT PRIMARY KEY,
    id                UUID NOT NULL,
    stream            TEXT COLLATE "C" NOT NULL,
    version           BIGINT NOT NULL,
    type              TEXT NOT NULL,
    schema_version    BIGINT NOT NULL,
    at                BIGINT NOT NULL,
    actor             TEXT NOT NULL,
    token_id          TEXT,
    data              TEXT NOT NULL,
    affects_redirects BIGINT NOT NULL,
    -- The final judge of who owns an alias.
    UNIQUE (stream, version)
);

-- Redirect nodes follow this index, so no number of creations delays a disable.
CREATE INDEX events_affecting_redirects ON events (position) WHERE affects_redirects = 1;

CREATE FUNCTION events_refuse_change() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN RAISE EXCEPTION 'events are append-only'; END $$;
CREATE TRIGGER events_are_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON events
FOR EACH STATEMENT EXECUTE FUNCTION events_refuse_change();

CREATE TABLE link_ids (
    id     UUID PRIMARY KEY,
    stream TEXT NOT NULL
);

CREATE TABLE idempotency_records (
    owner       TEXT COLLATE "C" NOT NULL,
    key         TEXT COLLATE "C" NOT NULL,
    fingerprint BYTEA NOT NULL,
    link_id     UUID NOT NULL,
    alias       TEXT NOT NULL,
    created_at  BIGINT NOT NULL,
    PRIMARY KEY (owner, key)
);
CREATE INDEX idempotency_records_by_age ON idempotency_records (created_at);

CREATE TABLE tokens (
    id         TEXT PRIMARY KEY,
    hash       BYTEA NOT NULL UNIQUE,
    owner      TEXT NOT NULL,
    scope      TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT
);

CREATE TABLE leases (
    id         UUID PRIMARY KEY,
    name       TEXT NOT NULL,
    epoch      BIGINT NOT NULL,
    applied    BIGINT NOT NULL,
    applied_id UUID NOT NULL,
    renewed_at BIGINT NOT NULL,
    ends_at    BIGINT NOT NULL
);

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

-- One row. The value is random, so that a restored store cannot come to a used epoch by counting up to it.
CREATE TABLE epoch (epoch BIGINT NOT NULL);
INSERT INTO epoch VALUES (floor(random() * 2 ^ 48));
