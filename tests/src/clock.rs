//! Wrong clocks for chosen processes, through libfaketime.

use std::{
    env::consts::ARCH,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use chrono::TimeDelta;
use tempfile::TempDir;

use crate::{process::give_to_unprivileged, scratch_dir};

/// A wall clock that runs at an offset from the true one. The monotonic clock stays true, as it does when someone sets
/// a machine's time. Clones are the same clock.
#[derive(Clone)]
pub struct FakeClock {
    dir: Arc<TempDir>,
}

impl FakeClock {
    /// A clock that is right until [`Self::set_offset`].
    pub fn new() -> Self {
        let clock = Self { dir: Arc::new(scratch_dir()) };
        give_to_unprivileged(clock.dir.path());
        clock.set_offset(TimeDelta::zero());
        clock
    }

    /// Every process on this clock sees the jump at its next reading.
    pub fn set_offset(&self, offset: TimeDelta) {
        // The rename keeps a process from reading half a file.
        let next = self.dir.path().join("next");
        fs::write(&next, format!("{:+.3}\n", offset.as_seconds_f64())).unwrap();
        give_to_unprivileged(&next);
        fs::rename(next, self.file()).unwrap();
    }

    /// Puts the command on this clock, which must outlive its process.
    pub(crate) fn apply_to(&self, command: &mut Command) {
        command.env("LD_PRELOAD", library()).env("FAKETIME_TIMESTAMP_FILE", self.file());
        command.envs(
            ["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC", "NO_FAKE_STAT"].map(|name| (name, "1")),
        );
        // With this workaround on, a timed wait on the monotonic clock returns at once.
        command.env("FAKETIME_FORCE_MONOTONIC_FIX", "0");
    }

    fn file(&self) -> PathBuf {
        self.dir.path().join("offset")
    }
}

impl Default for FakeClock {
    fn default() -> Self {
        Self::new()
    }
}

/// The loader only warns about a missing library, and the test would then run on the true clock.
fn library() -> String {
    let path = format!("/usr/lib/{ARCH}-linux-gnu/faketime/libfaketimeMT.so.1");
    assert!(
        Path::new(&path).exists(),
        "libfaketime is not installed; scripts/test installs what the tests need"
    );
    path
}
