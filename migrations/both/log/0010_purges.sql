-- One row: how far the link log's changes have been purged from the CDN. It has no positions until purging is first on.
CREATE TABLE purge_checkpoint (
    revision       BIGINT NOT NULL,
    -- 1 while a process is at work. It then raises the revision every few seconds.
    is_claimed     BIGINT NOT NULL,
    -- Changes up to here came before purging began.
    began_after    BIGINT NOT NULL,
    once_position  BIGINT,
    once_event_id  TEXT,
    twice_position BIGINT,
    twice_event_id TEXT
);
INSERT INTO purge_checkpoint VALUES (0, 0, 0, NULL, NULL, NULL, NULL);
