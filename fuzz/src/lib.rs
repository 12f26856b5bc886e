//! What must hold for any input to the parsers that Linkstone has of its own.
//!
//! Each target has a folder in `cases/`, from which the fuzzer starts, and which the tests replay.

mod files;
mod stored;
mod typed;
mod visits;

// These stand alone. Their crates are a binary and the whole server, which would take minutes more to build.
#[path = "../../server/src/http2/frames.rs"]
pub mod frames;
#[path = "../../cli/src/client/prove/statement.rs"]
pub mod statement;
#[path = "../../cli/src/when.rs"]
pub mod when;

/// Panics if a rule is broken. Returns `None` if the parser refused the input.
pub type Check = fn(&[u8]) -> Option<()>;

pub const TARGETS: &[(&str, Check)] = &[
    ("archives", files::archive),
    ("backup-segments", files::backup_segment),
    ("click-batches", stored::click_batch),
    ("codes", typed::code),
    ("events", stored::event),
    ("fact-segments", stored::fact_segment),
    ("feed-segments", stored::feed_segment),
    ("forms", visits::form_and_hops),
    ("http2-frames", visits::http2_frames),
    // One check, with a start for each of the importer's own parsers.
    ("imports", files::import),
    ("import-directives", files::import),
    ("import-sql", files::import),
    ("import-trees", files::import),
    ("languages", visits::languages),
    ("lease-journals", stored::lease_journal),
    ("logos", files::logo),
    ("paths", visits::path_and_query),
    ("redis-values", stored::redis_value),
    ("rules", visits::rules),
    ("run-pages", stored::run_page),
    ("spool", stored::spool_file),
    ("statements", files::statement),
    ("translations", files::translation),
    ("values", typed::value),
];

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    /// A target that accepts none of its cases would only ever try its parser's first check.
    #[test]
    fn every_case_passes_and_each_target_accepts_some() {
        for (name, check) in super::TARGETS {
            let cases = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("cases").join(name)).unwrap();
            let accepted = cases.filter_map(|case| check(&fs::read(case.unwrap().path()).unwrap()));
            assert_ne!(accepted.count(), 0, "{name}");
        }
    }
}
