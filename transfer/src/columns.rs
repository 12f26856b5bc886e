//! What the names of columns and JSON keys mean, and which tool they give away.

use crate::{BadRow, clues::Clue, values::keyword};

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
    StatusCode,
    ForwardQuery,
    Owner,
    Editable,
    Rules,
    Ios,
    Android,
    Desktop,
    /// A JSON object of countries and their destinations.
    Countries,
    HasPassword,
    ForwardPath,
    ExternalId,
}

/// Names as [`keyword`] spells them, the most telling first. A column serves the first field that takes it, so `link`
/// is the short URL only where a better name holds the destination. Nested JSON keys are joined.
const NAMES: [(Field, &str); 30] = [
    (
        Field::Destination,
        "destination destinationurl longurl longlink originalurl originallink targeturl target redirecturl \
         redirectto fullurl zielurl ziel landingpage url urls to link links",
    ),
    (
        Field::Alias,
        "alias customalias shortcode slug customslug backhalf keyword slashtag shortname shortkey shortid shorthash \
         urlcode urlkey vanity kurzname kürzel key code path",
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
         expirationtime validuntil metavaliduntil validto validtill validthrough activeuntil notafter ablauf ablaufdatum gültigbis",
    ),
    (
        Field::Starts,
        "startsat startat starts startson validsince metavalidsince validfrom activefrom availablefrom notbefore \
         startdate starttime gültigab",
    ),
    (
        Field::Clicks,
        "clicks totalclicks clickcount engagements totalengagements visits visitcount visitscount \
         visitssummarytotal hits klicks",
    ),
    (
        Field::MaxClicks,
        "maxvisits metamaxvisits maxclicks maxviews maxhits maxuses clicklimit clickslimit visitlimit",
    ),
    (Field::State, "state status"),
    (Field::Enabled, "enabled active isactive"),
    (Field::Disabled, "disabled"),
    (Field::DisabledBy, "disabledby"),
    (Field::Password, "password passwort kennwort passcode passphrase"),
    (Field::StatusCode, "statuscode redirectstatus redirecttype httpstatus"),
    (Field::ForwardQuery, "forwardquery redirectwithquery"),
    (Field::Owner, "owner"),
    (Field::Editable, "editable"),
    (Field::Rules, "rules"),
    (Field::Ios, "ios iosurl iphone iphoneurl devicelongurlsios"),
    (Field::Android, "android androidurl devicelongurlsandroid"),
    (Field::Desktop, "desktopurl devicelongurlsdesktop"),
    (Field::Countries, "geo"),
    (Field::HasPassword, "haspassword"),
    (Field::ForwardPath, "forwardpath"),
    (Field::ExternalId, "externalid"),
];

/// Read only from Linkstone's own files. In any other, these names could mean anything.
const PROPERTIES: [Field; 4] = [Field::Editable, Field::HasPassword, Field::ForwardPath, Field::ExternalId];

/// Words that have this meaning in one tool only.
const OWN_WORDS: [(Layout, Field, &str); 4] = [
    (Layout::Yourls, Field::Alias, "source"),
    (Layout::Kutt, Field::Alias, "address"),
    (Layout::Sink, Field::Ios, "apple"),
    (Layout::Sink, Field::Android, "google"),
];

/// The alias, but only where nothing else names the link.
const LAST_ALIAS_NAMES: &str = "hash hashid handle ending";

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
    /// The names of the others.
    pub unused: Vec<String>,
    clues: Vec<(Clue, String, usize)>,
}

/// One row's text by field; empty where the file says nothing.
pub(crate) struct Record<'a> {
    pub line: u64,
    pub layout: Layout,
    /// Whether the file is one of Linkstone's own that has columns for links' properties.
    pub has_properties: bool,
    cells: [&'a str; NAMES.len()],
    /// Cells that are not imported but may matter, each with its column's name.
    pub clues: Vec<(Clue, &'a str, &'a str)>,
}

/// What a container finds: a row's cells, or why it could not be taken apart.
pub(crate) type RawRow<'a> = Result<Record<'a>, BadRow>;

impl Columns {
    /// `None` if no name stands for a destination.
    pub fn recognise(header: &[impl AsRef<str>]) -> Option<Self> {
        // A remark in brackets, as in "Created (UTC)", is no part of the name.
        let names: Vec<_> =
            header.iter().map(|name| keyword(name.as_ref().split('(').next().unwrap_or(""))).collect();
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
        for (_, field, word) in OWN_WORDS.into_iter().filter(|(tool, ..)| *tool == layout) {
            index[field as usize] = index[field as usize].or(find(word));
        }
        if layout != Layout::Linkstone {
            for field in PROPERTIES.into_iter().chain([Field::Owner, Field::DisabledBy]) {
                index[field as usize] = None;
            }
        }
        let mut columns = Self { layout, index, unused: Vec::new(), clues: Vec::new() };
        if !columns.has_aliases() {
            columns.index[Field::Alias as usize] = LAST_ALIAS_NAMES.split(' ').find_map(find);
        }
        for (column, name) in
            header.iter().map(AsRef::as_ref).enumerate().filter(|(_, name)| !name.is_empty())
        {
            let is_unused = !columns.index.contains(&Some(column));
            let may_be_alias = !columns.has_aliases() && (is_unused || names[column] == "name");
            let clue = is_unused.then(|| Clue::of(name)).flatten().or(may_be_alias.then_some(Clue::Alias));
            columns.clues.extend(clue.map(|clue| (clue, name.to_owned(), column)));
            columns.unused.extend(is_unused.then(|| name.to_owned()));
        }
        Some(columns)
    }

    pub fn of_urls(column: usize) -> Self {
        let mut index = [None; NAMES.len()];
        index[Field::Destination as usize] = Some(column);
        Self { layout: Layout::UrlList, index, unused: Vec::new(), clues: Vec::new() }
    }

    pub fn record<'a>(&'a self, line: u64, cell: impl Fn(usize) -> &'a str) -> Record<'a> {
        let clues = self.clues.iter().map(|(clue, name, column)| (*clue, name.as_str(), cell(*column)));
        Record {
            line,
            has_properties: PROPERTIES.into_iter().any(|field| self.has(field)),
            layout: self.layout,
            cells: self.index.map(|column| column.map_or("", &cell)),
            clues: clues.filter(|(.., text)| !text.is_empty()).collect(),
        }
    }

    pub fn destination(&self) -> usize {
        self.index[Field::Destination as usize].unwrap_or_default()
    }

    pub fn has(&self, field: Field) -> bool {
        self.index[field as usize].is_some()
    }

    pub fn has_aliases(&self) -> bool {
        [Field::Alias, Field::ShortUrl, Field::CustomUrls].into_iter().any(|field| self.has(field))
    }

    pub fn column(&self, field: Field) -> Option<usize> {
        self.index[field as usize]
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

    /// What the tool's links can have, and its CSV cannot.
    pub(crate) fn left_out_of_csv(self) -> Option<&'static str> {
        match self {
            Self::Shlink | Self::ShlinkImport => {
                Some("expiry, start times, visit limits, passwords or rules")
            }
            Self::Dub => Some("expiry, disables, passwords, start times, visit limits or targeting"),
            Self::Bitly => Some("expiry or routing rules"),
            _ => None,
        }
    }

    /// Whether the tool passes a visitor's query on, where the file does not say.
    pub(crate) fn forwards_queries(self) -> bool {
        matches!(self, Self::Shlink | Self::ShlinkImport | Self::Dub)
    }
}
