-- A compact copy of `click_hours` and `click_days`, for reports on many links. It is derived from them.
CREATE TABLE click_index_pages (
    last_key BYTEA PRIMARY KEY,
    data     BYTEA NOT NULL
) WITH (toast_tuple_target = 8160);

CREATE TABLE click_index_hosts (
    id   BIGINT PRIMARY KEY,
    host TEXT NOT NULL UNIQUE
);

-- The index holds only while this equals `revision`. The first release raises that alone.
ALTER TABLE click_checkpoint ADD COLUMN indexed_revision BIGINT;
-- While the index is being filled, the first link that it may lack.
ALTER TABLE click_checkpoint ADD COLUMN indexed_below UUID;
