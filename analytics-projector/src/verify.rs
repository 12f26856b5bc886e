//! Counts the raw clicks anew in a scratch database, and compares the result with the live facts and rows.
//!
//! They are compared by link, hour, country and device. Which values of an unbounded dimension fall under `other` depends
//! on the order in which clicks were added. Every segment's checksum is checked, however old it is.

use linkstone_domain::Time;
use linkstone_event_store::click_log::{ClickBatch, ClickLog};
use linkstone_sql::{Db, Tx, sql};
use uuid::Uuid;

use crate::{
    Analytics, HOUR_MS, RecountProgress, Result,
    checkpoint::{ClickCheckpoint, SHARDS},
    conversion,
    counts::{self, COLUMNS, CountTable},
    facts::{
        fact::Facts,
        layers::{self, Layer, PAGE_SEGMENTS, State},
        segment::SegmentReader,
    },
    floor,
    intake::{self, Intake},
    off_thread,
};

const PAGE_ROWS: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miscount {
    /// In some hours, a link's facts are not what its raw clicks add up to. Reports read those.
    Facts { link: Uuid, hours: u64, first: Time },
    /// The same for its rows, which the SQL views read.
    Hours { link: Uuid, hours: u64, first: Time },
    /// A link's lifetime total is not the sum of its hours and days.
    Total { link: Uuid, stored: i64, sum: i64 },
}

impl Analytics {
    /// Reports each miscount, and returns the number of raw clicks that were read. Works beside a running projector,
    /// on a snapshot. `scratch` has the `Analytics` schema and no rows.
    pub async fn verify(
        &self,
        log: &ClickLog,
        scratch: &Db,
        progress: impl FnMut(RecountProgress),
        mut found: impl FnMut(Miscount),
    ) -> Result<u64> {
        conversion::finish(&self.db).await?;
        let mut live = self.db.with_long_timeout().snapshot_of(SHARDS).await?;
        let checkpoint = ClickCheckpoint::read_in(&mut live).await?;
        let mut scratch = scratch.with_long_timeout().begin().await?;
        let clicks = recount(log, &mut live, &checkpoint, &mut scratch, progress).await?;
        // Retention may have moved on meanwhile, and pruned clicks that the recount had not reached.
        let horizon_ms = ClickCheckpoint::read(&self.db).await?.horizon_ms.max(checkpoint.horizon_ms);
        let layers = layers::live(&mut live).await?;
        copy_facts(&mut live, &layers, horizon_ms, &mut scratch).await?;
        let miscounted = |link, hours, first| found(Miscount::Facts { link, hours, first });
        compare_hours(&mut scratch, horizon_ms, miscounted).await?;

        let unsettled: Vec<Layer> =
            layers.into_iter().filter(|layer| layer.state == State::Unsettled).collect();
        copy_facts(&mut live, &unsettled, horizon_ms, &mut scratch).await?;
        copy_hours(&mut live, horizon_ms, &mut scratch).await?;
        let miscounted = |link, hours, first| found(Miscount::Hours { link, hours, first });
        compare_hours(&mut scratch, horizon_ms, miscounted).await?;
        compare_totals(&mut live, &mut found).await?;
        live.commit().await?;
        Ok(clicks)
    }
}

/// Into the scratch table of rebuilt hours.
async fn recount(
    log: &ClickLog,
    live: &mut Tx,
    checkpoint: &ClickCheckpoint,
    scratch: &mut Tx,
    mut report: impl FnMut(RecountProgress),
) -> Result<u64> {
    let (mut intake, mut position) = (Intake::default(), 0);
    let mut progress = RecountProgress { done: 0, total: log.backlog(0).await?.clicks };
    loop {
        let batches = log.read(position, checkpoint.position, intake::READ_CLICKS).await?;
        if batches.is_empty() || intake.is_full() {
            let tallies = intake.take(usize::MAX).await?.tallies.unwrap_or_default();
            counts::add(scratch, CountTable::RebuiltHours, tallies).await?;
        }
        let Some(last) = batches.last().map(|stored| stored.position) else { return Ok(progress.done) };
        let letters = sql("SELECT position FROM click_dead_letters WHERE position > $1 AND position <= $2");
        let letters = live.fetch(letters.bind(position).bind(last)).await?;
        let set_aside = letters.iter().map(|row| row.count("position")).collect::<Result<Vec<_>, _>>()?;
        for stored in batches.iter().filter(|stored| !set_aside.contains(&stored.position)) {
            // A batch that was damaged after it was counted shows as a miscount of its links.
            if let Ok(batch) = ClickBatch::decode(&stored.bytes) {
                intake.add(&batch, checkpoint.horizon_ms);
            }
            progress.done += stored.clicks;
        }
        position = last;
        report(progress);
    }
}

