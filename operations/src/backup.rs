//! A consistent archive of a store that is in use.
//!
//! No transaction spans the databases, so each part is taken no earlier than the parts that refer to it: aggregates,
//! then raw clicks, then link events, then the tokens, idempotency records and visit counts behind those. So a
//! restore never gives out a visit again that was used before the backup began.

use std::{collections::VecDeque, io::Write};

use linkstone_analytics_projector::{AGGREGATE_SHARDS, Analytics};
use linkstone_domain::Time;
use linkstone_event_store::{Clock, LinkLog, Mark, Position, StoredEvent, shards};
use linkstone_migrations::Schema;
use linkstone_sql::{Tx, Value, sql};
use serde::Serialize;

use crate::{
    Error, Result, Sources,
    archive::{ArchiveWriter, Checksum},
    tables::{
        self, ArchivedTable, CLICK_BATCHES, EVENTS, IDEMPOTENCY_RECORDS, LOCAL_SETTINGS, SETTINGS, TABLES,
        TOKENS, VISIT_COUNTS,
    },
};

const PAGE_ROWS: usize = 2048;
/// For tables whose rows hold a batch of clicks.
const PAGE_LARGE_ROWS: usize = 64;

/// What an archive holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Contents {
    /// It has everything that was acknowledged before this time.
    pub created_at: Time,
    pub links: u64,
    pub events: u64,
    pub tokens: u64,
    pub raw_clicks: u64,
    pub checksum: Checksum,
}

/// Writes an archive. The calling thread blocks on `file`.
pub async fn backup(sources: &Sources, file: impl Write) -> Result<Contents> {
    let created_at = Clock::new(sources.primary.clone()).now().await?;
    let mut contents = Contents { created_at, ..Contents::default() };
    // While the checkpoint and the horizon stand still, no raw click is pruned that the first snapshot has yet to count,
    // or that a rebuild from it would need.
    let freeze = Analytics::new(sources.analytics.clone()).hold_still().await?;
    let aggregates = snapshot(sources, Schema::Analytics).await?;
    let clicks = snapshot(sources, Schema::Clicks).await?;
    freeze.commit().await?;
    let scrubbed = sources.log.scrubbed_links().await?;
    let unscrubbed = sources.log.unscrubbed_streams().await?;
    let mut head = sources.log.head().await?.position;

    let mut writer = ArchiveWriter::start(file, contents.created_at).map_err(Error::Write)?;
    for (schema, mut tx) in
        [(Schema::Analytics, Some(aggregates)), (Schema::Clicks, Some(clicks)), (Schema::Log, None)]
    {
        for table in TABLES.iter().filter(|table| table.schema == schema) {
            writer.table(table).map_err(Error::Write)?;
            let mut write = |row: &[Value]| {
                contents.count(table, row);
                writer.row(row).map_err(Error::Write)
            };
            if *table == EVENTS {
                // An erased text that waits for its scrub must not get a new copy.
                let write = |event: StoredEvent| {
                    let event = if unscrubbed.contains(&event.stream) { event.masked()? } else { event };
                    write(&tables::event_row(event))
                };
                head = copy_events(&sources.log, head, scrubbed, write).await?;
                continue;
            }
            // The primary's snapshot is taken after the events, which are the first of its tables.
            let tx = match &mut tx {
                Some(tx) => tx,
                None => tx.insert(snapshot(sources, schema).await?),
            };
            let mut after = None;
            for relation in sources.relations(table).await? {
                // On Citus, a row that is being moved is in both tables. Batches move in order, so their copy goes on where
                // it was. An idempotency record may be archived twice, and is restored once.
                after = after.filter(|_| *table == CLICK_BATCHES);
                copy_rows(tx, table, relation, &mut after, &sources.log, head, &mut write).await?;
            }
        }
        if let Some(tx) = tx {
            tx.commit().await?;
        }
    }
    Ok(Contents { checksum: writer.finish().map_err(Error::Write)?, ..contents })
}

async fn snapshot(sources: &Sources, schema: Schema) -> Result<Tx> {
    let group = match schema {
        Schema::Analytics => AGGREGATE_SHARDS,
        Schema::Clicks => shards::CLICK_BATCHES.group,
        Schema::Log | Schema::Links => shards::IDEMPOTENCY_RECORDS.group,
    };
    let mut tx = sources.db(schema).snapshot_of(group).await?;
    // The database takes the snapshot at the first read, not at the start of the transaction.
    tx.fetch(sql("SELECT 1 FROM schema_versions")).await?;
    Ok(tx)
}

