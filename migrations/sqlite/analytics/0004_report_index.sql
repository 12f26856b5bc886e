-- A compact copy of `click_hours` and `click_days`, for reports on many links. It is derived from them.
CREATE TABLE click_index_pages (
    last_key BLOB PRIMARY KEY,
    data     BLOB NOT NULL
) STRICT;

CREATE TABLE click_index_hosts (
    id   INTEGER PRIMARY KEY,
    host TEXT NOT NULL UNIQUE
) STRICT;

-- The index holds only while this equals `revision`. The first release raises that alone.
ALTER TABLE click_checkpoint ADD COLUMN indexed_revision INTEGER;
-- While the index is being filled, the first link that it may lack.
ALTER TABLE click_checkpoint ADD COLUMN indexed_below BLOB;
