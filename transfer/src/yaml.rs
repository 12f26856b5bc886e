//! YAML, which is rewritten as JSON with every value on the same line, and then read as that.

use saphyr_parser::{Event, Parser, ScalarStyle};
use serde_json::Value;

use crate::{MAX_DEPTH, Unreadable, sample::SAMPLE_ROWS, text::Text, values::excerpt};

/// The file is held in memory, twice. This is room for about 100,000 links.
const MAX_BYTES: usize = 8 << 20;

/// Whether every line that is not indented starts as those of YAML do. Those of a table or a list of URLs do not.
pub(crate) fn begins(head: &str) -> bool {
    let is_significant = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let mut lines = head.lines().filter(is_significant).take(SAMPLE_ROWS).peekable();
    lines.peek().is_some_and(|first| starts_a_node(first.trim_start()))
        && lines.all(|line| line.starts_with([' ', ']', '}']) || starts_a_node(line.trim_start()))
}

fn starts_a_node(line: &str) -> bool {
    let line = line.trim_end();
    if line == "-" || ["- ", "---", "...", "%YAML"].iter().any(|start| line.starts_with(start)) {
        return true;
    }
    let key = line.split_once(": ").or(line.split_once(":\t")).map(|(key, _)| key).or(line.strip_suffix(':'));
    key.is_some_and(|key| !key.contains([',', ';', '\t', '|']))
}

pub(crate) fn to_json(mut text: Text) -> Result<String, Unreadable> {
    let mut yaml = String::new();
    while let window = text.window()?
        && !window.is_empty()
    {
        yaml += window;
        let length = window.len();
        text.advance(length);
        if yaml.len() > MAX_BYTES {
            return Err(Unreadable::past_limit(
                MAX_BYTES >> 20,
                "MiB of YAML; split it, or convert it to JSON",
            ));
        }
    }

    let mut writer = JsonWriter { json: String::new(), line: 1, open: Vec::new() };
    for event in Parser::new_from_str(&yaml) {
        let (event, span) = event.map_err(|error| Unreadable::Yaml {
            line: error.marker().line() as u64,
            cause: excerpt(error.info()),
        })?;
        let line = span.start.line() as u64;
        match event {
            // A few lines of aliases can stand for more text than any memory holds.
            Event::Alias(_) => {
                let cause = "it has an alias, which starts with `*`; write its value out".to_owned();
                return Err(Unreadable::Yaml { line, cause });
            }
            Event::Scalar(text, style, ..) => {
                let is_null = style == ScalarStyle::Plain && matches!(&*text, "" | "~" | "null");
                let is_null = is_null && !writer.expects_key();
                writer.value(line, &if is_null { Value::Null } else { Value::from(text) }.to_string());
            }
            Event::SequenceStart(..) => writer.open(line, false)?,
            Event::MappingStart(..) => writer.open(line, true)?,
            Event::SequenceEnd | Event::MappingEnd => writer.close(),
            _ => {}
        }
    }
    Ok(writer.json)
}

struct JsonWriter {
    json: String,
    line: u64,
    open: Vec<Container>,
}

struct Container {
    is_mapping: bool,
    /// Keys count too.
    values: u64,
}

impl JsonWriter {
    fn expects_key(&self) -> bool {
        self.open.last().is_some_and(|container| container.is_mapping && container.values % 2 == 0)
    }

    fn value(&mut self, line: u64, json: &str) {
        let is_key = self.expects_key();
        match self.open.last_mut() {
            Some(container) => {
                if container.values > 0 {
                    self.json.push(if container.is_mapping && !is_key { ':' } else { ',' });
                }
                container.values += 1;
            }
            None => self.json.push(' '),
        }
        while self.line < line {
            self.json.push('\n');
            self.line += 1;
        }
        self.json += json;
    }

    fn open(&mut self, line: u64, is_mapping: bool) -> Result<(), Unreadable> {
        if self.expects_key() {
            return Err(Unreadable::Yaml { line, cause: "a key is not plain text".into() });
        }
        if self.open.len() >= MAX_DEPTH {
            return Err(Unreadable::TooDeep(line));
        }
        self.value(line, if is_mapping { "{" } else { "[" });
        self.open.push(Container { is_mapping, values: 0 });
        Ok(())
    }

    fn close(&mut self) {
        if let Some(container) = self.open.pop() {
            self.json.push(if container.is_mapping { '}' } else { ']' });
        }
    }
}
