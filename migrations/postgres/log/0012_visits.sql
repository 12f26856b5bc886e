-- The forms that visitors have been redirected for in the last minute, so that one which is sent twice counts once.
CREATE TABLE visit_forms (
    form    UUID NOT NULL,
    stream  TEXT NOT NULL,
    sent_at BIGINT NOT NULL,
    PRIMARY KEY (form, stream)
);

CREATE INDEX visit_forms_by_time ON visit_forms (sent_at);
