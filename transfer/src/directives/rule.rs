//! What each server means by one redirect. Every function here gives `None` for a rule that no single link can stand for.

use crate::values::{is_http_status, is_url};

pub(super) struct Rule<'a> {
    pub from: String,
    pub to: String,
    pub status: &'a str,
    pub forwards_query: bool,
}

impl<'a> Rule<'a> {
    pub fn new(from: &str, to: &str, status: &'a str) -> Self {
        Self { from: from.to_owned(), to: to.to_owned(), status, forwards_query: false }
    }

    fn forwarding(self) -> Self {
        Self { forwards_query: true, ..self }
    }

    /// A server fills variables in for each visitor. The only one that a link has is the query.
    pub fn without_variables(mut self) -> Result<Self, &'static str> {
        for query in ["$is_args$args", "?$args", "?$query_string", "?{query}", "{?query}"] {
            if let Some(bare) = self.to.strip_suffix(query) {
                self.to = bare.to_owned();
                self.forwards_query = true;
            }
        }
        let has_variable =
            |sign| self.to.split(sign).skip(1).any(|rest: &str| rest.starts_with(char::is_alphanumeric));
        if has_variable('$') || self.to.contains('{') || self.to.contains(":splat") {
            return Err("the rule's destination has a variable; make its link by hand");
        }
        Ok(self)
    }
}

/// Netlify's default is 301, and it passes queries on. `!` puts a rule before a file of the same name.
pub(super) fn netlify<'a>(from: &str, rest: &[&'a str]) -> Option<Rule<'a>> {
    match rest {
        [to] => Some(Rule::new(from, to, "301").forwarding()),
        [to, status] if is_http_status(status) => {
            Some(Rule::new(from, to, status.trim_end_matches('!')).forwarding())
        }
        _ => None,
    }
}

/// The status is in some other file, and 302 is the one that can be taken back.
pub(super) fn nginx_map_entry<'a>(key: &str, to: &str) -> Option<Rule<'a>> {
    let from = match key.strip_prefix('~') {
        Some(pattern) => literal_path(pattern.trim_start_matches('*'))?,
        None => key.to_owned(),
    };
    Some(Rule::new(&from, to, "302"))
}

/// nginx adds the visitor's query, unless the destination ends in a question mark.
pub(super) fn nginx_rewrite<'a>(pattern: &str, to: &str, flag: &[&str]) -> Option<Rule<'a>> {
    let status = if flag == ["permanent"] { "301" } else { "302" };
    let from = literal_path(pattern)?;
    Some(match to.strip_suffix('?') {
        Some(bare) => Rule::new(&from, bare, status),
        None => Rule::new(&from, to, status).forwarding(),
    })
}

/// `name` is in lower case. Apache passes a query on where the destination has none.
pub(super) fn apache_redirect<'a>(name: &str, rest: &[&'a str]) -> Option<Rule<'a>> {
    let (status, from, to) = match (name, rest) {
        ("redirectpermanent", [from, to]) => ("301", from, to),
        (_, [from, to]) => ("302", from, to),
        (_, [status, from, to]) if is_one_of_temporary(status) => ("302", from, to),
        (_, [status, from, to]) => (*status, from, to),
        _ => return None,
    };
    let from = if name == "redirectmatch" { literal_path(from)? } else { (*from).to_owned() };
    Some(Rule { forwards_query: !to.contains('?'), ..Rule::new(&from, to, status) })
}

fn is_one_of_temporary(status: &str) -> bool {
    ["temp", "seeother"].iter().any(|word| status.eq_ignore_ascii_case(word))
}

/// The outer `None` is for a rule that rewrites inside the server, and redirects nobody.
pub(super) fn apache_rewrite<'a>(
    base: &str,
    pattern: &str,
    to: &str,
    flags: &'a str,
) -> Option<Option<Rule<'a>>> {
    let flags = Vec::from_iter(flags.trim_matches(['[', ']']).split(','));
    let flag = |names: [&str; 2]| {
        let is_named = |flag: &&&str| {
            names.iter().any(|name| flag.split('=').next().unwrap_or("").eq_ignore_ascii_case(name))
        };
        flags.iter().find(is_named).copied()
    };
    let redirect = flag(["R", "redirect"]);
    if redirect.is_none() && !is_url(to) || flag(["P", "proxy"]).is_some() {
        return None;
    }
    let status = redirect.and_then(|flag| flag.split_once('=')).map_or("302", |(_, status)| status);
    let status = if is_one_of_temporary(status) { "302" } else { status };
    let forwards_query =
        flag(["QSA", "qsappend"]).is_some() || !to.contains('?') && flag(["QSD", "qsdiscard"]).is_none();
    // In a destination, `%1` is a part of a condition, and a percent sign is written `\%`.
    let has_reference =
        to.replace("\\%", "").split('%').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let to = to.strip_suffix('?').unwrap_or(to).replace('\\', "");
    let from = literal_path(pattern).filter(|_| !has_reference);
    Some(from.map(|from| Rule { forwards_query, ..Rule::new(&format!("{base}{from}"), &to, status) }))
}

/// The one path that a regular expression matches, with or without a slash at its end.
pub(super) fn literal_path(pattern: &str) -> Option<String> {
    let inner = pattern.strip_prefix("(?i)").unwrap_or(pattern).strip_prefix('^')?.strip_suffix('$')?;
    let inner = inner.strip_prefix("/?").unwrap_or(inner);
    let inner =
        ["\\/?", "/?", "(/)?", "(/?)", "/*"].iter().find_map(|end| inner.strip_suffix(end)).unwrap_or(inner);
    let mut path = String::new();
    let mut chars = inner.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => path.push(chars.next().filter(|escaped| !escaped.is_alphanumeric())?),
            '*' | '+' | '?' | '(' | ')' | '[' | ']' | '{' | '}' | '|' | '^' | '$' => return None,
            // A bare dot matches any character, but whoever writes `menu.pdf` means the dot.
            _ => path.push(c),
        }
    }
    Some(format!("/{}", path.trim_start_matches('/')))
}
