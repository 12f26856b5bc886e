//! What a power cut would have left of a server's files, at any moment of a run that strace has recorded.
//!
//! A write lasts once its file has been synced. A change of names lasts once its directory has been, and a new name also
//! with its file, as on ext4, XFS and Btrfs. Of all else, any sectors may have reached the disk, in any order.

mod trace;

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use self::trace::{Call, Traced};
use crate::{Linkstone, Response, Server, eventually_some, scratch_dir};

const SECTOR_BYTES: usize = 512;

/// A line number of the trace. What ended on an earlier line has happened.
pub type Moment = usize;
/// Each file's content, by its path in the data directory.
pub type Files = BTreeMap<PathBuf, Vec<u8>>;
type Inode = usize;

/// Records one run of a server whose data directory does not exist yet.
pub struct Recorder {
    data_dir: PathBuf,
    dir: TempDir,
}

pub struct Recording {
    changes: Vec<Change>,
    sent: Vec<(Moment, Vec<u8>)>,
    pub end: Moment,
}

struct Change {
    effect: Effect,
    made: Moment,
    synced: Option<Moment>,
}

enum Effect {
    Write {
        inode: Inode,
        offset: usize,
        bytes: Vec<u8>,
    },
    Resize {
        inode: Inode,
        length: usize,
    },
    /// A creation has no `from`, and a removal no `to`.
    Name {
        inode: Inode,
        from: Option<PathBuf>,
        to: Option<PathBuf>,
    },
}

impl Recorder {
    pub fn new(data_dir: PathBuf) -> Self {
        Self { data_dir, dir: scratch_dir() }
    }

    pub fn start(&self, serve: Linkstone) -> Server {
        let output = format!("--output={}", self.dir.path().join("trace").display());
        serve.under("strace", &[&trace::OPTIONS[..], &[&output]].concat()).start()
    }

    /// Stops the server, and checks that the recording accounts for every byte of its files.
    pub fn stop(self, server: &Server) -> Recording {
        assert!(server.terminate().success());
        let text = eventually_some("the trace is complete", || {
            let text = fs::read_to_string(self.dir.path().join("trace")).unwrap();
            trace::has_exit_of(&text, server.id()).then_some(text)
        });
        let recording = Recording::new(trace::parse(&text, &self.data_dir), text.lines().count());
        let (recorded, real) = (recording.files_at(recording.end, || true), read_files(&self.data_dir));
        assert!(recorded.keys().eq(real.keys()), "recorded {:?}, found {:?}", recorded.keys(), real.keys());
        for (path, content) in real {
            assert!(recorded[&path] == content, "the trace has missed a write to {}", path.display());
        }
        recording
    }
}

impl Recording {
    fn new(calls: Vec<Traced>, end: Moment) -> Self {
        let mut recording = Self { changes: Vec::new(), sent: Vec::new(), end };
        let (mut inodes, mut lengths) = (HashMap::<PathBuf, Inode>::new(), Vec::<usize>::new());
        for Traced { call, began, ended } in calls {
            let mut note = |effect| recording.changes.push(Change { effect, made: ended, synced: None });
            match call {
                Call::Create { path, truncates } => match inodes.get(&path) {
                    Some(&inode) if truncates => {
                        lengths[inode] = 0;
                        note(Effect::Resize { inode, length: 0 });
                    }
                    Some(_) => {}
                    None => {
                        inodes.insert(path.clone(), lengths.len());
                        note(Effect::Name { inode: lengths.len(), from: None, to: Some(path) });
                        lengths.push(0);
                    }
                },
                Call::Write { path, offset, mut bytes } => {
                    let Some(&inode) = inodes.get(&path) else { continue };
                    let mut offset = offset.unwrap_or(lengths[inode]);
                    lengths[inode] = lengths[inode].max(offset + bytes.len());
                    while !bytes.is_empty() {
                        let rest = bytes.split_off(bytes.len().min(SECTOR_BYTES - offset % SECTOR_BYTES));
                        let next_offset = offset + bytes.len();
                        note(Effect::Write { inode, offset, bytes });
                        (offset, bytes) = (next_offset, rest);
                    }
                }
                Call::Resize { path, length } => {
                    let Some(&inode) = inodes.get(&path) else { continue };
                    lengths[inode] = length;
                    note(Effect::Resize { inode, length });
                }
                Call::Move { from, to } => {
                    let Some(inode) = inodes.remove(&from) else { continue };
                    inodes.extend(to.clone().map(|to| (to, inode)));
                    note(Effect::Name { inode, from: Some(from), to });
                }
                Call::Sync { path } => {
                    // A write that ends while a sync runs may not be part of it.
                    let earlier = recording.changes.iter_mut().filter(|change| change.made < began);
                    for change in
                        earlier.filter(|change| change.effect.is_synced_by(&path, inodes.get(&path)))
                    {
                        change.synced.get_or_insert(ended);
                    }
                }
                Call::Send { bytes } => recording.sent.push((began, bytes)),
            }
        }
        recording
    }

