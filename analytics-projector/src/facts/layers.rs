//! Layers and their segments in the database. Whoever writes them holds the checkpoint's lock.

use foldhash::HashMap;
use linkstone_domain::Time;
use linkstone_sql::{Row, Rows, Tx, row, sql};
use uuid::Uuid;

use super::{
    fact::Facts,
    segment::{self, Segment, SegmentFile, SegmentReader},
};
use crate::{Result, off_thread};

/// About 3 MB.
pub const PAGE_SEGMENTS: usize = 16;
const LIVE: &str = "layer IN (SELECT id FROM click_layers WHERE state <> 'rebuilt')";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Reports have its clicks, but the SQL views and the lifetime totals do not yet.
    Unsettled,
    Settled,
    /// Part of a rebuild, and hidden until that switches.
    Rebuilt,
}

#[derive(Clone, Copy, Debug)]
pub struct Layer {
    pub id: u64,
    pub period: u32,
    pub state: State,
    pub facts: u64,
    pub detailed_from_ms: i64,
}

/// Where a segment lies in its layer.
#[derive(Clone, Copy)]
pub struct Entry {
    pub id: u64,
    pub layer: u64,
    pub first_link: Uuid,
    pub last_link: Uuid,
    pub first_at_ms: i64,
    pub last_at_ms: i64,
}

impl State {
    fn as_str(self) -> &'static str {
        match self {
            Self::Unsettled => "unsettled",
            Self::Settled => "settled",
            Self::Rebuilt => "rebuilt",
        }
    }
}

/// All but a rebuild's, oldest first.
pub async fn live(tx: &mut Tx) -> Result<Vec<Layer>> {
    let select = "SELECT id, period, state, facts, detailed_from FROM click_layers WHERE state <> 'rebuilt' ORDER BY id";
    let mut layers = Vec::new();
    for row in tx.fetch(sql(select)).await? {
        let is_settled = row.get::<&str>("state")? == State::Settled.as_str();
        layers.push(Layer {
            id: row.count("id")?,
            period: row.count("period")? as u32,
            state: if is_settled { State::Settled } else { State::Unsettled },
            facts: row.count("facts")?,
            detailed_from_ms: row.get("detailed_from")?,
        });
    }
    Ok(layers)
}

pub async fn unsettled(tx: &mut Tx) -> Result<Vec<u64>> {
    Ok(live(tx).await?.iter().filter(|layer| layer.state == State::Unsettled).map(|layer| layer.id).collect())
}

/// The next segments of a layer, after the one with this last link and id. Ids start at 1.
pub async fn entries(tx: &mut Tx, layer: u64, after: (Uuid, u64), limit: usize) -> Result<Vec<Entry>> {
    let select = sql("SELECT id, first_link, last_link, first_at, last_at FROM click_segments
        WHERE layer = $1 AND (last_link, id) > ($2, $3) ORDER BY last_link, id LIMIT $4");
    let entry = |row: &Row| {
        Ok(Entry {
            id: row.count("id")?,
            layer,
            first_link: row.get("first_link")?,
            last_link: row.get("last_link")?,
            first_at_ms: row.get("first_at")?,
            last_at_ms: row.get("last_at")?,
        })
    };
    tx.fetch(select.bind(layer).bind(after.0).bind(after.1).bind(limit)).await?.iter().map(entry).collect()
}

/// The files of these segments, each with its id, in no order.
pub async fn files(tx: &mut Tx, ids: &[u64]) -> Result<Vec<(u64, SegmentFile)>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let select = sql("SELECT id, checksum, data FROM click_segments WHERE id IN ($1)");
    let mut files = Vec::new();
    for row in tx.fetch(select.bind_list(ids.iter().copied())).await? {
        let file = SegmentFile { checksum: row.count("checksum")? as u32, data: row.get("data")? };
        files.push((row.count("id")?, file));
    }
    Ok(files)
}

/// Makes a new layer for each period that it is given segments of. Those must come in order of link.
pub struct LayerWriter {
    state: State,
    by_period: HashMap<u32, u64>,
}

impl LayerWriter {
    pub fn new(state: State) -> Self {
        Self { state, by_period: HashMap::default() }
    }

    pub fn layers(&self) -> impl Iterator<Item = u64> {
        self.by_period.values().copied()
    }

    pub async fn append(&mut self, tx: &mut Tx, segments: Vec<Segment>) -> Result<()> {
        if segments.is_empty() {
            return Ok(());
        }
        let last_ids = "SELECT (SELECT max(id) FROM click_layers), (SELECT max(id) FROM click_segments)";
        let last_ids = tx.fetch_one(sql(last_ids)).await?;
        let mut last_layer = last_ids.count(0)?;
        let mut layers = Rows::default();
        for of_period in segments.chunk_by(|a, b| a.period == b.period) {
            let period = of_period[0].period;
            let layer = *self.by_period.entry(period).or_insert_with(|| {
                last_layer += 1;
                last_layer
            });
            let facts: u64 = of_period.iter().map(|segment| segment.facts).sum();
            let detailed_from_ms =
                of_period.iter().map(|segment| segment.detailed_from_ms).fold(i64::MAX, i64::min);
            layers.push(row![layer, i64::from(period), self.state.as_str(), facts, detailed_from_ms]);
        }
        let upsert = "INSERT INTO click_layers (id, period, state, facts, detailed_from) {rows}
            ON CONFLICT (id) DO UPDATE SET facts = click_layers.facts + excluded.facts, detailed_from = CASE
                WHEN excluded.detailed_from < click_layers.detailed_from THEN excluded.detailed_from
                ELSE click_layers.detailed_from END";
        tx.with_rows(upsert, layers).await?;
        let ids = last_ids.count(1)? + 1..;
        let placed = ids.zip(segments).map(|(id, segment)| (id, self.by_period[&segment.period], segment));
        insert(tx, placed.collect()).await
    }
}

