-- Hosts that an admin has blocked, and owners whose links are kept down. Each row is also the job that takes the links down.
CREATE TABLE blocks (
    -- 'host' or 'owner'.
    kind        TEXT NOT NULL,
    name        TEXT NOT NULL,
    -- Random, and new each time that the block is ordered.
    id          BIGINT NOT NULL,
    reason      TEXT NOT NULL,
    actor       TEXT NOT NULL,
    token_id    TEXT,
    created_at  BIGINT NOT NULL,
    taken_down  BIGINT NOT NULL,
    -- The job's progress. All zeros is a job that has not begun.
    stage       BIGINT NOT NULL,
    generation  BIGINT NOT NULL,
    scanned     BIGINT NOT NULL,
    remaining   BIGINT NOT NULL,
    enforced_by BIGINT NOT NULL,
    PRIMARY KEY (kind, name)
);

CREATE INDEX blocks_unfinished ON blocks (stage, remaining) WHERE stage < 4;

-- One row: how far the link log has been checked against the blocks. It has no position while there are none.
CREATE TABLE blocks_checkpoint (
    revision BIGINT NOT NULL,
    position BIGINT,
    event_id TEXT
);
INSERT INTO blocks_checkpoint VALUES (0, NULL, NULL);
