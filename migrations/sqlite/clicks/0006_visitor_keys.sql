-- The secret behind visitors' hashes, for each UTC day since 1970. It is empty while it is being destroyed.
CREATE TABLE visitor_keys (
    day    INTEGER PRIMARY KEY,
    secret BLOB NOT NULL
);
