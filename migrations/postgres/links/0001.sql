-- The state of the links projection. Its other tables are derived: the projector makes them, a generation at a time.
CREATE TABLE links_checkpoint (
    -- 0 until the first generation is made.
    generation BIGINT NOT NULL,
    epoch      BIGINT NOT NULL,
    position   BIGINT NOT NULL,
    event_id   UUID,
    -- Links up to this `seq` are in the search index.
    searchable BIGINT NOT NULL,
    last_error TEXT
);
INSERT INTO links_checkpoint VALUES (0, 0, 0, NULL, 0, NULL);

-- For the search index. It ships with PostgreSQL, and the owner of a database may install it.
CREATE EXTENSION IF NOT EXISTS pg_trgm;
