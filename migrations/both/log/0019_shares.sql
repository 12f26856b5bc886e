-- Reports that anyone with their URL can read. A row has either a tag or a link.
CREATE TABLE shares (
    id           TEXT PRIMARY KEY,
    -- The SHA-256 of the URL's secret.
    hash         TEXT NOT NULL UNIQUE,
    owner        TEXT NOT NULL,
    tag          TEXT,
    link_id      TEXT,
    -- The link's version when it was shared. Any later transfer ends the share.
    link_version BIGINT,
    -- The id of a person or of a token.
    made_by      TEXT NOT NULL,
    created_at   BIGINT NOT NULL,
    expires_at   BIGINT
);
CREATE INDEX shares_by_owner ON shares (owner, id);
CREATE INDEX shares_by_maker ON shares (made_by);
