//! What checks have found out about links' destinations. It lies beside the log, since a check never changes a link.

use linkstone_domain::{Health, HealthState, Link, LinkKey, Time};
use linkstone_sql::{Db, Row, Rows, row, sql};
use uuid::Uuid;

use crate::{DIRECTORY_LOCK, Error, Result};

const COLUMNS: &str =
    "link_id, link_key, owner, checksum, state, reason, rule, checked_at, failures, failing_since";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub link: Uuid,
    pub key: LinkKey,
    pub health: Health,
    /// The link's owner and destinations at the time of the check.
    owner: String,
    checksum: u32,
}

#[derive(Clone)]
pub struct Findings {
    db: Db,
}

impl Finding {
    pub fn new(key: LinkKey, link: &Link, health: Health) -> Self {
        Self { link: link.id, key, health, owner: link.owner.clone(), checksum: checksum(link) }
    }

    /// A finding says nothing of a link that has since ended, changed hands or been pointed elsewhere.
    pub fn holds_for(&self, link: &Link, now: Time) -> bool {
        link.may_be_checked(now) && self.owner == link.owner && self.checksum == checksum(link)
    }
}

impl Findings {
    pub(crate) fn new(db: Db) -> Self {
        Self { db }
    }

    /// For each of the links in turn, its health if a finding still holds.
    pub async fn health_of(&self, links: &[&Link], now: Time) -> Result<Vec<Option<Health>>> {
        if links.is_empty() {
            return Ok(Vec::new());
        }
        let select = sql(format!("SELECT {COLUMNS} FROM link_health WHERE link_id IN ($1)"));
        let rows = self.db.fetch(select.bind_list(links.iter().map(|link| link.id.to_string()))).await?;
        let mut by_link = foldhash::HashMap::default();
        for row in &rows {
            let finding = decode(row)?;
            by_link.insert(finding.link, finding);
        }
        let health = |link: &&Link| {
            let finding = by_link.get(&link.id)?;
            finding.holds_for(link, now).then(|| finding.health.clone())
        };
        Ok(links.iter().map(health).collect())
    }

    /// Up to `limit` findings of broken links, those of the newest ids first. Some may no longer hold.
    pub async fn broken(&self, owner: Option<&str>, limit: usize) -> Result<Vec<Finding>> {
        let select = sql(format!("SELECT {COLUMNS} FROM link_health WHERE state = 'broken' AND owner"));
        let select = match owner {
            Some(owner) => select.and("= ?", [owner.into()]),
            None => select.and("IN (SELECT owner FROM owner_settings WHERE check_destinations = 1)", []),
        };
        let rows = self.db.fetch(select.and("ORDER BY link_id DESC LIMIT ?", [limit.into()])).await?;
        rows.iter().map(decode).collect()
    }

    /// Keeps only those of owners whose links are still checked, so that turning checks off leaves none behind.
    pub async fn save(&self, findings: &[Finding]) -> Result<()> {
        let mut rows = Rows::default();
        for Finding { link, key, health, owner, checksum } in findings {
            rows.push(row![
                link.to_string(),
                key.as_str(),
                owner.as_str(),
                i64::from(*checksum),
                health.state.as_str(),
                health.reason.clone(),
                health.rule.map(i64::from),
                health.checked_at,
                i64::from(health.failures),
                health.failing_since
            ]);
        }
        if rows.is_empty() {
            return Ok(());
        }
        let ids = findings.iter().map(|finding| finding.link.to_string());
        let insert = format!(
            "INSERT INTO link_health ({COLUMNS}) SELECT * FROM ({{rows}}) AS found
             WHERE column3 IN (SELECT owner FROM owner_settings WHERE check_destinations = 1)"
        );
        // An owner's settings change under the same lock.
        let mut tx = self.db.begin_locked(DIRECTORY_LOCK).await?;
        tx.execute(sql("DELETE FROM link_health WHERE link_id IN ($1)").bind_list(ids)).await?;
        tx.with_rows(&insert, rows).await?;
        Ok(tx.commit().await?)
    }

    pub async fn forget(&self, links: impl IntoIterator<Item = Uuid>) -> Result<()> {
        let ids = links.into_iter().map(|id| id.to_string());
        self.db.execute(sql("DELETE FROM link_health WHERE link_id IN ($1)").bind_list(ids)).await?;
        Ok(())
    }
}

fn checksum(link: &Link) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    for destination in link.destinations() {
        hasher.update(destination.as_str().as_bytes());
        hasher.update(b"\n");
    }
    hasher.finalize()
}

fn decode(row: &Row) -> Result<Finding> {
    let health = Health {
        state: HealthState::parse(row.get("state")?).unwrap_or(HealthState::Unknown),
        reason: row.get("reason")?,
        rule: row.get::<Option<i64>>("rule")?.map(|rule| rule as u32),
        checked_at: row.time("checked_at")?,
        failures: row.count("failures")? as u32,
        failing_since: row.optional_time("failing_since")?,
    };
    Ok(Finding {
        link: row.get::<&str>("link_id")?.parse().map_err(Error::unavailable)?,
        key: LinkKey::from_stored(row.get::<&str>("link_key")?),
        health,
        owner: row.get("owner")?,
        checksum: row.count("checksum")? as u32,
    })
}
