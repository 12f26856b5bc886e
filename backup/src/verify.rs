//! Reads a backup whole, and compares its history with the store's.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use linkstone_domain::Time;
use linkstone_event_store::{Mark, StoredEvent};
use linkstone_operations::{
    archive::{ArchiveReader, RowPage},
    tables::EVENTS,
};
use linkstone_sql::{Db, Durability, Rows, row, sql};
use uuid::Uuid;

use crate::{
    Bucket, Error, Result, Store,
    chain::{self, Reader},
    journal::has_key,
    replay, restore, state,
};

const PAGE_EVENTS: usize = 4096;
/// A stream may have 2 MiB.
const STREAMS_AT_ONCE: usize = 64;

/// What a sound backup holds.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Verified {
    pub bases: u64,
    pub segments: u64,
    /// The earliest time that `restore --at` takes.
    pub reaches_back_to: Time,
    pub as_of: Time,
    pub events: u64,
}

struct Comparison<'a, F> {
    store: &'a Store,
    /// The ids of the backup's events, which may not fit in memory.
    seen: Db,
    differs: F,
}

/// Fails if the backup is damaged. `differs` hears, in words, of each place where the two histories are not the same.
pub async fn verify(store: &Store, bucket: &Bucket, mut differs: impl FnMut(String)) -> Result<Verified> {
    let oldest_base =
        async || Ok::<_, Error>(bucket.list("base", None).await?.into_iter().next().map(|base| base.name));
    let before = oldest_base().await?;
    match verify_once(store, bucket, &mut differs).await {
        // What was pruned meanwhile is not missing.
        Err(_) if oldest_base().await? != before => verify_once(store, bucket, differs).await,
        verified => verified,
    }
}

async fn verify_once(store: &Store, bucket: &Bucket, differs: impl FnMut(String)) -> Result<Verified> {
    let state = state::read(store.primary()).await?.filter(|state| state.number > 0);
    let (_, newest) = chain::find_base(bucket, None, u64::MAX).await?;
    // Before this segment, the chain may tell a history that a restore has rightly left behind.
    let whole_from = Reader::open(bucket, newest.after).await?.expect_next().await?.header().whole_from;
    let objects = bucket.list("base", None).await?;
    let scratch = tempfile::tempdir_in(&store.scratch_dir)?;
    let seen = Db::sqlite(&scratch.path().join("seen.db"), Durability::Relaxed).await?;
    seen.execute(sql("CREATE TABLE seen (id BLOB PRIMARY KEY) WITHOUT ROWID")).await?;
    let mut comparison = Comparison { store, seen, differs };

    let oldest = objects.iter().find_map(|object| chain::number_in(&object.name)).unwrap_or(newest.after);
    let mut reader = Reader::open(bucket, oldest).await?;
    let mut segment = reader.expect_next().await?;
    if state.as_ref().is_some_and(|state| state.backup != segment.header().backup) {
        return Err(Error::Foreign(bucket.url()));
    }
    let mut verified = Verified::default();
    let mut bases = BTreeMap::new();
    let tip = loop {
        let header = segment.header();
        verified.segments += 1;
        if state
            .as_ref()
            .is_some_and(|state| state.number == header.number && state.checksum != segment.tip.checksum)
        {
            return Err(Error::OutOfPlace(header.number));
        }
        // A base copy that was finished after the listing is left for the next time.
        if let Some(base) = header.base.as_ref().filter(|base| (oldest..=newest.after).contains(&base.after))
        {
            bases.insert(base.after, base.clone());
        }
        if header.whole_from == whole_from {
            comparison.compare(&segment.pages).await?;
        }
        match reader.next().await? {
            Some(next) => segment = next,
            None => break segment.tip.header,
        }
    };
    if let Some(state) = state.as_ref().filter(|state| state.number > tip.number) {
        return Err(Error::Missing(format!("its segment {}", chain::segment_name(state.number))));
    }
    if tip.whole_from > newest.after {
        return Err(Error::NotWhole);
    }
    if let Some(base) = tip.base.as_ref().filter(|base| base.after > newest.after)
        && !bucket.has(&chain::base_name(base)).await?
    {
        return Err(Error::Missing(format!("its base copy {}", chain::base_name(base))));
    }

    // A rewritten event is in every copy since, so the oldest one is compared too.
    let first_of_history = bases.keys().copied().find(|after| *after >= whole_from);
    for base in bases.values() {
        let name = chain::base_name(base);
        let object = objects.iter().find(|object| object.name == name);
        let object = object.ok_or_else(|| Error::Missing(format!("its base copy {name}")))?;
        let (file, _) = restore::fetch_base(bucket, object, base, &store.scratch_dir).await?;
        if *base == newest || Some(base.after) == first_of_history {
            let mut archive = ArchiveReader::open(bucket.unseal(&name, file)?)?;
            while let Some(page) = archive.page()? {
                comparison.compare(&[page]).await?;
            }
        }
    }
    if state.is_some_and(|state| state.is_on() && state.term != tip.term) {
        (comparison.differs)(Error::TakenOver.to_string());
    }
    comparison.find_unshipped(tip.mark()).await?;

    verified.bases = bases.len() as u64;
    verified.reaches_back_to = bases.values().next().map_or(newest.at, |base| base.at);
    verified.as_of = tip.at;
    verified.events = comparison.seen.fetch_one(sql("SELECT count(*) FROM seen")).await?.count(0)?;
    comparison.seen.close().await;
    Ok(verified)
}

