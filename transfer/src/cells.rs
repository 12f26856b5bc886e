//! The reading of each field of a row.

use std::fmt::Display;

use linkstone_domain::{
    Alias, Destination, Host, InvalidDestination, InvalidText, RedirectStatus, Scheme, State, Tags, Title,
};
use percent_encoding::percent_decode_str;

use crate::{
    BadRow, Layout, MAX_ALIASES_PER_ROW,
    clues::{CLOSED_WORDS, Clue},
    columns::{Field, Record},
    values::{self, excerpt, is_nothing, keyword, trim},
};

/// Of a longer list, the rest is not looked at. A link has far fewer.
const MAX_TAGS_READ: usize = 100;

const CLOSED: &str = "arrives_disabled";

type Name = (Option<Host>, Option<Alias>);

pub(crate) struct Cells<'a> {
    pub record: &'a Record<'a>,
    pub warnings: Vec<BadRow>,
}

impl<'a> Cells<'a> {
    pub fn destination(&mut self, more_schemes: &[Scheme]) -> Result<Destination, BadRow> {
        let text = self.get(Field::Destination);
        if text.ends_with("...") || text.ends_with('…') {
            self.warnings.push(self.bad(
                Field::Destination,
                "invalid_destination",
                "destination",
                "seems to be cut off",
            ));
        }
        let bad = |why: &dyn Display| self.bad(Field::Destination, "invalid_destination", "destination", why);
        if text.contains(char::REPLACEMENT_CHARACTER) {
            return Err(bad(&"has a damaged character; name the file's encoding, or save it again as UTF-8"));
        }
        if self.record.layout == Layout::UrlList && text.contains(' ') {
            return Err(bad(&"contains a space; a list has one URL a line and nothing else"));
        }
        Destination::parse_allowing(text, more_schemes).map_err(|why| {
            // Before the colon of `example.com:8080` stands no scheme.
            let scheme = text
                .split_once(':')
                .map(|(scheme, _)| scheme)
                .filter(|scheme| !scheme.contains('.') && !text.contains("://"));
            match scheme
                .filter(|scheme| why == InvalidDestination::Scheme && scheme.parse::<Scheme>().is_ok())
            {
                Some(scheme) => {
                    bad(&format_args!("{why}; the operator can accept it with --allow-schemes {scheme}"))
                }
                None => bad(&why),
            }
        })
    }

    /// A list of a site's redirects may have some that are for many paths, or for some requests only.
    pub fn check_is_plain_redirect(&self) -> Result<(), BadRow> {
        if self.record.layout != Layout::Other {
            return Ok(());
        }
        let has_conditions =
            self.filled(Field::Conditions).is_some_and(|text| text.starts_with(['[', '{']) && text.len() > 2);
        let has_conditions =
            has_conditions || self.record.clues.iter().any(|(clue, ..)| *clue == Clue::Condition);
        let has_placeholder =
            self.get(Field::ShortUrl).starts_with('/') && has_placeholder(self.get(Field::Destination));
        let is_pattern = has_placeholder
            || self.filled(Field::Pattern).is_some_and(|text| values::flag(text) == Some(true));
        if has_conditions
            || is_pattern
            || [Field::Alias, Field::ShortUrl].into_iter().any(|field| has_wildcard(self.get(field)))
        {
            let detail = "the rule has a wildcard, a placeholder or a condition; make its link by hand";
            return Err(BadRow::new(self.record.line, "invalid_row", detail));
        }
        if self.get(Field::ShortUrl).contains('?') {
            let why = "has a query, and a link is told by its path alone";
            return Err(self.bad(Field::ShortUrl, "invalid_alias", "short URL", why));
        }
        Ok(())
    }

    pub fn warn_of_archive(&mut self) {
        self.warn(
            "not_imported",
            "the link was archived, which did not stop it there, so it arrives live".into(),
        );
    }

