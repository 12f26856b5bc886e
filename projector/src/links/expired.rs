//! An owner's links that expired long ago. They are found through the owner's index, a bounded stretch at a time.

use linkstone_domain::{LinkKey, Time};
use linkstone_event_store::Position;

use super::route::IndexChoice;
use crate::{Links, Result};

const STRETCH_ROWS: usize = 20_000;

impl Links {
    /// Up to `limit` of the owner's links that had expired by `time`, oldest first from after a `seq`. Those that are erased
    /// or that an admin has disabled are left out. Also returns the `seq` to go on from, unless the owner's links end.
    pub async fn expired_by(
        &self,
        owner: &str,
        time: Time,
        after: Position,
        limit: usize,
    ) -> Result<(Vec<LinkKey>, Option<Position>)> {
        let mut read = self.snapshot().await?;
        let route = IndexChoice::Owner(owner);
        let dialect = read.dialect();
        let order = route.order_by(&["seq"], "ASC");

        let last = format!("AND seq > ? {order} LIMIT 1 OFFSET ?");
        let last = route.select_entries("seq", dialect).and(&last, [after.into(), STRETCH_ROWS.into()]);
        let end = read.fetch(last).await?.first().map(|row| row.count("seq")).transpose()?;

        // The sum keeps the planner on the owner's index.
        let select = route
            .select_links("seq, key", dialect)
            .and("AND seq > ? AND seq <= ?", [after.into(), end.unwrap_or(Position::MAX).into()])
            .and("AND expires_at + 0 <= ? AND disabled < 2 AND destination <> ''", [time.into()])
            .and(&format!("{order} LIMIT ?"), [limit.into()]);
        let rows = read.fetch(select).await?;
        read.commit().await?;

        let mut keys = Vec::new();
        for row in &rows {
            keys.push(LinkKey::from_stored(row.get::<&str>("key")?));
        }
        let next = match rows.last() {
            Some(last) if rows.len() == limit => Some(last.count("seq")?),
            _ => end,
        };
        Ok((keys, next))
    }
}
