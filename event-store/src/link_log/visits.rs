//! The visits that links with a limit have given out, and the forms that asked for them.
//!
//! A visit is committed before its visitor is redirected, so none is ever given twice. The visitor's form commits with it,
//! so that any node can answer the same form again without another visit. The count is no event: a stream would grow
//! with every visitor, and every command replays it.

use foldhash::{HashMap, HashSet};
use linkstone_domain::{Event, LinkKey};
use linkstone_sql::{Db, Rows, row, sql};
use uuid::Uuid;

use super::{
    GroupCommit, LinkLog, Mark,
    event::{key_of, stream_of},
};
use crate::{
    Result,
    backup::{IS_CLOSED, Unacknowledged},
};

/// For this long after a form has been redirected, the same form is a repeat.
const REPEAT_WINDOW_MS: i64 = 60_000;
const PAGE_EVENTS: usize = 4096;
const UPSERT_COUNTS: &str = "INSERT INTO visit_counts (stream, used, allowed, recorded) {rows}
    ON CONFLICT (stream) DO UPDATE SET used = excluded.used";

pub struct VisitRequest {
    pub key: LinkKey,
    /// How many visits the link has in all. Without a limit only the form is noted.
    pub allowed: Option<u32>,
    pub form: Option<Uuid>,
    pub now_ms: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VisitOutcome {
    Taken,
    /// The form has had its visit already.
    Repeat,
    NoneLeft,
}

impl LinkLog {
    /// Takes one of a link's visits. After an error it may have been taken.
    pub async fn take_visit(&self, request: VisitRequest) -> Result<VisitOutcome> {
        let writer = self.shared.visits.get_or_try_init(async || GroupCommit::start(&self.db, take)).await?;
        Ok(writer.commit(vec![request]).await?.remove(0))
    }

    /// Whether [`LinkLog::take_visit`] would call this form a repeat.
    pub async fn is_repeated_form(&self, key: &LinkKey, form: Uuid, now_ms: i64) -> Result<bool> {
        let select = sql("SELECT 1 FROM visit_forms WHERE form = $1 AND stream = $2 AND sent_at >= $3");
        let select = select.bind(form).bind(stream_of(key)).bind(now_ms - REPEAT_WINDOW_MS);
        Ok(!self.db.fetch(select).await?.is_empty())
    }

    pub async fn is_used_up(&self, key: &LinkKey) -> Result<bool> {
        let select = sql("SELECT 1 FROM visit_counts WHERE stream = $1 AND used >= allowed");
        Ok(!self.db.fetch(select.bind(stream_of(key))).await?.is_empty())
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

    /// Leaves no link a visit, for a store that cannot know how many were given out. Returns how many links have a limit.
    pub async fn use_up_limited_links(&self) -> Result<u64> {
        let mut mark = Mark::START;
        let mut links = 0;
        loop {
            let page = self.read(mark, PAGE_EVENTS).await?;
            if page.through == mark {
                return Ok(links);
            }
            mark = page.through;
            let mut counts = Rows::default();
            for stored in page.events.iter().filter(|stored| stored.version == 1 && stored.key().is_some()) {
                if let Event::Created(link) = stored.event()?
                    && let Some(allowed) = link.properties.max_visits.map(u64::from)
                {
                    counts.push(row![stored.stream.as_str(), allowed, allowed, false]);
                    links += 1;
                }
            }
            if !counts.is_empty() {
                let mut tx = self.db.begin_locked("visit counts").await?;
                tx.with_rows(UPSERT_COUNTS, counts).await?;
                tx.commit().await?;
            }
        }
    }
}

async fn take(db: Db, requests: Vec<VisitRequest>) -> Result<Vec<VisitOutcome>> {
    let Some(earliest_ms) = requests.iter().map(|request| request.now_ms).min() else {
        return Ok(Vec::new());
    };
    let streams = Vec::from_iter(requests.iter().map(|request| stream_of(&request.key)));
    let (mut tx, closed) = db.begin_locked_and_fetch("visit counts", &format!("SELECT {IS_CLOSED}")).await?;
    if closed.flag(0)? {
        return Err(Unacknowledged::Closed.into());
    }

    let mut used_by_stream = HashMap::<String, u64>::default();
    let select = sql("SELECT stream, used FROM visit_counts WHERE stream IN ($1)");
    for row in tx.fetch(select.bind_list(streams.iter().map(String::as_str))).await? {
        used_by_stream.insert(row.get("stream")?, row.count("used")?);
    }
    let mut known_forms = HashSet::<(Uuid, String)>::default();
    tx.execute(sql("DELETE FROM visit_forms WHERE sent_at < $1").bind(earliest_ms - REPEAT_WINDOW_MS))
        .await?;
    let select = sql("SELECT form, stream FROM visit_forms WHERE form IN ($1)");
    for row in tx.fetch(select.bind_list(requests.iter().filter_map(|request| request.form))).await? {
        known_forms.insert((row.get("form")?, row.get("stream")?));
    }

    let mut outcomes = Vec::new();
    let mut new_counts = HashMap::default();
    let mut new_forms = Rows::default();
    for (request, stream) in requests.iter().zip(&streams) {
        if request.form.is_some_and(|form| known_forms.contains(&(form, stream.clone()))) {
            outcomes.push(VisitOutcome::Repeat);
            continue;
        }
        if let Some(allowed) = request.allowed.map(u64::from) {
            let used = used_by_stream.entry(stream.clone()).or_default();
            if *used >= allowed {
                outcomes.push(VisitOutcome::NoneLeft);
                continue;
            }
            *used += 1;
            new_counts.insert(stream, row![stream.as_str(), *used, allowed, false]);
        }
        if let Some(form) = request.form {
            known_forms.insert((form, stream.clone()));
            new_forms.push(row![form, stream.as_str(), request.now_ms]);
        }
        outcomes.push(VisitOutcome::Taken);
    }

    tx.with_rows(UPSERT_COUNTS, new_counts.into_values().collect()).await?;
    tx.with_rows("INSERT INTO visit_forms (form, stream, sent_at) {rows}", new_forms).await?;
    tx.commit().await?;
    Ok(outcomes)
}
