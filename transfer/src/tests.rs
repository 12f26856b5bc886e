//! Whole files in, rows out.

mod guards;
mod layouts;
mod lists;
mod properties;
mod questions;
mod workbooks;

use std::io::Cursor;

use linkstone_domain::Time;

use crate::{Choices, Incoming, MAX_ROW_BYTES, ParsedRow, Source, Unreadable};

fn now() -> Time {
    "2030-01-01T00:00:00Z".parse().unwrap()
}

fn open(file: impl AsRef<[u8]>) -> Result<Source<Cursor<Vec<u8>>>, Unreadable> {
    open_with(file, &[])
}

/// With these values of `--column`.
fn open_with(file: impl AsRef<[u8]>, columns: &[&str]) -> Result<Source<Cursor<Vec<u8>>>, Unreadable> {
    let mut choices = Choices::default();
    columns.iter().for_each(|column| choices.add_column(column).unwrap());
    Source::open(Cursor::new(file.as_ref().to_vec()), &choices, now())
}

fn read(file: impl AsRef<[u8]>) -> Result<Vec<ParsedRow>, Unreadable> {
    rows(&mut open(file)?)
}

fn rows(source: &mut Source<Cursor<Vec<u8>>>) -> Result<Vec<ParsedRow>, Unreadable> {
    let mut rows = Vec::new();
    source.read(|_, row| {
        rows.push(row);
        Ok::<_, Unreadable>(())
    })?;
    Ok(rows)
}

/// Each row on one line: its line number, and what differs from a bare link.
#[track_caller]
fn summary(file: impl AsRef<[u8]>) -> Vec<String> {
    summary_of(open(file).unwrap())
}

fn summary_of(mut source: Source<Cursor<Vec<u8>>>) -> Vec<String> {
    let describe = |row: ParsedRow| match row {
        Ok(link) => format!("{}: {}", link.line, describe(&link)),
        Err(problem) => format!("{}: {}", problem.line, problem.code),
    };
    rows(&mut source).unwrap().into_iter().map(describe).collect()
}

