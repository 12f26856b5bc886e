//! The ids and tags of all the links that a report is about.
//!
//! A row costs more to hand over than to find, so the database joins a window of links into one text.

use linkstone_domain::{Host, Time};
use uuid::Uuid;

use super::{
    filter::{Filter, Selection},
    list::{self, Cursor, ORDER},
    route::FIRST_WINDOW,
    tallies::TAG_SEPARATOR,
};
use crate::{Error, Links, Result};

/// Control characters, which no tag has.
const BETWEEN_LINKS: char = '\x1e';
const AFTER_ID: char = '\x1f';

/// With these, the text of one window stays below 20 MB, whatever its links' tags.
const USUAL_TAG_CHARS: u64 = 240;
const NARROW_WINDOW: usize = 2000;

/// Which links a report is about. Erased links never are.
#[derive(Clone, Debug, Default)]
pub struct Membership {
    pub owner: Option<String>,
    pub tags: Vec<String>,
    /// `Some(None)` is the default domain.
    pub domain: Option<Option<Host>>,
}

/// Up to about 20,000 links. There may be none although more follow.
pub struct Members {
    text: String,
    /// Where the next ones start, unless these are the last.
    pub next: Option<Cursor>,
}

impl Membership {
    pub fn filter(&self) -> Filter {
        let Self { owner, tags, domain } = self.clone();
        Filter { owner, tags, domain, ..Filter::default() }
    }
}

impl Links {
    pub async fn members(&self, of: &Membership, after: Option<Cursor>) -> Result<Members> {
        let filter = self.with_folded_tag(&of.filter()).await?;
        let (mut read, selection) = (self.snapshot().await?, Selection::all_for(&filter, None).remove(0));
        let dialect = read.dialect();
        let id = dialect.pick("hex(id)", "CAST(id AS TEXT)");
        let member = format!(
            "{id} || '{AFTER_ID}' || substr(coalesce(tags, ''), 1, {USUAL_TAG_CHARS}) AS member, length(tags) AS chars"
        );
        let whole_member = format!("{id} || '{AFTER_ID}' || coalesce(tags, '') AS member, 0 AS chars");
        let mut members = Members { text: String::new(), next: None };
        // A window in which some link has very many tags is read again, in full and narrower.
        for (columns, links) in [(member, FIRST_WINDOW), (whole_member, NARROW_WINDOW)] {
            let (route, next) = list::sparsest(&mut read, &selection.routes(), after, links).await?;
            // No condition here depends on the time.
            let window = selection.restrict(route.select_links(&columns, dialect), route, Time::UNIX_EPOCH);
            let window =
                list::bound(list::bound(window, route.table(), "<", after), route.table(), ">=", next);
            let select = format!(
                "SELECT string_agg(member, '{BETWEEN_LINKS}') AS text, CAST(max(chars) AS BIGINT) AS chars FROM ("
            );
            let joined = window.and(&route.order_by(&ORDER, "DESC"), []).within(&select, ") AS members");
            let Some(row) = read.fetch(joined).await?.pop() else { break };
            members = Members { text: row.get::<Option<String>>("text")?.unwrap_or_default(), next };
            if row.count("chars")? <= USUAL_TAG_CHARS {
                break;
            }
        }
        read.commit().await?;
        Ok(members)
    }
}

impl Members {
    /// Each link's id and its tags as typed, newest first.
    pub fn iter(&self) -> impl Iterator<Item = Result<(Uuid, impl Iterator<Item = &str>)>> {
        self.text.split_terminator(BETWEEN_LINKS).map(|member| {
            let (id, tags) = member.split_once(AFTER_ID).unwrap_or_default();
            let id =
                Uuid::try_parse(id).map_err(|_| Error::DamagedRow("its id or its tags cannot be read"))?;
            Ok((id, tags.split(TAG_SEPARATOR).filter(|tag| !tag.is_empty())))
        })
    }
}
