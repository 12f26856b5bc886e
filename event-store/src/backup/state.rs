//! The one row that says where the backup stands.

use std::time::Duration;

use linkstone_domain::Time;
use linkstone_sql::{Db, Row, sql};
use uuid::Uuid;

use super::Standing;
use crate::{Clock, Error, Mark, Result};

/// A shipper shows every second that it lives.
const ATTENDED_FOR_MS: i64 = 3000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BackupPhase {
    Shipping,
    /// The store may be behind its backup, and has yet to catch up.
    Checking,
    /// Another store writes to the backup now, or the two disagree.
    Stopped,
    Off,
    Recovery,
}

/// The migration `0014_backup.sql` describes the fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BackupState {
    pub phase: BackupPhase,
    /// Whether the database server is another than at the last check, or has been restarted.
    pub is_on_new_server: bool,
    pub url: Option<String>,
    pub backup: Uuid,
    pub term: Uuid,
    pub writer: Uuid,
    pub number: u64,
    pub checksum: String,
    pub shipped_at: Option<Time>,
    pub mark: Mark,
    pub click_position: u64,
    pub wait: Duration,
    pub has_gap: bool,
    pub is_whole: bool,
    pub shipper: Option<Uuid>,
    /// Whether the shipper lives.
    pub is_attended: bool,
    pub asked: u64,
    pub answered: u64,
    pub error: Option<String>,
    pub upkeep_error: Option<String>,
}

impl BackupState {
    /// `None` for a store that has never had a backup.
    pub async fn read(db: &Db) -> Result<Option<Self>> {
        let now = Clock::now_in_sql(db);
        let select = format!(
            "SELECT phase, url, backup_id, term, writer, number, checksum, shipped_at, event_position, event_id,
                    click_position, wait_ms, has_gap, is_whole, shipper, asked, answered, error, upkeep_error,
                    (SELECT count(*) FROM present_server WHERE name <> server) AS new_server,
                    {now} - heard_at AS silent_ms
             FROM backup_state WHERE id = 1"
        );
        db.fetch_optional(sql(select)).await?.as_ref().map(Self::of).transpose()
    }

    pub fn standing(&self) -> Standing {
        match self.phase {
            BackupPhase::Off => Standing::NoBackup,
            BackupPhase::Recovery => Standing::InRecovery,
            BackupPhase::Shipping if !self.is_on_new_server => {
                Standing::Open { writer: self.writer, wait: self.wait }
            }
            BackupPhase::Shipping | BackupPhase::Checking | BackupPhase::Stopped => Standing::Closed,
        }
    }

    /// Whether the store's changes are meant to reach the backup.
    pub fn is_on(&self) -> bool {
        !matches!(self.phase, BackupPhase::Off | BackupPhase::Recovery)
    }

    /// What keeps the backup from working, if anything does.
    pub fn fault(&self) -> Option<&str> {
        let unattended = (!self.is_attended).then_some("no running server has its --backup-url");
        self.error.as_deref().or(unattended).or(self.upkeep_error.as_deref()).filter(|_| self.is_on())
    }

    /// In one word, for the metrics and the status.
    pub fn summary(&self) -> &'static str {
        match self.phase {
            BackupPhase::Recovery => "recovery",
            BackupPhase::Off => "off",
            _ if self.fault().is_some() => "failing",
            _ if self.is_whole => "whole",
            _ => "copying",
        }
    }

    fn of(row: &Row) -> Result<Self> {
        let id = |column| row.get::<&str>(column)?.parse::<Uuid>().map_err(Error::unavailable);
        Ok(Self {
            phase: BackupPhase::from_stored(row.get("phase")?),
            is_on_new_server: row.flag("new_server")?,
            url: row.get("url")?,
            backup: id("backup_id")?,
            term: id("term")?,
            writer: id("writer")?,
            number: row.count("number")?,
            checksum: row.get("checksum")?,
            shipped_at: row.optional_time("shipped_at")?,
            mark: Mark { position: row.count("event_position")?, event_id: id("event_id")? },
            click_position: row.count("click_position")?,
            wait: Duration::from_millis(row.count("wait_ms")?),
            has_gap: row.flag("has_gap")?,
            is_whole: row.flag("is_whole")?,
            shipper: row.get::<Option<&str>>("shipper")?.and_then(|id| id.parse().ok()),
            is_attended: row.get::<i64>("silent_ms")?.abs() < ATTENDED_FOR_MS,
            asked: row.count("asked")?,
            answered: row.count("answered")?,
            error: row.get("error")?,
            upkeep_error: row.get("upkeep_error")?,
        })
    }
}

impl BackupPhase {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Shipping => "shipping",
            Self::Checking => "checking",
            Self::Stopped => "stopped",
            Self::Off => "off",
            Self::Recovery => "recovery",
        }
    }

    fn from_stored(text: &str) -> Self {
        let known = [Self::Shipping, Self::Checking, Self::Off, Self::Recovery];
        known.into_iter().find(|phase| phase.as_str() == text).unwrap_or(Self::Stopped)
    }
}
