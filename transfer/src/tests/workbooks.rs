//! Workbooks, put together from their XML parts.

use std::io::{Cursor, Write};

use zip::{ZipWriter, write::SimpleFileOptions};

use super::{open, summary};
use crate::{MAX_ROW_BYTES, Unreadable};

const RELATIONSHIPS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

/// Style 1 is a date, the shared text 0 is "URL", and the first sheet's relationship `r0` is a hyperlink's target.
fn workbook(sheets: &[&str]) -> Vec<u8> {
    edited_workbook(sheets, |xml| xml.to_owned())
}

/// A workbook in which `more` follows the first `marker` of any part.
fn workbook_with(sheets: &[&str], marker: &str, more: &str) -> Vec<u8> {
    edited_workbook(sheets, |xml| xml.replacen(marker, &format!("{marker}{more}"), 1))
}

fn edited_workbook(sheets: &[&str], edit: impl Fn(&str) -> String) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, xml: &str| {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(edit(xml).as_bytes()).unwrap();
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
    let target = relation(0, "hyperlink", "https://x.test/whole/path");
    add("xl/worksheets/_rels/0.xml.rels", &format!("<Relationships>{target}</Relationships>"));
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

#[track_caller]
fn assert_refused(file: Vec<u8>, cause: &str) {
    let refusal = open(file).err().expect("a refusal").to_string();
    assert!(refusal.contains(cause), "{refusal}");
}

#[test]
fn markup_that_would_fill_memory_is_refused_by_its_cause() {
    let runs = "<r><t>x</t></r>".repeat(80_000);
    for (rows, cause) in [
        (format!("<row>{}</row>", text("A1", &"x".repeat(2 * MAX_ROW_BYTES))), "256 KiB in one cell"),
        (
            format!("<row><c><v><![CDATA[{}]]></v></c></row>", "<".repeat(2 * MAX_ROW_BYTES)),
            "256 KiB in one cell",
        ),
        (format!("<row a=\"{}", "<".repeat(2 * MAX_ROW_BYTES)), "256 KiB in one cell or tag"),
        (format!("<row><c><is>{runs}</is></c></row>"), "1 MiB in one formatted cell"),
        ("<a>".repeat(100_000), "64 XML tags inside one another"),
        ("<row><c><is><t></x></x></x>".to_owned(), "not a readable xlsx workbook"),
    ] {
        assert_refused(workbook(&[&rows]), cause);
    }
    let long_format =
        format!(r#"<numFmts><numFmt numFmtId="200" formatCode="{}"/></numFmts>"#, "0".repeat(200_000));
    for (marker, more, cause) in [
        ("<sst>", "<si/>".repeat(100_000), "shared strings"),
        ("<sst>", format!("<si>{runs}</si>"), "1 MiB in one formatted cell"),
        ("<styleSheet>", format!("<fonts>{}</fonts>", "<font/>".repeat(250_001)), "styles and defined names"),
        ("<cellXfs>", long_format + &r#"<xf numFmtId="200"/>"#.repeat(1000), "shared text, styles"),
        ("<sheets>", r#"<sheet name="Again" r:id="r0"/>"#.to_owned(), "two sheets share a part"),
    ] {
        assert_refused(workbook_with(&[""], marker, &more), cause);
    }
}

#[test]
fn a_sheet_is_checked_whatever_its_part_is_called() {
    let file = edited_workbook(&[""], |xml| {
        xml.replace("worksheets/0.xml", "Logo.PNG").replace("<sheetData>", &"<a>".repeat(100))
    });
    let mut zip = ZipWriter::new_append(Cursor::new(file)).unwrap();
    zip.deep_copy_file("xl/worksheets/0.xml", "xl/logo.png").unwrap();
    assert_refused(zip.finish().unwrap().into_inner(), "inside one another");
}

#[test]
fn a_thousand_sheets_are_read_and_one_more_is_refused() {
    let links = format!("<row>{}</row>", text("A1", "https://x.test/"));
    let mut sheets = vec![""; 999];
    sheets.push(&links);
    assert_eq!(summary(workbook(&sheets)), ["1: /? https://x.test/"]);
    sheets.push("");
    assert_refused(workbook(&sheets), "more than 1000 sheets");
}

#[test]
fn a_workbook_may_unpack_only_in_proportion_to_its_size_whatever_it_declares() {
    let honest = workbook(&[&format!("<row>{}</row>", " ".repeat(100_000)).repeat(120)]);
    let mut lying = honest.clone();
    for entry in (0..honest.len()).filter(|&at| honest[at..].starts_with(b"PK\x01\x02")) {
        lying[entry + 24..][..4].copy_from_slice(&1_u32.to_le_bytes());
    }
    assert!(matches!(open(honest), Err(Unreadable::WorkbookTooLarge)));
    assert!(open(lying).is_err());
}

#[test]
fn a_shared_string_counts_each_time_that_it_is_used() {
    let row = |string: u8| format!(r#"<row><c t="s"><v>{string}</v></c></row>"#);
    let long = format!("<si><t>https://x.test/{}</t></si>", "x".repeat(100_000));
    let file = |uses| workbook_with(&[&(row(0) + &row(1).repeat(uses))], "</si>", &long);
    assert_eq!(open(file(10)).unwrap().rows(), 10);
    assert!(matches!(open(file(1000)), Err(Unreadable::WorkbookTooLarge)));
}

#[test]
fn an_archive_with_a_huge_list_of_parts_is_refused() {
    let mut zip = ZipWriter::new_append(Cursor::new(workbook(&[""]))).unwrap();
    (0..100).for_each(|n| zip.start_file(format!("{n:x<50000}"), SimpleFileOptions::default()).unwrap());
    assert_refused(zip.finish().unwrap().into_inner(), "list of parts");
}

#[test]
fn a_cut_workbook_is_refused() {
    let file = workbook(&[""]);
    assert!(matches!(open(&file[..file.len() / 2]), Err(Unreadable::Workbook(_))));
}

#[test]
fn a_destination_is_its_cells_hyperlink() {
    let formula = r#"<c r="A5" t="str"><f>HYPERLINK("https://x.test/formula","Open")</f><v>Open</v></c>"#;
    let cells = [
        text("A1", "URL"),
        text("A2", "Open"),
        text("A3", "https://x.test/who..."),
        text("A4", "https://y.test/"),
        formula.into(),
    ];
    let rows = cells.map(|cell| format!("<row>{cell}</row>")).concat();
    let hyperlinks = r#"<hyperlinks><hyperlink ref="A2" r:id="r0" location="top"/><hyperlink ref="A3:A4" r:id="r0"/></hyperlinks>"#;
    let file = workbook_with(&[&rows], "</sheetData>", hyperlinks);
    let targets = ["whole/path#top", "whole/path", "whole/path", "formula"];
    assert_eq!(
        summary(&file),
        Vec::from_iter((2..).zip(targets).map(|(line, path)| format!("{line}: /? https://x.test/{path}")))
    );
    assert!(
        open(&file)
            .unwrap()
            .notes()
            .iter()
            .any(|note| note.starts_with("line 4: the cell shows another URL"))
    );
}

#[test]
fn hyperlinks_that_would_fill_memory_with_one_target_are_refused() {
    let hyperlinks =
        format!("</sheetData><hyperlinks>{}</hyperlinks>", r#"<hyperlink ref="A2" r:id="r0"/>"#.repeat(1000));
    let edit = |xml: &str| xml.replace("</sheetData>", &hyperlinks).replace("whole", &"x".repeat(200_000));
    let refusal = open(edited_workbook(&[&format!("<row>{}</row>", text("A1", "URL"))], edit)).err().unwrap();
    assert!(refusal.to_string().contains("hyperlinks"), "{refusal}");
}
