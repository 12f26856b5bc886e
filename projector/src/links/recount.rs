//! Compares the tallies with the links that they count.

use linkstone_sql::{Row, sql};
use twox_hash::XxHash64;

use super::{
    layout,
    tallies::{COUNTED_COLUMNS, Tallies},
};
use crate::{Links, Result};

const READ_ROWS: usize = 4096;

impl Links {
    /// Each side is added up into one number, so that it needs no memory for many tags.
    pub async fn are_tallies_right(&self) -> Result<bool> {
        if self.layout().await? < layout::CURRENT {
            return Ok(true);
        }
        let mut tx = Links::new(self.db.with_long_timeout()).snapshot().await?;
        let mut counted = 0_u64;
        let mut after = i64::MIN;
        loop {
            let select = sql(format!(
                "SELECT {COUNTED_COLUMNS}, count(*) AS links, max(seq) AS last FROM (
                     SELECT seq, {COUNTED_COLUMNS} FROM links WHERE seq > $1 AND destination <> '' ORDER BY seq LIMIT $2
                 ) AS page GROUP BY {COUNTED_COLUMNS}"
            ));
            let rows = tx.fetch(select.bind(after).bind(READ_ROWS)).await?;
            if rows.is_empty() {
                break;
            }
            let mut tallies = Tallies::default();
            for row in &rows {
                tallies.add_row(row, row.get("links")?)?;
                after = after.max(row.get("last")?);
            }
            for (key, tally) in tallies.0 {
                counted = counted.wrapping_add(weight(&key, tally.links, tally.disabled));
            }
        }

        let mut stored = 0_u64;
        let mut last: Option<Row> = None;
        loop {
            let mut select = sql("SELECT owner, tag, domain, spelling, links, disabled FROM link_tallies");
            if let Some(last) = last {
                let [owner, domain, spelling] = key_of(&last)?;
                let key = [owner, last.get("tag")?, domain, spelling];
                select =
                    select.and("WHERE (owner, tag, domain, spelling) > (?, ?, ?, ?)", key.map(Into::into));
            }
            let page = select.and("ORDER BY owner, tag, domain, spelling LIMIT ?", [READ_ROWS.into()]);
            let mut rows = tx.fetch(page).await?;
            for row in &rows {
                stored = stored.wrapping_add(weight(&key_of(row)?, row.get("links")?, row.get("disabled")?));
            }
            last = rows.pop();
            if last.is_none() {
                tx.commit().await?;
                return Ok(stored == counted);
            }
        }
    }
}

fn key_of(row: &Row) -> Result<[String; 3]> {
    Ok([row.get("owner")?, row.get("domain")?, row.get("spelling")?])
}

/// The weight of a tally is the sum of the weights of its parts, however it is split.
fn weight(key: &[String; 3], links: i64, disabled: i64) -> u64 {
    let hash = |seed| XxHash64::oneshot(seed, key.join("\n").as_bytes());
    hash(0).wrapping_mul(links as u64).wrapping_add(hash(1).wrapping_mul(disabled as u64))
}
