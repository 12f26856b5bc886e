//! Random clicks, filters and zones: reports against DuckDB's queries over the exported Parquet, which has its own reader
//! and its own time zones.

use std::{collections::BTreeMap, fs, path::Path};

use chrono::{Days, NaiveDate};
use linkstone_domain::click::{ByDimension, Dimension};
use linkstone_tests::{program, repository, run};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::*;

const ZONES: [&str; 5] = ["UTC", "Europe/Berlin", "Asia/Kathmandu", "America/St_Johns", "Pacific/Kiritimati"];
const WORDS: [&str; 4] = ["zürich, \"ch\"", "mobile", "other", "unknown"];
/// Both Berlin and St John's change their clocks in these 60 days.
const FIRST_DAY: NaiveDate = NaiveDate::from_ymd_opt(2025, 2, 20).unwrap();
const DAYS: u64 = 60;
const ALL_DAYS: &str = "from=2025-02-01&to=2025-05-01";
const CLICKS: usize = 20_000;

#[test]
#[ignore = "needs DuckDB"]
fn reports_equal_duckdb_on_sqlite() {
    compare(&Deployment::embedded());
}

#[test]
#[ignore = "needs DuckDB, PostgreSQL and Redis"]
fn reports_equal_duckdb_on_postgres() {
    compare(&Deployment::cluster());
}

fn compare(deployment: &Deployment) {
    let server = deployment.serve(&["--click-retention", "36500d", "--hourly-retention", "36500d"]);
    let admin = &server.admin;
    let links = Vec::from_iter(
        (0..12).map(|n| admin.link_with(&format!("l{n}"), json!({"tags": [format!("t{}", n % 3)]}))),
    );
    let mut random = StdRng::seed_from_u64(1);
    let clicks = Vec::from_iter((0..CLICKS).map(|_| random_click(&links, &mut random)));
    let people = clicks.iter().filter(|click| !click.is_bot).count();
    clicks.chunks(2000).for_each(|clicks| append_clicks(deployment, clicks.to_vec()));
    eventually_eq(|| report(admin, ALL_DAYS)["total"].clone(), people);

    let dir = server.working_dir();
    let download = |name: &str, query: &str| {
        fs::write(dir.join(name), admin.get(&format!("/v1/analytics/clicks?{query}")).expect(200).body)
            .unwrap();
    };
    download("all.parquet", &format!("format=parquet&{ALL_DAYS}"));
    download("all.csv", ALL_DAYS);
    let columns = "SELECT column_name, column_type FROM (DESCRIBE FROM 'all.parquet')";
    let types = ask(dir, &format!("SELECT json_group_object(column_name, column_type) FROM ({columns})"));
    assert_eq!(
        [&types["link_id"], &types["at"], &types["os"]],
        ["VARCHAR", "TIMESTAMP WITH TIME ZONE", "VARCHAR"]
    );
    assert_eq!(ask(dir, "SELECT count(*) FROM (FROM 'all.parquet' EXCEPT FROM 'all.csv')"), 0);

    // The file must be right itself, or it could share a mistake with the reports.
    let of_people = clicks.iter().filter(|click| !click.is_bot && click.texts[Dimension::Os] == WORDS[0]);
    let quarters: i64 = of_people.map(|click| click.at_ms / 900_000).sum();
    let select = format!(
        "SELECT sum(clicks * (epoch_ms(\"at\") // 900000)) FROM 'all.parquet' WHERE os = '{}'",
        WORDS[0]
    );
    assert_eq!(ask(dir, &select), quarters);

    let dimensions = Vec::from_iter(Dimension::ALL.iter().filter(|it| **it != Dimension::Destination));
    for round in 0..24 {
        let zone = ZONES.choose(&mut random).unwrap();
        let from = FIRST_DAY + Days::new(random.random_range(0..DAYS - 5));
        let to = from + Days::new(random.random_range(1..30));
        let mut query = format!("bucket=day&tz={zone}&from={from}&to={to}");
        let day = format!("CAST(timezone('{zone}', \"at\") AS DATE)");
        let mut condition = format!("{day} >= '{from}' AND {day} < '{to}'");
        for dimension in dimensions.sample(&mut random, round % 3) {
            let word = WORDS.choose(&mut random).unwrap();
            query += &format!(
                "&{}={}",
                dimension.name(),
                String::from_iter(url::form_urlencoded::byte_serialize(word.as_bytes()))
            );
            condition += &format!(" AND {} = '{word}'", dimension.name());
        }
        let mut of_link = None;
        if round % 4 == 1 {
            query += "&tag=t0";
            let ids = Vec::from_iter(links.iter().step_by(3).map(|link| link.id.as_str()));
            condition += &format!(" AND link_id IN ('{}')", ids.join("', '"));
        } else if round % 4 == 2 {
            of_link = links.choose(&mut random);
            query += &format!("&link_id={}", of_link.unwrap().id);
            condition += &format!(" AND link_id = '{}'", of_link.unwrap().id);
        }
        let answer = match of_link {
            Some(link) => admin.get(&link.route(&format!("/analytics?{query}"))).expect(200).json(),
            None => report(admin, &format!("{query}&top=20")),
        };

        let mut ours = BTreeMap::new();
        let buckets = answer["buckets"].as_array().unwrap().iter().filter(|bucket| bucket["clicks"] != 0);
        let start = format!(
            "strftime(timezone('UTC', timezone('{zone}', CAST({day} AS TIMESTAMP))), '%Y-%m-%dT%H:%M:%SZ')"
        );
        ours.insert(start, clicks_by("start", buckets));
        if of_link.is_none() {
            ours.insert(
                "link_id".to_owned(),
                clicks_by("id", answer["top_links"].as_array().unwrap().iter()),
            );
        }
        for dimension in Dimension::ALL.iter().filter(|it| of_link.is_some() || dimensions.contains(it)) {
            ours.insert(dimension.name().to_owned(), answer[dimension.described().plural].clone());
        }
        let rows = format!("FROM 'all.parquet' WHERE {condition}");
        let sums = ours.keys().map(|key| {
            format!("(SELECT coalesce(json_group_object(k, n), '{{}}') FROM (SELECT {key} AS k, sum(clicks) AS n {rows} GROUP BY k))")
        });
        let theirs = ask(dir, &format!("SELECT json_array({})", Vec::from_iter(sums).join(", ")));
        assert_eq!(json!(Vec::from_iter(ours.values())), theirs, "{query}");

        download("some.parquet", &format!("format=parquet&{query}"));
        let totals = format!(
            "(SELECT coalesce(sum(clicks), 0) FROM 'some.parquet'), (SELECT count(*) FROM (FROM 'some.parquet' EXCEPT {rows}))"
        );
        assert_eq!(ask(dir, &format!("SELECT json_array({totals})")), json!([answer["total"], 0]), "{query}");
    }
}