/// Each segment comes with its id and its layer.
async fn insert(tx: &mut Tx, segments: Vec<(u64, u64, Segment)>) -> Result<()> {
    let mut rows = Rows::default();
    for (id, layer, segment) in segments {
        let Segment { first_link, last_link, first_at_ms, last_at_ms, facts, file, .. } = segment;
        let checksum = i64::from(file.checksum);
        rows.push(row![
            id,
            layer,
            first_link,
            last_link,
            first_at_ms,
            last_at_ms,
            facts,
            checksum,
            file.data
        ]);
    }
    let insert = "INSERT INTO click_segments (id, layer, first_link, last_link, first_at, last_at, facts, checksum, data) {rows}";
    tx.with_rows(insert, rows).await?;
    Ok(())
}

/// Puts what is left of each segment in its place, or deletes it if nothing is. Its layer stays, even if it is empty.
pub async fn shorten(tx: &mut Tx, segments: Vec<(Entry, Option<Segment>)>) -> Result<()> {
    if segments.is_empty() {
        return Ok(());
    }
    let delete = sql("DELETE FROM click_segments WHERE id IN ($1) RETURNING layer, facts");
    let mut lost = HashMap::<u64, u64>::default();
    for row in tx.fetch(delete.bind_list(segments.iter().map(|(entry, _)| entry.id))).await? {
        *lost.entry(row.count("layer")?).or_default() += row.count("facts")?;
    }
    let mut rests = Vec::new();
    for (entry, rest) in segments {
        let Some(rest) = rest else { continue };
        lost.entry(entry.layer).and_modify(|lost| *lost = lost.saturating_sub(rest.facts));
        rests.push((entry.id, entry.layer, rest));
    }
    insert(tx, rests).await?;
    for (layer, lost) in lost {
        tx.execute(sql("UPDATE click_layers SET facts = facts - $2 WHERE id = $1").bind(layer).bind(lost))
            .await?;
    }
    Ok(())
}

/// They must be empty.
pub async fn remove(tx: &mut Tx, layers: &[u64]) -> Result<()> {
    tx.execute(sql("DELETE FROM click_layers WHERE id IN ($1)").bind_list(layers.iter().copied())).await?;
    Ok(())
}

/// Deletes the live facts that start at this time or later, and any segment that is damaged.
pub async fn drop_from(tx: &mut Tx, from_ms: i64) -> Result<()> {
    let delete = sql(format!("DELETE FROM click_segments WHERE first_at >= $1 AND {LIVE}"));
    tx.execute(delete.bind(from_ms)).await?;
    for layer in live(tx).await? {
        let mut after = (Uuid::nil(), 0);
        loop {
            let page = entries(tx, layer.id, after, PAGE_SEGMENTS).await?;
            let Some(last) = page.last() else { break };
            after = (last.last_link, last.id);
            let files = files(tx, &Vec::from_iter(page.iter().map(|entry| entry.id))).await?;
            let rests = off_thread(move || keep_before(from_ms, &page, files)).await?;
            shorten(tx, rests).await?;
        }
    }
    tx.script(
        "UPDATE click_layers SET facts = (SELECT coalesce(sum(facts), 0) FROM click_segments WHERE layer = click_layers.id);
         DELETE FROM click_layers WHERE facts = 0",
    )
    .await?;
    Ok(())
}

fn keep_before(
    before_ms: i64,
    entries: &[Entry],
    files: Vec<(u64, SegmentFile)>,
) -> Result<Vec<(Entry, Option<Segment>)>> {
    let mut files: HashMap<u64, SegmentFile> = files.into_iter().collect();
    let mut rests = Vec::new();
    for entry in entries {
        let Some(file) = files.remove(&entry.id) else { continue };
        if !file.is_intact() {
            let [from, to] = [entry.first_at_ms, entry.last_at_ms].map(Time::from_timestamp_millis);
            tracing::error!(
                first_link = %entry.first_link, last_link = %entry.last_link, ?from, ?to,
                "removing a damaged segment; reports lose those of its clicks that are older than the raw clicks"
            );
            rests.push((*entry, None));
            continue;
        }
        if entry.last_at_ms < before_ms {
            continue;
        }
        let mut facts = Facts::default();
        SegmentReader::open(file)?.read_into(&mut facts)?;
        facts.list.retain(|fact| fact.start_ms() < before_ms);
        rests.push((*entry, segment::encode(&facts.list, &facts.texts)?));
    }
    Ok(rests)
}

pub async fn publish_rebuilt(tx: &mut Tx) -> Result<()> {
    Ok(tx.script("UPDATE click_layers SET state = 'settled' WHERE state = 'rebuilt'").await?)
}

pub async fn drop_rebuilt(tx: &mut Tx) -> Result<()> {
    let delete =
        "DELETE FROM click_segments WHERE layer IN (SELECT id FROM click_layers WHERE state = 'rebuilt');
        DELETE FROM click_layers WHERE state = 'rebuilt'";
    Ok(tx.script(delete).await?)
}
