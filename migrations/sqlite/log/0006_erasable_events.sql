-- The one change that an event may undergo: its data is masked once its link has been erased.
DROP TRIGGER events_refuse_update;

CREATE TRIGGER events_refuse_update BEFORE UPDATE ON events
WHEN NOT EXISTS (SELECT 1 FROM events WHERE stream = OLD.stream AND version > OLD.version AND type = 'erased')
    OR (NEW.position, NEW.id, NEW.stream, NEW.version, NEW.type, NEW.schema_version, NEW.at, NEW.actor, NEW.token_id, NEW.affects_redirects)
    IS NOT (OLD.position, OLD.id, OLD.stream, OLD.version, OLD.type, OLD.schema_version, OLD.at, OLD.actor, OLD.token_id, OLD.affects_redirects)
BEGIN SELECT RAISE(ABORT, 'events are append-only'); END;