fn random_click(links: &[Link], random: &mut StdRng) -> Click {
    let first_ms = FIRST_DAY.and_time(Default::default()).and_utc().timestamp_millis();
    let click = Click {
        link: links.choose(random).unwrap().id.parse().unwrap(),
        at_ms: first_ms + random.random_range(0..DAYS as i64 * 86_400_000),
        is_bot: random.random_ratio(1, 10),
        visitor: random.random_range(0..60),
        texts: ByDimension::from_fn(|_| *WORDS.choose(random).unwrap()),
    };
    click.with(Dimension::Destination, ["1", "unknown"].choose(random).unwrap())
}

fn clicks_by<'v>(key: &str, rows: impl Iterator<Item = &'v Value>) -> Value {
    rows.map(|row| (row[key].as_str().unwrap(), row["clicks"].clone())).collect()
}

/// The one value that a query gives, as JSON.
fn ask(dir: &Path, select: &str) -> Value {
    let installed = repository().join("target/tools/duckdb/bin/duckdb");
    let mut duckdb = program(if installed.exists() { installed.to_str().unwrap() } else { "duckdb" });
    let script = format!("SET autoinstall_known_extensions = false; {select}");
    serde_json::from_str(&run(duckdb.current_dir(dir).args(["-list", "-noheader", "-c", &script]))).unwrap()
}
