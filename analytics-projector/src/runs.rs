//! Where a large flush waits, so that a busy link's rows are rewritten once a minute and not once a flush.
//!
//! Rewriting a row costs several microseconds, and with traffic spread over many links a flush has a row for every few
//! clicks. So it is stored as it is: a run of tallies, sorted by link and cut into pages. Readers add the runs to the
//! tables, at one index probe a run. Later the runs are settled together, a range of links at a time.

use linkstone_domain::Time;
use linkstone_sql::{Row, Rows, Tx, row, sql};
use uuid::Uuid;

use crate::{
    Result,
    aggregates::{self, TallyTable},
    run_page::{self, TALLY_HEADER_BYTES, decode, decode_one, encode},
    tally::Tally,
};

/// Small enough for SQLite to keep a page inside its B-tree. All of one link's tallies share a page, whatever their size.
const PAGE_BYTES: usize = 900;
const SETTLE_PAGES_PER_RUN: usize = 64;
/// A report on more links than this reads through the runs, so many pages at a time, instead of probing for each link.
const READ_AT_ONCE: usize = 256;

#[derive(Default)]
pub struct Run {
    /// The last link and the encoded tallies of each page.
    pages: Vec<(Uuid, Vec<u8>)>,
    tallies: usize,
}

impl Run {
    /// Tallies come in order of link.
    pub fn push(&mut self, tally: &Tally) {
        let bytes = TALLY_HEADER_BYTES + 1 + tally.cells.len() + tally.referrers.len();
        self.tallies += 1;
        match self.pages.last_mut() {
            Some((last_link, page)) if *last_link == tally.link || page.len() + bytes <= PAGE_BYTES => {
                *last_link = tally.link;
                encode(tally, page);
            }
            _ => encode(tally, &mut self.pages.push_mut((tally.link, Vec::with_capacity(PAGE_BYTES))).1),
        }
    }

    pub fn tally_count(&self) -> usize {
        self.tallies
    }

    pub fn tallies(&self) -> Vec<Tally<'_>> {
        self.pages.iter().flat_map(|(_, page)| decode(page)).collect()
    }

    pub async fn store(self, tx: &mut Tx, number: u64, now: Time) -> Result<()> {
        let insert = sql("INSERT INTO click_runs (run, written_at) VALUES ($1, $2)");
        tx.execute(insert.bind(number).bind(now)).await?;
        let pages = self
            .pages
            .into_iter()
            .map(|(last_link, page)| row![number, last_link, run_page::seal(page)])
            .collect();
        tx.with_rows("INSERT INTO click_run_pages (run, last_link, data) {rows}", pages).await?;
        Ok(())
    }
}

/// The number of each stored run, oldest first.
pub async fn list(tx: &mut Tx) -> Result<Vec<u64>> {
    let rows = tx.fetch(sql("SELECT run FROM click_runs ORDER BY run")).await?;
    rows.iter().map(|row| Ok(row.count("run")?)).collect()
}

/// The pages that may hold tallies of some links.
pub struct Unsettled(Vec<Row>);

impl Unsettled {
    /// `links` are distinct.
    pub async fn fetch(tx: &mut Tx, links: &[Uuid]) -> Result<Self> {
        let select = "SELECT column1 AS link_id, (SELECT data FROM click_run_pages AS page
                WHERE page.run = click_runs.run AND last_link >= column1 ORDER BY last_link LIMIT 1) AS data
            FROM ({rows}) AS wanted CROSS JOIN click_runs";
        Ok(Self(tx.with_rows(select, links.iter().map(|&link| row![link]).collect()).await?))
    }

    pub fn tallies(&self) -> Result<Vec<Tally<'_>>> {
        let mut tallies = Vec::new();
        for row in &self.0 {
            let (link, page): (Uuid, Option<&[u8]>) = (row.get("link_id")?, row.get("data")?);
            tallies.extend(run_page::tallies(page.unwrap_or_default())?.filter(|tally| tally.link == link));
        }
        Ok(tallies)
    }
}

/// Calls `each` with every unsettled tally of the sorted `links`, and the index of its link.
pub async fn read(tx: &mut Tx, links: &[Uuid], mut each: impl FnMut(usize, &Tally)) -> Result<()> {
    let mut offer = |tally: Tally| {
        if let Ok(link) = links.binary_search(&tally.link) {
            each(link, &tally);
        }
    };
    if links.len() <= READ_AT_ONCE {
        Unsettled::fetch(tx, links).await?.tallies()?.into_iter().for_each(offer);
        return Ok(());
    }
    for run in list(tx).await? {
        let mut next = links.first();
        while let Some(&from) = next {
            let select = sql("SELECT last_link, data FROM click_run_pages WHERE run = $1 AND last_link >= $2
                ORDER BY last_link LIMIT $3");
            let pages = tx.fetch(select.bind(run).bind(from).bind(READ_AT_ONCE)).await?;
            for page in &pages {
                run_page::tallies(page.get("data")?)?.for_each(&mut offer);
            }
            let through =
                pages.get(READ_AT_ONCE - 1).map_or(Ok(Uuid::max()), |page| page.get("last_link"))?;
            next = links.get(links.partition_point(|link| *link <= through));
        }
    }
    Ok(())
}

/// Moves the lowest links of `runs` into the tables, and drops their hours from `discard_from_ms` on.
/// Returns true once the runs are gone. The caller holds the checkpoint's lock.
pub async fn settle_some(tx: &mut Tx, runs: &[u64], discard_from_ms: i64) -> Result<bool> {
    let (mut pages, mut through) = (Vec::new(), Uuid::max());
    for &run in runs {
        let select = sql(
            "SELECT run, last_link, data FROM click_run_pages WHERE run = $1 ORDER BY last_link LIMIT $2",
        );
        let mut read = tx.fetch(select.bind(run).bind(SETTLE_PAGES_PER_RUN)).await?;
        if let Some(last) = read.get(SETTLE_PAGES_PER_RUN - 1) {
            through = through.min(last.get("last_link")?);
        }
        pages.append(&mut read);
    }

    let (mut tallies, mut trimmed) = (Vec::new(), Rows::default());
    for page in &pages {
        let mut rest = run_page::open(page.get("data")?)?;
        let whole = rest.len();
        while let Some((tally, after)) = decode_one(rest).filter(|(tally, _)| tally.link <= through) {
            tallies.extend((tally.starts_at_ms < discard_from_ms).then_some(tally));
            rest = after;
        }
        if !rest.is_empty() && rest.len() < whole {
            trimmed.push(row![
                page.count("run")?,
                page.get::<Uuid>("last_link")?,
                run_page::seal(rest.to_vec())
            ]);
        }
    }
    aggregates::add(tx, TallyTable::Hours, tallies).await?;
    let trim = "INSERT INTO click_run_pages (run, last_link, data) {rows}
        ON CONFLICT (run, last_link) DO UPDATE SET data = excluded.data";
    tx.with_rows(trim, trimmed).await?;
    let delete = sql("DELETE FROM click_run_pages WHERE run IN ($1) AND last_link <= $2");
    tx.execute(delete.bind_list(runs.iter().copied()).bind(through)).await?;
    if through.is_max() {
        tx.execute(sql("DELETE FROM click_runs WHERE run IN ($1)").bind_list(runs.iter().copied())).await?;
    }
    Ok(through.is_max())
}
