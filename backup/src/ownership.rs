//! A backup's files belong to whoever owns its directory, also if root has written them. Otherwise `sudo linkstone promote`
//! could lock the service's own user out.

use std::{
    fs::File,
    io,
    os::unix::fs::{MetadataExt, fchown},
    path::Path,
};

use rustix::{
    fs::{Mode, OFlags, openat},
    process::geteuid,
};

/// Hands over an object that was just written, and its folder.
pub(crate) fn give_to_directory_owner(dir: &Path, name: &str) -> io::Result<()> {
    if !geteuid().is_root() {
        return Ok(());
    }
    let mut file = File::open(dir)?;
    let owner = file.metadata()?;
    // One step at a time, so that a symbolic link cannot lead root to another file.
    for part in name.split('/') {
        file =
            openat(&file, part, OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?.into();
        if file.metadata()?.uid() != owner.uid() {
            fchown(&file, Some(owner.uid()), Some(owner.gid()))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::{
        fs,
        os::unix::fs::{chown, symlink},
    };

    use super::*;

    #[test]
    fn an_object_belongs_to_the_directorys_owner_and_a_linked_file_does_not() {
        let (dir, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        if geteuid().is_root() {
            chown(&dir, Some(65534), Some(65534)).unwrap();
        }
        fs::create_dir(dir.path().join("log")).unwrap();
        symlink(&elsewhere, dir.path().join("base")).unwrap();
        for name in ["log/1", "base/1"] {
            fs::write(dir.path().join(name), "").unwrap();
            give_to_directory_owner(dir.path(), name).ok();
        }
        let owner = |name| dir.path().join(name).metadata().unwrap().uid();
        assert_eq!(["log", "log/1"].map(owner), [owner("."); 2]);
        assert_eq!(owner("base/1"), geteuid().as_raw());
    }
}
