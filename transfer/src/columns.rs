//! What the names of columns and JSON keys mean, and which tool they give away.

use crate::{
    BadRow,
    clues::{Clue, country_of, is_beside_the_link, of_redirect_list},
    export,
    sample::KEY_COLUMN,
    values::{is_one_of, keyword},
};

/// The tool that wrote a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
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
    /// Yes for 301.
    Permanent,
    /// Yes where the alias is a regular expression.
    Pattern,
    /// Anything in it limits the redirect to some requests.
    Conditions,
    ForwardQuery,
    Owner,
    Editable,
    Rules,
    Ios,
    Android,
    Desktop,
    /// A JSON object of countries and their destinations.
    Countries,
}

/// Each field with its role, as a person names it, and the names of the columns that hold it. Those are as [`keyword`]
/// spells them, the most telling first. A column serves the first field that takes it, so `link` is the short URL only
/// where a better name holds the destination. Nested JSON keys are joined.
#[rustfmt::skip]
const NAMES: [(Field, &str, &str); 30] = [
    (Field::Destination, "destination",
        "destination destinationurl longurl longlink redirecturl redirectto redirect targeturl target newurl tourl dest \
         originalurl originallink fullurl zielurl ziel landingpage long url urls to href link links"),
    (Field::Alias, "alias",
        "alias customalias shortcode slug customslug backhalf keyword slashtag shortname shortkey shortid shorthash \
         urlcode urlkey vanity kurzname kürzel key code path"),
    (Field::ShortUrl, "short_url", "shorturl shortlink shortenedurl bitlink kurzlink kurzurl short link from"),
    (Field::CustomUrls, "more_aliases", "customlink customlinks custombitlink custombitlinks aliases"),
    (Field::Domain, "domain", "domain shortdomain"),
    (Field::Title, "title", "title titel titre título name"),
    (Field::Description, "description", "description notes note comment comments beschreibung"),
    (Field::Tags, "tags", "tags tag labels"),
    (Field::Created, "created_at",
        "createdat datecreated created createdon creationdate createddate createdtime timestamp erstellt date"),
    (Field::Expires, "expires_at",
        "expiresat expires expireson expiry expirydate expirytime expiration expirationat expirationdate expireat expirein \
         expirationtime validuntil metavaliduntil validto validtill validthrough activeuntil notafter ablauf ablaufdatum \
         gültigbis"),
    (Field::Starts, "starts_at",
        "startsat startat starts startson validsince metavalidsince validfrom activefrom availablefrom notbefore \
         startdate starttime gültigab"),
    (Field::Clicks, "clicks",
        "clicks totalclicks clickcount engagements totalengagements visits visitcount visitscount visitssummarytotal hits \
         klicks"),
    (Field::MaxClicks, "max_visits",
        "maxvisits metamaxvisits maxclicks maxviews maxhits maxuses clicklimit clickslimit visitlimit"),
    (Field::State, "state", "state status"),
    (Field::Enabled, "enabled", "enabled active isactive"),
    (Field::Disabled, "disabled", "disabled"),
    (Field::DisabledBy, "", "disabledby"),
    (Field::Password, "password", "password passwort kennwort passcode passphrase"),
    (Field::StatusCode, "status_code", "statuscode redirectstatus redirecttype httpstatus"),
    (Field::Permanent, "permanent", "permanent ispermanent"),
    (Field::Pattern, "", "regex isregex"),
    (Field::Conditions, "", "has conditions missing"),
    (Field::ForwardQuery, "forward_query", "forwardquery redirectwithquery preservequerystring"),
    (Field::Owner, "", "owner"),
    (Field::Editable, "editable", "editable"),
    (Field::Rules, "rules", "rules"),
    (Field::Ios, "ios", "ios iosurl iphone iphoneurl devicelongurlsios"),
    (Field::Android, "android", "android androidurl devicelongurlsandroid"),
    (Field::Desktop, "desktop", "desktopurl devicelongurlsdesktop"),
    (Field::Countries, "", "geo"),
];

/// The columns of YOURLS's table, whose dumps often name none.
pub(crate) const YOURLS_COLUMNS: [&str; 6] = ["keyword", "url", "title", "timestamp", "ip", "clicks"];
/// Those of its export plugin. Lists of redirects that have more are other programs'.
const YOURLS_PLUGIN_COLUMNS: [&str; 3] = ["source", "target", "hits"];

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
const SIGNATURES: [(Layout, &str); 15] = [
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
    (Layout::Kutt, "address target"),
    (Layout::Dub, "shortlink destinationurl createdat"),
    (Layout::Dub, "shortlink key url"),
    (Layout::Chhoto, "shortlink longlink hits"),
    (Layout::Sink, "slug url createdat updatedat"),
];

