-- The browsers in which a person has signed in, by the SHA-256 of a cookie. Their wrong passwords are counted apart.
CREATE TABLE known_browsers (
    hash       TEXT NOT NULL,
    person_id  TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (hash, person_id)
);
CREATE INDEX known_browsers_by_person ON known_browsers (person_id);

-- A person's groups at their last single sign-on.
CREATE TABLE provider_groups (
    person_id TEXT PRIMARY KEY,
    -- A JSON list.
    names     TEXT NOT NULL,
    -- 0 if the provider named none that time. The names are then those from before.
    confirmed BIGINT NOT NULL
);

-- Members who were taken out of a team. No group brings them back.
CREATE TABLE removals (
    person_id TEXT NOT NULL,
    owner     TEXT NOT NULL,
    PRIMARY KEY (person_id, owner)
);

-- Who made each feed, and who answers for where it posts. Both are the id of a person or of a token.
CREATE TABLE feed_keepers (
    feed_id TEXT PRIMARY KEY,
    owner   TEXT NOT NULL,
    made_by TEXT,
    kept_by TEXT NOT NULL,
    -- 1 if the feed has a URL.
    posts   BIGINT NOT NULL,
    -- When the keeper lost the team. Nothing is posted while it is set.
    lost_at BIGINT
);
CREATE INDEX feed_keepers_by_keeper ON feed_keepers (kept_by);
