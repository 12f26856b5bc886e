//! What the names of columns and JSON keys mean, and which tool they give away.

use crate::{BadRow, values::keyword};

/// The tool that wrote a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Linkstone,
    Bitly,
    Shlink,
    /// The CSV that Shlink itself imports.
    ShlinkImport,
    Yourls,
    Kutt,
    Dub,
    Chhoto,
    Sink,
    UrlList,
    /// Somebody's own spreadsheet, or a tool that uses the usual names.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    Destination,
    Alias,
    ShortUrl,
    /// Bitly's further short URLs for the same row.
    CustomUrls,
    Domain,
    Title,
    /// The title, where there is no other.
    Description,
    Tags,
    Created,
    Expires,
    Starts,
    Clicks,
    MaxClicks,
    State,
    Enabled,
    Disabled,
    DisabledBy,
    Password,
    Banned,
    StatusCode,
    ForwardQuery,
    Owner,
    Editable,
    Rules,
    StartsAt,
    HasPassword,
    ForwardPath,
    ExternalId,
}

/// Names as [`keyword`] spells them, the most telling first. A column serves the first field that takes it, so `link`
/// is the short URL only where a better name holds the destination. Nested JSON keys are joined.
const NAMES: [(Field, &str); 28] = [
    (
        Field::Destination,
        "destination destinationurl longurl longlink originalurl originallink targeturl target redirecturl \
         redirectto fullurl zielurl ziel landingpage url urls to link links",
    ),
    (
        Field::Alias,
        "alias customalias shortcode slug customslug backhalf keyword shortname kurzname kürzel key code path",
    ),
    (Field::ShortUrl, "shorturl shortlink shortenedurl bitlink kurzlink kurzurl short link from"),
    (Field::CustomUrls, "customlink customlinks custombitlink custombitlinks"),
    (Field::Domain, "domain shortdomain"),
    (Field::Title, "title titel titre título name"),
    (Field::Description, "description notes note comment comments beschreibung"),
    (Field::Tags, "tags tag labels"),
    (
        Field::Created,
        "createdat datecreated created createdon creationdate createddate createdtime timestamp erstellt date",
    ),
    (
        Field::Expires,
        "expiresat expires expireson expiry expirydate expirytime expiration expirationdate expireat expirein \
         validuntil metavaliduntil ablauf ablaufdatum gültigbis",
    ),
    (Field::Starts, "validsince metavalidsince validfrom"),
    (
        Field::Clicks,
        "clicks totalclicks clickcount engagements totalengagements visits visitcount visitscount \
         visitssummarytotal hits klicks",
    ),
    (Field::MaxClicks, "maxvisits metamaxvisits"),
    (Field::State, "state status"),
    (Field::Enabled, "enabled active isactive"),
    (Field::Disabled, "disabled"),
    (Field::DisabledBy, "disabledby"),
    (Field::Password, "password"),
    (Field::Banned, "banned"),
    (Field::StatusCode, "statuscode redirectstatus redirecttype httpstatus"),
    (Field::ForwardQuery, "forwardquery"),
    (Field::Owner, "owner"),
    (Field::Editable, "editable"),
    (Field::Rules, "rules"),
    (Field::StartsAt, "startsat"),
    (Field::HasPassword, "haspassword"),
    (Field::ForwardPath, "forwardpath"),
    (Field::ExternalId, "externalid"),
];

/// Read only from Linkstone's own files. In any other, these names could mean anything.
const PROPERTIES: [Field; 6] = [
    Field::Editable,
    Field::Rules,
    Field::StartsAt,
    Field::HasPassword,
    Field::ForwardPath,
    Field::ExternalId,
];

/// The names that together give a tool away. The first match wins.
const SIGNATURES: [(Layout, &str); 16] = [
    (Layout::Linkstone, "alias destination statuscode forwardquery"),
    (Layout::Bitly, "bitlink"),
    (Layout::Bitly, "customlink link"),
    (Layout::Bitly, "engagements link"),
    (Layout::Bitly, "custombitlinks"),
    (Layout::Shlink, "longurl shorturl createdat visits"),
    (Layout::Shlink, "longurl shortcode datecreated"),
    (Layout::ShlinkImport, "longurl shortcode"),
    (Layout::Yourls, "keyword url timestamp"),
    (Layout::Yourls, "shorturl url timestamp"),
    (Layout::Yourls, "source target"),
    (Layout::Kutt, "address target"),
    (Layout::Dub, "shortlink destinationurl createdat"),
    (Layout::Dub, "shortlink key url"),
    (Layout::Chhoto, "shortlink longlink hits"),
    (Layout::Sink, "slug url createdat updatedat"),
];

