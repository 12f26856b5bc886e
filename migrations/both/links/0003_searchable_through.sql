-- Every step of a projector names this column. So a projector of an earlier release that still runs writes nothing more.
ALTER TABLE links_checkpoint RENAME COLUMN searchable TO searchable_through;
