-- The alias under which creates with `reuse` make one and the same link. A row is needed only while such creates run.
CREATE TABLE reserved_aliases (
    -- A hash of the link that is wanted.
    wanted  TEXT PRIMARY KEY,
    alias   TEXT NOT NULL,
    used_at BIGINT NOT NULL
);

CREATE INDEX reserved_aliases_by_age ON reserved_aliases (used_at);
