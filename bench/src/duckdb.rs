//! The baseline for reports: DuckDB, on a Parquet file of the same clicks that it has sorted and written itself.

use std::{
    io::{BufWriter, Write},
    process::{Command, Stdio},
};

use linkstone_domain::click::Dimension;
use tempfile::TempDir;

use crate::{audience::Clicks, report::median};

pub struct DuckDb(TempDir);

impl DuckDb {
    pub fn load(clicks: Clicks) -> Self {
        let duckdb = Self(TempDir::new().unwrap());
        let texts: String = Dimension::ALL.iter().map(|it| format!(", '{}': 'TEXT'", it.name())).collect();
        let copy = format!(
            "COPY (FROM read_csv('/dev/stdin', header = false, auto_detect = false,
                columns = {{'link': 'UUID', 'quarter': 'INT', 'visitor': 'UINTEGER'{texts}}})
             ORDER BY link, quarter) TO 'clicks.parquet'"
        );
        let mut child = duckdb
            .command()
            .args(["-c", &copy])
            .stdin(Stdio::piped())
            .spawn()
            .expect("duckdb is on the PATH");
        let mut csv = BufWriter::new(child.stdin.take().unwrap());
        for batch in clicks.batches() {
            for click in &batch.clicks {
                let visitor = click.visitor.map_or(0, u32::from);
                write!(csv, "{},{},{visitor}", click.link, click.at_ms / 900_000).unwrap();
                batch.texts.texts(&click.values).iter().for_each(|(_, text)| write!(csv, ",{text}").unwrap());
                writeln!(csv).unwrap();
            }
        }
        drop(csv);
        assert!(child.wait().unwrap().success());
        duckdb
    }

    pub fn file_bytes(&self) -> u64 {
        std::fs::metadata(self.0.path().join("clicks.parquet")).unwrap().len()
    }

    /// The breakdowns and the top links by the faster of two queries, and then the visitors of each day.
    pub fn report_ms(&self, filter: &[(&str, &str)], rounds: usize) -> f64 {
        let conditions: String =
            filter.iter().map(|(name, value)| format!(" AND {name} = '{value}'")).collect();
        let from = format!("FROM 'clicks.parquet' WHERE true{conditions}");
        let mut keys =
            Vec::from_iter(Dimension::ALL.iter().map(|it| it.name()).filter(|name| *name != "destination"));
        keys.push("link");
        let each = keys.iter().map(|key| {
            format!("(SELECT {key}::TEXT, count(*) {from} GROUP BY {key} ORDER BY 2 DESC LIMIT 100)")
        });
        let one_by_one = Vec::from_iter(each).join(" UNION ALL ");
        let sets = keys.join(", ");
        let one_pass = format!(
            "SELECT {sets}, count(*) AS n {from} GROUP BY GROUPING SETS ({sets}) ORDER BY n DESC LIMIT 1000"
        );
        let visitors = format!("SELECT quarter // 96, count(*), count(DISTINCT visitor) {from} GROUP BY 1");
        let [one_by_one, one_pass, visitors] =
            [one_by_one, one_pass, visitors].map(|query| self.query_ms(&query, rounds));
        one_by_one.min(one_pass) + visitors
    }

    /// By DuckDB's own timer, so that its start does not count.
    fn query_ms(&self, query: &str, rounds: usize) -> f64 {
        let mut command = self.command();
        command.args(["-c", "SET parquet_metadata_cache = true", "-c", ".timer on", "-c", ".mode trash"]);
        for _ in 0..rounds {
            command.args(["-c", query]);
        }
        let output = command.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let printed = String::from_utf8(output.stdout).unwrap();
        let seconds = printed
            .lines()
            .filter_map(|line| line.split_once("real ")?.1.split(' ').next()?.parse::<f64>().ok());
        median(seconds) * 1e3
    }

    fn command(&self) -> Command {
        let mut command = Command::new("duckdb");
        command.current_dir(self.0.path());
        command
    }
}
