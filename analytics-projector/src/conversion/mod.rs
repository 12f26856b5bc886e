//! Makes facts of the rows that formats 1 and 2 kept in their place.
//!
//! It goes in steps, and any process may take the next. Meanwhile reports read the rows that are left through
//! [`Unconverted`], so their figures never change. Counting waits until it is done, because it adds to those same rows.

mod pairing;
pub mod run_page;

use std::ops::Range;

use linkstone_sql::{ByteLimit, Db, Tx, sql};
use uuid::Uuid;

use crate::{
    Result,
    checkpoint::ClickCheckpoint,
    counts::{self, COLUMNS, CountTable, Tally},
    facts::{
        fact::Facts,
        layers::{LayerWriter, State},
        segment::{self, Segment},
    },
    off_thread,
};

const STEP_ROWS: usize = 20_000;
const STEP_BYTES: ByteLimit = ByteLimit { columns: &["cells", "referrers"], bytes: 1 << 20 };
const STEP_PAGES: usize = 500;
const READ_LINKS: usize = 500;
/// Below every link and time.
const START: (Uuid, i64) = (Uuid::nil(), i64::MIN);

/// In the order in which they are gone through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    /// Counts that were waiting to join the hours. They do so first.
    Runs,
    Hours,
    Days,
    Done,
}

#[derive(Clone, Copy)]
pub struct Conversion {
    stage: Stage,
    after: (Uuid, i64),
    /// Before this time, some facts pair a country and device with a referrer by guess.
    pub guessed_before_ms: i64,
}

impl Stage {
    const ALL: [Self; 4] = [Self::Runs, Self::Hours, Self::Days, Self::Done];

    fn as_str(self) -> &'static str {
        match self {
            Self::Runs => "click_run_pages",
            Self::Hours => "click_hours",
            Self::Days => "click_days",
            Self::Done => "done",
        }
    }

    fn next(self) -> Self {
        Self::ALL.into_iter().find(|stage| *stage > self).unwrap_or(Self::Done)
    }
}

impl Conversion {
    pub async fn read(tx: &mut Tx) -> Result<Self> {
        let select = sql("SELECT stage, after_link, after_time, guessed_before FROM click_conversion");
        let Some(row) = tx.fetch_optional(select).await? else {
            return Ok(Self { stage: Stage::Runs, after: START, guessed_before_ms: 0 });
        };
        let name: &str = row.get("stage")?;
        Ok(Self {
            stage: Stage::ALL.into_iter().find(|stage| stage.as_str() == name).unwrap_or(Stage::Done),
            after: (row.get("after_link")?, row.get("after_time")?),
            guessed_before_ms: row.get("guessed_before")?,
        })
    }

    pub fn is_done(&self) -> bool {
        self.stage == Stage::Done
    }

    async fn store(self, tx: &mut Tx) -> Result<()> {
        let upsert = sql(
            "INSERT INTO click_conversion (id, stage, after_link, after_time, guessed_before)
            VALUES (1, $1, $2, $3, $4)
            ON CONFLICT (id) DO UPDATE SET stage = $1, after_link = $2, after_time = $3, guessed_before = $4",
        );
        let place = upsert.bind(self.stage.as_str()).bind(self.after.0).bind(self.after.1);
        tx.execute(place.bind(self.guessed_before_ms)).await?;
        Ok(())
    }

    fn next_stage(&mut self) {
        self.stage = self.stage.next();
        self.after = START;
    }
}

/// Returns once every row has become facts. Call it before anything writes a row.
pub async fn finish(db: &Db) -> Result<()> {
    let mut tx = db.snapshot().await?;
    let is_done = Conversion::read(&mut tx).await?.is_done();
    tx.commit().await?;
    if is_done {
        return Ok(());
    }
    // Each table is in order of link by itself, so each has its own layers.
    let mut hours = LayerWriter::new(State::Settled);
    let mut days = LayerWriter::new(State::Settled);
    loop {
        let (mut tx, _) = ClickCheckpoint::lock(&db.with_long_timeout()).await?;
        let mut conversion = Conversion::read(&mut tx).await?;
        match conversion.stage {
            Stage::Runs => settle_runs(&mut tx, &mut conversion).await?,
            Stage::Hours => convert_rows(&mut tx, &mut conversion, &mut hours).await?,
            Stage::Days => convert_rows(&mut tx, &mut conversion, &mut days).await?,
            Stage::Done => return Ok(tx.commit().await?),
        }
        conversion.store(&mut tx).await?;
        tx.commit().await?;
    }
}

async fn settle_runs(tx: &mut Tx, conversion: &mut Conversion) -> Result<()> {
    let Some((tallies, (last_link, run))) = read_runs(tx, START).await? else {
        tx.script("DELETE FROM click_runs").await?;
        conversion.next_stage();
        return Ok(());
    };
    counts::add(tx, CountTable::Hours, tallies).await?;
    let delete = sql("DELETE FROM click_run_pages WHERE (run, last_link) <= ($1, $2)");
    tx.execute(delete.bind(run).bind(last_link)).await?;
    Ok(())
}

