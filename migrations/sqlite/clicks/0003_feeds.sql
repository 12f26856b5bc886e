-- Feeds live beside the click log, so that their items never queue ahead of a command.
--
-- A feed numbers its items by the clock, in microseconds, or higher where the clock would give a number twice. So a store
-- that has lost its last commits gives out no number that a reader has passed, and a number also tells an item's age.
CREATE TABLE feeds (
    id              BLOB PRIMARY KEY,
    owner           TEXT NOT NULL,
    -- With spaces between them.
    types           TEXT NOT NULL,
    tag             TEXT,
    url             TEXT,
    secret          TEXT,
    created_at      INTEGER NOT NULL,
    -- The heads of the link log and of the click log when it was created.
    after_event     INTEGER NOT NULL,
    after_click     INTEGER NOT NULL,
    -- Each pair is the number of an item, and how many items there have been up to it.
    last_item       INTEGER NOT NULL,
    last_count      INTEGER NOT NULL,
    trimmed_item    INTEGER NOT NULL,
    trimmed_count   INTEGER NOT NULL,
    delivered_item  INTEGER NOT NULL,
    delivered_count INTEGER NOT NULL,
    -- The last item of the message that is being posted, so that a retry posts the same one.
    sending_item    INTEGER NOT NULL,
    -- Raised when an attempt begins and when it ends, so it is odd while one is under way.
    attempts        INTEGER NOT NULL,
    -- Since the last success.
    failures        INTEGER NOT NULL,
    -- Items that were trimmed before they could be delivered.
    missed          INTEGER NOT NULL,
    -- The end of an attempt's lease, or of the pause after a failure.
    due_at          INTEGER NOT NULL,
    delivered_at    INTEGER,
    last_error      TEXT,
    -- 1 while a deleted feed's items are being removed.
    deleted         INTEGER NOT NULL
);
CREATE INDEX feeds_by_owner ON feeds (owner);

-- Runs of items with consecutive numbers. They refer to links and events, and hold nothing that an owner wrote.
CREATE TABLE feed_segments (
    feed       BLOB NOT NULL,
    last_item  INTEGER NOT NULL,
    last_count INTEGER NOT NULL,
    items      INTEGER NOT NULL,
    data       BLOB NOT NULL,
    PRIMARY KEY (feed, last_item)
);

-- One row, from the first feed on.
CREATE TABLE feed_checkpoint (
    id             INTEGER PRIMARY KEY,
    revision       INTEGER NOT NULL,
    -- Raised when a feed is created or deleted.
    roster         INTEGER NOT NULL,
    click_position INTEGER NOT NULL
);

-- The ends of the last pages that were read from the link log, with the ids of their events that became items. The
-- newest is the checkpoint. The others say where to go on after a rewind.
CREATE TABLE feed_marks (
    position INTEGER PRIMARY KEY,
    event_id BLOB NOT NULL,
    at       INTEGER NOT NULL,
    data     BLOB NOT NULL
);

-- The clicks that have been collected, by their producers' sequence numbers.
CREATE TABLE feed_clicks (
    producer       BLOB NOT NULL,
    first_sequence INTEGER NOT NULL,
    end_sequence   INTEGER NOT NULL,
    PRIMARY KEY (producer, first_sequence)
);
