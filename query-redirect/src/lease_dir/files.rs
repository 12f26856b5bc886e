//! The files `lock`, `changes` and `lease`. The last is replaced whole, and vouches for a length of `changes`.
//!
//! Nothing is synced: what a process has written outlives it, and nothing from before a reboot is used.

use std::{
    fs::{self, File, Metadata},
    io::{self, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::record::{Record, boot_ms, boot_name};

const LEASE: &str = "lease";
const CHANGES: &str = "changes";
/// A release ignores the files of another.
const FORMAT: u32 = 1;

pub(super) struct Files {
    dir: PathBuf,
    _lock: File,
    boot: String,
    /// What `lease` holds, if it may exist.
    record: Option<Record>,
    journal: Extent,
    is_closed: bool,
    is_failing: bool,
}

#[derive(Serialize, Deserialize)]
struct LeaseFile {
    origin: Origin,
    journal: Extent,
    record: Record,
}

/// Where a file was written. A copy may be older than what its lease went on to confirm, and its process may still run. No
/// copy has the same origin, not even one that is written back over the file, since each save makes a new one.
#[derive(PartialEq, Serialize, Deserialize)]
struct Origin {
    format: u32,
    boot: String,
    /// Device, inode and time of birth.
    dir: (u64, u64, SystemTime),
    file: (u64, u64, SystemTime),
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Extent {
    bytes: usize,
    crc: u32,
}

impl Files {
    pub fn lock(dir: &Path) -> io::Result<Self> {
        let boot = boot_name()?;
        fs::create_dir_all(dir)?;
        let lock = File::create(dir.join("lock"))?;
        lock.try_lock()
            .map_err(|cause| io::Error::other(format!("another node may be using it: {cause}")))?;
        Ok(Self {
            dir: dir.into(),
            _lock: lock,
            boot,
            record: None,
            journal: Extent::default(),
            is_closed: false,
            is_failing: false,
        })
    }

    /// The record that an earlier run wrote here in this boot, and its journal unless that is damaged.
    pub fn read(&mut self) -> Option<(Record, Option<Vec<u8>>)> {
        let file = File::open(self.dir.join(LEASE)).ok()?;
        let LeaseFile { origin, journal, record } =
            serde_json::from_reader(io::BufReader::new(&file)).ok()?;
        if origin != self.origin_of(&file).ok()? {
            return None;
        }
        self.journal = journal;
        let mut bytes = fs::read(self.dir.join(CHANGES)).unwrap_or_default();
        bytes.truncate(journal.bytes);
        Some((
            record,
            (bytes.len() == journal.bytes && crc32fast::hash(&bytes) == journal.crc).then_some(bytes),
        ))
    }

    /// Takes on the record that was read, or with `None` removes whatever is there.
    pub fn adopt(&mut self, record: Option<Record>) -> io::Result<()> {
        self.record = record;
        if self.record.is_none() { self.remove() } else { Ok(()) }
    }

    /// Says whether it was written. If not, no run can resume the lease.
    pub fn write_or_withdraw(&mut self, record: Record, entries: &[u8], appends: bool) -> io::Result<bool> {
        if self.is_closed {
            return Ok(false);
        }
        let lease_id = record.terms.lease_id;
        let written = self.write_journal(entries, appends).and_then(|()| self.write_record(record));
        let was_failing = std::mem::replace(&mut self.is_failing, written.is_err());
        let Err(error) = written else { return Ok(true) };
        if !was_failing {
            tracing::warn!(%error, "cannot save the lease in {}, so a restart will need the primary", self.dir.display());
        }
        // An earlier run's record no longer fits the journal.
        self.withdraw(self.record.as_ref().map_or(lease_id, |record| record.terms.lease_id)).map(|()| false)
    }

    pub fn touch(&mut self, is_cut_off: bool) -> io::Result<()> {
        let now_ms = boot_ms();
        let Some(mut record) = self.record.clone().filter(|record| !record.has_ended_at(now_ms)) else {
            return Ok(());
        };
        record.alive_ms = now_ms;
        record.terms.is_cut_off |= is_cut_off;
        self.write_record(record)
    }

    pub fn withdraw(&mut self, lease_id: Uuid) -> io::Result<()> {
        let Some(record) = self.record.as_ref().filter(|record| record.terms.lease_id == lease_id) else {
            return Ok(());
        };
        // A file that cannot be removed does no harm once its lease has ended.
        self.remove().or_else(|error| if record.has_ended_at(boot_ms()) { Ok(()) } else { Err(error) })?;
        self.record = None;
        Ok(())
    }

    pub fn close(&mut self, lease_id: Uuid) -> io::Result<()> {
        self.is_closed = true;
        self.withdraw(lease_id)
    }

    fn write_journal(&mut self, entries: &[u8], appends: bool) -> io::Result<()> {
        let path = self.dir.join(CHANGES);
        let mut file = if appends { File::options().append(true).open(path) } else { File::create(path) }?;
        file.write_all(entries)?;
        let before = if appends { self.journal } else { Extent::default() };
        let mut crc = crc32fast::Hasher::new_with_initial(before.crc);
        crc.update(entries);
        self.journal = Extent { bytes: before.bytes + entries.len(), crc: crc.finalize() };
        Ok(())
    }

    fn write_record(&mut self, record: Record) -> io::Result<()> {
        let next = self.dir.join("lease.next");
        fs::remove_file(&next).ok();
        let mut file = File::create_new(&next)?;
        let content = LeaseFile { origin: self.origin_of(&file)?, journal: self.journal, record };
        file.write_all(&serde_json::to_vec(&content)?)?;
        fs::rename(next, self.dir.join(LEASE))?;
        self.record = Some(content.record);
        Ok(())
    }

    fn remove(&self) -> io::Result<()> {
        match fs::remove_file(self.dir.join(LEASE)) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(io::Error::new(
                cause.kind(),
                format!("cannot remove the lease in {}: {cause}", self.dir.display()),
            )),
            _ => Ok(()),
        }
    }

    fn origin_of(&self, file: &File) -> io::Result<Origin> {
        let identity = |it: Metadata| it.created().map(|born| (it.dev(), it.ino(), born));
        Ok(Origin {
            format: FORMAT,
            boot: self.boot.clone(),
            dir: identity(self.dir.metadata()?)?,
            file: identity(file.metadata()?)?,
        })
    }
}
