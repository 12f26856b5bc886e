-- Links whose texts must leave every store. The row is written just before the link's `erased` event.
CREATE TABLE erasures (
    stream       TEXT PRIMARY KEY,
    requested_at BIGINT NOT NULL,
    -- 0 at first, 1 once the log is scrubbed, and 2 once everything is.
    progress     BIGINT NOT NULL
);

CREATE INDEX erasures_unfinished ON erasures (requested_at) WHERE progress < 2;
