//! The links that a takedown would stop.
//!
//! No index has a host's subdomains together, so finding them reads the table, a bounded stretch at a time.

use linkstone_domain::{Host, LinkKey, Offender};
use linkstone_event_store::Position;
use linkstone_sql::{Query, Row};

use super::{route::IndexChoice, row::rule_host_entry};
use crate::{Links, Result};

const STRETCH_ROWS: usize = 50_000;

#[derive(Clone, Debug)]
pub struct OffendingLink {
    pub key: LinkKey,
    pub owner: String,
    /// The main one.
    pub destination: String,
}

impl Links {
    /// Up to `limit` of an offender's links that redirect, or that their owner can make redirect, oldest first from after
    /// a `seq`. Also returns the `seq` to go on from, unless the table ends. A page may be empty before that.
    pub async fn offending(
        &self,
        offender: &Offender,
        after: Position,
        limit: usize,
    ) -> Result<(Vec<OffendingLink>, Option<Position>)> {
        let mut read = self.cancellable_read().await?;
        let route =
            if let Offender::Owner(owner) = offender { IndexChoice::Owner(owner) } else { IndexChoice::All };
        let (dialect, order) = (read.dialect(), route.order_by(&["seq"], "ASC"));
        let last = format!("AND seq > ? {order} LIMIT 1 OFFSET ?");
        let last = route.select_entries("seq", dialect).and(&last, [after.into(), STRETCH_ROWS.into()]);
        let end = read.fetch(last).await?.first().map(|row| row.count("seq")).transpose()?;

        let stretch = [after, end.unwrap_or(Position::MAX)];
        let mut select = route.select_links("seq, key, owner, destination", dialect).and(
            "AND seq > ? AND seq <= ? AND disabled < 2 AND expiry_recorded = 0",
            stretch.map(Into::into),
        );
        if let Offender::Host(host) = offender {
            select = leading_to(select, host, stretch);
        }
        let rows = read.fetch(select.and(&format!("{order} LIMIT ?"), [limit.into()])).await?;
        read.finish().await?;

        let next = rows.get(limit - 1).map(|last| last.count("seq")).transpose()?.or(end);
        let link = |row: &Row| {
            let key = LinkKey::from_stored(row.get::<&str>("key")?);
            Ok(OffendingLink { key, owner: row.get("owner")?, destination: row.get("destination")? })
        };
        Ok((rows.iter().map(link).collect::<Result<_>>()?, next))
    }
}

fn leading_to(select: Query, host: &Host, [after, end]: [Position; 2]) -> Query {
    let mapped = host.mapped().unwrap_or_else(|| host.clone());
    let subdomains = Host::from_stored(format!("%.{}", host.as_str().replace('_', "!_")));
    let spellings = [host, &mapped, &subdomains];
    let matches = |column| format!("({column} || '' IN (?, ?) OR {column} LIKE ? ESCAPE '!')");
    select
        .and(&format!("AND ({}", matches("destination_host")), spellings.map(|host| host.as_str().into()))
        .and("OR seq IN (SELECT seq FROM link_tags WHERE seq > ? AND seq <= ?", [after.into(), end.into()])
        .and(&format!("AND {}))", matches("tag")), spellings.map(|host| rule_host_entry(host).into()))
}
