//! A row's cells into links.
//!
//! What decides a redirect (alias, destination, status, expiry) must be right, or the row is a problem. What only
//! describes a link (title, tags, creation time, clicks) costs a warning, never the link.

use linkstone_domain::{
    Alias, Destination, DisabledBy, Host, RedirectStatus, Scheme, State, Tags, Time, Title,
};

use crate::{
    BadRow, Layout,
    cells::Cells,
    columns::{Field, Record},
    dates::DateOrder,
    properties,
    values::{self, trim},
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
    /// With the link's properties, which only Linkstone's own files have.
    pub destination: Destination,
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
    pub more_schemes: Vec<Scheme>,
    now: Time,
    created: DateOrder,
    expires: DateOrder,
    starts: DateOrder,
}

impl RowReader {
    pub fn new(now: Time) -> Self {
        Self {
            more_schemes: Vec::new(),
            now,
            created: DateOrder::default(),
            expires: DateOrder::default(),
            starts: DateOrder::default(),
        }
    }

    pub fn survey(&mut self, record: &Record) {
        self.created.survey(trim(record.get(Field::Created)));
        self.expires.survey(trim(record.get(Field::Expires)));
        self.starts.survey(trim(record.get(Field::Starts)));
        self.starts.survey(trim(record.get(Field::StartsAt)));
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
        let destination = cells.destination(&self.more_schemes)?;
        let state = cells.state()?;
        let expires_at = self.expires.read(cells.get(Field::Expires));
        let expires_at =
            expires_at.map_err(|why| cells.bad(Field::Expires, "invalid_expiry", "expiry", why))?;
        let starts_at = self.starts.read(cells.get(Field::StartsAt));
        let starts_at =
            starts_at.map_err(|why| cells.bad(Field::StartsAt, "invalid_starts_at", "start time", why))?;
        let mut properties = properties::read(cells, starts_at, &self.more_schemes)?;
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
        Ok(Incoming {
            line: cells.record.line,
            domain: None,
            alias: None,
            destination: destination.with_properties(properties),
            status: cells.status()?,
            forward_query: (cells.flag(Field::ForwardQuery, "forward_query")?)
                .unwrap_or(cells.record.layout.forwards_queries()),
            title: cells.title(),
            tags: cells.tags(),
            created_at,
            expires_at,
            disabled: self.disabled(cells, state)?,
            clicks: cells.clicks(),
            owner: cells.filled(Field::Owner).map(str::to_owned),
            warnings: std::mem::take(&mut cells.warnings),
        })
    }

    /// A link that the other tool guarded in a way that Linkstone cannot must not arrive open to everyone.
    fn disabled(&self, cells: &mut Cells, state: State) -> Result<Option<DisabledBy>, BadRow> {
        let is_set = |field| cells.filled(field).is_some_and(|text| values::flag(text) != Some(false));
        let starts = self.starts.read(cells.get(Field::Starts));
        let guards = [
            (is_set(Field::Password), "had a password"),
            (is_set(Field::HasPassword), "had a password, which no export holds"),
            (is_set(Field::Banned), "was banned"),
            (is_set(Field::MaxClicks) && !cells.record.has_properties, "had a limit on its visits"),
            (starts.map_or(true, |time| time > Some(self.now)), "was not to be valid yet"),
        ];
        let guard = guards.into_iter().find_map(|(applies, why)| applies.then_some(why));
        if let Some(why) = guard {
            cells.warn("arrives_disabled", format!("the link {why}, so it arrives disabled"));
        }
        let by = cells.filled(Field::DisabledBy).filter(|_| cells.record.layout == Layout::Linkstone);
        // An export names who disabled a link that has since expired; somebody who edits the state means the state.
        let by = by.filter(|_| state != State::Active);
        let is_off = state == State::Disabled
            || guard.is_some()
            || by.is_some()
            || cells.flag(Field::Enabled, "enabled")? == Some(false)
            || cells.flag(Field::Disabled, "disabled")? == Some(true);
        Ok(is_off.then_some(if by == Some("admin") { DisabledBy::Admin } else { DisabledBy::Owner }))
    }
}