    /// Never empty: a row without an alias still is a link.
    pub fn names(&self) -> Vec<Result<Name, BadRow>> {
        let custom = custom_urls(self.record);
        if custom.len() > MAX_ALIASES_PER_ROW {
            let detail = format!("the row has more than {MAX_ALIASES_PER_ROW} custom links; split it");
            return vec![Err(BadRow::new(self.record.line, "invalid_row", detail))];
        }
        let mut names: Vec<_> = custom.iter().map(|url| self.name("", url)).collect();
        // A list of names has been read with the custom ones.
        let single = |field| Some(self.get(field)).filter(|text| !is_json_list(text)).unwrap_or("");
        let alias = single(Field::Alias);
        let short_url = single(Field::ShortUrl);
        if names.is_empty() || !alias.is_empty() || !short_url.is_empty() {
            let name = if values::is_url(alias) { self.name("", alias) } else { self.name(alias, short_url) };
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }

    fn name(&self, alias: &str, short_url: &str) -> Result<Name, BadRow> {
        let layout = self.record.layout;
        let (host, path) = match layout {
            // Its short URLs name the default domain of the instance that is being left.
            Layout::Linkstone => ("", ""),
            Layout::Chhoto => ("", short_url),
            _ => split_short_url(short_url),
        };
        let host = self.filled(Field::Domain).map_or(host, |domain| match split_short_url(domain) {
            ("", bare) => bare,
            (host, _) => host,
        });
        let domain = match host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()) {
            _ if host.is_empty() => None,
            with_port => Some(with_port.map_or(host, |(name, _)| name).parse().map_err(|_| {
                BadRow::new(
                    self.record.line,
                    "invalid_domain",
                    format!("domain {} is not a host name", excerpt(host)),
                )
            })?),
        };
        let text = match path.trim_matches('/') {
            _ if !alias.is_empty() => alias,
            _ if short_url.is_empty() || layout == Layout::Linkstone => return Ok((domain, None)),
            // YOURLS may be installed in a folder, and its keywords have no slashes.
            path if layout == Layout::Yourls => path.rsplit('/').next().unwrap_or(path),
            path => path,
        };
        // Dub's API calls the root `_root`.
        if text.trim_matches('/').is_empty() || layout == Layout::Dub && text == "_root" {
            let domain = domain.as_ref().map_or("default", Host::as_str);
            let detail = format!(
                "the row is its domain's root redirect, and no link; set it with `linkstone domain set {domain} --root-url URL`"
            );
            return Err(BadRow::new(self.record.line, "invalid_alias", detail));
        }
        let alias = Alias::parse_imported(&percent_decode_str(text.trim_matches('/')).decode_utf8_lossy());
        let bad = |why| BadRow::new(self.record.line, "invalid_alias", describe("alias", text, why));
        Ok((domain, Some(alias.map_err(bad)?)))
    }

    pub fn state(&mut self) -> Result<State, BadRow> {
        let Some(text) = self.filled(Field::State) else { return Ok(State::Active) };
        match &*keyword(text) {
            "active" | "enabled" | "live" | "aktiv" => Ok(State::Active),
            "archived" | "hidden" if matches!(self.record.layout, Layout::Bitly | Layout::Dub) => {
                self.warn_of_archive();
                Ok(State::Active)
            }
            "scheduled" if self.filled(Field::Starts).is_some() => Ok(State::Active),
            "scheduled" | "notactive" | "notlive" | "takendown" | "onhold" => Ok(State::Disabled),
            word if CLOSED_WORDS.split(' ').any(|closed| closed == word) => Ok(State::Disabled),
            "expired" | "abgelaufen" => Ok(State::Expired),
            _ if values::is_http_status(text) && redirect_status(text).is_none() => {
                Err(self.bad(Field::State, "invalid_status_code", "status code", "is not 301 or 302"))
            }
            _ if values::flag(text) == Some(false) => Ok(State::Disabled),
            _ if values::flag(text).is_some() || redirect_status(text).is_some() => Ok(State::Active),
            _ => {
                let mut problem =
                    self.bad(Field::State, "invalid_state", "state", "is not active, disabled or expired");
                if self.record.layout == Layout::Linkstone {
                    return Err(problem);
                }
                // In somebody's own sheet, "Status" is as likely to be about their work as about the link.
                problem.detail.push_str("; the link arrives active");
                self.warnings.push(problem);
                Ok(State::Active)
            }
        }
    }

