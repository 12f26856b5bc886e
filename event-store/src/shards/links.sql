-- The workers' part of the link log, and what the coordinator remembers of it.

CREATE TABLE sharded_events (
    LIKE events,
    -- The position of the `erased` event, once `data` has been masked.
    scrubbed_by BIGINT,
    PRIMARY KEY (stream, version)
);
CREATE INDEX sharded_events_by_position ON sharded_events (position);

CREATE TABLE sharded_link_ids (LIKE link_ids INCLUDING INDEXES);
CREATE TABLE sharded_idempotency_records (LIKE idempotency_records INCLUDING INDEXES);

-- One row for each move of events. `ids` has the first bytes of each id, in the order of the log.
CREATE TABLE moved_marks (
    through BIGINT PRIMARY KEY,
    after   BIGINT NOT NULL,
    ids     BYTEA NOT NULL
);
ALTER TABLE moved_marks ALTER COLUMN ids SET STORAGE EXTERNAL;
