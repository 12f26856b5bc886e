//! Finding links by where they lead.

use linkstone_domain::{Destination, Link, LinkKey, PlainLink};
use linkstone_event_store::Mark;
use linkstone_sql::{ByteLimit, sql};

use super::{
    checkpoint, destination_key,
    route::IndexChoice,
    row::{self, COLUMNS, PAGE_BYTES},
};
use crate::{Links, Result};

/// The first layout that has `destination_key` filled in.
const KEYED_LAYOUT: u64 = 3;
/// So many rows are read for each link that is wanted, since the first few may have been stopped a moment ago.
const CANDIDATES: usize = 8;
const DESTINATION_BYTES: ByteLimit = ByteLimit { columns: &["destination"], bytes: 1 << 20 };

/// Links that were probably as wanted at a place in the log. Only their streams can say that they are.
pub struct Candidates {
    pub as_of: Mark,
    /// Of links that are alike, the oldest comes first.
    pub keys: Vec<LinkKey>,
    /// Whether the table has no others.
    pub are_all: bool,
}

impl Links {
    /// `None` until the table of an earlier release has been rebuilt.
    pub async fn plain_links(&self, wanted: &[&PlainLink]) -> Result<Option<Candidates>> {
        if self.layout().await? < KEYED_LAYOUT {
            return Ok(None);
        }
        let limit = wanted.len() * CANDIDATES;
        let select =
            sql("SELECT key FROM links WHERE destination_key IN ($2) ORDER BY destination_key, seq LIMIT $1")
                .bind(limit)
                .bind_list(wanted.iter().map(|plain| destination_key::of_plain(plain)));
        let mut tx = self.snapshot().await?;
        let as_of =
            checkpoint::mark(&tx.fetch_one(sql("SELECT position, event_id FROM links_checkpoint")).await?)?;
        let rows = tx.fetch(select).await?;
        tx.commit().await?;
        let mut keys = Vec::new();
        for row in &rows {
            keys.push(LinkKey::from_stored(row.get::<&str>("key")?));
        }
        Ok(Some(Candidates { as_of, are_all: keys.len() < limit, keys }))
    }

    /// Up to `limit` of an owner's links that have this as their own destination and are not stopped. It finds none until
    /// the table of an earlier release has been rebuilt.
    pub async fn leading_to(
        &self,
        owner: &str,
        destination: &Destination,
        limit: usize,
    ) -> Result<Vec<Link>> {
        if self.layout().await? < KEYED_LAYOUT {
            return Ok(Vec::new());
        }
        let (first, last) = destination_key::range(owner, destination).into_inner();
        let select = sql(format!(
            "SELECT {COLUMNS} FROM links WHERE destination_key BETWEEN $1 AND $2
             ORDER BY destination_key DESC, seq DESC LIMIT $3"
        ));
        let mut links = Vec::new();
        for row in self.db.fetch(select.bind(first).bind(last).bind(limit).up_to(PAGE_BYTES)).await? {
            links.push(row::decode(&row)?.link);
        }
        links.retain(|link| link.owner == owner && link.destination == *destination);
        Ok(links)
    }

    /// Those destinations of an owner's `newest` links that have a UTM parameter, newest first and about 1 MiB at most.
    pub async fn destinations_with_utm(&self, owner: &str, newest: usize) -> Result<Vec<String>> {
        let index = IndexChoice::Owner(owner);
        let select = index
            .select_links("seq, destination", self.db.dialect())
            .and(&format!("{} LIMIT ?", index.order_by(&["seq"], "DESC")), [newest.into()])
            .within(
                "SELECT destination FROM (",
                ") AS newest WHERE destination LIKE '%utm!_%' ESCAPE '!' ORDER BY seq DESC",
            );
        let rows = self.db.fetch(select.up_to(DESTINATION_BYTES)).await?;
        rows.iter().map(|row| Ok(row.get("destination")?)).collect()
    }
}
