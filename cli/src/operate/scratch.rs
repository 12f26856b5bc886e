//! Where operator commands keep their temporary files.

use std::{
    env,
    path::{Path, PathBuf},
};

/// The data directory, which in a container with a read-only root is the only place that takes files. A command on
/// PostgreSQL may have none, and a restore may have yet to make it: then the system's place, or the one above it.
pub fn scratch_dir(data_dir: &Path) -> PathBuf {
    let system = env::temp_dir();
    let mut places = [data_dir, &system].into_iter().chain(data_dir.parent());
    places.find(|place| tempfile::tempfile_in(place).is_ok()).unwrap_or(data_dir).to_owned()
}
