//! Recording in the log that many links have expired at one moment.

use std::{fs, thread::sleep, time::Duration};

use chrono::{SecondsFormat, Utc};
use linkstone_tests::{scratch_dir, sleep_until};

use crate::{
    bulk,
    links::{self, LINKS},
    machine::{self, BOTH_CORES},
    report,
};

/// Long enough to import the links and to fill the search index.
const LIFETIME: Duration = Duration::from_secs(45);
const RECORDED: &str = "SELECT count(*) FROM events WHERE affects_redirects = 1 AND type = 'expired'";

pub fn run() {
    machine::pin_self(BOTH_CORES);
    report::table("Store | Links that expire | Until the log has them all, s");
    for (name, deployment) in links::empty_stores() {
        let (server, dir, expiry) = (deployment.serve(&[]), scratch_dir(), Utc::now() + LIFETIME);
        let (file, time) =
            (dir.path().join("links.csv"), expiry.to_rfc3339_opts(SecondsFormat::Millis, true));
        let rows = (0..LINKS).map(|n| format!("{},{},{time}\n", links::alias(n), links::destination(n)));
        fs::write(&file, format!("alias,destination,expires_at\n{}", String::from_iter(rows))).unwrap();
        links::import_command(&server, &file).measure();
        bulk::wait_for_search_index(&deployment, LINKS);
        assert!(Utc::now() < expiry, "the run does not count: the links expired while they were being made");

        sleep_until(expiry);
        let mut pauses = (0..1200).map(|_| sleep(Duration::from_millis(500)));
        assert!(
            pauses.any(|()| deployment.sql("links.db", RECORDED) == LINKS.to_string()),
            "some are never recorded"
        );
        println!("| {name} | {LINKS} | {:.1} |", (Utc::now() - expiry).as_seconds_f64());
    }
}
