-- How many visits each link with a limit has given out. This is a source of truth: no rebuild can derive it.
CREATE TABLE visit_counts (
    stream   TEXT PRIMARY KEY,
    used     BIGINT NOT NULL,
    allowed  BIGINT NOT NULL,
    -- 1 once the link's stream says that it has expired.
    recorded BIGINT NOT NULL
);

CREATE INDEX visit_counts_used_up ON visit_counts (stream) WHERE used >= allowed AND recorded = 0;
