-- Feeds live beside the click log, so that their items never queue ahead of a command.
--
-- A feed numbers its items by the clock, in microseconds, or higher where the clock would give a number twice. So a store
-- that has lost its last commits gives out no number that a reader has passed, and a number also tells an item's age.
CREATE TABLE feeds (
    id              UUID PRIMARY KEY,
    owner           TEXT NOT NULL,
    -- With spaces between them.
    types           TEXT NOT NULL,
    tag             TEXT,
    url             TEXT,
    secret          TEXT,
    created_at      BIGINT NOT NULL,
    -- The heads of the link log and of the click log when it was created.
    after_event     BIGINT NOT NULL,
    after_click     BIGINT NOT NULL,
    -- Each pair is the number of an item, and how many items there have been up to it.
    last_item       BIGINT NOT NULL,
    last_count      BIGINT NOT NULL,
    trimmed_item    BIGINT NOT NULL,
    trimmed_count   BIGINT NOT NULL,
    delivered_item  BIGINT NOT NULL,
    delivered_count BIGINT NOT NULL,
    -- The last item of the message that is being posted, so that a retry posts the same one.
    sending_item    BIGINT NOT NULL,
    -- Raised when an attempt begins and when it ends, so it is odd while one is under way.
    attempts        BIGINT NOT NULL,
    -- Since the last success.
    failures        BIGINT NOT NULL,
    -- Items that were trimmed before they could be delivered.
    missed          BIGINT NOT NULL,
    -- The end of an attempt's lease, or of the pause after a failure.
    due_at          BIGINT NOT NULL,
    delivered_at    BIGINT,
    last_error      TEXT,
    -- 1 while a deleted feed's items are being removed.
    deleted         BIGINT NOT NULL
);
CREATE INDEX feeds_by_owner ON feeds (owner);

-- Runs of items with consecutive numbers. They refer to links and events, and hold nothing that an owner wrote.
CREATE TABLE feed_segments (
    feed       UUID NOT NULL,
    last_item  BIGINT NOT NULL,
    last_count BIGINT NOT NULL,
    items      BIGINT NOT NULL,
    data       BYTEA NOT NULL,
    PRIMARY KEY (feed, last_item)
);
ALTER TABLE feed_segments ALTER COLUMN data SET STORAGE EXTERNAL;

-- One row, from the first feed on.
CREATE TABLE feed_checkpoint (
    id             BIGINT PRIMARY KEY,
    revision       BIGINT NOT NULL,
    -- Raised when a feed is created or deleted.
    roster         BIGINT NOT NULL,
    click_position BIGINT NOT NULL
);

-- The ends of the last pages that were read from the link log, with the ids of their events that became items. The
-- newest is the checkpoint. The others say where to go on after a rewind.
CREATE TABLE feed_marks (
    position BIGINT PRIMARY KEY,
    event_id UUID NOT NULL,
    at       BIGINT NOT NULL,
    data     BYTEA NOT NULL
);

-- The clicks that have been collected, by their producers' sequence numbers.
CREATE TABLE feed_clicks (
    producer       UUID NOT NULL,
    first_sequence BIGINT NOT NULL,
    end_sequence   BIGINT NOT NULL,
    PRIMARY KEY (producer, first_sequence)
);
