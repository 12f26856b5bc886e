-- The webhooks that post nothing until they are resumed.
CREATE TABLE feed_pauses (
    feed  UUID PRIMARY KEY,
    -- requested, receiver_gone or maker_left.
    cause TEXT NOT NULL
);

-- The size of the last message that the receiver refused as too large, or 0. It is 0 again once the receiver is up to date.
ALTER TABLE feeds ADD COLUMN refused_bytes BIGINT NOT NULL DEFAULT 0;
