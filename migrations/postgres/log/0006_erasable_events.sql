-- The one change that an event may undergo: its data is masked once its link has been erased.
DROP TRIGGER events_are_append_only ON events;

CREATE TRIGGER events_are_append_only
BEFORE UPDATE OF position, id, stream, version, type, schema_version, at, actor, token_id, affects_redirects OR DELETE OR TRUNCATE
ON events FOR EACH STATEMENT EXECUTE FUNCTION events_refuse_change();

CREATE FUNCTION events_refuse_change_unless_erased() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT 1 FROM events WHERE stream = OLD.stream AND version > OLD.version AND type = 'erased') THEN
        RAISE EXCEPTION 'events are append-only';
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER events_keep_their_data BEFORE UPDATE OF data ON events
FOR EACH ROW EXECUTE FUNCTION events_refuse_change_unless_erased();
