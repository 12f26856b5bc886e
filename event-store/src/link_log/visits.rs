//! The visits that links with a limit have given out.
//!
//! A visit is committed before its visitor is redirected. If the answer is lost on the way, the visit is gone, so none
//! is ever given twice. The count is no event: a stream would grow with every visitor, and every command replays it.

use foldhash::HashMap;
use linkstone_domain::LinkKey;
use linkstone_sql::{Db, Row, row, sql};
use uuid::Uuid;

use super::{
    GroupCommit, LinkLog,
    event::{key_of, stream_of},
};
use crate::Result;

/// A stream's name, and how many visits its link has in all.
pub(super) type VisitRequest = (String, u32);

impl LinkLog {
    /// Takes one of a link's visits, and says whether there was one left. After an error it may have been taken.
    pub async fn take_visit(&self, key: &LinkKey, allowed: u32) -> Result<bool> {
        let writer = self.shared.visits.get_or_try_init(async || GroupCommit::start(&self.db, take)).await?;
        Ok(writer.commit(vec![(stream_of(key), allowed)]).await?.remove(0))
    }

    /// How many visits each of these links has given out. A link that has given none is absent.
    pub async fn visits_used(&self, links: &[Uuid]) -> Result<HashMap<Uuid, u64>> {
        let ids: HashMap<_, _> =
            self.streams_by_id(links).await?.into_iter().map(|(id, name)| (name, id)).collect();
        let select = sql("SELECT stream, used FROM visit_counts WHERE stream IN ($1)");
        let mut used = HashMap::default();
        for row in self.db.fetch(select.bind_list(ids.keys().map(String::as_str))).await? {
            used.extend(ids.get(row.get::<&str>("stream")?).copied().zip(Some(row.count("used")?)));
        }
        Ok(used)
    }

    /// Links that have no visit left, and whose streams do not say so yet.
    pub async fn used_up(&self, limit: usize) -> Result<Vec<LinkKey>> {
        let select = sql("SELECT stream FROM visit_counts WHERE used >= allowed AND recorded = 0 LIMIT $1");
        let rows = self.db.fetch(select.bind(limit)).await?;
        rows.iter().filter_map(|row| row.get("stream").map(key_of).map_err(Into::into).transpose()).collect()
    }

    /// Takes links off the list of [`LinkLog::used_up`].
    pub async fn mark_used_up_as_recorded(&self, keys: &[LinkKey]) -> Result<()> {
        let update = sql("UPDATE visit_counts SET recorded = 1 WHERE stream IN ($1)");
        Ok(self.db.execute(update.bind_list(keys.iter().map(stream_of))).await.map(drop)?)
    }
}

async fn take(db: Db, requests: Vec<VisitRequest>) -> Result<Vec<bool>> {
    let mut tx = db.begin_locked("visit counts").await?;
    let select = sql("SELECT stream, used FROM visit_counts WHERE stream IN ($1)");
    let rows = tx.fetch(select.bind_list(requests.iter().map(|(stream, _)| stream.as_str()))).await?;
    let stored = |row: &Row| Ok((row.get::<String>("stream")?, row.count("used")?));
    let stored: HashMap<String, u64> = rows.iter().map(stored).collect::<Result<_>>()?;

    let (mut changed, mut outcomes) = (HashMap::<&str, (u64, u32)>::default(), Vec::new());
    for (stream, allowed) in &requests {
        let used =
            changed.get(stream.as_str()).map(|(used, _)| used).or(stored.get(stream)).copied().unwrap_or(0);
        outcomes.push(used < u64::from(*allowed));
        if used < u64::from(*allowed) {
            changed.insert(stream, (used + 1, *allowed));
        }
    }
    let upsert = "INSERT INTO visit_counts (stream, used, allowed, recorded) {rows}
                  ON CONFLICT (stream) DO UPDATE SET used = excluded.used";
    let rows =
        changed.into_iter().map(|(stream, (used, allowed))| row![stream, used, u64::from(allowed), false]);
    tx.with_rows(upsert, rows.collect()).await?;
    tx.commit().await?;
    Ok(outcomes)
}