/// What a person, or a look at the values, has settled beyond the columns' names.
#[derive(Default)]
pub(crate) struct Roles {
    pub pinned: Vec<(Field, String)>,
    /// Columns that do not hold the field which their name suggests.
    pub withheld: Vec<(Field, String)>,
    pub ignored: Vec<String>,
    /// Columns that are known to hold no aliases.
    pub without_aliases: Vec<String>,
    /// Whether a person has said where the aliases are, or that there are none.
    pub is_alias_confirmed: bool,
}

/// Which column holds each field.
pub(crate) struct Columns {
    pub layout: Layout,
    names: Vec<String>,
    index: [Option<usize>; NAMES.len()],
    /// The names of the others.
    pub unused: Vec<String>,
    clues: Vec<(Clue, usize)>,
    has_properties: bool,
}

/// One row's text by field; empty where the file says nothing.
pub(crate) struct Record<'a> {
    pub line: u64,
    pub layout: Layout,
    /// Whether the file is one of Linkstone's own that has columns for links' properties.
    pub has_properties: bool,
    columns: &'a Columns,
    cells: [&'a str; NAMES.len()],
    /// Cells that hold no field but may matter, each with its column's name.
    pub clues: Vec<(Clue, &'a str, &'a str)>,
}

/// What a container finds: a row's cells, or why it could not be taken apart.
pub(crate) type RawRow<'a> = Result<Record<'a>, BadRow>;

impl Field {
    /// The fields that say which short URL a link has.
    pub const NAMING: [Self; 3] = [Self::Alias, Self::ShortUrl, Self::CustomUrls];

    pub fn roles() -> impl Iterator<Item = &'static str> {
        NAMES.into_iter().map(|(_, role, _)| role).filter(|role| !role.is_empty())
    }

    pub fn with_role(role: &str) -> Option<Self> {
        NAMES.into_iter().find(|(_, known, _)| !role.is_empty() && *known == role).map(|(field, ..)| field)
    }

    /// Empty for a field that only its column's name can give.
    pub fn role(self) -> &'static str {
        NAMES[self as usize].1
    }

    pub fn names_links(self) -> bool {
        Self::NAMING.contains(&self)
    }
}

impl Columns {
    /// By the names alone. `None` if none stands for a destination.
    pub fn recognise(header: &[impl AsRef<str>]) -> Option<Self> {
        // Most rows that get here are no header, and this tells so at a fraction of the cost.
        header
            .iter()
            .any(|name| Self::names_destination(name.as_ref()))
            .then(|| Self::new(header, &Roles::default()))
    }

    pub fn names_destination(name: &str) -> bool {
        is_one_of(&bare(name), NAMES[Field::Destination as usize].2)
    }

    pub fn new(header: &[impl AsRef<str>], roles: &Roles) -> Self {
        let names = Vec::from_iter(header.iter().map(|name| name.as_ref().to_owned()));
        let words = Vec::from_iter(names.iter().map(|name| bare(name)));
        let layout = Layout::of(&words);
        let mut columns = Self {
            layout,
            names,
            index: [None; NAMES.len()],
            unused: Vec::new(),
            clues: Vec::new(),
            has_properties: false,
        };

        for (field, name) in &roles.pinned {
            columns.index[*field as usize] = columns.names.iter().position(|own| own == name);
        }
        for (field, _, known) in NAMES {
            // In another program's file, these names could mean anything.
            if layout == Layout::Linkstone || !matches!(field, Field::Owner | Field::DisabledBy) {
                columns.take_by_name(field, known, &words, roles);
            }
        }
        for (_, field, word) in OWN_WORDS.into_iter().filter(|(tool, ..)| *tool == layout) {
            columns.take_by_name(field, word, &words, roles);
        }
        if !columns.has_aliases() {
            columns.take_by_name(Field::Alias, LAST_ALIAS_NAMES, &words, roles);
        }
        columns.note_the_rest(roles);
        columns
    }

    fn take_by_name(&mut self, field: Field, known: &str, words: &[String], roles: &Roles) {
        // Whoever names the column of aliases does not want another to give the links their names.
        let is_overruled = field == Field::Alias && roles.is_alias_confirmed && self.layout == Layout::Other;
        if self.has(field) || is_overruled {
            return;
        }
        let is_free = |&column: &usize| {
            let name = &self.names[column];
            self.field_of(column).is_none()
                && !roles.ignored.contains(name)
                && !roles.withheld.iter().any(|(withheld, other)| *withheld == field && other == name)
        };
        let found =
            known.split(' ').filter_map(|wanted| words.iter().position(|word| word == wanted)).find(is_free);
        self.index[field as usize] = found;
    }

