//! Every change to the store's row about its backup.
//!
//! A process may be paused for any time. So each change names the writer that it was decided under, and does nothing
//! once there is another.

use std::time::Duration;

use linkstone_domain::Actor;
use linkstone_event_store::{
    Clock, Mark,
    backup::{BackupPhase, BackupState},
};
use linkstone_identity::audit;
use linkstone_sql::{Db, Query, Tx, Value, sql};
use uuid::Uuid;

use crate::{Error, Result, segment::Tip};

const PRESENT_SERVER: &str = "(SELECT name FROM present_server)";

/// What a store's first row, or one for another backup, starts from.
pub(crate) struct Beginning<'a> {
    pub phase: BackupPhase,
    pub url: Option<String>,
    /// Its header names the backup and the term. Its number is 0 for a chain that has yet to be written.
    pub tip: &'a Tip,
    pub mark: Mark,
    pub click_position: u64,
    pub has_gap: bool,
}

pub(crate) async fn read(db: &Db) -> Result<Option<BackupState>> {
    Ok(BackupState::read(db).await?)
}

/// Replaces the row that was `seen`, and notes that in the audit log as `kind`.
pub(crate) async fn begin(
    db: &Db,
    seen: Option<&BackupState>,
    new: Beginning<'_>,
    kind: &str,
    detail: &str,
) -> Result<()> {
    let mut tx = db.begin_locked("backup state").await?;
    if let Some(seen) = seen {
        tx.execute(sql("DELETE FROM backup_state WHERE writer = $1").bind(seen.writer.to_string())).await?;
    }
    let header = &new.tip.header;
    let subject = new.url.clone().unwrap_or_else(|| "a backup file".to_owned());
    let insert = sql(format!(
        "INSERT INTO backup_state (id, server, phase, url, backup_id, term, writer, number, checksum, shipped_at,
             event_position, event_id, click_position, wait_ms, has_gap)
         VALUES (1, {PRESENT_SERVER}, $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) ON CONFLICT DO NOTHING"
    ));
    let insert = insert.bind(new.phase.as_str()).bind(new.url);
    let insert =
        insert.bind(header.backup.to_string()).bind(header.term.to_string()).bind(Uuid::new_v4().to_string());
    let insert = insert.bind(header.number).bind(new.tip.checksum.as_str()).bind(header.at);
    let insert = insert.bind(new.mark.position).bind(new.mark.event_id.to_string()).bind(new.click_position);
    if tx.execute(insert.bind(header.wait_ms).bind(new.has_gap)).await? > 0 {
        tx.execute(sql("DELETE FROM backup_intents")).await?;
        note(&mut tx, kind, &subject, detail).await?;
    }
    Ok(tx.commit().await?)
}

pub(crate) async fn note(tx: &mut Tx, kind: &str, subject: &str, detail: &str) -> Result<()> {
    Ok(audit::append(tx, &Actor::system("operator"), kind, subject, detail).await?)
}

/// Closes the store until it has been compared with the backup.
pub(crate) async fn begin_check(db: &Db, state: &BackupState, url: &str) -> Result<()> {
    let set = format!("phase = 'checking', server = {PRESENT_SERVER}, writer = ?, url = ?");
    db.execute(update(state, &set, [Uuid::new_v4().to_string().into(), url.into()])).await?;
    Ok(())
}

/// Moves the record on by one segment that has been read from the backup. It is false if another process has done so.
pub(crate) async fn advance(
    tx: &mut Tx,
    state: &BackupState,
    tip: &Tip,
    mark: Mark,
    has_gap: bool,
) -> Result<bool> {
    let set = "number = ?, checksum = ?, event_position = ?, event_id = ?, has_gap = ?";
    let values = [
        tip.header.number.into(),
        tip.checksum.as_str().into(),
        mark.position.into(),
        mark.event_id.to_string().into(),
        has_gap.into(),
    ];
    let advance = update(state, set, values).and("AND number = ?", [(tip.header.number - 1).into()]);
    Ok(tx.execute(advance).await? > 0)
}

/// Records a segment of the store's own writer, and with that opens a store that was being checked or was in recovery.
pub(crate) async fn record(tx: &mut Tx, state: &BackupState, tip: &Tip, wait: Duration) -> Result<bool> {
    let header = &tip.header;
    let mut set =
        "phase = 'shipping', has_gap = 0, error = NULL, term = ?, number = ?, checksum = ?, shipped_at = ?,
        event_position = ?, event_id = ?, click_position = ?, wait_ms = ?, is_whole = ?"
            .to_owned();
    if state.phase == BackupPhase::Recovery {
        set += &format!(", server = {PRESENT_SERVER}");
    }
    let values = [
        header.term.to_string().into(),
        header.number.into(),
        tip.checksum.as_str().into(),
        header.at.into(),
        header.event_position.into(),
        header.event_id.to_string().into(),
        header.click_position.into(),
        milliseconds(wait).into(),
        header.is_whole().into(),
    ];
    let is_recorded =
        tx.execute(update(state, &set, values).and("AND number <= ?", [header.number.into()])).await? > 0;
    if is_recorded {
        tx.execute(sql("DELETE FROM backup_intents WHERE number <= $1").bind(header.number)).await?;
    }
    Ok(is_recorded)
}

