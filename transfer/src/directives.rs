//! The redirects in a web server's configuration: Netlify's and Cloudflare's `_redirects`, nginx, Apache and Caddy.
//!
//! Only a rule that sends every visitor of one path to one URL is a link. Any other fails its line, and says why.

mod rule;

use self::rule::{Rule, literal_path};
use crate::{
    BadRow, MAX_DEPTH, MAX_ROW_BYTES, Unreadable,
    columns::{Columns, RawRow},
    sample::SAMPLE_ROWS,
    skipped::Skipped,
    text::Text,
    values::{is_http_status, is_one_of, is_path, is_url},
};

const COLUMNS: [&str; 5] = ["Short URL", "URL", "Status code", "Forward query", "Domain"];
const APACHE_REDIRECTS: &str = "redirect redirecttemp redirectpermanent redirectmatch";
const CONDITIONAL: &str = "the rule has a condition; make its link by hand";
const PATTERN: &str = "the rule has a wildcard, a placeholder or a condition; make its link by hand";

pub(crate) fn begins(head: &str) -> bool {
    let lines = || head.lines().map(words).filter(|words| !words.is_empty());
    // A row of a table may start with any word, but has its separator before its URL.
    let is_directive = |words: &[&str]| {
        let name = words[0].to_ascii_lowercase();
        let is_known = is_one_of(&name, APACHE_REDIRECTS)
            || is_one_of(&name, "rewriterule rewrite redir return location map");
        let has_place = |word: &&str| is_url(word) || word.starts_with(['/', '^', '$']);
        is_known
            && words.len() >= 3
            && (words[1..].iter().filter(|word| has_place(word)).count() >= 2
                || is_http_status(words[1])
                || words.contains(&"{"))
    };
    if lines().any(|words| is_directive(&words)) && head.contains("://") {
        return true;
    }
    // Between tabs, a pair of URLs or a third cell that is no status is a table's.
    let is_tabbed = head.contains('\t');
    let is_pair = |words: &Vec<&str>| {
        let from = words[0];
        let starts_well =
            is_path(from) || from.starts_with('~') || is_url(from) && !is_tabbed || from == "default";
        let has_cells =
            is_tabbed && words.get(2).is_some_and(|third| !is_http_status(third) && !is_url(third));
        starts_well
            && !has_cells
            && !from.ends_with([',', ';', '|'])
            && words[1..]
                .iter()
                .map(|word| unquoted(word.trim_end_matches(';')))
                .any(|to| is_path(to) || is_url(to))
    };
    let first = Vec::from_iter(lines().take(SAMPLE_ROWS));
    let pairs = first.iter().filter(|words| is_pair(words)).count();
    // Two columns of whole URLs may stand in either order, so they are judged as a table's are.
    let says_which_is_which = first.iter().any(|words| !is_url(words[0]) || words.len() > 2);
    // Read as a table, nginx's entries would keep their semicolons, however few of them are plain.
    let has_semicolons = first.iter().all(|words| words.last().is_some_and(|last| last.ends_with(';')));
    let is_list = has_semicolons || 10 * pairs >= 8 * first.len();
    first.first().is_some_and(is_pair) && says_which_is_which && is_list
}

pub(crate) fn walk<E: From<Unreadable>>(
    mut text: Text,
    mut each: impl FnMut(RawRow) -> Result<(), E>,
) -> Result<(), E> {
    let columns = Columns::recognise(&COLUMNS).ok_or(Unreadable::NoHeader)?;
    let mut skipped = Skipped::default();
    let mut context = Context::default();
    loop {
        let line = text.line();
        let Some(whole) = text.window()?.split_inclusive('\n').next() else { return Ok(()) };
        let length = whole.len();
        if length > MAX_ROW_BYTES {
            return Err(Unreadable::RowTooLong(line).into());
        }
        let mut has_rule = false;
        for statement in
            words(whole).split_inclusive(|word| word.ends_with(';') || matches!(*word, "{" | "}"))
        {
            let Some(found) = context.read(statement) else { continue };
            has_rule = true;
            match found.and_then(Rule::without_variables) {
                Ok(rule) => {
                    let forwards = if rule.forwards_query { "true" } else { "false" };
                    let cells = [&rule.from, &rule.to, rule.status, forwards, &context.host];
                    each(Ok(columns.record(line, |index| cells[index])))?;
                }
                Err(why) => each(Err(BadRow::new(line, "invalid_row", why)))?,
            }
        }
        if context.blocks.len() > MAX_DEPTH {
            return Err(Unreadable::TooDeep(line).into());
        }
        if !has_rule {
            skipped.item(length)?;
        }
        text.advance(length);
    }
}

/// What earlier lines say about the next rule.
#[derive(Default)]
struct Context {
    blocks: Vec<Block>,
    /// The name of the site, where the file gives one.
    host: String,
    /// Apache's `RewriteBase`, and whether a `RewriteCond` waits for its rule.
    base: String,
    has_condition: bool,
}

enum Block {
    /// With its path, unless that is a pattern.
    Location(Option<String>),
    Map,
    Conditional,
    Other,
}

type Found<'a> = Option<Result<Rule<'a>, &'static str>>;

