-- What an admin has set for an owner. The time is kept as it was written, such as 90d.
CREATE TABLE owner_settings (
    owner TEXT PRIMARY KEY,
    may_erase BIGINT NOT NULL,
    erase_expired_after TEXT
);

-- The teams that may make links on a domain. A domain without a row is for all. The default one is called default.
CREATE TABLE domain_owners (
    domain TEXT NOT NULL,
    owner TEXT NOT NULL,
    PRIMARY KEY (domain, owner)
);
