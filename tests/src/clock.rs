//! Wrong clocks for chosen processes, through the library in `clock.c`.

use std::{
    fs,
    os::unix::fs::symlink,
    path::PathBuf,
    process::Command,
    sync::{Arc, LazyLock},
};

use chrono::TimeDelta;
use tempfile::TempDir;

use crate::{process::give_to_unprivileged, program, run, scratch_dir};

static LIBRARY: LazyLock<Vec<u8>> = LazyLock::new(compile_library);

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
        fs::write(clock.library(), &*LIBRARY).unwrap();
        give_to_unprivileged(&clock.library());
        clock.set_offset(TimeDelta::zero());
        clock
    }

    /// Every process on this clock sees the jump at its next reading.
    pub fn set_offset(&self, offset: TimeDelta) {
        // With a rename there is no moment without an offset.
        let next = self.dir.path().join("next");
        symlink(offset.num_milliseconds().to_string(), &next).unwrap();
        fs::rename(next, self.file()).unwrap();
    }

    /// Puts the command on this clock, which must outlive its process.
    pub(crate) fn apply_to(&self, command: &mut Command) {
        command.env("LD_PRELOAD", self.library()).env("LINKSTONE_TEST_CLOCK", self.file());
    }

    fn library(&self) -> PathBuf {
        self.dir.path().join("clock.so")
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

fn compile_library() -> Vec<u8> {
    let dir = scratch_dir();
    fs::write(dir.path().join("clock.c"), include_str!("clock.c")).unwrap();
    run(program("cc").args(["-shared", "-fPIC", "-O2", "-o", "clock.so", "clock.c"]).current_dir(&dir));
    fs::read(dir.path().join("clock.so")).unwrap()
}
