-- The state of the links projection. Its other tables are derived: the projector makes them, a generation at a time.
CREATE TABLE links_checkpoint (
    -- 0 until the first generation is made.
    generation INTEGER NOT NULL,
    epoch      INTEGER NOT NULL,
    position   INTEGER NOT NULL,
    event_id   BLOB,
    -- Links up to this `seq` are in the search index.
    searchable INTEGER NOT NULL,
    last_error TEXT
) STRICT;
INSERT INTO links_checkpoint VALUES (0, 0, 0, NULL, 0, NULL);
