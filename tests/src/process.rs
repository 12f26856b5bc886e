//! Child processes that never outlive their owner.

use std::{
    env,
    fs::{self, File},
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::LazyLock,
    thread,
};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use crate::eventually_some;

const LOG_LINES_SHOWN: usize = 60;

/// A running program whose output goes to files.
pub struct Process {
    command: Command,
    /// The signal that ends the program at once, together with any children of its own.
    halt: Signal,
    child: Mutex<Child>,
    output: TempDir,
}

impl Process {
    pub fn spawn(command: Command) -> Self {
        Self::spawn_halted_by(Signal::KILL, command)
    }

    pub(crate) fn spawn_halted_by(halt: Signal, mut command: Command) -> Self {
        let output = scratch_dir();
        let child = Mutex::new(launch(&mut command, output.path()));
        Self { command, halt, child, output }
    }

    /// Runs the same command again. The log goes on; stdout starts afresh.
    pub(crate) fn respawn(&mut self) {
        self.kill();
        *self.child.get_mut() = launch(&mut self.command, self.output.path());
    }

    pub fn id(&self) -> u32 {
        self.child.lock().id()
    }

    /// `kill -9`, or the nearest thing that takes the program's children along.
    pub fn kill(&self) {
        self.signal(self.halt);
        self.resume();
        self.child.lock().wait().expect("the child can be waited for");
    }

    /// Sends SIGTERM and waits for the end.
    #[track_caller]
    pub fn terminate(&self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.wait()
    }

    /// Freezes the process, as a long pause of its machine would.
    pub fn pause(&self) {
        self.signal(Signal::STOP);
    }

    pub fn resume(&self) {
        self.signal(Signal::CONT);
    }

    pub fn signal(&self, signal: Signal) {
        let mut child = self.child.lock();
        // Once a child has been waited for, its id may be someone else's.
        if matches!(child.try_wait(), Ok(None)) {
            kill_process(Pid::from_child(&child), signal).expect("a child can be signalled");
        }
    }

    #[track_caller]
    pub fn wait(&self) -> ExitStatus {
        eventually_some("the process ends", || self.exit_status())
    }

    /// `None` while it runs.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.child.lock().try_wait().expect("the child can be waited for")
    }

    /// Waits for a sign that the program is up, and fails at once if it ends instead.
    #[track_caller]
    pub fn wait_until_up(&self, mut is_up: impl FnMut() -> bool) {
        let name = self.command.get_program().display();
        eventually_some(&format!("{name} is up"), || {
            assert_eq!(self.exit_status(), None, "{name} ended while starting");
            is_up().then_some(())
        });
    }

    pub fn stdout(&self) -> String {
        self.read("stdout")
    }

    /// Everything that the program has written to stderr.
    pub fn log(&self) -> String {
        self.read("stderr")
    }

    fn read(&self, file: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.output.path().join(file)).unwrap_or_default()).into_owned()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if thread::panicking() {
            let output = self.stdout() + &self.log();
            let lines: Vec<_> = output.lines().collect();
            let end = lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n");
            let arguments: Vec<_> = self.command.get_args().collect();
            let state = self.exit_status().map_or("running".to_owned(), |status| status.to_string());
            eprintln!("---- {} {arguments:?} ({state})\n{end}", self.command.get_program().display());
        }
        self.kill();
    }
}

fn launch(command: &mut Command, output: &Path) -> Child {
    let stdout = File::create(output.join("stdout")).unwrap();
    let stderr = File::options().create(true).append(true).open(output.join("stderr")).unwrap();
    let child = command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).spawn();
    child.unwrap_or_else(|error| panic!("cannot start {}: {error}", command.get_program().display()))
}

/// Runs a helper program to its end, expects success, and returns its stdout without the final line break.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{command:?} failed: {stdout}{stderr}");
    stdout.trim_end().to_owned()
}

/// A command for an installed program. A missing one fails the test: nothing is skipped silently.
#[track_caller]
pub fn program(name: &str) -> Command {
    let path = env::var_os("PATH").unwrap_or_default();
    // Debian keeps servers off an ordinary user's path.
    let mut postgres: Vec<_> = fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten()
        .map(|v| v.path().join("bin"))
        .collect();
    postgres.sort();
    let mut dirs =
        env::split_paths(&path).chain(postgres.into_iter().rev()).chain([PathBuf::from("/usr/sbin")]);
    let Some(found) = dirs.find_map(|dir| Some(dir.join(name)).filter(|file| file.is_file())) else {
        panic!("{name} is not installed; scripts/test installs what the tests need")
    };
    Command::new(found)
}

/// A process's resident memory: `VmRSS` for now, `VmHWM` for the peak. `None` once it has ended.
pub fn memory_bytes(process: u32, field: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix(field))?;
    Some(line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<u64>().ok()? * 1024)
}

/// A directory that is removed when dropped.
pub fn scratch_dir() -> TempDir {
    TempDir::with_prefix("linkstone-test-").expect("a temporary directory")
}

/// The user and group `nobody` if we are root, as whom PostgreSQL and PgBouncer refuse to run.
static UNPRIVILEGED: LazyLock<Option<(u32, u32)>> = LazyLock::new(|| {
    let id = |which| run(program("id").args([which, "nobody"])).parse().unwrap();
    geteuid().is_root().then(|| (id("-u"), id("-g")))
});

/// Like [`program`], but never as root.
pub(crate) fn unprivileged(name: &str) -> Command {
    let mut command = program(name);
    if let Some((user, group)) = *UNPRIVILEGED {
        // libpq fails on a home that it may not read, and Citus uses libpq.
        command.uid(user).gid(group).current_dir("/").env_remove("HOME");
    }
    command
}

/// Hands a file or directory to the user that [`unprivileged`] programs run as.
pub(crate) fn give_to_unprivileged(path: &Path) {
    if let Some((user, group)) = *UNPRIVILEGED {
        chown(path, Some(user), Some(group)).unwrap();
    }
}