/// Comes before a segment with rows is written. Replaying that segment here could undo a later change to its rows.
pub(crate) async fn intend(db: &Db, state: &BackupState, tip: &Tip) -> Result<()> {
    let insert = sql(format!(
        "INSERT INTO backup_intents (checksum, number)
         SELECT $1, $2 FROM backup_state WHERE writer = $3 AND server = {PRESENT_SERVER} ON CONFLICT DO NOTHING"
    ));
    db.execute(insert.bind(tip.checksum.as_str()).bind(tip.header.number).bind(state.writer.to_string()))
        .await?;
    Ok(())
}

/// Whether this store wrote the segment, or has recorded it since.
pub(crate) async fn was_intended(db: &Db, tip: &Tip) -> Result<bool> {
    let select = sql(
        "SELECT 1 FROM backup_intents WHERE checksum = $1 UNION ALL SELECT 1 FROM backup_state WHERE number >= $2",
    );
    Ok(db.fetch_optional(select.bind(tip.checksum.as_str()).bind(tip.header.number)).await?.is_some())
}

/// Asks the shipper for a round. Returns the ticket and the writer, or `None` if the store is closed.
pub(crate) async fn ask(db: &Db) -> Result<Option<(u64, Uuid)>> {
    let mut tx = db.begin().await?;
    let ask = format!(
        "UPDATE backup_state SET asked = asked + 1 WHERE phase = 'shipping' AND server = {PRESENT_SERVER}
         RETURNING asked, writer"
    );
    let Some(row) = tx.fetch_optional(sql(ask)).await? else { return Ok(None) };
    tx.commit().await?;
    Ok(Some((row.count("asked")?, row.get::<&str>("writer")?.parse().unwrap_or_default())))
}

/// `state` was read before the round began, so its tickets are older than the round.
pub(crate) async fn answer(tx: &mut Tx, state: &BackupState) -> Result<()> {
    let answer =
        update(state, "answered = ?", [state.asked.into()]).and("AND answered < ?", [state.asked.into()]);
    tx.execute(answer).await?;
    Ok(())
}

/// Makes a process the shipper. A longer wait counts at once. An end of waiting counts once a segment has recorded it.
pub(crate) async fn take_duty(db: &Db, process: Uuid, wait: Duration) -> Result<()> {
    let update = format!(
        "UPDATE backup_state SET shipper = $1, heard_at = {}, wait_ms = CASE WHEN $2 > 0 THEN $2 ELSE wait_ms END",
        Clock::now_in_sql(db)
    );
    db.execute(sql(update).bind(process.to_string()).bind(milliseconds(wait))).await?;
    Ok(())
}

pub(crate) async fn show_life(db: &Db, process: Uuid) -> Result<()> {
    let update = format!("UPDATE backup_state SET heard_at = {} WHERE shipper = $1", Clock::now_in_sql(db));
    db.execute(sql(update).bind(process.to_string())).await?;
    Ok(())
}

pub(crate) async fn leave_duty(db: &Db, process: Uuid) -> Result<()> {
    db.execute(sql("UPDATE backup_state SET heard_at = 0 WHERE shipper = $1").bind(process.to_string()))
        .await?;
    Ok(())
}

pub(crate) async fn record_error(db: &Db, state: &BackupState, error: &Error) -> Result<()> {
    let text = error.to_string().replace('\0', "");
    if state.error.as_ref() != Some(&text) || error.stops_the_store() {
        let set = if error.stops_the_store() { "phase = 'stopped', error = ?" } else { "error = ?" };
        db.execute(update(state, set, [text.into()])).await?;
    }
    Ok(())
}

pub(crate) async fn record_upkeep_error(db: &Db, error: Option<String>) -> Result<()> {
    db.execute(sql("UPDATE backup_state SET upkeep_error = $1").bind(error)).await?;
    Ok(())
}

pub(crate) async fn turn_off(db: &Db, state: &BackupState) -> Result<()> {
    let mut tx = db.begin().await?;
    let set = "phase = 'off', has_gap = 1, is_whole = 0, error = NULL, upkeep_error = NULL";
    if tx.execute(update(state, set, [])).await? > 0 {
        note(&mut tx, "backup_turned_off", state.url.as_deref().unwrap_or_default(), "").await?;
    }
    Ok(tx.commit().await?)
}

pub(crate) fn milliseconds(wait: Duration) -> u64 {
    wait.as_micros().div_ceil(1000).try_into().unwrap_or(u64::MAX)
}

/// Changes the row only if it still has this state's writer and phase.
fn update(state: &BackupState, set: &str, values: impl IntoIterator<Item = Value>) -> Query {
    let unchanged = [state.writer.to_string().into(), state.phase.as_str().into()];
    sql("UPDATE backup_state SET").and(set, values).and("WHERE writer = ? AND phase = ?", unchanged)
}