    /// When the server began to send this answer. Its body, or else its `Location`, must be in no earlier one.
    #[track_caller]
    pub fn moment_of(&self, answer: &Response) -> Moment {
        let text = match answer.header("location") {
            Some(url) if answer.body.is_empty() => format!("location: {url}\r\n").into_bytes(),
            _ => answer.body.clone(),
        };
        let sent = self.sent.iter().find(|(_, bytes)| bytes.windows(text.len()).any(|window| window == text));
        sent.unwrap_or_else(|| panic!("the trace lacks {answer:?}")).0
    }

    /// The files after a power cut. `reached_disk` decides for each change that had not been synced.
    pub fn files_at(&self, cut: Moment, mut reached_disk: impl FnMut() -> bool) -> Files {
        let (mut names, mut contents) = (BTreeMap::new(), HashMap::<Inode, Vec<u8>>::new());
        let made = self.changes.iter().take_while(|change| change.made < cut);
        for change in made.filter(|change| change.synced.is_some_and(|at| at < cut) || reached_disk()) {
            match &change.effect {
                Effect::Write { inode, offset, bytes } => {
                    let content = contents.entry(*inode).or_default();
                    content.resize(content.len().max(offset + bytes.len()), 0);
                    content[*offset..][..bytes.len()].copy_from_slice(bytes);
                }
                Effect::Resize { inode, length } => contents.entry(*inode).or_default().resize(*length, 0),
                Effect::Name { inode, from, to } => {
                    from.as_ref().and_then(|from| names.remove(from));
                    names.extend(to.clone().map(|to| (to, *inode)));
                }
            }
        }
        names.into_iter().map(|(path, inode)| (path, contents.remove(&inode).unwrap_or_default())).collect()
    }
}

impl Effect {
    /// `file` is `None` if the path is a directory's.
    fn is_synced_by(&self, path: &Path, file: Option<&Inode>) -> bool {
        match self {
            Self::Write { inode, .. } | Self::Resize { inode, .. } => file == Some(inode),
            Self::Name { inode, from, to } => {
                from.is_none() && file == Some(inode)
                    || from.iter().chain(to).any(|name| name.parent() == Some(path))
            }
        }
    }
}

pub fn write_files(data_dir: &Path, files: &Files) {
    for (path, content) in files {
        let path = data_dir.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
}

fn read_files(data_dir: &Path) -> Files {
    let (mut files, mut dirs) = (Files::new(), vec![data_dir.to_owned()]);
    while let Some(dir) = dirs.pop() {
        for path in fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                dirs.push(path);
            } else if let Some(name) = trace::in_data_dir(&path, data_dir) {
                files.insert(name, fs::read(&path).unwrap());
            }
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_synced_before_the_cut_is_sure_to_last() {
        let path = || PathBuf::from("log");
        let append = |bytes: &[u8]| Call::Write { path: path(), offset: None, bytes: bytes.to_vec() };
        let calls = [
            (Call::Create { path: path(), truncates: false }, 0, 0),
            (append(b"a"), 1, 1),
            (append(b"b"), 3, 3),
            (Call::Sync { path: path() }, 2, 4),
            (Call::Move { from: path(), to: None }, 5, 5),
            (Call::Sync { path: PathBuf::new() }, 6, 6),
        ];
        let recording =
            Recording::new(calls.map(|(call, began, ended)| Traced { call, began, ended }).into(), 7);
        let content = |cut, reached_disk| recording.files_at(cut, || reached_disk).remove(&path());
        assert_eq!((content(4, false), content(4, true)), (None, Some(b"ab".to_vec())));
        assert_eq!((content(6, false), content(6, true)), (Some(b"a".to_vec()), None));
        assert_eq!(content(7, false), None);
    }
}
