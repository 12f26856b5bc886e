//! How far the links of each block have been taken down.

use std::collections::HashMap;

use linkstone_domain::{Offender, Time};
use linkstone_event_store::{Mark, Position, Result};
use linkstone_sql::{Query, Row, sql};

use super::{Block, Blocks, COLUMNS, LOCK, block};

const LARGE_JOB_LINKS: u64 = 500;

#[derive(Clone, Debug)]
pub struct Job {
    pub block: Block,
    pub stage: Stage,
    /// The generation of the links table that is being read, and the `seq` that the present stage has reached in it.
    pub generation: u64,
    pub scanned: Position,
    /// By the links table, which may lag.
    pub remaining: u64,
    pub taken_down: u64,
    /// If a redirect node had not confirmed when the job ended: the time from which it is in force whatever happens.
    pub enforced_by: Option<Time>,
}

/// The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    New = 0,
    Counting = 1,
    Disabling = 2,
    /// The table has been read, and the log has yet to be checked up to its head.
    CatchingUp = 3,
    Done = 4,
}

/// What all jobs share. Every step raises the revision by compare-and-set.
#[derive(Clone, Copy, Debug)]
pub struct JobsCheckpoint {
    pub revision: u64,
    /// How far the log has been checked. `None` until a job begins.
    pub mark: Option<Mark>,
    pub has_job_catching_up: bool,
}

/// What one step has done.
#[derive(Debug, Default)]
pub struct Advance {
    pub mark: Option<Mark>,
    pub job: Option<Job>,
    /// The jobs that were catching up are done, with this as their [`Job::enforced_by`].
    pub caught_up: Option<Option<Time>>,
    /// By the block's id.
    pub taken_down: HashMap<u64, u64>,
}

impl Blocks {
    /// Newest first.
    pub async fn jobs(&self) -> Result<Vec<Job>> {
        self.db.fetch(select("ORDER BY created_at DESC, name")).await?.iter().map(job).collect()
    }

    pub async fn job_against(&self, offender: &Offender) -> Result<Option<Job>> {
        let select = select("WHERE kind = $1 AND name = $2").bind(offender.kind()).bind(offender.name());
        self.db.fetch_optional(select).await?.as_ref().map(job).transpose()
    }

    /// A job that has the links table to read. The newest comes first, since an admin may be waiting for it. A job that
    /// proves to be large goes to the back, so that it holds up no other.
    ///
    /// Stage 3 is `CatchingUp`, and 4 is `Done`. `stage < 4` repeats the condition of a partial index, so that SQLite uses it.
    pub async fn next_job(&self) -> Result<Option<Job>> {
        let select = select(&format!(
            "WHERE stage < 4 AND stage <> 3
             ORDER BY CASE WHEN remaining > {LARGE_JOB_LINKS} THEN remaining ELSE 0 END, created_at DESC LIMIT 1"
        ));
        self.db.fetch_optional(select).await?.as_ref().map(job).transpose()
    }

    pub async fn checkpoint(&self) -> Result<JobsCheckpoint> {
        let select = "SELECT revision, position, event_id, (SELECT count(*) FROM blocklist WHERE stage < 4 AND stage = 3) AS catching_up
                      FROM blocks_checkpoint";
        let row = self.db.fetch_one(sql(select)).await?;
        let (position, event_id) = (row.count("position")?, row.get::<Option<&str>>("event_id")?);
        Ok(JobsCheckpoint {
            revision: row.count("revision")?,
            mark: event_id.map(|id| Mark { position, event_id: id.parse().unwrap_or_default() }),
            has_job_catching_up: row.flag("catching_up")?,
        })
    }

    /// Records a step. Returns false if another process has recorded one since `from`. Its links are counted even then.
    pub async fn advance(&self, from: &JobsCheckpoint, step: Advance) -> Result<bool> {
        let mut tx = self.db.begin_locked(LOCK).await?;
        for (id, links) in step.taken_down {
            let count = sql("UPDATE blocklist SET taken_down = taken_down + $2 WHERE id = $1");
            tx.execute(count.bind(id).bind(links)).await?;
        }
        let update = sql("UPDATE blocks_checkpoint SET revision = revision + 1, position = $2, event_id = $3 WHERE revision = $1")
            .bind(from.revision)
            .bind(step.mark.map(|mark| mark.position))
            .bind(step.mark.map(|mark| mark.event_id.to_string()));
        let leads = tx.execute(update).await? > 0;
        if let (true, Some(enforced_by)) = (leads, step.caught_up) {
            let finish = sql(
                "UPDATE blocklist SET stage = 4, remaining = 0, enforced_by = $1 WHERE stage < 4 AND stage = 3",
            );
            tx.execute(finish.bind(enforced_by.unwrap_or(Time::UNIX_EPOCH))).await?;
        }
        if let (true, Some(job)) = (leads, step.job) {
            let update = sql(
                "UPDATE blocklist SET stage = $2, generation = $3, scanned = $4, remaining = $5 WHERE id = $1",
            );
            let update = update.bind(job.block.id).bind(job.stage as u64).bind(job.generation);
            tx.execute(update.bind(job.scanned).bind(job.remaining)).await?;
        }
        tx.commit().await?;
        Ok(leads)
    }

    /// Restarts every job. Call it after a rewind of the log, which may have lost their disables.
    pub async fn restart_jobs(&self) -> Result<()> {
        let mut tx = self.db.begin_locked(LOCK).await?;
        let restart = "UPDATE blocklist SET stage = 0, remaining = 0;
                       UPDATE blocks_checkpoint SET revision = revision + 1, position = NULL, event_id = NULL";
        tx.script(restart).await?;
        Ok(tx.commit().await?)
    }
}

fn select(rest: &str) -> Query {
    sql(format!(
        "SELECT {COLUMNS}, stage, generation, scanned, remaining, taken_down, enforced_by FROM blocklist {rest}"
    ))
}

fn job(row: &Row) -> Result<Job> {
    let stages = [Stage::New, Stage::Counting, Stage::Disabling, Stage::CatchingUp];
    Ok(Job {
        block: block(row)?,
        stage: stages.get(row.count("stage")? as usize).copied().unwrap_or(Stage::Done),
        generation: row.count("generation")?,
        scanned: row.count("scanned")?,
        remaining: row.count("remaining")?,
        taken_down: row.count("taken_down")?,
        enforced_by: Some(row.time("enforced_by")?).filter(|time| *time != Time::UNIX_EPOCH),
    })
}
