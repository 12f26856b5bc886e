-- Click aggregates. Times are Unix milliseconds; flags are 0 or 1.

-- At most one row. Every write to the other tables raises `revision` in the same transaction.
CREATE TABLE click_checkpoint (
    id           BIGINT PRIMARY KEY CHECK (id = 1),
    revision     BIGINT NOT NULL,
    position     BIGINT NOT NULL,
    fresh_as_of  BIGINT,
    -- Raw clicks before this whole hour may be gone, so the aggregates before it cannot be rebuilt.
    horizon      BIGINT NOT NULL,
    -- Hours before this whole day have been rolled up.
    rolled_up_to BIGINT NOT NULL,
    generation   BIGINT NOT NULL,
    rebuild      UUID,
    -- Other projectors stand by until then.
    leader       UUID,
    leader_until BIGINT NOT NULL,
    last_error   TEXT
);

-- The sequence numbers that have been counted, as half-open ranges.
CREATE TABLE click_applied (
    producer       UUID NOT NULL,
    first_sequence BIGINT NOT NULL,
    end_sequence   BIGINT NOT NULL,
    PRIMARY KEY (producer, first_sequence)
);

-- One row for a link and an hour. `clicks` leaves out bots, and is split in two ways by JSON objects: `cells` by
-- country and the initial of the device class, as in {"DEm":2}, and `referrers` by host.
CREATE TABLE click_hours (
    link_id   UUID NOT NULL,
    starts_at BIGINT NOT NULL,
    clicks    BIGINT NOT NULL,
    bots      BIGINT NOT NULL,
    cells     TEXT NOT NULL,
    referrers TEXT NOT NULL,
    PRIMARY KEY (link_id, starts_at)
);

-- The same for a UTC day, once its hours are old.
CREATE TABLE click_days (
    link_id   UUID NOT NULL,
    starts_at BIGINT NOT NULL,
    clicks    BIGINT NOT NULL,
    bots      BIGINT NOT NULL,
    cells     TEXT NOT NULL,
    referrers TEXT NOT NULL,
    PRIMARY KEY (link_id, starts_at)
);

-- The hours that a rebuild has made so far.
CREATE TABLE click_hours_rebuilt (
    link_id   UUID NOT NULL,
    starts_at BIGINT NOT NULL,
    clicks    BIGINT NOT NULL,
    bots      BIGINT NOT NULL,
    cells     TEXT NOT NULL,
    referrers TEXT NOT NULL,
    PRIMARY KEY (link_id, starts_at)
);

CREATE TABLE click_totals (
    link_id UUID PRIMARY KEY,
    clicks  BIGINT NOT NULL
);

-- Under heavy load, counts wait here for about a minute before they are added to the tables above. A run is one flush,
-- sorted by link and cut into pages.
CREATE TABLE click_runs (
    run        BIGINT PRIMARY KEY,
    written_at BIGINT NOT NULL
);

CREATE TABLE click_run_pages (
    run       BIGINT NOT NULL,
    last_link UUID NOT NULL,
    data      BYTEA NOT NULL,
    PRIMARY KEY (run, last_link)
);

CREATE TABLE click_dead_letters (
    position     BIGINT PRIMARY KEY,
    set_aside_at BIGINT NOT NULL,
    clicks       BIGINT NOT NULL,
    attempts     BIGINT NOT NULL,
    error        TEXT NOT NULL,
    discarded    BIGINT NOT NULL,
    data         BYTEA NOT NULL
);

-- For operators' own queries.
CREATE VIEW click_hourly AS
SELECT link_id,
       to_timestamp(starts_at / 1000) AS hour,
       substr(cell.key, 1, 2) AS country,
       CASE substr(cell.key, 3) WHEN 'd' THEN 'desktop' WHEN 'm' THEN 'mobile' WHEN 't' THEN 'tablet' ELSE 'other' END
           AS device_class,
       CAST(cell.value AS BIGINT) AS clicks
FROM click_hours, json_each_text(CAST(cells AS JSON)) AS cell;

CREATE VIEW click_daily AS
SELECT link_id,
       CAST(to_timestamp(starts_at / 1000) AT TIME ZONE 'UTC' AS DATE) AS day,
       substr(cell.key, 1, 2) AS country,
       CASE substr(cell.key, 3) WHEN 'd' THEN 'desktop' WHEN 'm' THEN 'mobile' WHEN 't' THEN 'tablet' ELSE 'other' END
           AS device_class,
       CAST(cell.value AS BIGINT) AS clicks
FROM click_days, json_each_text(CAST(cells AS JSON)) AS cell;
