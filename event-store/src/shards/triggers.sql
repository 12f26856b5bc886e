-- Events stay append-only on Citus. The one new change is that the mover deletes those that the workers have.

DROP TRIGGER events_are_append_only ON recent_events;
CREATE TRIGGER events_are_append_only
BEFORE UPDATE OF position, id, stream, version, type, schema_version, at, actor, token_id, affects_redirects OR TRUNCATE
ON recent_events FOR EACH STATEMENT EXECUTE FUNCTION events_refuse_change();

CREATE TRIGGER events_leave_only_for_the_workers BEFORE DELETE ON recent_events FOR EACH STATEMENT
WHEN (current_setting('linkstone.moving', true) IS DISTINCT FROM 'on') EXECUTE FUNCTION events_refuse_change();

-- An `erased` event affects redirects, so it never moves.
CREATE OR REPLACE FUNCTION events_refuse_change_unless_erased() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT 1 FROM recent_events WHERE stream = OLD.stream AND version > OLD.version AND type = 'erased') THEN
        RAISE EXCEPTION 'events are append-only';
    END IF;
    RETURN NEW;
END $$;

-- Citus calls triggers unsafe because they run on a worker, and might read other shards there. These read nothing.
SET LOCAL citus.enable_unsafe_triggers = on;

CREATE TRIGGER events_are_append_only
BEFORE UPDATE OF position, id, stream, version, type, schema_version, at, actor, token_id, affects_redirects OR DELETE
ON sharded_events FOR EACH STATEMENT EXECUTE FUNCTION events_refuse_change();

-- Apart from the others, since Citus keeps a trigger that names TRUNCATE off the shards.
CREATE TRIGGER events_are_never_emptied BEFORE TRUNCATE ON sharded_events
FOR EACH STATEMENT EXECUTE FUNCTION events_refuse_change();

CREATE TRIGGER events_keep_their_data BEFORE UPDATE ON sharded_events FOR EACH ROW
WHEN (NEW.scrubbed_by IS NULL) EXECUTE FUNCTION events_refuse_change();
