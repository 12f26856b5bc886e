//! However a file is saved, it gives the same links; and whatever it holds, nothing panics.

use linkstone_domain::{Alias, Destination, DisabledBy, Link, RedirectStatus, Tags, Time, Title};
use proptest::{
    collection::{btree_map, vec},
    option,
    prelude::*,
    sample::select,
};

use super::{now, read};
use crate::{Exported, Format, Incoming};

/// Text of up to `length` pieces. The pieces are what could go wrong.
fn text_of(pieces: &'static str, length: usize) -> impl Strategy<Value = String> {
    let piece = select(pieces.split('¦').collect::<Vec<_>>());
    vec(piece, 0..=length).prop_map(|pieces| pieces.concat())
}

fn any_label() -> impl Strategy<Value = String> {
    text_of("a¦ ¦,¦;¦|¦\"¦'¦=¦+¦-¦@¦[¦]¦0¦7¦e\u{301}¦🌷¦\u{200b}¦null¦https://x.test/¦```¦#", 5)
}

fn any_time() -> impl Strategy<Value = Time> {
    (0..4_000_000_000_000i64).prop_map(|millis| Time::from_timestamp_millis(millis).unwrap())
}

prop_compose! {
    fn any_link()(
        alias in text_of("a¦B¦-¦+¦0¦1¦e¦.¦/¦ü¦null¦url", 4).prop_filter_map("alias", |a| Alias::parse_imported(&a).ok()),
        domain in option::of(select(&["links.test", "192.0.2.1", "[2001:db8::1]"][..])),
        path in text_of("a¦,¦;¦\"¦'¦?¦#¦%20¦é¦ b", 6),
        (permanent, forward_query) in any::<(bool, bool)>(),
        (created_at, expires_at) in (any_time(), option::of(any_time())),
        (title, tags) in (any_label(), vec(any_label(), 0..3)),
        disabled in option::of(select(&[DisabledBy::Owner, DisabledBy::Admin][..])),
        clicks in 0..1_000_000_000_000u64,
    ) -> Link {
        Link {
            id: uuid::Uuid::nil(),
            domain: domain.map(|host| host.parse().unwrap()),
            alias,
            destination: Destination::parse(&format!("https://x.test/{path}")).unwrap(),
            status: if permanent { RedirectStatus::Permanent } else { RedirectStatus::Temporary },
            forward_query,
            properties: Default::default(),
            owner: "-ines".into(),
            created_at,
            expires_at,
            title: Title::parse(&title).unwrap(),
            tags: Tags::parse(tags.iter().filter(|tag| !tag.trim().is_empty())).unwrap(),
            imported_clicks: clicks,
            disabled,
            expiry_recorded: false,
            version: 1,
        }
    }
}

fn export(format: Format, links: &[Link]) -> Vec<u8> {
    let exported = |link: &Link| Exported {
        link: link.clone(),
        short_url: "https://old.test/x".into(),
        clicks: link.imported_clicks,
    };
    let mut file = format.header().as_bytes().to_vec();
    format.write(&mut file, &links.iter().map(exported).collect::<Vec<_>>(), now()).unwrap();
    file
}

fn links_of(file: &[u8]) -> Vec<Incoming> {
    read(file).unwrap().into_iter().map(|row| Incoming { line: 0, ..row.unwrap() }).collect()
}

/// One of the ways in which a table gets saved.
#[derive(Debug)]
struct Saving {
    delimiter: &'static str,
    line_end: &'static str,
    encoding: &'static str,
    order: Vec<usize>,
    quote_all: bool,
    untidy: bool,
}

prop_compose! {
    fn any_saving()(
        delimiter in select(&[",", ";", "\t", ", "][..]),
        line_end in select(&["\n", "\r\n", "\r"][..]),
        encoding in select(&["utf-8", "utf-8 marked", "utf-16le marked", "utf-16be marked", "utf-16le", "1252"][..]),
        order in Just(vec![0, 1, 2, 3]).prop_shuffle(),
        (quote_all, untidy) in any::<(bool, bool)>(),
    ) -> Saving {
        Saving { delimiter, line_end, encoding, order, quote_all, untidy }
    }
}

