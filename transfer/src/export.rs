//! Linkstone's own files. Both formats have the same fields, named as in the API.

use std::{borrow::Cow, io};

use chrono::SecondsFormat;
use linkstone_domain::{DisabledBy, ExternalId, Host, Link, Time, Title};
use serde::Serialize;

/// A spreadsheet runs a cell that begins with one of these.
pub const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Csv,
    JsonLines,
}

/// A link with what only the service knows of it.
pub struct Exported {
    pub link: Link,
    pub short_url: String,
    pub clicks: u64,
}

/// The byte-order mark makes Excel read UTF-8.
const CSV_HEADER: &str = "\u{feff}id,alias,domain,short_url,destination,status_code,forward_query,state,\
                          disabled_by,created_at,expires_at,owner,title,tags,clicks,\
                          editable,rules,starts_at,has_password,max_visits,forward_path,external_id\r\n";

/// Whether a column of an export holds one of a link's properties. They come last, from `editable` on.
pub(crate) fn is_property_column(name: &str) -> bool {
    let name = crate::values::keyword(name);
    let mut properties = CSV_HEADER.split(',').skip_while(|column| *column != "editable");
    properties.any(|column| crate::values::keyword(column) == name)
}

#[derive(Serialize)]
struct ExportLine<'a, T, R> {
    id: String,
    alias: Cow<'a, str>,
    domain: Option<Cow<'a, str>>,
    short_url: &'a str,
    destination: &'a str,
    status_code: u16,
    forward_query: bool,
    state: &'static str,
    disabled_by: Option<&'static str>,
    created_at: String,
    expires_at: Option<String>,
    owner: Cow<'a, str>,
    title: Option<Cow<'a, str>>,
    tags: T,
    clicks: u64,
    editable: bool,
    rules: R,
    starts_at: Option<String>,
    has_password: bool,
    max_visits: Option<u32>,
    forward_path: bool,
    external_id: Option<Cow<'a, str>>,
}

impl Format {
    /// The format with this file extension.
    pub fn parse(name: &str) -> Option<Self> {
        [Self::Csv, Self::JsonLines].into_iter().find(|format| format.extension() == name)
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::JsonLines => "jsonl",
        }
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Csv => "text/csv; charset=utf-8",
            Self::JsonLines => "application/x-ndjson",
        }
    }

    /// What a file starts with, once.
    pub fn header(self) -> &'static str {
        match self {
            Self::Csv => CSV_HEADER,
            Self::JsonLines => "",
        }
    }

    /// Appends a line for each link, with its state as of `now`.
    pub fn write(self, mut out: impl io::Write, links: &[Exported], now: Time) -> io::Result<()> {
        match self {
            Self::Csv => {
                let mut builder = csv::WriterBuilder::new();
                let mut csv = builder.has_headers(false).terminator(csv::Terminator::CRLF).from_writer(out);
                for exported in links {
                    let tags = join(exported.link.tags.as_slice())?;
                    let rules = exported.link.properties.rules.to_specs();
                    let rules = (!rules.is_empty()).then(|| serde_json::to_string(&rules)).transpose()?;
                    csv.serialize(ExportLine::new(exported, now, guard, guard(&tags), rules))?;
                }
                csv.flush()
            }
            Self::JsonLines => links.iter().try_for_each(|exported| {
                let rules = exported.link.properties.rules.to_specs();
                let line =
                    ExportLine::new(exported, now, Cow::Borrowed, exported.link.tags.as_slice(), rules);
                serde_json::to_writer(&mut out, &line)?;
                out.write_all(b"\n")
            }),
        }
    }
}

impl<'a, T, R> ExportLine<'a, T, R> {
    fn new(exported: &'a Exported, now: Time, text: fn(&'a str) -> Cow<'a, str>, tags: T, rules: R) -> Self {
        let (link, properties) = (&exported.link, &exported.link.properties);
        let time = |time: Time| time.to_rfc3339_opts(SecondsFormat::AutoSi, true);
        Self {
            id: link.id.to_string(),
            alias: text(link.alias.as_str()),
            domain: link.domain.as_ref().map(Host::as_str).map(text),
            short_url: &exported.short_url,
            destination: link.destination.as_str(),
            status_code: link.status.code(),
            forward_query: link.forward_query,
            state: link.state(now).as_str(),
            disabled_by: link.disabled.map(|by| if by == DisabledBy::Admin { "admin" } else { "owner" }),
            created_at: time(link.created_at),
            expires_at: link.expires_at.map(time),
            owner: text(&link.owner),
            title: link.title.as_ref().map(Title::as_str).map(text),
            tags,
            clicks: exported.clicks,
            editable: properties.editable,
            rules,
            starts_at: properties.starts_at.map(time),
            has_password: properties.password.is_some(),
            max_visits: properties.max_visits,
            forward_path: properties.forward_path,
            external_id: properties.external_id.as_ref().map(ExternalId::as_str).map(text),
        }
    }
}

/// Tags joined by `|`, or as a JSON array where that could not be split again.
fn join(tags: &[String]) -> serde_json::Result<String> {
    let is_plain = tags.iter().all(|tag| !tag.contains('|') && !tag.starts_with('['));
    if is_plain { Ok(tags.join("|")) } else { serde_json::to_string(tags) }
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula or rewrite as a number or date.
fn guard(text: &str) -> Cow<'_, str> {
    if needs_guard(text) { format!("'{text}").into() } else { text.into() }
}

/// Undoes [`guard`], and the like in other tools' files.
pub(crate) fn unguard(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| needs_guard(text)).unwrap_or(cell)
}

fn needs_guard(text: &str) -> bool {
    /// Longer numbers are shown, and saved again, with an exponent.
    const MAX_SAFE_DIGITS: usize = 11;
    // Apostrophes of its own count too, or one of them would be taken for the guard.
    let text = text.trim_start_matches('\'');
    let is_numeric = text.starts_with(|c: char| c.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_digit() || b"eE+-./:".contains(&byte));
    let survives = text.len() <= MAX_SAFE_DIGITS && !text.starts_with('0') && text.parse::<u64>().is_ok();
    text.starts_with(FORMULA_STARTS) || is_numeric && !survives
}
