//! Rows as they lie in the tables, whatever has happened to them, for comparing with the log.

use std::{collections::BTreeMap, ops::RangeInclusive};

use linkstone_domain::{LinkKey, Title};
use linkstone_event_store::Mark;
use linkstone_sql::{Row, Value, sql};

use super::{
    checkpoint,
    row::{self, STORED_COLUMNS, TERMS},
};
use crate::{LinkRow, Links, Result};

/// A stretch ends early rather than hold many more rows of a table than this.
const STRETCH_ROWS: usize = 8192;

/// All that the tables held under a range of `seq` at one moment.
pub struct Stretch {
    pub as_of: Mark,
    /// Where the range ends, which may be before the end that was asked for.
    pub last_seq: i64,
    pub links: BTreeMap<i64, StoredLink>,
}

#[derive(Default)]
pub struct StoredLink {
    row: Option<Row>,
    tags: Vec<Row>,
    /// That of the table, or 1 for a row that the first release wrote.
    layout: u64,
}

impl Links {
    pub async fn stretch(&self, seqs: RangeInclusive<i64>) -> Result<Stretch> {
        let (first, mut last_seq) = seqs.into_inner();
        let layout = self.layout().await?;
        let mut tx = Links::new(self.db.with_long_timeout()).snapshot().await?;
        let as_of = sql("SELECT epoch, position, event_id FROM links_checkpoint");
        let as_of = checkpoint::mark(&tx.fetch_one(as_of).await?)?;
        let select = |columns: &str, table: &str, last: i64| {
            sql(format!("SELECT {columns} FROM {table} WHERE seq BETWEEN $1 AND $2")).bind(first).bind(last)
        };
        for table in ["links", "link_tags"] {
            let cut =
                select("seq", table, last_seq).and("ORDER BY seq LIMIT 1 OFFSET ?", [STRETCH_ROWS.into()]);
            last_seq = tx.fetch_optional(cut).await?.map_or(Ok(last_seq), |row| row.get("seq"))?;
        }

        let mut links = BTreeMap::<i64, StoredLink>::new();
        let columns = STORED_COLUMNS.join(", ").replace("terms", TERMS) + ", terms AS stored_terms";
        for row in tx.fetch(select(&columns, "links", last_seq)).await? {
            let is_of_first_layout =
                layout == 2 && matches!(row.get::<Option<&str>>("stored_terms"), Ok(None));
            let link = links.entry(row.get("seq")?).or_default();
            link.row = Some(row);
            link.layout = if is_of_first_layout { 1 } else { layout };
        }
        for tag in tx.fetch(select("seq, tag, created_at", "link_tags", last_seq)).await? {
            links.entry(tag.get("seq")?).or_default().tags.push(tag);
        }
        tx.commit().await?;
        Ok(Stretch { as_of, last_seq, links })
    }
}

impl StoredLink {
    /// False if there are only tag rows.
    pub fn has_row(&self) -> bool {
        self.row.is_some()
    }

    pub fn key(&self) -> Option<LinkKey> {
        self.row.as_ref()?.get::<&str>("key").ok().map(LinkKey::from_stored)
    }

    /// The columns that are not what the projector writes for this link, and `link_tags` if its tag rows are not.
    pub fn differences(&self, expected: &LinkRow) -> Vec<&'static str> {
        let differs = |(column, value): &(&str, Value)| !self.row.iter().any(|row| holds(row, column, value));
        let columns = STORED_COLUMNS.into_iter().zip(row::encode(expected)).filter(differs);
        let mut names: Vec<_> = columns.map(|(column, _)| column).collect();
        // Layout 2 has accents where today's has none, so only a text that is all ASCII can be compared.
        let has_other_letters =
            |row: &Row| row.get::<&str>("folded_names").is_ok_and(|text| !text.is_ascii());
        if self.layout == 2 && self.row.as_ref().is_some_and(has_other_letters) {
            names.retain(|name| *name != "folded_names");
        }
        if self.layout < 3 {
            names.retain(|name| *name != "destination_key");
            names.retain(|name| *name != "status_code" || differs(&(name, Value::from(0_u64))));
        }
        if self.layout == 1 {
            let title = expected.link.title.as_ref().map_or("", Title::as_str);
            let alias_and_title =
                Value::from([expected.link.alias.as_str(), title].join("\n").to_lowercase());
            names.retain(|name| *name != "folded_names" || differs(&(name, alias_and_title.clone())));
        }

        let (mut tags, created_at) =
            (row::index_entries(&expected.link), Value::from(expected.link.created_at));
        let has_tag = |tag: &String| {
            self.tags
                .iter()
                .any(|row| holds(row, "tag", &tag.as_str().into()) && holds(row, "created_at", &created_at))
        };
        if self.layout == 1 {
            tags.retain(|tag| {
                has_tag(tag) || tag.starts_with('\n') || expected.link.tags.as_slice().contains(tag)
            });
        }
        if self.tags.len() != tags.len() || !tags.iter().all(has_tag) {
            names.push("link_tags");
        }
        names
    }
}

fn holds(row: &Row, column: &str, value: &Value) -> bool {
    let stored = match value {
        Value::Int(_) => row.get(column).map(Value::Int),
        Value::Text(_) => row.get(column).map(Value::Text),
        Value::Blob(_) => row.get(column).map(Value::Blob),
        Value::Uuid(_) => row.get(column).map(Value::Uuid),
    };
    stored.is_ok_and(|stored| stored == *value)
}