/// Copies the events through `head`, or further, and returns where it stopped. `scrubbed` was counted before `head` was read.
///
/// An erasure that is scrubbed meanwhile masks events before `head`. Without its `erased` event they would restore as a
/// live link, perhaps with its password cleared. So the copy goes on until no scrub has overlapped it.
async fn copy_events(
    log: &LinkLog,
    mut head: Position,
    mut scrubbed: u64,
    mut write: impl FnMut(StoredEvent) -> Result<()>,
) -> Result<Position> {
    let (mut mark, mut unwritten) = (Mark::START, VecDeque::<StoredEvent>::new());
    loop {
        while let Some(event) = unwritten.pop_front_if(|event| event.position <= head) {
            write(event)?;
        }
        if mark.position < head {
            let page = log.read(mark, PAGE_ROWS).await?;
            if page.through == mark {
                return Err(linkstone_event_store::Error::Rewound(head).into());
            }
            mark = page.through;
            unwritten.extend(page.events);
            continue;
        }
        let scrubbed_by_now = log.scrubbed_links().await?;
        if scrubbed_by_now == scrubbed {
            return Ok(head);
        }
        (scrubbed, head) = (scrubbed_by_now, log.head().await?.position);
    }
}

async fn copy_rows(
    tx: &mut Tx,
    table: &ArchivedTable,
    relation: &str,
    after: &mut Option<Vec<Value>>,
    log: &LinkLog,
    head: Position,
    mut write: impl FnMut(&[Value]) -> Result<()>,
) -> Result<()> {
    let names = table.column_names();
    let (key, slots) = (names[..table.key_columns].join(", "), vec!["?"; table.key_columns].join(", "));
    let limit = if names.contains(&"data") { PAGE_LARGE_ROWS } else { PAGE_ROWS };
    loop {
        let mut select = sql(format!("SELECT {} FROM {relation}", names.join(", ")));
        if let Some(after) = after.clone() {
            select = select.and(&format!("WHERE ({key}) > ({slots})"), after);
        }
        let page = tx.fetch(select.and(&format!("ORDER BY {key} LIMIT ?"), [limit.into()])).await?;
        let mut rows = page.iter().map(|row| table.read(row)).collect::<Result<Vec<_>, _>>()?;
        let Some(last) = rows.last() else { return Ok(()) };
        *after = Some(last[..table.key_columns].to_vec());

        if *table == SETTINGS {
            rows.retain(|row| !LOCAL_SETTINGS.iter().any(|&name| row[0] == name.into()));
        } else if *table == IDEMPOTENCY_RECORDS {
            // A record whose link came after the head would refuse its own retry in the restored store.
            let link = |row: &Vec<Value>| if let Value::Uuid(id) = row[2] { id } else { None };
            let archived = log.created_through(rows.iter().filter_map(link).collect(), head).await?;
            rows.retain(|row| link(row).is_some_and(|id| archived.contains(&id)));
        } else if *table == VISIT_COUNTS {
            // The alias of a later link is free in the restored store, and its next link must not inherit the count.
            let stream = |row: &Vec<Value>| if let Value::Text(name) = &row[0] { name.clone() } else { None };
            let archived = log.streams_begun_through(rows.iter().filter_map(stream).collect(), head).await?;
            rows.retain(|row| stream(row).is_some_and(|name| archived.contains(&name)));
        }
        rows.iter().try_for_each(|row| write(row))?;
    }
}

impl Contents {
    pub fn count(&mut self, table: &ArchivedTable, row: &[Value]) {
        if table.name == EVENTS.name {
            self.events += 1;
            self.links += u64::from(matches!(&row[3], Value::Text(Some(kind)) if kind == "created"));
        } else if table.name == TOKENS.name {
            self.tokens += 1;
        } else if let (true, Value::Int(Some(clicks))) = (table.name == CLICK_BATCHES.name, &row[1]) {
            self.raw_clicks = self.raw_clicks.saturating_add_signed(*clicks);
        }
    }
}