    /// Finds what the columns without a field may mean. Leaving one out on purpose does not open a link that it closes.
    fn note_the_rest(&mut self, roles: &Roles) {
        let lacks_aliases = !self.has_aliases() && !roles.is_alias_confirmed;
        for (column, name) in self.names.iter().enumerate() {
            if self.field_of(column).is_some() || name.is_empty() || name == KEY_COLUMN {
                continue;
            }
            let is_ignored = roles.ignored.contains(name);
            let clue = if self.layout == Layout::Linkstone && export::is_property_column(name) {
                Some(Clue::Own)
            } else if country_of(name).is_some() && !is_ignored {
                Some(Clue::Country)
            } else if let Some(clue) =
                of_redirect_list(name).filter(|_| self.layout == Layout::Other && !is_ignored)
            {
                Some(clue)
            } else if let Some(clue) = Clue::of(name) {
                Some(clue)
            } else if is_ignored || is_beside_the_link(name) {
                None
            } else if lacks_aliases && !roles.without_aliases.contains(name) {
                Some(Clue::Unknown)
            } else {
                Some(Clue::Target)
            };
            self.clues.extend(clue.map(|clue| (clue, column)));
            if !matches!(clue, Some(Clue::Own | Clue::Country)) {
                self.unused.push(name.clone());
            }
        }
        self.has_properties = self.layout == Layout::Linkstone
            && (self.has(Field::Editable) || self.clues.iter().any(|(clue, _)| *clue == Clue::Own));
    }

    pub fn of_urls(column: usize) -> Self {
        let mut columns = Self::new(&[""; 0], &Roles::default());
        columns.layout = Layout::UrlList;
        columns.index[Field::Destination as usize] = Some(column);
        columns
    }

    pub fn record<'a>(&'a self, line: u64, cell: impl Fn(usize) -> &'a str) -> Record<'a> {
        let mut clues = Vec::new();
        for &(clue, column) in &self.clues {
            let text = cell(column);
            if !text.is_empty() && (clue != Clue::Target || Clue::is_target(text)) {
                clues.push((clue, self.names[column].as_str(), text));
            }
        }
        Record {
            line,
            has_properties: self.has_properties,
            layout: self.layout,
            columns: self,
            cells: self.index.map(|column| column.map_or("", &cell)),
            clues,
        }
    }

    pub fn field_of(&self, column: usize) -> Option<Field> {
        self.index.iter().position(|held| *held == Some(column)).map(|field| NAMES[field].0)
    }

    /// Whether a column without a field is imported all the same.
    pub fn is_read_by_name(&self, column: usize) -> bool {
        self.clues.iter().any(|&(clue, other)| other == column && matches!(clue, Clue::Own | Clue::Country))
    }

    pub fn destination(&self) -> usize {
        self.index[Field::Destination as usize].unwrap_or_default()
    }

    pub fn has(&self, field: Field) -> bool {
        self.index[field as usize].is_some()
    }

    pub fn has_aliases(&self) -> bool {
        Field::NAMING.into_iter().any(|field| self.has(field))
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

    /// A cell of Linkstone's own export, by its column's name.
    pub fn own(&self, name: &str) -> &'a str {
        let found =
            self.clues.iter().find(|(clue, other, _)| *clue == Clue::Own && bare(other) == bare(name));
        found.map_or("", |(.., text)| text)
    }

    pub fn name_of(&self, field: Field) -> &'a str {
        self.columns
            .column(field)
            .and_then(|column| self.columns.names.get(column))
            .map_or("", String::as_str)
    }

    pub fn is_empty(&self) -> bool {
        self.cells.iter().all(|cell| cell.is_empty())
    }
}

impl Layout {
    fn of(words: &[String]) -> Self {
        let has = |wanted: &str| words.iter().any(|word| word == wanted);
        if words.len() == YOURLS_PLUGIN_COLUMNS.len() && YOURLS_PLUGIN_COLUMNS.into_iter().all(has) {
            return Self::Yourls;
        }
        SIGNATURES.iter().find(|(_, all)| all.split(' ').all(has)).map_or(Self::Other, |(layout, _)| *layout)
    }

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

/// A column's name as it is compared. A remark in brackets, as in "Created (UTC)", is no part of it.
fn bare(name: &str) -> String {
    keyword(name.split('(').next().unwrap_or(""))
}
