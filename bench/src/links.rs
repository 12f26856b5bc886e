//! The links that every benchmark uses. Link number `n` is the same everywhere, so an answer can be checked.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    ops::Range,
    path::{Path, PathBuf},
};

use linkstone_tests::{ADMIN_TOKEN, Client, Deployment, Linkstone, Postgres, Server, scratch_dir};

/// How many links the redirect benchmarks serve.
pub const LINKS: usize = 100_000;

/// As many as one import takes.
pub const ROWS_PER_FILE: usize = 1_000_000;
const TOPICS: [&str; 7] =
    ["pricing", "release-notes", "spring-sale", "careers", "webinar", "handbook", "podcast"];

/// One of each kind, with every commit durable, and without Redis.
pub fn empty_stores() -> [(&'static str, Deployment); 2] {
    [
        ("SQLite", Deployment::embedded()),
        ("PostgreSQL", Deployment::on(Some(Postgres::start_durable()), None)),
    ]
}

/// Nine characters in no useful order, like a generated alias.
pub fn alias(n: usize) -> String {
    format!("{:09x}", n.wrapping_mul(0x9_e377_9b97) % (1 << 36))
}

pub fn destination(n: usize) -> String {
    format!("https://www.site{}.example/{}/{n}?utm_source=newsletter", n % 1000, TOPICS[n % TOPICS.len()])
}

pub fn write_csv(dir: &Path, numbers: impl Iterator<Item = usize>) -> PathBuf {
    let path = dir.join("links.csv");
    let mut file = BufWriter::new(File::create(&path).unwrap());
    writeln!(file, "alias,destination").unwrap();
    numbers.for_each(|n| writeln!(file, "{},{}", alias(n), destination(n)).unwrap());
    file.flush().unwrap();
    path
}

pub fn import_command(server: &Server, file: &Path) -> Linkstone {
    Linkstone::new(&["import", file.to_str().unwrap(), "--url", &server.url(), "--token", ADMIN_TOKEN])
}

pub fn import(server: &Server, numbers: impl Iterator<Item = usize>) {
    let dir = scratch_dir();
    import_command(server, &write_csv(dir.path(), numbers)).measure();
}

/// New aliases fall evenly among these, as they do in a store that has grown by creates.
pub fn import_with_generated_aliases(server: &Server, count: usize) {
    let dir = scratch_dir();
    let (file, rows) = (dir.path().join("urls.csv"), (0..count).map(|n| destination(n) + "\n"));
    fs::write(&file, format!("destination\n{}", String::from_iter(rows))).unwrap();
    import_command(server, &file).measure();
}

/// Fills a store whose import is not what is measured. Sorted by alias, a file rewrites far fewer index pages.
pub fn fill(server: &Server, numbers: Range<usize>) {
    for start in numbers.clone().step_by(ROWS_PER_FILE) {
        let mut file = Vec::from_iter(start..numbers.end.min(start + ROWS_PER_FILE));
        file.sort_by_cached_key(|&n| alias(n));
        import(server, file.into_iter());
    }
}

/// The log and the read model of an embedded store whose server has stopped.
pub fn bytes_on_disk(deployment: &Deployment) -> u64 {
    let size = |file| fs::metadata(deployment.data_dir().join(file)).unwrap().len();
    size("links.db") + size("projection.db")
}

/// The sum of every link's clicks, as its owner sees them.
pub fn total_clicks(admin: &Client) -> u64 {
    let (mut total, mut cursor) = (0, Some(String::new()));
    while let Some(after) = cursor {
        let page = admin.get(&format!("/v1/links?limit=1000&cursor={after}")).expect(200).json();
        total += page["links"]
            .as_array()
            .unwrap()
            .iter()
            .map(|link| link["clicks"].as_u64().unwrap())
            .sum::<u64>();
        cursor = page["next_cursor"].as_str().map(str::to_owned);
    }
    total
}

pub fn id(admin: &Client, n: usize) -> String {
    let page = linkstone_tests::eventually_some("the link is listed", || {
        Some(admin.get(&format!("/v1/links?alias={}", alias(n))).json())
            .filter(|page| page["links"][0].is_object())
    });
    page["links"][0]["id"].as_str().unwrap().to_owned()
}
