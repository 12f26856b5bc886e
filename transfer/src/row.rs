//! A row's cells into links.
//!
//! What decides a redirect (alias, destination, status, expiry) must be right, or the row is a problem. What only
//! describes a link (title, tags, creation time, clicks) costs a warning, never the link.

use linkstone_domain::{
    Alias, Destination, DisabledBy, Host, Properties, RedirectStatus, State, Tags, Time, Title,
};

use crate::{
    BadRow, Choices, Layout,
    cells::Cells,
    columns::{Field, Record},
    dates::DateOrder,
    guards,
    properties::PropertyReader,
    values::trim,
};

pub type ParsedRow = Result<Incoming, BadRow>;

/// A link as a file describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Incoming {
    pub line: u64,
    /// The domain that it was published on, which this service may or may not have.
    pub domain: Option<Host>,
    /// Checked by [`Alias::parse_imported`]. `None` if the row has none.
    pub alias: Option<Alias>,
    pub destination: Destination,
    pub properties: Properties,
    pub status: RedirectStatus,
    pub forward_query: bool,
    pub title: Option<Title>,
    pub tags: Tags,
    pub created_at: Option<Time>,
    pub expires_at: Option<Time>,
    pub disabled: Option<DisabledBy>,
    pub clicks: u64,
    /// Only Linkstone's own exports name one.
    pub owner: Option<String>,
    /// Where the link differs from the row.
    pub warnings: Vec<BadRow>,
}

/// What is known of the whole file while one row is read.
pub(crate) struct RowReader {
    pub properties: PropertyReader,
    now: Time,
    created: DateOrder,
    expires: DateOrder,
}

impl RowReader {
    pub fn new(choices: &Choices, now: Time) -> Self {
        Self {
            properties: PropertyReader::new(choices, now),
            now,
            created: DateOrder::default(),
            expires: DateOrder::default(),
        }
    }

    pub fn survey(&mut self, record: &Record) {
        self.created.survey(trim(record.get(Field::Created)));
        self.expires.survey(trim(record.get(Field::Expires)));
        self.properties.survey(record);
    }

    /// One row for each of the record's aliases. Its clicks and warnings go with the first.
    pub fn rows<E>(
        &self,
        record: &Record,
        mut each: impl FnMut(ParsedRow) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut cells = Cells { record, warnings: Vec::new() };
        let mut link = match self.link(&mut cells) {
            Ok(link) => link,
            Err(problem) => return each(Err(problem)),
        };
        let mut names = cells.names();
        let last = names.pop();
        for name in names {
            each(name.map(|(domain, alias)| {
                let named = Incoming { domain, alias, ..link.clone() };
                (link.clicks, link.warnings) = (0, Vec::new());
                named
            }))?;
        }
        last.map_or(Ok(()), |name| each(name.map(|(domain, alias)| Incoming { domain, alias, ..link })))
    }

    fn link(&self, cells: &mut Cells) -> ParsedRow {
        cells.check_is_plain_redirect()?;
        let destination = cells.destination(&self.properties.more_schemes)?;
        let state = cells.state()?;
        let expires_at = self.expires.read(cells.get(Field::Expires));
        let expires_at =
            expires_at.map_err(|why| cells.bad(Field::Expires, "invalid_expiry", "expiry", why))?;
        let clicks = cells.clicks();
        let mut properties = self.properties.read(cells, clicks)?;
        let is_used_up = properties.max_visits.take_if(|left| *left == 0).is_some();
        let has_ended = state == State::Expired || is_used_up;
        let expires_at =
            if has_ended { Some(expires_at.map_or(self.now, |time| time.min(self.now))) } else { expires_at };
        // A link may have been ended before its start, which a new link cannot say.
        properties.starts_at.take_if(|start| has_ended && Some(*start) >= expires_at);
        let created_at = self.created.read(cells.get(Field::Created)).unwrap_or_else(|why| {
            let why = format!("{why}; the link counts as created now");
            cells.warnings.push(cells.bad(Field::Created, "invalid_created_at", "creation time", why));
            None
        });
        let mut status = cells.status()?;
        // Linkstone exports no link that contradicts itself, so there the row fails.
        let may_be_eased =
            cells.record.layout != Layout::Linkstone || cells.filled(Field::Editable).is_none();
        if status == RedirectStatus::Permanent
            && may_be_eased
            && (properties.protects_destinations() || properties.editable)
        {
            let why = if properties.editable { "is editable" } else { "has a password or a limit" };
            cells.warn("invalid_status_code", format!("the link {why}, so it redirects with 302"));
            status = RedirectStatus::Temporary;
        }
        Ok(Incoming {
            line: cells.record.line,
            domain: None,
            alias: None,
            destination,
            properties,
            status,
            forward_query: (cells.flag(Field::ForwardQuery, "forward_query")?)
                .unwrap_or(cells.record.layout.forwards_queries()),
            title: cells.title(),
            tags: cells.tags(),
            created_at,
            expires_at,
            disabled: guards::disabled(cells, state, self.now)?,
            clicks,
            owner: cells.filled(Field::Owner).map(str::to_owned),
            warnings: std::mem::take(&mut cells.warnings),
        })
    }
}
