//! Checks a workbook before the library reads it, which would hold whatever the file asks for in memory.
//!
//! Every part that the library will open is unpacked and parsed here in constant memory. The sizes that an archive
//! declares can be false, so only what comes out counts. Pictures and other parts are never unpacked.

use std::{
    cell::Cell,
    collections::HashSet,
    io::{self, BufReader, Read, Seek, SeekFrom},
};

use quick_xml::{
    Reader,
    events::{BytesStart, Event},
};
use zip::ZipArchive;

use crate::{MAX_ROW_BYTES, Unreadable};

/// A workbook may unpack to the base plus this many times its size, up to the maximum. Real ones reach 5 to 30 times.
const UNPACK_RATIO: u64 = 100;
const UNPACKED_BASE_BYTES: u64 = 8 << 20;
const MAX_UNPACKED_BYTES: u64 = 512 << 20;
/// The parts beside the sheets, which are held in memory. They include the table of shared strings.
const MAX_HELD_BYTES: usize = 128 << 20;
const HYPERLINK_BYTES: usize = 128;
const MAX_DIRECTORY_BYTES: usize = 4 << 20;
const MAX_SHEETS: usize = 1000;
const MAX_DEPTH: usize = 64;
/// A cell or a shared string with its formatting. Spreadsheets allow 32,767 characters in one.
const MAX_CELL_BYTES: usize = 1 << 20;
/// Shared strings are distinct, so each takes at least a byte of the packed file. Small files get this many more.
const SHARED_STRINGS_BASE: usize = 65_536;
const MAX_SHARED_STRINGS: usize = 4_000_000;
/// Styles, fonts, defined names and their like. Spreadsheets allow about 65,000 cell formats.
const MAX_DEFINITIONS: usize = 250_000;
/// A sheet's entry copies the path of its part.
const MAX_PATH_BYTES: usize = 1024;

/// What is left of the bytes that a workbook may unpack to.
#[derive(Clone, Copy)]
pub(crate) struct Allowance(u64);

impl Allowance {
    pub fn spend(&mut self, bytes: u64) -> Result<(), Unreadable> {
        self.0 = self.0.checked_sub(bytes).ok_or(Unreadable::WorkbookTooLarge)?;
        Ok(())
    }
}

