//! The lease on disk, so that a node that is restarted while the primary is away can resume it.
//!
//! A resumed lease is never renewed, and confirms nothing more. So to every command the new run is the old one, still cut
//! off. That is safe while the files have every change that the lease has confirmed, and the lease has not been given
//! back. Hence the two rules here: save before confirming, and remove before giving back. docs/consistency.md has the
//! whole argument.

mod files;
mod journal;
mod record;

use std::{io, path::Path, sync::Arc, time::Duration};

use linkstone_domain::Domains;
use linkstone_event_store::Position;
use parking_lot::Mutex;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use self::{
    files::Files,
    journal::Journal,
    record::{Record, Terms, boot_ms},
};
use crate::{
    clock::{Moment, NodeClock},
    files::DomainFiles,
    memory::Memory,
};

const HEARTBEAT: Duration = Duration::from_secs(1);
/// The journal is written anew once it has this many more entries than twice what the node remembers.
const SPARE_ENTRIES: usize = 1024;

/// A directory that one process holds. Cheap to clone.
#[derive(Clone)]
pub struct LeaseDir {
    /// Locked only on threads that may block.
    files: Arc<Mutex<Files>>,
    saved: Arc<Mutex<Option<Saved>>>,
}

/// What an earlier run left in the directory. That run is certain to have ended.
pub struct EarlierRun {
    pub lease_id: Uuid,
    /// `None` if its lease cannot be resumed.
    resumable: Option<(Record, Journal)>,
}

/// What this run last wrote.
#[derive(Clone)]
struct Saved {
    terms: Terms,
    last_change: Position,
    domains: Arc<Domains>,
    /// Every domain's file that the journal has.
    domain_files: Arc<DomainFiles>,
    entries: usize,
}

impl LeaseDir {
    /// Fails if another process holds the directory, or it cannot be written.
    pub fn open(dir: &Path) -> io::Result<(Self, Option<EarlierRun>)> {
        let mut files = Files::lock(dir)?;
        let earlier = files.read().map(|(record, journal)| {
            let (lease_id, journal) =
                (record.terms.lease_id, journal.and_then(|bytes| Journal::decode(&bytes)));
            let is_resumable = record.is_resumable_at(boot_ms());
            EarlierRun {
                lease_id,
                resumable: journal.filter(|_| is_resumable).map(|journal| (record, journal)),
            }
        });
        files.adopt(
            earlier.as_ref().and_then(|run| run.resumable.as_ref()).map(|(record, _)| record.clone()),
        )?;
        Ok((Self { files: Arc::new(files.into()), saved: Arc::default() }, earlier))
    }

    /// Notes every second that the process is alive, by which the next run knows how long it was down.
    pub async fn keep_alive(self, shutdown: CancellationToken) {
        loop {
            // Without these notes the next run resumes less, never more.
            self.with_files(|files| files.touch(false)).await.ok();
            if shutdown.run_until_cancelled(sleep(HEARTBEAT)).await.is_none() {
                return;
            }
        }
    }

    /// Notes that this process cannot reach the primary.
    pub async fn note_cut_off(&self) {
        self.with_files(|files| files.touch(true)).await.ok();
    }

    /// Makes sure that no run can resume this lease. Only then may it be given back.
    pub async fn withdraw(&self, lease_id: Uuid) -> io::Result<()> {
        self.with_files(move |files| files.withdraw(lease_id)).await
    }

    /// Like [`LeaseDir::withdraw`], and no save that is still on its way can undo it.
    pub(crate) async fn close(&self, lease_id: Uuid) -> io::Result<()> {
        self.with_files(move |files| files.close(lease_id)).await
    }

