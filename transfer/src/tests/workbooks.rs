//! Workbooks, put together from their XML parts.

use std::io::{Cursor, Write};

use zip::{ZipWriter, write::SimpleFileOptions};

use super::{open, summary};
use crate::{MAX_ROW_BYTES, Unreadable, workbook::check_unpacked_size};

const RELATIONSHIPS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

/// Style 1 is a date, and the shared text 0 is "URL".
fn workbook(sheets: &[&str]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, xml: &str| {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    };
    let relation = |id: usize, kind: &str, target: &str| {
        format!(r#"<Relationship Id="r{id}" Type="{RELATIONSHIPS}/{kind}" Target="{target}"/>"#)
    };
    let (mut list, mut relations) = (String::new(), String::new());
    for (n, rows) in sheets.iter().enumerate() {
        add(
            &format!("xl/worksheets/{n}.xml"),
            &format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        );
        list += &format!(r#"<sheet name="Sheet {n}" sheetId="{n}" r:id="r{n}"/>"#);
        relations += &relation(n, "worksheet", &format!("worksheets/{n}.xml"));
    }
    let root = relation(0, "officeDocument", "xl/workbook.xml");
    add("_rels/.rels", &format!("<Relationships>{root}</Relationships>"));
    add("xl/_rels/workbook.xml.rels", &format!("<Relationships>{relations}</Relationships>"));
    add(
        "xl/workbook.xml",
        &format!(r#"<workbook xmlns:r="{RELATIONSHIPS}"><sheets>{list}</sheets></workbook>"#),
    );
    add("xl/sharedStrings.xml", "<sst><si><t>URL</t></si></sst>");
    add(
        "xl/styles.xml",
        r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>"#,
    );
    zip.finish().unwrap().into_inner()
}

fn text(cell: &str, text: &str) -> String {
    format!(r#"<c r="{cell}" t="inlineStr"><is><t>{text}</t></is></c>"#)
}

#[test]
fn the_sheet_with_links_is_read_with_its_numbers_and_dates() {
    let cover = format!("<row>{}</row>", text("A1", "Read me first"));
    let links = format!(
        r#"<row r="1">{}</row>
           <row r="3">{}<c r="C3" t="s"><v>0</v></c>{}{}</row>
           <row r="5"><c r="B5"><v>2045</v></c>{}<c r="D5" s="1"><v>52963.5</v></c><c r="E5"><v>1200</v></c>{}</row>"#,
        text("A1", "Harbour links"),
        text("B3", "Alias"),
        text("D3", "Expires"),
        text("E3", "Clicks"),
        text("C5", "https://x.test/?a&amp;b"),
        text("H5", "ask Ines"),
    );
    let file = workbook(&[&cover, &links]);
    assert_eq!(summary(&file), ["5: /2045 https://x.test/?a&b expires=2045-01-01T12:00 clicks=1200"]);
    assert_eq!(open(&file).unwrap().notes(), ["only the sheet \"Sheet 1\" was read"]);
}

#[test]
fn a_huge_cell_is_refused_before_it_is_parsed() {
    let file = workbook(&[&format!("<row>{}</row>", text("A1", &"x".repeat(2 * MAX_ROW_BYTES)))]);
    assert!(matches!(open(file), Err(Unreadable::WorkbookTooLarge)));
}

#[test]
fn a_workbook_that_unpacks_past_a_limit_is_refused_whatever_sizes_it_declares() {
    let honest = workbook(&[&"<row/>".repeat(20_000)]);
    let mut lying = honest.clone();
    for entry in (0..honest.len()).filter(|&at| honest[at..].starts_with(b"PK\x01\x02")) {
        lying[entry + 24..][..4].copy_from_slice(&1_u32.to_le_bytes());
    }
    let check = |file, max_bytes, max_text_bytes| {
        check_unpacked_size(&mut Cursor::new(file), max_bytes, max_text_bytes)
    };

    assert!(check(&honest, 200_000, 2000).is_ok(), "a sheet is not held in memory, and so is no text");
    assert!(matches!(check(&honest, 100_000, 2000), Err(Unreadable::WorkbookTooLarge)));
    assert!(matches!(check(&honest, 200_000, 100), Err(Unreadable::WorkbookTooLarge)));
    assert!(check(&lying, 100_000, 2000).is_err());
}

#[test]
fn a_cut_workbook_is_refused() {
    let file = workbook(&[""]);
    assert!(matches!(open(&file[..file.len() / 2]), Err(Unreadable::Workbook(_))));
}