/// Refuses a workbook that is past a limit, and otherwise returns the whole allowance for its size.
pub(crate) fn check(file: &mut (impl Read + Seek)) -> Result<Allowance, Unreadable> {
    let size = file.seek(SeekFrom::End(0))?;
    let allowance = Allowance((UNPACKED_BASE_BYTES + UNPACK_RATIO * size).min(MAX_UNPACKED_BYTES));

    let readable = Cell::new(MAX_DIRECTORY_BYTES);
    let archive = ZipArchive::new(Metered { file: BufReader::new(file), readable: &readable });
    if readable.replace(usize::MAX) == 0 {
        return Err(Unreadable::past_limit(
            MAX_DIRECTORY_BYTES >> 20,
            "MiB in its list of parts; save it as CSV",
        ));
    }
    let mut archive = archive.map_err(Unreadable::broken_workbook)?;
    let max_strings = (SHARED_STRINGS_BASE + size as usize).min(MAX_SHARED_STRINGS);
    let mut census = Census {
        allowance,
        max_strings,
        held_bytes: 0,
        strings: 0,
        definitions: 0,
        longest_target: 0,
        sheet_ids: HashSet::new(),
    };

    // Parts are matched by file name in any folder, which covers every way in which the library resolves a path.
    let names = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect::<HashSet<_>>();
    let mut held =
        census.parts(&mut archive, &names(&[".rels"]), PartKind::Relationships("officeDocument"))?;
    held.insert("workbook.xml".to_owned());
    let lists = held.iter().map(|workbook| format!("{workbook}.rels")).collect();
    let sheets = census.parts(&mut archive, &lists, PartKind::Relationships("worksheet"))?;
    held.extend(names(&["sharedstrings.xml", "styles.xml", "theme1.xml"]));
    held.extend(sheets.iter().map(|sheet| format!("{sheet}.rels")));
    census.parts(&mut archive, &held, PartKind::Held)?;
    census.parts(&mut archive, &sheets, PartKind::Sheet)?;
    Ok(allowance)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum PartKind {
    /// Names further parts, of which those of this type are wanted.
    Relationships(&'static str),
    Held,
    Sheet,
}

/// What has been counted in all parts so far.
struct Census {
    allowance: Allowance,
    max_strings: usize,
    held_bytes: usize,
    strings: usize,
    definitions: usize,
    /// In bytes, among the relationships that hyperlinks refer to.
    longest_target: usize,
    sheet_ids: HashSet<String>,
}

impl Census {
    /// Checks the parts with these file names, and returns the file names that their relationships lead to.
    fn parts(
        &mut self,
        archive: &mut ZipArchive<impl Read + Seek>,
        names: &HashSet<String>,
        kind: PartKind,
    ) -> Result<HashSet<String>, Unreadable> {
        let paths = archive.file_names_raw().map(String::from_utf8_lossy).enumerate();
        let wanted: Vec<_> =
            paths.filter(|(_, path)| names.contains(&file_name(path))).map(|(index, _)| index).collect();
        let mut targets = HashSet::new();
        for index in wanted {
            self.part(archive.by_index(index).map_err(Unreadable::broken_workbook)?, kind, &mut targets)?;
        }
        Ok(targets)
    }

    fn part(
        &mut self,
        part: impl Read,
        kind: PartKind,
        targets: &mut HashSet<String>,
    ) -> Result<(), Unreadable> {
        let (mut xml, mut buffer) = (Reader::from_reader(BufReader::new(part).take(0)), Vec::new());
        let (mut depth, mut cell_depth, mut cell_bytes) = (0, None, 0);
        let (mut longest, mut lists_formats) = (0, false);
        loop {
            // The parser buffers a whole tag or text, so it gets only so much to read for each.
            xml.get_mut().set_limit(MAX_ROW_BYTES as u64);
            buffer.clear();
            let event = xml.read_event_into(&mut buffer);
            let bytes = MAX_ROW_BYTES - xml.get_ref().limit() as usize;
            at_most(bytes, MAX_ROW_BYTES - 1, || {
                (MAX_ROW_BYTES >> 10, "KiB in one cell or tag; save it as CSV")
            })?;
            self.allowance.spend(bytes as u64)?;
            cell_bytes = if cell_depth.is_some() { cell_bytes + bytes } else { 0 };
            at_most(cell_bytes, MAX_CELL_BYTES, || {
                (MAX_CELL_BYTES >> 20, "MiB in one formatted cell; save it as CSV")
            })?;
            longest = longest.max(bytes);

            let event = event.map_err(Unreadable::broken_workbook)?;
            if kind != PartKind::Sheet {
                self.hold(bytes)?;
                if let Event::Start(tag) | Event::Empty(tag) = &event {
                    lists_formats |= tag.local_name().as_ref() == "cellXfs";
                    // Each cell format gets its own copy of a font's name and of a number format.
                    if lists_formats && tag.local_name().as_ref() == "xf" {
                        self.hold(2 * longest)?;
                    }
                    if tag.local_name().as_ref() == "Relationship" {
                        self.longest_target = self.longest_target.max(bytes);
                    }
                    self.count(tag, kind, targets)?;
                }
            } else if let Event::Start(tag) | Event::Empty(tag) = &event
                && tag.local_name().as_ref() == "hyperlink"
            {
                // Each gets a record, and its own copy of its target.
                self.hold(HYPERLINK_BYTES + bytes + self.longest_target)?;
            }
            match event {
                Event::Start(tag) => {
                    depth += 1;
                    at_most(depth, MAX_DEPTH, || (MAX_DEPTH, "XML tags inside one another; save it as CSV"))?;
                    if matches!(tag.local_name().as_ref(), "c" | "si") {
                        cell_depth.get_or_insert(depth);
                    }
                }
                // The parser has checked that it closes the last open tag.
                Event::End(_) => {
                    cell_depth.take_if(|opened_at| *opened_at == depth);
                    depth -= 1;
                }
                Event::Eof if depth == 0 => return Ok(()),
                Event::Eof => return Err(Unreadable::broken_workbook("a tag is never closed")),
                _ => {}
            }
        }
    }

    fn hold(&mut self, bytes: usize) -> Result<(), Unreadable> {
        self.held_bytes += bytes;
        at_most(self.held_bytes, MAX_HELD_BYTES, || {
            (MAX_HELD_BYTES >> 20, "MiB of shared text, styles and hyperlinks; save it as CSV")
        })
    }

    /// Counts an element for which the library keeps a record, which may be far larger than its tag.
    fn count(
        &mut self,
        tag: &BytesStart,
        kind: PartKind,
        targets: &mut HashSet<String>,
    ) -> Result<(), Unreadable> {
        let too_many_sheets = || (MAX_SHEETS, "sheets; save the one with the links as CSV");
        match (tag.local_name().as_ref(), kind) {
            ("si", _) => self.strings += 1,
            ("xf" | "font" | "fill" | "border" | "numFmt" | "definedName", _) => self.definitions += 1,
            ("sheet", _) => {
                let id = attribute(tag, |name| name.rsplit(':').next() == Some("id"))?;
                insert_new(&mut self.sheet_ids, id)?;
                at_most(self.sheet_ids.len(), MAX_SHEETS, too_many_sheets)?;
            }
            ("Relationship", PartKind::Relationships(wanted)) => {
                self.definitions += 1;
                if attribute(tag, |name| name == "Type")?.ends_with(wanted) {
                    let path = attribute(tag, |name| name == "Target")?;
                    if path.len() > MAX_PATH_BYTES || path.contains('&') || path.contains(char::is_control) {
                        return Err(Unreadable::broken_workbook(
                            "a part has a path that no spreadsheet writes",
                        ));
                    }
                    insert_new(targets, file_name(&path))?;
                    at_most(targets.len(), MAX_SHEETS, too_many_sheets)?;
                }
            }
            _ => {}
        }
        at_most(self.strings, self.max_strings, || (self.max_strings, "shared strings; save it as CSV"))?;
        at_most(self.definitions, MAX_DEFINITIONS, || {
            (MAX_DEFINITIONS, "styles and defined names; save it as CSV")
        })
    }
}

/// `refusal` gives the limit in the unit that its words name.
fn at_most(
    count: usize,
    limit: usize,
    refusal: impl FnOnce() -> (usize, &'static str),
) -> Result<(), Unreadable> {
    if count <= limit {
        return Ok(());
    }
    let (limit, what) = refusal();
    Err(Unreadable::past_limit(limit, what))
}

/// Sheets that shared a part would have it read again for each of them.
fn insert_new(known: &mut HashSet<String>, reference: String) -> Result<(), Unreadable> {
    known
        .insert(reference)
        .then_some(())
        .ok_or_else(|| Unreadable::broken_workbook("two sheets share a part"))
}

/// The value as it is written, or an empty one. Of two that match, the library might take the other.
fn attribute(tag: &BytesStart, is_wanted: impl Fn(&str) -> bool) -> Result<String, Unreadable> {
    let mut found = None;
    for attribute in tag.attributes().with_checks(false) {
        let attribute = attribute.map_err(Unreadable::broken_workbook)?;
        if is_wanted(attribute.key.as_ref()) && found.replace(attribute.value.into_owned()).is_some() {
            return Err(Unreadable::broken_workbook("a tag has an attribute twice"));
        }
    }
    Ok(found.unwrap_or_default())
}

fn file_name(path: &str) -> String {
    path.rsplit(['/', '\\']).next().unwrap_or(path).to_ascii_lowercase()
}

/// A file that seems to end after so many bytes have been read, wherever they were.
struct Metered<'a, F> {
    file: F,
    readable: &'a Cell<usize>,
}

impl<F: Read> Read for Metered<'_, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let room = buffer.len().min(self.readable.get());
        let length = self.file.read(&mut buffer[..room])?;
        self.readable.update(|readable| readable - length);
        Ok(length)
    }
}

impl<F: Seek> Seek for Metered<'_, F> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }

    /// A buffered reader answers this without dropping its buffer.
    fn stream_position(&mut self) -> io::Result<u64> {
        self.file.stream_position()
    }
}