/// The facts of these layers, into the scratch table of hours.
async fn copy_facts(live: &mut Tx, of: &[Layer], horizon_ms: i64, scratch: &mut Tx) -> Result<()> {
    for layer in of {
        let mut after = (Uuid::nil(), 0);
        loop {
            let entries = layers::entries(live, layer.id, after, PAGE_SEGMENTS).await?;
            let Some(last) = entries.last() else { break };
            after = (last.last_link, last.id);
            let files = layers::files(live, &Vec::from_iter(entries.iter().map(|entry| entry.id))).await?;
            let tallies = off_thread(move || {
                let mut facts = Facts::default();
                for (_, file) in files {
                    SegmentReader::open(file)?.read_into(&mut facts)?;
                }
                facts.list.retain(|fact| fact.start_ms() >= horizon_ms);
                Ok(counts::tally(&facts))
            });
            counts::add(scratch, CountTable::ScratchHours, tallies.await?).await?;
        }
    }
    Ok(())
}

/// The live hours, into the scratch table of hours.
async fn copy_hours(live: &mut Tx, horizon_ms: i64, scratch: &mut Tx) -> Result<()> {
    let mut after = (Uuid::nil(), i64::MIN);
    loop {
        let select = sql(format!(
            "SELECT {COLUMNS} FROM click_hours WHERE (link_id, starts_at) > ($1, $2) AND starts_at >= $3
             ORDER BY link_id, starts_at LIMIT $4"
        ));
        let rows = live.fetch(select.bind(after.0).bind(after.1).bind(horizon_ms).bind(PAGE_ROWS)).await?;
        let mut tallies: Vec<_> = counts::read(&rows)?;
        let Some(last) = tallies.last() else { return Ok(()) };
        after = (last.link, last.starts_at_ms);
        // Format 2 wrote a row for each quarter of an hour.
        tallies.iter_mut().for_each(|tally| tally.starts_at_ms = floor(tally.starts_at_ms, HOUR_MS));
        counts::add(scratch, CountTable::ScratchHours, tallies).await?;
    }
}

/// Tells of each link that differs: in how many hours, and from when. It leaves the scratch table of hours empty.
async fn compare_hours(
    scratch: &mut Tx,
    horizon_ms: i64,
    mut found: impl FnMut(Uuid, u64, Time),
) -> Result<()> {
    let differences = format!(
        "CREATE TABLE differences AS
         SELECT link_id, count(*) AS hours, min(starts_at) AS earliest
         FROM click_hours AS live FULL JOIN click_hours_rebuilt AS recounted USING (link_id, starts_at)
         WHERE starts_at >= {horizon_ms}
           AND (live.clicks, live.bots, live.cells) IS NOT (recounted.clicks, recounted.bots, recounted.cells)
         GROUP BY link_id"
    );
    scratch.script(&differences).await?;
    for after in (0_usize..).step_by(PAGE_ROWS) {
        let page =
            sql("SELECT link_id, hours, earliest FROM differences WHERE rowid > $1 ORDER BY rowid LIMIT $2");
        let rows = scratch.fetch(page.bind(after).bind(PAGE_ROWS)).await?;
        for row in &rows {
            found(row.get("link_id")?, row.count("hours")?, row.time("earliest")?);
        }
        if rows.len() < PAGE_ROWS {
            break;
        }
    }
    Ok(scratch.script("DROP TABLE differences; DELETE FROM click_hours").await?)
}

async fn compare_totals(live: &mut Tx, found: &mut impl FnMut(Miscount)) -> Result<()> {
    let mut next = Some(Uuid::nil());
    while let Some(from) = next {
        let mut through = Uuid::max();
        for table in ["click_totals", "click_hours", "click_days"] {
            let cut = sql(format!(
                "SELECT link_id FROM {table} WHERE link_id >= $1 ORDER BY link_id LIMIT 1 OFFSET $2"
            ));
            if let Some(row) = live.fetch_optional(cut.bind(from).bind(PAGE_ROWS)).await? {
                through = through.min(row.get("link_id")?);
            }
        }
        let select =
            sql("SELECT link_id, CAST(sum(total) AS BIGINT) AS stored, CAST(sum(part) AS BIGINT) AS summed
            FROM (
                SELECT link_id, clicks AS total, 0 AS part FROM click_totals WHERE link_id BETWEEN $1 AND $2
                UNION ALL SELECT link_id, 0, clicks FROM click_hours WHERE link_id BETWEEN $1 AND $2
                UNION ALL SELECT link_id, 0, clicks FROM click_days WHERE link_id BETWEEN $1 AND $2
            ) AS counts GROUP BY link_id HAVING sum(total) <> sum(part) ORDER BY link_id");
        for row in live.fetch(select.bind(from).bind(through)).await? {
            found(Miscount::Total {
                link: row.get("link_id")?,
                stored: row.get("stored")?,
                sum: row.get("summed")?,
            });
        }
        next = through.as_u128().checked_add(1).map(Uuid::from_u128);
    }
    Ok(())
}
