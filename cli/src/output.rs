//! What every command prints. Results go to stdout and everything else to stderr, and no text from outside can
//! steer the terminal.

use std::{
    borrow::Cow,
    fmt::{Display, Write as _},
    io::{self, ErrorKind, IsTerminal, Write},
    process::ExitCode,
};

use chrono::{DateTime, Local, Utc};
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use linkstone_identity::TeamName;
use serde::Serialize;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const COLUMN_GAP: usize = 2;
/// A column is never cut to fewer cells than this, however narrow the terminal.
const MIN_CUT_WIDTH: usize = 24;

/// Prints one line of a result.
pub fn line(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable(&text.to_string()))
}

/// Prints a remark on stderr. If that is closed there is nobody to tell.
pub fn note(text: impl Display) {
    for line in text.to_string().lines() {
        writeln!(io::stderr(), "{}", printable(line)).ok();
    }
}

/// A new name makes a new team, and so does a slip.
pub fn note_if_new_team(name: &str, teams: impl Iterator<Item = String>) {
    match TeamName::among(name, teams.collect()) {
        TeamName::Known => {}
        TeamName::New => note(format_args!("{name} is a new team.")),
        TeamName::CloseTo(known) => note(format_args!("{name} is a new team, and not the same as {known}.")),
    }
}

pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Asks on the terminal. Anything but a yes is a no.
pub fn agrees(question: impl Display) -> io::Result<bool> {
    note(format_args!("{question} [y/N]"));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// Prints indented JSON. What [`printable`] would replace is escaped instead, so a parser loses nothing.
pub fn json(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", escape_json(&serde_json::to_string_pretty(value)?))
}

/// Like [`json`], on one line.
pub fn json_line(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", escape_json(&serde_json::to_string(value)?))
}

/// Reports how a command ended. A reader that has seen enough, as `head` does, is no failure.
pub fn exit_code(result: anyhow::Result<()>) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    // Only an error without context is ours from stdout: a broken socket is always explained.
    let bare = error.chain().next().and_then(|error| error.downcast_ref::<io::Error>());
    if bare.is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    note(format_args!("error: {error:#}"));
    ExitCode::FAILURE
}

/// The text with `�` for each character that could move the cursor, break the line or reorder what follows.
pub fn printable(text: &str) -> Cow<'_, str> {
    if text.contains(steers) { text.replace(steers, "\u{fffd}").into() } else { text.into() }
}

/// `1 link`, `2,500 links`
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(number), if number == 1 { "" } else { "s" })
}

/// A time to the second, in the machine's time zone.
pub fn time(time: DateTime<Utc>) -> String {
    time.with_timezone(&Local).format("%Y-%m-%d %H:%M:%S %:z").to_string()
}

/// A bar on stderr for so many bytes, or a spinner if the total is unknown. Only a terminal shows it.
pub fn progress(total_bytes: Option<u64>) -> ProgressBar {
    let (bar, template) = match total_bytes {
        Some(total) => (ProgressBar::new(total), "{wide_bar} {bytes}/{total_bytes}, {eta} left {msg}"),
        None => (ProgressBar::new_spinner(), "{spinner} {bytes} {msg}"),
    };
    let style = ProgressStyle::with_template(template).expect("a valid template");
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}

/// Turns a bar from [`progress`] into one that counts rows.
pub fn rows_style() -> ProgressStyle {
    ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} rows, {eta} left")
        .expect("a valid template")
}

/// A bar on stderr for work on so many links.
pub fn links_progress(total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} links, {eta} left");
    ProgressBar::new(total).with_style(style.expect("a valid template")).with_finish(ProgressFinish::AndClear)
}

/// A bar on stderr for one part of a long job. It shows a percentage once it is given a length.
pub fn phase(name: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {msg} {wide_bar} {percent}% {elapsed}")
        .expect("a valid template");
    let bar =
        ProgressBar::no_length().with_style(style).with_message(name).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(std::time::Duration::from_millis(200));
    bar
}

/// Aligned columns. Widths count terminal cells, so that emoji and East Asian text line up.
#[derive(Default)]
pub struct Table {
    rows: Vec<Vec<String>>,
    right_aligned: Vec<usize>,
    cut_to_fit: bool,
}

impl Table {
    /// A table with a heading row. [`Table::default`] has none.
    pub fn new(headings: &[&str]) -> Self {
        let mut table = Self::default();
        table.row(headings);
        table
    }

