-- People, their teams and their ways in. Secrets are stored as SHA-256 in hexadecimal, and passwords as Argon2id.

CREATE TABLE people (
    id            TEXT PRIMARY KEY,
    -- In lower case. NULL once the person has been forgotten; no other table holds it.
    email         TEXT UNIQUE,
    password_hash TEXT,
    -- The provider's issuer, a space, and its id for the person.
    oidc_subject  TEXT UNIQUE,
    admin         BIGINT NOT NULL,
    -- 1 if whoever can sign in came through an admin's invitation or the provider, and not through a manager's.
    vouched_for   BIGINT NOT NULL,
    created_at    BIGINT NOT NULL,
    disabled_at   BIGINT
);

CREATE TABLE memberships (
    person_id  TEXT NOT NULL,
    owner      TEXT NOT NULL,
    role       TEXT NOT NULL,
    -- The provider's group that it comes from, if any.
    group_name TEXT,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (person_id, owner)
);
CREATE INDEX memberships_by_owner ON memberships (owner);

CREATE TABLE invitations (
    hash       TEXT PRIMARY KEY,
    -- A person's id. For the URL of the first start, the first token's.
    invitee    TEXT NOT NULL,
    owner      TEXT,
    -- What accepting grants. With no role and admin 0, it only sets a password.
    role       TEXT,
    admin      BIGINT NOT NULL,
    -- A person's or a token's id, or NULL for an operator.
    invited_by TEXT,
    by_admin   BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX invitations_by_invitee ON invitations (invitee);

CREATE TABLE sign_ins (
    hash         TEXT PRIMARY KEY,
    id           TEXT NOT NULL UNIQUE,
    -- A person's or a token's id.
    holder       TEXT NOT NULL,
    browser      TEXT NOT NULL,
    created_at   BIGINT NOT NULL,
    last_used_at BIGINT NOT NULL,
    expires_at   BIGINT NOT NULL
);
CREATE INDEX sign_ins_by_holder ON sign_ins (holder);

CREATE TABLE token_details (
    token_id     TEXT PRIMARY KEY,
    name         TEXT,
    made_by      TEXT,
    expires_at   BIGINT,
    last_used_at BIGINT
);
CREATE INDEX token_details_by_maker ON token_details (made_by);

CREATE TABLE group_roles (
    group_name TEXT NOT NULL,
    owner      TEXT NOT NULL,
    role       TEXT NOT NULL,
    PRIMARY KEY (group_name, owner)
);

CREATE TABLE suspensions (
    owner        TEXT PRIMARY KEY,
    suspended_at BIGINT NOT NULL
);

-- Wrong passwords, by the hash of an account's email address or of a client's network.
CREATE TABLE guesses (
    hash    TEXT PRIMARY KEY,
    guesses BIGINT NOT NULL,
    ends_at BIGINT NOT NULL
);

-- It names people by id, so that forgetting one changes no row here.
CREATE TABLE audit_log (
    id       TEXT PRIMARY KEY,
    at       BIGINT NOT NULL,
    actor    TEXT NOT NULL,
    actor_id TEXT,
    kind     TEXT NOT NULL,
    subject  TEXT NOT NULL,
    detail   TEXT NOT NULL
);
CREATE INDEX audit_log_by_time ON audit_log (at, id);
