//! How many links each owner has on each domain, in all and with each tag. Erased links do not count.
//!
//! They change in the transaction that changes the links, so a list of tags or a total reads no link.

use std::collections::BTreeMap;

use linkstone_domain::{Host, Link, Tags};
use linkstone_event_store::Position;
use linkstone_sql::{Row, Rows, Tx, row};

use crate::Result;

/// In the place of a tag, it stands for all links. In that of a domain, for the default one.
pub(super) const NONE: &str = "";
/// Tags have no control characters, so a line each needs no escaping.
pub(super) const TAG_SEPARATOR: char = '\n';
/// What [`Tallies::add_row`] reads.
pub(super) const COUNTED_COLUMNS: &str = "owner, domain, tags, disabled";

/// Changes to the tallies, by owner, domain and a tag as it is spelled.
#[derive(Default)]
pub(super) struct Tallies(pub BTreeMap<[String; 3], Tally>);

#[derive(Clone, Copy)]
pub(super) struct Tally {
    pub links: i64,
    pub disabled: i64,
    /// Of the oldest link that has had it. They decide among the spellings of one tag.
    created_ms: i64,
    seq: Position,
}

impl Tallies {
    pub fn add_link(&mut self, seq: Position, link: &Link) {
        if !link.is_erased() {
            let disabled = link.disabled.is_some().into();
            let tally = Tally { links: 1, disabled, created_ms: link.created_at.timestamp_millis(), seq };
            let tags = link.tags.as_slice().iter().map(String::as_str);
            self.add(&link.owner, link.domain.as_ref().map(Host::as_str), tags, tally);
        }
    }

    /// Counts so many links that are like a row. A negative number takes them out.
    pub fn add_row(&mut self, row: &Row, links: i64) -> Result<()> {
        let disabled = if row.flag("disabled")? { links } else { 0 };
        let tally = Tally { links, disabled, created_ms: i64::MAX, seq: Position::MAX };
        let tags = row.get::<Option<&str>>("tags")?.into_iter().flat_map(|tags| tags.split(TAG_SEPARATOR));
        self.add(row.get("owner")?, row.get("domain")?, tags, tally);
        Ok(())
    }

    pub fn merge(&mut self, other: Self) {
        for (key, tally) in other.0 {
            self.add_to(key, tally);
        }
    }

    /// Comes last in its transaction, and writes in the order of the keys, so that two writers cannot deadlock.
    pub async fn write(self, tx: &mut Tx, suffix: &str) -> Result<()> {
        let mut changes = Rows::default();
        let mut lowered = Rows::default();
        for ([owner, domain, spelling], Tally { links, disabled, created_ms, seq }) in self.0 {
            let key = row![owner, Tags::fold(&spelling), domain, spelling];
            if links < 0 {
                lowered.push(key.clone());
            }
            if links != 0 || disabled != 0 {
                changes.push(key.into_iter().chain(row![links, disabled, created_ms, seq]));
            }
        }
        let least = tx.dialect().pick("min", "least");
        let upsert = format!(
            "INSERT INTO link_tallies{suffix} AS old SELECT * FROM ({{rows}}) AS changes WHERE true
             ON CONFLICT (owner, tag, domain, spelling) DO UPDATE
             SET links = old.links + excluded.links, disabled = old.disabled + excluded.disabled,
                 created_at = {least}(old.created_at, excluded.created_at), seq = {least}(old.seq, excluded.seq)"
        );
        tx.with_rows(&upsert, changes).await?;
        // An erased link's tag must not stay behind.
        let delete = format!(
            "DELETE FROM link_tallies{suffix}
             WHERE (owner, tag, domain, spelling) IN (SELECT * FROM ({{rows}}) AS lowered) AND links <= 0"
        );
        tx.with_rows(&delete, lowered).await?;
        Ok(())
    }

    /// A tag that a link has in two spellings counts under the first.
    fn add<'t>(
        &mut self,
        owner: &str,
        domain: Option<&str>,
        tags: impl Iterator<Item = &'t str>,
        tally: Tally,
    ) {
        let key = |spelling| [owner, domain.unwrap_or(NONE), spelling].map(str::to_owned);
        self.add_to(key(NONE), tally);
        let mut counted = Vec::new();
        for spelling in tags {
            let tag = Tags::fold(spelling);
            if !counted.contains(&tag) {
                counted.push(tag);
                self.add_to(key(spelling), tally);
            }
        }
    }

    fn add_to(&mut self, key: [String; 3], more: Tally) {
        let tally = self.0.entry(key).or_insert(Tally { links: 0, disabled: 0, ..more });
        tally.links += more.links;
        tally.disabled += more.disabled;
        tally.created_ms = tally.created_ms.min(more.created_ms);
        tally.seq = tally.seq.min(more.seq);
    }
}

pub(super) async fn create(tx: &mut Tx, suffix: &str) -> Result<()> {
    let (text, clustered) = tx.dialect().pick(("TEXT", "WITHOUT ROWID"), ("TEXT COLLATE \"C\"", ""));
    let table = format!(
        "CREATE TABLE link_tallies{suffix} (
             owner      {text} NOT NULL,
             tag        {text} NOT NULL,
             domain     {text} NOT NULL,
             spelling   {text} NOT NULL,
             links      BIGINT NOT NULL,
             disabled   BIGINT NOT NULL,
             created_at BIGINT NOT NULL,
             seq        BIGINT NOT NULL,
             PRIMARY KEY (owner, tag, domain, spelling)
         ) {clustered}"
    );
    Ok(tx.script(&table).await?)
}
