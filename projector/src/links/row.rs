//! A link as a row.

use linkstone_domain::{Alias, Destination, DisabledBy, Host, Link, LinkKey, RedirectStatus, Tags, Title};
use linkstone_event_store::Position;
use linkstone_sql::{Row, Rows, Tx, row, sql};

use crate::{Error, Result};

pub(super) const COLUMNS: &str = "links.seq, key, id, domain, alias, destination, status_code, forward_query, owner, \
    links.created_at, expires_at, title, tags, imported_clicks, disabled, expiry_recorded, version";

/// Every column, in the order of [`encode`].
pub(super) const STORED_COLUMNS: [&str; 19] = [
    "seq",
    "key",
    "id",
    "domain",
    "alias",
    "destination",
    "status_code",
    "forward_query",
    "owner",
    "created_at",
    "expires_at",
    "title",
    "tags",
    "imported_clicks",
    "disabled",
    "expiry_recorded",
    "version",
    "destination_host",
    "folded_names",
];

/// Tags have no control characters, so a line each needs no escaping.
const TAG_SEPARATOR: &str = "\n";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkRow {
    /// The position of the link's first event. It is the same in every generation.
    pub seq: Position,
    pub key: LinkKey,
    pub link: Link,
}

/// Rows in the form that the tables take. Making it needs no connection, so it can go on beside a write.
pub(crate) struct Replacement {
    /// The links that may have a row already.
    changed: Vec<Position>,
    links: Rows,
    tags: Rows,
}

impl Replacement {
    pub(crate) fn new(rows: &[LinkRow]) -> Self {
        let mut tags = Rows::default();
        for LinkRow { seq, link, .. } in rows {
            link.tags.as_slice().iter().for_each(|tag| tags.push(row![*seq, tag.as_str(), link.created_at]));
        }
        let changed = rows.iter().filter(|row| row.link.version > 1).map(|row| row.seq).collect();
        Self { changed, links: rows.iter().map(encode).collect(), tags }
    }

    /// Replaces whole rows in the tables with this suffix.
    pub(super) async fn write(self, tx: &mut Tx, suffix: &str) -> Result<()> {
        if !self.changed.is_empty() {
            for table in ["links", "link_tags"] {
                let delete = sql(format!("DELETE FROM {table}{suffix} WHERE seq IN ($1)"));
                tx.execute(delete.bind_list(self.changed.iter().copied())).await?;
            }
        }
        tx.with_rows(&format!("INSERT INTO links{suffix} {{rows}}"), self.links).await?;
        tx.with_rows(&format!("INSERT INTO link_tags{suffix} {{rows}}"), self.tags).await?;
        Ok(())
    }
}

pub(super) fn encode(LinkRow { seq, key, link }: &LinkRow) -> [linkstone_sql::Value; STORED_COLUMNS.len()] {
    let (title, tags) = (link.title.as_ref().map(Title::as_str), link.tags.as_slice());
    row![
        *seq,
        key.as_str(),
        link.id,
        link.domain.as_ref().map(Host::as_str),
        link.alias.as_str(),
        link.destination.as_str(),
        u64::from(link.status.code()),
        link.forward_query,
        link.owner.as_str(),
        link.created_at,
        link.expires_at,
        title,
        (!tags.is_empty()).then(|| tags.join(TAG_SEPARATOR)),
        link.imported_clicks,
        match link.disabled {
            None => 0_u64,
            Some(DisabledBy::Owner) => 1,
            Some(DisabledBy::Admin) => 2,
        },
        link.expiry_recorded,
        link.version,
        link.destination.host().as_str(),
        // Folded here because SQL's `lower` knows only ASCII in SQLite, and depends on the locale in PostgreSQL.
        [link.alias.as_str(), "\n", title.unwrap_or("")].concat().to_lowercase(),
    ]
}

pub(super) fn decode(row: &Row) -> Result<LinkRow> {
    let tags = row.get::<Option<&str>>(12)?.into_iter().flat_map(|tags| tags.split(TAG_SEPARATOR));
    let link = Link {
        id: row.get(2)?,
        domain: row.get::<Option<String>>(3)?.map(Host::from_stored),
        alias: Alias::from_stored(row.get(4)?),
        destination: Destination::from_stored(row.get(5)?),
        status: status(row.count(6)?)?,
        forward_query: row.flag(7)?,
        owner: row.get(8)?,
        created_at: row.time(9)?,
        expires_at: row.optional_time(10)?,
        title: row.get::<Option<String>>(11)?.map(Title::from_stored),
        tags: Tags::from_stored(tags.map(str::to_owned).collect()),
        imported_clicks: row.count(13)?,
        disabled: match row.count(14)? {
            0 => None,
            1 => Some(DisabledBy::Owner),
            _ => Some(DisabledBy::Admin),
        },
        expiry_recorded: row.flag(15)?,
        version: row.count(16)?,
    };
    Ok(LinkRow { seq: row.count(0)?, key: LinkKey::from_stored(row.get::<&str>(1)?), link })
}

pub(super) fn status(code: u64) -> Result<RedirectStatus> {
    u16::try_from(code).ok().and_then(RedirectStatus::from_code).ok_or(Error::DamagedRow("its status code"))
}
