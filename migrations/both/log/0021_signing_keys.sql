-- The Ed25519 keys of signed statements, in base64url. The newest signs. The others have lost their secret, and stay listed.
CREATE TABLE signing_keys (
    number BIGINT PRIMARY KEY,
    public_key TEXT NOT NULL,
    secret TEXT,
    created_at BIGINT NOT NULL
);
