//! Lists of redirects that no shortener has written.

use super::{open, summary};
use crate::Unreadable;

#[track_caller]
fn assert_reads(file: &str, expected: &[&str]) {
    assert_eq!(summary(file), expected, "{file}");
}

#[test]
fn values_tell_a_column_whatever_its_name() {
    assert_reads("source,destination\n/tides,https://x.test/t", &["2: /tides https://x.test/t"]);
    assert_reads("Alt;Neu\n/tides/;https://x.test/t", &["2: /tides https://x.test/t"]);
    assert_reads("tides,https://x.test/t,301", &["1: /tides https://x.test/t 301"]);
    assert_reads("alias,url\ngo.test/tides,https://x.test/t", &["2: go.test/tides https://x.test/t"]);
    assert_reads("code,url\n1001,https://x.test/t", &["2: /1001 https://x.test/t"]);
    assert_reads(
        "source,target,regex,code,hits\n/a,https://x.test/a,0,301,4\n/b.,https://x.test/b,1,302,0\n/c,https://x.test/c,0,410,0",
        &["2: /a https://x.test/a 301 clicks=4", "3: invalid_row", "4: invalid_status_code"],
    );
    assert_reads("source,target,code\n/a,https://x.test/a,301.0", &["2: /a https://x.test/a 301"]);
    assert_reads("source,target,code\n/a,https://x.test/a,17", &["2: /a https://x.test/a"]);
    assert_reads(
        "source,target,code\n/a,https://x.test/a,301\n/b,https://x.test/b,302\n/c,https://x.test/c,500",
        &["2: /a https://x.test/a 301", "3: /b https://x.test/b", "4: invalid_status_code"],
    );
    assert_reads(
        r#"[{"link": "tides", "redirect": "https://x.test/t"}, {"link": "fees", "redirect": "https://x.test/f"}]"#,
        &["1: /tides https://x.test/t", "1: /fees https://x.test/f"],
    );
}

#[test]
fn of_two_urls_the_short_one_on_one_host_is_the_link() {
    let expected = ["1: go.test/a https://harbour.test/a", "2: go.test/b https://other.test/b"];
    assert_reads(
        "https://go.test/a, https://harbour.test/a\nhttps://go.test/b/, https://other.test/b",
        &expected,
    );
    assert_reads(
        "https://harbour.test/a\thttps://go.test/a\nhttps://other.test/b\thttps://go.test/b",
        &expected,
    );
    assert_reads(
        "https://harbour.test/a https://go.test/a\nhttps://other.test/b https://go.test/b",
        &expected,
    );
    assert_reads("https://go.test/a, https://harbour.test/a", &expected[..1]);
}

#[test]
fn a_column_for_a_country_is_a_rule() {
    let rule = r#"[{"if":{"country":["DE","AT"]},"destination":"https://x.test/de"}]"#;
    assert_reads(
        "alias,url,geo.DE,geo.AT,geo.FR\na,https://x.test/,https://x.test/de,https://x.test/de,",
        &[&format!("2: /a https://x.test/ {rule}")],
    );
}

#[test]
fn a_list_is_found_at_any_depth_and_its_keys_may_be_the_aliases() {
    let expected = ["2: /a https://x.test/a", "3: /link https://x.test/b", "4: /c https://x.test/c"];
    for file in [
        "{\n\"a\": \"https://x.test/a\",\n\"link\": \"https://x.test/b\",\n\"/c\": \"https://x.test/c\"}",
        "{\"site\": {\"home\": \"https://x.test/\", \"go\": {\n\"a\": {\"url\": \"https://x.test/a\"},\n\"link\": {\"url\": \"https://x.test/b\"},\n\"c\": \"https://x.test/c\"}}}",
        "[{\"team\": \"one\", \"own\": [\n[\"a\", \"https://x.test/a\"],\n[\"link\", \"https://x.test/b\"]]}, {\"own\": [\n[\"c\", \"https://x.test/c\"]]}]",
        "# ours\na: https://x.test/a\nlink: 'https://x.test/b'\nc: https://x.test/c # soon",
        "sites:\n  - {slug: a, url: \"https://x.test/a\"}\n  - {slug: link, url: \"https://x.test/b\"}\n  - slug: c\n    url: https://x.test/c",
    ] {
        assert_reads(file, &expected);
    }
    assert_reads(
        "- a: https://x.test/a\n- 007: https://x.test/b",
        &["1: /a https://x.test/a", "2: /007 https://x.test/b"],
    );
    assert_reads(
        "- from: [/a, /b]\n  to: https://x.test/",
        &["1: /a https://x.test/", "1: /b https://x.test/"],
    );
}