impl<F: FnMut(String)> Comparison<'_, F> {
    async fn compare(&mut self, pages: &[RowPage]) -> Result<()> {
        for page in pages.iter().filter(|page| page.table.name == "audit_log") {
            self.compare_audit_log(page).await?;
        }
        if !pages.iter().any(|page| *page.table == EVENTS) {
            return Ok(());
        }
        let events = replay::events_of(pages)?;
        for events in events.chunks(STREAMS_AT_ONCE) {
            let names: HashSet<_> = events.iter().map(|event| event.stream.clone()).collect();
            let stored = self.store.events.log.stored_events(names.into_iter().collect()).await?;
            let erased: HashSet<_> =
                stored.iter().filter(|it| it.is_erasure()).map(|it| it.stream.as_str()).collect();
            let by_place: HashMap<_, _> =
                stored.iter().map(|it| ((it.stream.as_str(), it.version), it)).collect();
            for event @ StoredEvent { stream, version, kind, .. } in events {
                match by_place.get(&(stream.as_str(), *version)) {
                    None => (self.differs)(format!(
                        "{}: the store lacks event {version} ({kind})",
                        replay::name_of(stream)
                    )),
                    Some(stored) if !is_same(event, stored, erased.contains(stream.as_str())) => {
                        (self.differs)(format!(
                            "{}: event {version} ({kind}) is not the same in the store",
                            replay::name_of(stream)
                        ));
                    }
                    Some(_) => {}
                }
            }
        }
        let mut tx = self.seen.begin().await?;
        let ids: Rows = events.iter().map(|event| row![event.id]).collect();
        tx.with_rows("INSERT INTO seen (id) {rows} ON CONFLICT DO NOTHING", ids).await?;
        Ok(tx.commit().await?)
    }

    async fn compare_audit_log(&mut self, RowPage { table, are_deleted, rows }: &RowPage) -> Result<()> {
        let select =
            format!("SELECT {} FROM audit_log WHERE {}", table.column_names().join(", "), has_key(table));
        let mut tx = self.store.primary().snapshot().await?;
        let found = tx.with_rows(&select, rows.iter().map(|row| [row[0].clone()]).collect()).await?;
        tx.commit().await?;
        let stored = found.iter().map(|row| table.read(row)).collect::<Result<BTreeSet<_>, _>>()?;
        for row in rows.iter().filter(|row| *are_deleted || !stored.contains(*row)) {
            let id = row[0].clone().into_text().unwrap_or_default();
            (self.differs)(format!("audit log: the entry {id} is missing from the store, or not the same"));
        }
        Ok(())
    }

    /// Looks for events that the backup lacks, though it claims to reach past them.
    async fn find_unshipped(&mut self, through: Mark) -> Result<()> {
        let log = &self.store.events.log;
        // A restored store may number its events otherwise.
        if !log.holds(&[through]).await? {
            return Ok(());
        }
        let mut mark = Mark::START;
        while mark.position < through.position {
            let mut page = log.read(mark, PAGE_EVENTS).await?;
            if page.through == std::mem::replace(&mut mark, page.through) {
                break;
            }
            page.events.retain(|event| event.position <= through.position);
            let select = sql("SELECT id FROM seen WHERE id IN ($1)")
                .bind_list(page.events.iter().map(|event| event.id));
            let seen = self.seen.fetch(select).await?;
            let seen = seen.iter().map(|row| row.get("id")).collect::<Result<HashSet<Uuid>, _>>()?;
            for StoredEvent { stream, version, kind, .. } in
                page.events.iter().filter(|it| !seen.contains(&it.id))
            {
                (self.differs)(format!(
                    "{}: the backup lacks event {version} ({kind})",
                    replay::name_of(stream)
                ));
            }
        }
        Ok(())
    }
}

/// An erasure may have blanked either copy.
fn is_same(backed_up: &StoredEvent, stored: &StoredEvent, is_erased: bool) -> bool {
    let comparable = |event: &StoredEvent| {
        let event = if is_erased { event.clone().masked().ok()? } else { event.clone() };
        let data: serde_json::Value = serde_json::from_str(&event.data).ok()?;
        Some((data, StoredEvent { position: 0, data: String::new(), ..event }))
    };
    comparable(backed_up).is_some_and(|event| Some(event) == comparable(stored))
}
