//! Finds the `linkstone` binary under test.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

/// `LINKSTONE_TEST_BINARY` if set; else the binary of this program's own Cargo profile, brought up to date first.
pub fn binary() -> &'static Path {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| match env::var_os("LINKSTONE_TEST_BINARY") {
        Some(path) => repository().join(path),
        None => build(),
    });
    &BINARY
}

/// The top of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the crate is inside the workspace")
}

/// `target/debug` or the like.
pub(crate) fn profile_dir() -> PathBuf {
    let mut dir = env::current_exe().expect("the path of this program");
    dir.pop();
    if dir.ends_with("deps") || dir.ends_with("examples") {
        dir.pop();
    }
    dir
}

/// Cargo builds a binary only for the tests of its own package, so without this the tests could run an old one.
fn build() -> PathBuf {
    let dir = profile_dir();
    let profile = if dir.ends_with("debug") { "dev".as_ref() } else { dir.file_name().unwrap() };
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(repository()).args(["build", "--quiet", "--bin", "linkstone"]);
    cargo.args(cfg!(feature = "eventstore").then_some("--features=eventstore"));
    cargo.arg("--profile").arg(profile).arg("--target-dir").arg(dir.parent().unwrap());
    // Naming a test gives dependencies the features that `cargo test` gave them, so that none is built twice.
    if env::current_exe().is_ok_and(|this| this.parent() == Some(&dir.join("deps"))) {
        cargo.args(["--test", "system"]);
    }
    // Cargo set these for this program. Build scripts watch them, so passing them on would rebuild dependencies.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    assert!(cargo.status().expect("cargo starts").success(), "linkstone does not build");
    dir.join("linkstone")
}
