//! A throwaway PostgreSQL server.

mod citus;

use std::{
    fs,
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
    thread::sleep,
    time::Duration,
};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, geteuid};
use tempfile::TempDir;

use crate::{
    Certificates, FakeClock, Port, Process,
    binary::profile_dir,
    eventually_eq,
    process::{give_to_unprivileged, unprivileged},
    program, run, scratch_dir,
};

/// Linkstone tries a pooled connection before use only once it has rested for half a second. After a quicker restart
/// each dead one would cost a 503, at any moment of the test.
const LEAST_DOWNTIME: Duration = Duration::from_millis(600);

/// Without fsync a crash of the server still loses nothing; only one of the machine would.
const SETTINGS: [&str; 8] = [
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "fsync=off",
    "shared_buffers=32MB",
    "max_connections=200",
    "wal_keep_size=256MB",
    "dynamic_shared_memory_type=mmap",
    "jit=off",
];

const DURABLE: [&str; 4] = ["fsync=on", "shared_buffers=128MB", "min_wal_size=80MB", "max_wal_size=1GB"];

/// Like a managed service, it gives Linkstone a role that owns its database and is no superuser.
pub struct Postgres {
    process: Process,
    port: Port,
    dir: TempDir,
    clock: Option<FakeClock>,
    workers: Vec<Postgres>,
    /// Its processes, while they are paused.
    paused: Mutex<Vec<Pid>>,
}

impl Postgres {
    pub const PASSWORD: &str = "correct-horse-battery";

    pub fn start() -> Self {
        Self::launch(copy_of_template(), &[])
    }

    pub fn start_with_clock(clock: &FakeClock) -> Self {
        Self::launch_on(Some(clock), copy_of_template(), &[])
    }

    /// A server with PostgreSQL's own defaults for durability, memory and WAL segments, for benchmarks.
    pub fn start_durable() -> Self {
        let dir = copy_of_template();
        run(unprivileged("pg_resetwal").args(["--wal-segsize=16", "--pgdata"]).arg(dir.path().join("data")));
        Self::launch(dir, &DURABLE)
    }

    /// A server that refuses connections without TLS.
    pub fn start_with_tls(certificates: &Certificates) -> Self {
        let dir = copy_of_template();
        let data = dir.path().join("data");
        for (from, name) in [(certificates.certificate(), "server.crt"), (certificates.key(), "server.key")] {
            fs::copy(from, data.join(name)).unwrap();
            give_to_unprivileged(&data.join(name));
        }
        fs::write(data.join("pg_hba.conf"), "hostssl all all 127.0.0.1/32 trust\n").unwrap();
        Self::launch(dir, &["ssl=on"])
    }

    /// A streaming replica of this server, on the true clock.
    pub fn replica(&self) -> Self {
        Self::launch(self.base_backup(), &["wal_retrieve_retry_interval=100ms"])
    }

    /// A replica on the true clock, for which every commit of this server waits from now on, also while it is down.
    pub fn synchronous_standby(&self) -> Self {
        self.synchronous_standby_on(None, &[])
    }

    pub fn synchronous_standby_with_clock(&self, clock: &FakeClock) -> Self {
        self.synchronous_standby_on(Some(clock), &[])
    }

    fn synchronous_standby_on(&self, clock: Option<&FakeClock>, settings: &[&str]) -> Self {
        let settings = [settings, &["cluster_name=standby", "wal_retrieve_retry_interval=100ms"]].concat();
        let standby = Self::launch_on(clock, self.base_backup(), &settings);
        self.sql("ALTER SYSTEM SET synchronous_standby_names = 'standby'");
        self.sql("SELECT pg_reload_conf()");
        eventually_eq(|| self.sql("SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'sync'"), "1");
        // Commits wait only once the checkpointer has read the setting, which it does before a checkpoint.
        self.sql("CHECKPOINT");
        standby
    }

    /// Makes this replica a primary without a standby, and waits until it takes writes.
    pub fn promote(&self) {
        self.sql("ALTER SYSTEM RESET synchronous_standby_names");
        self.sql("SELECT pg_reload_conf()");
        self.sql("SELECT pg_promote(wait => false)");
        eventually_eq(|| self.sql("SELECT pg_is_in_recovery()"), "f");
    }

