-- Click aggregates. Times are Unix milliseconds; flags are 0 or 1.

-- At most one row. Every write to the other tables raises `revision` in the same transaction.
CREATE TABLE click_checkpoint (
    id           INTEGER PRIMARY KEY CHECK (id = 1),
    revision     INTEGER NOT NULL,
    position     INTEGER NOT NULL,
    fresh_as_of  INTEGER,
    -- Raw clicks before this whole hour may be gone, so the aggregates before it cannot be rebuilt.
    horizon      INTEGER NOT NULL,
    -- Hours before this whole day have been rolled up.
    rolled_up_to INTEGER NOT NULL,
    generation   INTEGER NOT NULL,
    rebuild      BLOB,
    -- Other projectors stand by until then.
    leader       BLOB,
    leader_until INTEGER NOT NULL,
    last_error   TEXT
) STRICT;

-- The sequence numbers that have been counted, as half-open ranges.
CREATE TABLE click_applied (
    producer       BLOB NOT NULL,
    first_sequence INTEGER NOT NULL,
    end_sequence   INTEGER NOT NULL,
    PRIMARY KEY (producer, first_sequence)
) STRICT, WITHOUT ROWID;

-- One row for a link and an hour. `clicks` leaves out bots, and is split in two ways by JSON objects: `cells` by
-- country and the initial of the device class, as in {"DEm":2}, and `referrers` by host.
CREATE TABLE click_hours (
    link_id   BLOB NOT NULL,
    starts_at INTEGER NOT NULL,
    clicks    INTEGER NOT NULL,
    bots      INTEGER NOT NULL,
    cells     TEXT NOT NULL,
    referrers TEXT NOT NULL,
    PRIMARY KEY (link_id, starts_at)
) STRICT, WITHOUT ROWID;

-- The same for a UTC day, once its hours are old.
CREATE TABLE click_days (
    link_id   BLOB NOT NULL,
    starts_at INTEGER NOT NULL,
    clicks    INTEGER NOT NULL,
    bots      INTEGER NOT NULL,
    cells     TEXT NOT NULL,
    referrers TEXT NOT NULL,
    PRIMARY KEY (link_id, starts_at)
) STRICT, WITHOUT ROWID;

-- The hours that a rebuild has made so far.
CREATE TABLE click_hours_rebuilt (
    link_id   BLOB NOT NULL,
    starts_at INTEGER NOT NULL,
    clicks    INTEGER NOT NULL,
    bots      INTEGER NOT NULL,
    cells     TEXT NOT NULL,
    referrers TEXT NOT NULL,
    PRIMARY KEY (link_id, starts_at)
) STRICT, WITHOUT ROWID;

CREATE TABLE click_totals (
    link_id BLOB PRIMARY KEY,
    clicks  INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Under heavy load, counts wait here for about a minute before they are added to the tables above. A run is one flush,
-- sorted by link and cut into pages.
CREATE TABLE click_runs (
    run        INTEGER PRIMARY KEY,
    written_at INTEGER NOT NULL
) STRICT;

CREATE TABLE click_run_pages (
    run       INTEGER NOT NULL,
    last_link BLOB NOT NULL,
    data      BLOB NOT NULL,
    PRIMARY KEY (run, last_link)
) STRICT, WITHOUT ROWID;

CREATE TABLE click_dead_letters (
    position     INTEGER PRIMARY KEY,
    set_aside_at INTEGER NOT NULL,
    clicks       INTEGER NOT NULL,
    attempts     INTEGER NOT NULL,
    error        TEXT NOT NULL,
    discarded    INTEGER NOT NULL,
    data         BLOB NOT NULL
) STRICT;

-- For operators' own queries.
CREATE VIEW click_hourly AS
SELECT lower(format('%s-%s-%s-%s-%s', hex(substr(link_id, 1, 4)), hex(substr(link_id, 5, 2)),
           hex(substr(link_id, 7, 2)), hex(substr(link_id, 9, 2)), hex(substr(link_id, 11)))) AS link_id,
       strftime('%Y-%m-%dT%H:%M:%SZ', starts_at / 1000, 'unixepoch') AS hour,
       substr(cell.key, 1, 2) AS country,
       CASE substr(cell.key, 3) WHEN 'd' THEN 'desktop' WHEN 'm' THEN 'mobile' WHEN 't' THEN 'tablet' ELSE 'other' END
           AS device_class,
       cell.value AS clicks
FROM click_hours, json_each(cells) AS cell;

CREATE VIEW click_daily AS
SELECT lower(format('%s-%s-%s-%s-%s', hex(substr(link_id, 1, 4)), hex(substr(link_id, 5, 2)),
           hex(substr(link_id, 7, 2)), hex(substr(link_id, 9, 2)), hex(substr(link_id, 11)))) AS link_id,
       date(starts_at / 1000, 'unixepoch') AS day,
       substr(cell.key, 1, 2) AS country,
       CASE substr(cell.key, 3) WHEN 'd' THEN 'desktop' WHEN 'm' THEN 'mobile' WHEN 't' THEN 'tablet' ELSE 'other' END
           AS device_class,
       cell.value AS clicks
FROM click_days, json_each(cells) AS cell;
