//! How far changes have been purged, and whether a process is at work on them.

use linkstone_event_store::{Mark, Position};
use linkstone_sql::{Db, sql};

use crate::Result;

#[derive(Clone, Copy)]
pub(super) struct Checkpoint {
    pub revision: u64,
    pub is_claimed: bool,
    /// `None` until purging is first on.
    pub cursors: Option<Cursors>,
}

#[derive(Clone, Copy)]
pub(super) struct Cursors {
    /// Changes up to here came before purging began.
    pub began_after: Position,
    /// Changes up to here have had their first purge.
    pub once: Mark,
    /// Changes up to here have had both.
    pub twice: Mark,
}

impl Checkpoint {
    pub async fn read(db: &Db) -> Result<Self> {
        let select = "SELECT revision, is_claimed, began_after, once_position, once_event_id, twice_position, twice_event_id
                      FROM purge_checkpoint";
        let row = db.fetch_one(sql(select)).await?;
        let mark = |position, id| -> Result<_> {
            let event_id = row.get::<Option<&str>>(id)?.and_then(|id| id.parse().ok());
            let position = row.count(position)?;
            Ok(event_id.map(|event_id| Mark { position, event_id }))
        };
        let marks = mark("once_position", "once_event_id")?.zip(mark("twice_position", "twice_event_id")?);
        let began_after = row.count("began_after")?;
        Ok(Self {
            revision: row.count("revision")?,
            is_claimed: row.flag("is_claimed")?,
            cursors: marks.map(|(once, twice)| Cursors { began_after, once, twice }),
        })
    }

    /// Claims the work or gives it up, and moves the cursors if any are given. False if the revision is no longer this one.
    pub async fn write(db: &Db, revision: u64, is_claimed: bool, cursors: Option<Cursors>) -> Result<bool> {
        let mut update = sql("UPDATE purge_checkpoint SET")
            .and("revision = revision + 1, is_claimed = ?", [u64::from(is_claimed).into()]);
        if let Some(Cursors { began_after, once, twice }) = cursors {
            update = update.and(
                ", began_after = ?, once_position = ?, once_event_id = ?, twice_position = ?, twice_event_id = ?",
                [began_after.into(), once.position.into(), once.event_id.to_string().into(), twice.position.into(), twice.event_id.to_string().into()],
            );
        }
        Ok(db.execute(update.and("WHERE revision = ?", [revision.into()])).await? > 0)
    }
}
