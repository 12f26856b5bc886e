//! Reads strace's output.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

/// The server keeps its process id. Descriptors come with their paths, and every byte of a string is in hexadecimal.
pub const OPTIONS: [&str; 9] = [
    "--daemonize",
    "--follow-forks",
    "--seccomp-bpf",
    "--quiet=attach",
    "--signal=none",
    "--decode-fds=path",
    "-xx",
    "--string-limit=16777216",
    "--trace=/^(open(at)?|write|pwrite64|ftruncate|f(data)?sync|unlink(at)?|rename(at2?)?|sendto)$",
];

/// A call that succeeded. Other threads' calls may lie between the lines on which it began and ended.
pub struct Traced {
    pub call: Call,
    pub began: usize,
    pub ended: usize,
}

/// Paths are relative to the data directory.
pub enum Call {
    /// Unless the file exists.
    Create {
        path: PathBuf,
        truncates: bool,
    },
    /// Without an offset, at the file's end.
    Write {
        path: PathBuf,
        offset: Option<usize>,
        bytes: Vec<u8>,
    },
    Resize {
        path: PathBuf,
        length: usize,
    },
    /// A removal has no `to`.
    Move {
        from: PathBuf,
        to: Option<PathBuf>,
    },
    Sync {
        path: PathBuf,
    },
    Send {
        bytes: Vec<u8>,
    },
}

pub fn has_exit_of(trace: &str, process: u32) -> bool {
    let last = trace.lines().next_back().and_then(|line| line.split_once(' '));
    last.is_some_and(|(id, rest)| id.parse() == Ok(process) && rest.contains("+++ exited"))
}

/// In the order in which the calls ended.
pub fn parse(trace: &str, data_dir: &Path) -> Vec<Traced> {
    let (mut unfinished, mut calls) = (HashMap::new(), Vec::new());
    for (ended, line) in trace.lines().enumerate() {
        let (thread, text) = line.split_once(' ').expect("a line starts with its thread");
        if let Some(start) = text.strip_suffix(" <unfinished ...>") {
            unfinished.insert(thread, (ended, start));
            continue;
        }
        let (began, start) = unfinished.remove(thread).unwrap_or((ended, ""));
        let rest =
            if began < ended { text.split_once(" resumed>").map_or("", |(_, rest)| rest) } else { text };
        calls.extend(call(&[start, rest].concat(), data_dir).map(|call| Traced { call, began, ended }));
    }
    calls
}

/// SQLite writes its `-shm` files through memory, and makes them anew after a crash, so they are left out.
pub fn in_data_dir(path: &Path, data_dir: &Path) -> Option<PathBuf> {
    let name = path.strip_prefix(data_dir).ok()?;
    (!name.to_str()?.ends_with("-shm")).then(|| name.to_owned())
}

fn call(text: &str, data_dir: &Path) -> Option<Call> {
    let (name, rest) = text.trim_start().split_once('(')?;
    let (arguments, result) = rest.rsplit_once(" = ")?;
    let count: usize = result.split(['<', ' ']).next()?.parse().ok()?;
    let arguments = arguments.trim_end().strip_suffix(')')?;
    let arguments: Vec<_> =
        arguments.split(", ").filter(|argument| !argument.starts_with("AT_FDCWD")).collect();
    let path = |n: usize| in_data_dir(Path::new(str::from_utf8(&bytes(arguments[n])).ok()?), data_dir);
    let written = || bytes(arguments[1])[..count].to_vec();
    Some(match name {
        "open" | "openat" if arguments[1].contains("O_CREAT") => {
            Call::Create { path: path(0)?, truncates: arguments[1].contains("O_TRUNC") }
        }
        "write" => Call::Write { path: path(0)?, offset: None, bytes: written() },
        "pwrite64" => {
            Call::Write { path: path(0)?, offset: Some(arguments[3].parse().ok()?), bytes: written() }
        }
        "ftruncate" => Call::Resize { path: path(0)?, length: arguments[1].parse().ok()? },
        "unlink" | "unlinkat" => Call::Move { from: path(0)?, to: None },
        "rename" | "renameat" | "renameat2" => Call::Move { from: path(0)?, to: path(1) },
        "fsync" | "fdatasync" => Call::Sync { path: path(0)? },
        "sendto" => Call::Send { bytes: written() },
        _ => return None,
    })
}

/// Of a string, or of a descriptor's path.
fn bytes(argument: &str) -> Vec<u8> {
    argument.split("\\x").skip(1).map(|digits| u8::from_str_radix(&digits[..2], 16).unwrap()).collect()
}
