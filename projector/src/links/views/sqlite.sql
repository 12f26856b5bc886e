CREATE VIEW link_catalog AS
SELECT lower(format('%s-%s-%s-%s-%s', hex(substr(id, 1, 4)), hex(substr(id, 5, 2)), hex(substr(id, 7, 2)),
           hex(substr(id, 9, 2)), hex(substr(id, 11)))) AS link_id,
       domain, alias, destination, title, owner,
       (SELECT substr(tag, 5) FROM link_tags WHERE link_tags.seq = links.seq AND substr(tag, 1, 4) = char(10) || 'id ')
           AS external_id,
       strftime('%Y-%m-%dT%H:%M:%SZ', created_at / 1000, 'unixepoch') AS created_at,
       strftime('%Y-%m-%dT%H:%M:%SZ', expires_at / 1000, 'unixepoch') AS expires_at,
       disabled > 0 AS disabled
FROM links WHERE destination <> '';

-- Of the entries in `link_tags`, those that the link has as typed.
CREATE VIEW link_catalog_tags AS
SELECT lower(format('%s-%s-%s-%s-%s', hex(substr(id, 1, 4)), hex(substr(id, 5, 2)), hex(substr(id, 7, 2)),
           hex(substr(id, 9, 2)), hex(substr(id, 11)))) AS link_id,
       tag
FROM links JOIN link_tags USING (seq)
WHERE instr(char(10) || tags || char(10), char(10) || tag || char(10)) > 0;