/// Which column holds each field.
pub(crate) struct Columns {
    pub layout: Layout,
    index: [Option<usize>; NAMES.len()],
}

/// One row's text by field; empty where the file says nothing.
pub(crate) struct Record<'a> {
    pub line: u64,
    pub layout: Layout,
    /// Whether the file is one of Linkstone's own that has columns for links' properties.
    pub has_properties: bool,
    cells: [&'a str; NAMES.len()],
}

/// What a container finds: a row's cells, or why it could not be taken apart.
pub(crate) type RawRow<'a> = Result<Record<'a>, BadRow>;

impl Columns {
    /// `None` if no name stands for a destination.
    pub fn recognise(names: &[impl AsRef<str>]) -> Option<Self> {
        // A remark in brackets, as in "Created (UTC)", is no part of the name.
        let names: Vec<_> =
            names.iter().map(|name| keyword(name.as_ref().split('(').next().unwrap_or(""))).collect();
        let find = |wanted: &str| names.iter().position(|name| name == wanted);
        // Most rows and objects that get here are no header, and this tells so at a fraction of the cost.
        NAMES[Field::Destination as usize].1.split(' ').find_map(find)?;
        let signature = SIGNATURES.iter().find(|(_, all)| all.split(' ').all(|name| find(name).is_some()));
        let layout = signature.map_or(Layout::Other, |(layout, _)| *layout);

        let mut index = [None; NAMES.len()];
        for (field, known) in NAMES {
            let free = known.split(' ').filter_map(find).find(|column| !index.contains(&Some(*column)));
            index[field as usize] = free;
        }
        // These words mean an alias in one tool only.
        let alias = match layout {
            Layout::Yourls => find("source"),
            Layout::Kutt => find("address"),
            _ => None,
        };
        index[Field::Alias as usize] = index[Field::Alias as usize].or(alias);
        if layout != Layout::Linkstone {
            index[Field::Owner as usize] = None;
            PROPERTIES.into_iter().for_each(|field| index[field as usize] = None);
        }
        index[Field::Destination as usize].map(|_| Self { layout, index })
    }

    pub fn of_urls(column: usize) -> Self {
        let mut index = [None; NAMES.len()];
        index[Field::Destination as usize] = Some(column);
        Self { layout: Layout::UrlList, index }
    }

    pub fn record<'a>(&self, line: u64, cell: impl Fn(usize) -> &'a str) -> Record<'a> {
        let has_properties = PROPERTIES.into_iter().any(|field| self.has(field));
        Record {
            line,
            has_properties,
            layout: self.layout,
            cells: self.index.map(|column| column.map_or("", &cell)),
        }
    }

    pub fn destination(&self) -> usize {
        self.index[Field::Destination as usize].unwrap_or_default()
    }

    pub fn has(&self, field: Field) -> bool {
        self.index[field as usize].is_some()
    }

    pub fn reads(&self, column: usize) -> bool {
        self.index.contains(&Some(column))
    }

    pub fn known(&self) -> usize {
        self.index.iter().flatten().count()
    }
}

impl<'a> Record<'a> {
    pub fn get(&self, field: Field) -> &'a str {
        self.cells[field as usize]
    }

    pub fn is_empty(&self) -> bool {
        self.cells.iter().all(|cell| cell.is_empty())
    }
}

impl Layout {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Linkstone => "Linkstone",
            Self::Bitly => "Bitly",
            Self::Shlink | Self::ShlinkImport => "Shlink",
            Self::Yourls => "YOURLS",
            Self::Kutt => "Kutt",
            Self::Dub => "Dub",
            Self::Chhoto => "chhoto-url",
            Self::Sink => "Sink",
            Self::UrlList => "URL list",
            Self::Other => "table",
        }
    }

    /// Whether the tool passes a visitor's query on, where the file does not say.
    pub(crate) fn forwards_queries(self) -> bool {
        matches!(self, Self::Shlink | Self::ShlinkImport | Self::Dub)
    }
}