fn describe(link: &Incoming) -> String {
    let time = |name, time: Option<Time>| time.map(|time| format!("{name}={}", time.format("%FT%R")));
    let domain = link.domain.as_ref().map_or("", |host| host.as_str());
    let properties = &link.properties;
    let parts = [
        Some(format!("{domain}/{} {}", link.alias.as_ref().map_or("?", |a| a.as_str()), link.destination)),
        (link.status.code() == 301).then(|| "301".into()),
        link.forward_query.then(|| "forwards".into()),
        link.title.as_ref().map(|title| format!("'{}'", title.as_str())),
        Some(link.tags.as_slice())
            .filter(|tags| !tags.is_empty())
            .map(|tags| format!("[{}]", tags.join("|"))),
        time("created", link.created_at),
        time("expires", link.expires_at),
        time("starts", properties.starts_at),
        properties.password.as_ref().map(|_| "password".into()),
        properties.editable.then(|| "editable".into()),
        properties.max_visits.map(|left| format!("visits={left}")),
        (!properties.rules.is_empty()).then(|| serde_json::to_string(&properties.rules.to_specs()).unwrap()),
        link.disabled.map(|_| "disabled".into()),
        (link.clicks > 0).then(|| format!("clicks={}", link.clicks)),
    ];
    let warnings = link.warnings.iter().map(|warning| format!("!{}", warning.code));
    parts.into_iter().flatten().chain(warnings).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_bad_row_is_named_by_its_line_and_costs_no_other() {
    let file = "alias,url,title,expires\n\n\
                a,https://x.test/a,\"two\nlines\",\n\
                b,x.test/b,,\n\
                c d,https://x.test/c,,\n\
                e,https://x.test/e,,03/04/2045\n\
                f,https://x.test/f?at=1,2,3,4\n\
                g,https://x.test/g,\"unclosed,\n\
                h, https://x.test/h, \"one, two\",\n";
    assert_eq!(
        summary(file),
        [
            "3: /a https://x.test/a 'two lines'",
            "5: invalid_destination",
            "6: invalid_alias",
            "7: invalid_expiry",
            "8: invalid_row",
            "9: /g https://x.test/g '\"unclosed'",
            "10: /h https://x.test/h 'one, two'",
        ]
    );
    let ambiguous = read(file).unwrap().remove(3).unwrap_err().detail;
    assert!(ambiguous.starts_with("expiry \"03/04/2045\" is ambiguous"), "{ambiguous}");
}

#[test]
fn a_bad_description_costs_a_warning_and_not_the_link() {
    let long = "x".repeat(600);
    let file = format!("url,title,tags,created,clicks\nhttps://x.test/,{long},a|{long}|b,03/04/2020,many\n");
    let warnings = "!invalid_clicks !invalid_created_at !invalid_title !invalid_tags";
    assert_eq!(summary(file), [format!("2: /? https://x.test/ '{}' [a|b] {warnings}", &long[..512])]);
}

#[test]
fn a_repeated_header_and_a_row_of_totals_are_not_links() {
    let file = "alias,url,clicks\ntotal,https://x.test/,2\nalias,url,clicks\nTotal,,2\nsum,,\n";
    assert_eq!(summary(file), ["2: /total https://x.test/ clicks=2", "5: invalid_destination"]);
    assert_eq!(open(file).unwrap().notes(), ["line 4: taken for a row of totals, and not imported"]);
}

#[test]
fn a_status_column_may_hold_states_or_codes() {
    let rows = ["Paused", "EXPIRED", "301", "to do"].map(|status| format!("https://x.test/,{status}\n"));
    assert_eq!(
        summary(format!("url,status\n{}", rows.concat())),
        [
            "2: /? https://x.test/ disabled",
            "3: /? https://x.test/ expires=2030-01-01T00:00",
            "4: /? https://x.test/ 301",
            "5: /? https://x.test/ !invalid_state",
        ]
    );
}

#[test]
fn the_encoding_is_judged_by_the_whole_file() {
    let mut file = format!("url;title\n{}", "https://x.test/;plain\n".repeat(15_000)).into_bytes();
    file.extend(b"https://x.test/;Gr\xfc\xdfe f\xfcr 5 \x80\n");
    assert_eq!(summary(&file).last().unwrap(), "15002: /? https://x.test/ 'Grüße für 5 €'");
    assert!(open(&file).unwrap().notes()[0].contains("windows-1252"));
}

#[test]
fn a_damaged_letter_never_changes_a_destination() {
    let file = ["url,title\nhttps://x.test/,Grüße\nhttps://x.test/".as_bytes(), b"\xc3,\n"].concat();
    assert_eq!(summary(file), ["2: /? https://x.test/ 'Grüße'", "3: invalid_destination"]);
}

#[test]
fn a_broken_json_line_costs_only_itself_but_a_broken_document_is_refused() {
    let link = r#"{"url": "https://x.test/"}"#;
    let good = |line| format!("{line}: /? https://x.test/");
    assert_eq!(summary(format!("{link}\n{{\"url\n{link}")), [good(1), "2: invalid_row".into(), good(3)]);
    assert!(matches!(open(format!("[\n{link},\n{{\"url\": x}}]")), Err(Unreadable::Json { line: 3, .. })));
    assert!(matches!(open(format!("[\n{link}")), Err(Unreadable::Json { line: 2, .. })));
}

#[test]
fn pages_of_an_api_may_follow_one_another() {
    let page = r#"{"data": [{"url": "https://x.test/"}]}"#;
    assert_eq!(summary(format!("{page}\n{page}\n")), ["1: /? https://x.test/", "2: /? https://x.test/"]);
}

#[test]
fn a_json_document_on_one_line_is_read_across_windows() {
    let links = vec![r#"{"url":"https://x.test/é"}"#; 30_000].join(",");
    assert_eq!(open(format!("{{\"links\":[{links}]}}")).unwrap().rows(), 30_000);
}

#[test]
fn a_file_without_links_is_empty_and_not_wrong() {
    for file in ["alias,url\n", "[]", r#"{"stats": {"total_links": 0}, "statusCode": "200"}"#] {
        assert_eq!(read(file).unwrap(), [], "{file}");
    }
}

#[test]
fn what_cannot_be_understood_is_refused_whole() {
    assert!(matches!(open(" \n"), Err(Unreadable::Empty)));
    assert!(matches!(open(r#"{"error": "unauthorised"}"#), Err(Unreadable::NoLinks(_))));
    assert!(matches!(open(b"\x1f\x8b\x08"), Err(Unreadable::Unsupported(_))));
    assert!(matches!(open("hello"), Err(Unreadable::NoHeader)));
}

#[test]
fn a_row_past_the_limit_is_refused() {
    let url = format!("https://x.test/{}", "x".repeat(3 * MAX_ROW_BYTES));
    for file in [format!("url\n{url}\n"), format!("[\n{{\"url\": \"{url}\"}}]")] {
        assert!(matches!(open(file), Err(Unreadable::RowTooLong(2))));
    }
}

#[test]
fn one_row_too_many_refuses_the_file_even_if_that_row_is_bad() {
    let open = |file: &str| Source::open_up_to(2, Cursor::new(file.to_owned()), &Choices::default(), now());
    let two_rows = "url\nhttps://x.test/a\n\nhttps://x.test/b\n";
    assert_eq!(open(two_rows).unwrap().rows(), 2);
    assert!(matches!(open(&format!("{two_rows}one,two\n")), Err(Unreadable::TooManyRows)));
}

#[test]
fn columns_that_are_left_out_are_noted_in_every_layout() {
    for (file, unused) in [
        ("alias,Asked by,,url\na,Ines,x,https://x.test/\n", r#""Asked by", "column 3""#),
        ("keyword,url,timestamp,ip\n", r#""ip""#),
        (
            r#"[{"url": "https://x.test/", "a": true}, {"url": "https://x.test/", "b": {"c": "d e"}}]"#,
            r#""a", "b.c""#,
        ),
    ] {
        assert_eq!(open(file).unwrap().notes(), [format!("these columns are not imported: {unused}")]);
    }
}

#[test]
fn a_column_that_may_hold_the_alias_is_used() {
    assert_eq!(summary("Slashtag,URL\na,https://x.test/"), ["2: /a https://x.test/"]);
    assert_eq!(summary(r#"{"hash": "a", "url": "https://x.test/"}"#), ["1: /a https://x.test/"]);
    assert_eq!(summary("hash,short url,url\n9f,go.test/a,https://x.test/"), ["2: go.test/a https://x.test/"]);
}

#[test]
fn one_page_of_many_says_so() {
    let notes = |envelope: &str| {
        open(format!(r#"{{"data": [{{"url": "https://x.test/"}}], {envelope}}}"#)).unwrap().notes()
    };
    for envelope in
        [r#""pagination": {"totalItems": 250}"#, r#""stats": {"total_links": "250"}"#, r#""total": 250"#]
    {
        assert!(notes(envelope)[0].starts_with("the file holds 1 of 250 links"), "{envelope}");
    }
    for envelope in [r#""list_complete": false"#, r#""pagination": {"next": "https://api.test/2"}"#] {
        assert!(notes(envelope)[0].starts_with("the file is not the last page"), "{envelope}");
    }
    assert_eq!(notes(r#""total": 1, "list_complete": true, "cursor": null"#), [""; 0]);
}

#[test]
fn a_dump_without_a_header_is_read_and_its_nulls_are_empty() {
    let file = "\"NULL\",\"https://x.test/\",NULL,\"0000-00-00 00:00:00\",\"192.0.2.1\",\"3\"\n";
    assert_eq!(summary(file), ["1: /NULL https://x.test/ clicks=3"]);
    assert_eq!(summary("url,title,tags,password\nhttps://x.test/,\\N,NULL,NULL"), ["2: /? https://x.test/"]);
}

#[test]
fn netlifys_plain_rules_are_links() {
    let file = "# Moved\n/a  https://x.test/a,b\n\nhttps://go.test/b\t https://x.test/b 302! # soon\n\
                /c/* https://x.test/:splat\n/d https://x.test/ 302 Country=de\n/e /f 200\n/ https://x.test/";
    let failed = ["5: invalid_row", "6: invalid_row", "7: invalid_destination", "8: invalid_alias"];
    let links = ["2: /a https://x.test/a,b 301 forwards", "4: go.test/b https://x.test/b forwards"];
    assert_eq!(summary(file), [&links[..], &failed].concat());
}

#[test]
fn a_short_url_without_a_path_is_named_as_the_root_redirect() {
    let problem = read("short url,url\nhttps://go.test,https://x.test/").unwrap().remove(0).unwrap_err();
    assert!(problem.detail.contains("`linkstone domain set go.test --root-url URL`"), "{problem:?}");
}

#[test]
fn an_owner_may_be_called_none() {
    let file = "alias,destination,status_code,forward_query,owner\na,https://x.test/,302,false,None";
    assert_eq!(read(file).unwrap().remove(0).unwrap().owner.as_deref(), Some("None"));
}

#[test]
fn a_file_that_is_mostly_not_links_is_refused() {
    let blank = [
        format!("url\nhttps://x.test/{}", "\n".repeat(2_600_000)),
        format!("[\"https://x.test/\"]{}", "{}".repeat(2_600_000)),
    ];
    for file in blank {
        let refusal = open(file).err().unwrap();
        assert!(refusal.is_too_large() && refusal.to_string().contains("blank rows"), "{refusal}");
    }
    let trailing_rows = format!("url,title\nhttps://x.test/,\n{}", " ,\n".repeat(1_048_576));
    assert_eq!(open(trailing_rows).unwrap().rows(), 1);
}

#[test]
fn of_a_row_with_thousands_of_tags_the_first_are_kept() {
    let tags = |count: usize| (0..count).map(|n| n.to_string()).collect::<Vec<_>>().join("|");
    let summary_with = |tags: String| summary(format!("url,tags\nhttps://x.test/,{tags}\n"));
    assert_eq!(summary_with(tags(30_000)), [format!("2: /? https://x.test/ [{}] !invalid_tags", tags(32))]);
    assert_eq!(summary_with("a|".repeat(30_000) + "b"), ["2: /? https://x.test/ [a] !invalid_tags"]);
}

#[test]
fn custom_links_are_bounded_in_a_row_and_count_as_rows() {
    let file = |count: usize| {
        let custom: Vec<_> = (0..count).map(|n| format!("go.test/a{n}")).collect();
        format!("url,custom links\nhttps://x.test/,{}\n", custom.join("|"))
    };
    assert_eq!(read(file(100)).unwrap().len(), 100);
    assert_eq!(summary(file(101)), ["2: invalid_row"]);
    assert!(matches!(
        Source::open_up_to(2, Cursor::new(file(3)), &Choices::default(), now()),
        Err(Unreadable::TooManyRows)
    ));
}
