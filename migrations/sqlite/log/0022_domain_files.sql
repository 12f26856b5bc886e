-- Domains' logos and well-known files. Events name them by their hash, so like events they never change and are kept.
CREATE TABLE domain_files (
    sha256 TEXT PRIMARY KEY,
    data   BLOB NOT NULL
);