impl Context {
    /// `None` for a statement that is no redirect.
    fn read<'a>(&mut self, statement: &[&'a str]) -> Found<'a> {
        let (last, before) = statement.split_last()?;
        if *last == "{" {
            self.open(before);
            return None;
        }
        let has_semicolon = last.ends_with(';');
        let mut words = Vec::from_iter(statement.iter().map(|word| unquoted(word.trim_end_matches(';'))));
        words.retain(|word| !word.is_empty() && *word != "}");
        let found = self.rule(&words, has_semicolon);
        let is_conditional = self.blocks.iter().any(|block| matches!(block, Block::Conditional));
        if *last == "}" {
            self.blocks.pop();
        }
        if is_conditional { found.map(|_| Err(CONDITIONAL)) } else { found }
    }

    fn open(&mut self, words: &[&str]) {
        let block = match words {
            ["location", "~" | "~*", pattern] => Block::Location(literal_path(unquoted(pattern))),
            ["location", .., path] | ["handle" | "route", path] => {
                Block::Location(Some(unquoted(path).to_owned()))
            }
            ["map", variable, ..] if variable.contains("uri") => Block::Map,
            ["if" | "map" | "handle", _, ..] => Block::Conditional,
            ["server"] => {
                self.host.clear();
                Block::Other
            }
            // Caddy starts a site with its address.
            [address, ..] if self.blocks.is_empty() && address.contains('.') => {
                self.name_host(address);
                Block::Other
            }
            _ => Block::Other,
        };
        self.blocks.push(block);
    }

    fn rule<'a>(&mut self, words: &[&'a str], has_semicolon: bool) -> Found<'a> {
        let (name, rest) = words.split_first()?;
        let lower = name.to_ascii_lowercase();
        let is_in_map = matches!(self.blocks.last(), Some(Block::Map));
        match (lower.as_str(), rest) {
            ("servername" | "server_name", [host, ..]) => self.name_host(host),
            ("rewritebase", [base]) => self.base = base.trim_end_matches('/').to_owned(),
            // A rule for whatever is no file holds for every alias.
            ("rewritecond", [_, "!-f" | "!-d", ..]) => {}
            ("rewritecond", _) => self.has_condition = true,
            ("<if" | "<elseif" | "<else>", _) => self.blocks.push(Block::Conditional),
            ("<location" | "<locationmatch" | "<directory" | "<files" | "<filesmatch", _) => {
                self.blocks.push(Block::Other)
            }
            (
                "</if>" | "</elseif>" | "</else>" | "</location>" | "</locationmatch>" | "</directory>"
                | "</files>" | "</filesmatch>",
                _,
            ) => {
                self.blocks.pop();
            }
            ("rewriterule", [pattern, to, flags @ ..]) => {
                let has_condition = std::mem::take(&mut self.has_condition);
                let rule = rule::apache_rewrite(&self.base, pattern, to, flags.first().unwrap_or(&""))?;
                return Some(if has_condition { Err(CONDITIONAL) } else { rule.ok_or(PATTERN) });
            }
            (name, _) if is_one_of(name, APACHE_REDIRECTS) => {
                return Some(rule::apache_redirect(name, rest).ok_or(PATTERN));
            }
            ("rewrite", [pattern, to, flag @ ..])
                if is_url(to) || matches!(flag, ["permanent" | "redirect"]) =>
            {
                return Some(rule::nginx_rewrite(pattern, to, flag).ok_or(PATTERN));
            }
            ("return", [status, to]) if status.starts_with("30") => return self.of_location(to, status),
            ("return", [to]) if is_url(to) => return self.of_location(to, "302"),
            ("redir", [from, to, status @ ..]) if is_path(from) && (is_url(to) || is_path(to)) => {
                return Some(Ok(Rule::new(from, to, status.first().unwrap_or(&"302"))));
            }
            ("redir", [matcher, ..]) if matcher.starts_with(['@', '*']) => return Some(Err(PATTERN)),
            ("redir", [to, status @ ..]) => return self.of_location(to, status.first().unwrap_or(&"302")),
            ("default", _) => {}
            (_, [to])
                if is_in_map
                    || has_semicolon
                        && self.blocks.is_empty()
                        && (is_path(name) || name.starts_with('~')) =>
            {
                return Some(rule::nginx_map_entry(name, to).ok_or(PATTERN));
            }
            (_, [_, ..]) if self.blocks.is_empty() && (is_path(name) || is_url(name)) => {
                return Some(rule::netlify(name, rest).ok_or(PATTERN));
            }
            _ if is_path(name)
                || is_url(name)
                || rest.iter().any(|word| is_url(word))
                    && self.blocks.is_empty()
                    && !is_one_of(&lower, "errordocument header proxypass proxypassreverse") =>
            {
                return Some(Err("the line is not a redirect from a path to a URL"));
            }
            _ => {}
        }
        None
    }

    /// A redirect of whatever the block around it is about.
    fn of_location<'a>(&self, to: &'a str, status: &'a str) -> Found<'a> {
        // Such a line only carries out a map, or sends a whole site on to HTTPS.
        if to.starts_with('$') || to.ends_with("$request_uri") || to.ends_with("{uri}") {
            return None;
        }
        Some(match self.blocks.last() {
            Some(Block::Location(Some(path))) => Ok(Rule::new(path, to, status)),
            _ => Err(PATTERN),
        })
    }

    fn name_host(&mut self, address: &str) {
        let is_one_host = address.contains('.') && !address.contains(['*', '~', '$', '{']);
        self.host = if is_one_host { address.trim_matches([',', '.']).to_owned() } else { String::new() };
    }
}

fn words(line: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for word in line.split_whitespace().take_while(|word| !word.starts_with('#')) {
        // A block's bracket may touch the word beside it.
        if let Some(before) = word.strip_suffix('{').filter(|before| !before.is_empty()) {
            words.extend([before, "{"]);
        } else if word.ends_with(";}") {
            words.extend([&word[..word.len() - 1], "}"]);
        } else {
            words.push(unquoted(word));
        }
    }
    words
}

fn unquoted(word: &str) -> &str {
    ['"', '\''].into_iter().find_map(|quote| word.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(word)
}