    pub fn status(&self) -> Result<RedirectStatus, BadRow> {
        match self.filled(Field::StatusCode) {
            Some(text) => redirect_status(text).ok_or_else(|| {
                self.bad(Field::StatusCode, "invalid_status_code", "status code", "is not 301 or 302")
            }),
            None if self.flag(Field::Permanent, "permanent")? == Some(true) => Ok(RedirectStatus::Permanent),
            None => Ok(self.filled(Field::State).and_then(redirect_status).unwrap_or_default()),
        }
    }

    pub fn title(&mut self) -> Option<Title> {
        let text = [Field::Title, Field::Description].map(|field| self.record.get(field));
        let text = text.into_iter().find(|text| !text.is_empty())?;
        // YOURLS keeps a title as HTML.
        let text = if self.record.layout == Layout::Yourls {
            html_escape::decode_html_entities(text)
        } else {
            text.into()
        };
        let text = self.label(&text);
        match Title::parse(&text) {
            Err(InvalidText::TooLong(max)) => {
                self.warn("invalid_title", format!("the title was cut to {max} characters"));
                Title::parse(&text.chars().take(max).collect::<String>()).ok()?
            }
            other => other.ok()?,
        }
    }

    pub fn tags(&mut self) -> Tags {
        let separators: &[char] = match self.record.layout {
            Layout::Linkstone | Layout::Shlink => &['|'],
            Layout::Dub => &[','],
            _ => &['|', ',', ';'],
        };
        let listed = values::list(self.record.get(Field::Tags), separators, MAX_TAGS_READ + 1);
        let given: Vec<_> = listed.iter().map(|tag| self.label(tag)).filter(|tag| !tag.is_empty()).collect();
        let why = match Tags::parse(&given) {
            Ok(tags) if listed.len() <= MAX_TAGS_READ => return tags,
            Ok(_) => InvalidText::TooManyTags,
            Err(why) => why,
        };
        self.warn("invalid_tags", format!("the link {why}; the tags that fit were kept"));
        let mut kept = Tags::default();
        for tag in &given {
            if kept.as_slice().iter().any(|other| other == tag) {
                continue;
            }
            match Tags::parse(kept.as_slice().iter().map(String::as_str).chain([&**tag])) {
                Ok(more) => kept = more,
                Err(InvalidText::TooManyTags) => break,
                Err(_) => {}
            }
        }
        kept
    }

    pub fn clicks(&mut self) -> u64 {
        self.filled(Field::Clicks).map_or(Some(0), values::count).unwrap_or_else(|| {
            let why = "is not a whole number; the link starts at 0";
            self.warnings.push(self.bad(Field::Clicks, "invalid_clicks", "click count", why));
            0
        })
    }

