-- A view would keep its tables from being dropped, and take operators' own views with it. A function names them only
-- when it runs, and the planner inlines it.
CREATE OR REPLACE FUNCTION link_catalog_rows() RETURNS TABLE (
    link_id UUID, domain TEXT, alias TEXT, destination TEXT, title TEXT, owner TEXT, external_id TEXT,
    created_at TIMESTAMPTZ, expires_at TIMESTAMPTZ, disabled BOOLEAN
) LANGUAGE sql STABLE AS $$
    SELECT id, domain, alias, destination, title, owner,
           (SELECT substr(tag, 5) FROM {schema}.link_tags
            WHERE link_tags.seq = links.seq AND substr(tag, 1, 4) = chr(10) || 'id '),
           to_timestamp(created_at / 1000), to_timestamp(expires_at / 1000), disabled > 0
    FROM {schema}.links WHERE destination <> ''
$$;

CREATE OR REPLACE FUNCTION link_catalog_tag_rows() RETURNS TABLE (link_id UUID, tag TEXT) LANGUAGE sql STABLE AS $$
    SELECT id, tag FROM {schema}.links, unnest(string_to_array(tags, chr(10))) AS tag
$$;

CREATE OR REPLACE VIEW link_catalog AS SELECT * FROM link_catalog_rows();
CREATE OR REPLACE VIEW link_catalog_tags AS SELECT * FROM link_catalog_tag_rows();