/// The tallies of the pages after the one with this last link and run, and the same of the last of those pages.
async fn read_runs(tx: &mut Tx, after: (Uuid, i64)) -> Result<Option<(Vec<Tally>, (Uuid, i64))>> {
    let select = sql("SELECT run, last_link, data FROM click_run_pages WHERE (run, last_link) > ($1, $2)
        ORDER BY run, last_link LIMIT $3");
    let pages = tx.fetch(select.bind(after.1).bind(after.0).bind(STEP_PAGES)).await?;
    let Some(last) = pages.last() else { return Ok(None) };
    let mut tallies = Vec::new();
    for page in &pages {
        tallies.extend(run_page::tallies(page.get("data")?));
    }
    Ok(Some((tallies, (last.get("last_link")?, last.get("run")?))))
}

async fn convert_rows(tx: &mut Tx, conversion: &mut Conversion, layers: &mut LayerWriter) -> Result<()> {
    let tallies = read_rows(tx, conversion.stage, conversion.after, None).await?;
    let Some(last) = tallies.last() else {
        conversion.next_stage();
        return Ok(());
    };
    conversion.after = (last.link, last.starts_at_ms);
    let (segments, guessed_before_ms) = to_segments(tallies, conversion.stage).await?;
    conversion.guessed_before_ms = conversion.guessed_before_ms.max(guessed_before_ms);
    layers.append(tx, segments).await
}

async fn read_rows(
    tx: &mut Tx,
    stage: Stage,
    after: (Uuid, i64),
    only: Option<(&[Uuid], &Range<i64>)>,
) -> Result<Vec<Tally>> {
    let table = stage.as_str();
    let narrowing =
        if only.is_some() { "AND link_id IN ($4) AND starts_at >= $5 AND starts_at < $6" } else { "" };
    let select = sql(format!(
        "SELECT {COLUMNS} FROM {table} WHERE (link_id, starts_at) > ($1, $2) {narrowing}
         ORDER BY link_id, starts_at LIMIT $3"
    ));
    let mut select = select.bind(after.0).bind(after.1).bind(STEP_ROWS);
    if let Some((links, time_ms)) = only {
        select = select.bind_list(links.iter().copied()).bind(time_ms.start).bind(time_ms.end);
    }
    counts::read(&tx.fetch(select.up_to(STEP_BYTES)).await?)
}

/// Also returns the end of the last tally whose values had to be paired by guess.
async fn to_segments(tallies: Vec<Tally>, stage: Stage) -> Result<(Vec<Segment>, i64)> {
    off_thread(move || {
        let mut facts = Facts::default();
        let mut guessed_before_ms = 0;
        for tally in &tallies {
            guessed_before_ms =
                guessed_before_ms.max(pairing::add_facts(&mut facts, tally, stage == Stage::Days));
        }
        facts.tidy();
        Ok((segment::encode_all(&facts)?, guessed_before_ms))
    })
    .await
}

/// Reads the rows of some links that are not facts yet, as if they were. Its `guessed_before_ms` grows as it goes.
pub struct Unconverted {
    pub read: Conversion,
    /// How many of the links have been read in this stage.
    links_read: usize,
    reach_ms: Range<i64>,
}

impl Unconverted {
    pub async fn start(tx: &mut Tx, reach_ms: Range<i64>) -> Result<Self> {
        Ok(Self { read: Conversion::read(tx).await?, links_read: 0, reach_ms })
    }

    /// `links` are sorted, and the same in each call.
    pub async fn next_page(&mut self, tx: &mut Tx, links: &[Uuid]) -> Result<Option<Vec<Segment>>> {
        loop {
            let stage = self.read.stage;
            let tallies = match stage {
                Stage::Runs => self.next_runs(tx, links).await?,
                Stage::Hours | Stage::Days => self.next_rows(tx, links).await?,
                Stage::Done => return Ok(None),
            };
            let Some(tallies) = tallies else {
                self.read.next_stage();
                self.links_read = 0;
                continue;
            };
            let (segments, guessed_before_ms) = to_segments(tallies, stage).await?;
            self.read.guessed_before_ms = self.read.guessed_before_ms.max(guessed_before_ms);
            return Ok(Some(segments));
        }
    }

    async fn next_runs(&mut self, tx: &mut Tx, links: &[Uuid]) -> Result<Option<Vec<Tally>>> {
        let Some((mut tallies, last)) = read_runs(tx, self.read.after).await? else { return Ok(None) };
        tallies.retain(|tally| links.binary_search(&tally.link).is_ok());
        self.read.after = last;
        Ok(Some(tallies))
    }

    async fn next_rows(&mut self, tx: &mut Tx, links: &[Uuid]) -> Result<Option<Vec<Tally>>> {
        let Some(chunk) = links[self.links_read..].chunks(READ_LINKS).next() else { return Ok(None) };
        let tallies = read_rows(tx, self.read.stage, self.read.after, Some((chunk, &self.reach_ms))).await?;
        match tallies.last() {
            Some(last) => self.read.after = (last.link, last.starts_at_ms),
            None => self.links_read += chunk.len(),
        }
        Ok(Some(tallies))
    }
}
