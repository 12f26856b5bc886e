-- A command node of an earlier release would make links that take others' URLs. It reads the first of these tables for
-- every token and sign-in, and the second for every destination. So one that still runs refuses from here on.
ALTER TABLE suspensions RENAME TO suspended_owners;
ALTER TABLE blocks RENAME TO blocklist;
