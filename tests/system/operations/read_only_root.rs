//! A container's root is read-only, so the data directory is the only place for temporary files.

use std::fs;

use linkstone_tests::{Deployment, eventually_eq, on_both_deployments, scratch_dir};

on_both_deployments!(verify_and_a_piped_restore_need_no_system_temporary_directory);

fn verify_and_a_piped_restore_need_no_system_temporary_directory(source: &Deployment) {
    let (server, volume) = (source.serve(&[]), scratch_dir());
    let link = server.admin.link("promo");
    server.visitor.visit("promo").expect_redirect(&link);
    eventually_eq(|| server.admin.clicks(&link), 1);
    let nowhere = volume.path().join("missing");
    let data_dir = if source.is_embedded() { source.data_dir() } else { server.default_data_dir() };

    let verify = source.linkstone(&["projection", "verify"]).env("LINKSTONE_DATA_DIR", &data_dir);
    assert_eq!(verify.env("TMPDIR", &nowhere).json()["raw_clicks"], 1);
    let mut names = fs::read_dir(&data_dir).unwrap().map(|entry| entry.unwrap().file_name());
    assert!(!names.any(|name| name.to_string_lossy().starts_with("verify-")));

    let restore = r#""$0" backup - | env -i TMPDIR="$TMPDIR" "$0" restore - --data-dir "$TARGET" $FLAGS"#;
    for (target, flags) in [(volume.path().join("new"), ""), (nowhere.join("deeper"), "--dry-run")] {
        let pipe = source.linkstone(&[]).under("sh", &["-c", restore]);
        let report = pipe.env("TMPDIR", &nowhere).env("TARGET", target).env("FLAGS", flags).run();
        assert!(report.contains("1 link, "), "{report}");
    }
}