    /// Brings the files up to what the node knows, or else withdraws them. After an error it may confirm nothing.
    pub(crate) async fn save(
        &self,
        lease_id: Uuid,
        memory: &Memory,
        clock: &NodeClock,
        is_cut_off: bool,
    ) -> io::Result<()> {
        // In this order, a delay puts neither the saved clock ahead nor the saved lease's end after the node's own.
        let reading = clock.reading(Moment::now());
        let (booted_ms, now) = (boot_ms(), Moment::now());
        let (Some(lease), Some(epoch)) = (memory.lease.remainder(now), memory.fills.epoch()) else {
            *self.saved.lock() = None;
            return self.withdraw(lease_id).await;
        };
        let domain_files = memory.files.load_full();
        // Once a file has been replaced the journal is written anew, so it holds no more of them than memory does.
        let is_appendable = |saved: &Saved| {
            saved.terms.epoch == epoch
                && saved.entries <= 2 * memory.fills.remembered_changes + SPARE_ENTRIES
                && (Arc::ptr_eq(&saved.domain_files, &domain_files)
                    || saved.domain_files.keys().all(|file| domain_files.contains_key(file)))
        };
        let saved = self.saved.lock().clone().filter(is_appendable);
        let after = saved.as_ref().map_or(0, |saved| saved.last_change);
        let ((floor, changes), domains) = (memory.fills.changes_after(after), memory.domains.load_full());
        let has_new_domains = saved.as_ref().is_none_or(|saved| !Arc::ptr_eq(&saved.domains, &domains));
        let trusts_redis = memory.is_redis_checked_in(epoch);
        let terms =
            Terms { lease_id, epoch, floor, trusts_redis, is_cut_off, ends_wall_ms: lease.ends_wall_ms };
        if changes.is_empty() && !has_new_domains && saved.as_ref().is_some_and(|saved| saved.terms == terms)
        {
            return Ok(());
        }

        let mut new_files = DomainFiles::default();
        if has_new_domains {
            new_files.clone_from(&domain_files);
            new_files
                .retain(|file, _| saved.as_ref().is_none_or(|saved| !saved.domain_files.contains_key(file)));
        }
        let entries = Journal::encode(&changes, has_new_domains.then_some(&*domains), &new_files);
        let record = Record::new(terms.clone(), lease, reading, booted_ms);
        let appends = saved.is_some();
        *self.saved.lock() = None;
        if self.with_files(move |files| files.write_or_withdraw(record, &entries, appends)).await? {
            *self.saved.lock() = Some(Saved {
                terms,
                last_change: changes.last().map_or(after, |(position, _)| *position),
                entries: saved.map_or(0, |saved| saved.entries)
                    + changes.len()
                    + usize::from(has_new_domains),
                domains,
                domain_files,
            });
        }
        Ok(())
    }

    async fn with_files<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Files) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let files = self.files.clone();
        tokio::task::spawn_blocking(move || work(&mut files.lock())).await?
    }
}

impl EarlierRun {
    pub fn is_resumable(&self) -> bool {
        self.resumable.is_some()
    }

    /// Gives a new node what the earlier run knew, and what is left of its lease. Says whether anything is.
    pub(crate) fn restore(&mut self, memory: &Memory, clock: &NodeClock, max_stale: Duration) -> bool {
        let Some((record, journal)) = self.resumable.take() else { return false };
        // The boot clock is read last, so that the lease ends no later than the saved one.
        let (now, booted_ms) = (Moment::now(), boot_ms());
        let Terms { epoch, floor, trusts_redis, .. } = record.terms;
        memory.domains.store(Arc::new(journal.domains.clone()));
        memory.files.store(Arc::new(journal.files.clone()));
        memory.fills.start(epoch, journal.changes_after(floor));
        memory.set_redis_checked_in(trusts_redis.then_some(epoch));
        memory.lease.resume(now, record.lease_at(booted_ms, max_stale));
        memory.started.notify_one();
        // A later moment than `booted_ms`, so that the clock is not ahead.
        clock.resume(record.clock_at(booted_ms), Moment::now());
        memory.lease.covers(now)
    }
}

/// Reads a journal, and writes its domains and files again.
#[cfg(feature = "fuzzing")]
pub fn rewrite_journal(lines: &[u8]) -> Option<Vec<u8>> {
    let journal = Journal::decode(lines)?;
    Some(Journal::encode(&[], Some(&journal.domains), &journal.files))
}
