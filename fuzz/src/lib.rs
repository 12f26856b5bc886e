//! What must hold for any input to the parsers that Linkstone has of its own.
//!
//! Each target has a folder in `cases/`, from which the fuzzer starts, and which the tests replay.

mod files;
mod stored;
mod visits;

/// Panics if a rule is broken. Returns `None` if the parser refused the input.
pub type Check = fn(&[u8]) -> Option<()>;

pub const TARGETS: [(&str, Check); 11] = [
    ("archives", files::archive),
    ("click-batches", stored::click_batch),
    // One check, with a start for each of the importer's own parsers.
    ("imports", files::import),
    ("import-directives", files::import),
    ("import-sql", files::import),
    ("import-trees", files::import),
    ("languages", visits::languages),
    ("paths", visits::path_and_query),
    ("redis-values", stored::redis_value),
    ("rules", visits::rules),
    ("spool", stored::spool_file),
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
