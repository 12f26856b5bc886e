-- The newest event format that a node understands. The first release does not name the column, and so reports 1.
ALTER TABLE leases ADD COLUMN understands INTEGER NOT NULL DEFAULT 1;
