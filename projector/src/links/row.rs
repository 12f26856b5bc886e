//! A link as a row.

use linkstone_domain::{Alias, DisabledBy, Host, Link, LinkKey, Redirect, Tags, Title, search};
use linkstone_event_store::Position;
use linkstone_sql::{ByteLimit, Row, Rows, Tx, Value, row, sql};

use super::{
    destination_key,
    tallies::{COUNTED_COLUMNS, TAG_SEPARATOR, Tallies},
};
use crate::{Error, Result};

/// A row of layout 1 has no `terms`. This spells them from its columns, as version 1 of the encoding does.
macro_rules! terms {
    () => {
        "coalesce(terms, status_code || ' ' || forward_query || CASE WHEN disabled + expiry_recorded > 0 THEN ' 1 ' ELSE ' 0 ' END \
         || coalesce(CAST(expires_at AS TEXT), '-')) AS terms"
    };
}

pub(super) const TERMS: &str = terms!();
/// What [`redirect`] reads.
pub(super) const REDIRECT_COLUMNS: &str = concat!("id, version, destination, ", terms!());
/// What [`decode`] reads.
pub(super) const COLUMNS: &str = concat!(
    "links.seq AS seq, key, domain, alias, owner, links.created_at AS created_at, title, tags, imported_clicks, disabled, \
     expiry_recorded, id, version, destination, ",
    terms!()
);

/// Every column, in the order of [`encode`] and of the table.
#[rustfmt::skip]
pub(super) const STORED_COLUMNS: [&str; 22] = [
    "seq", "key", "id", "domain", "alias", "destination", "status_code", "forward_query", "owner", "created_at",
    "expires_at", "title", "tags", "imported_clicks", "disabled", "expiry_recorded", "version", "destination_host",
    "folded_names", "terms", "starts_at", "destination_key",
];

/// A page of rows ends once they have this much text, however many were asked for.
pub(super) const PAGE_BYTES: ByteLimit =
    ByteLimit { columns: &["destination", "terms", "title", "tags"], bytes: 2 << 20 };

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
    tallies: Tallies,
}

impl Replacement {
    pub(crate) fn new(rows: &[LinkRow]) -> Self {
        let mut tags = Rows::default();
        let mut tallies = Tallies::default();
        for LinkRow { seq, link, .. } in rows {
            index_entries(link).into_iter().for_each(|tag| tags.push(row![*seq, tag, link.created_at]));
            tallies.add_link(*seq, link);
        }
        let changed = rows.iter().filter(|row| row.link.version > 1).map(|row| row.seq).collect();
        Self { changed, links: rows.iter().map(encode).collect(), tags, tallies }
    }

    /// Replaces whole rows in the tables with this suffix, and returns what that does to their tallies.
    pub(super) async fn write(self, tx: &mut Tx, suffix: &str) -> Result<Tallies> {
        let mut tallies = delete(tx, suffix, self.changed).await?;
        tx.with_rows(&format!("INSERT INTO links{suffix} {{rows}}"), self.links).await?;
        tx.with_rows(&format!("INSERT INTO link_tags{suffix} {{rows}}"), self.tags).await?;
        tallies.merge(self.tallies);
        Ok(tallies)
    }
}

/// Deletes links with their tags. Returns what that does to the tallies.
pub(super) async fn delete(tx: &mut Tx, suffix: &str, seqs: Vec<Position>) -> Result<Tallies> {
    let mut tallies = Tallies::default();
    if seqs.is_empty() {
        return Ok(tallies);
    }
    let delete = sql(format!(
        "DELETE FROM links{suffix} WHERE seq IN ($1)
         RETURNING {COUNTED_COLUMNS}, CAST(CASE WHEN destination = '' THEN 0 ELSE -1 END AS BIGINT) AS links"
    ));
    for row in tx.fetch(delete.bind_list(seqs.iter().copied())).await? {
        tallies.add_row(&row, row.get("links")?)?;
    }
    tx.execute(sql(format!("DELETE FROM link_tags{suffix} WHERE seq IN ($1)")).bind_list(seqs)).await?;
    Ok(tallies)
}

/// A link's rows in `link_tags`: its tags as typed and folded, and entries for the other things that few links have.
/// Those start with a line break, which no tag can.
pub(super) fn index_entries(link: &Link) -> Vec<String> {
    let properties = &link.properties;
    let main_host = link.destination.host();
    let rule_hosts = properties.rules.destinations().map(|destination| destination.host());
    let mut entries: Vec<_> =
        rule_hosts.filter(|host| *host != main_host).map(|host| rule_host_entry(&host)).collect();
    entries.extend(properties.external_id.as_ref().map(|id| external_id_entry(id.as_str())));
    entries.extend(properties.starts_at.map(|_| HAS_START_ENTRY.to_owned()));
    entries.extend(link.is_erased().then(|| ERASED_ENTRY.to_owned()));
    entries.extend(link.tags.as_slice().iter().flat_map(|tag| [tag.clone(), Tags::fold(tag)]));
    entries.sort_unstable();
    entries.dedup();
    entries
}

pub(super) const HAS_START_ENTRY: &str = "\nstarts";
pub(super) const ERASED_ENTRY: &str = "\nerased";

pub(super) fn rule_host_entry(host: &Host) -> String {
    format!("\nhost {host}")
}

pub(super) fn external_id_entry(id: &str) -> String {
    format!("\nid {id}")
}

pub(super) fn encode(LinkRow { seq, key, link }: &LinkRow) -> [Value; STORED_COLUMNS.len()] {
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
        (!tags.is_empty()).then(|| tags.join(TAG_SEPARATOR.encode_utf8(&mut [0]))),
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
        search::text(link),
        link.redirect().terms(),
        link.properties.starts_at,
        destination_key::of_link(link),
    ]
}

pub(super) fn redirect(row: &Row) -> Result<Redirect> {
    let read = Redirect::from_terms(
        row.get("id")?,
        row.count("version")?,
        row.get("terms")?,
        row.get("destination")?,
    );
    read.map_err(|_| Error::DamagedRow("its terms cannot be read, unless by a newer release"))
}

pub(super) fn decode(row: &Row) -> Result<LinkRow> {
    let Redirect { id, destination, properties, status, forward_query, expires_at, version, stopped: _ } =
        redirect(row)?;
    let tags = row.get::<Option<&str>>("tags")?.into_iter().flat_map(|tags| tags.split(TAG_SEPARATOR));
    let link = Link {
        id,
        destination,
        properties,
        status,
        forward_query,
        expires_at,
        version,
        domain: row.get::<Option<String>>("domain")?.map(Host::from_stored),
        alias: Alias::from_stored(row.get("alias")?),
        owner: row.get("owner")?,
        created_at: row.time("created_at")?,
        title: row.get::<Option<String>>("title")?.map(Title::from_stored),
        tags: Tags::from_stored(tags.map(str::to_owned).collect()),
        imported_clicks: row.count("imported_clicks")?,
        disabled: match row.count("disabled")? {
            0 => None,
            1 => Some(DisabledBy::Owner),
            _ => Some(DisabledBy::Admin),
        },
        expiry_recorded: row.flag("expiry_recorded")?,
    };
    Ok(LinkRow { seq: row.count("seq")?, key: LinkKey::from_stored(row.get::<&str>("key")?), link })
}
