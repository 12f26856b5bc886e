-- What people asked for where no link was. The default domain's name is empty, and an alias is as its domain compares it.
CREATE TABLE missing_aliases (
    domain            TEXT NOT NULL,
    alias             TEXT NOT NULL,
    requests          BIGINT NOT NULL,
    last_requested_at BIGINT NOT NULL,
    PRIMARY KEY (domain, alias)
);