#[test]
fn a_sites_redirects_are_read_and_not_its_rewrites() {
    let file = r#"{"rewrites": [{"source": "/api", "destination": "https://api.test/"}], "redirects": [
        {"source": "/a", "destination": "https://x.test/a", "permanent": true},
        {"source": "/b/:slug", "destination": "https://x.test/:slug"},
        {"source": "/c", "destination": "https://x.test/c", "has": [{"type": "cookie", "key": "beta"}]},
        {"source": "/d?id=1", "destination": "https://x.test/d"}]}"#;
    assert_reads(
        file,
        &["2: /a https://x.test/a 301", "3: invalid_row", "4: invalid_row", "5: invalid_alias"],
    );
    assert_eq!(open(file).unwrap().notes(), [r#"only the list "redirects" was read, and not "rewrites""#]);
}

#[test]
fn a_placeholder_or_a_condition_on_the_query_fails_its_row() {
    let file = "- {from: /a, to: 'https://x.test/?q=:q'}\n- {from: /b, to: 'https://x.test/', query: {lang: de}}\n\
                - {from: /c, to: 'https://x.test/:b:/g'}";
    assert_reads(file, &["1: invalid_row", "2: invalid_row", "3: /c https://x.test/:b:/g"]);
}

#[test]
fn text_that_only_has_urls_in_it_is_no_list() {
    assert!(matches!(open("[redirects.a]\nurl = \"https://x.test/\""), Err(Unreadable::Unsupported(_))));
    assert!(matches!(open("Dear Ines\nsee https://x.test/\nand tell me\nsoon"), Err(Unreadable::NoHeader)));
}

#[test]
fn aliases_and_deep_nesting_are_refused() {
    let laughs = "a: &a [https://x.test/, https://x.test/]\nb: [*a, *a]";
    assert!(matches!(open(laughs), Err(Unreadable::Yaml { line: 2, .. })));
    for deep in ["[".repeat(100_000), "- ".repeat(100_000), "{\"a\":".repeat(100_000)] {
        assert!(matches!(open(deep), Err(Unreadable::TooDeep(1))));
    }
    assert!(matches!(
        open(format!("a: {}", "[".repeat(100_000))),
        Err(Unreadable::TooDeep(1) | Unreadable::Yaml { .. })
    ));
    let blocks = format!("location = /a {{ return 301 https://x.test/; }}\n{}", "a {\n".repeat(100));
    assert!(matches!(open(blocks), Err(Unreadable::TooDeep(34))));
    assert!(open("a: https://x.test/\n".repeat(500_000)).err().unwrap().is_too_large());
}

#[test]
fn a_dump_gives_the_table_of_links_in_each_databases_spelling() {
    let mysql = "/*!40101 SET NAMES utf8 */;\n\
        INSERT INTO `y_log` (`id`, `referrer`) VALUES (1,'https://mail.test/');\n\
        CREATE TABLE IF NOT EXISTS `y_url` (\n`keyword` varchar(9), `url` text, `title` text, `clicks` int(10), PRIMARY KEY (`keyword`));\n\
        INSERT INTO `y_url` VALUES (0x6142,'https://x.test/a;b','Pilot\\'s (new)',8),\n('b','https://x.test/b',NULL,0),('c','https://x.test/c');";
    assert_reads(
        mysql,
        &["5: /aB https://x.test/a;b 'Pilot's (new)' clicks=8", "6: /b https://x.test/b", "6: invalid_row"],
    );
    let sqlite = "PRAGMA foreign_keys=OFF;\nINSERT INTO links(slug,url,title) VALUES('a','https://x.test/','Pilot''s C:\\');";
    assert_reads(sqlite, &["2: /a https://x.test/ 'Pilot's C:\\'"]);
    let postgres = "--\n-- PostgreSQL database dump\nCOPY public.links (slug, url, title) FROM stdin;\na\thttps://x.test/\tit's\\tnew\nb\thttps://x.test/\t\\N\n\\.\n";
    assert_reads(postgres, &["4: /a https://x.test/ 'it's new'", "5: /b https://x.test/"]);
    assert!(matches!(
        open("INSERT INTO t (url) VALUES ('https://x.test/'),\n('cut"),
        Err(Unreadable::Sql { line: 2, .. })
    ));
}

#[test]
fn a_servers_plain_redirects_are_links_and_its_other_rules_fail() {
    assert_reads(
        "# moved\n/a https://x.test/a;\n~^/b/?$ \"https://x.test/b\";\n~^/c(.*) https://x.test/$1;",
        &["2: /a https://x.test/a", "3: /b https://x.test/b", "4: invalid_row"],
    );
    let nginx = "server {\n server_name go.test;\n location = /a { return 301 https://x.test/a$is_args$args; }\n \
        rewrite ^/b$ https://x.test/b? redirect;\n location /c {\n if ($mobile) {\n return 302 https://x.test/c;\n }\n }\n \
        location / { proxy_pass http://app.test; }\n}";
    assert_reads(
        nginx,
        &["3: go.test/a https://x.test/a 301 forwards", "4: go.test/b https://x.test/b", "7: invalid_row"],
    );
    let apache = "ErrorDocument 404 https://x.test/lost\nRedirectTemp /a\thttps://x.test/a#top\nRedirect permanent /b https://x.test/b?x\n\
        RewriteRule ^c\\.pdf$ https://x.test/c [R=301,L]\nRewriteCond %{HTTP_HOST} ^old\nRewriteRule ^d$ https://x.test/d [R]\n\
        RewriteRule ^(.*)$ index.php [L]\nRedirectMatch ^/e https://x.test/e";
    assert_reads(
        apache,
        &[
            "2: /a https://x.test/a#top forwards",
            "3: /b https://x.test/b?x 301",
            "4: /c.pdf https://x.test/c 301 forwards",
            "6: invalid_row",
            "8: invalid_row",
        ],
    );
    assert_reads(
        "go.test {\n\tredir /a https://x.test/a permanent\n}",
        &["2: go.test/a https://x.test/a 301"],
    );
}

#[test]
fn a_mail_address_names_the_flag_that_allows_it() {
    let problem = super::read("alias,url\na,mailto:ada@x.test").unwrap().remove(0).unwrap_err();
    assert!(problem.detail.ends_with("--allow-schemes mailto"), "{problem:?}");
}
