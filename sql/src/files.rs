//! The files of an embedded store belong to whoever owns its directory, also if root has made them. Otherwise one
//! operator's command under `sudo` would lock the service's own user out.

use std::{
    fs::File,
    io,
    os::unix::fs::{MetadataExt, fchown},
    path::Path,
};

const ROOT: u32 = 0;

/// Makes an empty file, unless there is one. SQLite gives the files beside a database the same owner by itself.
pub(crate) fn create_if_missing(path: &Path) -> io::Result<()> {
    // Only a file that this call has made is given away, so a symbolic link cannot lead root to another.
    match File::create_new(path) {
        Ok(file) => give_to_directory_owner(&file, path),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        Err(error) => Err(error),
    }
}

fn give_to_directory_owner(file: &File, path: &Path) -> io::Result<()> {
    let Some(directory) = path.parent().and_then(|parent| parent.metadata().ok()) else { return Ok(()) };
    if file.metadata()?.uid() == ROOT && directory.uid() != ROOT {
        // A root that may not do this, as in a container, is nobody's superior.
        fchown(file, Some(directory.uid()), Some(directory.gid())).ok();
    }
    Ok(())
}
