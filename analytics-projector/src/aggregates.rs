//! Adding tallies to the tables that keep them for good.

use linkstone_sql::{Row, Rows, Tx, row};

use crate::{
    Result,
    index_write::IndexChanges,
    span::Span,
    tally::{Sum, Tally},
};

pub const COLUMNS: &str = "link_id, starts_at, clicks, bots, cells, referrers";
/// The tables that reports read, each with the meaning of its `starts_at`.
pub const KEPT_TABLES: [(&str, ReadSpan); 2] = [("click_hours", Span::dated), ("click_days", Span::Day)];
/// Rows are summed this many at a time, which keeps each burst of work near a millisecond.
const CHUNK_ROWS: usize = 256;

type ReadSpan = fn(i64) -> Span;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TallyTable {
    /// Takes clicks that are new, so the lifetime totals grow with it.
    Hours,
    Days,
    RebuiltHours,
    /// The hours of a scratch database, which has no totals and no index.
    ScratchHours,
}

/// Adds `tallies`, in any order and with any repeats. The caller holds the checkpoint's lock.
pub async fn add(tx: &mut Tx, table: TallyTable, mut tallies: Vec<Tally<'_>>) -> Result<()> {
    // The stable sort merges runs that are sorted already.
    tallies.sort_by_key(Tally::key);
    let groups: Vec<&[Tally]> = tallies.chunk_by(|a, b| a.key() == b.key()).collect();
    let mut index = IndexChanges::default();
    for groups in groups.chunks(CHUNK_ROWS) {
        add_groups(tx, table, groups, &mut index).await?;
    }
    index.write(tx).await?;
    if table == TallyTable::Hours {
        let total = |link: &[Tally]| row![link[0].link, link.iter().map(|tally| tally.clicks).sum::<u64>()];
        let totals: Rows = tallies.chunk_by(|a, b| a.link == b.link).map(total).collect();
        let upsert = "INSERT INTO click_totals (link_id, clicks) {rows}
            ON CONFLICT (link_id) DO UPDATE SET clicks = click_totals.clicks + excluded.clicks";
        tx.with_rows(upsert, totals).await?;
    }
    Ok(())
}

async fn add_groups(
    tx: &mut Tx,
    table: TallyTable,
    groups: &[&[Tally<'_>]],
    index: &mut IndexChanges,
) -> Result<()> {
    let (table, indexed_as): (_, Option<ReadSpan>) = match table {
        TallyTable::Hours => ("click_hours", Some(Span::dated)),
        TallyTable::Days => ("click_days", Some(Span::Day)),
        TallyTable::RebuiltHours => ("click_hours_rebuilt", None),
        TallyTable::ScratchHours => ("click_hours", None),
    };
    let keys: Rows = groups.iter().map(|group| row![group[0].link, group[0].starts_at_ms]).collect();
    let select = format!(
        "SELECT {COLUMNS} FROM ({{rows}}) AS wanted CROSS JOIN {table} WHERE link_id = column1 AND starts_at = column2"
    );
    let found = tx.with_rows(&select, keys).await?;
    let mut stored = read(&found)?;
    stored.sort_by_key(Tally::key);

    let (mut stored, mut sum, mut rows) = (stored.iter().peekable(), Sum::default(), Rows::default());
    for group in groups {
        stored
            .next_if(|stored| stored.key() == group[0].key())
            .into_iter()
            .chain(*group)
            .for_each(|it| sum.add(it));
        let summed = sum.take(group[0].link, group[0].starts_at_ms);
        if let Some(span) = indexed_as {
            index.put(&summed, span(summed.starts_at_ms));
        }
        let Tally { link, starts_at_ms, clicks, bots, cells, referrers } = summed;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        rows.push(row![link, starts_at_ms, clicks, bots, text(cells), text(referrers)]);
    }
    let upsert = format!(
        "INSERT INTO {table} ({COLUMNS}) {{rows}} ON CONFLICT (link_id, starts_at) DO UPDATE
         SET clicks = excluded.clicks, bots = excluded.bots, cells = excluded.cells, referrers = excluded.referrers"
    );
    tx.with_rows(&upsert, rows).await?;
    Ok(())
}

/// The tallies in rows of [`COLUMNS`].
pub fn read(rows: &[Row]) -> Result<Vec<Tally<'_>>> {
    let mut tallies = Vec::with_capacity(rows.len());
    for row in rows {
        tallies.push(Tally {
            link: row.get("link_id")?,
            starts_at_ms: row.get("starts_at")?,
            clicks: row.count("clicks")?,
            bots: row.count("bots")?,
            cells: row.get::<&str>("cells")?.as_bytes(),
            referrers: row.get::<&str>("referrers")?.as_bytes(),
        });
    }
    Ok(tallies)
}