    /// Makes this replica stream from another address, such as a [`crate::Proxy`]'s or a promoted server's.
    pub fn follow(&self, address: SocketAddr) {
        self.sql(&format!("ALTER SYSTEM SET primary_conninfo = 'postgres://postgres@{address}'"));
        self.sql("SELECT pg_reload_conf()");
    }

    fn base_backup(&self) -> TempDir {
        let dir = unprivileged_dir();
        let mut copy = unprivileged("pg_basebackup");
        copy.args([
            "--write-recovery-conf",
            "--checkpoint=fast",
            "--no-sync",
            "--dbname",
            &self.superuser_url(),
        ]);
        run(copy.arg("--pgdata").arg(dir.path().join("data")));
        dir
    }

    fn launch(dir: TempDir, settings: &[&str]) -> Self {
        Self::launch_on(None, dir, settings)
    }

    fn launch_on(clock: Option<&FakeClock>, dir: TempDir, settings: &[&str]) -> Self {
        let port = Port::reserve();
        let mut command = unprivileged("postgres");
        command.arg("-D").arg(dir.path().join("data")).args(["-p", &port.number().to_string()]);
        command.args(SETTINGS.iter().chain(settings).flat_map(|setting| ["-c", setting]));
        if let Some(clock) = clock {
            clock.apply_to(&mut command);
        }
        // SIGQUIT is a crash that takes every back end along: no checkpoint, and recovery at the next start.
        let process = Process::spawn_halted_by(Signal::QUIT, command);
        let server =
            Self { process, port, dir, clock: clock.cloned(), workers: Vec::new(), paused: Mutex::default() };
        server.wait_until_up();
        server
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn url(&self) -> String {
        Self::url_at(self.address())
    }

    /// The URL of a server that is reached through this address, such as a [`crate::Proxy`]'s.
    pub fn url_at(address: SocketAddr) -> String {
        format!("postgres://linkstone@{address}/postgres")
    }

    /// From now on Linkstone's role has to give [`Self::PASSWORD`].
    pub fn require_password(&self) {
        // The password hashed with 16 rounds. The usual 4,096 take a debug build seconds on a busy machine.
        const VERIFIER: &str = "SCRAM-SHA-256$16:bGlua3N0b25lLXRlc3RzIQ==$\
            N9d0mwNMoAAz4/eXfe2y/sY73esaXhBr4f3YVe9ci7I=:vzIgFZ1rYdd9LbPyE04+K9ufHiBXSkhaV+EnkyD3E/U=";
        let rules = "host all linkstone 127.0.0.1/32 scram-sha-256\nhost all all 127.0.0.1/32 trust\n";
        fs::write(self.dir.path().join("data/pg_hba.conf"), rules).unwrap();
        self.sql(&format!("ALTER ROLE linkstone PASSWORD '{VERIFIER}'; SELECT pg_reload_conf()"));
    }

    /// Runs statements as the superuser. Rows come back a line each, with `|` between the columns.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        run(self.psql().args(["--command", statements]))
    }

    /// `psql`, connected as the superuser.
    pub fn psql(&self) -> Command {
        // Debian's `psql` on the path is a Perl script, which takes several times as long as the real one.
        let server = fs::canonicalize(program("postgres").get_program()).unwrap();
        let beside_server = server.with_file_name("psql");
        let mut psql = if beside_server.is_file() { Command::new(beside_server) } else { program("psql") };
        psql.args(["--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set=ON_ERROR_STOP=1"]);
        psql.args(["--dbname", &self.superuser_url()]);
        psql
    }

    pub fn crash(&self) {
        self.crash_if_paused();
        self.process.kill();
    }

    /// Starts the server again on the same files and port, after crashing it if it still runs.
    pub fn restart(&mut self) {
        self.crash();
        sleep(LEAST_DOWNTIME);
        self.process.respawn();
        self.wait_until_up();
    }

    /// Waits until this replica has replayed all that the primary has committed so far.
    pub fn catch_up_with(&self, primary: &Self) {
        let written = primary.sql("SELECT pg_current_wal_flush_lsn()");
        eventually_eq(|| self.sql(&format!("SELECT pg_last_wal_replay_lsn() >= '{written}'")), "t");
    }

    /// Makes this replica fall behind: it goes on answering, from the past.
    pub fn pause_replay(&self) {
        self.sql("SELECT pg_wal_replay_pause()");
        eventually_eq(|| self.sql("SELECT pg_get_wal_replay_pause_state()"), "paused");
    }

