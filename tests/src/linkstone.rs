//! Runs the `linkstone` binary.

use std::{
    env,
    ffi::OsStr,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use serde_json::Value;
use tempfile::TempDir;

use crate::{FakeClock, Process, binary, memory_bytes, program, scratch_dir};

/// One invocation, in an empty working directory and with none of the caller's `LINKSTONE_*` variables.
#[must_use]
pub struct Linkstone {
    pub(crate) command: Command,
    pub(crate) dir: TempDir,
}

/// What a finished invocation left.
#[derive(Debug)]
pub struct Output {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// What a finished invocation cost.
pub struct Measured {
    pub took: Duration,
    pub peak_bytes: u64,
}

impl Linkstone {
    pub fn new(arguments: &[&str]) -> Self {
        Self::of_binary(binary(), arguments)
    }

    /// Runs another build than the one under test.
    pub fn of_binary(binary: &Path, arguments: &[&str]) -> Self {
        let dir = scratch_dir();
        let mut command = Command::new(binary);
        command.args(arguments).current_dir(&dir);
        for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"LINKSTONE_"))
        {
            command.env_remove(name);
        }
        // Never the default port, which something else on this machine may have.
        command.env("LINKSTONE_LISTEN", "127.0.0.1:0");
        // No test may reach a public authority.
        command.env("LINKSTONE_ACME_DIRECTORY", "off");
        Self { command, dir }
    }

    pub fn args(mut self, arguments: &[&str]) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn without_env(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    /// Runs on this clock, which must outlive the process.
    pub fn with_clock(mut self, clock: &FakeClock) -> Self {
        let libraries = program("ldd").arg(binary()).output().expect("ldd runs").stdout;
        assert!(
            String::from_utf8_lossy(&libraries).contains("libc.so"),
            "no library can move the clock of a static binary; use one from `cargo build`"
        );
        clock.apply_to(&mut self.command);
        self
    }

    /// Runs under a program that replaces itself with its last arguments, such as `taskset -c 0`.
    pub fn under(self, wrapper: &str, arguments: &[&str]) -> Self {
        let mut command = program(wrapper);
        command
            .args(arguments)
            .arg(self.command.get_program())
            .args(self.command.get_args())
            .current_dir(&self.dir);
        for (name, value) in self.command.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        Self { command, ..self }
    }

    /// Waits for the end, whatever the outcome.
    #[track_caller]
    pub fn output(self) -> Output {
        let process = Process::spawn(self.command);
        Output { code: process.wait().code(), stdout: process.stdout(), stderr: process.log() }
    }

    /// Expects success, and returns stdout without the final line break.
    #[track_caller]
    pub fn run(self) -> String {
        let output = self.output();
        assert_eq!(output.code, Some(0), "{output:#?}");
        output.stdout.trim_end().to_owned()
    }

    /// Expects success, however long it takes. For benchmarks.
    #[track_caller]
    pub fn measure(self) -> Measured {
        let (began, process, mut peak_bytes) = (Instant::now(), Process::spawn(self.command), 0);
        while process.exit_status().is_none() {
            peak_bytes = memory_bytes(process.id(), "VmHWM").unwrap_or(peak_bytes);
            std::thread::sleep(Duration::from_millis(10));
        }
        assert!(process.wait().success());
        Measured { took: began.elapsed(), peak_bytes }
    }

    /// Kills it as soon as it has come so far, which it must not get beyond by itself.
    #[track_caller]
    pub fn kill_when(self, has_come_so_far: impl FnMut() -> bool) {
        let process = Process::spawn(self.command);
        process.wait_until_up(has_come_so_far);
        process.kill();
    }

    /// Adds `--json`, expects success, and parses stdout.
    #[track_caller]
    pub fn json(self) -> Value {
        let stdout = self.args(&["--json"]).run();
        serde_json::from_str(&stdout).unwrap_or_else(|error| panic!("{error}: {stdout}"))
    }

    /// Expects this exit code, and returns stderr.
    #[track_caller]
    pub fn fails_with(self, code: i32) -> String {
        let output = self.output();
        assert_eq!(output.code, Some(code), "{output:#?}");
        output.stderr
    }
}
