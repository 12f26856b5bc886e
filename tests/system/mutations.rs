//! The patches behind `scripts/mutations`, which takes too long to run with every change.

use std::fs;

use linkstone_tests::{chaos::Rule, program, repository};

#[test]
#[ignore = "needs patch"]
fn every_patch_applies_and_names_a_rule() {
    let files = fs::read_dir(repository().join("tests/mutations")).unwrap();
    let patches: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    assert!(!patches.is_empty());
    for patch in patches {
        let mut dry_run = program("patch");
        dry_run.current_dir(repository()).args(["--dry-run", "--force", "--fuzz=0", "--strip=1", "--input"]);
        let output = dry_run.arg(&patch).output().unwrap();
        assert!(output.status.success(), "{patch:?}: {}", String::from_utf8_lossy(&output.stdout));

        let text = fs::read_to_string(&patch).unwrap();
        let rule = text.lines().find_map(|line| line.strip_prefix("Breaks: "));
        assert!(serde_json::from_value::<Rule>(rule.into()).is_ok(), "{patch:?} breaks {rule:?}");
    }
}
