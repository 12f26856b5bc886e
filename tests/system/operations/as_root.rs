//! An operator's command that is run by somebody other than the service's user.

use std::{
    fs,
    os::unix::fs::{MetadataExt, chown},
    path::Path,
};

use linkstone_tests::{Deployment, Linkstone, scratch_dir};
use rustix::process::geteuid;

/// A user who is not root. Whoever else runs the test can own nothing but their own files, and is that user.
fn service_user() -> u32 {
    if geteuid().is_root() { 65_534 } else { geteuid().as_raw() }
}

fn entries(dir: &Path) -> impl Iterator<Item = std::path::PathBuf> {
    fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).chain([dir.to_owned()])
}

#[track_caller]
fn assert_all_are_the_services(dir: &Path) {
    for path in entries(dir) {
        assert_eq!(path.metadata().unwrap().uid(), service_user(), "{path:?}");
    }
}

#[test]
fn every_file_that_it_leaves_belongs_to_the_services_user() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    server.admin.link("promo");
    assert!(server.terminate().success());
    let dir = deployment.data_dir();
    fs::remove_file(dir.join("projection.db")).unwrap();
    let elsewhere = scratch_dir();
    for path in entries(&dir).chain([elsewhere.path().to_owned()]) {
        chown(path, Some(service_user()), None).unwrap();
    }

    let archive = elsewhere.path().join("archive.zst").display().to_string();
    for command in [
        ["projection", "rebuild", "links"].as_slice(),
        &["projection", "rebuild", "clicks"],
        &["backup", &archive],
    ] {
        deployment.linkstone(command).run();
        assert_all_are_the_services(&dir);
    }
    let restored = elsewhere.path().join("data");
    Linkstone::new(&["restore", &archive, "--data-dir", restored.to_str().unwrap()]).run();
    assert_all_are_the_services(&restored);
}
