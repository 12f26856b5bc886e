CREATE TABLE second_factors (
    person_id      TEXT PRIMARY KEY,
    -- In Base32. Checking a code needs the secret itself.
    secret         TEXT NOT NULL,
    -- The 30 seconds of the last code that was accepted. Neither that code nor an earlier one works again.
    used_step      BIGINT NOT NULL,
    -- The SHA-256 of each recovery code that is left, with spaces between them.
    recovery_codes TEXT NOT NULL,
    created_at     BIGINT NOT NULL
);

-- People who have given their password, and have yet to give a code.
CREATE TABLE challenges (
    hash       TEXT PRIMARY KEY,
    person_id  TEXT NOT NULL UNIQUE,
    expires_at BIGINT NOT NULL
);
