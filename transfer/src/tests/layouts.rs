//! Each tool's file, from `fixtures/`.

use super::{open, summary};
use crate::Layout;

macro_rules! layouts {
    ($($test:ident: $file:literal is $layout:ident with $rows:expr;)*) => {$(
        #[test]
        fn $test() {
            let file = include_str!(concat!("../../fixtures/", $file));
            assert_eq!(open(file).unwrap().kind(), Layout::$layout.as_str());
            assert_eq!(summary(file), $rows);
        }
    )*};
}

layouts! {
    bitly_has_two_aliases_and_counts_clicks_once: "bitly.csv" is Bitly with [
        "2: links.test/tides https://harbour.test/tides?year=2023 'Tides, by month' [sea] created=2023-05-06T08:15 clicks=1408",
        "2: bit.ly/2Zq7RtB https://harbour.test/tides?year=2023 'Tides, by month' [sea] created=2023-05-06T08:15",
        "3: bit.ly/9Hc4WvA https://harbour.test/fees created=2023-06-07T09:00 disabled clicks=3",
    ];
    shlink_codes_are_percent_decoded: "shlink.csv" is Shlink with [
        "2: links.test/fähre https://harbour.test/ferry forwards 'Ferry ⛴' [sea|north, south] created=2023-05-06T08:15 clicks=41",
    ];
    older_shlink_has_only_short_urls: "shlink-old.csv" is Shlink with [
        "2: links.test/Xy7 https://harbour.test/ferry forwards created=2023-05-06T08:15",
    ];
    shlink_import_layout: "shlink-import.csv" is ShlinkImport with [
        "2: links.test/ferry https://harbour.test/ferry forwards 'Ferry' [sea|boats]",
        "3: /? https://harbour.test/fees forwards",
    ];
    shlink_limits_and_starts_arrive: "shlink.json" is Shlink with [
        "2: links.test/regatta https://harbour.test/regatta 'Regatta' [sea] created=2023-05-06T08:15 expires=2023-08-01T00:00 clicks=9",
        "3: win.test/raffle https://harbour.test/raffle forwards created=2023-05-06T08:15 visits=100",
        "4: links.test/launch https://harbour.test/launch forwards created=2023-05-06T08:15 starts=2050-01-01T00:00",
    ];
    yourls_table: "yourls.csv" is Yourls with [
        "2: /2f https://harbour.test/fees 'Fees' created=2023-05-06T08:15 clicks=5",
    ];
    yourls_plugin_wraps_aliases_in_slashes: "yourls-plugin.csv" is Yourls with [
        "2: /2f https://harbour.test/fees clicks=5",
    ];
    yourls_api_in_a_folder: "yourls.json" is Yourls with [
        "2: links.test/2f https://harbour.test/fees 'Fees' created=2023-05-06T08:15 clicks=5",
    ];
    kutt_passwords_arrive_disabled: "kutt.json" is Kutt with [
        "2: links.test/crew https://harbour.test/crew 'Crew list' created=2023-05-06T08:15 password disabled clicks=4 !arrives_disabled",
        "3: win.test/berth https://harbour.test/berths created=2023-05-06T08:15 expires=2045-03-01T12:00",
    ];
    dub_guards_its_cells: "dub.csv" is Dub with [
        "2: links.test/maps/east https://harbour.test/east forwards [@pilots|sea] created=2023-05-06T08:15 clicks=17",
    ];
    chhoto_zero_is_never: "chhoto.json" is Chhoto with [
        "1: /calm-heron https://harbour.test/birds 'Birds' clicks=2",
        "2: /buoy https://harbour.test/buoys expires=2045-01-01T00:00",
    ];
    sink: "sink.json" is Sink with [
        "2: /dock https://harbour.test/dock 'Dry dock' [sea] created=2023-05-06T08:15 expires=2045-01-01T00:00",
    ];
    a_later_row_settles_a_spreadsheets_dates: "spreadsheet.csv" is Other with [
        "4: /cafe https://harbour.test/cafe 'Café' expires=2045-04-03T00:00",
        "6: /? https://harbour.test/map?at=1,2 'Map' expires=2045-12-25T00:00",
    ];
    a_list_keeps_its_commas: "urls.txt" is UrlList with [
        "2: /? https://harbour.test/map?at=1,2",
        "4: /? https://harbour.test/fees",
    ];
}

#[test]
fn shlinks_csv_warns_that_it_has_no_expiry() {
    let notes = open(include_str!("../../fixtures/shlink.csv")).unwrap().notes();
    assert!(notes[0].contains("expired links arrive live"), "{notes:?}");
}

#[test]
fn bitlys_archived_links_and_expiries_are_not_lost() {
    let file =
        "bitlink,long_url,status,expiration_at\nbit.ly/a,https://x.test/,Archived,2045-01-01T00:00:00+0000";
    assert_eq!(summary(file), ["2: bit.ly/a https://x.test/ expires=2045-01-01T00:00 !not_imported"]);
    assert_eq!(
        summary("bitlink,long_url,archived\nbit.ly/a,https://x.test/,true"),
        ["2: bit.ly/a https://x.test/ !not_imported"]
    );
}

#[test]
fn only_yourls_keeps_its_titles_as_html() {
    let row = "a,https://x.test/,Tom &amp; Jerry&#8217;s,";
    assert_eq!(
        summary(format!("keyword,url,title,timestamp\n{row}")),
        ["2: /a https://x.test/ 'Tom & Jerry’s'"]
    );
    assert_eq!(
        summary(format!("alias,url,title,tags\n{row}")),
        ["2: /a https://x.test/ 'Tom &amp; Jerry&#8217;s'"]
    );
}
