-- Reports read facts, which are kept in segments: small Parquet files that are sorted by link and time. The rows of
-- `click_hours` and `click_days` now serve the SQL views alone.

-- A layer is a list of segments that follow each other in order of link. All its facts lie in one period of 14 days.
CREATE TABLE click_layers (
    id            BIGINT PRIMARY KEY,
    period        BIGINT NOT NULL,
    -- 'unsettled' until its clicks are in the rows too, then 'settled'. A rebuild's are 'rebuilt' until it switches.
    state         TEXT NOT NULL,
    facts         BIGINT NOT NULL,
    -- No fact before this time waits to be rolled up to its day.
    detailed_from BIGINT NOT NULL
);

CREATE TABLE click_segments (
    id         BIGINT PRIMARY KEY,
    layer      BIGINT NOT NULL,
    first_link UUID NOT NULL,
    last_link  UUID NOT NULL,
    first_at   BIGINT NOT NULL,
    last_at    BIGINT NOT NULL,
    facts      BIGINT NOT NULL,
    -- The CRC-32 of the data.
    checksum   BIGINT NOT NULL,
    data       BYTEA NOT NULL
);

-- Segments are packed already.
ALTER TABLE click_segments ALTER COLUMN data SET STORAGE EXTERNAL;

CREATE INDEX click_segments_by_link ON click_segments (layer, last_link, id, first_link, first_at, last_at);

-- At most one row. Formats 1 and 2 kept only rows, and this says how far they have been copied into facts.
CREATE TABLE click_conversion (
    id             BIGINT PRIMARY KEY CHECK (id = 1),
    -- The rows up to this link and time are facts. Hours come first, then days.
    stage          TEXT NOT NULL,
    after_link     UUID NOT NULL,
    after_time     BIGINT NOT NULL,
    -- A row does not say which of its countries came from which of its referrers. The last such row ends here.
    guessed_before BIGINT NOT NULL
);

DROP TABLE click_index_pages;
DROP TABLE click_index_hosts;
ALTER TABLE click_checkpoint DROP COLUMN indexed_revision;
ALTER TABLE click_checkpoint DROP COLUMN indexed_below;
