-- The click log. Times are Unix milliseconds.

CREATE TABLE click_batches (
    position        INTEGER PRIMARY KEY,
    stored_at       INTEGER NOT NULL,
    latest_click_at INTEGER NOT NULL,
    clicks          INTEGER NOT NULL,
    data            BLOB NOT NULL
) STRICT;
CREATE INDEX click_batches_by_age ON click_batches (latest_click_at);

-- One row for each run of a redirect node. It holds back `fresh_as_of` until `open_until`.
CREATE TABLE click_producers (
    id         BLOB PRIMARY KEY,
    watermark  INTEGER NOT NULL,
    open_until INTEGER NOT NULL,
    dropped    INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