    pub fn resume_replay(&self) {
        self.sql("SELECT pg_wal_replay_resume()");
    }

    /// Copies the server's files, and its workers', for [`Self::roll_back_to`]. All are down meanwhile.
    pub fn snapshot(&mut self) -> TempDir {
        let snapshot = scratch_dir();
        self.while_down(snapshot.path(), |own, copy| {
            fs::create_dir(copy).unwrap();
            copy_data(own, copy);
        });
        snapshot
    }

    /// Loses everything since the snapshot, as a restore or a failover to a lagging replica does.
    pub fn roll_back_to(&mut self, snapshot: &TempDir) {
        self.while_down(snapshot.path(), |own, copy| {
            fs::remove_dir_all(own.join("data")).unwrap();
            copy_data(copy, own);
        });
    }

    /// Calls `work` with each server's directory, and with its place in a snapshot.
    fn while_down(&mut self, snapshot: &Path, work: impl Fn(&Path, &Path)) {
        for (n, server) in [&*self].into_iter().chain(&self.workers).enumerate() {
            server.crash();
            work(server.dir.path(), &snapshot.join(n.to_string()));
        }
        self.workers.iter_mut().for_each(Self::restart);
        self.restart();
    }

    fn superuser_url(&self) -> String {
        format!("postgres://postgres@{}/postgres", self.address())
    }

    /// Reads the file that `pg_ctl` reads: the server's id on the first line, its state on the eighth.
    fn wait_until_up(&self) {
        let id = self.process.id().to_string();
        self.process.wait_until_up(|| {
            let file = fs::read_to_string(self.dir.path().join("data/postmaster.pid")).unwrap_or_default();
            let lines: Vec<_> = file.lines().map(str::trim).collect();
            lines.first() == Some(&id.as_str()) && lines.get(7) == Some(&"ready")
        });
    }
}

fn copy_of_template() -> TempDir {
    static TEMPLATE: LazyLock<PathBuf> = LazyLock::new(template);
    let dir = unprivileged_dir();
    copy_data(&TEMPLATE, dir.path());
    dir
}

/// `initdb` takes seconds and a copy does not, so its result is kept among the build's files.
fn template() -> PathBuf {
    let template = template_path("postgres-lean");
    if !template.exists() {
        let dir = unprivileged_dir();
        let mut initdb = unprivileged("initdb");
        initdb.args(["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8"]);
        // Text sorts as in the usual en_US.UTF-8, and not by its bytes. That locale itself is not on every machine.
        // With the other spelling, en-US-u-ka-shifted, every connection would take twice as long to start.
        initdb.args(["--locale-provider=icu", "--icu-locale=en_US@colAlternate=shifted"]);
        run(initdb.args(["--no-sync", "--wal-segsize=1", "--pgdata"]).arg(dir.path().join("data")));
        let server = Postgres::launch(dir, &[]);
        server.sql("CREATE ROLE linkstone LOGIN; ALTER DATABASE postgres OWNER TO linkstone");
        // These are two thirds of the files that each test copies.
        for unused in ["template0", "template1"] {
            server.sql(&format!("ALTER DATABASE {unused} IS_TEMPLATE false"));
            server.sql(&format!("DROP DATABASE {unused}"));
        }
        keep_as_template(server, &template);
    }
    template
}

fn template_path(name: &str) -> PathBuf {
    let version = run(program("postgres").arg("--version"));
    let version = version.split(' ').nth(2).expect("a version number");
    profile_dir().join(format!("{name}-{version}-for-{}", geteuid().as_raw()))
}

fn keep_as_template(server: Postgres, template: &Path) {
    assert!(server.process.terminate().success());
    let staging = TempDir::new_in(profile_dir()).unwrap();
    copy_data(server.dir.path(), staging.path());
    // Another test process may have got there first, with a template that is as good.
    assert!(fs::rename(&staging, template).is_ok() || template.exists());
}

fn unprivileged_dir() -> TempDir {
    let dir = scratch_dir();
    give_to_unprivileged(dir.path());
    dir
}

fn copy_data(from: &Path, to: &Path) {
    run(program("cp").arg("-a").arg(from.join("data")).arg(to));
}
