-- The click log. Times are Unix milliseconds.

CREATE TABLE click_batches (
    position        BIGINT PRIMARY KEY,
    stored_at       BIGINT NOT NULL,
    latest_click_at BIGINT NOT NULL,
    clicks          BIGINT NOT NULL,
    data            BYTEA NOT NULL
);
CREATE INDEX click_batches_by_age ON click_batches (latest_click_at);
-- Link ids do not compress, and trying costs more than storing them.
ALTER TABLE click_batches ALTER COLUMN data SET STORAGE EXTERNAL;

-- One row for each run of a redirect node. It holds back `fresh_as_of` until `open_until`.
CREATE TABLE click_producers (
    id         UUID PRIMARY KEY,
    watermark  BIGINT NOT NULL,
    open_until BIGINT NOT NULL,
    dropped    BIGINT NOT NULL
);