    /// Linkstone's own labels were checked when they were stored, and come back exactly.
    fn label<'t>(&self, text: &'t str) -> std::borrow::Cow<'t, str> {
        let is_own = self.record.layout == Layout::Linkstone && !text.contains(char::is_control);
        if is_own { text.into() } else { values::label(text) }
    }

    pub fn flag(&self, field: Field, name: &str) -> Result<Option<bool>, BadRow> {
        let read = |text| {
            values::flag(text).ok_or_else(|| self.bad(field, "invalid_row", name, "is not true or false"))
        };
        self.filled(field).map(read).transpose()
    }

    /// A yes or no in a column of Linkstone's own.
    pub fn own_flag(&self, name: &str) -> Result<bool, BadRow> {
        let text = trim(self.record.own(name));
        let bad =
            || BadRow::new(self.record.line, "invalid_row", describe(name, text, "is not true or false"));
        if is_nothing(text) { Ok(false) } else { values::flag(text).ok_or_else(bad) }
    }

    pub fn get(&self, field: Field) -> &'a str {
        trim(self.record.get(field))
    }

    pub fn filled(&self, field: Field) -> Option<&'a str> {
        // In Linkstone's own files, an owner or a domain can be called `None`.
        let is_name =
            self.record.layout == Layout::Linkstone && matches!(field, Field::Owner | Field::Domain);
        Some(self.get(field)).filter(|text| if is_name { !text.is_empty() } else { !is_nothing(text) })
    }

    pub fn bad(&self, field: Field, code: &'static str, name: &str, why: impl Display) -> BadRow {
        BadRow::new(self.record.line, code, describe(name, self.get(field), why))
    }

    /// Makes the link arrive disabled. `why` follows "the link".
    pub fn close(&mut self, why: &str) {
        self.warn(CLOSED, format!("the link {why}, so it arrives disabled"));
    }

    pub fn is_closed(&self) -> bool {
        self.warnings.iter().any(|warning| warning.code == CLOSED)
    }

    pub fn warn(&mut self, code: &'static str, detail: String) {
        self.warnings.push(BadRow::new(self.record.line, code, detail));
    }
}

/// A row's further short URLs, up to one more than it may have.
pub(crate) fn custom_urls<'a>(record: &Record<'a>) -> Vec<std::borrow::Cow<'a, str>> {
    let mut urls = values::list(
        trim(record.get(Field::CustomUrls)),
        &['|', ',', ';', '\n', ' '],
        MAX_ALIASES_PER_ROW + 1,
    );
    for text in [Field::Alias, Field::ShortUrl].map(|field| record.get(field)) {
        if is_json_list(text) {
            urls.extend(values::list(text, &[], MAX_ALIASES_PER_ROW + 1));
        }
    }
    urls
}

fn is_json_list(text: &str) -> bool {
    text.starts_with("[\"") && text.ends_with("\"]")
}

/// Such as `/:user` or `?q=:term`. SharePoint's own URLs have `/:b:/`, with a second colon.
fn has_placeholder(destination: &str) -> bool {
    ["/:", "=:"].iter().flat_map(|mark| destination.split(mark).skip(1)).any(|rest| {
        let after_name = rest.trim_start_matches(|c: char| c.is_ascii_alphabetic());
        after_name.len() < rest.len() && !after_name.starts_with(':')
    })
}

/// The marks of a regular expression, or of the placeholders that web frameworks have.
fn has_wildcard(alias: &str) -> bool {
    alias.starts_with(['^', ':'])
        || alias.ends_with('$')
        || alias.contains(['*', '{'])
        || ["/:", "(?", ".+", "/["].iter().any(|mark| alias.contains(mark))
}

fn describe(name: &str, text: &str, why: impl Display) -> String {
    if text.is_empty() { format!("{name} {why}") } else { format!("{name} {} {why}", excerpt(text)) }
}

/// The host and path of a short URL, which may lack its scheme, or its host too.
fn split_short_url(text: &str) -> (&str, &str) {
    let text = text.split(['?', '#']).next().unwrap_or(text);
    match text.split_once("://") {
        Some((_, rest)) => rest.split_once('/').unwrap_or((rest, "")),
        None => text.split_once('/').filter(|(host, _)| host.contains(['.', ':'])).unwrap_or(("", text)),
    }
}

/// 307 and 308 differ from 302 and 301 only for methods that a short link does not answer.
fn redirect_status(text: &str) -> Option<RedirectStatus> {
    match (values::count(text.trim_end_matches('!')), &*keyword(text)) {
        (Some(301 | 308), _) | (_, "permanent") => Some(RedirectStatus::Permanent),
        (Some(302 | 303 | 307), _) | (_, "temporary") => Some(RedirectStatus::Temporary),
        _ => None,
    }
}