impl Saving {
    fn save(&self, rows: &[[String; 4]]) -> Vec<u8> {
        let quote = |cell: &str| match self.quote_all || cell.contains([',', ';', '"', '\n']) {
            true => format!("\"{}\"", cell.replace('"', "\"\"").replace('\n', self.line_end)),
            false => cell.to_owned(),
        };
        let line = |cells: [&str; 4], extra: &str| {
            let cells = self.order.iter().map(|&column| cells[column]).chain(self.untidy.then_some(extra));
            cells.map(quote).collect::<Vec<_>>().join(self.delimiter) + self.line_end
        };
        let mut text = String::from(if self.encoding.ends_with("marked") { "\u{feff}" } else { "" });
        if self.untidy {
            text += &[&*line(["Links", "", "", ""], ""), self.line_end].concat();
            text += &line([" SHORT_CODE", "Long URL ", "TITLE", "Clicks"], "Asked by");
        } else {
            text += &line(["alias", "url", "title", "clicks"], "");
        }
        for row in rows {
            text += &line(row.each_ref().map(String::as_str), "Ines");
            text += &if self.untidy { line([""; 4], "") } else { String::new() };
        }
        match self.encoding.split(' ').next() {
            Some("utf-16le") => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Some("utf-16be") => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Some("1252") => encoding_rs::WINDOWS_1252.encode(&text).0.into_owned(),
            _ => text.into_bytes(),
        }
    }
}

