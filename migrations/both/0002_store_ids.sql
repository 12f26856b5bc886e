-- Which store each schema in this database belongs to. Several schemas may share the database, and so this table.
CREATE TABLE IF NOT EXISTS store_ids (
    name TEXT PRIMARY KEY,
    id   TEXT NOT NULL
);
