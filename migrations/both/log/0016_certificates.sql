-- None of these tables is in a backup, since two hold private keys. A restored store orders its certificates anew.

-- One certificate for each host, and the work of getting the next.
CREATE TABLE certificates (
    host            TEXT PRIMARY KEY,
    -- The authority that was asked last.
    directory       TEXT NOT NULL,
    -- These six are NULL until the first certificate. `pem` is the private key and the chain.
    pem             TEXT,
    serial          TEXT,
    issued_by       TEXT,
    issuer          TEXT,
    expires_at      BIGINT,
    renew_at        BIGINT,
    -- When a node should next look at the host. While `holder` works on it, this is when that lock lapses.
    due_at          BIGINT NOT NULL,
    holder          TEXT,
    -- After a failure, a visitor or a restart may bring `due_at` forward to this.
    earliest_at     BIGINT,
    failures        BIGINT NOT NULL DEFAULT 0,
    cause           TEXT,
    error           TEXT,
    -- 1 if the next order should use http-01 rather than tls-alpn-01.
    prefers_http    BIGINT NOT NULL DEFAULT 0,
    challenge_token TEXT,
    challenge_proof TEXT
);
CREATE INDEX certificates_by_challenge ON certificates (challenge_token);

-- The hosts that --tls-cert covers, so that every node can report on them.
CREATE TABLE own_certificates (
    host       TEXT PRIMARY KEY,
    issuer     TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE acme_accounts (
    directory   TEXT PRIMARY KEY,
    credentials TEXT NOT NULL,
    email       TEXT
);

-- One row.
CREATE TABLE https_state (
    -- The serial of the certificate that was stored last. Nodes poll it.
    last_serial TEXT NOT NULL,
    -- When a node with --https-listen last showed that it runs, and whether it orders certificates.
    heard_at    BIGINT NOT NULL,
    is_ordering BIGINT NOT NULL
);
INSERT INTO https_state VALUES ('', 0, 0);