proptest! {
    #[test]
    fn an_export_imports_as_the_same_links(links in vec(any_link(), 1..5)) {
        let expected: Vec<_> = links.iter().cloned().map(|link| Incoming {
            properties: link.properties.clone(),
            line: 0,
            domain: link.domain,
            alias: Some(link.alias),
            destination: link.destination,
            status: link.status,
            forward_query: link.forward_query,
            title: link.title,
            tags: link.tags,
            created_at: Some(link.created_at),
            expires_at: link.expires_at,
            disabled: link.disabled,
            clicks: link.imported_clicks,
            owner: Some(link.owner),
            warnings: Vec::new(),
        }).collect();
        for format in [Format::Csv, Format::JsonLines] {
            prop_assert_eq!(&links_of(&export(format, &links)), &expected);
        }
    }

    #[test]
    fn no_exported_cell_starts_a_formula(link in any_link()) {
        let file = export(Format::Csv, &[link]);
        let row = csv::Reader::from_reader(&file[..]).records().next().unwrap().unwrap();
        prop_assert!(row.iter().all(|cell| !cell.starts_with(['=', '+', '-', '@', '\t', '\r'])), "{row:?}");
    }

    #[test]
    fn a_table_gives_the_same_links_however_it_is_saved(
        cells in vec((text_of("a¦,¦;¦?x=1", 4), text_of("Café ¦Grüße ¦año ¦5 € ¦a¦,¦;¦\"¦\n", 5), 0..9999u32), 1..5),
        saving in any_saving(),
    ) {
        let rows: Vec<_> = (0..).zip(cells).map(|(n, (path, title, clicks))| {
            [format!("a{n}"), format!("https://x.test/{path}"), title, clicks.to_string()]
        }).collect();
        let links = links_of(&saving.save(&rows));
        prop_assert_eq!(links.len(), rows.len());
        for (link, [alias, url, title, clicks]) in links.iter().zip(&rows) {
            let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
            prop_assert_eq!(link.alias.as_ref().map(Alias::as_str), Some(&**alias));
            prop_assert_eq!(link.destination.as_str(), url);
            prop_assert_eq!(words(link.title.as_ref().map_or("", Title::as_str)), words(title));
            prop_assert_eq!(&link.clicks.to_string(), clicks);
        }
    }

    #[test]
    fn a_list_gives_the_same_links_in_every_syntax(
        links in btree_map("[a-u][a-z0-9-]{0,6}[0-9]", text_of("a¦,¦;b¦=¦&¦(¦#x¦?q¦/¦'b", 5), 1..6),
        line_end in select(&["\n", "\r\n"][..]),
        mark in select(&["", "\u{feff}"][..]),
        depth in 0..5_usize,
    ) {
        let links = Vec::from_iter(links.into_iter().map(|(alias, path)| (alias, format!("https://x.test/p{path}"))));
        let each = |line: &dyn Fn(&str, &str) -> String, between: &str| {
            Vec::from_iter(links.iter().map(|(alias, url)| line(alias, url))).join(between)
        };
        let nested = |json: String| format!("{}{json}{}", "{\"in\": ".repeat(depth), "}".repeat(depth));
        for file in [
            nested(format!("{{{}}}", each(&|alias, url| format!("\"/{alias}\": \"{url}\""), ",\n"))),
            nested(format!("[{}]", each(&|alias, url| format!("{{\"von\": \"/{alias}\", \"nach\": \"{url}\"}}"), ",\n"))),
            format!("sites:\n{}", each(&|alias, url| format!("  - slug: {alias}\n    url: \"{url}\""), "\n")),
            each(&|alias, url| format!("{alias}: {url}"), "\n"),
            format!("INSERT INTO t (slug, url) VALUES\n{};", each(&|alias, url| format!("('{alias}', '{}')", url.replace('\'', "\\'")), ",\n")),
            each(&|alias, url| format!("Redirect 302 /{alias} \"{url}\""), "\n"),
            each(&|alias, url| format!("/{alias}\t{url};"), "\n"),
            each(&|alias, url| format!("location = /{alias} {{\n  return 302 {url};\n}}"), "\n"),
            each(&|alias, url| format!("{alias}  {url}"), "\n"),
        ] {
            let read = links_of(format!("{mark}{}", file.replace('\n', line_end)).as_bytes());
            let read = Vec::from_iter(read.into_iter().map(|link| (link.alias.unwrap().to_string(), link.destination)));
            let expected = links.iter().map(|(alias, url)| (alias.clone(), Destination::parse(url).unwrap()));
            prop_assert_eq!(read, Vec::from_iter(expected), "{}", file);
        }
    }

    #[test]
    fn no_dump_configuration_or_yaml_panics_or_fails_after_it_has_opened(
        start in select(&["INSERT INTO t (slug, url) VALUES ('a', 'https://x.test/'),", "COPY t (slug, url) FROM stdin;\na\thttps://x.test/\n",
            "Redirect /a https://x.test/\n", "a: https://x.test/\n", "{\"x\": [], \"a\": {\"b\": \"https://x.test/\"}"][..]),
        body in text_of("(¦)¦,¦;¦'¦\"¦`¦\\¦\\.¦\n¦\t¦ ¦{¦}¦[¦]¦: ¦- ¦/*¦*/¦--¦#¦0x¦é¦^¦$¦/b¦https://x.test/¦location ¦return 301 ¦RewriteRule ¦&a ", 20),
    ) {
        if let Ok(mut source) = super::open(format!("{start}{body}")) {
            prop_assert!(super::rows(&mut source).is_ok());
        }
    }

    #[test]
    fn any_file_is_refused_or_read_in_the_order_of_its_lines(
        start in select(&["", "url,expires,clicks,short url\nhttps://x.test/,", "[{\"url\":", "{\"links\":{", "PK\x03\x04"][..]),
        body in text_of("\"¦,¦\n¦\r¦{¦}¦[¦]¦:¦1¦31¦2027¦/¦.¦-¦+¦e¦pm¦é¦１¦ ¦//¦https://x.test/¦\"data\":", 24),
        noise in vec(any::<u8>(), 0..3),
    ) {
        if let Ok(rows) = read([start.as_bytes(), body.as_bytes(), &noise].concat()) {
            prop_assert!(rows.iter().is_sorted_by_key(|row| row.as_ref().map_or_else(|bad| bad.line, |ok| ok.line)));
        }
    }
}
