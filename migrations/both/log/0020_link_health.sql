ALTER TABLE owner_settings ADD COLUMN check_destinations BIGINT NOT NULL DEFAULT 0;

-- What the latest check of a link's destinations found. It holds no URL, only a checksum of them.
CREATE TABLE link_health (
    link_id TEXT PRIMARY KEY,
    link_key TEXT NOT NULL,
    owner TEXT NOT NULL,
    checksum BIGINT NOT NULL,
    state TEXT NOT NULL,
    reason TEXT,
    rule BIGINT,
    checked_at BIGINT NOT NULL,
    failures BIGINT NOT NULL,
    failing_since BIGINT
);

CREATE INDEX link_health_by_owner ON link_health (owner, state);

-- How far the checks have come through an owner's links, and when and at which position of the log that pass began.
CREATE TABLE check_passes (
    owner TEXT PRIMARY KEY,
    after_seq BIGINT NOT NULL,
    started_at BIGINT NOT NULL,
    started_seq BIGINT NOT NULL
);

-- The one process that checks, so that a fleet asks a host no more often than a single server does.
CREATE TABLE check_leader (
    id BIGINT PRIMARY KEY,
    process TEXT NOT NULL,
    beats BIGINT NOT NULL
);

INSERT INTO check_leader VALUES (1, '', 0);