    /// Aligns these columns, counted from 0, to the right.
    pub fn right_align(self, columns: &[usize]) -> Self {
        Self { right_aligned: columns.to_vec(), ..self }
    }

    /// On a terminal, cuts the last column so that rows do not wrap. A pipe always gets every character.
    pub fn cut_to_fit(self) -> Self {
        Self { cut_to_fit: true, ..self }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Display>) {
        self.rows.push(cells.into_iter().map(|cell| printable(&cell.to_string()).into_owned()).collect());
    }

    pub fn print(&self) -> io::Result<()> {
        let cut = self.cut_to_fit && io::stdout().is_terminal();
        let screen = terminal_size::terminal_size().filter(|_| cut).map(|(width, _)| usize::from(width.0));
        io::stdout().write_all(self.render(screen).as_bytes())
    }

    fn render(&self, screen_width: Option<usize>) -> String {
        let columns = self.rows.iter().map(Vec::len).max().unwrap_or(0);
        let widest =
            |column| self.rows.iter().filter_map(|row| row.get(column)).map(|c: &String| c.width()).max();
        let mut widths: Vec<_> = (0..columns).filter_map(widest).collect();
        if let (Some(screen), Some((last, others))) = (screen_width, widths.split_last_mut()) {
            let taken: usize = others.iter().map(|width| width + COLUMN_GAP).sum();
            *last = screen.saturating_sub(taken).max(MIN_CUT_WIDTH).min(*last);
        }
        let mut text = String::new();
        for row in &self.rows {
            let mut line = String::new();
            for (column, (cell, &width)) in row.iter().zip(&widths).enumerate() {
                let cell = cut(cell, width);
                let padding = width.saturating_sub(cell.width());
                let before = if self.right_aligned.contains(&column) { padding } else { 0 };
                let after = padding - before + COLUMN_GAP;
                write!(line, "{:before$}{cell}{:after$}", "", "").ok();
            }
            text.extend([line.trim_end(), "\n"]);
        }
        text
    }
}

fn cut(text: &str, width: usize) -> Cow<'_, str> {
    if text.width() <= width {
        return text.into();
    }
    let mut used = 0;
    let fitting = text.chars().take_while(|c| {
        used += c.width().unwrap_or(0);
        used < width
    });
    fitting.chain(['…']).collect()
}

/// Control characters, line and paragraph separators, and the marks that set the direction of text.
fn steers(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// In serialised JSON a raw line break is layout, and any other such character stands inside a string.
fn escape_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if c != '\n' && steers(c) {
            write!(escaped, "\\u{:04x}", u32::from(c)).ok();
        } else {
            escaped.push(c);
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "a\x1b[2Jb\u{9b}c\u{202e}d\ne\x7f";

    #[test]
    fn nothing_printable_steers_a_terminal() {
        assert_eq!(printable(HOSTILE), "a�[2Jb�c�d�e�");
        assert_eq!(printable("größe 👩‍💻 שלום"), "größe 👩‍💻 שלום");
    }

    #[test]
    fn json_is_escaped_without_loss() {
        let json = escape_json(&serde_json::to_string(HOSTILE).unwrap());
        assert!(!json.contains(steers), "{json:?}");
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), HOSTILE);
    }

    #[test]
    fn columns_line_up_by_terminal_cells() {
        let mut table = Table::new(&["NAME", "N", "NOTE"]).right_align(&[1]);
        table.row(["日本語", "120", "a\tb"]);
        table.row(["🌷", "7", ""]);
        assert_eq!(table.render(None), "NAME      N  NOTE\n日本語  120  a�b\n🌷        7\n");
    }

    #[test]
    fn the_last_column_is_cut_to_the_screen() {
        let mut table = Table::default();
        table.row(["ab", &"語".repeat(40)]);
        assert_eq!(table.render(Some(31)), format!("ab  {}…\n", "語".repeat(13)));
    }

    #[test]
    fn only_a_closed_stdout_is_no_failure() {
        let closed = || anyhow::Error::from(io::Error::from(ErrorKind::BrokenPipe));
        assert_eq!(exit_code(Err(closed())), ExitCode::SUCCESS);
        assert_eq!(exit_code(Err(closed().context("cannot send the file"))), ExitCode::FAILURE);
    }
}
